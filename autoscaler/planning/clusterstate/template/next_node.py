"""The shapes that a group's next node can have, from its nodes, the cloud and the policy file."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from autoscaler.model import names
from autoscaler.model.cloud import CloudGroup
from autoscaler.model.nodes import NodeShape
from autoscaler.model.resources import PODS, Resources, is_device, smallest_of
from autoscaler.model.selectors import Labels
from autoscaler.model.state import GroupState, RememberedShape, Variant
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_info import NodeInfo, is_startup_taint
from autoscaler.planning.clusterstate.template.guesses import at_best
from autoscaler.settings.values import GroupSettings

# The launch template of a shape that was learned from outdated nodes.
EARLIER = "(earlier)"

_KUBELET_MAX_PODS = 110
# How long after the newest node joined what it showed outweighs what the cloud says.
_LESSON_LASTS = 1800.0
_UNDESCRIBED = NodeShape({}, {names.OS_LABEL: "linux"})


class NextNode(Struct, frozen=True):
    expected: list[NodeShape]  # it will be one of these
    possible: list[NodeShape]  # or it may be one of these, which only a trial can show
    is_guessed: bool = False  # no node of the launch template has been seen, and the cloud is unsure
    at_most: Resources = {}  # for each amount that is then a guess

    def changed(self, change: Callable[[NodeShape], NodeShape]) -> "NextNode":
        expected, possible = list(map(change, self.expected)), list(map(change, self.possible))
        return NextNode(expected, possible, self.is_guessed, self.at_most)

    @property
    def assured(self) -> NodeShape:
        """What all of the expected shapes have."""
        first, *others = self.expected
        if not others:
            return first
        return replace(
            first,
            allocatable=smallest_of(shape.allocatable for shape in self.expected),
            labels={k: v for k, v in first.labels.items() if all(s.labels.get(k) == v for s in others)},
            taints=tuple(sorted({taint for shape in self.expected for taint in shape.taints})),
            devices=min((shape.devices for shape in self.expected), key=len),
        )


def template_changed_at(cloud: CloudGroup | None, state: GroupState, now: float) -> float:
    """When the present launch template was first seen in place of another; zero if it never was."""
    last = state.launch_template or (state.remembered.launch_template if state.remembered else "")
    has_changed = cloud and cloud.launch_template and last not in ("", cloud.launch_template)
    return now if has_changed else state.template_changed_at


def of_present_template(
    node_infos: list[NodeInfo], cloud: CloudGroup | None, changed_at: float
) -> list[NodeInfo]:
    if cloud is None:
        return node_infos
    types = _machine_types(cloud)
    return [
        info
        for info in node_infos
        if (
            not info.instance.outdated
            if info.instance and info.instance.outdated is not None
            else info.node.created >= changed_at and (not types or _is_among(info.node.labels, types))
        )
    ]


def is_of_present_template(seen: RememberedShape, cloud: CloudGroup | None) -> bool:
    if cloud is None:
        return True
    if seen.launch_template not in ("", cloud.launch_template) and (
        cloud.launch_template or seen.launch_template == EARLIER
    ):
        return False
    return seen.has_nodes or _is_among(seen.shape.labels, _machine_types(cloud))


def next_node(
    group: GroupSettings,
    seen: RememberedShape | None,
    cloud: CloudGroup | None,
    clock: Clock,
    asked: Callable[[], Sequence[str]] = tuple,
) -> NextNode:
    """`asked` gives the extended resources that pending pods ask for."""
    described = list(cloud.machine_shapes or filter(None, [cloud.shape])) if cloud else []
    if seen is None:
        expected, possible = described or [_UNDESCRIBED], []
    elif described and not is_of_present_template(seen, cloud):
        # The cloud knows neither labels nor taints that a start-up script sets, and they usually stay.
        expected = [replace(s, taints=tuple(sorted({*s.taints, *seen.shape.taints}))) for s in described]
        possible = [_with_earlier_traits(shape, seen.shape) for shape in described]
    else:
        expected = [_laid_over(seen.shape, each) for each in seen.variants]
        expected = expected or [seen.shape]
        expected += _unseen_types(expected, described) if len(described) > 1 else ()
        possible = _if_the_lesson_is_wrong(seen, expected[0], cloud.shape if cloud else None, clock)
    guesses = cloud.guesses if cloud and described else None
    if guesses and seen and is_of_present_template(seen, cloud):
        guesses = None
    if guesses:
        others = [replace(shape, taints=expected[0].taints) for shape in guesses.other_shapes]
        best = [at_best(guesses, shape, asked()) for shape in (*expected, *possible, *others)]
        possible = [shape for shape in best if shape not in expected]
    at_most = guesses.at_most if guesses else {}
    return NextNode(
        [_with_settings(group, shape) for shape in expected],
        [_with_settings(group, shape) for shape in possible],
        is_guessed=guesses is not None,
        at_most={r: amount for r, amount in at_most.items() if r not in group.template.allocatable},
    )


def _machine_types(cloud: CloudGroup | None) -> set[str]:
    """Empty unless the cloud names every type that it may launch."""
    shapes = (cloud.machine_shapes or filter(None, [cloud.shape])) if cloud else ()
    types = {shape.labels.get(names.INSTANCE_TYPE_LABEL, "") for shape in shapes}
    return set() if "" in types else types


def _is_among(labels: Labels, types: set[str]) -> bool:
    return not types or labels.get(names.INSTANCE_TYPE_LABEL) in (None, *types)


def _laid_over(shape: NodeShape, variant: Variant) -> NodeShape:
    labels = shape.labels | variant.labels
    return replace(shape, labels=labels, allocatable=variant.allocatable, devices=variant.devices)


def _with_earlier_traits(described: NodeShape, earlier: NodeShape) -> NodeShape:
    is_same_machine = (
        len({s.labels.get(names.INSTANCE_TYPE_LABEL) for s in (described, earlier)} - {None}) == 1
    )
    allocatable = dict(described.allocatable)
    for resource, amount in earlier.allocatable.items() if is_same_machine else ():
        allocatable[resource] = max(amount, allocatable.get(resource, 0))
    labels = earlier.labels | described.labels
    return replace(described, labels=labels, allocatable=allocatable, devices=earlier.devices)


def _unseen_types(seen: list[NodeShape], described: list[NodeShape]) -> list[NodeShape]:
    types = {shape.labels.get(names.INSTANCE_TYPE_LABEL) for shape in seen}
    if None in types:
        return []
    told = {resource for shape in described for resource in shape.allocatable}
    untold = {resource: amount for resource, amount in seen[0].allocatable.items() if resource not in told}
    return [
        _laid_over(
            seen[0],
            Variant(labels=shape.labels, allocatable=untold | shape.allocatable, devices=seen[0].devices),
        )
        for shape in described
        if shape.labels.get(names.INSTANCE_TYPE_LABEL) not in types
    ]


def _if_the_lesson_is_wrong(
    seen: RememberedShape, shape: NodeShape, described: NodeShape | None, clock: Clock
) -> list[NodeShape]:
    """One bad node must not overrule the cloud for good, so after a while the cloud's word gets a trial."""
    doubts_taints = described is not None or not seen.has_nodes
    described = described or _UNDESCRIBED
    devices = {
        r: n for r, n in described.allocatable.items() if is_device(r) and not shape.allocatable.get(r)
    }
    labels = {
        key: value
        for key, value in described.labels.items()
        if "kubernetes.io/" not in key and key not in names.ZONE_LABELS and key not in shape.labels
    }
    taints = tuple(
        taint
        for taint in shape.taints
        if not doubts_taints or taint in described.taints or taint.key in seen.intended_taints
    )
    mended = replace(
        shape,
        allocatable=shape.allocatable | devices,
        labels=shape.labels | labels,
        taints=taints,
        devices=shape.devices or seen.earlier_devices,
    )
    return (
        [mended] if mended != shape and clock.set_timer(seen.learned_at + _LESSON_LASTS).has_expired else []
    )


def _with_settings(group: GroupSettings, shape: NodeShape) -> NodeShape:
    given = group.template
    taints = shape.taints if given.taints is None else given.taints
    # A driver lists far more about its devices than anyone declares.
    drivers = {device.driver for device in shape.devices}
    return NodeShape(
        {PODS: _KUBELET_MAX_PODS, **shape.allocatable, **given.allocatable},
        {**shape.labels, **group.node_selector, **given.labels},
        tuple(taint for taint in taints if not is_startup_taint(taint, group.startup_taints)),
        shape.attach_limits,
        (*shape.devices, *(device for device in given.devices if device.driver not in drivers)),
    )
