"""Node groups in a cloud that launches at once, and the planner's decisions about them."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field

from autoscaler.model.cloud import CloudGroup, CloudView, Instance
from autoscaler.model.state import State
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.planner import decide
from autoscaler.settings.load import parse_settings
from tests.differential.draws import ZONE
from tests.support import manifests


@dataclass
class Group:
    name: str
    zones: tuple
    cpu: int
    labels: dict = field(default_factory=dict)
    taints: list = field(default_factory=list)
    price: float | None = None
    pods: int = 30
    nodes: dict = field(default_factory=dict)  # the zone of each

    @property
    def allocatable(self):
        return {"cpu": str(self.cpu), "memory": f"{self.cpu * 3}Gi", "pods": str(self.pods)}

    def launch(self, draw):
        """Like both clouds, into any of the emptiest zones."""
        counts = Counter(self.nodes.values())
        name = f"{self.name}-{len(self.nodes)}"
        self.nodes[name] = zone = min(self.zones, key=lambda zone: (counts[zone], draw.random()))
        labels = {**self.labels, "pool": self.name, ZONE: zone}
        return manifests.node(
            name,
            allocatable=self.allocatable,
            labels=labels,
            taints=self.taints,
            provider_id=f"test://{name}",
        )

    def settings(self):
        labels = {**self.labels, "kubernetes.io/os": "linux"}
        return {
            "name": self.name,
            "provider": {"type": "aws", "name": self.name, "region": "eu-west-1"},
            "nodeSelector": {"pool": self.name},
            "maxSize": 500,
            "template": {"allocatable": self.allocatable, "labels": labels, "taints": self.taints},
            **({"hourlyPrice": self.price} if self.price else {}),
        }

    def in_the_cloud(self, now):
        instances = tuple(Instance(name, f"test://{name}", zone=zone) for name, zone in self.nodes.items())
        return CloudGroup(size=len(instances), read_at=now, instances=instances, zones=self.zones)


class Fleet:
    def __init__(self, draw, groups):
        self.groups = {group.name: group for group in groups}
        self.state = State()
        self._draw = draw
        # However slow the machine, the guard for unmodelled rules must not step in.
        policy = {"version": 1, "schedulerPatience": "24h", "nodeGroups": [g.settings() for g in groups]}
        # A margin would hide a node that the packing lacks. The benchmark `one-boot` tries it.
        policy["defaults"] = {"scaleUp": {"packing": "tightest"}}
        self._settings = parse_settings(json.dumps(policy), "policy")

    def decide(self, snapshot):
        now = time.time()
        cloud = CloudView({name: group.in_the_cloud(now) for name, group in self.groups.items()})
        return decide(
            Inputs(settings=self._settings, cluster=snapshot, now=now, cloud=cloud, state=self.state)
        )

    def grow(self, decision):
        """Returns the new nodes."""
        self.state = decision.state
        return [
            self.groups[actions.group].launch(self._draw)
            for actions in decision.actions
            for _ in range(actions.size, actions.grow_to or 0)
        ]


def agent_on(node):
    """The pod that `AGENT` runs there."""
    name = node["metadata"]["name"]
    template = AGENT["spec"]["template"]
    owner = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "name": "agent",
        "uid": "agent",
        "controller": True,
    }
    metadata = {
        **template["metadata"],
        "name": f"agent-{name}",
        "namespace": "red",
        "ownerReferences": [owner],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {**template["spec"], "nodeName": name},
    }


AGENT = manifests.daemon_set("agent", namespace="red", cpu="250m", tolerations=[{"operator": "Exists"}])
AGENT["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 9100, "hostPort": 9100}]
