"""Headroom: which placeholder pods each group should have, at what priority, and room for them."""

from collections.abc import Mapping

from autoscaler.model import names
from autoscaler.model.decision import Placeholders
from autoscaler.model.frozen import FrozenMap
from autoscaler.model.plan import PlaceholderCount, Verdict
from autoscaler.model.pods import NodeRules, PodClass, Role
from autoscaler.model.resources import PODS, fits_within, sum_of
from autoscaler.model.selectors import PREFER_NO_SCHEDULE, NodeTerm, Selector, Toleration, selector_of
from autoscaler.planning.clusterstate.cluster import ClusterState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import Status
from autoscaler.planning.draft import Draft
from autoscaler.planning.placement.existing_nodes import place_on_upcoming_nodes
from autoscaler.planning.placement.placeholder_room import largest_reserve
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch, Purpose
from autoscaler.planning.proposals import consult
from autoscaler.planning.reasons import growth
from autoscaler.planning.scale_up.expander import Expander
from autoscaler.planning.scale_up.feedback.records import Feedback
from autoscaler.planning.scale_up.first_nodes import defer_guessed_nodes
from autoscaler.planning.scale_up.obstacles import describe_obstacle, why_no_node_is_added
from autoscaler.planning.scale_up.placeholder_priority import placeholder_priority
from autoscaler.planning.scale_up.trials import add_trial_nodes
from autoscaler.plugins import Reserve
from autoscaler.scheduling.rows import Tier


def plan_placeholders(expander: Expander, feedback: Feedback) -> list[Placeholders]:
    cluster_state = expander.placer.cluster_state
    deployments, running = [], None
    for group in cluster_state.groups:
        sizing = expander.draft[group].sizing
        if not (largest := largest_reserve(sizing.proposals)):
            continue
        policy, reserve = largest
        priority, is_safe = placeholder_priority(expander.draft, group, reserve)
        replicas = _replicas(expander.draft, group, reserve) if is_safe else 0
        sizing.placeholders = PlaceholderCount(replicas, priority)
        if not is_safe or group.restrictions.frozen:
            continue
        deployment = Placeholders(
            group=group.name,
            replicas=replicas,
            requests=FrozenMap(
                {r: amount for r, amount in reserve.requests.items() if amount > 0 and r != PODS}
            ),
            node_rules=_node_rules(cluster_state, group, reserve),
            priority=priority,
            priority_class=reserve.priority_class,
            image=reserve.image,
            namespace=reserve.namespace,
        )
        deployments.append(deployment)
        running = _running(cluster_state) if running is None else running
        _find_room(expander, feedback, group, policy, deployment, running.get(group.name, {}))
    return deployments


def _replicas(draft: Draft, group: NodeGroupState, reserve: Reserve) -> int:
    """Where pods will land is a forecast that placeholders sway, so none is deleted on a forecast."""
    cluster_state, wanted = draft.cluster_state, max(reserve.replicas, 0)
    cluster = cluster_state.inputs.cluster
    deployments = cluster.placeholder_deployments.values()
    if (
        present := max((each.replicas for each in deployments if each.group == group.name), default=0)
    ) <= wanted:
        return wanted
    drafts = (draft[each] for each in cluster_state.groups)
    moving = [info.demand for own in drafts for info in (*own.removing, *own.replacements.started)]
    moving += (pod.cls.requests for pod in cluster.pending.values() if pod.cls.role is Role.WORKLOAD)
    with draft.attempt():
        draft[group].add_demand(sum_of(moving))
        at_most = largest_reserve(consult(draft, group, draft[group].view()))
    return max(wanted, min(present, at_most[1].replicas if at_most else 0))


def _node_rules(cluster_state: ClusterState, own: NodeGroupState, reserve: Reserve) -> NodeRules:
    others = (group for group in cluster_state.groups if group.name in reserve.groups and group is not own)
    groups = [own, *others] if reserve.groups else [own]
    taints = {taint for group in groups if group.template for taint in group.template.shape.taints}
    taints -= {taint for group in groups if group.mismatch for taint in group.mismatch.taints}
    tolerations = tuple(
        Toleration(t.key, "Equal", t.value, t.effect)
        for t in sorted(taints)
        if t.effect != PREFER_NO_SCHEDULE
    )
    selectors = list(dict.fromkeys(map(_selector, groups)))
    if len(selectors) == 1 or not all(selectors):
        return NodeRules(min(selectors, key=len), None, tolerations)
    return NodeRules((), tuple(map(NodeTerm, selectors)), tolerations)


def _selector(group: NodeGroupState) -> Selector:
    labels = group.settings.node_selector
    if not labels and group.template:
        # Kubernetes' own labels describe machines, and change with them.
        labels = {k: v for k, v in group.template.shape.labels.items() if "kubernetes.io/" not in k}
    return selector_of(labels)


