"""What is true of one node group before anything is decided. What is decided is in `draft`."""

from collections.abc import Mapping

from msgspec import Struct

from autoscaler.model.cloud import CloudGroup
from autoscaler.model.names import SPOT_LABELS
from autoscaler.model.resources import Resources, sum_of
from autoscaler.model.state import GroupState, RememberedShape, TemplateMismatch
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.clusterstate.template.node_template import GroupTemplate
from autoscaler.planning.clusterstate.upcoming import UpcomingNodes
from autoscaler.planning.clusterstate.usage import Usage
from autoscaler.planning.clusterstate.zones import ZoneForecast
from autoscaler.planning.reasons import Reason
from autoscaler.settings.values import GroupSettings


class Restrictions(Struct, frozen=True, kw_only=True):
    frozen: Reason | None = None  # nothing is written, not even to undo
    scale_up_blocked: Reason | None = None
    scale_down_blocked: Reason | None = None  # removals under way are undone
    stale: Reason | None = None  # removals under way wait
    policy_fault: Reason | None = None  # what the policies want is not known, so placeholders stay too


class NodeGroupState(Struct, frozen=True, eq=False, kw_only=True):
    name: str
    settings: GroupSettings
    cloud: CloudGroup | None
    saved: GroupState  # what the last decision left
    node_infos: tuple[NodeInfo, ...]
    size: int
    min_size: int
    max_size: int
    usage: Usage
    device_utilization: Mapping[str, float]  # in percent, by driver
    upcoming: UpcomingNodes
    zones: ZoneForecast
    template: GroupTemplate | None
    remembered: RememberedShape | None
    mismatch: TemplateMismatch | None
    template_changed_at: float
    restrictions: Restrictions = Restrictions()

    @property
    def upcoming_count(self) -> int:
        """Nodes that have been asked for and do not take pods yet."""
        return self.upcoming.expected + self.usage.starting

    @property
    def node_room(self) -> Resources:
        """What a new node has for workloads. Empty if that is unknown."""
        return self.template.room if self.template else {}

    @property
    def node_room_at_best(self) -> Resources:
        """The same, if every amount that is only a guess turns out to be as large as it may."""
        more = self.template.may_have_more if self.template else {}
        return sum_of([self.node_room, more]) if more else self.node_room

    @property
    def is_spot(self) -> bool:
        labels = self.template.shape.labels if self.template else {}
        return bool(self.cloud and self.cloud.spot) or not SPOT_LABELS.isdisjoint(labels.items())
