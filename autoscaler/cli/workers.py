"""Runs replays side by side, each in a process of its own."""

import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, Self, TypeVar

from autoscaler.model.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[int], None]  # hears how many more steps are done

_REPORT_EVERY = 0.1


class _Outcome(NamedTuple):
    result: Any = None
    error: InputError | None = None


class Workers:
    """Leaving the `with` block ends the processes at once. The standard pools would wait for their work."""

    def __init__(self, most: int | None, on_progress: Progress = lambda _: None) -> None:
        """By default there is one for each core."""
        self._most = most or _cores()
        self._on_progress = on_progress
        self._processes: dict[Connection, BaseProcess] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.kill()
        for connection, process in self._processes.items():
            process.join()
            connection.close()

    def map(self, work: Callable[[T, Progress], R], items: Iterable[T]) -> Iterator[R]:
        """Results and errors come in the order of the items, as if one ran after the other."""
        waiting = deque(enumerate(items))
        if (count := min(self._most, len(waiting))) < 2:
            report = _gathered(self._on_progress)
            yield from (work(item, report) for _, item in waiting)
            return
        while len(self._processes) < count:
            self._start()
        busy: dict[Connection, int] = {}
        done: dict[int, _Outcome] = {}
        for turn in range(len(waiting)):
            while turn not in done:
                for connection in [each for each in self._processes if each not in busy][: len(waiting)]:
                    busy[connection], item = waiting.popleft()
                    with suppress(ConnectionError):  # the next read says what became of the process
                        connection.send((work, item))
                ready = wait(busy)
                for connection in [each for each in busy if each in ready]:
                    if isinstance(message := self._receive(connection), _Outcome):
                        done[busy.pop(connection)] = message
                    else:
                        self._on_progress(message)
            result, error = done.pop(turn)
            if error:
                raise error
            yield result

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        # It inherits this, so only we answer a Ctrl-C, even one that comes while it is still starting.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.start()
            self._processes[ours] = process
        finally:
            theirs.close()
            signal.signal(signal.SIGINT, handler)

    def _receive(self, connection: Connection) -> Any:
        try:
            return connection.recv()
        except (EOFError, OSError):
            (process := self._processes[connection]).join()
            sys.exit(
                f"error: a replay's process ended with status {process.exitcode}; "
                "if memory ran out, run fewer at a time with --workers"
            )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _gathered(on_progress: Progress) -> Progress:
    """A replay reports after every event, which is far more often than a bar is drawn."""
    steps, due = 0, 0.0

    def report(more: int) -> None:
        nonlocal steps, due
        steps += more
        if (now := time.monotonic()) >= due:
            on_progress(steps)
            steps, due = 0, now + _REPORT_EVERY

    return report


def _serve(connection: Connection) -> None:
    """If the parent is killed, the next report of progress fails, and that ends this process too."""
    report = _gathered(connection.send)
    with suppress(EOFError, ConnectionError):
        while True:
            work, item = connection.recv()
            try:
                outcome = _Outcome(work(item, report))
            except InputError as error:
                outcome = _Outcome(error=error)
            connection.send(outcome)
