"""Small traces, worked out on paper. Nodes have 4 CPUs, and one is there 100 s after a pod needs it."""

from pathlib import Path

import pytest

from autoscaler.model.selectors import Toleration
from autoscaler.simulation import loop
from autoscaler.simulation.conditions import StockOut
from autoscaler.simulation.placement_text import parse_selector
from autoscaler.simulation.summary import Waits, summarize
from autoscaler.simulation.trace import read_trace
from tests.simulation.replays import START, first_hours, job, played, policy, spans, waits

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"
HEADROOM = "policies: {headroom: {replicas: 1, requests: {cpu: 4}}}"


def groups_of(history):
    return [machine.group for machine in history.machines]


def test_a_node_is_paid_from_its_request_until_the_last_job_ends():
    summary = summarize(played(policy("main, hourlyPrice: 2"), [job(0, 3500.4, cpu=2)]), "")
    assert (summary.pods, summary.unscheduled, summary.evictions) == (1, 0, 0)
    assert (summary.node_hours, summary.cost) == (1, 2)
    assert summary.floor_node_hours == pytest.approx(3500.4 / 3600 / 2, abs=1e-6)
    assert summary.wait_seconds == Waits(100, 100, 100, 100, 100)


def test_the_floor_is_the_larger_of_cpu_and_memory_at_each_moment():
    jobs = [
        job(0, 7200, cpu=2, requests={"memory": 4 * 2**30}),
        job(3600, 3600, 1, requests={"memory": 12 * 2**30}),
    ]
    assert summarize(played(policy(), jobs), "").floor_node_hours == 0.5 + 1


def test_an_empty_node_goes_after_its_timer_and_the_next_job_waits_again():
    # Empty at 200, tainted at 800, and terminated once load balancers have had their 30 s.
    history = played(policy(), [job(0, 100), job(2000, 100)])
    assert (spans(history), waits(history)) == ([(0.4, 830), (2000.4, 2200)], [100, 100])
    assert [(action.change, action.size) for action in history.actions] == [(1, 1), (-1, 0), (1, 1)]


def test_a_pod_that_comes_during_a_removal_gets_the_node_back():
    history = played(policy(), [job(0, 100), job(802, 100)])
    assert (spans(history), waits(history)) == ([(0.4, 902.4)], [100, 0.4])


def test_one_burst_makes_one_request_and_later_pods_count_on_its_nodes():
    history = played(policy(), [job(0, 500, 3), job(0.3, 500, 3), job(50, 500, 1)])
    assert [action.change for action in history.actions] == [2]
    assert waits(history) == [100.3, 100, 50.3]


def test_nodes_that_join_together_share_the_waiting_pods_and_may_leave_no_gap_for_a_large_one():
    jobs = [job(0, 500, 1), job(0, 500, 1), job(0, 500, 4)]
    assert waits(played(policy(), jobs)) == [100, 100, 100]
    assert waits(played(policy(), jobs, join_together=True)) == [100, 100, 199.6]


def test_at_the_maximum_pods_queue_by_priority_and_then_by_age():
    jobs = [job(0, 100), job(1, 100), job(2, 100, priority=5)]
    assert waits(played(policy("main, maxSize: 1"), jobs)) == [200, 299, 98]


def test_the_least_size_is_there_from_the_start_and_the_scheduler_spreads_over_it():
    # The small pods take a node each, so the large one fits neither.
    history = played(policy("main, minSize: 2"), [job(0, 900, 1), job(0, 900, 1), job(10, 10)])
    assert (waits(history), len(history.machines)) == ([0, 0, 100], 3)


def test_pods_that_ran_before_the_trace_began_have_their_nodes():
    history = played(policy(), [job(0, 900, already_running=True), job(10, 10)])
    assert (waits(history), summarize(history, "").wait_seconds.mean) == ([0, 100], 100)


def test_a_pod_that_ran_before_the_trace_began_counts_once_it_loses_its_node():
    jobs = [job(0, 1000, is_service=True, already_running=True), job(500, 50, priority=1)]
    assert summarize(played(policy("main, maxSize: 1"), jobs), "").wait_seconds.max == 50


def test_a_pod_preempts_a_placeholder_at_once_and_a_node_is_bought_for_that():
    history = played(policy(f"main, {HEADROOM}"), [job(0, 2000), job(1000, 500)])
    assert (waits(history), history.preemptions) == ([100, 0], 0)
    assert [since for since, _ in spans(history)] == [0.4, 0.4, 1000.4]


