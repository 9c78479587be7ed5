"""From asking for one pod to the request that the cloud receives, on a real control plane."""

import statistics
import time
from collections.abc import Callable, Sequence
from random import Random

from benchmarks.cluster import Pool
from benchmarks.measuring import Figure, Trial, expect
from benchmarks.production import scaled
from benchmarks.real_cluster import SMALL, RealCluster, real_cluster
from benchmarks.running import cpu_seconds
from tests.support import manifests
from tests.support.waiting import wait_until

SLOWEST = 2.0

# Asks for the pod with this number, counted from 1.
Ask = Callable[[RealCluster, Pool, int], None]


def pod_to_request(trial: Trial) -> Figure:
    with real_cluster(scaled(500, trial.scale)) as real:
        return _measure(real, {"a bare pod": _bare_pod}, scaled(50, trial.scale))


def on_a_small_cluster(trial: Trial) -> Figure:
    with real_cluster(SMALL, with_controllers=True) as real:
        real.plane.api.create(manifests.deployment("web", 0, **real.whole_node(real.cluster.pools[0])))
        wait_until(lambda: real.plane.api.list("ReplicaSet"), "the controllers")
        return _measure(real, {"a bare pod": _bare_pod, "a replica": _replica}, scaled(15, trial.scale))


def _bare_pod(real: RealCluster, pool: Pool, number: int) -> None:
    real.plane.api.create(manifests.pod(f"large-{number}", **real.whole_node(pool)))


def _replica(real: RealCluster, _: Pool, number: int) -> None:
    real.plane.api.patch("Deployment", "web", {"spec": {"replicas": number}})


def _measure(real: RealCluster, ways: dict[str, Ask], rounds: int) -> Figure:
    random, pools = Random(5), real.cluster.pools
    waits: dict[str, list[float]] = {way: [] for way in ways}
    cpu = []
    with real.loop() as loop:
        for number in range(1, rounds + 1):
            for way, ask in ways.items():
                # Apart from the last pod, and at any point between the ticks that follow it.
                time.sleep(random.uniform(0.6, 1))
                before = cpu_seconds(loop)
                waits[way].append(_sample(real, ask, pools[number % len(pools)], number))
                cpu.append(cpu_seconds(loop) - before)
    every = [wait for own in waits.values() for wait in own]
    expect("requests to the cloud", len(real.cloud.writes), len(every))
    result = (
        f"one node asked for each of {len(every)} pods; "
        f"{', '.join(f'{way} {_seconds(own)}' for way, own in waits.items())}; "
        f"the slowest, which bounds p99 (target {SLOWEST:g} s), took {max(every):.3g} s"
    )
    return Figure(statistics.median(every), "s", result, every, cpu, disqualified=max(every) > SLOWEST)


def _seconds(waits: Sequence[float]) -> str:
    return f"{statistics.median(waits):.3g} s"


def _sample(real: RealCluster, ask: Ask, pool: Pool, number: int) -> float:
    cloud = real.cloud
    size, earlier = cloud.size(pool.name), len(cloud.writes)
    asked = time.time()
    ask(real, pool, number)
    request = wait_until(lambda: cloud.writes[earlier:], "the request to the cloud", interval=0.02)[0]
    expect("the request", (request.group, request.parameters["DesiredCapacity"]), (pool.name, str(size + 1)))
    return float(request.at - asked)
