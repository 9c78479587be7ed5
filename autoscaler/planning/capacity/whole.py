"""Finds room for all of some pods, or for none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from autoscaler.model.names import ZONE_LABEL
from autoscaler.model.plan import Verdict
from autoscaler.planning.capacity.free_room import place_on_free_room
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.placement.existing_nodes import place_on_upcoming_nodes
from autoscaler.planning.placement.pod_batch import PodBatch, packing_order
from autoscaler.planning.placement.zonal import tied_to_zone
from autoscaler.planning.proposals import consult, largest
from autoscaler.planning.reasons import growth, together
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.planning.scale_up.obstacles import Obstacle, describe_obstacle, why_no_node_is_added
from autoscaler.scheduling.rows import Tier


@dataclass(frozen=True, slots=True)
class Room:
    """What a try came to. Unless it is whole, the draft is as it was."""

    batches: list[PodBatch]
    is_ready: bool = False
    added: dict[NodeGroupState, int] = field(default_factory=dict)
    cost: float = 0.0
    unplaced: int = 0
    obstacle: Obstacle | None = None

    @property
    def is_whole(self) -> bool:
        return self.obstacle is None


class WholePlacer:
    def __init__(self, expander: Expander, takes_packed_nodes: Callable[[NodeGroupState], bool]) -> None:
        self._expander, self._takes_packed_nodes = expander, takes_packed_nodes
        self._placer, self._draft = expander.placer, expander.draft

    def place(self, batches: Sequence[PodBatch], up_to: Tier) -> Room:
        """On READY nodes; on UPCOMING ones too; or also on NEW ones. The batches are copied."""
        self._placer.table.counter.introduce(batch.cls for batch in batches)
        if not (zonal := self._near_each_other(batches)):
            return self._try(batches, up_to, keeps=True)
        choices = [
            [replace(b, cls=tied_to_zone(self._placer, b.cls, zone)) if b in zonal else b for b in batches]
            for zone in self._zones
        ] or [list(batches)]
        rooms = [self._try(choice, up_to, keeps=False) for choice in choices]
        best = min(range(len(rooms)), key=lambda at: _rank(rooms[at]))
        return self._try(choices[best], up_to, keeps=True) if rooms[best].is_whole else rooms[best]

    def _near_each_other(self, batches: Sequence[PodBatch]) -> set[PodBatch]:
        """The first pod's zone would bind the rest, so each zone is tried for all of them."""
        matches = self._placer.table.counter.matches
        terms = {term: b for b in batches for term in b.cls.affinity if term.topology_key == ZONE_LABEL}
        inner = {term for term in terms if any(matches(term, batch.cls) for batch in batches)}
        return {b for b in batches if any(term in b.cls.affinity or matches(term, b.cls) for term in inner)}

    @cached_property
    def _zones(self) -> list[str]:
        cluster_state = self._draft.cluster_state
        nodes = [info.node for info in cluster_state.node_infos]
        templates = (group.template.template_nodes for group in cluster_state.groups if group.template)
        nodes += (each.node for by_zone in templates for each in by_zone.values())
        return sorted({node.labels[ZONE_LABEL] for node in nodes if ZONE_LABEL in node.labels})

    def _try(self, wanted: Sequence[PodBatch], up_to: Tier, keeps: bool) -> Room:
        placer, draft = self._placer, self._draft
        batches = sorted((replace(each, placed=[]) for each in wanted), key=lambda b: packing_order(b.cls))
        with draft.attempt() as attempt, draft.limits.beyond_pace():
            place_on_free_room(placer, batches)
            is_ready = not any(batch.unplaced for batch in batches)
            if up_to > Tier.READY:
                place_on_upcoming_nodes(placer, batches)
            if up_to is Tier.NEW:
                self._expander.scale_up_for(batches, lambda group: not self._takes_packed_nodes(group))
            declining = self._group_that_declines()
            added = self._expander.keep_packed_nodes()
            room = Room(
                batches=batches,
                is_ready=is_ready,
                added=added,
                cost=sum(o.price * added.get(o.group, 0) for o in self._expander.options) if added else 0.0,
                unplaced=sum(batch.unplaced for batch in batches),
                obstacle=self._obstacle(batches, up_to) or declining,
            )
            if keeps and room.is_whole:
                attempt.commit()
        return room

    def _group_that_declines(self) -> Obstacle | None:
        """Policies that do not follow the packing must still ask for all of the nodes."""
        for own in self._draft.with_packed_nodes():
            if self._takes_packed_nodes(group := own.group):
                continue
            if largest(consult(self._draft, group, own.view()))[0] < own.usable + len(own.packed_rows):
                return Obstacle(Verdict.AT_LIMIT, growth.NO_POLICY_ASKS, group)
        return None

    def _obstacle(self, batches: list[PodBatch], up_to: Tier) -> Obstacle | None:
        if (stuck := next((batch for batch in batches if batch.unplaced), None)) is None:
            return None
        if up_to is not Tier.NEW:
            return Obstacle(Verdict.AT_LIMIT, together.NO_FREE_ROOM)
        found = why_no_node_is_added(self._placer, stuck)
        fitting = sum(count for batch in batches for _, count, _ in batch.placed)
        verdict = Verdict.AT_LIMIT if fitting else found.verdict
        return Obstacle(verdict, together.only_a_part(fitting, describe_obstacle(found)), found.group)


def _rank(room: Room) -> tuple[bool, int, float, int, bool]:
    return not room.is_whole, room.unplaced, round(room.cost, 9), sum(room.added.values()), not room.is_ready
