import pytest

from autoscaler.model import names
from autoscaler.model.cloud import Instance, InstanceState
from autoscaler.model.errors import InputError
from autoscaler.model.frozen import FrozenMap
from autoscaler.model.nodes import NodeShape
from autoscaler.model.objects import DaemonSet
from autoscaler.model.pods import AffinityTerm, Role, Spread
from autoscaler.model.selectors import Taint, selector_of
from autoscaler.model.state import ConsolidationState, State
from autoscaler.planning.planner import prepare
from autoscaler.planning.scale_up.pending import pending_batches
from tests.support.build import (
    HOUR,
    NOW,
    cloud_group,
    findings,
    group,
    inputs,
    loaded,
    node,
    plan,
    pod,
    pod_class,
    pods,
    settings,
    sizes,
    template,
    verdicts,
)

BIG = pod_class("big", "600m")
GPU = "nvidia.com/gpu"


def test_a_starved_pod_is_explained_with_the_gap_that_it_misses():
    decision = plan([*loaded("general-0", "850m"), pod(pod_class(cpu="200m"))])
    [reason] = decision.plan.node_groups[0].reasons
    assert reason.policy == "binpack"
    assert reason.message == "1 pod fits no node: the largest gap is 150m CPU and it needs 200m CPU"
    assert decision.actions[0].grow_to == 2


@pytest.mark.parametrize("more", [(), (Instance("i-1", "fake://general-1", InstanceState.STARTING),)])
def test_a_node_that_was_asked_for_is_not_bought_again(more):
    objects = [*loaded("general-0", "850m"), pod(BIG)]
    decision = plan(objects, cloud={"general": cloud_group(objects, more=more, size=2)})
    assert (sizes(decision), verdicts(decision), decision.actions) == ({"general": 2}, ["awaits-node"], ())


@pytest.mark.parametrize(
    "starting",
    [
        {"ready": False},
        {"taints": (Taint("node.cilium.io/agent-not-ready"),)},
        {"taints": (Taint("startup-taint.cluster-autoscaler.kubernetes.io/x"),)},
        {"taints": (Taint("warming"),)},
    ],
)
def test_a_young_node_counts_until_its_boot_timeout(starting):
    policy = settings(group(startupTaints=["warming"]))
    objects = [*loaded("general-0", "850m"), node("general-1", age=60, **starting), pod(BIG)]
    assert verdicts(plan(objects, policy)) == ["awaits-node"]
    assert verdicts(plan(objects, policy, later=900)) == ["scale-up"]


def test_a_young_node_that_lists_no_devices_yet_is_waited_for():
    trainer = pod_class(devices={GPU: 1})
    objects = [node("general-0", devices={GPU: 1}), pod(trainer, "general-0"), node("general-1", age=60)]
    assert verdicts(plan([*objects, pod(trainer)])) == ["awaits-node"]


def test_a_starting_node_keeps_room_for_daemon_pods_that_have_not_come():
    logs = DaemonSet(
        namespace="default", name="logs", pod=pod_class("logs", "500m", kind="DaemonSet", role=Role.DAEMON)
    )
    objects = [*loaded("general-0", "900m"), node("general-1", age=60, ready=False), logs]
    assert verdicts(plan([*objects, *pods(pod_class(cpu="400m"), 2)])) == ["awaits-node", "scale-up"]


def test_static_pods_take_room_on_new_nodes():
    proxy = pod(pod_class("proxy", "300m", kind=None, role=Role.STATIC), "general-0")
    decision = plan([*loaded("general-0", "700m"), proxy, *pods(pod_class(cpu="400m"), 2)])
    assert sizes(decision) == {"general": 3}


def test_a_cordoned_node_offers_no_room_but_shows_the_shape():
    assert sizes(plan([node("general-0", cordoned=True), pod(BIG)])) == {"general": 2}


def test_a_node_in_no_group_offers_room():
    [waiting] = plan([node("fixed-0"), *loaded("general-0", "900m"), pod(BIG)]).plan.pending_pods
    assert (waiting.verdict, waiting.node_group) == ("fits-existing", None)


def test_an_emptied_group_remembers_its_shape_until_the_launch_template_changes():
    seen = [node("general-0", cpu=4)]
    state = plan(seen, cloud={"general": cloud_group(seen, launch_template="v1")}).state
    described = NodeShape({"cpu": 1000, "memory": 2**30, "pods": 10})
    for launch_template, size in [("v1", 1), ("v2", 6)]:
        cloud = {"general": cloud_group(launch_template=launch_template, shape=described)}
        assert sizes(plan(pods(BIG, 6), cloud=cloud, state=state)) == {"general": size}


