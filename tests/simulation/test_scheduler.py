"""The model of the scheduler's choice, against the real kube-scheduler."""

import random
from unittest.mock import patch

import pytest

from autoscaler.model.index import ClusterIndex
from autoscaler.model.names import HOSTNAME_LABEL, STEERING_TAINTS, ZONE_LABEL
from autoscaler.model.selector_index import SelectorIndex
from autoscaler.scheduling import scoring
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.scoring import Scorer
from tests.differential.faults import edited, to_plant
from tests.support import manifests
from tests.support.decoded import listed
from tests.support.waiting import wait_until

NODES = 12
ROUNDS = 24
TOLERANT = [{"operator": "Exists"}]


def draw_node(chance, number):
    labels = {"disk": chance.choice(["ssd", "hdd"]), "rack": str(number % 4)}
    if number:  # scores treat a node without a zone in ways of their own
        labels[ZONE_LABEL] = "aaaaaabbbbcc"[number]
    keys = STEERING_TAINTS[: {3: 1, 7: 2, 8: 3}.get(number, 0)]
    return manifests.node(
        f"node-{number}",
        allocatable={"cpu": chance.choice(["16", "24", "32"]), "memory": chance.choice(["32Gi", "64Gi"])},
        labels=labels,
        taints=[{"key": key, "effect": "PreferNoSchedule"} for key in keys],
    )


def draw_requests(chance):
    return {"cpu": f"{chance.randrange(100, 2000)}m", "memory": f"{chance.randrange(100, 5000)}Mi"}


def draw_pods(chance):
    """One of each kind, as its app and the rest of its spec."""

    def term(app, key):
        return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}

    def preferring(kind, *terms):
        field = "preference" if kind == "nodeAffinity" else "podAffinityTerm"
        weighted = [{"weight": chance.randint(1, 100), field: each} for each in terms]
        return {"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": weighted}}}

    def labelled(key, *values):
        return {"matchExpressions": [{"key": key, "operator": "In", "values": [chance.choice(values)]}]}

    def spread(key):
        return term("spread", key) | {"maxSkew": chance.randint(1, 3), "whenUnsatisfiable": "ScheduleAnyway"}

    silent = [{"name": f"silent-{n}", "image": "app"} for n in range(chance.randint(2, 8))]
    keys = [HOSTNAME_LABEL, ZONE_LABEL, "rack"]
    yield "plain", {}
    yield "tolerant", {"tolerations": [{"key": key, "operator": "Exists"} for key in STEERING_TAINTS[:2]]}
    yield "silent", {"containers": silent}
    yield "lopsided", {chance.choice(["cpu", "memory"]): None}
    yield "choosy", preferring("nodeAffinity", labelled("disk", "ssd", "hdd"), labelled("rack", *"0123"))
    yield "friend", preferring("podAffinity", term("choosy", chance.choice(keys)))
    yield "loner", preferring("podAntiAffinity", term("loner", chance.choice(keys)), term("shunned", "rack"))
    yield "shunned", {}
    yield (
        "spread",
        {"topologySpreadConstraints": [spread(k) for k in chance.sample(keys, chance.randint(1, 2))]},
    )


@pytest.fixture(scope="module")
def choices(shared_plane):
    """For each pod in turn: the cluster before it came, and the pod as the real scheduler bound it."""
    shared_plane.reset()
    api, chance, order = shared_plane.api, random.Random(1), []

    def wait_for_binding(**query):
        def newly_bound():
            found = api.list("Pod", **query)
            return {pod["metadata"]["name"] for pod in found if pod["spec"].get("nodeName")} - set(order)

        [name] = wait_until(newly_bound, "a binding", interval=0.005)
        order.append(name)

    def add(app, **spec):
        name = f"{app}-{len(order)}"
        api.create(manifests.pod(name, labels={"app": app}, **draw_requests(chance) | spec))
        wait_for_binding(fieldSelector=f"metadata.name={name}")

    replica_sets = {"web": {}, "api": {"tolerations": TOLERANT}}
    for app, spec in replica_sets.items():
        api.create(manifests.replica_set(app, 0, cpu="300m", memory="500Mi", **spec))
    for number in range(NODES):
        api.create(draw_node(chance, number))
    # A pinned pod shows that the scheduler has seen the node.
    for number in range(NODES):
        add("pinned", nodeSelector={HOSTNAME_LABEL: f"node-{number}"})
    for replicas in range(1, ROUNDS + 1):
        for app, spec in draw_pods(chance):
            add(app, **spec)
        for app in replica_sets:
            api.patch("ReplicaSet", app, {"spec": {"replicas": replicas}})
            wait_for_binding(labelSelector=f"app={app}")

    index = ClusterIndex(listed(api, "Node") + listed(api, "Namespace"))
    pods, found = {pod.name: pod for pod in listed(api, "Pod")}, []
    for name in order:
        found.append((index.snapshot(), pods[name]))
        index.put(pods[name])
    return found


def disagreements(choices):
    for cluster, pod in choices:
        table = NodeTable.of(cluster)
        best = Scorer(table).best(pod.cls, Fit(table, pod.cls).passes.nonzero()[0])
        if pod.node not in (names := [table.rows.node(row).name for row in best]):
            yield f"{pod.name} went to {pod.node}, and not to one of {names}"


def test_the_real_scheduler_binds_each_pod_to_a_node_that_the_model_ranks_first(choices):
    assert list(disagreements(choices)) == []


def without_default_spread(key):
    whole = scoring._default_spread
    return lambda _: patch.object(
        scoring, "_default_spread", lambda cls: tuple(s for s in whole(cls) if s.topology_key != key)
    )


LEFT_OUT = {
    "soft taints": lambda _: patch.object(scoring, "_TAINT_WEIGHT", 0),
    "tolerations": edited(Scorer._taint_toleration, "cls.node_rules.tolerations + ", ""),
    "least allocated": edited(Scorer._resources, "(unallocated[0] + unallocated[1]) // 2", "0 * rows"),
    "balanced allocation": edited(Scorer._resources, "CPU in cls.requests or MEMORY in cls.requests", "0"),
    "containers without requests": lambda _: patch.object(scoring, "_unrequested", lambda _: {}),
    "node affinity": lambda _: patch.object(Scorer, "_node_affinity", lambda *_: None),
    "pod affinity": edited(Scorer._pod_affinity, "+= weight", "+= min(weight, 0)"),
    "pod anti-affinity": edited(Scorer._pod_affinity, "+= weight", "+= max(weight, 0)"),
    "the preferences of running pods": lambda _: patch.object(Scorer, "_terms_of_others", SelectorIndex()),
    "ScheduleAnyway": edited(Scorer._topology_spread, "else cls.preferences.spread", "else ()"),
    "the default spread over hosts": without_default_spread(HOSTNAME_LABEL),
    "the default spread over zones": without_default_spread(ZONE_LABEL),
}


@pytest.mark.parametrize("score", to_plant(LEFT_OUT))
def test_the_comparison_notices_a_score_that_is_left_out(choices, score):
    with LEFT_OUT[score](None):
        assert any(disagreements(choices))
