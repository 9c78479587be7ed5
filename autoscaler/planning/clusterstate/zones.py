"""Where the next nodes of a group that spans zones will land.

Neither cloud lets us choose. Both launch into the zone with the fewest instances, so the order is known
up to ties. A plan may rely on that, but a zone that then fails to deliver is not tried again for a while.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from autoscaler.model.cloud import CloudGroup, InstanceState
from autoscaler.model.names import ZONE_LABEL
from autoscaler.model.state import Backoff, ExpectedZones, GroupState
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.clusterstate.template.node_template import ONE_ZONE, GroupTemplate
from autoscaler.planning.clusterstate.upcoming import UpcomingNodes

_FIRST_BACKOFF = 1800.0
_LONGEST_BACKOFF = 6 * 3600.0
_FORGET_AFTER = 24 * 3600.0
# A round gives one node to each of the emptiest zones.
_MOST_ROUNDS = 2


class ZoneForecast(Struct, frozen=True):
    counts: Mapping[str, int]  # instances in each zone that may get the next node
    upcoming: Sequence[str]  # the zone of each upcoming node that has not registered
    missed: dict[str, Backoff]
    expected: ExpectedZones | None = None  # by an earlier scale-up that the cloud has not finished


def forecast_zones(
    template: GroupTemplate | None,
    cloud: CloudGroup | None,
    node_infos: Sequence[NodeInfo],
    upcoming: UpcomingNodes,
    saved: GroupState,
    clock: Clock,
) -> ZoneForecast:
    if not (template and template.spans_zones):
        return ZoneForecast({ONE_ZONE: 0}, [ONE_ZONE] * upcoming.expected, {})
    launched = Counter(_zones_of_instances(cloud, node_infos))
    all_are_launched = not upcoming.unlaunched
    missed = _missed_zones(saved, launched, all_are_launched, clock.now)
    zones = template.template_nodes
    backed_off = {zone for zone, backoff in missed.items() if clock.set_timer(backoff.until).is_running}
    counts = {zone: launched[zone] for zone in zones if zone not in backed_off}
    counts = counts or {zone: launched[zone] for zone in zones}
    coming_to = [instance.zone for instance in upcoming.booting if instance.zone in zones]
    while len(coming_to) < upcoming.expected:
        coming_to.append(next_zone(counts))
        counts[coming_to[-1]] += 1
    return ZoneForecast(counts, coming_to, missed, None if all_are_launched else saved.zone_bet)


def next_zone(counts: Mapping[str, int]) -> str:
    return min(counts, key=counts.__getitem__)


def launches_to_reach(counts: Mapping[str, int], wanted: Collection[str]) -> list[str]:
    """The fewest launches sure to put a node in a wanted zone; none if that takes too many."""
    ahead = dict(counts)
    launches: list[str] = []
    for _ in range(_MOST_ROUNDS):
        fewest = min(ahead.values())
        tied = [zone for zone, count in ahead.items() if count == fewest]
        useful = [zone for zone in tied if zone in wanted]
        if len(useful) == len(tied):
            return [*launches, tied[0]]
        launches += tied
        if useful:
            return launches
        ahead |= dict.fromkeys(tied, fewest + 1)
    return []


def _missed_zones(
    saved: GroupState, launched: Mapping[str, int], all_are_launched: bool, now: float
) -> dict[str, Backoff]:
    missed = {zone: each for zone, each in saved.missed_zones.items() if now < each.until + _FORGET_AFTER}
    expected = saved.zone_bet
    if expected and all_are_launched and sum(launched.values()) >= expected.size:
        for zone, count in expected.nodes.items():
            if launched.get(zone, 0) < count:
                reason = f"the cloud put its last nodes elsewhere than in {zone}"
                missed[zone] = Backoff.after(missed.get(zone), now, reason, _FIRST_BACKOFF, _LONGEST_BACKOFF)
            else:
                missed.pop(zone, None)
    return missed


def _zones_of_instances(cloud: CloudGroup | None, node_infos: Sequence[NodeInfo]) -> list[str]:
    if cloud and all(instance.zone for instance in cloud.instances):
        counted = (InstanceState.STARTING, InstanceState.RUNNING)
        return [each.zone for each in cloud.instances if each.state in counted and not each.failure]
    return [node_info.node.labels.get(ZONE_LABEL, "") for node_info in node_infos]