def test_a_group_of_unknown_shape_is_reported():
    decision = plan([pod(BIG)])
    assert verdicts(decision) == ["no-group-fits"]
    assert "no-template" in findings(decision)


def test_the_minimum_size_is_bought_first_and_takes_waiting_pods():
    decision = plan(pods(BIG, 2), settings(group(minSize=3, template=template())))
    assert (sizes(decision), verdicts(decision)) == ({"general": 3}, ["scale-up"] * 2)


def test_the_narrower_of_the_two_ranges_holds():
    objects = [*loaded("general-0", "900m"), *pods(BIG, 3)]
    decision = plan(objects, cloud={"general": cloud_group(objects, min_size=0, max_size=2)})
    assert sizes(decision) == {"general": 2}
    assert "between 0 and 2" in findings(decision)["narrower-range"]


def test_the_last_node_allowed_goes_to_the_pod_of_highest_priority():
    urgent = pod(pod_class("urgent", "550m", priority=10), name="urgent")
    decision = plan([pod(BIG, name="big"), urgent], settings(group(maxSize=1, template=template())))
    assert {p.name: p.verdict for p in decision.plan.pending_pods} == {
        "urgent": "scale-up",
        "big": "at-limit",
    }


def test_the_scale_up_cooldown_survives_in_the_state_but_not_from_a_dry_run():
    policy = settings(group(cooldowns={"scaleUp": "5m"}, template=template()))
    real, dry = plan([pod(BIG)], policy).state, plan([pod(BIG)], policy, dry_run=True).state
    waiting = plan([pod(BIG)], policy, state=real, later=299)
    assert (verdicts(waiting), waiting.recheck_at) == (["at-limit"], NOW + 300)
    assert verdicts(plan([pod(BIG)], policy, state=real, later=300)) == ["scale-up"]
    assert verdicts(plan([pod(BIG)], policy, state=dry, later=1)) == ["scale-up"]


@pytest.mark.parametrize(
    ("limits", "total"),
    [({"nodes": 3}, 3), ({"hourlyCost": 0.4}, 4), ({"cpu": 5}, 5), ({"memory": "8Gi"}, 2)],
)
def test_limits_hold_over_all_groups(limits, total):
    groups = [group(name, template=template(), hourlyPrice=0.1) for name in ("general", "other")]
    decision = plan([*loaded("general-0", "900m"), *pods(BIG, 9)], settings(*groups, limits=limits))
    assert sum(sizes(decision).values()) == total
    assert f"limits.{next(iter(limits))}" in decision.plan.pending_pods[-1].message


def test_growth_per_step_can_be_capped():
    assert sizes(plan(pods(BIG, 9), settings(group(template=template(), scaleUp={"maxAtOnce": 4})))) == {
        "general": 4
    }


def test_a_group_of_higher_priority_is_filled_first_whatever_it_costs():
    spot = group("spot", template=template(), priority=1, hourlyPrice=9, maxSize=2)
    decision = plan(pods(BIG, 5), settings(group(template=template(), hourlyPrice=1), spot))
    assert sizes(decision) == {"general": 3, "spot": 2}


def test_without_prices_the_least_waste_wins():
    groups = group("large", template=template(16, "64Gi")), group("small", template=template(2, "8Gi"))
    assert sizes(plan(pods(BIG, 3), settings(*groups))) == {"large": 0, "small": 1}


