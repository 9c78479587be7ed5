"""Orders in which the scheduler might meet pending pods and new nodes. Each has a number."""

from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import blake2s
from itertools import groupby

from autoscaler.model.pods import Pod, PodClass
from autoscaler.planning.placement.joining import Run
from autoscaler.planning.placement.pod_batch import PodBatch

# The scheduler's longest back-off, by which a pod can fall behind younger ones.
_QUEUE_DELAY = 10.0


def queue_order(number: int, waiting: Mapping[PodBatch, Sequence[Pod]]) -> list[Run]:
    """By priority, and then by the time of the last attempt, which pods of one class tend to share."""
    runs: list[tuple[int, float, PodClass, int]] = []
    for index, (batch, pods) in enumerate(waiting.items()):
        delay = _QUEUE_DELAY * _chance("queue", number, index)
        for created, alike in groupby(pod.created for pod in pods):
            runs.append((-batch.cls.priority, created + delay, batch.cls, len(list(alike))))
    return [Run(cls, pods) for _, _, cls, pods in sorted(runs, key=lambda run: run[:2])]


def joining_order(number: int, rows: Sequence[int]) -> list[int]:
    return sorted(rows, key=partial(_chance, "joining", number))


def _chance(*key: object) -> float:
    """From 0 to 1."""
    return int.from_bytes(blake2s(repr(key).encode(), digest_size=4).digest()) / 2**32
