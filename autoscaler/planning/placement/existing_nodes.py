"""Finds room without a scale-up: free room, preemption, upcoming nodes, and removals that can be undone."""

import heapq
from collections.abc import Hashable, Iterable
from itertools import count as counter
from itertools import groupby

from autoscaler.model.plan import Verdict
from autoscaler.model.pods import KUBE_SCHEDULERS, PodClass
from autoscaler.model.resources import add_into
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch, Purpose, packing_order
from autoscaler.planning.reasons import growth, removed
from autoscaler.planning.workloads import triggers_scale_up
from autoscaler.scheduling.filters import may_fit_once_others_land
from autoscaler.scheduling.fit import Fit, needs_only_resources
from autoscaler.scheduling.preemption import Preemptor, Victims
from autoscaler.scheduling.rows import Tier


def place_on_existing_nodes(placer: Placer, batches: Iterable[PodBatch]) -> list[PodBatch]:
    """Returns the batches in packing order, with those of the pods that they preempt."""
    tiebreak = counter()
    queue = [(packing_order(batch.cls), next(tiebreak), batch) for batch in batches]
    heapq.heapify(queue)
    preemptor = Preemptor(placer.table)
    done: list[PodBatch] = []
    while queue:
        # One priority at a time, as a pod may need to be near another of its priority.
        peers = [heapq.heappop(queue)[2]]
        while queue and queue[0][2].cls.priority == peers[0].cls.priority:
            peers.append(heapq.heappop(queue)[2])
        for batch in peers:
            batch.awaits_a_removal = placer.awaits_a_removal(batch.cls)
            _honor_nominations(placer, batch)
        place_on_ready_nodes(placer, peers)
        victims: Victims = {}
        for batch in peers:
            if batch.unplaced:
                _preempt(placer, preemptor, batch, victims)
        for cls, number in victims.items():
            if needs_a_node_again(placer, cls):
                displaced = PodBatch(
                    placer.successors.of(cls), number, Purpose.DISPLACED, why=growth.PREEMPTED
                )
                heapq.heappush(queue, (packing_order(cls), next(tiebreak), displaced))
        done += peers
    for _, peers_in_order in groupby(done, key=lambda batch: batch.cls.priority):
        place_on_upcoming_nodes(placer, list(peers_in_order))
    return done


def place_on_ready_nodes(placer: Placer, batches: list[PodBatch]) -> None:
    """On free room only."""
    _place_all(placer, batches, Tier.READY, Verdict.FITS_EXISTING)


def place_on_upcoming_nodes(placer: Placer, batches: list[PodBatch]) -> None:
    tiers = placer.table.rows.tier
    if ((tiers == Tier.UPCOMING.value) | (tiers == Tier.NEW.value)).any():
        _place_all(placer, batches, Tier.NEW, Verdict.AWAITS_NODE)
    if (tiers == Tier.RECLAIMABLE.value).any():
        _place_all(placer, batches, Tier.RECLAIMABLE, Verdict.AWAITS_NODE)


def needs_a_node_again(placer: Placer, cls: PodClass) -> bool:
    """Whether a pod that loses its node comes back as a pod that may trigger a scale-up."""
    least = placer.cluster_state.inputs.settings.ignore_priority_below
    return cls.owner is not None and cls.scheduler in KUBE_SCHEDULERS and triggers_scale_up(cls, least)


def _place_all(placer: Placer, batches: list[PodBatch], up_to: Tier, verdict: Verdict) -> None:
    waiting = [batch for batch in batches if batch.unplaced]
    # Room only gets less here, so what one Job's pod did not find, the next one's need not look for.
    without_room: set[Hashable] = set()
    while waiting:
        progress = False
        for batch in waiting:
            if without_room and _ask_of(batch) in without_room:
                continue
            spots = placer.place(batch, batch.unplaced, up_to)
            if up_to is Tier.RECLAIMABLE:
                _reclaim(placer, [row for row, _ in spots])
            placer.commit(batch, spots, verdict)
            progress = progress or bool(spots)
            if batch.unplaced and needs_only_resources(placer.table, batch.cls):
                without_room.add(_ask_of(batch))
        waiting = [
            batch for batch in waiting if progress and batch.unplaced and may_fit_once_others_land(batch.cls)
        ]


def _ask_of(batch: PodBatch) -> Hashable:
    return batch.cls.requests, batch.cls.node_rules, batch.only_groups, batch.avoided_rows


def _reclaim(placer: Placer, rows: list[int]) -> None:
    for row in rows:
        node_info, group = placer.node_at(row), placer.group_at(row)
        if node_info and group and node_info in placer.draft[group].removing:
            placer.cancel_removal(group, node_info, removed.PENDING_PODS_NEED_IT)


def _honor_nominations(placer: Placer, batch: PodBatch) -> None:
    """The scheduler holds a nominated pod's room for it while the victims shut down."""
    table = placer.table
    honored = []
    for pod in batch.pods:
        row = table.matcher.row_of.get(pod.nominated_node) if pod.nominated_node else None
        node_info = None if row is None else placer.node_at(row)
        if row is None or node_info is None or table.rows.tier[row] != Tier.READY:
            continue
        freed: dict[str, int] = {}
        for victim in node_info.load.terminating:
            if victim.cls.priority < batch.cls.priority:
                add_into(freed, victim.cls.requests)
        fits_now = Fit(table, batch.cls).passes[row]
        has_room = all(table.free(r)[row] + freed.get(r, 0) >= n for r, n in batch.cls.requests.items())
        if fits_now or (freed and has_room and table.matcher.accepts(batch.cls.node_rules)[row]):
            table.add(batch.cls, row)
            placer.commit(batch, [(row, 1)], Verdict.FITS_EXISTING if fits_now else Verdict.PREEMPTS)
            honored.append(pod)
    if honored:
        names = {pod.name for pod in honored}
        batch.pods = honored + [pod for pod in batch.pods if pod.name not in names]


def _preempt(placer: Placer, preemptor: Preemptor, batch: PodBatch, victims: Victims) -> None:
    for row, evicted in preemptor.preempt(batch.cls):
        placer.commit(batch, [(row, 1)], Verdict.PREEMPTS)
        for cls, number in evicted.items():
            placer.shift_demand(cls, row, -number)
            placer.draft.undo.put(placer.preempted, cls, placer.preempted[cls] + number)
            victims[cls] = victims.get(cls, 0) + number
        if not batch.unplaced:
            return
