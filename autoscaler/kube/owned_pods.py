"""Counts the pods of each owner as its controller does, to tell whether it is about to create more."""

from collections import Counter

from autoscaler.model.index import ClusterIndex
from autoscaler.model.objects import ReplicaSet, StatefulSet
from autoscaler.model.pods import Pod
from autoscaler.model.storage import Claim

# A kind, such as ReplicaSet, and `namespace/name`. A pod without an owner stands for itself.
Source = tuple[str, str]

_COUNTED = {"ReplicaSet": ReplicaSet, "StatefulSet": StatefulSet}


def source_of(pod: Pod) -> Source:
    owner = pod.cls.owner
    return (owner.kind, f"{pod.cls.namespace}/{owner.name}") if owner else ("Pod", pod.key)


class OwnedPods:
    """Not thread-safe, like the index that it reads."""

    def __init__(self, index: ClusterIndex) -> None:
        self._index = index
        self._active: Counter[Source] = Counter()

    def note(self, old: Pod | None, new: Pod | None) -> None:
        for pod, change in ((new, 1), (old, -1)):
            if pod and _is_active_replica(pod):
                source = source_of(pod)
                self._active[source] += change
                if not self._active[source]:
                    del self._active[source]

    def nothing_follows(self, pod: Pod) -> bool:
        """Whether no sibling or claim of a new pod is still to come. False if that is not known."""
        claims = (self._index.get(Claim, f"{pod.cls.namespace}/{name}") for name in pod.cls.claims)
        if pod.cls.has_resource_claims or not all(claims):
            return False
        if pod.cls.owner is None:
            return True
        kind, key = source = source_of(pod)
        owner = self._index.get(_COUNTED[kind], key) if kind in _COUNTED else None
        if isinstance(owner, StatefulSet) and owner.one_at_a_time:
            return True
        # More pods than replicas mean that the watch on the owner is behind.
        return owner is not None and self._active[source] == owner.replicas


def _is_active_replica(pod: Pod) -> bool:
    cls = pod.cls
    is_replica = cls.owner is not None and cls.owner.kind in _COUNTED and cls.surge is None
    return is_replica and not pod.finished and pod.delete_by is None
