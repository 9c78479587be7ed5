"""The benchmarks of a running loop. Their harness is large, so it loads only when one of them is chosen."""

from functools import cache, partial
from importlib import import_module

from benchmarks.measuring import Benchmark, Figure, Trial
from tests.support.isolation import isolate

_isolate_once = cache(isolate)


def _measure(module: str, function: str, trial: Trial) -> Figure:
    _isolate_once()
    figure: Figure = getattr(import_module(f"benchmarks.{module}"), function)(trial)
    return figure


BENCHMARKS = (
    Benchmark(
        "memory",
        "Resident memory of `run --dry-run`: 5,000 nodes, 150,000 pods, AWS provider, stub API server",
        partial(_measure, "watching", "memory"),
        target=600,
    ),
    Benchmark(
        "watch",
        "Watch events that the same process keeps up with, while it plans",
        partial(_measure, "watching", "throughput"),
        target=5000,
        more_is_better=True,
    ),
    Benchmark(
        "latency",
        "Pod created to cloud request, median: real control plane, 500 nodes, 10,000 pods",
        partial(_measure, "latency", "pod_to_request"),
        target=0.1,
        scales=False,
    ),
    Benchmark(
        "latency-small",
        "The same on 30 nodes, for a bare pod and for a Deployment's next replica by turns",
        partial(_measure, "latency", "on_a_small_cluster"),
        target=0.1,
        scales=False,
    ),
    Benchmark(
        "requests",
        "Cloud requests for bursts of several kinds: real controllers at their default rate limit",
        partial(_measure, "bursts", "requests"),
        scales=False,
    ),
    Benchmark(
        "light",
        "Resident memory of `run` on 30 nodes: real control plane, AWS provider",
        partial(_measure, "starting", "memory"),
        target=95,
        scales=False,
    ),
    Benchmark(
        "start",
        "CPU time of the same process up to its first decision",
        partial(_measure, "starting", "cpu"),
        scales=False,
    ),
    Benchmark(
        "one-boot",
        "Of 30 mixed bursts on the real scheduler, those that are wholly bound after one boot",
        partial(_measure, "one_boot", "bursts"),
        target=27,
        more_is_better=True,
        scales=False,
    ),
)
