"""One consolidation at a time: it is found, waits `unneededFor`, gets its new nodes, and drains the old."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import islice

from msgspec.structs import replace

from autoscaler.model.durations import format_time
from autoscaler.model.state import Backoff, ConsolidationState, Swap
from autoscaler.model.wording import listed
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo, Status
from autoscaler.planning.consolidation.candidates import (
    Candidate,
    explain_dear_nodes,
    find_candidates,
    may_drain,
    move_key,
    sets_to_try,
)
from autoscaler.planning.consolidation.targets import Targets
from autoscaler.planning.consolidation.trial import Offer, add_replacements, best_offer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.proposals import largest
from autoscaler.planning.reasons import Reason, kept, removed, restricted
from autoscaler.planning.scale_down.feedback import why_spared
from autoscaler.planning.scale_down.replacement import rows_about_to_go, why_group_waits, why_it_stays
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.planning.scale_up.feedback.families import digest

_FIRST_BACKOFF = 1800.0
_AFTER_LOST_REQUEST = 30.0
_LONGEST_BACKOFF = 24 * 3600.0
# For this long, no consolidation moves pods back between the same two groups.
_NO_WAY_BACK_FOR = 6 * 3600.0
_LONGEST_TIME_BETWEEN_SEARCHES = 120.0
# The rest are left to the next search.
_MOST_CANDIDATES = 12
_MOST_PODS_TRIED = 3000


class Consolidator:
    def __init__(self, expander: Expander, takes_pods: Callable[[NodeGroupState], bool]) -> None:
        self._expander, self._takes_pods = expander, takes_pods
        self._draft = expander.draft
        self._groups, self._clock = self._draft.cluster_state.groups, self._draft.cluster_state.clock
        self._inputs = inputs = self._draft.cluster_state.inputs
        self._settings = inputs.settings.consolidation
        saved = inputs.state.consolidation if self._settings else None
        self._state = saved or ConsolidationState()
        moves = self._state.moves.items()
        recent = {key: at for key, at in moves if self._clock.set_timer(at + _NO_WAY_BACK_FOR).is_running}
        self._state = replace(self._state, moves=recent)
        self._has_begun_one = False
        # What the plan shows. In a dry run that is never saved as started.
        self.under_way = swap if (swap := self._state.swap) and swap.started is not None else None

    @property
    def next_state(self) -> ConsolidationState | None:
        return None if self._state == ConsolidationState() else self._state

    @property
    def _has_its_nodes(self) -> bool:
        swap = self.under_way
        return swap is not None and not any(g.upcoming_count for g in self._groups if g.name in swap.added)

    def resume(self) -> Mapping[str, Reason]:
        """The nodes that an earlier plan has added replacements for."""
        if (swap := self.under_way) is None:
            return {}
        if not self._old_nodes:
            self._state, self.under_way = replace(self._state, swap=None, backoff=None), None
            return {}
        if (gone := len(swap.nodes) - len(self._old_nodes)) != swap.gone:
            swap = self.under_way = replace(swap, gone=gone, last_gone_at=self._clock.now)
            self._state = replace(self._state, swap=swap)
        if why := self._why_it_failed(swap):
            self._give_up(swap, why)
        return dict.fromkeys(swap.nodes, removed.cheaper(swap)) if self.under_way else {}

    def take_turn(self, group: NodeGroupState, node_info: NodeInfo) -> Reason | None:
        """Counts an old node as leaving, or says why it waits. The first goes alone, to try the new nodes."""
        draft, swap = self._draft, self.under_way
        if swap is None or not self._has_its_nodes:
            return kept.AWAITS_REPLACEMENT
        if why := why_group_waits(draft[group], self._clock) or self._awaited_pod:
            return why
        if why := why_it_stays(draft, group, node_info) or draft.evictions.reason_to_wait(group, node_info):
            return why
        if any(info.status is Status.REMOVING for info in self._old_nodes):
            return kept.OTHERS_GO_FIRST
        if self._has_begun_one and swap.added and not swap.gone:
            return kept.FIRST_NEW_NODE_IS_TRIED
        if len(draft[group].removing) >= (most := group.settings.scale_down.max_at_once.of(group.size)):
            return kept.max_at_once(most)
        self._has_begun_one = True
        draft.evictions.reserve(node_info)
        return None

    def check_room(self, rescheduled: Mapping[NodeInfo, list[PodBatch]]) -> None:
        """No further node is added for a consolidation, so one that has no room after all is given up."""
        if (swap := self.under_way) and self._has_its_nodes:
            batches = (batch for info in self._old_nodes for batch in rescheduled.get(info, ()))
            if any(batch.unplaced for batch in batches):
                # A leader that stopped just after it saved the plan has left nothing to be wary of.
                was_lost = not swap.gone and self._was_never_requested(swap)
                self._give_up(
                    swap, kept.NO_ROOM_AFTER_ALL, _AFTER_LOST_REQUEST if was_lost else _FIRST_BACKOFF
                )

    def look_for_savings(self) -> None:
        """Call it once every other scale-up and removal is decided."""
        if self._settings is None:
            return
        explain_dear_nodes(self._draft, self._settings, self._targets)
        if self.under_way or self._is_backed_off() or self._awaited_pod:
            return
        if any(self._draft[group].growth for group in self._groups):
            return
        if (swap := self._state.swap) and (offer := self._try_again(swap)):
            self._pursue(offer, swap.since)
            return
        self._state = replace(self._state, swap=None)
        if offer := self._search():
            self._pursue(offer, self._clock.now)

    @cached_property
    def _awaited_pod(self) -> Reason | None:
        return next(filter(None, (self._draft[group].replacements.awaited for group in self._groups)), None)

    def _was_never_requested(self, swap: Swap) -> bool:
        nodes = (info.node for group in self._groups if group.name in swap.added for info in group.node_infos)
        return bool(swap.added) and all(node.created < int(swap.started or 0) for node in nodes)

    @cached_property
    def _old_nodes(self) -> dict[NodeInfo, NodeGroupState]:
        names = self.under_way.nodes if self.under_way else ()
        return {
            info: group
            for group in self._groups
            for info in group.node_infos
            if info.node.name in names and info.status in (Status.READY, Status.REMOVING)
        }

    def _why_it_failed(self, swap: Swap) -> Reason | None:
        assert swap.started is not None
        targets = [group for group in self._groups if group.name in swap.added]
        for group in targets:
            if (backoff := group.upcoming.backoff) and backoff.since >= swap.started:
                return restricted.backed_off(backoff)
        waiting = {info: group for info, group in self._old_nodes.items() if info.status is Status.READY}
        for node_info, group in waiting.items():
            if why := why_spared(self._draft[group], node_info):
                return why
            if group.size - len(self._draft[group].removing) <= group.min_size:
                return kept.min_size(group.min_size)
        if len(waiting) < len(self._old_nodes):
            return None
        boot = max((group.settings.boot_timeout for group in targets), default=0.0)
        since = swap.started + boot if swap.last_gone_at is None else swap.last_gone_at
        patience = max(group.settings.scale_down.drain_timeout for group in waiting.values())
        return kept.TOO_LATE if self._clock.set_timer(since + patience).has_expired else None

    def _give_up(self, swap: Swap, why: Reason, first_wait: float = _FIRST_BACKOFF) -> None:
        words = f"{listed(swap.nodes)} should have been replaced, but {why}"
        backoff = Backoff.after(self._state.backoff, self._clock.now, words, first_wait, _LONGEST_BACKOFF)
        self._state, self.under_way = replace(self._state, swap=None, backoff=backoff, searched=""), None
        # This plan has already counted on the nodes' going.
        self._clock.set_timer(self._clock.now + 1)

    def _is_backed_off(self) -> bool:
        backoff = self._state.backoff
        if backoff is None or self._clock.set_timer(backoff.until).has_expired:
            return False
        message = f"nothing is consolidated before {format_time(backoff.until)}: {backoff.reason}"
        fix = "A new node that is not needed goes by itself. If this recurs, mend what stopped it."
        self._draft.report("consolidation-backed-off", message, fix)
        return True

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self._draft)

    @cached_property
    def _candidates(self) -> list[Candidate]:
        assert self._settings
        return find_candidates(self._draft, self._settings, self._state, self._targets, self._takes_pods)

    def _drainable(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        return filter(partial(may_drain, self._draft), candidates)

    @cached_property
    def _avoided(self) -> tuple[int, ...]:
        return rows_about_to_go(self._expander.placer)

    def _try_again(self, swap: Swap) -> Offer | None:
        same = list(
            self._drainable(each for each in self._candidates if each.node_info.node.name in swap.nodes)
        )
        return best_offer(self._expander, [same], self._avoided) if len(same) == len(swap.nodes) else None

    def _search(self) -> Offer | None:
        """A search is dear, so it is repeated only after a while, and only if something has changed."""
        state = self._state
        waits = [group.settings.scale_down.unneeded_for for group in self._groups]
        pause = min([_LONGEST_TIME_BETWEEN_SEARCHES, *waits])
        if self._clock.set_timer(state.searched_at + pause).is_running:
            return None
        # Only a search that has been through all of them can be spared, and only that needs to know them all.
        most = None if state.searched else state.skip + _MOST_CANDIDATES + 1
        candidates = list(islice(self._drainable(self._candidates), most))
        if not candidates or (
            state.searched and not state.skip and state.searched == self._digest(candidates)
        ):
            return None
        skip = state.skip if state.skip < len(candidates) else 0
        sets, pods = [], 0
        for nodes in sets_to_try(candidates[skip : skip + _MOST_CANDIDATES]):
            if pods < _MOST_PODS_TRIED:
                pods += sum(len(each.node_info.load.pods) for each in nodes)
                sets.append(nodes)
        best = best_offer(self._expander, sets, self._avoided)
        has_more = best is None and skip + _MOST_CANDIDATES < len(candidates)
        if has_more:
            self._clock.set_timer(self._clock.now + max(pause, 1.0))
        self._state = replace(
            state,
            searched="" if best or has_more else self._digest(candidates),
            searched_at=0.0 if best else self._clock.now,
            skip=skip + _MOST_CANDIDATES if has_more else 0,
        )
        return best

    def _digest(self, candidates: list[Candidate]) -> str:
        cluster_state = self._draft.cluster_state
        return digest(
            (
                *((c.node_info.node.name, c.waste, c.least_saving, *sorted(c.targets)) for c in candidates),
                *(
                    (i.node.name, i.status.name, *sorted(i.load.total.items()))
                    for i in cluster_state.node_infos
                ),
                *((g.min_size, self._draft.limits.nodes_for(g), self._draft[g].usable) for g in self._groups),
                *(largest(self._draft[group].sizing.proposals) for group in self._groups),
            )
        )

    def _pursue(self, offer: Offer, since: float) -> None:
        now = self._clock.now
        swap = Swap(
            nodes=tuple(sorted(each.node_info.node.name for each in offer.candidates)),
            added={group.name: nodes for group, nodes in offer.added.items()},
            saving=offer.saving,
            is_estimate=offer.candidates[0].price.is_estimate,
            since=since,
        )
        should_go = removed.cheaper(swap)
        due = since + max(each.group.settings.scale_down.unneeded_for for each in offer.candidates)
        is_due = self._clock.set_timer(due).has_expired
        self._state = replace(self._state, swap=swap)
        for each in offer.candidates:
            why = kept.should_go_but(should_go, kept.AWAITS_REPLACEMENT if is_due else kept.not_due(due))
            self._draft[each.group].keep(each.node_info, why, overrules=True)
            self._draft[each.group].explain("consolidation", should_go if is_due else why)
        if not is_due:
            return
        add_replacements(self._expander, offer.candidates, offer.targets, self._avoided)
        for group in offer.added:
            self._draft[group].explain_first("consolidation", should_go)
        self.under_way = replace(swap, started=now)
        if not self._inputs.dry_run:
            sources = {each.group.name for each in offer.candidates}
            moves = {move_key(old, new): now for old in sources for new in swap.added if old != new}
            self._state = replace(self._state, swap=self.under_way, moves=self._state.moves | moves)
            self._clock.set_timer(now + 1)
