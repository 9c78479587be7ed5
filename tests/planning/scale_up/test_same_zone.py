"""Nodes for a few pods that could run anywhere go where other waiting pods are tied."""

from autoscaler.model.names import ZONE_LABEL
from autoscaler.model.pods import AffinityTerm
from autoscaler.model.selectors import selector_of
from tests.support.build import group, loaded, plan, pod_class, pods, settings, sizes, template

POLICY = settings(
    *(group(zone, template=template(zone=zone), scaleUp={"packing": "tightest"}) for zone in "abc")
)
LEADER = loaded("b-0", "900m", zone="b")
NEAR_LEADER = AffinityTerm(ZONE_LABEL, selector_of({"app": "load-b-0"}), ("default",))
FOLLOWERS = pods(pod_class("follower", "600m", affinity=(NEAR_LEADER,)), 2)


def test_a_pod_that_could_take_a_tied_pods_node_gets_its_own_in_that_zone():
    decision = plan([*LEADER, *FOLLOWERS, *pods(pod_class(cpu="600m"), 1)], POLICY)
    assert sizes(decision) == {"a": 0, "b": 4, "c": 0}


def test_many_such_pods_still_keep_the_groups_even():
    decision = plan([*LEADER, *FOLLOWERS, *pods(pod_class(cpu="600m"), 6)], POLICY)
    assert sizes(decision) == {"a": 3, "b": 3, "c": 3}


def test_a_pod_that_may_not_run_in_that_zone_stays_out_of_it():
    elsewhere = pods(pod_class(cpu="600m", selector={ZONE_LABEL: "c"}), 1)
    assert sizes(plan([*LEADER, *FOLLOWERS, *elsewhere], POLICY)) == {"a": 0, "b": 3, "c": 1}
