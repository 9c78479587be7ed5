"""Ordinary shapes of cluster on which a plan could take quadratic time. At scale 1 each has 5,000 nodes."""

from collections.abc import Callable
from functools import partial
from random import Random

from autoscaler.model.names import HOSTNAME_LABEL
from benchmarks.shaped_cluster import ShapedCluster
from benchmarks.workloads import Rule

_VOLCANO = {"schedulerName": "volcano"}


def job(
    cluster: ShapedCluster, pods: int, groups: int, is_indexed: bool, can_grow: bool = False, **spec: object
) -> None:
    cluster.add_nodes(groups if groups < 100 else cluster.scaled(groups), can_grow=can_grow)
    cluster.fill()
    for index in range(cluster.scaled(pods)):
        labels = {"batch.kubernetes.io/job-completion-index": str(index)} if is_indexed else {}
        cluster.add_pod(f"job-{index}", "Job/job", labels=labels, **spec)
    cluster.expected = {"scale-up"} if can_grow else {"preempts"} if spec else {"at-limit"}


def many_jobs(cluster: ShapedCluster, groups: int) -> None:
    cluster.add_nodes(groups if groups < 100 else cluster.scaled(groups), can_grow=False)
    cluster.fill()
    for number in range(cluster.scaled(20_000)):
        cluster.add_pod(f"job-{number}", f"Job/job-{number}", cpu=500 + number % 7 * 100)
    cluster.expected = {"at-limit"}


def running_stateful_sets(cluster: ShapedCluster) -> None:
    cluster.add_nodes(10)
    for number in range(cluster.scaled(20_000)):
        app, node = f"db{number // 10}", cluster.nodes[number % len(cluster.nodes)]
        cluster.add_replica(
            app, number % 10, node, namespace=app, **Rule.HOST_ANTI_AFFINITY.spec({"app": app})
        )
        if number % 10 == 0:
            spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}}
            cluster.add(
                "policy/v1", "PodDisruptionBudget", app, app, spec=spec, status={"disruptionsAllowed": 1}
            )


def pending_stateful_sets(cluster: ShapedCluster) -> None:
    cluster.add_nodes(10)
    cluster.fill()
    for number in range(cluster.scaled(5000)):
        own = {"app": (app := f"db{number // 10}")}
        rules = Rule.HOST_ANTI_AFFINITY.spec(own) | Rule.ZONE_SPREAD.spec(own)
        cluster.add_replica(app, number % 10, namespace=app, **rules)
    cluster.expected = {"scale-up"}


def tenants(cluster: ShapedCluster, is_soft: bool) -> None:
    """One chart in every namespace, so the same labels, with host anti-affinity."""
    cluster.add_nodes(10)
    rule = Rule.HOST_ANTI_AFFINITY.spec({"app": "redis"})
    if is_soft:
        ((term,),) = rule["affinity"]["podAntiAffinity"].values()
        soft = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
        rule = {"affinity": {"podAntiAffinity": soft}}
        cluster.defaults = {"scaleDown": {"unneededFor": "0s"}}
    for number in range(3 * cluster.scaled(3000)):
        name, node = f"redis-{number % 3}", cluster.nodes[number % len(cluster.nodes)]
        labels = {"statefulset.kubernetes.io/pod-name": name}
        cluster.add_pod(
            name, "StatefulSet/redis", node, namespace=f"tenant-{number // 3}", labels=labels, **rule
        )


def many_groups(cluster: ShapedCluster, pods_choose: bool) -> None:
    """1,000 Deployments of as many sizes: each for one group, or all for any of the priced groups."""
    cluster.add_nodes(cluster.scaled(500), labels=16)
    cluster.fill()
    random = Random(1)
    for group in () if pods_choose else cluster.groups:
        group["hourlyPrice"] = round(0.5 + random.random(), 3)
    for number in range(cluster.scaled(5000)):
        chosen = {"pool": f"g{number // 10 % len(cluster.groups)}"} if pods_choose else {}
        cluster.add_pod(
            f"web-{number}", f"ReplicaSet/web{number // 5}", cpu=500 + number // 5, nodeSelector=chosen
        )
    cluster.expected = {"scale-up"}


def labelled_nodes(cluster: ShapedCluster, labels: int, is_busy: bool = False) -> None:
    cluster.add_nodes(cluster.scaled(500), labels=labels, nodes=500 if is_busy else 5000)
    if is_busy:
        cluster.fill()


def local_volumes(cluster: ShapedCluster) -> None:
    cluster.add_nodes(10)
    cluster.fill(3)
    cluster.add_storage_class("local", "kubernetes.io/no-provisioner")
    for node in cluster.nodes:
        cluster.add_volume(
            f"disk-{node.name}", "local", HOSTNAME_LABEL, node.name, local={"path": "/mnt/disk"}
        )
    for index in range(cluster.scaled(100)):
        cluster.add_replica("db", index, storage_class="local")
    cluster.expected = {"fits-existing"}


def consolidation(cluster: ShapedCluster) -> None:
    cluster.add_nodes(cluster.scaled(500))
    cluster.fill(3)
    cluster.policy["consolidation"], random = {}, Random(1)
    for group in cluster.groups:
        group["hourlyPrice"] = round(0.5 + random.random(), 3)


