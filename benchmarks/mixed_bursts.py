"""Seeded bursts of Deployments with mixed sizes and rules, and the node groups that they land on."""

from dataclasses import dataclass, field
from random import Random

from autoscaler.model.names import HOSTNAME_LABEL, ZONE_LABEL
from benchmarks.cluster import REGION, ZONES
from benchmarks.workloads import Json, Rule
from tests.support import manifests

_PODS = 300
_CPU = (100, 250, 250, 500, 500, 750, 1000, 1000, 1500)
_SPREAD, _APART = Rule.ZONE_SPREAD, Rule.HOST_ANTI_AFFINITY
# The rules of a kind of Deployment, with its share of the draws and the range of its replicas.
_KINDS = {
    (): (8, (15, 40)),
    (_SPREAD,): (5, (15, 40)),
    (_APART,): (4, (8, 20)),
    (_SPREAD, _APART): (3, (6, 15)),
    (Rule.HOST_SPREAD,): (1, (10, 25)),
    (Rule.ZONE_AFFINITY,): (1, (4, 12)),
}
# Replicas, millicores, MiB and rules. It fits 24 nodes only if the pods that keep apart are placed first.
_HARD_TO_PACK = (
    *((30, cpu, memory, (_SPREAD,)) for cpu, memory in ((500, 512), (250, 1024), (1000, 2048))),
    *((20, cpu, memory, (_APART,)) for cpu, memory in ((500, 1024), (1000, 4096), (250, 512))),
    *((15, cpu, memory, (_SPREAD, _APART)) for cpu, memory in ((500, 2048), (1000, 1024))),
    *((30, cpu, memory, ()) for cpu, memory in ((100, 256), (250, 512), (750, 3072), (1500, 4096))),
)


@dataclass
class Group:
    name: str
    zones: tuple[str, ...]
    cores: int
    nodes: dict[str, str] = field(default_factory=dict)  # the zone of each, whether or not it has joined

    @property
    def allocatable(self) -> dict[str, str]:
        return {"cpu": f"{self.cores * 1000 - 90}m", "memory": f"{self.cores * 3712}Mi", "pods": "110"}

    def settings(self) -> Json:
        return {
            "name": self.name,
            "provider": {"type": "aws", "name": self.name, "region": REGION},
            "nodeSelector": {"pool": self.name},
            "maxSize": 200,
            "hourlyPrice": round(self.cores * 0.048, 3),
            "template": {"allocatable": self.allocatable, "labels": {"kubernetes.io/os": "linux"}},
        }

    def launch(self, random: Random) -> Json:
        """Like both clouds, into any of the emptiest zones."""
        taken = list(self.nodes.values())
        name = f"{self.name}-{len(taken)}"
        self.nodes[name] = zone = min(self.zones, key=lambda zone: (taken.count(zone), random.random()))
        labels = {"pool": self.name, ZONE_LABEL: zone, HOSTNAME_LABEL: name}
        return manifests.node(name, allocatable=self.allocatable, labels=labels, provider_id=f"test://{name}")


def groups(seed: int) -> list[Group]:
    """Half have one group in each zone, a quarter two sizes in each, and a quarter one group over all."""
    if seed % 4 == 3:
        return [Group("all-zones", ZONES, 8)]
    sizes = (8, 16) if seed % 4 == 1 else (8,)
    return [Group(f"cpu{cores}-{zone}", (zone,), cores) for cores in sizes for zone in ZONES]


def deployments(seed: int, scale: float = 1.0) -> list[Json]:
    """In the order in which they are applied. Seed 0 is `_HARD_TO_PACK`."""
    random, drawn = Random(seed), list(_HARD_TO_PACK) if seed == 0 else []
    while sum(each[0] for each in drawn) < _PODS:
        (rules,) = random.choices(list(_KINDS), [share for share, _ in _KINDS.values()])
        cpu = random.choice(_CPU)
        drawn.append((random.randint(*_KINDS[rules][1]), cpu, cpu * random.choice((1, 2, 2, 4)), rules))
    return [
        manifests.deployment(
            f"d{number}",
            max(round(replicas * scale), 1),
            cpu=f"{cpu}m",
            memory=f"{memory}Mi",
            **{key: value for rule in rules for key, value in rule.spec({"app": f"d{number}"}).items()},
        )
        for number, (replicas, cpu, memory, rules) in enumerate(drawn)
    ]
