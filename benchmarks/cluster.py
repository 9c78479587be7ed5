"""A generated cluster, as API objects or as the planner's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from autoscaler.kube import kinds
from autoscaler.kube.decode import decode_object
from autoscaler.model.cloud import CloudGroup, CloudView, Instance
from autoscaler.model.index import ClusterIndex
from autoscaler.model.names import HOSTNAME_LABEL, OS_LABEL, REGION_LABEL, ZONE_LABEL
from autoscaler.model.state import State
from autoscaler.planning.inputs import Inputs
from autoscaler.settings.load import parse_settings
from benchmarks.workloads import DAY, NOW, TEAM_LABEL, Json, Replica, Workload, digest, timestamp, uid

REGION = "us-east-1"
ZONES = tuple(REGION + letter for letter in "abc")
MAX_SIZE = 10_000

_DISK_DRIVER = "ebs.csi.aws.com"


@dataclass(frozen=True)
class Pool:
    name: str
    cpu: int  # allocatable, in millicores
    memory: int  # allocatable, in MiB
    pods: int = 110
    team: str = ""
    price: float | None = None

    @property
    def allocatable(self) -> dict[str, str]:
        return {"cpu": f"{self.cpu}m", "memory": f"{self.memory}Mi", "pods": str(self.pods)}

    @property
    def labels(self) -> dict[str, str]:
        return {"pool": self.name, OS_LABEL: "linux", **({TEAM_LABEL: self.team} if self.team else {})}

    @property
    def taints(self) -> list[Json]:
        return [{"key": TEAM_LABEL, "value": self.team, "effect": "NoSchedule"}] if self.team else []

    def settings(self) -> Json:
        return {
            "name": self.name,
            "provider": {"type": "aws", "name": self.name, "region": REGION},
            "nodeSelector": {"pool": self.name},
            "maxSize": MAX_SIZE,
            "template": {"allocatable": self.allocatable, "labels": self.labels, "taints": self.taints},
            **({"hourlyPrice": self.price} if self.price else {}),
        }


class Machine(NamedTuple):
    name: str
    pool: Pool
    zone: str
    instance: str

    @classmethod
    def of(cls, pool: Pool, number: int) -> "Machine":
        name = f"{pool.name}-{number:04}.ec2.internal"
        return cls(name, pool, ZONES[number % len(ZONES)], f"i-{digest(name)[:17]}")

    @property
    def provider_id(self) -> str:
        return f"aws:///{self.zone}/{self.instance}"

    def manifest(self) -> Json:
        labels = {HOSTNAME_LABEL: self.name, ZONE_LABEL: self.zone, REGION_LABEL: REGION, **self.pool.labels}
        labels["kubernetes.io/arch"] = "amd64"
        labels["node.kubernetes.io/instance-type"] = f"m{self.pool.cpu}.{self.pool.memory}"
        joined = timestamp(NOW - 2 * DAY)
        states = {"MemoryPressure": False, "DiskPressure": False, "PIDPressure": False, "Ready": True}
        images = (f"registry.example.com/image-{n}@sha256:{digest(str(n))}" for n in range(25))
        status = {
            "capacity": self.pool.allocatable,
            "allocatable": self.pool.allocatable,
            "conditions": [
                {"type": kind, "status": str(holds), "lastTransitionTime": joined}
                for kind, holds in states.items()
            ],
            "images": [{"names": [image], "sizeBytes": 123_456_789} for image in images],
        }
        spec = {"providerID": self.provider_id, "taints": self.pool.taints}
        return _manifest(kinds.NODES, self.name, labels=labels) | {"spec": spec, "status": status}


@dataclass
class Cluster:
    pools: list[Pool]
    machines: list[Machine] = field(default_factory=list)
    pods: list[Replica] = field(default_factory=list)
    daemon_sets: list[Workload] = field(default_factory=list)
    budgets: dict[Workload, int] = field(default_factory=dict)  # the disruptions that each allows
    defaults: Json = field(default_factory=dict)  # of the policy file
    switches: Json = field(default_factory=dict)  # its other top-level keys
    state: State = field(default_factory=State)

    def policy(self) -> str:
        groups = [pool.settings() for pool in self.pools]
        policy = {"version": 1, **self.switches, "defaults": self.defaults, "nodeGroups": groups}
        return msgspec.json.encode(policy).decode()

    def objects(self, kind: kinds.Kind) -> Iterator[bytes]:
        if kind is kinds.PODS:
            return (pod.json() for pod in self.pods)
        return map(msgspec.json.encode, self._manifests(kind))

    def inputs(self) -> Inputs:
        """Every object passes through the real decoder, as it would live."""
        decoded = (decode_object(kind, raw) for kind in kinds.KINDS for raw in self.objects(kind))
        return Inputs(
            settings=parse_settings(self.policy(), "the benchmark's policy"),
            cluster=ClusterIndex(filter(None, decoded)).snapshot(),
            now=NOW,
            cloud=CloudView({pool.name: self._cloud_group(pool) for pool in self.pools}),
            state=self.state,
        )

    def _cloud_group(self, pool: Pool) -> CloudGroup:
        instances = tuple(
            Instance(each.instance, each.provider_id, zone=each.zone)
            for each in self.machines
            if each.pool is pool
        )
        return CloudGroup(size=len(instances), read_at=NOW - 10, instances=instances, zones=ZONES)

    def _manifests(self, kind: kinds.Kind) -> Iterator[Json]:
        stateful = (pod for pod in self.pods if pod.workload.kind == "StatefulSet")
        match kind:
            case kinds.NODES:
                yield from (machine.manifest() for machine in self.machines)
            case kinds.CSI_NODES:
                spec = {"drivers": [{"name": _DISK_DRIVER, "allocatable": {"count": 25}}]}
                yield from (_manifest(kind, machine.name) | {"spec": spec} for machine in self.machines)
            case kinds.NAMESPACES:
                spaces = sorted({pod.workload.namespace for pod in self.pods})
                yield from (_manifest(kind, name) for name in spaces)
            case kinds.DAEMON_SETS:
                yield from map(_daemon_set, self.daemon_sets)
            case kinds.BUDGETS:
                yield from (_budget(workload, allowed) for workload, allowed in self.budgets.items())
            case kinds.CLAIMS:
                yield from map(_claim, stateful)
            case kinds.VOLUMES:
                zones = {machine.name: machine.zone for machine in self.machines}
                yield from (_volume(pod, zones[pod.node]) for pod in stateful)


def _manifest(kind: kinds.Kind, name: str, **metadata: object) -> Json:
    created = {"uid": uid(name), "resourceVersion": "1", "creationTimestamp": timestamp(NOW - 2 * DAY)}
    version = f"{kind.group}/{kind.version}".lstrip("/")
    return {"apiVersion": version, "kind": kind.name, "metadata": {"name": name, **created, **metadata}}


def _daemon_set(agent: Workload) -> Json:
    template = {"metadata": {"labels": agent.selector}, "spec": agent.spec(token="agent")}
    spec = {"selector": {"matchLabels": agent.selector}, "template": template}
    return _manifest(kinds.DAEMON_SETS, agent.name, namespace=agent.namespace) | {"spec": spec}


def _budget(workload: Workload, allowed: int) -> Json:
    return _manifest(kinds.BUDGETS, workload.name, namespace=workload.namespace, generation=1) | {
        "spec": {"selector": {"matchLabels": workload.selector}, "maxUnavailable": allowed},
        "status": {"observedGeneration": 1, "disruptionsAllowed": allowed},
    }


def _claim(pod: Replica) -> Json:
    metadata = {
        "namespace": pod.workload.namespace,
        "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
    }
    return _manifest(kinds.CLAIMS, f"data-{pod.name}", **metadata) | {
        "spec": {"accessModes": ["ReadWriteOnce"], "volumeName": f"pvc-{uid(pod.name)}"},
        "status": {"phase": "Bound"},
    }


def _volume(pod: Replica, zone: str) -> Json:
    term = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}]}
    return _manifest(kinds.VOLUMES, f"pvc-{uid(pod.name)}") | {
        "spec": {
            "csi": {"driver": _DISK_DRIVER, "volumeHandle": f"vol-{digest(pod.name)[:17]}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
    }
