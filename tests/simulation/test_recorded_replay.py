"""Recordings, replayed. Nodes have 4 CPUs and cost 2 an hour."""

import re

import pytest
from msgspec.structs import replace

from autoscaler.model.cloud import CloudGroup, CloudView, GroupPrice, Instance
from autoscaler.model.nodes import Node
from autoscaler.model.selectors import Taint
from tests.simulation.dumps import EAGER, budget, manifest, node, pod
from tests.simulation.recordings import HOUR, PRICED, Recorded
from tests.simulation.replays import policy

NODES = [node("n1"), node("n2"), node("n3")]
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}
        ]
    }
}


def one_on_each(**spec):
    return [pod(f"web-{n}", f"n{n}", **spec) for n in (1, 2, 3)]


def steady(folder, objects, **keys):
    with Recorded(folder, objects, **keys) as recorded:
        recorded.until(10 * HOUR)
    return recorded


def notes(result):
    return " ".join(result["notModelled"])


@pytest.mark.parametrize(
    "pinned",
    [
        one_on_each(affinity=APART),
        one_on_each(volumes=[{"name": "cache", "emptyDir": {}}]),
        one_on_each(kind="StrimziPodSet"),
        [*one_on_each(), budget("web", minAvailable="100%")],
    ],
    ids=["anti-affinity", "emptyDir", "operator", "budget"],
)
def test_a_cluster_that_cannot_shrink_shows_no_saving(tmp_path, pinned):
    result = steady(tmp_path, [*NODES, *pinned]).result()
    assert (result["cost"], result["actual"]["cost"], result["timesActual"]) == (60, 60, 1)
    assert result["floorCost"] == 15
    assert "No boot was recorded" in notes(result)


def test_a_dry_run_is_a_score_in_the_table_the_json_and_the_report(tmp_path):
    recorded = steady(tmp_path, [*NODES, *one_on_each()])
    result = recorded.result()
    assert (result["nodesAtEnd"], result["actual"]["nodesAtEnd"]) == (1, 3)
    assert result["evictions"] >= 2
    assert 0.33 < result["timesActual"] < 0.36
    (never := tmp_path / "never.yaml").write_text(PRICED.replace("unneededFor", "mode: never, unneededFor"))
    table = recorded.simulate("--config", never, "--report", tmp_path / "report.html").out
    assert re.search(r"actual +policy.yaml +never.yaml", table)
    assert re.search(r"Against actual +- +-6\d.\d% +\+0.0%", table)
    page = (tmp_path / "report.html").read_text()
    assert ">actual</th>" in page
    assert "Demand is as recorded" in page
    assert "shop/Deployment/web" in page


def test_another_autoscaler_s_evictions_and_nodes_are_actual_and_are_not_replayed(tmp_path):
    with Recorded(tmp_path, [*NODES, *one_on_each()]) as recorded:
        recorded.until(HOUR)
        recorded.evict("web-3")
        recorded.add(pod("web-4", ""))
        recorded.until(HOUR + 20)
        recorded.change("web-4", node="n1", ready=True)
        recorded.until(2 * HOUR)
        recorded.delete("n3")
        recorded.until(4 * HOUR)
    result = recorded.result(text=policy(defaults="scaleDown: {mode: never}"))
    actual = result["actual"]
    assert (actual["nodeHours"], actual["pods"], actual["waitSeconds"]["max"]) == (10, 4, 20)
    assert actual["evictionsByWorkload"] == {"shop/Deployment/web": 1}
    assert (result["nodeHours"], result["pods"], result["evictions"]) == (12, 3, 0)


def test_a_sibling_from_just_before_an_eviction_is_not_taken_for_the_successor(tmp_path):
    recorded = Recorded(tmp_path, [*NODES, pod("web-1", "n1")])
    recorded.add(pod("web-2", "n2"))
    with recorded:
        recorded.now += 0.5
        recorded.evict("web-1")
        recorded.add(pod("web-3", "n3"))
        recorded.until(HOUR)
    assert recorded.result(text=policy(defaults="scaleDown: {mode: never}"))["pods"] == 2


def test_a_removal_that_another_autoscaler_had_begun_does_not_hold_the_node(tmp_path):
    recorded = Recorded(tmp_path, [node("n1"), node("n2"), pod("web-1", "n1")])
    leaving = recorded.index.get(Node, "n2")
    recorded.index.put(replace(leaving, taints=(Taint("ToBeDeletedByClusterAutoscaler"),)))
    with recorded:
        recorded.until(HOUR)
    assert recorded.result()["nodesAtEnd"] == 1


def test_scaling_and_a_new_revision_are_replayed_with_their_own_requests(tmp_path):
    larger = pod("web-9", "n1", cpu=3)
    larger["metadata"]["labels"]["pod-template-hash"] = "def"
    larger["metadata"]["ownerReferences"][0]["name"] = "web-def"
    with Recorded(tmp_path, [node("n1"), pod("web-1", "n1")]) as recorded:
        recorded.until(HOUR)
        recorded.add(pod("web-2", "n1"), pod("api-1", "n1"))
        recorded.until(2 * HOUR)
        recorded.delete("web-1", "web-2")
        recorded.add(larger)
        recorded.until(3 * HOUR)
    result = recorded.result()
    assert (result["pods"], result["evictions"], result["unscheduled"]) == (4, 0, 0)
    assert result["floorNodeHours"] == pytest.approx((1 + 3 + 4) / 4, abs=0.01)


