"""Plays a trace through the production planner."""

import dataclasses
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from autoscaler.model.decision import Decision
from autoscaler.model.errors import InputError
from autoscaler.model.findings import Finding
from autoscaler.model.objects import Pause, PriorityClass
from autoscaler.model.plan import PendingPod
from autoscaler.model.pods import Pod, Role
from autoscaler.model.resources import CPU, MEMORY
from autoscaler.model.wording import listed
from autoscaler.planning.clusterstate.cluster import build_cluster_state
from autoscaler.planning.clusterstate.prices import Price
from autoscaler.planning.inputs import Inputs
from autoscaler.settings.values import Settings
from autoscaler.simulation.cloud import SimulatedGroup
from autoscaler.simulation.cluster import SimulatedCluster
from autoscaler.simulation.conditions import Conditions
from autoscaler.simulation.floor import Offer, offers_of
from autoscaler.simulation.history import History, NodeType
from autoscaler.simulation.job_runner import JobRunner, Run
from autoscaler.simulation.jobs import Trace
from autoscaler.simulation.loop import ClosedLoop
from autoscaler.simulation.pod_classes import job_class, workload_of
from autoscaler.simulation.retries import Retries
from autoscaler.simulation.signals import play_signals

# When no job could still be running and none has ended for this long, the rest never will.
PATIENCE = 86400.0


def check_replayable(settings: Settings, conditions: Conditions, source: str) -> None:
    """`source` names the policy file in messages."""
    check_conditions(settings, conditions, source)
    for group in settings.node_groups:
        if not (group.template.allocatable.get(CPU) and group.template.allocatable.get(MEMORY)):
            raise unknown_size(source, group.name)


def check_conditions(settings: Settings, conditions: Conditions, source: str) -> None:
    if not settings.node_groups:
        raise InputError(f"{source}: a replay cannot discover groups; list them under nodeGroups")
    known = [group.name for group in settings.node_groups]
    for stock_out in conditions.stock_outs:
        if stock_out.group not in known:
            raise InputError(
                f"{source}: has no group {stock_out.group!r} to stock out, only {', '.join(known)}"
            )
    for group in settings.node_groups:
        if conditions.boot_time >= group.boot_timeout:
            raise InputError(f"{source}: no node of {group.name} would boot in time; raise its bootTimeout")


def unknown_size(source: str, group: str) -> InputError:
    return InputError(
        f"{source}: a replay has no nodes of {group} to measure; add what one offers, less any DaemonSets "
        "that no dump holds, as in 'template: {allocatable: {cpu: 3800m, memory: 14Gi}}'"
    )


def replay(
    settings: Settings, trace: Trace, conditions: Conditions, on_ended: Callable[[int], None] | None = None
) -> History:
    """Takes settings that pass `check_replayable`. `on_ended` hears how many more jobs have ended."""
    return Replay(settings, trace, conditions).play(on_ended)


