"""Which group each node belongs to."""

from dataclasses import dataclass, field

from autoscaler.model.cloud import Instance
from autoscaler.model.nodes import Node, carries, machine_key
from autoscaler.planning.inputs import Inputs
from autoscaler.settings.values import GroupSettings


@dataclass(slots=True)
class Membership:
    by_group: dict[str, list[tuple[Node, Instance | None]]]
    unmanaged: list[Node] = field(default_factory=list)
    ambiguous: dict[str, list[str]] = field(default_factory=dict)  # nodes that several groups claim


def assign_nodes(inputs: Inputs) -> Membership:
    """The cloud decides. Only for a group without cloud data does the selector."""
    groups = inputs.settings.node_groups
    clouds = inputs.cloud.groups
    listed: dict[str, tuple[str, Instance]] = {}
    listed_twice: dict[str, list[str]] = {}
    for name in [group.name for group in groups if group.name in clouds]:
        for instance in clouds[name].instances:
            if (machine := machine_key(instance.provider_id)) in listed:
                listed_twice.setdefault(machine, [listed[machine][0]]).append(name)
            elif machine:
                listed[machine] = name, instance
    by_selector = _SelectorIndex([group for group in groups if group.name not in clouds])

    result = Membership({group.name: [] for group in groups})
    nodes = inputs.cluster.nodes
    for name in sorted(nodes):
        node = nodes[name]
        machine = machine_key(node.provider_id)
        if (own := listed.get(machine)) and machine not in listed_twice:
            result.by_group[own[0]].append((node, own[1]))
        elif len(claims := listed_twice.get(machine) or by_selector.claims(node)) == 1:
            result.by_group[claims[0]].append((node, None))
        else:
            result.unmanaged.append(node)
            if claims:
                result.ambiguous[name] = claims
    return result


class _SelectorIndex:
    def __init__(self, groups: list[GroupSettings]) -> None:
        self._by_label: dict[str, dict[str, list[GroupSettings]]] = {}
        self._unselective = [group for group in groups if not group.node_selector]
        for group in groups:
            for key, value in list(group.node_selector.items())[:1]:
                self._by_label.setdefault(key, {}).setdefault(value, []).append(group)

    def claims(self, node: Node) -> list[str]:
        groups = self._unselective + [
            group
            for key, by_value in self._by_label.items()
            for group in by_value.get(node.labels.get(key, "\0"), ())
            if carries(node, group.node_selector)
        ]
        if len(groups) > 1:
            # The zonal groups of one pool share a selector, and may still differ in their templates.
            groups = [group for group in groups if carries(node, group.template.labels)] or groups
        return [group.name for group in groups]
