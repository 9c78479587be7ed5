"""Which bursts count as whole. Objects pass through the real decoders and cache, on a clock of our own."""

import json

import pytest

from autoscaler.kube import kinds
from autoscaler.kube.cache import ClusterCache
from autoscaler.kube.decode import decode_object
from autoscaler.model.bursts import QUIET
from autoscaler.model.index import key_of
from autoscaler.model.names import DESIRED_REPLICAS
from autoscaler.runtime.arrivals import WARY_FOR, Arrivals
from autoscaler.settings.load import parse_settings
from tests.support import manifests

KINDS = {kind.name: kind for kind in (kinds.PODS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS, kinds.CLAIMS)}


class Watcher:
    """Takes the place of the watches, the loop and its trigger."""

    def __init__(self):
        self.now = 0.0
        self.is_whole = None
        self.cache = ClusterCache(
            None, "ours", on_pod=self._on_pod, on_growth=lambda owner: self.arrivals.owner_grew(owner)
        )
        self.arrivals = Arrivals(self, self.cache.nothing_follows, lambda: self.now)

    def sees(self, *items, after=0.01):
        for item in items:
            self.now += after
            kind = KINDS[item["kind"]]
            found = decode_object(kind, json.dumps(item).encode())
            self.cache.update(kind, [(key_of(found), found)])
        return self.is_whole

    def later(self, seconds=60):
        self.now += seconds
        self.is_whole = None

    def scales_up(self):
        self.now += 0.01
        self.arrivals.scaled_up(self.now, hurried=self.is_whole)

    def fire_for_pod(self, is_whole):
        self.is_whole = is_whole

    def revise_burst(self, is_whole):
        if self.is_whole is not None:
            self.is_whole = is_whole

    def _on_pod(self, old, new):
        if new and not new.node and not new.finished and new.delete_by is None:
            self.arrivals.pod_waits(new, is_new=old is None)


@pytest.fixture
def watcher():
    return Watcher()


def replica(number, owner="web", kind="ReplicaSet", **spec):
    pod = manifests.pod(f"{owner}-{number}", **spec)
    version = "batch/v1" if kind == "Job" else "apps/v1"
    reference = {"apiVersion": version, "kind": kind, "name": owner, "controller": True}
    pod["metadata"]["ownerReferences"] = [reference]
    return pod


def running(watcher, count):
    watcher.sees(manifests.replica_set("web", count), *(replica(n, nodeName="a") for n in range(count)))
    watcher.later()


def test_a_bare_pod_is_whole_until_a_second_comes(watcher):
    assert watcher.sees(manifests.pod("one"))
    assert not watcher.sees(manifests.pod("two"))
    assert not watcher.sees(manifests.pod("three"), after=QUIET / 2)
    assert watcher.sees(manifests.pod("four"), after=QUIET * 2)


def test_a_replica_set_is_whole_with_its_last_pod(watcher):
    running(watcher, 2)
    watcher.sees(manifests.replica_set("web", 5))
    assert [watcher.sees(replica(n), after=QUIET / 2) for n in (2, 3, 4)] == [False, False, True]


@pytest.mark.parametrize("replicas, is_whole", [(3, True), (30, False)])
def test_a_pod_that_overtakes_its_owners_change_waits_for_it(watcher, replicas, is_whole):
    running(watcher, 2)
    assert not watcher.sees(replica(2))
    assert watcher.sees(manifests.replica_set("web", replicas)) is is_whole


@pytest.mark.parametrize("how", ["terminating", "failed", "deleted"])
def test_a_replacement_is_whole(watcher, how):
    running(watcher, 3)
    old = replica(0, nodeName="a")
    if how == "deleted":
        watcher.cache.update(kinds.PODS, [("default/web-0", None)])
    elif how == "failed":
        watcher.sees(old | {"status": {"phase": "Failed"}})
    else:
        old["metadata"]["deletionTimestamp"] = "2026-01-05T12:00:00Z"
        watcher.sees(old)
    assert watcher.sees(replica(3))


