"""The production planner in a closed loop with a simulated cluster and cloud, from event to event."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from random import Random

from msgspec.structs import replace

from autoscaler.model.bursts import AFTER_WRITE, Burst, with_pod
from autoscaler.model.cloud import CloudView, GroupPrice
from autoscaler.model.decision import Decision
from autoscaler.model.state import State
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.planner import decide
from autoscaler.settings.values import Settings
from autoscaler.simulation.acting import Actor
from autoscaler.simulation.cloud import SimulatedGroup
from autoscaler.simulation.cluster import SimulatedCluster
from autoscaler.simulation.conditions import Conditions


class ClosedLoop:
    """What happens from outside is a timer of `cluster.api`."""

    def __init__(
        self,
        settings: Settings,
        cluster: SimulatedCluster,
        groups: Iterable[SimulatedGroup],
        conditions: Conditions,
    ) -> None:
        self.settings = settings
        self.cluster = cluster
        self.groups = {group.name: group for group in groups}
        self.actor = Actor(self.groups, cluster, conditions.boot_time)
        self.state = State()
        self.prices: dict[str, GroupPrice] = {}  # as the cloud lists them
        self.on_decided: Callable[[Inputs, Decision], None] = lambda inputs, decision: None
        self._join_together = conditions.join_together
        self._random = Random(conditions.seed)
        self._start = self._next_plan = cluster.api.now
        self._burst: Burst | None = None
        self._settled: tuple[Inputs, Decision] | None = None  # the last decision, if it left the state alone
        for each in conditions.stock_outs:
            if each.end > self._start:
                cluster.api.at(each.end, partial(self.actor.launch, self.groups[each.group]))

    @property
    def next_moment(self) -> float:
        return min(self.next_event, self._plan_time())

    @property
    def next_event(self) -> float:
        booting = self.actor.booting
        return min(self.cluster.api.next_timer, booting[0][0] if booting else math.inf)

    def step(self) -> None:
        if (event_at := self.next_event) <= (now := self._plan_time()):
            self.happen(event_at)
        elif repeated := self._decision_that_holds(inputs := self._inputs(now)):
            self._burst, self._next_plan = None, self._next_change(repeated, now)
        else:
            self._decide(inputs)

    def happen(self, now: float) -> None:
        """Everything but a decision."""
        api, booting = self.cluster.api, self.actor.booting
        api.run_timers(now)
        due = [booting.pop(0)[1] for _ in range(bisect_right(booting, now, key=itemgetter(0)))]
        if len({(machine.group, machine.zone) for machine in due}) > 1:
            self._random.shuffle(due)  # a group's machines do not all come before another's
        for machine in due:
            if machine.terminated is None:
                api.put_node(self.groups[machine.group].node_of(machine, now))
                self._next_plan = min(self._next_plan, now + AFTER_WRITE)
                # Machines seldom take equally long to boot, so each fills before the next is there.
                if not self._join_together:
                    self._settle()
        self._settle()
        self._next_plan = min(self._next_plan, self._tick_from(now))

    def plan(self, now: float) -> None:
        self._decide(self._inputs(now))

    def _inputs(self, now: float) -> Inputs:
        self.cluster.api.now = now
        cloud = CloudView({name: group.view(now) for name, group in self.groups.items()}, prices=self.prices)
        cluster = self.cluster.snapshot()
        return Inputs(settings=self.settings, cluster=cluster, cloud=cloud, state=self.state, now=now)

    def _decision_that_holds(self, inputs: Inputs) -> Decision | None:
        """Many events change nothing, such as a row that repeats a number of replicas or a signal."""
        if self._settled is None:
            return None
        before, decision = self._settled
        is_due = decision.recheck_at is not None and decision.recheck_at <= inputs.now
        return decision if not is_due and _differ_only_in_time(before, inputs) else None

    def _decide(self, inputs: Inputs) -> None:
        now, decision = inputs.now, decide(inputs)
        self.state, self._burst = decision.state, None
        self.on_decided(inputs, decision)

        plans = {plan.name: plan for plan in decision.plan.node_groups}
        wrote = [self.actor.carry_out(actions, plans[actions.group]) for actions in decision.actions]
        wrote += [self.actor.write_pods(decision), self.actor.write_statuses(decision)]
        wrote.append(self.cluster.keep_placeholders(decision.placeholders, decision.untouched_groups))
        self._settle()
        self._next_plan = now + AFTER_WRITE if any(wrote) else self._next_change(decision, now)
        self._settled = (inputs, decision) if not any(wrote) and decision.state == inputs.state else None

    def _settle(self) -> None:
        if self.cluster.settle():
            self._burst = with_pod(self._burst, self.cluster.api.now)

    def _plan_time(self) -> float:
        return self._burst.ends_at if self._burst else self._next_plan

    def _tick_from(self, moment: float) -> float:
        interval = self.settings.scan_interval
        return max(self._start + math.ceil((moment - self._start) / interval) * interval, moment)

    def _next_change(self, decision: Decision, now: float) -> float:
        """Until something happens or a timer runs out, each tick would only repeat this decision."""
        return math.inf if decision.recheck_at is None else max(decision.recheck_at, now + AFTER_WRITE)


def _differ_only_in_time(before: Inputs, after: Inputs) -> bool:
    """The cloud and the signals count as just read in both."""
    signals = {name: replace(each, read_at=before.now) for name, each in after.cluster.signals.items()}
    if replace(after.cluster, signals=signals) != before.cluster:
        return False
    groups = {name: replace(each, read_at=before.now) for name, each in after.cloud.groups.items()}
    cloud = replace(after.cloud, groups=groups)
    return (after.settings, cloud, after.state) == (before.settings, before.cloud, before.state)
