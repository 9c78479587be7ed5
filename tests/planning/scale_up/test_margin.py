"""The scheduler fills nodes as they join, so pods that keep apart can need more than the packing has."""

import pytest
from msgspec.structs import replace

from autoscaler.model.names import HOSTNAME_LABEL, ZONE_LABEL
from autoscaler.model.pods import AffinityTerm
from autoscaler.model.selectors import selector_of
from autoscaler.model.state import decode_state, encode_state
from autoscaler.planning.scale_up.margin import planner as margin
from tests.support.build import (
    NOW,
    cloud_group,
    group,
    plan,
    pod_class,
    pods,
    settings,
    sizes,
    template,
    verdicts,
)

APART = AffinityTerm(HOSTNAME_LABEL, selector_of({"app": "loner"}), ("default",))
LONER, FILLER = pod_class("loner", "1", anti_affinity=(APART,)), pod_class("filler", "1")


def burst(loners_are_older=False):
    """It fits 8 nodes. If the fillers come first they take 2 whole, and the loners need 8 more."""
    ages = (5, 60) if loners_are_older else (60, 5)
    return [*pods(FILLER, 8, created=NOW - ages[0]), *pods(LONER, 8, created=NOW - ages[1])]


def policy(*others, **keys):
    return settings(group(template=template(cpu=4), **keys), *others)


def margins(decision):
    return [r.message for each in decision.plan.node_groups for r in each.reasons if r.code == "margin"]


def test_nodes_are_added_for_the_pods_that_the_schedulers_order_leaves_over():
    decision = plan(burst(), policy())
    assert (sizes(decision), set(verdicts(decision))) == ({"general": 10}, {"scale-up"})
    assert margins(decision) == [
        "the scheduler fills nodes as they join, and could leave 2 pods pending without 2 more nodes"
    ]


def test_there_is_no_margin_if_the_schedulers_order_packs_well():
    decision = plan(burst(loners_are_older=True), policy())
    assert (sizes(decision), margins(decision)) == ({"general": 8}, [])


def test_priority_comes_before_age():
    waiting = [replace(p, cls=replace(p.cls, priority=int(p.cls == LONER))) for p in burst()]
    assert sizes(plan(waiting, policy())) == {"general": 8}


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({"scaleUp": {"packing": "tightest"}}, 8),
        ({"maxSize": 9}, 9),
        ({"scaleUp": {"maxAtOnce": 9}}, 9),
        ({"minSize": 10}, 10),
    ],
)
def test_the_margin_keeps_to_the_groups_settings_and_counts_its_other_new_nodes(keys, size):
    assert sizes(plan(burst(), policy(**keys))) == {"general": size}


def test_the_margin_starts_no_other_group():
    dearer = group("dearer", template=template(cpu=4), priority=-1)
    assert sizes(plan(burst(), policy(dearer, maxSize=8))) == {"general": 8, "dearer": 0}


def test_the_margin_is_at_most_half_of_the_nodes():
    waiting = [*pods(FILLER, 24, created=NOW - 60), *pods(LONER, 8)]
    assert sizes(plan(waiting, policy())) == {"general": 12}


def booting(size, waiting, earlier, later=1, **keys):
    state = decode_state(encode_state(earlier.state))
    return plan(waiting, policy(**keys), {"general": cloud_group(size=size)}, state=state, later=later)


def test_the_same_pods_get_no_second_margin_while_their_nodes_boot():
    waiting = [*pods(FILLER, 24, created=NOW - 60), *pods(LONER, 8)]
    first = plan(waiting, policy(), {"general": cloud_group()})
    second = booting(12, waiting, first)
    assert sizes(second) == sizes(booting(12, waiting, second)) == {"general": 12}


def test_pods_of_the_same_second_that_fit_the_first_margin_get_their_own():
    waiting = burst()
    first = plan(waiting, policy(), {"general": cloud_group()})
    second = booting(10, [*waiting, *pods(LONER, 2)], first)
    assert (sizes(second), set(verdicts(second))) == ({"general": 12}, {"awaits-node"})


def test_nodes_that_join_many_at_a_time_show_the_same_shortfall(monkeypatch):
    monkeypatch.setattr(margin, "_MOST_TURNS", 4)
    assert sizes(plan(burst(), policy())) == {"general": 10}


def test_a_play_that_takes_too_many_steps_adds_nothing(monkeypatch):
    monkeypatch.setattr(margin, "_STEPS", 5)
    assert sizes(plan(burst(), policy())) == {"general": 8}


@pytest.mark.parametrize("keys", [{"scaleUp": {"packing": "tightest"}}, {"maxSize": 8}, {}])
def test_a_dearer_group_that_grows_for_another_pod_gets_no_margin(keys):
    dear = group("dear", template=template(cpu=8), priority=-1, hourlyPrice=30)
    its_own = pods(pod_class("big", "8", selector={"pool": "dear"}), 4, created=NOW - 90)
    assert sizes(plan([*burst(), *its_own], policy(dear, hourlyPrice=0.2, **keys)))["dear"] == 4


def test_the_rest_of_a_shared_limit_is_left_to_pods_that_are_held_back():
    paced = group("paced", template=template(cpu=8), priority=-1, scaleUp={"maxAtOnce": 1})
    held_back = pods(pod_class("big", "8", selector={"pool": "paced"}), 4, created=NOW - 90)
    limited = settings(group(template=template(cpu=4)), paced, limits={"nodes": 12})
    assert sizes(plan([*burst(), *held_back], limited)) == {"general": 8, "paced": 1}


def test_a_trickle_of_pods_does_not_grow_the_margin_past_its_share():
    waiting = [*pods(FILLER, 23, created=NOW - 60), *pods(LONER, 8)]
    decision = plan(waiting, policy(), {"general": cloud_group()})
    for second in range(1, 5):
        waiting += pods(pod_class("tiny", "1m"), 1, created=NOW + second)
        decision = booting(12, waiting, decision, later=second)
        assert sizes(decision) == {"general": 12}


def test_what_was_checked_is_remembered_through_a_cooldown():
    waiting, keys = burst(), {"cooldowns": {"scaleUp": "20s"}}
    first = plan(waiting, policy(**keys), {"general": cloud_group()})
    checked = first.state.margin_checked_for
    assert checked and booting(10, waiting, first, **keys).state.margin_checked_for == checked


def test_no_margin_is_added_for_pods_that_may_settle_in_any_of_three_zones():
    zonal = settings(*(group(zone, template=template(cpu=4, zone=zone)) for zone in "abc"))
    together = AffinityTerm(ZONE_LABEL, selector_of({"app": "flock"}), ("default",))
    waiting = pods(pod_class("flock", "4", affinity=(together,)), 12)
    waiting += [p for zone in "bc" for p in pods(pod_class(zone, "4", selector={ZONE_LABEL: zone}), 4)]
    assert sum(sizes(plan(waiting, zonal)).values()) == 20
