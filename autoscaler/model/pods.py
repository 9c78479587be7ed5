"""Pods, and the classes that let replicas share one description and one decision."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from autoscaler.model.frozen import EMPTY, FrozenMap
from autoscaler.model.release import NEWEST
from autoscaler.model.selectors import NodeTerm, Selector, Toleration

DEFAULT_SCHEDULER = "default-scheduler"
# Schedulers with the default filters. The second is a GKE profile that differs only in scoring.
KUBE_SCHEDULERS = (DEFAULT_SCHEDULER, "gke.io/optimize-utilization-scheduler")
ANY_ADDRESS = "0.0.0.0"
BUILT_IN_GROUPS = {"ReplicaSet": "apps", "StatefulSet": "apps", "DaemonSet": "apps", "Job": "batch"}
EVICTED = "EvictionByEvictionAPI"
PREEMPTED = "PreemptionByScheduler"
# A pod this far past its deletion deadline has been killed, or its kubelet is gone.
_KILLED_AFTER = 60.0


class Role(StrEnum):
    WORKLOAD = "workload"
    DAEMON = "daemon"
    STATIC = "static"
    PLACEHOLDER = "placeholder"


class NodeRules(Struct, frozen=True, cache_hash=True):
    """What a pod asks of a node's labels and taints."""

    selector: Selector = ()
    affinity: tuple[NodeTerm, ...] | None = None  # one term must hold; None asks for nothing
    tolerations: tuple[Toleration, ...] = ()


class HostPort(Struct, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS

    def clashes_with(self, other: "HostPort") -> bool:
        same_port = self.port == other.port and self.protocol == other.protocol
        return same_port and (self.address == other.address or ANY_ADDRESS in (self.address, other.address))


class AffinityTerm(Struct, frozen=True, cache_hash=True):
    """A required pod affinity or anti-affinity term, with `matchLabelKeys` merged into its selector."""

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...] = ()  # the pod's own, if the term names none and has no selector for them
    namespace_selector: Selector | None = None

    @property
    def only_namespaces(self) -> tuple[str, ...] | None:
        """None if it may match in any."""
        return self.namespaces if self.namespace_selector is None else None


class Spread(Struct, frozen=True, cache_hash=True):
    """A topology spread constraint, with `matchLabelKeys` merged into its selector."""

    topology_key: str
    selector: Selector | None
    max_skew: int = 1
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


class Preferences(Struct, frozen=True, cache_hash=True):
    """The soft rules, which only rank the nodes that a pod fits. Terms come with their weights."""

    nodes: tuple[tuple[int, NodeTerm], ...] = ()
    pods: tuple[tuple[int, AffinityTerm], ...] = ()  # anti-affinity has a negative weight
    spread: tuple[Spread, ...] = ()  # ScheduleAnyway


class ContainerKind(StrEnum):
    APP = "app"
    SIDECAR = "sidecar"
    INIT = "init"


class Container(Struct, frozen=True, cache_hash=True):
    name: str
    requests: FrozenMap[int]  # without zeros
    kind: ContainerKind = ContainerKind.APP


class PodClaim(Struct, frozen=True):
    """An entry of a pod's `resourceClaims`. The claims generated from a template are not named here."""

    name: str
    claim: str = ""
    template: str = ""


class Owner(Struct, frozen=True):
    """A pod's controller. `workload` is the name that users know: `Deployment/web`, not its ReplicaSet."""

    kind: str
    name: str
    workload: str
    custom_group: str = ""  # its API group, unless that is one of Kubernetes' own

    @property
    def deployment(self) -> str | None:
        kind, _, name = self.workload.partition("/")
        return name if (self.kind, kind) == ("ReplicaSet", "Deployment") else None

    @property
    def api_group(self) -> str:
        return self.custom_group or BUILT_IN_GROUPS.get(self.kind, "")


class Disruption(Struct, frozen=True):
    """What a pod says about being evicted."""

    safe_to_evict: bool = False
    opt_out: str = ""  # the annotation that forbids eviction, as `key=value`
    protected_for: float = 0.0  # seconds from the pod's start in which eviction is forbidden
    local_volumes: tuple[str, ...] = ()  # hostPath and disk-backed emptyDir volumes not marked safe to lose
    host_paths: tuple[str, ...] = ()  # those of `local_volumes` that outlast the pod
    runs_to_the_end: bool = False  # a DaemonSet pod that asks not to be evicted from a drained node


