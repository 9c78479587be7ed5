"""Which groups may get a margin, and how many nodes of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from autoscaler.model.pods import Role
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.scale_up.options import ExpansionOption

# Of the nodes that are on their way and have pods.
_LARGEST_SHARE = 0.5


class MarginAllowance:
    """Similar groups share one. Nodes without pods count against it, so that later plans add no more."""

    def __init__(
        self, placer: Placer, options: Sequence[ExpansionOption], joining_rows: Iterable[int]
    ) -> None:
        self._draft = placer.draft
        self._options = {option.group: option for option in options}
        self._left: dict[ExpansionOption, float] = defaultdict(float)
        for row in joining_rows:
            if (group := placer.group_at(row)) and group in self._options:
                has_pods = any(cls.role is Role.WORKLOAD for cls in placer.table.residents(row))
                self._left[self._key(group)] += _LARGEST_SHARE if has_pods else -1

    def allows(self, group: NodeGroupState) -> bool:
        return self._left[self._key(group)] >= 1 and self._draft.may_add_for_pods(group)

    def spend(self, group: NodeGroupState) -> None:
        self._left[self._key(group)] -= 1

    def groups(self, up_to_price: float) -> frozenset[str]:
        options = (option for option in self._options.values() if option.price <= up_to_price)
        return frozenset(option.group.name for option in options if self.allows(option.group))

    def _key(self, group: NodeGroupState) -> ExpansionOption:
        return self._options[group].similar_groups[0]
