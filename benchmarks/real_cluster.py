"""A generated cluster on a real control plane, beside the tests' fake AWS.

The loop gets default settings and the shipped RBAC. There are no kubelets, so the pods that fill the cluster
are created already bound, and the nodes that are bought never arrive.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from autoscaler.kube import kinds
from benchmarks.cluster import Cluster, Pool
from benchmarks.production import production
from benchmarks.running import launch_machines, running_loop
from benchmarks.workloads import TEAM_LABEL, Json, Replica, Workload
from tests.e2e.scene import Process
from tests.support.api import Api
from tests.support.control_plane import ControlPlane
from tests.support.fake_aws import FakeAws
from tests.support.install import install_rbac

SMALL = 30  # nodes

# Not the garbage collector: it would delete the generated pods, whose owners do not exist.
_WORKLOAD_CONTROLLERS = ("deployment", "replicaset", "statefulset", "job", "resourcequota")
_DEFAULT_RATE_LIMIT = ("--kube-api-qps=20", "--kube-api-burst=30")


@dataclass(frozen=True)
class RealCluster:
    cluster: Cluster
    plane: ControlPlane
    cloud: FakeAws
    kubeconfig: Path

    def loop(self) -> AbstractContextManager[Process]:
        return running_loop(self.cluster, self.cloud, self.kubeconfig)

    def whole_node(self, pool: Pool) -> Json:
        """Options for the builders in `manifests`, by which each pod needs a new node of the pool."""
        cpu = pool.cpu - sum(agent.cpu for agent in self.cluster.daemon_sets)
        tolerations = [{"key": TEAM_LABEL, "operator": "Exists"}]
        return {"cpu": f"{cpu}m", "nodeSelector": {"pool": pool.name}, "tolerations": tolerations}


@contextmanager
def real_cluster(nodes: int, with_controllers: bool = False) -> Iterator[RealCluster]:
    cluster = production(nodes / 5000, pods_per_node=20)
    _occupy_empty_nodes(cluster)
    controllers: Sequence[str] = _WORKLOAD_CONTROLLERS if with_controllers else ()
    with (
        TemporaryDirectory() as folder,
        ControlPlane(folder, controllers=controllers, controller_flags=_DEFAULT_RATE_LIMIT) as plane,
        FakeAws() as cloud,
    ):
        launch_machines(cluster, cloud)
        _populate(plane.api, cluster)
        yield RealCluster(cluster, plane, cloud, install_rbac(plane))


def _occupy_empty_nodes(cluster: Cluster) -> None:
    """So that a pod as large as a node always needs a new one."""
    occupied = {pod.node for pod in cluster.pods if pod.workload.kind != "DaemonSet"}
    empty = [machine for machine in cluster.machines if machine.name not in occupied]
    cluster.pods += (
        Replica(Workload(f"lodger-{number}", 100, 100, team=machine.pool.team), 0, machine.name)
        for number, machine in enumerate(empty)
    )


def _populate(api: Api, cluster: Cluster) -> None:
    existing = {each["metadata"]["name"] for each in api.list("Namespace")}
    order = (kinds.NAMESPACES, kinds.NODES, kinds.DAEMON_SETS, kinds.BUDGETS, kinds.PODS)
    with ThreadPoolExecutor(8) as threads:
        for kind in order:
            objects = map(_as_new, cluster.objects(kind))
            list(
                threads.map(
                    api.create, (each for each in objects if each["metadata"]["name"] not in existing)
                )
            )


def _as_new(raw: bytes) -> Json:
    item = msgspec.json.decode(raw, type=Json)
    del item["metadata"]["resourceVersion"], item["metadata"]["uid"]
    return item
