"""A view of the cluster that watches keep current, one thread for each kind."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any

from autoscaler.kube import kinds
from autoscaler.kube.client import Client
from autoscaler.kube.kinds import Kind
from autoscaler.kube.listing import read_release
from autoscaler.kube.owned_pods import OwnedPods, Source
from autoscaler.kube.watching import Timing, Update, Watch
from autoscaler.model.errors import ClusterError
from autoscaler.model.index import ClusterIndex
from autoscaler.model.objects import DisruptionBudget, ReplicaSet, StatefulSet
from autoscaler.model.pods import Pod
from autoscaler.model.snapshot import Snapshot

logger = logging.getLogger(__name__)

_RELEASE_READ_EVERY = 600.0
_RELEASE_RETRIED_AFTER = 5.0

PodObserver = Callable[[Pod | None, Pod | None], None]


class ClusterCache:
    """The callbacks run on a watch's thread, so they should be quick.

    `on_wake` is called when a pod becomes pending, an object of a kind that `wakes` changes, or the view
    catches up. `on_pod` gets the old and the new pod, with None for one that was created or deleted.
    `on_budget` gets a PodDisruptionBudget that was created, changed or deleted. `on_growth` gets a
    ReplicaSet or StatefulSet that wants more replicas than before.
    """

    def __init__(
        self,
        client: Client,
        namespace: str,
        *,
        on_wake: Callable[[], None] = lambda: None,
        on_pod: PodObserver = lambda old, new: None,
        on_budget: Callable[[DisruptionBudget], None] = lambda budget: None,
        on_growth: Callable[[Source], None] = lambda owner: None,
        timing: Timing | None = None,
    ) -> None:
        self._client = client
        self._has_asked_for_release = False
        self._on_wake = on_wake
        self._on_pod = on_pod
        self._on_budget = on_budget
        self._on_growth = on_growth
        self._index = ClusterIndex()
        self._owned = OwnedPods(self._index)
        self._lock = threading.Lock()
        self._synced = threading.Event()
        self._stopping = threading.Event()
        self._watches = [
            Watch(client, kind, namespace, self, self._stopping, timing or Timing())
            for kind in kinds.ALL_KINDS
            if not kind.only_for_doctor
        ]
        self.watch_for(())

    def watch_for(self, features: Iterable[str]) -> None:
        """Once a feature is named, the view is stale until its kinds have been listed."""
        wanted = kinds.kinds_for(features)
        for watch in self._watches:
            watch.wanted = watch.kind in wanted

    def start(self) -> None:
        threading.Thread(target=self._follow_release, name="watch-version", daemon=True).start()
        for watch in self._watches:
            threading.Thread(target=watch.run, name=f"watch-{watch.kind.plural}", daemon=True).start()

    def stop(self) -> None:
        """Returns at once; each thread ends when its current watch does."""
        self._stopping.set()

    @property
    def synced(self) -> bool:
        """Whether every initial list is complete. It stays true; `stale` reports later failures."""
        return self._synced.is_set()

    def wait_synced(self, timeout: float | None = None) -> bool:
        return self._synced.wait(timeout)

    @property
    def error(self) -> str:
        """Why a list or watch is failing, as opposed to being slow."""
        return next(filter(None, (watch.error for watch in self._watches)), "")

    @property
    def stale(self) -> str:
        if self._stopping.is_set():
            return "the watches have stopped"
        failing_first = sorted(self._watches, key=lambda watch: not watch.error)
        return next(filter(None, (watch.stale for watch in failing_first)), "")

    def snapshot(self) -> Snapshot:
        with self._lock:
            unknown = (watch.kind.name for watch in self._watches if watch.withheld and not watch.absent)
            return self._index.snapshot(self.stale, tuple(dict.fromkeys(unknown)))

    def nothing_follows(self, pod: Pod) -> bool:
        with self._lock:
            return self._owned.nothing_follows(pod)

    # The watches call the methods below.

    def keys(self, kind: Kind) -> set[str]:
        with self._lock:
            return self._index.keys(kind.model)

    def update(self, kind: Kind, updates: Iterable[Update]) -> None:
        changes = []
        with self._lock:
            for key, new in updates:
                old = self._index.get(kind.model, key)
                if new is None:
                    self._index.remove(kind.model, key)
                if self._index.put(new) if new is not None else old is not None:
                    changes.append((old, self._index.get(kind.model, key)))
                    if kind is kinds.PODS:
                        self._owned.note(*changes[-1])
        for old, new in changes:
            self._report(kind, old, new)
        if changes and kind.wakes:
            self._wake()

    def caught_up(self) -> None:
        if self._has_asked_for_release and all(watch.synced for watch in self._watches if watch.wanted):
            self._synced.set()
            self._wake()

    def _follow_release(self) -> None:
        """It cannot be watched, and a control plane is upgraded under a running loop."""
        while not self._stopping.is_set():
            pause = _RELEASE_READ_EVERY
            try:
                if release := read_release(self._client):
                    with self._lock:
                        self._index.put(release)
            except (ClusterError, ValueError) as error:
                logger.debug("cannot read the API server's version: %s", error)
                pause = _RELEASE_RETRIED_AFTER
            if not self._has_asked_for_release:
                self._has_asked_for_release = True
                self.caught_up()
            self._stopping.wait(pause)

    def _report(self, kind: Kind, old: Any, new: Any) -> None:
        if kind is kinds.PODS:
            self._report_pod(old, new)
        elif kind is kinds.BUDGETS:
            self._on_budget(new or old)
        elif isinstance(new, ReplicaSet | StatefulSet) and new.replicas > (old.replicas if old else 0):
            self._on_growth((kind.name, new.key))

    def _report_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.uid != new.uid:  # replaced while we were not watching
            self._report_pod(old, None)
            old = None
        try:
            self._on_pod(old, new)
        except Exception:
            logger.exception("a pod observer failed")
        # A pod's class changes when its last scheduling gate is lifted.
        if new and _waits(new) and not (old and old.cls == new.cls):
            self._wake()

    def _wake(self) -> None:
        if self.synced and not self._stopping.is_set():
            self._on_wake()


def _waits(pod: Pod) -> bool:
    return not (pod.node or pod.finished or pod.cls.gated) and pod.delete_by is None