def headroom(cluster: ShapedCluster) -> None:
    cluster.add_nodes(cluster.scaled(500))
    cluster.fill()
    cluster.defaults = {"policies": {"headroom": {"replicas": 2, "requests": {"cpu": 2}}}}


def gangs(cluster: ShapedCluster) -> None:
    """Indexed Jobs of eight pods. Every other one must share a zone."""
    cluster.add_nodes(10)
    cluster.fill()
    for number in range(cluster.scaled(250)):
        name = f"train{number}"
        cluster.add("scheduling.volcano.sh/v1beta1", "PodGroup", name, "default", spec={"minMember": 8})
        spec = _VOLCANO | (Rule.ZONE_AFFINITY.spec({"app": name}) if number % 2 else {})
        for index in range(8):
            labels, notes = {"index": str(index)}, {"scheduling.k8s.io/group-name": name}
            cluster.add_pod(
                f"{name}-{index}", f"Job/{name}", cpu=4000, labels=labels, annotations=notes, **spec
            )
    cluster.expected = {"scale-up"}


def exclusive_jobs(cluster: ShapedCluster) -> None:
    """As JobSet places them: each keeps every other Job off its node."""
    cluster.add_nodes(10)
    cluster.fill(3)
    for number in map(str, range(cluster.scaled(300))):
        others = [
            {"key": "job", "operator": "Exists"},
            {"key": "job", "operator": "NotIn", "values": [number]},
        ]
        rule = Rule.HOST_ANTI_AFFINITY.spec({})
        ((term,),) = rule["affinity"]["podAntiAffinity"].values()
        term["labelSelector"] = {"matchExpressions": others}
        cluster.add_pod(f"job-{number}", f"Job/job{number}", labels={"job": number}, **rule)
    cluster.expected = {"fits-existing"}


def claims(cluster: ShapedCluster) -> None:
    """Each node has four devices, and Jobs of ten pods wait for one each."""
    cluster.add_nodes(10)
    cluster.fill(3)
    api, driver = "resource.k8s.io/v1", "gpu.example.com"
    cluster.add(
        api,
        "DeviceClass",
        "gpu",
        spec={"selectors": [{"cel": {"expression": f"device.driver == '{driver}'"}}]},
    )
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    cluster.add(
        api, "ResourceClaimTemplate", "gpu", "default", spec={"spec": {"devices": {"requests": [request]}}}
    )
    for node in cluster.nodes:
        pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
        devices = [{"name": f"gpu-{number}"} for number in range(4)]
        spec = {"driver": driver, "pool": pool, "nodeName": node.name, "devices": devices}
        cluster.add(api, "ResourceSlice", node.name, spec=spec)
    wanted = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    for number in range(cluster.scaled(5000)):
        cluster.add_pod(f"job-{number}", f"Job/job{number // 10}", resourceClaims=wanted)
    cluster.expected = {"fits-existing"}


SHAPES: dict[str, tuple[str, Callable[[ShapedCluster], None]]] = {
    **{
        f"{kind}-{name}": (
            f"{words} of {pods:,} pods {where}",
            partial(job, pods=pods, is_indexed=kind == "idx", **keys),
        )
        for name, pods, where, keys in (
            ("atmax", 50_000, "waits on 10 full groups", {"groups": 10}),
            ("g-atmax", 10_000, "waits on 500 full groups", {"groups": 500}),
            ("grow", 20_000, "gets new nodes", {"groups": 10, "can_grow": True}),
            ("preempt", 5000, "preempts", {"groups": 10, "priority": 100}),
        )
        for kind, words in (("job", "A Job"), ("idx", "An indexed Job"))
    },
    "classes-atmax": ("20,000 Jobs wait on 10 full groups", partial(many_jobs, groups=10)),
    "classes-g-atmax": ("20,000 Jobs wait on 500 full groups", partial(many_jobs, groups=500)),
    "sts-quiet": ("2,000 StatefulSets run, with volumes, anti-affinity and budgets", running_stateful_sets),
    "sts-pending": ("500 StatefulSets wait, with claims, anti-affinity and spread", pending_stateful_sets),
    "tenants": ("3,000 namespaces run one chart with anti-affinity", partial(tenants, is_soft=False)),
    "tenants-soft": (
        "The same with soft anti-affinity, and drains that are due",
        partial(tenants, is_soft=True),
    ),
    "groups": ("1,000 Deployments wait, each for one of 500 groups", partial(many_groups, pods_choose=True)),
    "groups-any": ("The same for any of 500 priced groups", partial(many_groups, pods_choose=False)),
    "state": ("500 groups of empty nodes with 20 labels", partial(labelled_nodes, labels=16)),
    "state-nfd": ("The same with 70 labels", partial(labelled_nodes, labels=66)),
    "state-nfd-busy": ("500 groups of one such node, full", partial(labelled_nodes, labels=66, is_busy=True)),
    "localpv": ("100 pods wait, and each node has a free local volume", local_volumes),
    "consolidation": ("A search for savings among 500 priced groups", consolidation),
    "headroom": ("Placeholders for each of 500 groups", headroom),
    "gangs": ("250 gangs wait, half of them for one zone", gangs),
    "exclusive": ("300 Jobs wait, and each has anti-affinity to all the others", exclusive_jobs),
    "claims": ("500 Jobs wait for devices, of which each node has four", claims),
}