def _find_room(
    expander: Expander,
    feedback: Feedback,
    group: NodeGroupState,
    policy: str,
    deployment: Placeholders,
    running: Mapping[PodClass, int],
) -> None:
    placer = expander.placer
    cls = PodClass(
        namespace=deployment.namespace,
        requests=FrozenMap({**deployment.requests, PODS: 1}),
        labels=FrozenMap({names.PLACEHOLDER_LABEL: group.name}),
        role=Role.PLACEHOLDER,
        priority=deployment.priority,
        may_preempt=False,
        node_rules=deployment.node_rules,
    )
    missing = _creatable(placer.draft, group, deployment.replicas - _in_place(placer, running, cls))
    if missing <= 0:
        return
    placer.table.counter.introduce([cls])
    batch = PodBatch(cls, missing, Purpose.PLACEHOLDER)
    placer.commit(batch, placer.place(batch, missing, Tier.READY), Verdict.FITS_EXISTING)
    add_nodes_for_spare_room(expander, feedback, batch, policy)
    if batch.held:
        placer.draft[group].explain(policy, growth.no_room_for_placeholders(batch.unplaced, batch.held.why))
    elif batch.unplaced:
        obstacle = why_no_node_is_added(placer, batch)
        why = describe_obstacle(obstacle)
        placer.draft[group].explain(policy, growth.no_room_for_placeholders(batch.unplaced, why))
        is_too_big = group.template and not fits_within(cls.requests, group.node_room)
        if obstacle.verdict is Verdict.NO_GROUP_FITS and is_too_big:
            fix = "Lower the headroom's requests to what one node has left after its DaemonSets."
            placer.draft.report(
                "placeholder-too-big", f"a placeholder of {group.name} cannot run; {why}", fix, group
            )


def add_nodes_for_spare_room(expander: Expander, feedback: Feedback, batch: PodBatch, source: str) -> None:
    """For placeholders that fit no ready node. The policies are not asked."""
    placer = expander.placer
    place_on_upcoming_nodes(placer, [batch])
    without_room = batch.unplaced
    feedback.review([batch])
    expander.scale_up_for([batch])
    defer_guessed_nodes(placer, [batch])
    add_trial_nodes(expander, feedback, [batch], lambda _: True)
    feedback.note_growth([batch])
    feedback.report_batches([batch])
    for host, nodes in expander.keep_packed_nodes().items():
        placer.draft[host].explain(
            source, growth.room_for_placeholders(without_room, batch.cls.requests, nodes)
        )


def _is_for(group: NodeGroupState, cls: PodClass) -> bool:
    return cls.role is Role.PLACEHOLDER and cls.labels.get(names.PLACEHOLDER_LABEL) == group.name


def _running(cluster_state: ClusterState) -> dict[str | None, dict[PodClass, int]]:
    """The placeholders of each group, counted on the nodes that the cloud is not taking."""
    cluster = cluster_state.inputs.cluster
    going = {
        info.node.name
        for group in cluster_state.groups
        for info in group.node_infos
        if info.status in (Status.INTERRUPTED, Status.GONE)
    }
    going.update(info.node.name for info in cluster_state.unmanaged if info.status is Status.GONE)
    running: dict[str | None, dict[PodClass, int]] = {}
    for cls, hosts in cluster.bound.items():
        if cls.role is Role.PLACEHOLDER:
            count = sum(n for name, n in hosts.items() if name in cluster.nodes and name not in going)
            running.setdefault(cls.labels.get(names.PLACEHOLDER_LABEL), {})[cls] = count
    return running


def _in_place(placer: Placer, running: Mapping[PodClass, int], wanted: PodClass) -> int:
    """Those of another size are about to be replaced, so their room is free."""
    count = 0
    for cls, pods in running.items():
        if cls.requests == wanted.requests:
            count += pods - placer.preempted[cls]
        else:
            for row in {row for row, _ in placer.table.counter.whereabouts(cls)}:
                placer.table.add(cls, row, -placer.table.residents(row).get(cls, 0))
    return count


def _creatable(draft: Draft, group: NodeGroupState, missing: int) -> int:
    """No node is added for placeholders that the API server refuses to create."""
    cluster = draft.cluster_state.inputs.cluster
    for deployment in cluster.placeholder_deployments.values():
        if deployment.group == group.name and deployment.rejection:
            message = f"placeholders of {group.name} cannot be created: {deployment.rejection}"
            fix = f"Allow them in the namespace {deployment.namespace}, or set the headroom's namespace."
            draft.report("placeholder-rejected", message, fix, group)
            return min(missing, sum(_is_for(group, pod.cls) for pod in cluster.pending.values()))
    return missing
