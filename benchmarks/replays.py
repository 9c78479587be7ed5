"""Whole processes of `simulate`, on made-up traces.

To time your own, set BENCH_TRACE to a trace whose jobs fit the nodes of config/examples/batch.yaml, or
BENCH_SERVICES to a folder with workloads.yaml and replicas.csv. Those are played whole at any scale.
"""

import json
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measuring import Benchmark, Figure, Times, Trial, WrongResultError, expect
from benchmarks.services import DAY, EXAMPLES, write_workloads

_BATCH = ("--config", EXAMPLES / "batch.yaml")
_HEADER = "arrival,duration,cpu,memory"
# Any policy that works stays below this, once the first nodes have booted and are well used.
_MOST_TIMES_FLOOR = 2.0


def _jobs(trial: Trial, folder: Path) -> Figure:
    trace = _own("BENCH_TRACE") or _write_jobs(folder, 3.5 * DAY * trial.scale)
    summary, times = _simulate((*_BATCH, "--trace", trace), trial)
    expect("evictions", summary["evictions"], 0)
    return times.figure(_checked(summary, trial))


def _services(trial: Trial, folder: Path) -> Figure:
    options: Sequence[str | Path] = ("--config", EXAMPLES / "services.yaml")
    if not (source := _own("BENCH_SERVICES")):
        write_workloads(source := folder, Random(1), math.ceil(4 * trial.scale), is_zonal=False)
        options = (*options, "--duration", f"{4 * DAY * trial.scale:.0f}s")
    files = ("--snapshot", source / "workloads.yaml", "--replicas", source / "replicas.csv")
    summary, times = _simulate((*options, *files), trial)
    expect("budgets broken", summary["budgetsBroken"], 0)
    return times.figure(_checked(summary, trial))


def _quiet_years(trial: Trial, folder: Path) -> Figure:
    """One job runs throughout, so that `spare` keeps room, which fades after each of the others."""
    length = round(5 * 365 * DAY * trial.scale)
    rows = [f"0,{length},16,1Gi", *(f"{length * n // 5 + 300},600,8,1Gi" for n in range(1, 5))]
    (trace := folder / "quiet.csv").write_text("\n".join([_HEADER, *rows]))
    summary, times = _simulate((*_BATCH, "--trace", trace), trial)
    expect("pods that ran", summary["pods"] - summary["unscheduled"], len(rows))
    nodes = summary["nodeHours"] * 3600 / length
    expect(f"a second node is kept only at times, and the mean is {nodes:.3f}", 1 < nodes < 2, True)
    return times.figure(f"{len(rows)} jobs ran, on {nodes:.3f} nodes on average")


def _side_by_side(trial: Trial, folder: Path) -> Figure:
    trace = ("--trace", _write_jobs(folder, DAY * trial.scale))
    alone, one = _simulate((*_BATCH, *trace), replace(trial, profile=False))
    both, two = _simulate((*_BATCH, *_BATCH, *trace), trial)
    expect(
        "the same results as alone",
        [each | {"config": alone["config"]} for each in both] == [alone] * 2,
        True,
    )
    result = f"both equal the file alone, which takes {one.median:.3g} s"
    return Figure(two.median / one.median, "of one file's time", result, two.wall, two.cpu)


def _own(variable: str) -> Path | None:
    return Path(path) if (path := os.environ.get(variable)) else None


def _write_jobs(folder: Path, length: float) -> Path:
    """A batch a minute, of jobs that run from minutes to days. They fill about 100 nodes."""
    rng, arrival, rows = Random(1), 0.0, [_HEADER]
    while arrival < length:
        cpu, typical = rng.choice([1, 1, 2, 2, 4, 8]), rng.lognormvariate(7.3, 2.1)
        for _ in range(1 + int(rng.expovariate(1 / 4.5))):
            duration = min(max(typical * rng.lognormvariate(0, 0.1), 150), length - arrival)
            rows.append(f"{arrival:.0f},{math.ceil(duration)},{cpu},{cpu * 1792}Mi")
        arrival += rng.expovariate(1 / 57)
    (path := folder / "jobs.csv").write_text("\n".join(rows))
    return path


def _checked(summary: dict[str, Any], trial: Trial) -> str:
    times_floor = summary["nodeHours"] / summary["floorNodeHours"]
    most = _MOST_TIMES_FLOOR if trial.scale >= 1 else math.inf
    expect("pods that never ran", summary["unscheduled"], 0)
    expect(f"{times_floor:.2f} times the floor is plausible", 1 <= times_floor < most, True)
    return (
        f"{summary['pods']:,} pods ran, at {times_floor:.3f} times the floor, with a mean wait of "
        f"{summary['waitSeconds']['mean']:.1f} s and {summary['evictions']:,} evictions"
    )


def _simulate(options: Sequence[str | Path], trial: Trial) -> tuple[Any, Times]:
    """A replay is long enough to be timed once. -P lets PYTHONPATH choose which `autoscaler` runs."""
    command = ["-m", "autoscaler", "simulate", *options, "-o", "json"]
    wall, cpu = time.perf_counter(), _cpu_of_children()
    output = _output_of(command)
    times = Times([time.perf_counter() - wall], [_cpu_of_children() - cpu])
    if trial.profile:
        lines = _output_of(["-m", "cProfile", "-s", "cumulative", *command]).splitlines()
        start = next(number for number, line in enumerate(lines) if "function calls" in line)
        print(*lines[start : start + 70], sep="\n")
    return json.loads(output), times


def _output_of(arguments: Sequence[str | Path]) -> str:
    done = subprocess.run([sys.executable, "-P", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise WrongResultError(f"exit status {done.returncode}: {' '.join(done.stderr.splitlines()[-1:])}")
    return done.stdout


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _in_a_folder(measure: Callable[[Trial, Path], Figure], trial: Trial) -> Figure:
    with TemporaryDirectory() as folder:
        return measure(trial, Path(folder))


BENCHMARKS = tuple(
    Benchmark(name, work, partial(_in_a_folder, measure), target, scales=False)
    for name, work, measure, target in (
        ("replay-jobs", "`simulate` on 3.5 days of jobs, on about 100 nodes", _jobs, 15),
        ("replay-services", "`simulate` on four days of 120 Deployments", _services, 30),
        ("replay-quiet", "`simulate` on five years with five jobs and `spare`", _quiet_years, 2),
        ("replay-two", "`simulate` with two policy files, on a day of jobs", _side_by_side, 1.4),
    )
)
