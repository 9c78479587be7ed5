"""Years in which nothing happens take few decisions, and skipping them changes no result."""

import math

import pytest

from autoscaler.simulation import loop, retries
from autoscaler.simulation.conditions import StockOut
from tests.simulation.dumps import EAGER, node, pod, simulated, workload
from tests.simulation.recordings import Recorded
from tests.simulation.replays import START, job, played, policy, spans, waits
from tests.support.cli import run_cli

DAY = 86400
YEAR = 365 * DAY
SPARE = "policies: {spare: {}}"
PREFERRED = ("main, priority: 10", "other")
FEW_JOBS = [job(0, 600), job(2 * YEAR, 600), job(5 * YEAR, 600)]
BESIDE_A_SERVICE = [job(0, 5 * YEAR, cpu=1, evictable=True, is_service=True), *FEW_JOBS]


@pytest.fixture
def decisions(monkeypatch):
    """Their times. A replay that spins fails at once."""
    times, decide = [], loop.decide

    def counting(inputs):
        times.append(inputs.now)
        assert len(times) < 1500, f"still deciding on day {(inputs.now - times[0]) / DAY:.0f}"
        return decide(inputs)

    monkeypatch.setattr(loop, "decide", counting)
    return times


@pytest.mark.parametrize(
    "keys",
    [
        SPARE,
        "policies: {spare: {nodes: 1, window: 10s}}",
        "policies: {utilization: {scaleUpAbove: 60}}",
        "policies: {headroom: {replicas: 2, requests: {cpu: 1}}}",
        "policies: {schedule: {windows: [{cron: '0 8 1 1 *', duration: 1h, minSize: 3}]}}",
        "scaleDown: {deletionCost: true, windows: [{cron: '0 8 1 1 *', duration: 1h}]}",
        "maxSize: 1",
    ],
)
@pytest.mark.parametrize(("jobs", "most"), [(FEW_JOBS, 100), (BESIDE_A_SERVICE, 500)], ids=["idle", "steady"])
def test_five_years_with_a_few_jobs_take_few_decisions(decisions, keys, jobs, most):
    history = played(policy(f"main, {keys}", "other, hourlyPrice: 9") + "consolidation: {}", jobs)
    assert all(run.ended for run in history.runs)
    assert len(decisions) < most


def test_spare_room_fades_as_it_does_when_every_window_is_played(monkeypatch):
    text = policy("main, policies: {spare: {halfLife: 1h}}", defaults=EAGER)
    jobs = [job(at, 2 * DAY - at) for at in [0] * 4 + [300] * 8 + [DAY + 300] * 6]
    skipping = played(text, jobs)
    assert len({until for _, until in spans(skipping)}) > 8

    def every_window(self, decision, now):
        return min(decision.recheck_at or math.inf, (now // 600 + 1) * 600)

    monkeypatch.setattr(loop.ClosedLoop, "_next_change", every_window)
    assert spans(played(text, jobs)) == spans(skipping)


def test_rows_that_repeat_the_replicas_take_no_decision(decisions, tmp_path):
    rows = [f"{day}d,shop/web,{4 if day < 1800 else 8}," for day in range(1826)]
    result = simulated(tmp_path, [workload("web", 4)], rows, text=policy(f"main, {SPARE}"))
    assert (result["nodesAtEnd"], result["unscheduled"]) == (2, 0)
    assert len(decisions) < 200


def test_rows_that_repeat_a_signal_take_no_decision(decisions, tmp_path):
    metric = "metric: {perNode: 10, source: {type: prometheus, url: 'http://127.0.0.1:1', query: q}}"
    rows = [f"{day}d,main/metric.source,{10 if day < 1800 else 30}" for day in range(1826)]
    (tmp_path / "policy.yaml").write_text(policy(f"main, policies: {{{metric}}}"))
    (tmp_path / "a.csv").write_text(f"arrival,duration,cpu,memory\n0,9,1,1Gi\n{5 * YEAR},9,1,1Gi")
    (tmp_path / "a.signals.csv").write_text("\n".join(["time,signal,value", *rows]))
    result = run_cli("simulate", "-c", tmp_path / "policy.yaml", "--trace", tmp_path / "a.csv", "-o", "json")
    assert result.json["nodeHours"] == pytest.approx(24 * (1800 + 3 * 25), abs=1)
    assert len(decisions) < 50


def test_a_quiet_recording_takes_few_decisions(decisions, tmp_path):
    with Recorded(tmp_path, [node("n1"), pod("web-1", "n1")], policy(f"main, {SPARE}")) as recorded:
        recorded.until(DAY / 2)
    assert recorded.result()["nodeHours"] == 12
    assert len(decisions) < 10


STOCK_OUTS = {
    "a pod waits": ("main",),
    "another group stands in": PREFERRED,
    "the least size is missing": ("main, minSize: 1", "other"),
}


def out_of_stock(groups, length):
    jobs = [job(0, length + DAY, cpu=3), job(0, length + DAY, cpu=3), job(length / 2, 600)]
    return played(policy(*groups), jobs, stock_outs=(StockOut("main", START, START + length),))


@pytest.mark.parametrize("groups", STOCK_OUTS.values(), ids=STOCK_OUTS)
def test_years_out_of_stock_take_few_decisions(decisions, groups):
    history = out_of_stock(groups, 4 * YEAR)
    assert all(run.ended for run in history.runs)
    assert "sure to fail are skipped" in history.not_modelled[-1]
    assert len(decisions) < 200


@pytest.mark.parametrize("groups", STOCK_OUTS.values(), ids=STOCK_OUTS)
def test_skipping_retries_changes_neither_cost_nor_waits(monkeypatch, groups):
    skipping = out_of_stock(groups, 4 * DAY)
    monkeypatch.setattr(retries, "_WORTH_SKIPPING", math.inf)
    in_full = out_of_stock(groups, 4 * DAY)
    assert (spans(skipping), waits(skipping)) == (spans(in_full), waits(in_full))
    assert (len(skipping.not_modelled), len(in_full.not_modelled)) == (1, 0)


def test_a_cluster_that_waits_for_stock_is_not_at_rest(tmp_path):
    objects = [node("n1"), pod("web-1", "n1", cpu=4), workload("api", 1, cpu=4)]
    result = simulated(tmp_path, objects, None, "--stock-out", "main=0s-3d")
    assert (result["unscheduled"], result["restedAfterSeconds"] // DAY) == (0, 3)
