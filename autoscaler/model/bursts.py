"""How long the loop, live or simulated, waits before it plans, so that one burst makes one scale-up."""

from typing import NamedTuple

# A burst of pods is over once none has come for `QUIET`, or `LONGEST_GATHERING` after the first.
QUIET = 0.4
LONGEST_GATHERING = 1.5
# Takes the place of `QUIET` when no more pods are expected. A client's next object arrives within it.
QUIET_WHEN_WHOLE = 0.04
# Lets the watch deliver our own write, so that the next tick does not plan it again.
AFTER_WRITE = 0.05


class Burst(NamedTuple):
    """When the burst's first and latest pending pods appeared, and whether they seem to be all."""

    first: float
    latest: float
    is_whole: bool = False

    @property
    def ends_at(self) -> float:
        quiet = QUIET_WHEN_WHOLE if self.is_whole else QUIET
        return min(self.latest + quiet, self.first + LONGEST_GATHERING)


def with_pod(burst: Burst | None, now: float) -> Burst:
    return Burst(burst.first if burst else now, now)