class Surge(Struct, frozen=True):
    """What it takes to give a pod back to the ReplicaSet that we took it from, so as to get a successor."""

    template_hash: str
    owner_uid: str


class AsCounted(Struct, frozen=True):
    """What kube-scheduler takes a pod to hold, from one minor release on."""

    since: int
    requests: FrozenMap[int]
    host_ports: tuple[HostPort, ...]


class PodClass(Struct, frozen=True, cache_hash=True, kw_only=True, weakref=True):
    """Everything that replicas have in common. Work grows with classes, not with pods."""

    namespace: str
    requests: FrozenMap[int]  # as kube-scheduler computes them, with `pods: 1` and without zeros
    labels: FrozenMap[str] = EMPTY
    role: Role = Role.WORKLOAD
    owner: Owner | None = None
    priority: int = 0
    may_preempt: bool = True
    node_rules: NodeRules = NodeRules()
    host_ports: tuple[HostPort, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    spread: tuple[Spread, ...] = ()  # DoNotSchedule
    preferences: Preferences = Preferences()
    containers: tuple[Container, ...] = ()  # init containers first, in their order
    claims: tuple[str, ...] = ()  # PersistentVolumeClaims, those of generic ephemeral volumes included
    ephemeral_claims: tuple[str, ...] = ()  # those of `claims` that are deleted with the pod
    inline_disks: tuple[str, ...] = ()  # volumes that name a cloud or network disk without a claim
    scheduler: str = DEFAULT_SCHEDULER
    has_resource_claims: bool = False  # a snapshot of an earlier release says no more than this
    resource_claims: tuple[PodClaim, ...] = ()
    gated: bool = False
    scale_up_delay: float = 0.0
    disruption: Disruption = Disruption()
    defaulted: FrozenMap[int] = EMPTY  # the part of `requests` that a LimitRange supplied
    only_pauses: bool = False  # every container runs a pause image
    surge: Surge | None = None  # it has left the ReplicaSet that `owner` names, and lacks the hash label
    volcano_group: str = ""  # the coscheduling plug-in names its PodGroup in a label
    consumes_request: str = ""  # the ProvisioningRequest whose room it takes
    by_release: tuple[AsCounted, ...] = ()  # oldest first; empty unless releases differ on the pod

    def as_counted_by(self, minor: int) -> "PodClass":
        if not self.by_release:
            return self
        own = next((each for each in reversed(self.by_release) if each.since <= minor), self.by_release[0])
        return replace(self, requests=own.requests, host_ports=own.host_ports)

    def as_decoded(self) -> "PodClass":
        """To compare a class from a snapshot with that of a pod that was read afresh."""
        return self.as_counted_by(NEWEST.minor)


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    cls: PodClass
    uid: str = ""
    node: str = ""  # where it is bound; for a pending DaemonSet pod, the node it is meant for
    created: float = 0.0
    started: float | None = None
    delete_by: float | None = None  # deletionTimestamp: the end of the grace period
    finished: bool = False  # Succeeded or Failed
    rejection: str = ""  # the kubelet's `OutOf…` reason
    ready: bool = False
    has_our_deletion_cost: bool = False  # otherwise a deletion cost is its user's, and is left alone
    nominated_node: str = ""
    refusal: str | None = None  # the scheduler's message while it marks the pod Unschedulable
    starting: bool = False  # it has a node, and its phase is still Pending
    deletion_cost: int | None = None  # its pod-deletion-cost annotation
    disruption: str = ""  # the reason of its DisruptionTarget condition, such as `EVICTED`

    @property
    def key(self) -> str:
        return f"{self.cls.namespace}/{self.name}"

    @property
    def workload(self) -> str:
        return self.cls.owner.workload if self.cls.owner else f"Pod/{self.name}"

    @property
    def killed_by(self) -> float:
        return float("inf") if self.delete_by is None else self.delete_by + _KILLED_AFTER

    def holds_node(self, now: float) -> bool:
        """Whether terminating the node now would kill work."""
        return not self.finished and self.cls.role is Role.WORKLOAD and now < self.killed_by
