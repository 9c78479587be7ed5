"""Builds a cluster of any shape as a dump, and reads it as `plan` does."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from autoscaler.kube.dumps import read_dumps
from autoscaler.model.names import HOSTNAME_LABEL, OS_LABEL, ZONE_LABEL
from autoscaler.planning.inputs import Inputs
from autoscaler.settings.load import parse_settings
from benchmarks.cluster import REGION, ZONES
from benchmarks.production import scaled
from benchmarks.workloads import DAY, NOW, Json, timestamp

_OLD, _NEW = timestamp(NOW - DAY), timestamp(NOW - 10)
_ALLOCATABLE = {"cpu": "16", "memory": "64Gi", "pods": "110", "ephemeral-storage": "90Gi"}
_DISK = {"accessModes": ["ReadWriteOnce"]}
_DRIVER = "ebs.csi.aws.com"


class Host(NamedTuple):
    name: str
    zone: str


class ShapedCluster:
    def __init__(self, scale: float) -> None:
        self.nodes: list[Host] = []
        self.groups: list[Json] = []
        self.defaults: Json = {}
        self.policy: Json = {"version": 1}
        self.expected: set[str] = set()  # the verdicts on its pending pods
        self._scale = scale
        self._items: list[Json] = []
        self.add_storage_class("disk", _DRIVER)

    def scaled(self, count: int) -> int:
        return scaled(count, self._scale)

    def inputs(self) -> Inputs:
        policy = msgspec.json.encode(self.policy | {"defaults": self.defaults, "nodeGroups": self.groups})
        with TemporaryDirectory() as folder:
            (dump := Path(folder, "dump.json")).write_bytes(msgspec.json.encode({"items": self._items}))
            cluster = read_dumps([dump]).cluster
        return Inputs(settings=parse_settings(policy.decode(), "policy"), cluster=cluster, now=NOW)

    def add(
        self,
        api: str,
        kind: str,
        name: str,
        namespace: str = "",
        metadata: Json | None = None,
        **body: object,
    ) -> None:
        own = {"name": name, "uid": str(len(self._items)), "creationTimestamp": _OLD}
        own |= ({"namespace": namespace} if namespace else {}) | (metadata or {})
        self._items.append({"apiVersion": api, "kind": kind, "metadata": own, **body})

    def add_nodes(self, groups: int, nodes: int = 5000, labels: int = 0, can_grow: bool = True) -> None:
        each = self.scaled(nodes) // groups
        for name in (f"g{number}" for number in range(groups)):
            provider = {"type": "aws", "name": name, "region": REGION}
            size = 5000 if can_grow else each
            self.groups.append(
                {"name": name, "provider": provider, "nodeSelector": {"pool": name}, "maxSize": size}
            )
        features = {f"feature.example.com/feature-{number}": "true" for number in range(labels)}
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": _OLD}
        for number in range(each * groups):
            self.nodes.append(node := Host(f"node-{number:05}", ZONES[number // groups % len(ZONES)]))
            own = {
                "pool": f"g{number % groups}",
                HOSTNAME_LABEL: node.name,
                ZONE_LABEL: node.zone,
                OS_LABEL: "linux",
            }
            spec = {"providerID": f"aws:///{node.zone}/i-{number:017x}"}
            status = {"allocatable": _ALLOCATABLE, "conditions": [ready]}
            self.add("v1", "Node", node.name, metadata={"labels": own | features}, spec=spec, status=status)

    def fill(self, pods: int = 4) -> None:
        """Four leave no room for a pod of half a CPU."""
        for number, node in enumerate(self.nodes):
            for each in range(pods):
                self.add_pod(f"load-{number}-{each}", f"ReplicaSet/load{number % 100}", node, cpu=3900)

    def add_pod(
        self,
        name: str,
        owner: str,
        node: Host | None = None,
        *,
        cpu: int = 1000,
        namespace: str = "default",
        labels: Json | None = None,
        annotations: Json | None = None,
        **spec: object,
    ) -> None:
        """Its label `app` is the name of its owner, which is written like `Job/name`."""
        kind, app = owner.split("/")
        api = "batch/v1" if kind == "Job" else "apps/v1"
        metadata = {
            "labels": {"app": app, **(labels or {})},
            "annotations": annotations or {},
            "ownerReferences": [{"apiVersion": api, "kind": kind, "name": app, "controller": True}],
            "creationTimestamp": _OLD if node else _NEW,
        }
        spec["containers"] = [{"name": "app", "resources": {"requests": {"cpu": f"{cpu}m", "memory": "1Gi"}}}]
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        if node:
            spec["nodeName"], condition = node.name, {"type": "Ready", "status": "True"}
        status = {"phase": "Running" if node else "Pending", "conditions": [condition]}
        self.add("v1", "Pod", name, namespace, metadata, spec=spec, status=status)

    def add_replica(
        self,
        app: str,
        index: int,
        node: Host | None = None,
        namespace: str = "default",
        storage_class: str = "disk",
        **spec: object,
    ) -> None:
        """A StatefulSet's pod and its claim, which is bound if the pod runs."""
        name, metadata = f"{app}-{index}", {}
        claim = _DISK | {"storageClassName": storage_class, "resources": {"requests": {"storage": "1Gi"}}}
        if node:
            claim["volumeName"] = volume = f"pv-{namespace}-{name}"
            metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            self.add_volume(
                volume, storage_class, ZONE_LABEL, node.zone, csi={"driver": _DRIVER, "volumeHandle": volume}
            )
        self.add("v1", "PersistentVolumeClaim", f"data-{name}", namespace, metadata, spec=claim)
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}]
        labels = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(index)}
        self.add_pod(name, f"StatefulSet/{app}", node, namespace=namespace, labels=labels, **spec)

    def add_storage_class(self, name: str, provisioner: str) -> None:
        fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
        self.add("storage.k8s.io/v1", "StorageClass", name, **fields)

    def add_volume(self, name: str, storage_class: str, key: str, value: str, **source: object) -> None:
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
        spec = _DISK | source | {"storageClassName": storage_class, "capacity": {"storage": "100Gi"}}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        self.add("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})
