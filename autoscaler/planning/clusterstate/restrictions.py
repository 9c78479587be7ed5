"""What forbids a group to grow or shrink: pauses, cooldowns, back-offs, stale data and failures."""

from collections.abc import Sequence

from msgspec.structs import replace

from autoscaler.model.cloud import CLOUD_STALE_AFTER
from autoscaler.model.findings import Finding
from autoscaler.model.nodes import Node, carries
from autoscaler.model.objects import Pause
from autoscaler.model.pause import pause_in_force
from autoscaler.planning.clusterstate.clock import Clock
from autoscaler.planning.clusterstate.node_group import NodeGroupState, Restrictions
from autoscaler.planning.clusterstate.node_info import READY, NodeInfo, Status
from autoscaler.planning.clusterstate.signals import signal_faults
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.reasons import Reason, restricted


class Restrictor:
    def __init__(
        self, inputs: Inputs, clock: Clock, groups: Sequence[NodeGroupState], unmanaged: Sequence[Node]
    ) -> None:
        self._inputs = inputs
        self._clock = clock
        self._unmanaged = unmanaged
        self.findings: list[Finding] = []
        self._unhealthy = self._check_cluster_health(groups)

    def restrict(
        self, group: NodeGroupState, freeze_dry_groups: bool, failed_policy: Reason | None
    ) -> NodeGroupState:
        inputs, settings = self._inputs, group.settings
        switches = inputs.cluster.pause_switches.values()
        pause = pause_in_force(switches, inputs.settings.paused, settings.paused, group=group.name)
        unreadable = self._check_cloud(group)
        frozen = None if group.cloud else unreadable
        if pause is Pause.ALL:
            frozen = restricted.PAUSED
        elif freeze_dry_groups and settings.dry_run:
            frozen = restricted.DRY_RUN
        stale = unreadable or self._why_stale(group)
        halt = frozen or self._unhealthy or self._check_instances(group)
        policy_fault = self._check_policies(group, failed_policy)
        restrictions = Restrictions(
            frozen=frozen,
            scale_up_blocked=halt or (stale if self._is_read_too_old(group) else self._check_scale_up(group)),
            scale_down_blocked=halt or _why_scale_down_is_blocked(group, pause) or policy_fault,
            stale=stale,
            policy_fault=policy_fault,
        )
        return group if restrictions == group.restrictions else replace(group, restrictions=restrictions)

    def _check_cluster_health(self, groups: Sequence[NodeGroupState]) -> Reason | None:
        settings = self._inputs.settings
        nodes = unready = 0
        for group in groups:
            nodes += len(group.node_infos)
            for info in [each for each in group.node_infos if each.status is not READY]:
                if not info.node.ready and _is_failed_launch(info, group):
                    nodes -= 1
                elif info.status is Status.UNREADY or (
                    info.status is Status.REMOVING and not info.node.ready
                ):
                    unready += 1
        if unready <= settings.max_unready_nodes or 100 * unready <= settings.max_unready_percent * nodes:
            return None
        why = restricted.cluster_unhealthy(unready, nodes)
        fix = (
            "Find what the nodes have in common, such as the network or the image. Scaling resumes by itself."
        )
        self.findings.append(Finding(why.code, f"{why}, so no node is added or removed", fix))
        return why

    def _check_cloud(self, group: NodeGroupState) -> Reason | None:
        if not (error := self._inputs.cloud.errors.get(group.name)):
            return None
        why = restricted.cloud_unreadable(error)
        fix = "Check the group's provider block, and the autoscaler's cloud credentials and permissions."
        self.findings.append(Finding(why.code, f"{group.name}: {error}", fix, group.name))
        return why

    def _check_instances(self, group: NodeGroupState) -> Reason | None:
        """Instances that match no node may be another cluster's, and busy."""
        if not group.upcoming.overdue:
            return None
        selector = group.settings.node_selector
        lacks_provider_id = any(not node.provider_id and carries(node, selector) for node in self._unmanaged)
        if not lacks_provider_id and (group.node_infos or _are_our_own_failures(group)):
            return None
        why = restricted.unmatched_instances(len(group.upcoming.overdue))
        fix = (
            "Check that the cloud group is this cluster's, and that its nodes join with spec.providerID set."
        )
        self.findings.append(Finding(why.code, f"{group.name} is left alone: {why}", fix, group.name))
        return why

    def _check_policies(self, group: NodeGroupState, failure: Reason | None) -> Reason | None:
        faults = list(signal_faults(self._inputs, group.settings))
        if failure:
            faults.append((failure, "Mend the plug-in, or take it out of the group's policies."))
        self.findings += [
            Finding(why.code, f"nothing is removed from {group.name}: {why}", fix, group.name)
            for why, fix in faults
            if fix
        ]
        return faults[0][0] if faults else None

    def _check_scale_up(self, group: NodeGroupState) -> Reason | None:
        upcoming = group.upcoming
        if group.cloud and group.cloud.cannot_grow:
            return restricted.cloud_refuses(group.cloud.cannot_grow)
        if (backoff := upcoming.backoff) and self._clock.set_timer(backoff.until).is_running:
            return restricted.backed_off(backoff)
        if failed := upcoming.given_up + len(upcoming.failed):
            return restricted.not_launched(failed)
        if (last := group.saved.last_scale_up) is not None:
            until = last + group.settings.cooldowns.scale_up
            if until > last and self._clock.set_timer(until).is_running:
                return restricted.scale_up_cooldown(until)
        return None

    def _why_stale(self, group: NodeGroupState) -> Reason | None:
        if self._is_read_too_old(group):
            return restricted.CLOUD_READ_TOO_OLD
        return restricted.cluster_stale(cause) if (cause := self._inputs.cluster.stale) else None

    def _is_read_too_old(self, group: NodeGroupState) -> bool:
        return group.cloud is not None and self._clock.now - group.cloud.read_at > CLOUD_STALE_AFTER


def _why_scale_down_is_blocked(group: NodeGroupState, pause: Pause) -> Reason | None:
    if pause is Pause.REMOVALS:
        return restricted.REMOVALS_PAUSED
    if group.cloud and group.cloud.replacing:
        return restricted.CLOUD_IS_REPLACING
    if group.cloud and group.cloud.cannot_shrink:
        return restricted.cloud_refuses(group.cloud.cannot_shrink)
    return None


def _is_failed_launch(node_info: NodeInfo, group: NodeGroupState) -> bool:
    """A node that we added and that was never Ready is its group's trouble, and the back-off covers it."""
    node = node_info.node
    was_never_ready = node.ready_changed < node.created + group.settings.boot_timeout
    return was_never_ready and group.saved.last_scale_up is not None and not node_info.load.workload


def _are_our_own_failures(group: NodeGroupState) -> bool:
    """This very cloud group has had nodes here, and we asked for each overdue instance."""
    is_proven = group.saved.has_had_nodes == group.settings.address.identity
    return (
        is_proven and {each.id for each in group.upcoming.overdue} <= group.upcoming.own_instances.ours.keys()
    )
