"""Seeded untidy clusters, each played for hours. SETUPS sets how many, and FIRST_SEED where they start."""

import os
from collections import Counter

import pytest

from autoscaler.model.removal import REPLACEMENTS
from autoscaler.model.state import decode_state, encode_state
from autoscaler.planning.doctor import diagnose
from autoscaler.planning.explain import explain_node, explain_pod
from autoscaler.planning.planner import decide
from tests.closed_loop import checks
from tests.closed_loop.claims import check_devices
from tests.closed_loop.gangs import check_gangs
from tests.closed_loop.setups import STORM, draw
from tests.support.build import NOW

SETUPS = int(os.environ.get("SETUPS", "150"))
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
CALM = 9.0  # hours


def check(world):
    checks.check_limits(world)
    checks.check_rest(world, NOW + STORM)
    checks.check_useless_nodes(world)
    checks.check_no_pod_starves(world)
    checks.check_no_work_is_lost(world)
    checks.check_surges(world)
    check_gangs(world)
    check_devices(world)
    checks.check_new_room_comes_first(world)
    checks.check_kept_nodes_have_reasons(world)


def check_one_decision(inputs, decision):
    assert decide(inputs) == decision
    assert decode_state(encode_state(decision.state)) == decision.state
    assert all(finding.message and finding.fix for finding in diagnose(inputs))
    assert all(explain_node(inputs, name).summary for name in list(inputs.cluster.nodes)[:1])
    assert all(explain_pod(inputs, key).summary for key in list(inputs.cluster.pending)[:1])


def deeds(world):
    yield from ["evictions"] * bool(world.evictions)
    yield from ["pods with claims evicted"] * any(pod.cls.resource_claims for _, pod in world.evictions)
    yield from ["devices in use"] * any(inputs.cluster.generated_claims for inputs, _ in world.decisions)
    for _, decision in world.decisions:
        yield from ["statuses"] * bool(decision.statuses)
        reasons = (each.code for group in decision.plan.node_groups for each in group.reasons)
        yield from ["nodes for a gang"] * ("gang" in reasons)
        yield from ["deletion costs"] * bool(decision.deletion_costs)
        yield from ["surges undone"] * bool(decision.restored_pods)
        for action in (action for each in decision.actions for action in each.nodes):
            yield from ["surges"] * bool(action.surged)
            yield from [f"a node removed as {action.removal.cause}"] if action.verb == "terminate" else ()


def test_every_setup_comes_to_rest_with_its_pods_running():
    failures, reached = [], Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + SETUPS):
        world = draw(seed)
        try:
            check(world.run(CALM))
            check_one_decision(*world.decisions[len(world.decisions) // 2])
        except AssertionError as broken:
            failures.append(f"seed {seed}: {str(broken).splitlines()[0]}")
        reached.update({*world.findings, *deeds(world)})
    print(f"\n{SETUPS} set-ups, of which this many had:")
    for what, count in sorted(reached.items()):
        print(f"{count:7} {what}")
    assert not failures, "\n".join([f"{len(failures)} of {SETUPS} set-ups fail", *failures])
    if SETUPS >= 150:
        assert {"evictions", "launch-failed", "scale-up-ineffective", "scheduler-disagrees"} <= set(reached)
        assert {"surges", "deletion costs", "statuses", "nodes for a gang"} <= set(reached)
        assert {"devices in use", "pods with claims evicted"} <= set(reached)
        assert {f"a node removed as {cause}" for cause in REPLACEMENTS} <= set(reached)


@pytest.mark.parametrize("seed", [3051, 3085])
def test_replicas_that_lose_their_trial_nodes_in_turn_are_backed_off(seed):
    check(world := draw(seed).run(CALM))
    assert any(each.losses for _, decision in world.decisions for each in decision.state.scale_ups.values())


def test_no_room_is_bought_for_pods_that_need_each_other_and_fit_no_node_together():
    check(world := draw(9647).run(CALM))
    assert "expired-node-kept" in world.findings


def test_a_bad_replacement_at_a_group_s_minimum_is_not_removed_and_bought_again():
    check(world := draw(4139).run(CALM))
    assert "replacement-blocked" in world.findings


def test_trials_for_a_spread_that_points_to_each_group_in_turn_are_backed_off():
    check(world := draw(6464).run(CALM))
    assert "scale-up-ineffective" in world.findings


def test_the_verdict_on_a_consolidation_does_not_depend_on_which_was_tried_first():
    check(world := draw(5397).run(CALM))
    assert world.policy.consolidation


def test_a_gang_whose_nodes_come_too_small_each_time_is_backed_off():
    check(world := draw(3864).run(CALM))
    assert {"unexpected-node", "gang-backed-off"} <= world.findings.keys()


def test_one_node_of_another_type_without_devices_does_not_end_a_group_s_growth():
    check(world := draw(7541).run(CALM))
    shapes = (decision.state.groups["g0"].remembered for _, decision in world.decisions)
    assert any(each.earlier_devices for each in shapes)
