"""The groups that might take a node's pods, as arrays, to compare nodes with all of them at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autoscaler.model.pods import NodeRules, Role
from autoscaler.model.resources import Resources, less
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.draft import Draft
from autoscaler.scheduling.node_rules import NodeMatcher
from autoscaler.scheduling.rows import Mask, Rows, Tier


def requested_on(node_info: NodeInfo) -> Resources:
    return less(node_info.load.total, node_info.load.system_pods)


class Targets:
    """The groups whose next node is known. A vector is by group, and a matrix by node and group."""

    def __init__(self, draft: Draft) -> None:
        self._draft, prices = draft, draft.cluster_state.prices
        priced = {
            g: price for g in draft.cluster_state.groups if g.template and (price := prices.of_new_node(g))
        }
        self.groups = list(priced)
        self.index = {group: index for index, group in enumerate(priced)}
        self.hourly = np.array([price.hourly for price in priced.values()])
        self.is_estimate = np.array([price.is_estimate for price in priced.values()], dtype=np.bool_)
        self._ranks = [draft.rank_of(group).order for group in self.groups]
        self._no_lower_than: dict[tuple[float, ...], Mask] = {}
        self._room: dict[str, NDArray[np.float64]] = {}
        self._suiting: dict[NodeRules, Mask] = {}

    def no_lower_in_rank_than(self, group: NodeGroupState) -> Mask:
        rank = self._draft.cluster_state.ranks.of_last_node(group).order
        if rank not in self._no_lower_than:
            self._no_lower_than[rank] = np.array([each >= rank for each in self._ranks], dtype=np.bool_)
        return self._no_lower_than[rank]

    def nodes_needed(self, node_infos: Sequence[NodeInfo]) -> NDArray[np.float64]:
        """How many new nodes the pods would fill, in fractions too."""
        requested = [requested_on(node_info) for node_info in node_infos]
        needed = np.zeros((len(node_infos), len(self.groups)))
        for resource in {resource for each in requested for resource in each}:
            if resource not in self._room:
                self._room[resource] = np.array([g.node_room.get(resource) or np.inf for g in self.groups])
            amounts = np.array([[float(each.get(resource, 0))] for each in requested])
            needed = np.maximum(needed, amounts / self._room[resource])
        return needed

    def suit_a_pod(self, node_infos: Sequence[NodeInfo]) -> Mask:
        """By labels and taints."""
        suit = np.zeros((len(node_infos), len(self.groups)), dtype=np.bool_)
        for row, node_info in zip(suit, node_infos, strict=True):
            for rules in {cls.node_rules for cls in node_info.load.classes if cls.role is Role.WORKLOAD}:
                if rules not in self._suiting:
                    matcher, first_rows = self._templates
                    self._suiting[rules] = np.logical_or.reduceat(matcher.accepts(rules), first_rows)
                row |= self._suiting[rules]
        return suit

    @cached_property
    def _templates(self) -> tuple[NodeMatcher, NDArray[np.int64]]:
        zones = [group.template.template_nodes.values() for group in self.groups if group.template]
        nodes = [template.node for each in zones for template in each]
        return NodeMatcher(Rows(nodes, [Tier.ABSENT] * len(nodes)), {}), np.cumsum([0, *map(len, zones)])[:-1]
