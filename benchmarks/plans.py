"""One decision, from inputs that are already in memory."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from autoscaler.model.plan import Plan, Verdict
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.planner import decide
from autoscaler.settings.values import GroupRules
from benchmarks import peers
from benchmarks.cluster import Cluster
from benchmarks.measuring import Benchmark, Figure, Trial, expect, peak_allocation, timed
from benchmarks.production import production, with_burst, with_unlike_pods
from benchmarks.shaped_cluster import ShapedCluster
from benchmarks.shapes import SHAPES

_PLACED = {Verdict.FITS_EXISTING, Verdict.AWAITS_NODE, Verdict.SCALE_UP}


def bought(plan: Plan) -> dict[str, int]:
    return {group.name: max(group.target_size - group.current_size, 0) for group in plan.node_groups}


def _removed(plan: Plan) -> list[str]:
    return [node for group in plan.node_groups for node in group.remove_nodes]


def check_placed(inputs: Inputs, plan: Plan) -> str:
    verdicts = Counter(pod.verdict for pod in plan.pending_pods)
    expect("pods without a place", {str(v): n for v, n in verdicts.items() if v not in _PLACED}, {})
    expect("pods placed", verdicts.total(), len(inputs.cluster.pending))
    nodes, groups = bought(plan), inputs.settings.node_groups
    for resource in ("cpu", "memory", "pods"):
        needed = sum(
            inputs.cluster.pending[f"{pod.namespace}/{pod.name}"].cls.requests[resource]
            for pod in plan.pending_pods
            if pod.verdict is Verdict.SCALE_UP
        )
        room = sum(nodes[group.name] * group.template.allocatable[resource] for group in groups)
        expect(f"{resource} that the new nodes lack", max(needed - room, 0), 0)
    on_new = f"{verdicts[Verdict.SCALE_UP]:,} on {sum(nodes.values()):,} new nodes"
    return f"all {verdicts.total():,} placed, {on_new}"


def _check_quiet(inputs: Inputs, plan: Plan) -> str:
    timers = {n: since for group in inputs.state.groups.values() for n, since in group.unneeded_since.items()}
    wait = inputs.settings.node_groups[0].scale_down.unneeded_for
    due = {node for node, since in timers.items() if since + wait <= inputs.now}
    removed = set(_removed(plan))
    expect("nodes bought", sum(bought(plan).values()), 0)
    expect("nodes removed before their time", removed - due, set())
    # A handful of due nodes may all be held by Jobs and budgets.
    expect("some node is removed", bool(removed) or len(due) < 10, True)
    return f"{len(timers):,} underused, {len(due):,} due, {len(removed):,} removed"


def _check_uniform(inputs: Inputs, plan: Plan) -> str:
    expect("nodes bought", sum(bought(plan).values()), len(inputs.cluster.pending) // 50)
    return check_placed(inputs, plan)


def _check_shrunk(inputs: Inputs, plan: Plan) -> str:
    expect("nodes removed", len(_removed(plan)), len(inputs.cluster.nodes) * 3 // 5)
    return f"{len(_removed(plan)):,} removed"


def _check_diverse(inputs: Inputs, plan: Plan) -> str:
    loners = sum(bool(pod.cls.anti_affinity) for pod in inputs.cluster.pending.values())
    expect("pods with anti-affinity that share a node", max(loners - sum(bought(plan).values()), 0), 0)
    return check_placed(inputs, plan)


def _measure(build: Callable[[float], Cluster], check: Callable[[Inputs, Plan], str], trial: Trial) -> Figure:
    inputs = build(trial.scale).inputs()
    work = partial(decide, inputs)
    decision, times = timed(work, trial)
    return times.figure(check(inputs, decision.plan), peak_allocation(work) if trial.memory else None)


def tightest(build: Callable[[float], Cluster], scale: float) -> Cluster:
    cluster = build(scale)
    # A commit that `--beside` names may have no other packing, and no key for it.
    if hasattr(GroupRules(), "packing"):
        cluster.defaults |= {"scaleUp": {"packing": "tightest"}}
    return cluster


def _with_every_feature(build: Callable[[float], Cluster], scale: float) -> Cluster:
    cluster = build(scale)
    cluster.switches = {"consolidation": {}, "provisioningRequests": True, "capacityBuffers": True}
    cluster.switches |= {"prices": {"source": "estimate"}, "ignorePriorityBelow": -10}
    scale_down = dict.fromkeys(
        ("evictExpendable", "evictDaemonSets", "evictDevicePods", "deletionCost"), True
    )
    rules = [
        {"match": {"namespace": "product-1"}, "evict": "never"},
        {"match": {"ownerKind": "Job"}, "evict": "allow"},
    ]
    cluster.defaults = {
        "replaceDrifted": True,
        "scaleDown": scale_down | {"scratchVolumes": ["*"], "pods": rules},
    }
    return cluster


def _measure_shape(shape: Callable[[ShapedCluster], None], trial: Trial) -> Figure:
    shape(cluster := ShapedCluster(trial.scale))
    work = partial(decide, inputs := cluster.inputs())
    decision, times = timed(work, trial)
    plan = decision.plan
    expect("verdicts", {pod.verdict.value for pod in plan.pending_pods}, cluster.expected)
    expect("pods with a verdict", len(plan.pending_pods), len(inputs.cluster.pending))
    timers = sum(len(group.unneeded_since) for group in decision.state.groups.values())
    result = (
        f"{len(plan.pending_pods):,} verdicts, {sum(bought(plan).values()):,} new nodes, {timers:,} unneeded"
    )
    return times.figure(result, peak_allocation(work) if trial.memory else None)


BENCHMARKS = (
    Benchmark(
        "quiet",
        "One plan: 5,000 nodes, 150,000 pods, 50 groups, nothing pending",
        partial(_measure, production, _check_quiet),
        target=0.25,
    ),
    Benchmark(
        "burst",
        "The same with 10,000 pending pods, four fifths with spread or affinity, packed tightest",
        partial(_measure, partial(tightest, with_burst), check_placed),
        target=1,
    ),
    Benchmark(
        "quiet-all",
        "`quiet` with consolidation and every other feature on",
        partial(_measure, partial(_with_every_feature, production), _check_quiet),
    ),
    Benchmark(
        "burst-all",
        "`burst` with the margin and every other feature on",
        partial(_measure, partial(_with_every_feature, with_burst), check_placed),
    ),
    Benchmark(
        "ca-up",
        "Cluster Autoscaler's scale-up: 50,000 pending pods",
        partial(_measure, peers.uniform_burst, _check_uniform),
        target=1,
    ),
    Benchmark(
        "ca-down",
        "Cluster Autoscaler's scale-down: 2,000 nodes at 40%",
        partial(_measure, peers.two_fifths_full, _check_shrunk),
        target=1,
    ),
    Benchmark(
        "karpenter",
        "Karpenter's mix: 20,000 pods, 20 groups, 3 zones",
        partial(_measure, peers.diverse_pods, _check_diverse),
        target=2,
    ),
    Benchmark(
        "unlike",
        "No two pods alike: 10,000 pending on 5,000 nodes",
        partial(_measure, with_unlike_pods, check_placed),
        target=3,
    ),
    *(Benchmark(name, work, partial(_measure_shape, shape)) for name, (work, shape) in SHAPES.items()),
)
