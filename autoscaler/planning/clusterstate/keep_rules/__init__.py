"""The table of rules that keep a node, whatever room there is elsewhere."""

from collections.abc import Iterator

from autoscaler.model.pods import Pod, PodClass, Role
from autoscaler.planning.clusterstate.keep_rules.base import NodeRule, PodRule
from autoscaler.planning.clusterstate.keep_rules.drain_rules import PluginKeepsNode, PluginKeepsPod
from autoscaler.planning.clusterstate.keep_rules.gangs import GangMember
from autoscaler.planning.clusterstate.keep_rules.local_volumes import BoundLocalVolume, LocalStorage
from autoscaler.planning.clusterstate.keep_rules.not_modelled import (
    InlineDisk,
    OtherScheduler,
)
from autoscaler.planning.clusterstate.keep_rules.opt_outs import (
    NeverEvicted,
    NodeOptOut,
    PodOptOut,
    ScaleInProtection,
)
from autoscaler.planning.clusterstate.keep_rules.owners import UnmovableOwner
from autoscaler.planning.clusterstate.keep_rules.removal_taint import ToleratesRemoval
from autoscaler.planning.clusterstate.keep_rules.resource_claims import ResourceClaims
from autoscaler.planning.clusterstate.keep_rules.unsafe_surge import UnsafeSurge
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.reasons import Reason

# The plan gives the first reason, and `explain` all of a node's own.
KEEP_RULES: tuple[type[NodeRule | PodRule], ...] = (
    NodeOptOut,
    ScaleInProtection,
    BoundLocalVolume,
    PluginKeepsNode,
    PodOptOut,
    NeverEvicted,
    GangMember,
    ResourceClaims,
    InlineDisk,
    UnmovableOwner,
    LocalStorage,
    OtherScheduler,
    ToleratesRemoval,
    UnsafeSurge,
    PluginKeepsPod,
)


class Drainability:
    def __init__(self, inputs: Inputs) -> None:
        self._now = inputs.now
        rules = [rule(inputs) for rule in KEEP_RULES]
        self._node_rules = [rule for rule in rules if isinstance(rule, NodeRule)]
        self._pod_rules = [rule for rule in rules if isinstance(rule, PodRule)]
        self._by_class: dict[PodClass, list[PodRule]] = {}

    def why_node_stays(self, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        for rule in self._node_rules:
            if why := rule.why_kept(node_info, group):
                return why
        return None

    def all_that_keeps_node(self, node_info: NodeInfo, group: NodeGroupState) -> Iterator[Reason]:
        """Leaves out its pods."""
        return (why for rule in self._node_rules if (why := rule.why_kept(node_info, group)))

    def why_pods_stay(self, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        if not any(map(self._rules_for, node_info.load.classes)):
            return None
        holders = (pod for pod in node_info.load.pods if node_info.node.is_held_by(pod, self._now))
        return next((why for pod in holders if (why := self.why_pod_stays(pod, node_info, group))), None)

    def why_pod_stays(self, pod: Pod, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        rules = self._rules_for(pod.cls)
        return next((why for rule in rules if (why := rule.why_kept(pod, node_info, group))), None)

    def _rules_for(self, cls: PodClass) -> list[PodRule]:
        if (rules := self._by_class.get(cls)) is None:
            is_safe = cls.disruption.safe_to_evict
            rules = self._by_class[cls] = [
                rule
                for rule in (self._pod_rules if cls.role is Role.WORKLOAD else ())
                if rule.concerns(cls) and not (is_safe and rule.yields_to_safe_to_evict)
            ]
        return rules
