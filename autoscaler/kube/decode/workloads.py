"""The JSON of ReplicaSets and StatefulSets into what their next pod asks for, and how many they want."""

from typing import TypeVar

from msgspec import Raw, field
from msgspec.structs import replace

from autoscaler.kube.decode.requests import container_needs, containers_of, requests_of
from autoscaler.kube.decode.sharing import shared
from autoscaler.kube.decode.specs import decode_workload_spec
from autoscaler.kube.decode.wire import Fixed, Int32, Json, Name, Quantities, parse
from autoscaler.kube.decode.wire_pods import Container, PodDescription, PodSpec, Resources
from autoscaler.model import names
from autoscaler.model.objects import PodTemplate, ReplicaSet, StatefulSet

T = TypeVar("T", bound=PodTemplate)


class _Annotations(Fixed, frozen=True):
    desired_replicas: str | int = field(default="", name=names.DESIRED_REPLICAS)


class _Metadata(Fixed, frozen=True):
    name: Name
    namespace: str = "default"
    annotations: _Annotations = _Annotations()


class _Spec(Fixed, frozen=True):
    replicas: Int32 = 1
    pod_management_policy: str = "OrderedReady"
    template: Raw = Raw(b"{}")  # undecoded, since most ReplicaSets are old revisions with no pods


class _Workload(Fixed, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()


class _Requests(Fixed, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = field(default_factory=dict)


class _Template(Fixed, frozen=True):
    spec: _Requests = _Requests()


def decode_replica_set(raw: Json) -> ReplicaSet | None:
    workload = parse(raw, _Workload)
    if not (workload.spec.replicas and (found := _template_of(workload, ReplicaSet))):
        return None
    # A rollout raises a ReplicaSet in steps, and the second follows the first at once.
    desired = str(workload.metadata.annotations.desired_replicas)
    return replace(found, replicas=max(workload.spec.replicas, int(desired) if desired.isdecimal() else 0))


def decode_stateful_set(raw: Json) -> StatefulSet | None:
    workload = parse(raw, _Workload)
    if not (found := _template_of(workload, StatefulSet)):
        return None
    idle = None if workload.spec.replicas else decode_workload_spec("StatefulSet", raw)
    return replace(
        found,
        idle_pod=idle.pod if idle else None,
        replicas=workload.spec.replicas,
        one_at_a_time=workload.spec.pod_management_policy != "Parallel",
    )


def _template_of(workload: _Workload, model: type[T]) -> T | None:
    metadata, spec = workload.metadata, parse(workload.spec.template, _Template).spec
    if not spec.containers:
        return None
    pod = PodDescription(
        metadata.namespace, PodSpec(spec.containers, spec.init_containers, spec.resources, spec.overhead)
    )
    needs = container_needs(pod)
    return model(
        namespace=metadata.namespace,
        name=metadata.name,
        requests=shared(requests_of(pod, needs)),
        containers=containers_of(needs),
    )
