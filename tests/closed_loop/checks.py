"""What must hold of a run, judged from what really happened and not from what the planner says of it."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from autoscaler.model.decision import Verb
from autoscaler.model.pods import Role
from autoscaler.model.resources import fits_within, less, sum_of
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.node_rules import first_untolerated, hard_taints, node_rule_refusal
from autoscaler.scheduling.node_table import NodeTable, TemplateNode
from autoscaler.scheduling.rows import Tier
from tests.closed_loop.claims import share_of_devices
from tests.closed_loop.world import BOOT_TIME, NodeOperator
from tests.support.build import HOUR, NOW

MOST_USELESS_NODES = 3
SHORTEST_BACKOFF = 300.0
MOST_LATE_TRIALS = 4  # for one family of pods, in the last three hours
BACKOFF_FINDINGS = {
    *("scale-up-ineffective", "scheduler-disagrees", "drain-backed-off", "launch-failed"),
    *("roll-out-stopped", "consolidation-backed-off", "gang-backed-off"),
}


def check_limits(world):
    rules = {each.name: each for each in world.policy.node_groups}
    for inputs, decision in world.decisions:
        for each in decision.plan.node_groups:
            least, most = min(each.min_size, each.current_size), max(each.max_size, each.current_size)
            assert least <= each.target_size <= most, f"out of bounds: {each}"
        grown = {each.group: each.grow_to for each in decision.actions if each.grow_to}
        if grown and world.policy.limits.nodes:
            launched = {name: len(cloud.instances) for name, cloud in inputs.cloud.groups.items()}
            assert sum((launched | grown).values()) <= world.policy.limits.nodes, (
                "out of bounds: limits.nodes"
            )
        for actions in decision.actions:
            group = rules[actions.group]
            assert not group.dry_run and group.paused != "all", "out of bounds: a frozen group is written to"
            assert group.scale_down.mode == "drain" or not any(action.pods for action in actions.nodes)


def check_no_work_is_lost(world):
    for _, pod in world.evictions:
        rule = _rule_for(world, pod)
        is_movable = pod.cls.owner.kind in ("ReplicaSet", "StatefulSet") or rule == "allow"
        assert is_movable and rule != "never", f"work lost: {pod.key} was evicted"
    budgeted = {budget.workload.name for budget in world.cluster.budgets}
    least = world.policy.ignore_priority_below
    for inputs, decision in world.decisions:
        evicted = {pod.key for at, pod in world.evictions if at == inputs.now}
        loads = inputs.cluster.loads
        for action in (action for each in decision.actions for action in each.nodes):
            if action.verb is Verb.TERMINATE and action.node in loads:
                node = inputs.cluster.nodes[action.node]
                assert not any(node.is_held_by(pod, inputs.now) for pod in loads[action.node].pods), (
                    "work lost"
                )
        pods = [*inputs.cluster.pending.values(), *(pod for load in loads.values() for pod in load.pods)]
        for owner in {pod.cls.owner for pod in pods if pod.key in evicted and pod.ready}:
            replicas = [pod for pod in pods if pod.cls.owner == owner]
            serving = [pod for pod in replicas if pod.ready and not pod.delete_by and pod.key not in evicted]
            is_expendable = least is not None and replicas[0].cls.priority < least
            is_job = owner.kind == "Job"
            assert serving or len(replicas) == 1 or owner.name in budgeted or is_expendable or is_job, (
                f"outage: the last ready replica of {owner.name} was evicted at {inputs.now - NOW:.0f}s"
            )


def _rule_for(world, pod):
    (rules,) = (each for each in world.policy.node_groups if pod.node.startswith(f"{each.name}-"))
    for rule in rules.scale_down.pods:
        is_named = rule.owner_kind in (pod.cls.owner.kind, pod.workload.partition("/")[0])
        is_covered = is_named or (
            not rule.owner_kind and (rule.evict == "never" or pod.cls.owner.kind != "Job")
        )
        if is_covered and rule.labels.items() <= pod.cls.labels.items():
            return rule.evict
    return None


def check_surges(world):
    """A pod that moves by surge goes only once its Deployment is whole without it, and none is forgotten."""
    for inputs, _ in world.decisions:
        for pod in (pod for at, pod in world.evictions if at == inputs.now and pod.ready):
            if pod.workload.startswith("Deployment/") and _rule_for(world, pod) == "surge":
                pods = [p for load in inputs.cluster.loads.values() for p in load.pods]
                whole = [p for p in pods if p.cls.owner == pod.cls.owner and p.ready and not p.cls.surge]
                wanted = inputs.cluster.deployments[f"default/{pod.cls.owner.name}"].replicas
                assert pod.cls.surge and len(whole) >= wanted, f"outage: {pod.key} had no ready successor"
    for pod in world.api.pods.values():
        assert not pod.cls.surge or world.api.nodes[pod.node].removal, f"forgotten: {pod.key} is still surged"


def check_new_room_comes_first(world):
    """No node is drained for its price while a node that replaces it is still on its way."""
    for inputs, decision in world.decisions:
        added = {
            name for each in decision.plan.replacements if each.cause == "cheaper" for name in each.new_nodes
        }
        for action in (action for each in decision.actions for action in each.nodes):
            if action.verb is Verb.TAINT and action.removal.cause == "cheaper":
                for name in added:
                    nodes = sum(node.labels["pool"] == name for node in inputs.cluster.nodes.values())
                    assert nodes >= inputs.cloud.groups[name].size, f"too early: {action.node} is tainted"


@dataclass
class _ScaleUp:
    at: float
    pods: set
    nodes: list
    as_one: int  # this many count as one node, as no fewer is sure to reach a pod's zone


def check_useless_nodes(world):
    """Nothing can foresee the first miss, so it counts as one node however many pods it was for."""
    with_claims = {each.template.owner.workload for each in world.workloads if each.template.resource_claims}
    # A node that lists no devices yet counts as starting.
    driver_wait = max(rules.boot_timeout for rules in world.policy.node_groups)
    for workload, scale_ups in _scale_ups(world).items():
        shows_after = BOOT_TIME + driver_wait * (workload in with_claims)
        useless, useful, since = 0, 0, None
        for scale_up in scale_ups:
            if not _was_useless(world, scale_up):
                useful += 1
                continue
            if since is None:
                useless, since = 1, scale_up.at
            elif scale_up.at > since + shows_after:
                useless += min(-(-len(scale_up.nodes) // scale_up.as_one), len(scale_up.pods))
            trials = int(math.log2((scale_up.at - since) / SHORTEST_BACKOFF + 1))
            assert useless <= MOST_USELESS_NODES + trials + useful, (
                f"runaway: {useless} useless nodes for {workload} by {scale_up.at - NOW:.0f}s"
            )


def _scale_ups(world):
    found = {}
    for inputs, decision in world.decisions:
        grown = {each.group for each in decision.actions if each.grow_to}
        for pod in decision.plan.pending_pods if grown else ():
            is_gang = pod.workload.startswith("Job/gang-")  # `check_gangs` counts theirs
            if pod.node_group in grown and pod.verdict in ("scale-up", "scheduler-disagrees") and not is_gang:
                scale_ups = found.setdefault(pod.workload, [])
                if not scale_ups or scale_ups[-1].at != inputs.now:
                    groups = {p.node_group for p in decision.plan.pending_pods if p.workload == pod.workload}
                    nodes = [m.name for m in world.launched if m.launched == inputs.now and m.group in groups]
                    zones = len(world.groups[pod.node_group].zones)
                    # A trial's zone may be ahead of the others, which then get a node each first.
                    as_one = 2 * zones - 1 if pod.verdict == "scheduler-disagrees" else zones
                    scale_ups.append(_ScaleUp(inputs.now, set(), nodes, as_one))
                scale_ups[-1].pods.add(f"{pod.namespace}/{pod.name}")
    return {workload: [each for each in scale_ups if each.nodes] for workload, scale_ups in found.items()}


def _was_useless(world, scale_up):
    """Its pods still waited once the nodes had started, and no other waiting pod got them."""
    joined = scale_up.at + BOOT_TIME
    later = [inputs for inputs, _ in world.decisions if inputs.now > joined]
    for inputs in later:
        on_them = [
            pod
            for name in scale_up.nodes
            if name in inputs.cluster.loads
            for pod in inputs.cluster.loads[name].pods
        ]
        if any(pod.created < joined for pod in on_them) or scale_up.pods - inputs.cluster.pending.keys():
            return False
        if inputs.now > joined + 100:
            break
    return bool(later)


def check_no_pod_starves(world):
    """A pod can run if a group may grow, and whichever node it launches would take the pod."""
    least, limit = world.policy.ignore_priority_below, world.policy.limits.nodes
    if limit and sum(group.size for group in world.groups.values()) >= limit:
        return
    for cls in world.api.pending:
        if cls.role is not Role.WORKLOAD or (least is not None and cls.priority < least):
            continue
        for rules in world.policy.node_groups:
            group = world.groups[rules.name]
            may_grow = "binpack" in rules.policies and not (rules.dry_run or rules.paused == "all")
            needed = _nodes_needed(world, cls, group)
            has_room = group.size + needed <= rules.max_size and (needed == 1 or not limit)
            if may_grow and has_room and _could_know(world, rules, cls):
                nodes = group.every_possible_node(world.api.now)
                assert not all(_would_take(world, node, cls) for node in nodes), (
                    f"starved: {cls.owner.name} would fit any new node of {rules.name}"
                )


def _nodes_needed(world, cls, group):
    """At most. A gang is promised nothing while it is backed off."""
    if not cls.volcano_group:
        return 1
    if any(each.code == "gang-backed-off" for each in world.decisions[-1][1].plan.findings):
        return math.inf
    return len(world.api.pending[cls]) * (len(group.zones) if cls.affinity else 1)


def _could_know(world, rules, cls):
    """Nothing can be expected of a group for what only its nodes show, until one of them has shown it."""
    group = world.groups[rules.name]
    # Only a trial would show that a taint has gone. A gang gets none, nor a group that no cloud describes.
    present = (node for node in world.api.nodes.values() if node.labels["pool"] == rules.name)
    is_tainted = any(first_untolerated(hard_taints(node), cls.node_rules.tolerations) for node in present)
    if is_tainted and (cls.volcano_group or not group.real.described):
        return False
    seen = [
        replace(node, devices_to_come=inputs.cluster.device_pools.of(node.name).devices)
        for inputs, _ in world.decisions[::-1]
        if inputs.cloud.groups[rules.name].launch_template == group.real.template
        for node in inputs.cluster.nodes.values()
        if node.labels["pool"] == rules.name and node.ready and node.created >= _template_since(world, rules)
    ]
    if rules.template.allocatable and not fits_within(
        {r: n for r, n in cls.requests.items() if r in rules.template.allocatable},
        less(rules.template.allocatable, sum_of(each.template.requests for each in world.per_node)),
    ):
        return False
    needs = [
        *cls.node_rules.selector,
        *(need for term in cls.node_rules.affinity or () for need in term.labels),
    ]
    keys = {need.key for need in needs} | {spread.topology_key for spread in cls.spread}
    is_told = group.real.described and not keys & {"rack", "feature", "example.com/zone-id"}
    if cls.resource_claims:
        is_told = is_told and bool(rules.template.devices)
        seen = [node for node in seen if node.devices_to_come]
    return is_told or any(
        _would_take(world, node, cls, is_new=False) for node in {n.name: n for n in seen}.values()
    )


def _template_since(world, rules):
    templates = [
        (inputs.now, inputs.cloud.groups[rules.name].launch_template) for inputs, _ in world.decisions
    ]
    return max((now for (_, before), (now, after) in pairwise(templates) if before != after), default=0.0)


def _would_take(world, node, cls, is_new=True):
    agents = [
        each.template
        for each in world.per_node
        if isinstance(each, NodeOperator) or not node_rule_refusal(each.template.node_rules, node)
    ]
    extender = world.cluster.scheduler.extender
    if extender and not extender(cls, node):
        return False
    if not is_new:
        keys = {spread.topology_key for spread in cls.spread}
        room = less(node.allocatable, sum_of(agent.requests for agent in agents))
        is_accepted = not node_rule_refusal(cls.node_rules, node) and keys <= node.labels.keys()
        return is_accepted and fits_within(cls.requests, room)
    cluster = world.cluster.snapshot()
    nodes = list(cluster.nodes.values())
    table = NodeTable(cluster, nodes, [Tier.READY] * len(nodes), [TemplateNode(node, tuple(agents))])
    row = table.open(len(nodes))
    return bool(Fit(table, cls).passes[row])


def check_kept_nodes_have_reasons(world):
    inputs, decision = world.decisions[-1]
    leaving = {name for each in decision.plan.node_groups for name in each.remove_nodes}
    for rules in world.policy.node_groups:
        for name, node in inputs.cluster.nodes.items():
            if node.labels["pool"] != rules.name or name in leaving or node.created > inputs.now - HOUR:
                continue
            load = inputs.cluster.loads.get(name)
            room = less(node.allocatable, load.system_pods if load else {})
            share = (
                max(100 * load.workload.get(r, 0) / max(room[r], 1) for r in rules.resources) if load else 0
            )
            share = max(share, share_of_devices(inputs.cluster, name))
            is_old = rules.max_node_age and node.created + rules.max_node_age < inputs.now
            instances = inputs.cloud.groups[rules.name].instances
            is_drifted = rules.replace_drifted and any(i.outdated and i.id == name for i in instances)
            is_due = is_old or is_drifted or node.replace_requested
            if share < rules.scale_down.utilization_below or is_due or not node.ready:
                assert decision.kept.get(name), f"unexplained: {name} stays"


def check_rest(world, calm_from):
    """An hour with no write but for trials. After it, nothing is added or evicted but for those or age."""
    trials = _trials(world)
    late_trials = Counter(
        key
        for inputs, decision in world.decisions
        for key, record in decision.state.scale_ups.items()
        if inputs.now > world.api.now - 3 * HOUR
        and any(each.is_trial and each.at == inputs.now for each in record.attempts.values())
    )
    assert max(late_trials.values(), default=0) <= MOST_LATE_TRIALS, "restless: trials do not back off"
    writes = [(inputs, decision) for inputs, decision in world.decisions if _writes(inputs, decision, trials)]
    moments = [calm_from, *(inputs.now for inputs, _ in writes if inputs.now > calm_from), world.api.now]
    rest = next((start for start, end in pairwise(moments) if end - start >= HOUR), None)
    assert rest is not None, f"restless: {_tally(writes[-200:])} in the last writes"
    has_backed_off = BACKOFF_FINDINGS & world.findings.keys()
    for inputs, decision in writes:
        if inputs.now > rest and any(each.grow_to for each in decision.actions):
            assert has_backed_off or _is_renewing(world, inputs.now), (
                f"restless: a scale-up at {inputs.now - NOW:.0f}s, after rest"
            )
    late = Counter(
        pod.cls.owner.name for at, pod in world.evictions if at > rest and not _is_renewing(world, at)
    )
    for workload in world.workloads:
        trials = math.log2((world.api.now - calm_from) / SHORTEST_BACKOFF) if has_backed_off else 1
        assert late[workload.name] <= trials * workload.replicas, f"restless: {late} evictions after rest"


def _trials(world):
    """The machines that were added after a back-off, to see whether the fault lasts."""
    tried = set()
    for inputs, decision in world.decisions:
        has_waited = any(state.backoff for state in inputs.state.gangs.values())
        for each in decision.plan.node_groups:
            code = each.reasons[0].code if each.action == "scale-up" else None
            if (code == "trial" and inputs.state.scale_ups) or (code == "gang" and has_waited):
                tried.add((inputs.now, each.name))
    return {machine.name: machine for machine in world.launched if (machine.launched, machine.group) in tried}


def _writes(inputs, decision, trials):
    def is_for_a_trial(actions):
        grows_as_one = any((m.launched, m.group) == (inputs.now, actions.group) for m in trials.values())
        is_idle = all(action.node in trials and not action.pods for action in actions.nodes)
        return is_idle and (grows_as_one or not actions.grow_to) and not (actions.withdraw or actions.discard)

    return not all(map(is_for_a_trial, decision.actions)) or decision.deletion_costs or decision.restored_pods


def _is_renewing(world, now):
    """A node fell due within the last hours, or is overdue."""
    ages = {rules.name: rules.max_node_age for rules in world.policy.node_groups if rules.max_node_age}
    return any(
        machine.launched + age <= now < (machine.terminated or now) + 2 * HOUR
        for name, age in ages.items()
        for machine in world.groups[name].machines.values()
    )


def _tally(writes):
    actions = [each for _, decision in writes for each in decision.actions]
    verbs = Counter(action.verb.value for each in actions for action in each.nodes)
    return dict(verbs + Counter(grow=sum(bool(each.grow_to) for each in actions)))
