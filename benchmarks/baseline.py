"""The planner against plain first-fit-decreasing, which knows only requests, labels and taints."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from autoscaler.model.pods import NodeRules
from autoscaler.model.resources import CPU, MEMORY, PODS, Resources, less, sum_of
from autoscaler.model.selectors import Labels, Taint, selects
from autoscaler.model.snapshot import NO_LOAD
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.planner import decide
from benchmarks import peers
from benchmarks.cluster import Cluster
from benchmarks.measuring import Benchmark, Figure, Trial, timed
from benchmarks.plans import bought, check_placed, tightest
from benchmarks.production import with_unlike_pods
from benchmarks.workloads import Rule


@dataclass(slots=True)
class _Bin:
    cpu: int
    memory: int
    pods: int
    labels: Labels
    taints: tuple[Taint, ...]

    @classmethod
    def of(cls, allocatable: Resources, used: Resources, labels: Labels, taints: tuple[Taint, ...]) -> "_Bin":
        free = less(allocatable, used)
        return cls(free[CPU], free[MEMORY], free[PODS], labels, taints)

    def admits(self, rules: NodeRules) -> bool:
        return selects(rules.selector, self.labels) and all(
            any(each.tolerates(taint) for each in rules.tolerations) for taint in self.taints
        )


def first_fit_decreasing(inputs: Inputs) -> Counter[str]:
    """The nodes to buy, by group. A pod that fits no node opens one with the lowest price per CPU."""
    cluster = inputs.cluster
    bins = [
        _Bin.of(node.allocatable, cluster.loads.get(name, NO_LOAD).total, node.labels, node.taints)
        for name, node in cluster.nodes.items()
    ]
    agents = sum_of(each.pod.requests for each in cluster.daemon_sets.values())
    offers = {
        group.name: _Bin.of(
            group.template.allocatable, agents, group.template.labels, group.template.taints or ()
        )
        for group in inputs.settings.node_groups
    }
    prices = _prices(inputs)
    by_value = sorted(offers, key=lambda name: (round(prices[name] / offers[name].cpu, 9), -offers[name].cpu))
    purchases: Counter[str] = Counter()
    classes = (pod.cls for pod in cluster.pending.values())
    for pod in sorted(classes, key=lambda each: (-each.requests[CPU], -each.requests[MEMORY])):
        need = pod.requests[CPU], pod.requests[MEMORY], pod.node_rules
        if not (home := _first_fit(bins, *need)):
            name = next(name for name in by_value if _first_fit([offers[name]], *need))
            purchases[name] += 1
            bins.append(home := replace(offers[name]))
        home.cpu -= pod.requests[CPU]
        home.memory -= pod.requests[MEMORY]
        home.pods -= 1
    return purchases


def _first_fit(bins: list[_Bin], cpu: int, memory: int, rules: NodeRules) -> _Bin | None:
    for each in bins:
        if each.cpu >= cpu and each.memory >= memory and each.pods and each.admits(rules):
            return each
    return None


def _prices(inputs: Inputs) -> dict[str, float]:
    return {group.name: group.hourly_price or 1.0 for group in inputs.settings.node_groups}


def _bill(inputs: Inputs, nodes: dict[str, int]) -> str:
    cost = sum(price * nodes.get(name, 0) for name, price in _prices(inputs).items())
    return f"{sum(nodes.values()):,} nodes for {cost:,.2f} an hour"


def _compare(build: Callable[[float], Cluster], trial: Trial) -> Figure:
    inputs = build(trial.scale).inputs()
    decision, ours = timed(partial(decide, inputs), trial)
    check_placed(inputs, decision.plan)
    purchases, plain = timed(partial(first_fit_decreasing, inputs), Trial(runs=1))
    result = (
        f"the planner buys {_bill(inputs, bought(decision.plan))}; "
        f"the baseline, in {plain.median:.3g} s, {_bill(inputs, purchases)}"
    )
    return Figure(plain.median / ours.median, "times as fast", result, ours.wall, ours.cpu)


_plain_mix = partial(peers.diverse_pods, rules=(Rule.PLAIN,))

BENCHMARKS = tuple(
    Benchmark(f"ffd-{name}", f"Against first-fit-decreasing: {work}", partial(_compare, build), scales=False)
    for name, work, build in (
        ("uniform", "`ca-up`", peers.uniform_burst),
        ("mixed", "`karpenter` without spread or affinity, packed tightest", partial(tightest, _plain_mix)),
        ("margin", "the same with the margin", _plain_mix),
        ("unlike", "`unlike`", with_unlike_pods),
    )
)
