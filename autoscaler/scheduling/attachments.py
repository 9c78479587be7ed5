"""Which volumes each row has attached, for CSI attach limits and single-pod claims."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from autoscaler.model.pods import PodClass
from autoscaler.model.snapshot import Snapshot
from autoscaler.scheduling.pod_counter import PodCounter
from autoscaler.scheduling.rows import Numbers

# The driver, and the volume's handle or else its claim.
Attachment = tuple[str, str]


class Attachments:
    def __init__(self, cluster: Snapshot, counter: PodCounter, length: int) -> None:
        self._cluster = cluster
        self._length = length
        self._users: dict[Attachment, dict[int, int]] = {}
        self._per_driver: dict[str, Numbers] = {}
        self.claim_users: defaultdict[str, int] = defaultdict(int)
        for cls in counter.classes:
            for row, count in counter.whereabouts(cls) if cls.claims else ():
                self.add(cls, row, count)

    def needed_by(self, cls: PodClass) -> set[Attachment]:
        return {(driver, volume) for driver, volume in self._volumes(cls) if driver}

    def rows_with(self, attachment: Attachment) -> list[int]:
        return [row for row, users in self._users.get(attachment, {}).items() if users]

    def count(self, driver: str) -> Numbers:
        if driver not in self._per_driver:
            self._per_driver[driver] = np.zeros(self._length, dtype=np.int64)
        return self._per_driver[driver]

    def add(self, cls: PodClass, row: int, count: int) -> None:
        for name in cls.claims:
            self.claim_users[f"{cls.namespace}/{name}"] += count
        for attachment in self.needed_by(cls):
            users = self._users.setdefault(attachment, {})
            before = users.get(row, 0)
            users[row] = before + count
            # A volume that several pods share is attached once.
            self.count(attachment[0])[row] += (before + count > 0) - (before > 0)

    def lengthen(self, extra: int) -> None:
        self._length += extra
        self._per_driver = {driver: np.pad(n, (0, extra)) for driver, n in self._per_driver.items()}

    def _volumes(self, cls: PodClass) -> Iterator[Attachment]:
        for name in cls.claims:
            if claim := self._cluster.claims.get(f"{cls.namespace}/{name}"):
                if volume := self._cluster.volumes.get(claim.volume):
                    yield volume.driver, volume.handle or volume.name
                elif storage_class := self._cluster.storage_classes.get(claim.storage_class):
                    yield storage_class.driver, claim.key