class Playback:
    """What all replays share: the closed loop, a trace's jobs, and the record of what happened."""

    def __init__(
        self,
        settings: Settings,
        conditions: Conditions,
        start: float,
        groups: Sequence[SimulatedGroup],
        trace: Trace | None,
    ) -> None:
        jobs = trace.jobs if trace else ()
        self._conditions = conditions
        self._start = start
        self._runs = tuple(Run(job, job.duration) for job in jobs)
        self._arrivals = deque(self._runs)
        shapes = [group.shape for group in groups]
        self._classes = {profile: job_class(profile, shapes) for profile in {job.profile for job in jobs}}
        self._findings: dict[tuple[str, str], Finding] = {}
        self._prices: dict[str, Price | None] = {}
        self._offers: dict[str, tuple[Offer, ...]] = {}
        self._spot_groups: list[str] = []
        self._waiting: tuple[PendingPod, ...] = ()
        self._evictions: Counter[str] = Counter()
        self._preemptions: Counter[str] = Counter()

        cluster = SimulatedCluster(start, conditions.seed)
        cluster.on_evicted = partial(_count, self._evictions)
        cluster.scheduler.on_preempted = partial(_count, self._preemptions)
        for value in sorted({each.priority for each in self._classes} - {0}):
            cluster.api.index.put(PriorityClass(name=f"priority-{value}", value=value))
        self._api = cluster.api
        self._jobs = JobRunner(cluster.api)
        settings, left_out = play_signals(settings, trace.signals if trace else (), cluster)
        self._findings.update({(each.code, each.node_group): each for each in left_out})
        self._loop = ClosedLoop(_live(settings), cluster, groups, conditions)
        self._loop.on_decided = self._note
        self._retries = Retries(conditions.stock_outs)

    def _arrive(self) -> None:
        while self._arrivals and self._arrivals[0].job.arrival <= self._api.now:
            run = self._arrivals.popleft()
            self._jobs.submit(run, self._classes[run.job.profile])
        if self._arrivals:
            self._api.at(self._arrivals[0].job.arrival, self._arrive)

    def _note(self, inputs: Inputs, decision: Decision) -> None:
        self._waiting = decision.plan.pending_pods
        self._loop.state = self._retries.put_off(decision.state, inputs.now, self._loop.next_event)
        if not self._prices:
            found = build_cluster_state(inputs)
            self._offers = {group.name: tuple(offers_of(group, 1.0)) for group in found.groups}
            self._prices = {group.name: found.prices.shown(group) for group in found.groups}
            self._spot_groups = [group.name for group in found.groups if group.is_spot]
        for finding in decision.plan.findings:
            self._findings.setdefault((finding.code, finding.node_group), finding)

    def _history(self, end: float, never_ran: Iterable[PendingPod]) -> History:
        loop = self._loop
        prices = {name: price.hourly for name, price in self._prices.items() if price}
        return History(
            start=self._start,
            end=end,
            runs=self._runs,
            job_classes=self._classes,
            machines=tuple(machine for group in loop.groups.values() for machine in group.machines.values()),
            node_types={
                each.name: NodeType(
                    loop.groups[each.name].room,
                    prices.get(each.name, each.hourly_price),
                    self._offers.get(each.name, ()),
                )
                for each in loop.settings.node_groups
            },
            actions=tuple(loop.actor.log),
            evictions=self._evictions.total(),
            evictions_by_workload=dict(self._evictions),
            preemptions=self._preemptions.total(),
            node_writes=loop.actor.node_writes,
            pod_writes=loop.actor.pod_writes,
            findings=tuple(self._findings.values()),
            refusals=tuple(dict.fromkeys(map(_refusal, never_ran))),
            not_modelled=tuple(self._caveats_of_groups()),
        )

    def _caveats_of_groups(self) -> Iterator[str]:
        if estimated := [name for name, price in self._prices.items() if price and price.is_estimate]:
            yield f"The price of {listed(estimated)} is an estimate from CPU, memory and GPUs."
        unpriced = [name for name, price in self._prices.items() if not price]
        if unpriced and any(self._prices.values()):
            yield f"No cost is given, as these groups have no hourlyPrice: {listed(unpriced)}."
        if self._spot_groups:
            yield f"The cloud never takes back a spot node of {listed(self._spot_groups)}."
        if self._retries.skipped:
            yield (
                "In quiet days of a stock-out, launches that were sure to fail are skipped. "
                "They count in neither the scale actions nor the writes to nodes."
            )


class Replay(Playback):
    def __init__(self, settings: Settings, trace: Trace, conditions: Conditions) -> None:
        groups = [SimulatedGroup(g, conditions.stock_outs, conditions.zones) for g in settings.node_groups]
        super().__init__(settings, conditions, trace.start, groups, trace)

    def play(self, on_ended: Callable[[int], None] | None = None) -> History:
        loop, jobs = self._loop, self._jobs
        last_input = max([self._runs[-1].job.arrival, *(each.end for each in self._conditions.stock_outs)])
        longest = max(run.job.duration for run in self._runs) + self._conditions.boot_time
        self._begin()
        while unfinished := len(self._arrivals) + len(jobs.runs):
            if loop.next_moment > max(last_input, jobs.last_end) + longest + PATIENCE:
                break
            loop.step()
            if on_ended:
                on_ended(unfinished - len(self._arrivals) - len(jobs.runs))
        return self._history(max(jobs.last_end, self._start), self._waiting if jobs.runs else ())

    def _begin(self) -> None:
        """The least size, and the nodes of pods that ran before the trace began, need no time to boot."""
        loop = self._loop
        loop.actor.boot_time = 0.0
        for group in loop.groups.values():
            loop.actor.launch(group)
        loop.happen(self._start)
        self._api.at(self._start, self._arrive)
        if any(run.job.already_running and run.job.arrival == self._start for run in self._runs):
            loop.happen(self._start)
            loop.plan(self._start)
        loop.actor.boot_time = self._conditions.boot_time


def _refusal(pod: PendingPod) -> str:
    namespace = "" if pod.namespace == "default" else f"{pod.namespace}/"
    return f"{namespace}{pod.workload}: {pod.message}"


def _count(losses: Counter[str], pod: Pod) -> None:
    if pod.cls.role is Role.WORKLOAD:
        losses[workload_of(pod)] += 1


def _live(settings: Settings) -> Settings:
    """A replay shows what the file would do, so a dry run or a pause in it does not count."""
    groups = tuple(
        dataclasses.replace(each, dry_run=False, paused=Pause.NONE) for each in settings.node_groups
    )
    return dataclasses.replace(settings, node_groups=groups, paused=Pause.NONE)
