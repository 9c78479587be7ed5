import gc
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest
from msgspec import structs

from autoscaler.kube.nodes import Marks
from autoscaler.model.cloud import CloudGroup, Instance
from autoscaler.model.errors import ClusterError
from autoscaler.model.nodes import NodeShape
from autoscaler.model.objects import DisruptionBudget, PlaceholderDeployment
from autoscaler.model.pods import DEFAULT_SCHEDULER, Pod
from autoscaler.model.state import GroupState, State, decode_state, encode_state
from autoscaler.plugins import Discovered, TransientError
from autoscaler.runtime.actuation.fence import Fence
from autoscaler.runtime.cloud.discovery import Discoveries, ResolvedGroups
from autoscaler.runtime.cloud.record import NEVER, CloudRecord, Moment
from autoscaler.runtime.loop import Loop
from autoscaler.runtime.metrics import Metrics
from autoscaler.runtime.reporting.error_log import FORGET_AFTER, ErrorLog
from autoscaler.runtime.trigger import Trigger
from autoscaler.runtime.workqueue import KeyedWorkQueue
from autoscaler.settings.values import Discovery
from providers.aws.address import AwsAddress, AwsQuery
from tests.runtime.memory_cluster import JOB, WEB
from tests.runtime.world import Replica, World


@pytest.fixture
def world():
    world = World()
    world.add_group("a")
    world.cluster.add(JOB)
    return world


def test_the_state_is_written_before_the_action_that_it_covers(world):
    replica = world.elect(Replica(world))
    replica.tick()
    assert [call for call in replica.calls if call.endswith("write")] == ["state write", "cloud write"]


def test_nothing_is_done_while_the_state_cannot_be_written(world):
    def refuse(state):
        raise ClusterError("forbidden")

    replica = world.elect(Replica(world))
    replica.api.save = refuse
    replica.tick()
    assert world.groups["a"].size == 0
    del replica.api.save
    replica.tick()
    assert world.groups["a"].size == 1


def test_a_new_leader_reads_the_state_and_the_cloud_again(world):
    first, second = Replica(world), Replica(world)
    world.elect(second).read_clouds()
    world.cluster.delete(world.cluster.work()[0])
    second.tick()
    world.cluster.add(JOB)
    world.elect(first).tick()
    world.elect(second).tick()
    assert second.last.inputs.cloud.groups["a"].size == 1
    assert second.last.inputs.state.groups["a"].last_scale_up == world.now


def test_a_dry_run_writes_nothing_and_never_supposes_that_it_did(world):
    replica = Replica(world)
    replica.read_clouds()
    for _ in range(3):
        tick = replica.controller.tick(ResolvedGroups(world.settings), world.cluster.snapshot, None)
        assert tick.decision.plan.node_groups[0].target_size == 1
    assert not replica.jobs
    assert not [call for call in replica.calls if call.endswith("write")]


@pytest.mark.parametrize("unanswered", ["", "discovery failed"])
def test_what_an_undiscovered_group_left_is_tidied_only_once_discovery_has_answered(world, unanswered):
    cluster = world.cluster
    cluster.register("i-lost-1", "lost")
    cluster.change("i-lost-1", taints=tuple(Marks(1).taints))
    cluster.index.put(PlaceholderDeployment(namespace="default", name="lost", group="lost", replicas=1))
    cluster.state = (1, encode_state(State(groups={"lost": GroupState(last_scale_up=world.now)})))
    replica = world.elect(Replica(world))
    replica.read_clouds()
    for _ in range(2):
        resolved = ResolvedGroups(world.settings, unanswered=unanswered)
        tick = replica.controller.tick(resolved, cluster.snapshot, Fence(replica, replica.term))
        replica.run(replica.reads)
    replica.run(replica.jobs)
    assert bool(cluster.nodes["i-lost-1"].taints) == bool(unanswered)
    assert ("lost" in tick.decision.untouched_groups) == bool(unanswered)
    assert ("lost" in decode_state(cluster.state[1]).groups) == bool(unanswered)


def test_discovery_finds_new_groups_and_keeps_the_last_answer_when_it_fails(world):
    class Cloud:
        names = ("one",)

        def discover(self, provider_type, query):
            if self.names is None:
                raise TransientError("throttled")
            return [Discovered(name=n, address=AwsAddress(name=n), max_size=3) for n in self.names]

    def after_a_minute():
        world.now += 60
        discoveries.refresh()
        return discoveries.resolved(settings)

    cloud = Cloud()
    discoveries = Discoveries(cloud, KeyedWorkQueue(lambda job: job()), world.clock, lambda: None)
    entry = Discovery(provider_type="aws", query=AwsQuery(tags={"k": "v"}))
    settings = replace(world.settings, node_groups=(), discovery=(entry,))
    assert discoveries.resolved(settings).waiting
    assert [group.name for group in after_a_minute().settings.node_groups] == ["one"]
    cloud.names = ("one", "two")
    after_a_minute()
    cloud.names = None
    resolved = after_a_minute()
    assert [group.name for group in resolved.settings.node_groups] == ["one", "two"]
    assert ([finding.code for finding in resolved.findings], resolved.unanswered) == (
        ["discovery-failed"],
        "",
    )


