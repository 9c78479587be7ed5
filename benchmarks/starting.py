"""What `run` needs on a small cluster, where its libraries outweigh its data."""

import statistics
from functools import cache

from autoscaler.model.names import LEASE
from benchmarks.measuring import Figure, Trial, expect
from benchmarks.real_cluster import SMALL, real_cluster
from benchmarks.running import cpu_seconds, peak_resident_mib, resident_mib
from tests.support.install import NAMESPACE


def memory(trial: Trial) -> Figure:
    return _start(trial.runs)[0]


def cpu(trial: Trial) -> Figure:
    return _start(trial.runs)[1]


@cache
def _start(runs: int) -> tuple[Figure, Figure]:
    resident, peaks, seconds = [], [], []
    with real_cluster(SMALL) as real:
        # The first start is not counted: it leaves the bytecode that a user's install has.
        for _ in range(runs + 1):
            with real.loop() as loop:
                seconds.append(cpu_seconds(loop))
                expect("the role", loop.status()["role"], "leader")
                resident.append(resident_mib(loop))
                peaks.append(peak_resident_mib(loop))
            real.plane.api.delete("Lease", LEASE, NAMESPACE)
    result = f"leads, and plans for {SMALL} nodes with {len(real.cluster.pods)} pods"
    return (
        Figure(statistics.median(resident[1:]), "MiB", f"{result}; {max(peaks[1:]):.0f} MiB at the peak"),
        Figure(statistics.median(seconds[1:]), "s", result, cpu=seconds[1:]),
    )
