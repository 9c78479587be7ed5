import pytest

from autoscaler.model.state import decode_state, encode_state
from autoscaler.plugins import GroupView
from policies.spare import Spare, SpareOptions
from tests.support.build import AT_ONCE, HOUR, group, node, plan, pod_class, pods, settings, sizes, template

# Three fit a node of 1 CPU, which is then full at 78%.
THIRD = pod_class(cpu="260m", kind="Job")
WHOLE = pod_class(cpu=1, kind="Job")


def full_nodes(count, cls=WHOLE, each=1):
    names = [f"general-{n}" for n in range(count)]
    return [item for name in names for item in (node(name), *pods(cls, each, on=name))]


def policy(**options):
    return settings(group(template=template(), maxSize=500, policies={"spare": options}, **AT_ONCE))


def extra_after(demands, **options):
    """The nodes asked for beyond the last demand. Demands are full nodes, by seconds into a window."""
    state = None
    for later, count in demands.items():
        decision = plan(full_nodes(count), policy(**options), state=state, later=later)
        state = decode_state(encode_state(decision.state))
    return sizes(decision)["general"] - count


def test_steady_or_falling_demand_keeps_nothing_free():
    assert extra_after({0: 20, 300: 20, 600: 20, 900: 10, 1200: 10}) == 0


def test_room_is_kept_for_the_bursts_of_past_windows():
    burst = {0: 22, 100: 20, 200: 24}
    assert extra_after(burst, bursts=2) == 0
    assert extra_after({**burst, 600: 24}, bursts=2) == 8


def test_a_burst_fades():
    burst = {0: 20, 200: 24, 600: 24}
    assert extra_after({**burst, 1200: 24}, bursts=2) == 6
    assert extra_after({**burst, 12 * HOUR: 24}, bursts=2, halfLife="1h") == 1


def test_one_huge_burst_is_capped_by_the_demand_and_an_idle_group_keeps_nothing():
    assert extra_after({0: 0, 100: 100, 600: 100}) == 50
    assert extra_after({0: 0, 100: 100, 600: 100, 700: 0}) == 0


def test_gaps_too_small_for_a_pod_are_not_spare_room():
    assert sizes(plan(full_nodes(10, THIRD, each=3), policy(nodes=1))) == {"general": 11}
    assert sizes(plan(full_nodes(10, THIRD, each=2), policy(nodes=3))) == {"general": 10}


def test_empty_nodes_stay_only_as_far_as_the_room_is_wanted():
    empty = [node(f"general-e{n}") for n in range(5)]
    assert sizes(plan([*full_nodes(3), *empty], policy(nodes=2))) == {"general": 5}


def asked(spare, demands):
    """The last proposal. Demands are in nodes, by the time."""
    memory = {}
    for now, nodes in demands.items():
        sizes = {"capacity": {}, "demand": {"cpu": nodes}, "node_capacity": {"cpu": 1}, "filled": nodes}
        proposal = spare.propose(GroupView(name="", now=now, size=nodes, memory=memory, **sizes))
        memory = proposal.memory
    return proposal


BURST = {0: 20, 200: 28, 600: 28}


@pytest.mark.parametrize("half_life", ["1s", "1h", "12h", "9999d"])
def test_windows_in_which_nothing_asked_count_as_quiet_ones(half_life):
    spare = Spare(SpareOptions(halfLife=half_life))
    each_window = dict.fromkeys(range(1200, 30_001, 600), 28)
    for next_burst in {30_100: 31}, {30_100: 31, 30_600: 31}:
        expected = asked(spare, BURST | each_window | next_burst).memory
        assert asked(spare, BURST | next_burst).memory == pytest.approx(expected)
    assert expected["powers"] > 5


def test_a_timer_marks_each_window_in_which_fading_changes_the_size():
    spare = Spare(SpareOptions(halfLife="3h"))
    timers, last = dict(BURST), asked(spare, BURST)
    while last.recheck_at:
        assert asked(spare, timers | {last.recheck_at - 1: 28}).size in (last.size, 0)
        timers[last.recheck_at] = 28
        last = asked(spare, timers)
    assert (asked(spare, BURST).size, last.size) == (42, 0)
    assert len(timers) < 200 < max(timers) / 600
