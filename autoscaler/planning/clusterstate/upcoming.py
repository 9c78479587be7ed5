"""Instances that a group has asked for and that are not nodes yet: which are expected, and which failed."""

from collections.abc import Sequence

from msgspec import Struct

from autoscaler.model.cloud import CloudGroup, FailureKind, Growth, Instance, InstanceState, LaunchFailure
from autoscaler.model.durations import format_duration
from autoscaler.model.state import Backoff, GroupState, OwnInstances
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_info import UNREADY, NodeInfo
from autoscaler.planning.clusterstate.own_instances import track_own_instances

_FIRST_BACKOFF = 300.0
_FIRST_BACKOFF_AFTER_REFUSAL = 30.0
_LONGEST_BACKOFF = 1800.0
_FORGET_BACKOFF_AFTER = 3 * 3600.0
_CLOCK_SKEW = 60.0
_COUNTED = (InstanceState.RUNNING, InstanceState.STARTING)

Failure = tuple[float, str]  # when, and the words that the back-off stores


class UpcomingNodes(Struct, frozen=True, kw_only=True):
    own_instances: OwnInstances
    backoff: Backoff | None
    unlaunched: int = 0  # asked for, and still expected
    booting: Sequence[Instance] = ()  # launched, and not yet registered
    given_up: int = 0  # asked for, and no longer expected
    failed: Sequence[Instance] = ()  # listed, but could not be created
    overdue: Sequence[Instance] = ()  # running, and never registered
    unfilled_since: float | None = None
    unregistered_since: dict[str, float] = {}

    @property
    def expected(self) -> int:
        return self.unlaunched + len(self.booting)


def track_upcoming(
    cloud: CloudGroup | None,
    growth: Growth | None,
    node_infos: Sequence[NodeInfo],
    saved: GroupState,
    boot_timeout: float,
    can_judge: bool,
    clock: Clock,
) -> UpcomingNodes:
    """`can_judge` is false on a stale view, where a node may have joined unseen."""
    backoff = saved.backoff
    if backoff and clock.set_timer(backoff.until + _FORGET_BACKOFF_AFTER).has_expired:
        backoff = None
    if cloud is None:
        return UpcomingNodes(own_instances=saved.purchases, backoff=backoff)
    counted = [instance for instance in cloud.instances if instance.state in _COUNTED]
    registered = {node_info.instance.id for node_info in node_infos if node_info.instance}
    unregistered = [instance for instance in counted if instance.id not in registered]
    first_listed = saved.purchases.ours | saved.unregistered_since
    since = {instance.id: first_listed.get(instance.id, clock.now) for instance in unregistered}
    booting, failed, overdue, failures = _sort_unregistered(
        unregistered, since, boot_timeout if can_judge else None, clock
    )

    unfilled = max(cloud.size - len(counted), 0)
    made_progress = unfilled < saved.unfilled or saved.unfilled_since is None
    unfilled_since = None if not unfilled else clock.now if made_progress else saved.unfilled_since
    refusals = _failures_to_launch(cloud, unfilled_since, saved, boot_timeout, clock)
    given_up = unfilled if refusals else 0

    failures += refusals
    failures += [
        (node_info.node.created + boot_timeout, f"the node {node_info.node.name} did not become ready")
        for node_info in node_infos
        if node_info.status is UNREADY and _never_started(node_info, boot_timeout, clock.now)
    ]
    # A failure from before the last back-off ended has been counted already.
    if failures and (not backoff or max(failures)[0] >= backoff.until):
        # A request that never got through may be a passing fault, and costs nothing to send again.
        was_refused = cloud.failure and cloud.failure.kind is FailureKind.OTHER and not given_up
        first = _FIRST_BACKOFF_AFTER_REFUSAL if was_refused else _FIRST_BACKOFF
        backoff = Backoff.after(backoff, clock.now, max(failures)[1], first, _LONGEST_BACKOFF)
    return UpcomingNodes(
        own_instances=track_own_instances(cloud, growth, registered, since, unfilled, saved, clock.now),
        backoff=backoff,
        unlaunched=unfilled - given_up,
        booting=booting,
        given_up=given_up,
        failed=failed,
        overdue=overdue,
        unfilled_since=unfilled_since,
        unregistered_since=since,
    )


def _sort_unregistered(
    unregistered: list[Instance], since: dict[str, float], boot_timeout: float | None, clock: Clock
) -> tuple[list[Instance], list[Instance], list[Instance], list[Failure]]:
    booting, failed, overdue, failures = [], [], [], []
    for instance in unregistered:
        if instance.failure:
            failed.append(instance)
            failures.append((since[instance.id], _describe(instance.failure)))
        elif (
            boot_timeout is not None and clock.set_timer(due := since[instance.id] + boot_timeout).has_expired
        ):
            overdue.append(instance)
            failures.append(
                (due, f"the instance {instance.id} did not register in {format_duration(boot_timeout)}")
            )
        else:
            booting.append(instance)
    return booting, failed, overdue, failures


def _failures_to_launch(
    cloud: CloudGroup, unfilled_since: float | None, saved: GroupState, boot_timeout: float, clock: Clock
) -> list[Failure]:
    failures = []
    if cloud.failure:
        at = clock.now if cloud.failure.at is None else cloud.failure.at
        asked_at = clock.now - boot_timeout if saved.last_scale_up is None else saved.last_scale_up
        if at >= asked_at - _CLOCK_SKEW and (unfilled_since is not None or at > clock.now - _FIRST_BACKOFF):
            failures.append((at, _describe(cloud.failure)))
    if unfilled_since is not None and clock.set_timer(due := unfilled_since + boot_timeout).has_expired:
        failures.append((due, f"nothing was launched in {format_duration(boot_timeout)}"))
    return failures


def _never_started(node_info: NodeInfo, boot_timeout: float, now: float) -> bool:
    return now < node_info.node.created + 2 * boot_timeout and not node_info.load.workload


def _describe(failure: LaunchFailure) -> str:
    return f"a launch failed ({failure.kind}): {failure.message}"
