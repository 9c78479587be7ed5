"""How many nodes may be added, under each group's own caps and the limits over all groups."""

from collections.abc import Iterator
from contextlib import contextmanager

from autoscaler.model.resources import describe_amount
from autoscaler.planning.clusterstate.cluster import ClusterState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.reasons import Reason, growth

_ROUNDING = 1e-9
_NODES = "limits.nodes"
_COST = "limits.hourlyCost"


class RemainingLimits:
    def __init__(self, cluster_state: ClusterState) -> None:
        self._limits = limits = cluster_state.inputs.settings.limits
        self._left: dict[str | NodeGroupState, float] = {
            f"limits.{r}": amount for r, amount in limits.resources.items()
        }
        if limits.nodes is not None:
            self._left[_NODES] = limits.nodes
        if limits.hourly_cost is not None:
            self._left[_COST] = limits.hourly_cost
        self.are_shared = bool(self._left)  # some limit holds over all groups
        self._lifted: dict[NodeGroupState, int] = {}
        self._prices = cluster_state.prices
        self._uses = {group: self._use_of_one_node(group) for group in cluster_state.groups}
        for group in cluster_state.groups:
            self._left[group] = 0
            self.spend(group, group.size - group.upcoming.given_up - len(group.upcoming.failed))
            self._left[group] = 0 if group.restrictions.scale_up_blocked else _own_cap(group)[0]

    def nodes_for(self, group: NodeGroupState) -> int:
        return max(min([int(self._left[key] / use + _ROUNDING) for key, use in self._uses[group].items()]), 0)

    def allows_together(self, group: NodeGroupState, nodes: int) -> bool:
        """Nodes that help only together may exceed scaleUp.maxAtOnce, or they would never be added."""
        beyond_pace = 0 if group in self._lifted else group.max_size - group.size - _own_cap(group)[0]
        return self.nodes_for(group) > 0 and all(
            (self._left[key] + beyond_pace * (key is group)) / use + _ROUNDING >= nodes
            for key, use in self._uses[group].items()
        )

    @contextmanager
    def beyond_pace(self) -> Iterator[None]:
        """The same for all nodes added inside the block, in groups that are not at their pace yet."""
        lifted = {g: g.max_size - g.size - _own_cap(g)[0] for g in self._uses if self._left[g] > 0}
        for group, nodes in lifted.items():
            self._left[group] += nodes
        self._lifted = lifted
        try:
            yield
        finally:
            self._lifted = {}
            for group, nodes in lifted.items():
                self._left[group] -= nodes

    def spend(self, group: NodeGroupState, nodes: int) -> None:
        """`GroupDraft` calls it for each node that it adds or takes back."""
        for key, use in self._uses[group].items():
            self._left[key] -= use * nodes

    def obstacle(self, group: NodeGroupState, nodes: int = 1) -> Reason:
        """Why the group may not get that many more nodes."""
        if group.restrictions.scale_up_blocked:
            return group.restrictions.scale_up_blocked
        for key, use in self._uses[group].items():
            if isinstance(key, str) and self._left[key] / use + _ROUNDING < nodes:
                return growth.over_limit(key, self._describe_limit(key))
        return growth.max_size(group.max_size) if group in self._lifted else _own_cap(group)[1]

    def _use_of_one_node(self, group: NodeGroupState) -> dict[str | NodeGroupState, float]:
        resources = group.template.shape.allocatable if group.template else {}
        uses: dict[str, float] = {f"limits.{resource}": amount for resource, amount in resources.items()}
        price = (
            self._prices.of_new_node(group) if _COST in self._left and self._prices.has_a_currency else None
        )
        uses |= {_NODES: 1, _COST: price.hourly if price else 0}
        return {group: 1, **{key: use for key, use in uses.items() if use and key in self._left}}

    def _describe_limit(self, key: str) -> str:
        if key in (_NODES, _COST):
            return f"{self._limits.nodes if key == _NODES else self._limits.hourly_cost:g}"
        resource = key.removeprefix("limits.")
        return describe_amount(resource, self._limits.resources[resource])


def _own_cap(group: NodeGroupState) -> tuple[int, Reason]:
    nodes = group.max_size - group.size
    if (pace := group.settings.max_growth) and (most := max(pace.of(group.size), 1)) < nodes:
        return most, growth.max_at_once(most)
    return nodes, growth.max_size(group.max_size)
