"""Tells the trigger of pending pods, and whether their burst is whole.

It is whole when it has one source, an owner or a pod without one, and that source has nothing more to come.
A second source shows that a client is working through a list, and nothing says how long that list is.
"""

import math
import threading
import time
from collections.abc import Callable

from autoscaler.kube.owned_pods import Source, source_of
from autoscaler.model.bursts import QUIET
from autoscaler.model.pods import Pod
from autoscaler.runtime.trigger import Trigger
from autoscaler.settings.values import Settings

# The first pod of a slow script looks like a lone pod. Once that has split a scale-up in two, no burst
# counts as whole for this long.
WARY_FOR = 600.0


class Arrivals:
    """Any thread may call it."""

    def __init__(
        self,
        trigger: Trigger,
        nothing_follows: Callable[[Pod], bool],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._trigger = trigger
        self._nothing_follows = nothing_follows
        self._clock = clock
        self._lock = threading.Lock()
        self._has_cooldown = False
        # Of the latest burst, which lasts until `QUIET` passes without news, however many ticks it spans:
        self._source: Source | None = None  # None once it has several, or has gone on after a scale-up
        self._last_created: Pod | None = None
        self._heard_at = -math.inf
        self._hurried_at = math.inf
        self._wary_until = -math.inf

    def track(self, settings: Settings) -> None:
        """If a burst were cut short, the rest of it would have to wait out a cooldown."""
        self._has_cooldown = any(rules.cooldowns.scale_up for rules in settings.all_rules)

    def pod_waits(self, pod: Pod, *, is_new: bool) -> None:
        """An owner's count says nothing of pods that existed before, and are released one by one."""
        with self._lock:
            self._hear(source_of(pod))
            self._last_created = pod if is_new else None
            self._trigger.fire_for_pod(self._is_whole())

    def owner_grew(self, source: Source) -> None:
        """Usually comes before the pods, but the two watches keep no order between them."""
        with self._lock:
            self._hear(source)
            self._trigger.revise_burst(self._is_whole())

    def scaled_up(self, tick_began: float, *, hurried: bool) -> None:
        with self._lock:
            if self._hurried_at < self._heard_at:
                self._wary_until = self._heard_at + WARY_FOR
            if hurried:
                self._hurried_at, self._source = tick_began, None

    def _hear(self, source: Source) -> None:
        now = self._clock()
        if now >= self._heard_at + QUIET:
            self._source, self._last_created, self._hurried_at = source, None, math.inf
        elif source != self._source:
            self._source = None
        self._heard_at = now

    def _is_whole(self) -> bool:
        if self._has_cooldown or self._source is None or self._heard_at < self._wary_until:
            return False
        return self._last_created is not None and self._nothing_follows(self._last_created)
