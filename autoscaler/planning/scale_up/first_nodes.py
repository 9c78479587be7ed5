"""A guess at a node's pod slots or disk does not decide how many are added: the first ones will show."""

from collections.abc import Sequence

from autoscaler.model.plan import Verdict
from autoscaler.model.pods import PodClass
from autoscaler.model.resources import Resources, add_into
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import Held, PodBatch
from autoscaler.planning.reasons import verdicts
from autoscaler.scheduling.rows import Tier


def defer_guessed_nodes(placer: Placer, batches: Sequence[PodBatch]) -> None:
    """Call it after the packing, so that the pods that wait do not go to a worse group meanwhile."""
    for draft in placer.draft.with_packed_nodes():
        group = draft.group
        if not (group.template and group.template.may_have_more):
            continue
        packed = draft.packed_rows
        coming = group.upcoming_count + draft.growth - len(packed)
        needed = _needed_at_best(placer, group, group.template.may_have_more, batches)
        if needed is not None and (deferred := packed[max(needed - coming, 0) :]):
            _defer(placer, group, deferred, batches)
            draft.set_packed_rows(packed[: len(packed) - len(deferred)])


def _needed_at_best(
    placer: Placer, group: NodeGroupState, more: Resources, batches: Sequence[PodBatch]
) -> int | None:
    """The nodes that the pods fill even if every guess is too low. None if no guess has filled a node."""
    table = placer.table
    spots: list[tuple[PodClass, int, int]] = [
        (batch.cls, row, count)
        for batch in batches
        for row, count, _ in batch.placed
        if placer.group_at(row) is group and table.rows.tier.item(row) in (Tier.UPCOMING, Tier.NEW)
    ]
    free = {resource: table.free(resource) for resource in more}
    if not any(0 < cls.requests.get(r, 0) > free[r][row] for cls, row, _ in spots for r in more):
        return None
    total: dict[str, int] = {}
    for cls, _, count in spots:
        add_into(total, cls.requests, count)
    room = group.node_room_at_best
    return max(-(-amount // room[resource]) for resource, amount in total.items() if room.get(resource))


def _defer(placer: Placer, group: NodeGroupState, rows: Sequence[int], batches: Sequence[PodBatch]) -> None:
    deferred = set(rows)
    why = verdicts.awaits_trial_node(verdicts.ONLY_A_GUESS, group.name)
    for batch in batches:
        if any(row in deferred for row, _, _ in batch.placed):
            batch.held = Held(Verdict.AWAITS_NODE, group.name, why)
    placer.cancel_nodes(rows, batches)