def test_a_job_runs_for_its_time_however_long_it_waits_and_a_lost_attempt_is_no_demand(tmp_path):
    with Recorded(tmp_path, [node("n1"), pod("web-1", "n1", cpu=4), node("n2")]) as recorded:
        recorded.until(HOUR)
        recorded.add(pod("report-1", "n2", cpu=4, kind="Job"))
        recorded.until(1.5 * HOUR)
        recorded.evict("report-1")
        recorded.add(pod("report-2", "n2", cpu=4, kind="Job"))
        recorded.until(2.5 * HOUR)
        recorded.delete("report-2")
        recorded.until(4 * HOUR)
    result = recorded.result("--boot-time", "5m")
    assert (result["pods"], result["floorNodeHours"], result["waitSeconds"]["max"]) == (2, 5, 300.4)


def test_a_job_that_runs_at_the_start_keeps_its_node_until_it_ends(tmp_path):
    with Recorded(tmp_path, [*NODES, *one_on_each(kind="Job")]) as recorded:
        recorded.until(HOUR)
        recorded.delete("web-1", "web-2")
        recorded.until(2 * HOUR)
    result = recorded.result()
    assert 4 < result["nodeHours"] < 4.1
    assert (result["unscheduled"], result["evictions"], result["nodesAtEnd"]) == (0, 0, 1)


def test_a_stateful_set_s_new_pod_gets_its_volume(tmp_path):
    claim = manifest("PersistentVolumeClaim", "data-db-0", {"storageClassName": "gp3", "volumeName": "later"})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]
    with Recorded(tmp_path, [node("n1"), pod("web-1", "n1")]) as recorded:
        recorded.until(HOUR)
        recorded.add(claim, pod("db-0", "n1", kind="StatefulSet", volumes=volumes))
        recorded.until(2 * HOUR)
        recorded.evict("db-0")
        recorded.until(2 * HOUR + 40)
        recorded.add(pod("db-0", "n1", kind="StatefulSet", volumes=volumes))
        recorded.until(3 * HOUR)
    result = recorded.result()
    assert (result["pods"], result["podsStarted"], result["actual"]["pods"]) == (2, 2, 3)


def test_nodes_in_no_group_come_and_go_as_they_did_and_cost_nothing(tmp_path):
    with Recorded(tmp_path, [node("n1"), pod("web-1", "n1", cpu=4)]) as recorded:
        recorded.until(HOUR)
        recorded.add(node("other", pool="other"), pod("report-1", "other", cpu=4, kind="Job"))
        recorded.until(2 * HOUR)
        recorded.delete("report-1")
        recorded.until(2.5 * HOUR)
        recorded.delete("other")
        recorded.until(3 * HOUR)
    result = recorded.result()
    assert (result["nodeHours"], result["floorNodeHours"], result["actual"]["nodeHours"]) == (3, 3, 3)


def test_nodes_of_a_group_that_the_policy_file_lacks_are_not_free_room(tmp_path):
    recorded = steady(tmp_path, [*NODES, *one_on_each(affinity=APART)])
    result = recorded.result(text=policy("larger, hourlyPrice: 3"))
    assert (result["cost"], result["actual"]["cost"], result["waitSeconds"]["max"]) == (90, 60, 0)
    assert "no group for the recorded nodes of main" in notes(result)


def test_the_cloud_s_prices_and_boot_times_are_kept(tmp_path):
    def cloud(*names):
        instances = tuple(Instance(name, f"aws:///a/i-{name}") for name in names)
        group = CloudGroup(size=len(names), read_at=recorded.now, instances=instances)
        recorded.cloud = CloudView({"main": group}, prices={"main": GroupPrice(hourly=0.5)})

    def ec2(name):
        return node(name) | {"spec": {"providerID": f"aws:///a/i-{name}"}}

    recorded = Recorded(
        tmp_path, [ec2("n1"), pod("web-1", "n1", cpu=4)], policy() + "prices: {source: cloud}"
    )
    cloud("n1")
    with recorded:
        recorded.until(HOUR - 10)
        cloud("n1")
        recorded.until(HOUR)
        recorded.add(pod("web-2", "", cpu=4))
        recorded.now += 10
        cloud("n1", "n2")
        recorded.until(HOUR + 70)
        recorded.add(ec2("n2"))
        recorded.change("web-2", node="n2", ready=True)
        recorded.until(2 * HOUR)
    result = recorded.result()
    assert (result["actual"]["cost"], result["actual"]["waitSeconds"]["max"]) == (1.5, 70)
    assert "No boot was recorded" not in notes(result)
    assert (round(result["cost"], 3), result["waitSeconds"]["max"]) == (1.5, 70.4)


def test_a_budget_that_changed_is_named(tmp_path):
    with Recorded(tmp_path, [*NODES, *one_on_each(), budget("web", minAvailable=3)]) as recorded:
        recorded.until(HOUR)
        recorded.add(budget("web", minAvailable=1))
        recorded.until(2 * HOUR)
    assert "hold throughout as first seen: DisruptionBudget shop/web" in notes(recorded.result())


def test_a_part_can_be_replayed_and_a_recording_can_be_tuned_on(tmp_path):
    recorded = steady(tmp_path, [*NODES, *one_on_each()], text=policy(defaults=EAGER))
    assert recorded.result("--duration", "2h")["actual"]["nodeHours"] == 6
    tuned = recorded.result("--trials", 2, "--workers", 1, command="tune")
    assert tuned["heldOutWinner"]["result"]["actual"]["nodeHours"] == 9
