"""Keeps room free for the kind of burst that the group has seen lately, without placeholder pods."""

import math
from collections.abc import Mapping

from pydantic import Field

from autoscaler.plugins import Duration, GroupView, Options, Percent, Proposal

_ROUNDING = 1e-6
# A plain mean drowns rare bursts in quiet windows, and a mean of squares is ruled by the largest one.
_POWER = 1.5
# Without new bursts, the group is looked at again whenever its room has faded to this share.
_NOTICED_FADING = 0.9


class SpareOptions(Options):
    """Keeps free room that follows recent arrivals."""

    bursts: float = Field(2.5, ge=0, le=1000)
    """How many typical bursts to have room for. A burst is the rise of demand within one `window`."""
    window: Duration = Field(600.0, ge=10)
    """A few times as long as a node takes to boot."""
    half_life: Duration = Field(43200.0, gt=0)
    """A burst counts half as much after this time."""
    max_percent: Percent = 50
    """The most room to keep for bursts, as a percentage of demand. An idle group keeps none."""
    nodes: float = Field(0, ge=0, le=100_000)
    """The least free room, in nodes, whatever the demand."""


class Spare:
    options_type = SpareOptions
    follows_binpacking = False

    def __init__(self, options: SpareOptions) -> None:
        self.options = options
        self._rate = math.log(2) * options.window / options.half_life  # of the fading, for each window

    def propose(self, group: GroupView) -> Proposal:
        options = self.options
        offered = group.node_capacity
        shares = [amount / offered[name] for name, amount in group.demand.items() if offered.get(name)]
        demand = max([0.0, *shares])
        memory = self._remember(group.memory, group.now, round(demand, 2))
        typical = (memory["powers"] / memory["weight"]) ** (1 / _POWER) if memory["weight"] else 0.0
        for_bursts = min(options.bursts * typical, demand * options.max_percent / 100)
        room = max(for_bursts if for_bursts > _ROUNDING else 0.0, options.nodes)
        reason = f"room of {room:.1f} nodes is kept free"
        if for_bursts > options.nodes:
            reason += f", as demand has lately risen in bursts of about {typical:.1f} nodes"
        size = math.ceil(group.filled + room - _ROUNDING) if room else 0
        # Quiet windows follow from the old memory, so steady demand leaves the state as it is.
        before = group.memory
        is_steady = before.keys() == memory.keys() and (before["low"], before["rise"]) == (
            round(demand, 2),
            0,
        )
        return Proposal(
            size=size,
            reason=reason,
            memory=before if is_steady else memory,
            recheck_at=self._next_change(memory, room, least=size - 1 - group.filled + _ROUNDING),
        )

    def _remember(self, memory: Mapping[str, float], now: float, demand: float) -> dict[str, float]:
        """The present window's lowest demand and largest rise, and fading sums for the mean of past rises."""
        window = self.options.window
        fresh = {"since": now // window * window, "low": demand, "rise": 0.0, "powers": 0.0, "weight": 0.0}
        if memory.keys() != fresh.keys():
            return fresh
        if fresh["since"] <= memory["since"]:
            low = min(memory["low"], demand)
            return {**memory, "low": low, "rise": max(memory["rise"], round(demand - low, 2))}
        if not memory["rise"]:
            # No timer marked this window's start, and until now the demand was at its low.
            fresh["low"] = min(memory["low"], demand)
            fresh["rise"] = round(demand - fresh["low"], 2)
        # The windows in between, in which nothing asked, had no rise.
        windows = max(round((fresh["since"] - memory["since"]) / window), 1)
        rate = self._rate
        fading, later_fading = math.exp(-rate * windows), math.exp(-rate * (windows - 1))
        fresh["powers"] = memory["powers"] * fading + memory["rise"] ** _POWER * later_fading
        fresh["weight"] = memory["weight"] * fading + math.expm1(-rate * windows) / math.expm1(-rate)
        return fresh

    def _next_change(self, memory: Mapping[str, float], room: float, least: float) -> float | None:
        """At steady demand. With no more room than `least`, the size is smaller."""
        options = self.options
        if memory["rise"]:
            return memory["since"] + options.window
        if room <= options.nodes:
            return None
        # `_remember`, solved for the number of windows after which the mean has fallen to this.
        mean = (max(least, _NOTICED_FADING * room) / options.bursts) ** _POWER
        excess = max(memory["powers"] / mean - memory["weight"], 0.0)
        windows = math.log1p(excess * -math.expm1(-self._rate)) / self._rate
        return memory["since"] + options.window * max(math.ceil(windows), 1)