def test_a_cause_is_logged_once_while_it_lasts_or_keeps_returning(world, caplog):
    errors = ErrorLog(world.clock)
    for causes in (
        ["throttled, request 4f-a1"],
        ["throttled, request b7-00"],
        [],
        ["throttled, request 9", "denied"],
    ):
        errors.report(causes)
        world.now += 1
    errors.report([])
    world.now += FORGET_AFTER
    errors.report(["denied"])
    assert [(each.levelname, each.message) for each in caplog.records] == [
        ("ERROR", "throttled, request 4f-a1"),
        ("ERROR", "denied"),
        ("ERROR", "denied"),
    ]


def test_a_flood_of_changes_that_can_wait_gives_one_tick_after_a_pause():
    trigger, began = Trigger(), time.monotonic()
    for _ in range(1000):
        trigger.fire_when_idle()
    trigger.wait(60)
    assert 1 <= time.monotonic() - began < 30

    began = time.monotonic()
    trigger.wait(1.5)
    assert time.monotonic() - began >= 1.5


def test_what_the_cloud_says_of_templates_reaches_the_planner_through_our_own_writes(world):
    record = CloudRecord(world.settings.node_groups[0], NEVER)
    instances = (Instance("old", "old", outdated=True), Instance("new", "new", outdated=False))
    shapes = (NodeShape({"cpu": 1000}), NodeShape({"cpu": 2000}))
    record.store(Moment(1, 0.0), CloudGroup(size=2, read_at=0.0, instances=instances, machine_shapes=shapes))
    record.terminated(Moment(2, 1.0), "old", 1)
    record.grew(Moment(3, 2.0), 3)
    planned = record.as_planned()
    assert ([each.outdated for each in planned.instances], planned.machine_shapes) == ([True, False], shapes)


@pytest.fixture
def fired():
    return []


@pytest.fixture
def loop(world, fired):
    """It has last decided to remove a node that runs a pod of the namespace `default`."""
    world.cluster.register("leaving", "a")
    world.cluster.add(WEB, "leaving")
    replica = world.elect(Replica(world))
    replica.tick()
    decision = replica.last.decision
    groups = (structs.replace(decision.plan.node_groups[0], remove_nodes=("leaving",)),)
    decision = structs.replace(decision, plan=structs.replace(decision.plan, node_groups=groups))
    trigger = SimpleNamespace(
        **{name: partial(fired.append, name) for name in ("fire", "fire_when_idle")},
        fire_for_pod=lambda is_whole: fired.append("fire_for_pod"),
    )
    loop = Loop(SimpleNamespace(metrics=Metrics(), trigger=trigger, client=None, namespace="ours"))
    loop._follow_removals(replace(replica.last, decision=decision))
    return loop


@pytest.mark.parametrize(("scheduler", "expected"), [("volcano", ["fire_for_pod"]), (DEFAULT_SCHEDULER, [])])
def test_another_schedulers_first_refusal_wakes_the_loop(loop, fired, scheduler, expected):
    cls = structs.replace(JOB, scheduler=scheduler)
    for old, new in pairwise(Pod(name="job", cls=cls, refusal=why) for why in (None, "", "still no room")):
        loop._on_pod(old, new)
    assert fired == expected


@pytest.mark.parametrize(("namespace", "expected"), [("default", ["fire_when_idle"] * 2), ("other", [])])
def test_readiness_and_budgets_wake_the_loop_only_where_a_drain_may_wait_for_them(
    loop, fired, namespace, expected
):
    cls = structs.replace(WEB, namespace=namespace)
    for old, new in pairwise(
        Pod(name="web", cls=cls, node="n", ready=up) for up in (False, True, True, False)
    ):
        loop._on_pod(old, new)
    loop._on_budget(DisruptionBudget(namespace=namespace, name="web", selector=(), allowed=1))
    assert fired == expected


@pytest.mark.parametrize("decides", [True, False])
def test_the_garbage_collector_is_back_after_the_first_decision_or_without_one(decides, monkeypatch):
    collects = []
    trigger = SimpleNamespace(stopped=False, fire=None, wait=lambda _: collects.append(gc.isenabled()))
    reporter = SimpleNamespace(last=None)
    parts = SimpleNamespace(metrics=Metrics(), trigger=trigger, reporter=reporter, client=None, namespace="")
    loop, clock = Loop(parts), SimpleNamespace(monotonic=lambda: 0)

    def tick():
        if collects and decides:
            reporter.last = "a plan"
        elif collects:
            clock.monotonic = lambda: 60
        trigger.stopped = bool(collects)

    monkeypatch.setattr("autoscaler.runtime.loop.time", clock)
    monkeypatch.setattr(loop, "_tick_safely", tick)
    loop._run_ticks()
    assert collects == [False, True]
