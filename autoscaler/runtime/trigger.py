"""When the next tick starts. Any thread may fire the trigger; one thread waits on it."""

import math
import threading
import time

from autoscaler.model.bursts import AFTER_WRITE, Burst, with_pod

_LONGEST_REST = 0.5
# A low-priority tick waits this long, or this multiple of the last tick's duration if that is longer.
_LEAST_PAUSE = 1.0
_PAUSE_PER_TICK = 4


class Trigger:
    def __init__(self) -> None:
        self.stopped = False
        self.hurried = False  # the last wait ended early, for a burst that seemed whole
        self._changed = threading.Condition()
        self._fired_at: float | None = None
        self._burst: Burst | None = None
        self._wanted = False
        self._woke_at = time.monotonic()

    def fire(self) -> None:
        """However often it is called during a tick, exactly one more tick follows."""
        with self._changed:
            if self._fired_at is None:
                self._fired_at = time.monotonic()
                self._changed.notify()

    def fire_for_pod(self, is_whole: bool = False) -> None:
        with self._changed:
            self._burst = with_pod(self._burst, time.monotonic())
            self.revise_burst(is_whole)
            self.fire()

    def revise_burst(self, is_whole: bool) -> None:
        with self._changed:
            if self._burst:
                self._burst = self._burst._replace(is_whole=is_whole)
                if is_whole:  # the wait may now end sooner
                    self._changed.notify()

    def fire_when_idle(self) -> None:
        """For changes that a large cluster makes all the time. Their ticks take at most 20% of the time."""
        with self._changed:
            if not self._wanted:
                self._wanted = True
                self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify()

    def wait(self, at_most: float | None = None) -> None:
        """Waits for the next tick. A burst of pending pods delays it, so the burst makes one scale-up."""
        # A plug-in's timer may lie beyond what a lock can wait for.
        at_most = None if at_most is None else min(at_most, threading.TIMEOUT_MAX)
        with self._changed:
            now = time.monotonic()
            # Sleep as long as the tick took, so that the watch threads get their share of the GIL.
            rested = now + min(max(now - self._woke_at, AFTER_WRITE), _LONGEST_REST)
            idle_at = now + max(_LEAST_PAUSE, _PAUSE_PER_TICK * (now - self._woke_at))
            self._changed.wait_for(lambda: self._has_fired() or self._wanted, at_most)
            if self._wanted:
                until = idle_at if at_most is None else min(idle_at, now + at_most)
                self._changed.wait_for(self._has_fired, until - time.monotonic())
            while not self.stopped and (left := max(rested, self._ready_at()) - time.monotonic()) > 0:
                self._changed.wait(left)
            self.hurried = bool(self._burst and self._burst.is_whole)
            self._fired_at = self._burst = None
            self._wanted = False
            self._woke_at = time.monotonic()

    def _has_fired(self) -> bool:
        return self.stopped or self._fired_at is not None

    def _ready_at(self) -> float:
        if self._burst:
            return self._burst.ends_at
        return -math.inf if self._fired_at is None else self._fired_at + AFTER_WRITE
