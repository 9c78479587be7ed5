"""Plays a dump's workloads, and any trace beside them, through the production planner."""

import dataclasses
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from msgspec.structs import replace

from autoscaler.kube.dumps import Dump
from autoscaler.model.decision import Decision
from autoscaler.model.durations import format_duration
from autoscaler.model.plan import Verdict
from autoscaler.model.wording import counted, listed
from autoscaler.planning.clusterstate.cluster import ClusterState, build_cluster_state
from autoscaler.planning.inputs import Inputs
from autoscaler.settings.values import Settings
from autoscaler.simulation.cluster.deployments import Deployment
from autoscaler.simulation.cluster.workloads import StatefulSet
from autoscaler.simulation.conditions import Conditions
from autoscaler.simulation.history import History
from autoscaler.simulation.job_runner import Run
from autoscaler.simulation.replay import PATIENCE, Playback
from autoscaler.simulation.scenario import Scenario
from autoscaler.simulation.services.caveats import caveats
from autoscaler.simulation.services.groups import DumpedGroup
from autoscaler.simulation.services.inventory import DumpedWorkload, workloads_of
from autoscaler.simulation.services.ledger import Ledger
from autoscaler.simulation.services.populating import populate
from autoscaler.simulation.services.replicas import Change
from autoscaler.simulation.services.start import starting_at
from autoscaler.simulation.services.unread_kinds import without_unused_kinds

# Steady demand is at rest once nothing has changed for a day, which covers a nightly window.
_QUIET = 86400.0
_LONGEST_UNREST = 7 * 86400.0
# So that a cluster which is at rest from the start has a cost.
_SHORTEST = 3600.0
_NO_NODE_COMING = (Verdict.AT_LIMIT, Verdict.NO_GROUP_FITS, Verdict.IGNORED, Verdict.SCHEDULER_DISAGREES)


def first_state(settings: Settings, dump: Dump, start: float) -> ClusterState:
    """The groups as the planner finds them in a dump from `starting_at`."""
    inputs = Inputs(settings=settings, cluster=dump.cluster, cloud=dump.cloud, state=dump.state, now=start)
    return build_cluster_state(inputs)