@pytest.mark.parametrize("classes", [[BIG], [BIG, pod_class("other", "700m")]])
def test_alike_groups_are_kept_even(classes):
    groups = [
        group(zone, template=template(memory=memory, zone=zone))
        for zone, memory in [("a", "4Gi"), ("b", "4090Mi"), ("c", "4Gi")]
    ]
    waiting = [each for cls in classes for each in pods(cls, 10 // len(classes))]
    objects = [*loaded("a-0", "900m", zone="a"), *loaded("a-1", "900m", zone="a"), *waiting]
    assert sizes(plan(objects, settings(*groups))) == {"a": 4, "b": 4, "c": 4}


def test_with_binpack_off_only_the_threshold_buys():
    policy = settings(group(policies={"binpack": False, "utilization": {"scaleUpAbove": 90}}))
    full = [each for index in range(5) for each in loaded(f"general-{index}", "850m")]
    starved = plan([*full, pod(pod_class(cpu="200m"))], policy)
    assert (sizes(starved), verdicts(starved)) == ({"general": 5}, ["at-limit"])
    assert "binpack" in starved.plan.pending_pods[0].message
    assert sizes(plan([*full, pod(BIG)], policy)) == {"general": 6}


def test_a_pod_does_not_wait_on_a_group_with_binpack_off_when_another_would_grow():
    cheap = group("cheap", template=template(), hourlyPrice=1, policies={"binpack": False})
    assert sizes(plan([pod(BIG)], settings(cheap, group(template=template(), hourlyPrice=2)))) == {
        "cheap": 0,
        "general": 1,
    }


def test_a_threshold_written_as_a_fraction_is_refused():
    with pytest.raises(InputError, match=r"scaleUpAbove.*0\.8 means 0\.8%"):
        settings(group(policies={"utilization": {"scaleUpAbove": 0.8}}))


def test_the_threshold_can_measure_other_resources():
    policy = settings(group(policies={"utilization": {"scaleUpAbove": 50, "resources": [GPU]}}))
    decision = plan(
        [node("general-0", devices={GPU: 4}), pod(pod_class(devices={GPU: 3}), "general-0")], policy
    )
    assert (sizes(decision), decision.plan.node_groups[0].utilization[GPU]) == ({"general": 2}, 75.0)


def test_a_dry_group_shows_what_it_would_do_and_does_nothing():
    trial = group("trial", template=template(), dryRun=True, hourlyPrice=1)
    decision = plan([pod(BIG)], settings(trial, group(template=template(), hourlyPrice=2)))
    assert sizes(decision) == {"trial": 1, "general": 1}
    assert [actions.group for actions in decision.actions] == ["general"]
    assert decision.state.groups["trial"].last_scale_up is None


def test_pods_under_the_priority_floor_or_within_their_delay_buy_nothing():
    waiting = [pod(pod_class("low", priority=-5)), pod(pod_class("patient", scale_up_delay=60))]
    policy = settings(group(template=template()), ignorePriorityBelow=0)
    assert verdicts(plan(waiting, policy)) == ["ignored", "ignored"]
    assert verdicts(plan(waiting, policy, later=60)) == ["ignored", "scale-up"]


def test_a_preempted_pod_is_packed_in_the_place_of_its_preemptor():
    objects = [*loaded("general-0", "900m"), pod(pod_class("urgent", "600m", priority=10))]
    decision = plan(objects)
    assert (sizes(decision), verdicts(decision)) == ({"general": 2}, ["preempts"])
    polite = pod(pod_class("polite", "600m", priority=10, may_preempt=False))
    assert verdicts(plan([*objects[:2], polite])) == ["scale-up"]


def test_a_nominated_pod_waits_for_its_victims_and_keeps_their_room():
    victim = pod(pod_class("victim", "900m", kind=None), "general-0", delete_by=NOW + 30)
    nominee = pod(pod_class("urgent", "900m", priority=10), nominated_node="general-0")
    decision = plan([node("general-0"), victim, nominee, pod(pod_class(cpu="100m"))])
    assert verdicts(decision) == ["preempts", "scale-up"]


def test_a_pod_whose_claim_is_missing_gets_no_node():
    decision = plan([pod(pod_class(claims=("data",)))], settings(group(template=template())))
    assert sizes(decision) == {"general": 0}
    assert decision.plan.pending_pods[0].message == "no node can help: its claim data does not exist"


def test_a_zone_spread_burst_is_met_in_one_plan():
    web = pod_class(cpu="500m", spread=(Spread(names.ZONE_LABEL, selector_of({"app": "web"})),))
    full = [each for zone in "abc" for each in loaded(f"{zone}-0", "900m", zone=zone)]
    decision = plan([*full, *pods(web, 12)], settings(*(group(zone) for zone in "abc")))
    assert (sizes(decision), set(verdicts(decision))) == ({"a": 3, "b": 3, "c": 3}, {"scale-up"})


def test_pods_of_several_sizes_that_need_a_host_each_get_small_nodes():
    term = AffinityTerm(names.HOSTNAME_LABEL, selector_of({"app": "web"}), ("default",))
    loners = [
        each
        for cpu in range(500, 600, 10)
        for each in pods(pod_class(cpu=f"{cpu}m", anti_affinity=(term,)), 2)
    ]
    groups = [
        group(name, template=template(cpu), hourlyPrice=cpu, scaleUp={"packing": "tightest"})
        for name, cpu in [("small", 1), ("large", 8)]
    ]
    cloud = {name: cloud_group(zones=("a", "b")) for name in ("small", "large")}
    assert sizes(plan([*loners, *pods(pod_class("filler", "200m"), 40)], settings(*groups), cloud)) == {
        "small": 20,
        "large": 0,
    }


def test_a_pod_that_needs_the_company_of_another_waiting_pod_gets_it():
    term = AffinityTerm(names.HOSTNAME_LABEL, selector_of({"app": "cache"}), ("default",))
    waiting = [pod(pod_class(cpu="400m", affinity=(term,))), pod(pod_class("cache", "300m"))]
    decision = plan(waiting, settings(group(template=template())))
    assert (sizes(decision), verdicts(decision)) == ({"general": 1}, ["scale-up"] * 2)


def test_groups_that_share_labels_are_told_apart_by_the_cloud_and_never_guessed():
    policy = settings(
        group("one", nodeSelector={"pool": "general"}), group("two", nodeSelector={"pool": "general"})
    )
    objects = [node("general-0"), node("general-1")]
    cloud = {"one": cloud_group(objects[:1]), "two": cloud_group(objects[1:])}
    assert sizes(plan(objects, policy, cloud)) == {"one": 1, "two": 1}
    assert "general-0, general-1" in findings(plan(objects, policy))["ambiguous-node"]


def test_a_limit_range_is_reported_with_its_share_of_the_demand():
    worker = pod_class("worker", "200m", defaulted=FrozenMap(cpu=100))
    message = findings(plan([node("general-0"), *pods(worker, 3, "general-0")]))["defaulted-requests"]
    assert "300m CPU (50% of the demand)" in message


def test_one_node_that_lost_its_gpu_does_not_stop_the_group():
    train = pod_class("train", devices={GPU: 1})
    healthy = [node("general-1", devices={GPU: 1}), pod(train, "general-1")]
    assert sizes(plan([*healthy, node("general-2", devices={GPU: 0}), pod(train)])) == {"general": 3}


def test_a_taint_put_on_the_last_node_by_hand_is_not_remembered_for_ever():
    state = None
    for taints in ((), (Taint("maintenance"),)):
        last = [node("general-1", taints=taints)]
        state = plan(last, cloud={"general": cloud_group(last, launch_template="v1")}, state=state).state
    cloud = {"general": cloud_group(launch_template="v1", shape=NodeShape({"cpu": 1000, "memory": 2**32}))}
    assert verdicts(plan([pod(pod_class())], cloud=cloud, state=state, later=100 * HOUR)) == ["scale-up"]


def test_running_pods_under_ignore_priority_below_buy_no_nodes():
    filler = pod_class("filler", "500m", priority=-100)
    policy = settings(group(policies={"utilization": {"scaleUpAbove": 70}}), ignorePriorityBelow=-10)
    assert sizes(plan([node("general-1"), *pods(filler, 2, "general-1"), *pods(filler, 50)], policy)) == {
        "general": 1
    }


def indexed(index, cpu="600m", **fields):
    labels = FrozenMap({"app": "job", "index": str(index)})
    return pod(pod_class("job", cpu, kind="Job", labels=labels), name=f"job-{index}", **fields)


def test_pods_that_differ_only_in_a_label_that_no_rule_reads_are_one_batch():
    waiting = [indexed(index) for index in range(3)]
    avoids_one = AffinityTerm(names.HOSTNAME_LABEL, selector_of({"index": "1"}), ("default",))
    reader = [node("general-1"), pod(pod_class(anti_affinity=(avoids_one,)), on="general-1")]

    def batch_sizes(objects):
        batches, _ = pending_batches(prepare(inputs(objects)))
        return [len(batch.pods) for batch in batches]

    assert (batch_sizes(waiting), batch_sizes([*waiting, *reader])) == ([3], [1, 1, 1])


def test_a_disagreement_with_the_scheduler_outlasts_an_older_pod_that_joins_its_batch():
    objects = [node("general-1"), indexed(2, "100m", refusal="no")]
    confirmed = plan(objects, state=plan(objects).state, later=1000)
    objects.append(indexed(1, "100m", refusal="no", created=NOW - 6))
    assert verdicts(plan(objects, state=confirmed.state, later=1001)) == ["scheduler-disagrees"] * 2


def test_consolidation_copes_when_no_group_says_what_its_next_node_is():
    moved = State(consolidation=ConsolidationState(moves={"a b": NOW - 60}))
    assert sizes(plan([], settings(consolidation={}), {"general": cloud_group()}, state=moved)) == {
        "general": 0
    }