@pytest.mark.parametrize(("is_service", "end"), [(False, 1550), (True, 1150)])
def test_a_preempted_job_starts_over_and_a_service_carries_on(is_service, end):
    jobs = [job(0, 1000, is_service=is_service), job(500, 50, priority=1)]
    history = played(policy("main, maxSize: 1"), jobs)
    assert (history.end - START, waits(history), history.preemptions) == (end, [150, 0], 1)


@pytest.mark.parametrize(
    ("profile", "evictions", "end"),
    [({}, 0, 5100), ({"evictable": True}, 1, 5805), ({"evictable": True, "is_service": True}, 1, 5100)],
)
def test_a_drain_moves_only_a_pod_that_may_be_evicted(profile, evictions, end):
    # Two nodes hold 3+1 and 2 CPUs. The 3 ends at 200, so its node is drained at 805.
    jobs = [job(0, 100, 3), job(0, 5000, 1, **profile), job(0, 5000, 2)]
    history = played(policy(), jobs)
    assert (history.evictions, history.end - START) == (evictions, end)


def test_a_stock_out_sends_the_pod_to_the_next_group():
    text = policy("spot, priority: 1", "demand")
    assert groups_of(played(text, [job(0, 100)])) == ["spot"]
    history = played(text, [job(0, 100)], stock_outs=(StockOut("spot", START, START + 3600),))
    assert (groups_of(history), waits(history)) == (["demand"], [100.05])


def test_a_lone_group_is_tried_again_after_its_back_off():
    history = played(policy(), [job(0, 100)], stock_outs=(StockOut("main", START, START + 200),))
    assert spans(history)[0][0] == 300.45


def test_pods_go_where_their_selector_resources_and_tolerations_allow():
    taint = "{key: nvidia.com/gpu, effect: NoSchedule}"
    gpu = f"gpu, template: {{allocatable: {{nvidia.com/gpu: 1}}, taints: [{taint}]}}"
    text, pool = policy(gpu, "main"), parse_selector("pool=gpu")
    assert groups_of(played(text, [job(0, 9)])) == ["main"]
    assert groups_of(played(text, [job(0, 9, requests={"nvidia.com/gpu": 1})])) == ["gpu"]
    assert groups_of(played(text, [job(0, 9, selector=pool)])) == ["gpu"]
    assert groups_of(played(text, [job(0, 9, selector=pool, tolerations=(Toleration("other"),))])) == []


def test_a_pod_that_fits_no_group_is_counted_with_the_reason_and_left_out_of_the_floor():
    text = policy("main, policies: {spare: {}}")
    summary = summarize(
        played(text, [job(0, 3600), job(0, 3600, cpu=5), job(0, 9, requests={"a.io/b": 1})]), ""
    )
    assert (summary.unscheduled, summary.floor_node_hours, summary.wait_seconds.max) == (2, 1, 100)
    assert any("5 CPU" in reason for reason in summary.unscheduled_reasons)


def test_a_job_that_is_restarted_for_ever_does_not_hang_the_replay():
    history = played(policy("main, maxNodeAge: 2h"), [job(0, 5 * 3600, evictable=True)])
    assert (summarize(history, "").unscheduled, history.evictions > 5) == (1, True)


def test_a_dry_run_or_a_pause_in_the_file_does_not_stop_a_replay():
    assert waits(played(policy("main, dryRun: true, paused: all"), [job(0, 100)])) == [100]


def test_a_schedule_has_a_node_ready_by_the_trace_s_clock():
    window = (
        "policies: {schedule: {windows: [{cron: '0 8 * * mon', duration: 1h, timeZone: UTC, minSize: 1}]}}"
    )
    history = played(policy(f"main, {window}"), [job(0, 100), job(8.5 * 3600, 100)])
    assert (spans(history)[1][0], waits(history)) == (8 * 3600, [100, 0])


@pytest.mark.parametrize("keys", ["policies: {spare: {}}", HEADROOM])
def test_skipping_quiet_ticks_changes_nothing(monkeypatch, keys):
    text = policy(
        f"main, template: {{allocatable: {{cpu: 8, memory: 32Gi}}}}, scaleDown: {{unneededFor: 2m}}, {keys}"
    )
    jobs = first_hours(read_trace(EXAMPLES / "batch-trace.csv"), 8).jobs
    skipping = played(text, jobs)
    assert skipping.node_writes > 20
    assert played(text, jobs) == skipping

    next_change = loop.ClosedLoop._next_change

    def every_tick(self, decision, now):
        return min(next_change(self, decision, now), self._tick_from(now + 0.01))

    monkeypatch.setattr(loop.ClosedLoop, "_next_change", every_tick)
    monkeypatch.setattr(loop, "_differ_only_in_time", lambda before, after: False)
    assert played(text, jobs) == skipping
