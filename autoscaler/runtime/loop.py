"""The long-running loop. Ticks run on the caller's thread; APScheduler only drives the timers."""

import logging
import time
from contextlib import ExitStack
from typing import Protocol

from apscheduler.schedulers.background import BackgroundScheduler

from autoscaler.kube.cache import ClusterCache
from autoscaler.model.collector import long_lived
from autoscaler.model.errors import ClusterError
from autoscaler.model.objects import DisruptionBudget
from autoscaler.model.pods import DEFAULT_SCHEDULER, Pod, Role
from autoscaler.model.signals import Readings
from autoscaler.plugins import CredentialsError
from autoscaler.runtime.actuation.outcomes import NotLeading
from autoscaler.runtime.arrivals import Arrivals
from autoscaler.runtime.cloud.discovery import ResolvedGroups
from autoscaler.runtime.controller import Tick
from autoscaler.runtime.reporting.error_log import ErrorLog
from autoscaler.runtime.reporting.status import ReplicaRole, Status
from autoscaler.runtime.wiring import Components

log = logging.getLogger(__name__)

# Under the 30 s that Kubernetes gives a pod to stop.
FINISH_WRITES_WITHIN = 20.0

_START_TAKES = 5.0
_STUCK_AFTER = 300.0
_LOOK_AGAIN_AFTER = 1.0
_RETRY_AFTER = 5.0


class Observer(Protocol):
    """What `--record` hears. Pods come on a watch's thread."""

    def observe_pod(self, old: Pod | None, new: Pod | None) -> None: ...

    def observe_signals(self, readings: Readings) -> None: ...

    def observe_tick(self, tick: Tick, resolved: ResolvedGroups) -> None: ...