@pytest.mark.parametrize("first", [True, False])
def test_a_second_owner_that_grows_keeps_the_burst_open_before_it_has_a_pod(watcher, first):
    ours, other = [manifests.replica_set("web"), replica(0)], [manifests.replica_set("api")]
    assert watcher.sees(*(other + ours if first else ours + other)) is False


@pytest.mark.parametrize("desired, is_whole", [("8", False), ("1", True), ("many", True)])
def test_the_first_step_of_a_rollout_is_not_whole(watcher, desired, is_whole):
    step = manifests.replica_set("web", 1)
    step["metadata"]["annotations"] = {DESIRED_REPLICAS: desired}
    assert watcher.sees(step, replica(0)) is is_whole


@pytest.mark.parametrize("policy, answers", [("OrderedReady", [True, True]), ("Parallel", [False, True])])
def test_a_stateful_set_creates_its_pods_singly_or_together(watcher, policy, answers):
    owner = manifests.stateful_set("db", 2)
    owner["spec"]["podManagementPolicy"] = policy
    watcher.sees(owner)
    assert [watcher.sees(replica(n, "db", "StatefulSet")) for n in range(2)] == answers


@pytest.mark.parametrize("kind", ["Job", "ReplicaSet"])
def test_an_owner_that_is_not_known_may_have_more_to_come(watcher, kind):
    assert watcher.sees(replica(0, kind=kind)) is False


def test_a_pod_whose_claims_are_still_to_come_is_not_whole(watcher):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    assert not watcher.sees(manifests.pod("early", volumes=volumes))
    watcher.sees(manifests.manifest("PersistentVolumeClaim", "data", spec={}))
    watcher.later()
    assert watcher.sees(manifests.pod("late", volumes=volumes))
    watcher.later()
    devices = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    assert not watcher.sees(manifests.pod("trainer", resourceClaims=devices))


def test_pods_whose_gates_are_lifted_are_not_whole(watcher):
    gates = [{"name": "queue"}]
    watcher.sees(manifests.replica_set("web", 2), *(replica(n, schedulingGates=gates) for n in range(2)))
    watcher.later()
    assert watcher.sees(replica(0)) is False


def test_a_split_scale_up_stops_the_hurry_for_a_while(watcher):
    assert watcher.sees(manifests.pod("one"))
    watcher.scales_up()
    assert not watcher.sees(manifests.pod("two"), after=QUIET / 2)
    watcher.scales_up()
    assert not watcher.sees(manifests.pod("three"), after=WARY_FOR / 2)
    assert watcher.sees(manifests.pod("four"), after=WARY_FOR)


def test_lone_pods_and_followers_that_need_no_node_do_not_stop_the_hurry(watcher):
    for number in range(3):
        assert watcher.sees(manifests.pod(f"large-{number}"), after=QUIET * 2)
        watcher.scales_up()
        watcher.sees(manifests.pod(f"small-{number}"))


def test_a_burst_is_hurried_only_once(watcher):
    assert watcher.sees(manifests.replica_set("web", 1), replica(0))
    watcher.scales_up()
    assert not watcher.sees(manifests.replica_set("web", 2), replica(1))


@pytest.mark.parametrize("cooldown, is_whole", [("0s", True), ("1m", False)])
def test_nothing_is_whole_while_a_group_has_a_cooldown(watcher, cooldown, is_whole):
    group = {"name": "a", "provider": {"type": "aws", "name": "a"}, "nodeSelector": {"pool": "a"}}
    group |= {"maxSize": 9, "cooldowns": {"scaleUp": cooldown}}
    watcher.arrivals.track(parse_settings(json.dumps({"version": 1, "nodeGroups": [group]}), "a test"))
    assert watcher.sees(manifests.pod("one")) is is_whole
