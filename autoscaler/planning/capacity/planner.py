"""Gives gangs, ProvisioningRequests and CapacityBuffers their turns in a decision."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import inf

from autoscaler.model.capacity import StatusUpdate
from autoscaler.model.plan import Verdict
from autoscaler.model.state import GangState
from autoscaler.model.wording import listed
from autoscaler.planning.capacity import buffers, requests
from autoscaler.planning.capacity.claims import report_left_out
from autoscaler.planning.capacity.free_room import place_on_free_room
from autoscaler.planning.capacity.pod_groups import find_gangs
from autoscaler.planning.capacity.provisioner import Gang, Provisioner
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.placement.existing_nodes import place_on_upcoming_nodes
from autoscaler.planning.placement.pod_batch import Held, PodBatch
from autoscaler.planning.reasons import together
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.planning.scale_up.feedback.records import Feedback
from autoscaler.planning.scale_up.obstacles import describe_obstacle, why_no_node_is_added
from autoscaler.planning.scale_up.pending import PodVerdict, batches_of, judge
from autoscaler.planning.scale_up.placeholders import add_nodes_for_spare_room
from autoscaler.planning.scale_up.trials import add_trial_nodes


class CapacityPlanner:
    def __init__(
        self, expander: Expander, feedback: Feedback, takes_packed_nodes: Callable[[NodeGroupState], bool]
    ) -> None:
        self._expander, self._feedback, self._takes_packed_nodes = expander, feedback, takes_packed_nodes
        self._placer, self._draft = expander.placer, expander.draft
        settings = self._draft.cluster_state.inputs.settings
        self._provisioner = Provisioner(expander, takes_packed_nodes)
        serves_requests = settings.provisioning_requests and self._may_read(
            requests.KINDS, "provisioningRequests"
        )
        self._requests = requests.Requests(self._draft, self._provisioner, serves_requests)
        serves_buffers = settings.capacity_buffers and self._may_read(buffers.KINDS, "capacityBuffers")
        self._buffers = buffers.Buffers(self._draft, serves_buffers)
        asked = [(gang.title, b.cls) for _, gang in self._requests.waiting.values() for b in gang.batches]
        asked += ((f"the CapacityBuffer {key}", batch.cls) for key, batch in self._buffers.batches.items())
        report_left_out(self._placer, asked)
        consumers = {pod.key for pod in self._requests.consumers}
        self._pod_groups = find_gangs(self._placer, consumers)
        self.pod_keys = consumers | self._pod_groups.pod_keys  # these are no ordinary pending pods
        gangs = [*self._pod_groups.gangs, *(gang for _, gang in self._requests.waiting.values())]
        self._queue = sorted(gangs, key=lambda gang: (-gang.priority, gang.created, gang.key))
        self._beyond_minimum: list[PodBatch] = []
        self.verdicts = list(self._pod_groups.verdicts)

    @property
    def next_state(self) -> dict[str, GangState]:
        return self._provisioner.next_state

    @property
    def statuses(self) -> tuple[StatusUpdate, ...]:
        return (*self._requests.updates(), *self._buffers.updates)

    def serve_first(self, ordinary: Sequence[PodBatch]) -> None:
        """Serves the gangs that no ordinary pending pod outranks, up to the first request."""
        highest = max((batch.cls.priority for batch in ordinary), default=-inf)
        while (
            self._queue
            and self._queue[0].priority >= highest
            and self._queue[0].key not in self._requests.waiting
        ):
            self._serve(self._queue.pop(0))

    def hold_room(self) -> None:
        """Call it once pending pods have their places, and before any drain counts on free room."""
        if consumers := batches_of(self._placer, self._requests.consumers):
            self._hold(consumers)
            place_on_upcoming_nodes(self._placer, consumers)
            self._judge_consumers(consumers)
        self._hold(self._requests.booked)
        if not self._queue:  # otherwise those that wait have the first claim on free room
            self._hold(list(self._buffers.batches.values()), is_buffer=True)

    def serve_rest(self) -> None:
        """Call it once the policies have been asked."""
        while self._queue:
            self._serve(self._queue.pop(0))
        self._serve_beyond_minimum()
        for key, batch in self._buffers.batches.items():
            self._hold([batch], is_buffer=True)
            batch.only_groups = batch.meant_for = self._groups_for_pods()
            add_nodes_for_spare_room(self._expander, self._feedback, batch, f"CapacityBuffer {key}")
            if batch.unplaced and not (batch.held and batch.held.verdict is not Verdict.AT_LIMIT):
                why = (
                    batch.held.why
                    if batch.held
                    else describe_obstacle(why_no_node_is_added(self._placer, batch))
                )
                fix = "Make the buffer smaller, or let a group that suits its pods grow."
                self._draft.report(
                    "buffer-unmet", str(together.buffer_lacks_room(key, batch.unplaced, why)), fix
                )
        self._draft.held_room = [
            (batch.cls, row, count)
            for batch in (*self._requests.booked, *self._buffers.batches.values())
            for row, count, _ in batch.placed
        ]

    def _serve(self, gang: Gang) -> None:
        for batch in gang.batches:
            batch.avoided_rows = self._avoided_rows
        if gang.key in self._requests.waiting:
            self._requests.serve(gang)
            return
        room, others = self._provisioner.provide(gang), self._pod_groups.beyond_minimum[gang.key]
        if room.obstacle is None:
            self.verdicts += judge(self._placer, room.batches)
            self._beyond_minimum += batches_of(self._placer, others)
        else:
            verdict, why, group = room.obstacle
            outcome = self._try_a_guess(gang) or (verdict, group.name if group else None, why)
            pods = [*(pod for batch in gang.batches for pod in batch.pods), *others]
            self.verdicts.append(PodVerdict(pods, *outcome))

    def _try_a_guess(self, gang: Gang) -> Held | None:
        """One node shows whether a group may serve it after all, such as after a new launch template."""
        batches = [PodBatch(batch.cls, batch.unplaced, pods=batch.pods) for batch in gang.batches]
        self._feedback.review(batches)
        add_trial_nodes(self._expander, self._feedback, batches, self._takes_packed_nodes, only_guesses=True)
        return next((b.held for b in batches if b.held and b.held.verdict is not Verdict.AT_LIMIT), None)

    def _serve_beyond_minimum(self) -> None:
        """Only now, so that they take nothing from another gang's minimum."""
        if not (batches := self._beyond_minimum):
            return
        self._hold(batches)
        place_on_upcoming_nodes(self._placer, batches)
        for batch in batches:
            batch.only_groups = self._groups_for_pods()
        self._feedback.review(batches)
        self._expander.scale_up_for(batches)
        self._feedback.note_growth(batches)
        for group, nodes in self._expander.keep_packed_nodes().items():
            self._draft[group].explain("binpack", together.beyond_minimum(nodes))
        self.verdicts += judge(self._placer, batches)

    def _hold(self, batches: list[PodBatch], is_buffer: bool = False) -> None:
        if batches:
            self._placer.table.counter.introduce(batch.cls for batch in batches)
            for batch in batches:
                batch.avoided_rows = self._avoided_rows
            place_on_free_room(self._placer, batches, is_buffer)

    @cached_property
    def _avoided_rows(self) -> tuple[int, ...]:
        """Nodes that are being replaced, and new ones that the cloud still counts as not launched."""
        cluster_state = self._draft.cluster_state
        nodes = [info for group in cluster_state.groups for info in self._draft[group].replacements.started]
        asked = (group.saved.last_scale_up for group in cluster_state.groups if group.upcoming.unlaunched)
        since = int(min(filter(None, asked), default=cluster_state.clock.now + 1))
        nodes += (info for info in cluster_state.unmanaged if info.node.created >= since)
        return tuple(sorted(map(self._placer.row_of, nodes)))

    def _groups_for_pods(self) -> frozenset[str]:
        return frozenset(g.name for g in self._draft.cluster_state.groups if self._takes_packed_nodes(g))

    def _judge_consumers(self, batches: list[PodBatch]) -> None:
        for batch in batches:
            without_room, batch.unplaced = batch.pods[len(batch.pods) - batch.unplaced :], 0
            why = together.consumes(f"{batch.cls.namespace}/{batch.cls.consumes_request}")
            self.verdicts.append(PodVerdict(without_room, Verdict.IGNORED, None, why))
        self.verdicts += judge(self._placer, batches)

    def _may_read(self, kinds: Sequence[str], switch: str) -> bool:
        unknown = [each for each in kinds if each in self._draft.cluster_state.inputs.cluster.unknown_kinds]
        if unknown:
            message = f"{switch} is on and does nothing, as no {listed(unknown)} may be read"
            self._draft.report("missing-rbac", message, f"Set the chart's value permissions.{switch}=true.")
        return not unknown
