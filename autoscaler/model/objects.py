"""The other Kubernetes objects that a decision reads."""

from enum import StrEnum

from msgspec import Struct

from autoscaler.model.frozen import EMPTY, FrozenMap
from autoscaler.model.pods import Container, PodClass
from autoscaler.model.selectors import Selector


class Namespaced(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Namespace(Struct, frozen=True, kw_only=True):
    name: str
    labels: FrozenMap[str] = EMPTY


class PriorityClass(Struct, frozen=True, kw_only=True):
    name: str
    value: int
    ours: bool = False


class DaemonSet(Namespaced, frozen=True, kw_only=True):
    pod: PodClass  # as its pods will be: limits stand in for missing requests, default tolerations added


class PodTemplate(Namespaced, frozen=True, kw_only=True):
    """What a controller's next pod asks for, before admission adds to it."""

    requests: FrozenMap[int]
    containers: tuple[Container, ...] = ()


class ReplicaSet(PodTemplate, frozen=True, kw_only=True):
    replicas: int = 0  # during a rollout, all that it is to reach


class StatefulSet(PodTemplate, frozen=True, kw_only=True):
    idle_pod: PodClass | None = None  # as a Deployment's
    replicas: int = 0
    one_at_a_time: bool = False  # it creates no pod until the last one is ready


class Deployment(Namespaced, frozen=True, kw_only=True):
    replicas: int
    max_surge: int  # how many pods it may have beyond `replicas`; none under the Recreate strategy
    idle_pod: PodClass | None = None  # its template, while it has no replica to show what its pods are


class Service(Namespaced, frozen=True, kw_only=True):
    """Only those that select one revision of a Deployment are kept."""

    selector: FrozenMap[str]


class DisruptionBudget(Namespaced, frozen=True, kw_only=True):
    selector: Selector | None
    allowed: int  # 0 while the status lags behind the spec
    always_evicts_unready: bool = False
    healthy: int = 0  # status.currentHealthy
    desired_healthy: int = 0
    # As in the spec, such as `2` or `50%`. No decision reads them; a recording keeps them.
    min_available: str = ""
    max_unavailable: str = ""


class PlaceholderDeployment(Namespaced, frozen=True, kw_only=True):
    """One of our own Deployments of placeholder pods."""

    group: str
    replicas: int
    spec_digest: str = ""  # shows whether the spec still matches the plan
    rejection: str = ""  # why its pods cannot be created, from the ReplicaFailure condition


class PodAutoscaler(Namespaced, frozen=True, kw_only=True):
    workload: str  # such as Deployment/web
    max_replicas: int


class Pause(StrEnum):
    NONE = "none"
    REMOVALS = "removals"
    ALL = "all"


class PauseSwitch(Namespaced, frozen=True, kw_only=True):
    """The pause ConfigMap. A value that is not understood reads as `Pause.ALL`."""

    everywhere: Pause = Pause.NONE
    groups: FrozenMap[Pause] = EMPTY
