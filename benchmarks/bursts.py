"""How many requests the cloud receives for each kind of burst. Every pod needs a node of its own."""

import json
import time
from collections.abc import Callable, Iterable

from benchmarks.measuring import Figure, Trial, expect
from benchmarks.production import scaled
from benchmarks.real_cluster import SMALL, RealCluster, real_cluster
from benchmarks.workloads import Json
from tests.support import manifests
from tests.support.waiting import wait_until

# Longer than the loop gathers a burst. It also lets the controllers' rate limit recover.
_BETWEEN_BURSTS = 1.6
_KUBECTL_TAKES = 0.1


class _Sender:
    """Each method sends one burst, and returns how many nodes it needs."""

    def __init__(self, real: RealCluster) -> None:
        self._plane = real.plane
        self._large = real.whole_node(real.cluster.pools[0])

    def deployment(self) -> int:
        return self._create([manifests.deployment("web", 20, **self._large)]) * 20

    def beyond_the_rate_limit(self) -> int:
        self._plane.api.patch("Deployment", "web", {"spec": {"replicas": 90}})
        return 70

    def rollout(self) -> int:
        """From small pods to large ones: a quarter more, and then a quarter in place of old ones."""
        api = self._plane.api
        api.create(manifests.deployment("rolling", 8, cpu="1m", memory="1Mi"))
        wait_until(lambda: len(api.list("Pod", labelSelector="app=rolling")) == 8, "the old pods")
        time.sleep(_BETWEEN_BURSTS)
        api.patch(
            "Deployment", "rolling", {"spec": manifests.deployment("rolling", 8, **self._large)["spec"]}
        )
        return 4

    def applied_deployments(self) -> int:
        items = [manifests.deployment(f"app-{n}", 1, **self._large) for n in range(12)]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        self._plane.kubectl("apply", "--filename=-", stdin=listed)
        return len(items)

    def stateful_set(self) -> int:
        item = manifests.stateful_set("store", 10, **self._large)
        item["spec"]["podManagementPolicy"] = "Parallel"
        return self._create([item]) * 10

    def cut_by_a_quota(self) -> int:
        api = self._plane.api
        api.create(manifests.namespace("tight"))
        api.create(
            manifests.manifest("ResourceQuota", "few", namespace="tight", spec={"hard": {"pods": "3"}})
        )
        wait_until(lambda: api.get("ResourceQuota", "few", "tight")["status"].get("used"), "the quota")
        return self._create([manifests.deployment("web", 10, namespace="tight", **self._large)]) * 3

    def parallel_job(self) -> int:
        return self._create([manifests.job("batch", 10, **self._large)]) * 10

    def jobs_by_kubectl(self) -> int:
        return self._create((manifests.job(f"job-{n}", **self._large) for n in range(8)), _KUBECTL_TAKES)

    def pods_by_a_client(self) -> int:
        return self._create(self._pods("quick"))

    def pods_by_kubectl(self) -> int:
        return self._create(self._pods("slow"), _KUBECTL_TAKES)

    def pods_by_kubectl_again(self) -> int:
        return self._create(self._pods("again"), _KUBECTL_TAKES)

    def _pods(self, name: str) -> list[Json]:
        return [manifests.pod(f"{name}-{n}", **self._large) for n in range(8)]

    def _create(self, items: Iterable[Json], pause: float = 0.0) -> int:
        count = 0
        for item in items:
            self._plane.api.create(item)
            count += 1
            time.sleep(pause)
        return count


# A slow script comes last, since the loop stops hurrying once that has cost a request.
_BURSTS: dict[str, Callable[[_Sender], int]] = {
    "a Deployment of 20": _Sender.deployment,
    "70 more of it": _Sender.beyond_the_rate_limit,
    "a rollout": _Sender.rollout,
    "a parallel StatefulSet of 10": _Sender.stateful_set,
    "10 under a quota of 3": _Sender.cut_by_a_quota,
    "a Job of 10": _Sender.parallel_job,
    "8 Jobs 0.1 s apart": _Sender.jobs_by_kubectl,
    "`kubectl apply` of 12 Deployments": _Sender.applied_deployments,
    "8 bare pods back to back": _Sender.pods_by_a_client,
    "8 bare pods 0.1 s apart": _Sender.pods_by_kubectl,
    "those again": _Sender.pods_by_kubectl_again,
}


def requests(trial: Trial) -> Figure:
    chosen = list(_BURSTS)[: scaled(len(_BURSTS), trial.scale)]
    with real_cluster(SMALL, with_controllers=True) as real, real.loop():
        sender = _Sender(real)
        counts = {name: _requests_for(name, sender, real) for name in chosen}
    return Figure(sum(counts.values()), "requests", "; ".join(f"{name}: {n}" for name, n in counts.items()))


def _requests_for(name: str, sender: _Sender, real: RealCluster) -> int:
    cloud, group = real.cloud, real.cluster.pools[0].name
    earlier = len(cloud.writes)
    wanted = cloud.size(group) + _BURSTS[name](sender)
    wait_until(lambda: cloud.size(group) >= wanted, f"the nodes for {name}", interval=0.1)
    time.sleep(_BETWEEN_BURSTS)
    expect(f"the group's size after {name}", cloud.size(group), wanted)
    return len(cloud.writes) - earlier