class Loop:
    def __init__(self, parts: Components, observer: Observer | None = None) -> None:
        self.metrics = parts.metrics
        self._parts = parts
        self._observer = observer
        self._cluster = ClusterCache(
            parts.client,
            parts.namespace,
            on_wake=parts.trigger.fire,
            on_pod=self._on_pod,
            on_budget=self._on_budget,
            on_growth=lambda owner: self._arrivals.owner_grew(owner),
        )
        self._arrivals: Arrivals = Arrivals(parts.trigger, self._cluster.nothing_follows)
        self._scheduler = BackgroundScheduler(
            timezone="UTC", job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        self._role = ReplicaRole.STARTING
        self._unanswered = "the first tick has not run yet"
        self._tick_error = ""
        self._tick_began: float | None = None
        self._being_removed: set[str] = set()
        self._draining_namespaces: set[str] = set()  # of the pods on those nodes
        self._discovery_error = ""
        self._errors = ErrorLog(time.monotonic)
        self._reasons_logged: tuple[str, ...] = ()
        self.metrics.ready.set_function(lambda: not self.why_not_ready())
        self.metrics.leader.set_function(lambda: parts.election.may_write() or parts.is_dry_run())
        self.metrics.policy_valid.set_function(lambda: parts.policy.finding is None)

    def run(self) -> None:
        """Runs ticks until the trigger is stopped."""
        parts = self._parts
        self._scheduler.add_job(
            parts.trigger.fire, "interval", seconds=parts.policy.settings.scan_interval, id="tick"
        )
        self._scheduler.add_job(parts.start_due_tasks, "interval", seconds=0.25)
        self._scheduler.add_job(self._reload, "interval", seconds=1)
        self._scheduler.start()
        self._cluster.watch_for(parts.policy.settings.features)
        self._cluster.start()
        try:
            self._run_ticks()
        finally:
            self._scheduler.shutdown(wait=False)
            finish_writes(parts)
            self._cluster.stop()

    def why_unhealthy(self) -> tuple[str, ...]:
        """Reports only what a restart could fix, so not an outage of the cluster or a cloud."""
        began = self._tick_began
        if began is not None and time.monotonic() - began > _STUCK_AFTER:
            return (f"a tick has been running for over {_STUCK_AFTER:g}s",)
        return ()

    def why_not_ready(self) -> tuple[str, ...]:
        errors = self._parts.clouds.errors()
        all_fail = len(errors) == self._parts.clouds.group_count
        clouds = [
            f"cannot read the group {name}: {error}"
            for name, error in errors.items()
            if all_fail or isinstance(error, CredentialsError)
        ]
        problem = self._parts.election.problem
        lease = f"cannot take or renew the Lease: {problem}" if problem else ""
        return tuple(filter(None, [self._cluster.stale, lease, self._unanswered, self._tick_error, *clouds]))

    def status(self) -> Status:
        parts = self._parts
        decided_at, plan = parts.reporter.last or (None, None)
        return Status(
            instance=parts.election.identity,
            role=self._role,
            leader=parts.election.holder,
            not_ready=self.why_not_ready(),
            decided_at=decided_at,
            plan=plan,
            recent=tuple(parts.reporter.recent),
        )

    def _run_ticks(self) -> None:
        parts, started_by = self._parts, time.monotonic() + _START_TAKES
        with ExitStack() as starting:
            starting.enter_context(long_lived())  # the clients' libraries, and the first lists
            while not parts.trigger.stopped:
                wait = self._tick_safely()
                if parts.reporter.last or time.monotonic() > started_by:
                    starting.close()
                parts.trigger.wait(wait)

    def _tick_safely(self) -> float | None:
        """Returns the longest wait before the next tick, or None for the scan interval."""
        self._tick_began = time.monotonic()
        crash = None
        try:
            wait = self._tick()
            self._tick_error = ""
        except NotLeading:
            wait = _LOOK_AGAIN_AFTER
        except Exception as error:
            self.metrics.tick_errors.inc()
            self._parts.executor.start_no_removals()
            crash = None if isinstance(error, ClusterError) else error
            self._tick_error = f"the last tick failed: {repr(crash) if crash else error}"
            wait = _RETRY_AFTER
        self._tick_began = None
        causes = self._why_unable()
        self._errors.report(causes, crash)
        self._parts.history.unable(causes if self._role is ReplicaRole.LEADER else ())
        self._log_readiness()
        return wait

    def _tick(self) -> float | None:
        parts = self._parts
        resolved = parts.resolved()
        self._cluster.watch_for(resolved.settings.features)
        self._arrivals.track(resolved.settings)
        if self._observer:
            self._observer.observe_signals(parts.signals.readings())
        self._unanswered = resolved.unanswered
        failed = (each.message for each in resolved.findings if each.code == "discovery-failed")
        self._discovery_error = "" if resolved.settings.node_groups else next(failed, "")
        if not self._cluster.synced:
            return _LOOK_AGAIN_AFTER
        if parts.is_dry_run():
            parts.election.stop(release=parts.writes.wait_until_idle(0))
            self._role, fence = ReplicaRole.DRY_RUN, None
        else:
            parts.election.start()  # only once the cache is synced, so that a new leader can act at once
            fence = parts.election.fence()
            self._role = ReplicaRole.LEADER if fence else ReplicaRole.STANDBY
            if fence is None:
                parts.reporter.stand_by()
                return _LOOK_AGAIN_AFTER
        began = time.monotonic()
        tick = parts.controller.tick(resolved, self._cluster.snapshot, fence)
        if tick is None:
            return _LOOK_AGAIN_AFTER
        if any(each.grow_to is not None for each in tick.decision.actions):
            self._arrivals.scaled_up(began, hurried=parts.trigger.hurried)
        parts.reporter.decided(tick, filter(None, [parts.policy.finding]))
        self.metrics.tick_seconds.observe(time.monotonic() - began)
        self._follow_removals(tick)
        if self._observer:
            self._observer.observe_tick(tick, resolved)
        recheck_at = tick.decision.recheck_at
        return None if recheck_at is None else max(recheck_at - time.time(), 0)

    def _follow_removals(self, tick: Tick) -> None:
        self._being_removed = {
            name for group in tick.decision.plan.node_groups for name in group.remove_nodes
        }
        loads = filter(None, map(tick.inputs.cluster.loads.get, self._being_removed))
        self._draining_namespaces = {
            cls.namespace for load in loads for cls in load.classes if cls.role is Role.WORKLOAD
        }

    def _why_unable(self) -> list[str]:
        """The failures that keep the loop from acting. Normal start-up waits are not included."""
        election = self._parts.election
        failures = {
            "a watch is failing": self._cluster.error,
            "cannot take the Lease": "" if election.may_write() else election.problem,
            "no cloud group can be read": self._parts.clouds.outage() or self._discovery_error,
        }
        causes = [self._tick_error, *(f"{what}: {why}" for what, why in failures.items() if why)]
        return list(filter(None, causes))

    def _log_readiness(self) -> None:
        reasons, before = self.why_not_ready(), self._reasons_logged
        self._reasons_logged = reasons
        for reason in reasons:
            if reason not in before and reason != self._tick_error:
                log.info("not ready: %s", reason)
        if before and not reasons:
            log.info("ready")

    def _reload(self) -> None:
        policy = self._parts.policy
        interval = policy.settings.scan_interval
        if policy.reload():
            if policy.finding:
                log.error("%s", policy.finding.message)
            if policy.settings.scan_interval != interval:
                self._scheduler.reschedule_job(
                    "tick", trigger="interval", seconds=policy.settings.scan_interval
                )
            self._parts.trigger.fire()

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if self._observer:
            self._observer.observe_pod(old, new)
        if new is None or new.finished:
            if old and old.node in self._being_removed:
                self._parts.trigger.fire()
            return
        if old and old.uid != new.uid:
            old = None
        if not new.node:
            if old is None or old.cls != new.cls or _is_newly_refused(old, new):
                self._arrivals.pod_waits(new, is_new=old is None)
            return
        if old and not old.node and new.cls.role is Role.WORKLOAD and self._parts.reporter.last:
            self.metrics.pod_wait.observe(max(time.time() - new.created, 0))
        # The next eviction of a drain may be waiting for this pod to be ready, or for its budget.
        if new.ready and not (old and old.ready) and new.cls.namespace in self._draining_namespaces:
            self._parts.trigger.fire_when_idle()

    def _on_budget(self, budget: DisruptionBudget) -> None:
        if budget.namespace in self._draining_namespaces:
            self._parts.trigger.fire_when_idle()


def _is_newly_refused(old: Pod, new: Pod) -> bool:
    """Another scheduler's pod triggers a scale-up only once it is marked unschedulable."""
    return new.cls.scheduler != DEFAULT_SCHEDULER and old.refusal is None and new.refusal is not None


def finish_writes(parts: Components) -> None:
    """Releases the Lease only if no write is in flight; otherwise it expires after the process ends."""
    parts.executor.start_no_removals()
    if parts.writes.wait_until_idle(FINISH_WRITES_WITHIN):
        if parts.election.may_write():
            parts.history.flush()
            parts.events.send()
        parts.election.stop()
    else:
        log.warning("stopping with a write under way; the next leader will read what came of it")