class DumpReplay(Playback):
    deployment_type: ClassVar[type[Deployment]] = Deployment
    demand_follows_pods: ClassVar[bool] = False

    def __init__(
        self, settings: Settings, scenario: Scenario, conditions: Conditions, lacks_nodes: bool = False
    ) -> None:
        """A dump that `lacks_nodes` begins as one that has none."""
        assert scenario.dump
        start, given = scenario.start, without_unused_kinds(scenario.dump, settings)
        dump = starting_at(given, start)
        found = first_state(settings, dump, start)
        groups = [DumpedGroup(each, conditions, start, dump.cluster.nodes) for each in found.groups]
        super().__init__(settings, conditions, start, groups, scenario.trace)
        self._scenario = scenario
        self._changes = deque(scenario.changes)
        self._has_nodes = bool(dump.cluster.nodes) and not lacks_nodes
        self._loop.state, self._loop.prices = dump.state, dump.cloud.prices

        cluster, workloads = self._loop.cluster, workloads_of(dump)
        self._unmanaged = unmanaged = {each.node.name for each in found.unmanaged}
        counts_after = -math.inf if self._has_nodes else start
        self._ledger = Ledger(cluster, workloads, unmanaged, counts_after, self.demand_follows_pods)
        self._controllers = populate(cluster, dump, workloads, groups, conditions, self.deployment_type)
        self._evictions.update(dict.fromkeys(workloads, 0))
        self._caveats = list(self._caveats_of(given, workloads))
        if unmanaged:
            self._caveats.append(
                f"Neither the nodes in no group nor their pods count in the cost or the floor: "
                f"{listed(sorted(unmanaged))}."
            )

    def play(self, on_progress: Callable[[int], None] | None = None) -> History:
        """`on_progress` hears how many more rows have been played, and jobs have ended."""
        self._begin()
        rested_after = None
        if (until := self._scenario.end) is not None:
            self._run(lambda: self._loop.next_moment <= until, on_progress)
            end = until
        elif self._runs:
            end = self._run_jobs(on_progress)
        else:
            end, rested_after = self._run_to_rest()
        refused = [each for key, each in self._ledger.refused.items() if self._is_pending(key)]
        history = self._history(end, refused)
        return dataclasses.replace(
            history,
            runs=tuple(self._runs_until(end)),
            services=self._ledger.finish(end, rested_after),
            unmanaged_nodes=frozenset(self._unmanaged),
            not_modelled=(*self._caveats, *history.not_modelled),
        )

    def _caveats_of(self, dump: Dump, workloads: Mapping[str, DumpedWorkload]) -> Iterator[str]:
        return caveats(dump, workloads, self._scenario.changes, self._conditions)

    def _begin(self) -> None:
        """Where the dump has no nodes, those of the least size and of the first decision need no boot."""
        loop = self._loop
        self._apply_changes()
        self._api.at(self._start, self._arrive)
        if not self._has_nodes:
            loop.actor.boot_time = 0.0
            for group in loop.groups.values():
                loop.actor.launch(group)
            loop.happen(self._start)
            loop.plan(self._start)
            loop.actor.boot_time = self._conditions.boot_time
        loop.happen(self._start)

    def _apply_changes(self) -> None:
        while self._changes and self._changes[0].time <= self._api.now:
            change = self._changes.popleft()
            self._apply(change)
            controller = self._controllers[change.workload]
            self._loop.cluster.selector_budgets.rescaled(controller.template)
            self._ledger.scaled(change.workload, controller.replicas)
        if self._changes:
            self._api.at(self._changes[0].time, self._apply_changes)

    def _apply(self, change: Change) -> None:
        controller = self._controllers[change.workload]
        controller.scale(change.replicas)
        if change.rolls_out and isinstance(controller, Deployment | StatefulSet):
            controller.roll_out()

    def _run(self, goes_on: Callable[[], bool], on_progress: Callable[[int], None] | None) -> None:
        left = len(self._scenario.changes) + len(self._runs)
        while goes_on():
            self._loop.step()
            if on_progress:
                before, left = left, len(self._changes) + len(self._arrivals) + len(self._jobs.runs)
                on_progress(before - left)

    def _run_jobs(self, on_progress: Callable[[int], None] | None) -> float:
        jobs = self._jobs
        last_input = max([self._runs[-1].job.arrival, *(each.end for each in self._conditions.stock_outs)])
        longest = max(run.job.duration for run in self._runs) + self._conditions.boot_time

        def goes_on() -> bool:
            deadline = max(last_input, jobs.last_end) + longest + PATIENCE
            return bool(self._arrivals or jobs.runs) and self._loop.next_moment <= deadline

        self._run(goes_on, on_progress)
        return max(jobs.last_end, self._start)

    def _run_to_rest(self) -> tuple[float, float | None]:
        """Returns the end, and how long after the start the last change came."""
        loop, start = self._loop, self._start
        last_change, seen = start, self._activity()
        while loop.next_moment <= max(last_change, self._retries.resume_at) + _QUIET:
            if loop.next_moment > start + _LONGEST_UNREST:
                length = format_duration(_LONGEST_UNREST)
                self._caveats.append(
                    f"The cluster had not come to rest after {length}, where the replay ends."
                )
                return start + _LONGEST_UNREST, None
            loop.step()
            if (activity := self._activity()) != seen:
                last_change, seen = self._api.now, activity
        return max(last_change, start + _SHORTEST), last_change - start

    def _activity(self) -> tuple[int, ...]:
        api = self._api
        return len(self._loop.actor.log), self._evictions.total(), len(api.nodes), len(api.pending)

    def _runs_until(self, end: float) -> Iterator[Run]:
        """Jobs that run at the end are cut there. Those that wait for a node on its way are left out."""
        waiting = {id(run): key for key, run in self._jobs.runs.items()}
        cut = 0
        for run in self._runs:
            if run.ended is not None or waiting.get(id(run)) in self._ledger.refused:
                yield run
                continue
            cut += self._scenario.recording is None
            if run.starts:
                job = replace(run.job, duration=min(run.job.duration, end - run.job.arrival))
                yield dataclasses.replace(run, job=job, ended=end)
        if cut:
            self._caveats.append(f"The replay ends before the end of {counted(cut, 'pod')} of the trace.")

    def _is_pending(self, key: str) -> bool:
        return key in self._api.pods and not self._api.pods[key].node

    def _note(self, inputs: Inputs, decision: Decision) -> None:
        super()._note(inputs, decision)
        self._ledger.refused = {
            f"{pod.namespace}/{pod.name}": pod for pod in self._waiting if pod.verdict in _NO_NODE_COMING
        }
