"""The groups that can grow, each with its price and the groups that are similar to it."""

from dataclasses import dataclass, field
from math import inf

from autoscaler.model.resources import CPU, MEMORY, Resources
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.draft import Draft
from autoscaler.planning.draft.group import GroupDraft

# Nodes of one machine type differ a little in memory.
_SIMILAR_WITHIN = 0.02
# Spot prices differ from zone to zone and from hour to hour, which is no reason to fill one zone.
_SPOT_PRICES_WITHIN = 0.2


@dataclass(slots=True, eq=False)
class ExpansionOption:
    group: NodeGroupState
    draft: GroupDraft
    price: float  # the same for all similar groups
    own_price: float
    room: Resources
    rank: tuple[float, ...]  # before any node is added
    rank_holds_up_to: float = inf  # the group's size at which its present turn ends
    similar_groups: list["ExpansionOption"] = field(default_factory=list)  # this one included


def expansion_options(draft: Draft) -> list[ExpansionOption]:
    options: list[ExpansionOption] = []
    for group in draft.cluster_state.groups:
        if not (group.template and (price := draft.cluster_state.prices.of_new_node(group))):
            continue
        option = ExpansionOption(
            group, draft[group], price.hourly, price.hourly, group.node_room, draft.rank_of(group).order
        )
        if similar := next(
            (other for other in options if other.similar_groups[0] is other and _are_similar(option, other)),
            None,
        ):
            option.price, option.similar_groups = similar.price, similar.similar_groups
        option.similar_groups.append(option)
        options.append(option)
    return options


def costs_more(one: ExpansionOption, other: ExpansionOption) -> bool:
    return one.price > other.price or one.own_price > other.own_price * (1 + _SIMILAR_WITHIN)


def _are_similar(one: ExpansionOption, other: ExpansionOption) -> bool:
    def near(a: float, b: float, within: float = _SIMILAR_WITHIN) -> bool:
        return abs(a - b) <= within * max(a, b)

    ours, theirs = one.group.settings, other.group.settings
    return (
        (one.rank, ours.hourly_price) == (other.rank, theirs.hourly_price)
        and all(near(one.room.get(resource, 0), other.room.get(resource, 0)) for resource in (CPU, MEMORY))
        and near(
            one.price,
            other.price,
            _SPOT_PRICES_WITHIN if one.group.is_spot and other.group.is_spot else _SIMILAR_WITHIN,
        )
    )
