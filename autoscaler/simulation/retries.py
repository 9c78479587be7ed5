"""Skips the launches that a long stock-out is sure to refuse, while nothing else happens."""

from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec.structs import replace

from autoscaler.model.state import Backoff, State
from autoscaler.simulation.conditions import StockOut

# Shorter stretches are played in full.
_WORTH_SKIPPING = 86400.0


class Retries:
    """Once a group's back-off has stopped growing, each retry repeats the last, at a fixed period.

    Lengthening the back-off by whole periods leaves the planner's other timers running, and the first retry
    after the stretch comes when it would have.
    """

    def __init__(self, stock_outs: Iterable[StockOut]) -> None:
        self.skipped = 0
        self.resume_at = 0.0
        self._stock_outs = tuple(stock_outs)
        self._failures: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=3))

    def put_off(self, state: State, now: float, next_event: float) -> State:
        """Takes the state that a decision has just left."""
        for group, end in {s.group: s.end for s in self._stock_outs if s.start <= now < s.end}.items():
            saved = state.groups[group]
            if saved.backoff and saved.backoff.since == now:
                backoff = self._lengthened(group, saved.backoff, min(next_event, end))
                state = replace(state, groups=state.groups | {group: replace(saved, backoff=backoff)})
        return state

    def _lengthened(self, group: str, backoff: Backoff, quiet_until: float) -> Backoff:
        failures = self._failures[group]
        failures.append(backoff.since)
        if len(failures) < 3 or quiet_until - backoff.until < _WORTH_SKIPPING:
            return backoff
        period = failures[2] - failures[1]
        if not period or abs(failures[1] - failures[0] - period) > 1e-3:
            return backoff
        # The last one is played, so that the next event finds the group as it would have.
        count = max(int((quiet_until - backoff.since) // period) - 1, 0)
        self.skipped += count
        self.resume_at = max(self.resume_at, until := backoff.until + count * period)
        failures.clear()
        return replace(backoff, until=until)
