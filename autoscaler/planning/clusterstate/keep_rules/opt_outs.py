"""Nodes and pods that someone has marked as not to be disturbed."""

from autoscaler.model.durations import format_time
from autoscaler.model.pods import Pod, PodClass
from autoscaler.planning.clusterstate.keep_rules.base import NodeRule, PodRule
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.reasons import Reason, fixed, reason
from autoscaler.settings.pod_rules import Evict, eviction_of, rules_that_say

_PROTECTED = fixed("scale-in-protection", "its instance is protected from scale-in")


@reason("node-opt-out")
def _node_annotated(annotation: str) -> str:
    return f"it has the annotation {annotation}"


@reason("pod-opt-out")
def _pod_annotated(pod: Pod) -> str:
    return f"the pod {pod.key} has the annotation {pod.cls.disruption.opt_out}"


@reason("pod-opt-out")
def _pod_protected(pod: Pod, until: float) -> str:
    return f"the pod {pod.key} may not be disrupted before {format_time(until)}"


@reason("evict-never")
def _never(pod: Pod) -> str:
    return f"scaleDown.pods never evicts the pod {pod.key}"


class NodeOptOut(NodeRule):
    def why_kept(self, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        return _node_annotated(node_info.node.opt_out) if node_info.node.opt_out else None


class ScaleInProtection(NodeRule):
    def why_kept(self, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        return _PROTECTED if node_info.instance and node_info.instance.protected else None


class PodOptOut(PodRule):
    def concerns(self, cls: PodClass) -> bool:
        return bool(cls.disruption.opt_out or cls.disruption.protected_for)

    def why_kept(self, pod: Pod, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        if pod.cls.disruption.opt_out:
            return _pod_annotated(pod)
        now = self.inputs.now
        until = (now if pod.started is None else pod.started) + pod.cls.disruption.protected_for
        return _pod_protected(pod, until).lasting_until(until) if now < until else None


class NeverEvicted(PodRule):
    """`evict: never` under `scaleDown.pods`."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self._rules = rules_that_say(
            Evict.NEVER, (group.scale_down.pods for group in inputs.settings.node_groups)
        )

    def concerns(self, cls: PodClass) -> bool:
        return bool(self._rules) and any(rule.covers(cls) for rule in self._rules)

    def why_kept(self, pod: Pod, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        return _never(pod) if eviction_of(pod.cls, group.settings.scale_down.pods) is Evict.NEVER else None
