"""Whole processes of the command line, from start to exit."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import msgspec

from autoscaler.kube.kinds import KINDS
from autoscaler.model.plan import Action, Plan
from benchmarks.cluster import Cluster
from benchmarks.measuring import MIB, Benchmark, Figure, Times, Trial, expect
from benchmarks.production import production
from benchmarks.workloads import NOW, Replica, Workload, timestamp

_EXAMPLE = Path(__file__).parents[1] / "config" / "examples" / "starvation"
_KUBECTL_INDENT = 4
_NO_SPACES = -1
# Prints the time of the call alone: neither Python's start nor freeing the result counts.
_JSON_LOAD = """
import json, os, sys, time
began = time.perf_counter()
loaded = json.load(open(sys.argv[1]))
print(time.perf_counter() - began, time.process_time(), flush=True)
os._exit(0)
"""


class _Finished(NamedTuple):
    output: bytes
    times: Times


def _run_autoscaler(arguments: Sequence[str | Path], trial: Trial) -> _Finished:
    """An untimed run first leaves the bytecode that a user's install has and a development one lacks."""
    command = ("-m", "autoscaler", *arguments)
    writing_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, *command], env=writing_bytecode, stdout=subprocess.DEVNULL, check=True)
    return _run(command, trial)


def _run(arguments: Sequence[str | Path], trial: Trial) -> _Finished:
    times = Times([], [])
    for _ in range(trial.runs):
        with TemporaryFile() as out:
            began = time.perf_counter()
            process = subprocess.Popen([sys.executable, *arguments], stdout=out)
            _, status, usage = os.wait4(process.pid, 0)
            times.wall.append(time.perf_counter() - began)
            times.cpu.append(usage.ru_utime + usage.ru_stime)
            process.returncode = os.waitstatus_to_exitcode(status)
            expect("the exit code", process.returncode, 0)
            out.seek(0)
            output = out.read()
    if trial.profile:
        profile = [sys.executable, "-m", "cProfile", "-s", "cumulative", *arguments]
        lines = subprocess.run(profile, capture_output=True, text=True, check=True).stdout.splitlines()
        start = next(number for number, line in enumerate(lines) if "function calls" in line)
        print(*lines[start : start + 70], sep="\n")
    return _Finished(output, times)


def _help(trial: Trial) -> Figure:
    done = _run_autoscaler(("--help",), trial)
    expect("the help lists `plan`", b"\n  plan " in done.output, True)
    return done.times.figure("lists the commands")


def _small_plan(trial: Trial) -> Figure:
    files = ("--config", _EXAMPLE / "policy.yaml", "--snapshot", _EXAMPLE / "cluster.yaml")
    done = _run_autoscaler(("plan", *files), trial)
    expect("the plan scales up", Action.SCALE_UP.encode() in done.output, True)
    return done.times.figure("scales up")


def _large_plan(indent: int, trial: Trial) -> Figure:
    cluster = production(0.4 * trial.scale)
    cluster.pods.append(Replica(Workload("latecomer", 100, 100), 0))
    with TemporaryDirectory() as folder:
        dump, policy = Path(folder, "dump.json"), Path(folder, "policy.yaml")
        write_dump(cluster, dump, indent)
        policy.write_text(cluster.policy())
        options = ("--config", policy, "--snapshot", dump, "--now", timestamp(NOW), "-o", "json")
        done = _run_autoscaler(("plan", *options), trial)
        loads = [_run(("-c", _JSON_LOAD, dump), Trial(runs=1)).output.split() for _ in range(trial.runs)]
        size = dump.stat().st_size / MIB
    plan = msgspec.json.decode(done.output, type=Plan)
    expect("nodes", sum(group.current_size for group in plan.node_groups), len(cluster.machines))
    expect("waiting pods", [pod.name for pod in plan.pending_pods], [cluster.pods[-1].name])
    loading = Times([float(wall) for wall, _ in loads], [float(cpu) for _, cpu in loads])
    result = f"{size:,.0f} MiB; `json.load` takes {loading.median:.3g} s ({min(loading.cpu):.3g} s of CPU)"
    return Figure(
        done.times.median / loading.median, "of `json.load`", result, done.times.wall, done.times.cpu
    )


def write_dump(cluster: Cluster, path: Path, indent: int = _KUBECTL_INDENT) -> None:
    """As `kubectl get -o json` prints it, apart from the indentation."""
    items = [msgspec.Raw(raw) for kind in KINDS for raw in cluster.objects(kind)]
    listed = {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(listed), indent=indent))


BENCHMARKS = (
    Benchmark(
        "dump",
        "`plan --snapshot` on kubectl's JSON of 60,000 pods",
        partial(_large_plan, _KUBECTL_INDENT),
        target=0.5,
    ),
    Benchmark(
        "dump-compact",
        "The same without indentation, as the API server sends it",
        partial(_large_plan, _NO_SPACES),
        target=0.5,
    ),
    Benchmark("help", "`autoscaler --help`", _help, target=0.3, scales=False),
    Benchmark("small-plan", "`plan` on the starvation example", _small_plan, target=0.8, scales=False),
)
