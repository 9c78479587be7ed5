"""Pending pods that differ only in their labels."""

from collections import Counter

from autoscaler.model.frozen import FrozenMap
from autoscaler.model.names import HOSTNAME_LABEL
from autoscaler.model.pods import AffinityTerm
from autoscaler.model.selectors import selector_of
from tests.support.build import NOW, node, plan, pod, pod_class, sizes, verdicts


def labelled(name, kind=None, created=NOW, **fields):
    cls = pod_class("task", "600m", kind=kind, labels=FrozenMap({"run": name}))
    return pod(cls, name=name, created=created, **fields)


def after_a_dispute(stuck, later):
    objects = [node("general-1"), stuck]
    confirmed = plan(objects, state=plan(objects).state, later=1000)
    return plan(objects + later, state=confirmed.state, later=1001)


def test_a_stuck_pod_without_an_owner_does_not_hold_up_others_of_its_size():
    others = [labelled(f"task-{n}", created=NOW + 1000, refusal="no") for n in range(20)]
    decision = after_a_dispute(labelled("stuck", refusal="no"), others)

    assert Counter(verdicts(decision)) == {"scale-up": 19, "fits-existing": 1, "scheduler-disagrees": 1}
    assert sizes(decision) == {"general": 20}


def test_the_pods_of_one_job_share_a_dispute():
    others = [labelled(f"task-{n}", "Job", NOW + 1000, refusal="no") for n in range(20)]
    decision = after_a_dispute(labelled("stuck", "Job", refusal="no"), others)

    assert Counter(verdicts(decision)) == {"scheduler-disagrees": 21}


def test_a_label_that_a_running_pod_reads_tells_them_apart():
    term = AffinityTerm(HOSTNAME_LABEL, selector_of({"run": "first"}), ("default",))
    running = pod(pod_class("loner", "100m", anti_affinity=(term,)), "general-1")
    decision = plan(
        [node("general-1"), running, labelled("first", "Job"), labelled("second", "Job", NOW + 1)]
    )

    assert {each.name: each.verdict for each in decision.plan.pending_pods} == {
        "first": "scale-up",
        "second": "fits-existing",
    }
