"""How many boots a burst takes, with the real controllers and scheduler, and nodes that join one by one.

The planner is called as the loop would call it: on the burst, while nodes join, and once they all have.
A boot is far longer than the joins, so whatever it adds meanwhile comes with the next one.
"""

import time
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from autoscaler.kube.dumps import read_dumps
from autoscaler.model.cloud import CloudGroup, CloudView, Instance
from autoscaler.model.plan import Plan, Verdict
from autoscaler.model.state import State
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.planner import decide
from autoscaler.settings.load import parse_settings
from benchmarks import mixed_bursts
from benchmarks.measuring import Figure, Trial, expect
from benchmarks.production import scaled
from benchmarks.workloads import Json
from tests.support.api import Api
from tests.support.control_plane import ControlPlane
from tests.support.waiting import wait_until

_BURSTS = 30
_JOINS_TAKE = 8.0
_TICK_AFTER_JOIN = 0.05
_MOST_BOOTS = 6


class Outcome(NamedTuple):
    boots: list[int]  # the nodes of each
    cores: int
    empty: int
    cpu: float  # seconds, of the first plan


class _View(NamedTuple):
    at: float
    objects: list[Json]


class _Loop:
    def __init__(self, seed: int, folder: Path) -> None:
        self.groups = {group.name: group for group in mixed_bursts.groups(seed)}
        self.booting: list[Json] = []
        self.cpu: list[float] = []
        self._random, self._dump, self._state = Random(seed), folder / "dump.json", State()
        # However slow the machine, the guard for unmodelled rules must not step in.
        policy = {"schedulerPatience": "24h", "nodeGroups": [g.settings() for g in self.groups.values()]}
        self._settings = parse_settings(msgspec.json.encode({"version": 1, **policy}).decode(), "policy")

    def first_nodes(self) -> list[Json]:
        return [group.launch(self._random) for group in self.groups.values() for _ in group.zones]

    def tick(self, view: _View, only_at_rest: bool = False) -> Plan | None:
        """With `only_at_rest`, nothing happens while the scheduler has pods left to bind."""
        self._dump.write_bytes(msgspec.json.encode({"kind": "List", "items": view.objects}))
        cloud = CloudView({name: _in_the_cloud(group, view.at) for name, group in self.groups.items()})
        cluster = read_dumps([self._dump]).cluster
        began = time.process_time()
        decision = decide(
            Inputs(settings=self._settings, cluster=cluster, now=view.at, cloud=cloud, state=self._state)
        )
        if only_at_rest and any(pod.verdict is Verdict.FITS_EXISTING for pod in decision.plan.pending_pods):
            return None
        self.cpu.append(time.process_time() - began)
        self._state = decision.state
        for actions in decision.actions:
            group = self.groups[actions.group]
            self.booting += [group.launch(self._random) for _ in range(actions.size, actions.grow_to or 0)]
        return decision.plan


def bursts(trial: Trial) -> Figure:
    outcomes = []
    with (
        TemporaryDirectory() as folder,
        ControlPlane(folder, controllers=("deployment", "replicaset")) as plane,
    ):
        for seed in range(scaled(_BURSTS, trial.scale)):
            outcomes.append(absorb(plane, seed, min(max(trial.scale, 0.2), 1)))
            plane.reset()
    nodes = mean(sum(each.boots) for each in outcomes)
    result = (
        f"on average {nodes:.1f} nodes with {mean(each.cores for each in outcomes):.0f} cores are added, "
        f"and {mean(each.empty for each in outcomes):.1f} stay empty; "
        f"{max(len(each.boots) for each in outcomes)} boots at most"
    )
    in_one = sum(len(each.boots) == 1 for each in outcomes)
    return Figure(in_one, "bursts", result, cpu=[each.cpu for each in outcomes])


def absorb(plane: ControlPlane, seed: int, scale: float = 1.0) -> Outcome:
    api, loop, random = plane.api, _Loop(seed, plane.directory), Random(seed)
    first, deployments = loop.first_nodes(), mixed_bursts.deployments(seed, scale)
    for item in (*first, *deployments):
        api.create(item)
    pods = sum(each["spec"]["replicas"] for each in deployments)
    wait_until(lambda: _tried(api) == pods, "an attempt at every pod", interval=0.3)
    boots: list[int] = []
    while (plan := _plan_at_rest(api, loop)).pending_pods and len(boots) < _MOST_BOOTS:
        nodes, loop.booting = loop.booting, []
        boots.append(len(nodes))
        for view in _join(api, random.sample(nodes, len(nodes)), random, _JOINS_TAKE * scale):
            loop.tick(view)
    expect(f"pods of burst {seed} that are never bound", plan.pending_pods, ())
    # Nodes that were asked for in the end are paid for, although no pod waited for them.
    boots[-1] += len(loop.booting)
    cores = sum(group.cores * (len(group.nodes) - len(group.zones)) for group in loop.groups.values())
    occupied = {pod["spec"]["nodeName"] for pod in api.list("Pod")}
    return Outcome(boots, cores, len(first) + sum(boots) - len(occupied), loop.cpu[0])


def _join(api: Api, nodes: list[Json], random: Random, within: float) -> list[_View]:
    """Returns a view from just after each join. They are planned on later, so as not to hold up the joins."""
    began, views = time.monotonic(), []
    for at, node in zip(sorted(random.uniform(0, within) for _ in nodes), nodes, strict=True):
        time.sleep(max(began + at - time.monotonic(), 0))
        api.create(node)
        time.sleep(_TICK_AFTER_JOIN)
        views.append(_look(api))
    return views


def _plan_at_rest(api: Api, loop: _Loop) -> Plan:
    plan: Plan = wait_until(
        lambda: loop.tick(_look(api), only_at_rest=True), "the scheduler", 120, interval=0.7
    )
    return plan


def _look(api: Api) -> _View:
    kinds = ("Pod", "Node")
    return _View(time.time(), [item | {"kind": kind} for kind in kinds for item in api.list(kind)])


def _tried(api: Api) -> int:
    return sum(bool(pod["status"].get("conditions")) for pod in api.list("Pod"))


def _in_the_cloud(group: mixed_bursts.Group, now: float) -> CloudGroup:
    instances = tuple(Instance(name, f"test://{name}", zone=zone) for name, zone in group.nodes.items())
    return CloudGroup(size=len(instances), read_at=now, instances=instances, zones=group.zones)
