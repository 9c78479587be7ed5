"""Every benchmark runs at a tiny size and passes its own checks. Nothing here looks at a time."""

import statistics
from pathlib import Path

import pytest
from msgspec.structs import replace

from autoscaler.model.plan import Verdict
from autoscaler.planning.planner import decide
from benchmarks import plans
from benchmarks.__main__ import BENCHMARKS, main
from benchmarks.baseline import first_fit_decreasing
from benchmarks.peers import uniform_burst
from benchmarks.production import production
from tests.support.programs import CONTROL_PLANE, require_programs

TINY = ("--scale", "0.02", "--runs", "1")
ON_A_CONTROL_PLANE = ("latency", "latency-small", "requests", "light", "start", "one-boot")


@pytest.mark.parametrize("name", [name for name in BENCHMARKS if name not in ON_A_CONTROL_PLANE])
def test_a_benchmark_passes_its_own_checks(name, capsys):
    assert main([name, *TINY]) == 0
    assert f"\n| {name} | " in capsys.readouterr().out


@pytest.mark.parametrize("name", ON_A_CONTROL_PLANE)
def test_a_benchmark_on_a_real_control_plane_passes_its_own_checks(name, capsys):
    require_programs(*CONTROL_PLANE)
    assert main([name, *TINY]) == 0
    assert f"\n| {name} | " in capsys.readouterr().out


def test_a_tenth_is_shown_beside_the_whole(capsys):
    assert main(["ca-up", "--scaling", *TINY]) == 0
    assert capsys.readouterr().out.splitlines()[-1].count(" MiB |") == 2


def test_another_commit_is_shown_beside_today(capsys):
    if not (Path(__file__).parents[2] / ".git").exists():
        pytest.skip("this is no clone")
    assert main(["ca-up", "--beside", "HEAD", *TINY]) == 0
    today, beside = capsys.readouterr().out.splitlines()[-2:]
    assert beside.startswith("|  | The same at HEAD | ")
    assert beside.split(" | ")[-1] == today.split(" | ")[-1]
    assert main(["ca-up", "--beside", "no-such-commit", *TINY]) == 2


def one_node_short(plan):
    [group] = plan.node_groups
    return replace(plan, node_groups=(replace(group, target_size=group.target_size - 1),))


def one_pod_left_out(plan):
    first, *rest = plan.pending_pods
    return replace(plan, pending_pods=(replace(first, verdict=Verdict.AT_LIMIT), *rest))


@pytest.mark.parametrize("spoil", [one_node_short, one_pod_left_out])
def test_a_wrong_answer_fails_however_fast_it_is(spoil, monkeypatch, capsys):
    def decide_wrongly(inputs):
        decision = decide(inputs)
        return replace(decision, plan=spoil(decision.plan))

    monkeypatch.setattr(plans, "decide", decide_wrongly)
    assert main(["ca-up", *TINY]) == 1
    assert "**failed**" in capsys.readouterr().out


def test_the_baseline_fills_uniform_nodes():
    assert first_fit_decreasing(uniform_burst(0.02).inputs()) == {"uniform": 20}


def test_the_generated_cluster_is_as_described_and_no_node_is_overfull():
    cluster = production(0.1)
    snapshot = cluster.inputs().cluster
    assert len(snapshot.nodes) == 500
    assert sum(len(load.pods) for load in snapshot.loads.values()) == 15_000
    assert len({pod.workload for pod in cluster.pods}) == 300 + len(cluster.daemon_sets)
    assert 4400 < statistics.mean(len(pod.json()) for pod in cluster.pods) < 4700
    for name, load in snapshot.loads.items():
        assert all(used <= snapshot.nodes[name].allocatable[each] for each, used in load.total.items())
