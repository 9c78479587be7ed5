"""Compares the nodes that the planner adds with an exact solver. MIX_BURSTS sets the number of bursts."""

import os
import random
from statistics import mean

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from tests.support.build import group, plan, pod_class, pods, settings, sizes, template, verdicts

BURSTS = int(os.environ.get("MIX_BURSTS", "20"))


def draw_burst(seed):
    """Groups as (millicores, MiB, price), and pods as (millicores, MiB, number)."""
    rng = random.Random(seed)
    groups = []
    for _ in range(rng.randint(2, 6)):
        cores, per_core = rng.choice([2, 4, 8, 16]), rng.choice([2, 4, 8])
        price = (0.03 * cores + 0.004 * cores * per_core) * rng.uniform(0.75, 1.25)
        groups.append((cores * 1000 - 100, cores * per_core * 900, round(price, 4)))
    kinds = []
    while len(kinds) < 2 + seed % 5:
        cpu = rng.choice([500, 750, 1000, 1500, 2000, 3000, 5000])
        memory = rng.choice([512, 1024, 2048, 4096, 6144, 12288])
        if any(cpu <= cores and memory <= size for cores, size, _ in groups):
            kinds.append((cpu, memory, rng.randint(1, 40)))
    return groups, kinds


def full_patterns(cpu, memory, kinds):
    """Every way to fill one node that leaves no room for another pod."""
    partial = [((), cpu, memory)]
    for index, (wants_cpu, wants_memory, number) in enumerate(kinds):
        extended = []
        for pattern, cpu_left, memory_left in partial:
            most = min(number, cpu_left // wants_cpu, memory_left // wants_memory)
            for n in [most] if index == len(kinds) - 1 else range(most + 1):
                extended.append(((*pattern, n), cpu_left - n * wants_cpu, memory_left - n * wants_memory))
        partial = extended
    return [
        pattern
        for pattern, cpu_left, memory_left in partial
        if all(
            n == k[2] or k[0] > cpu_left or k[1] > memory_left for n, k in zip(pattern, kinds, strict=True)
        )
    ]


def least_possible_cost(groups, kinds):
    """The optimum, or the solver's lower bound where it stops early."""
    columns = [
        (price, pattern) for cpu, memory, price in groups for pattern in full_patterns(cpu, memory, kinds)
    ]
    result = milp(
        [price for price, _ in columns],
        constraints=LinearConstraint(
            np.array([pattern for _, pattern in columns]).T, lb=[k[2] for k in kinds]
        ),
        integrality=np.ones(len(columns)),
        bounds=Bounds(0, np.inf),
        options={"node_limit": 200},
    )
    return result.mip_dual_bound


def planned_cost(groups, kinds, packing="tightest"):
    """None if some pod gets no node."""
    policy = settings(
        *(
            group(f"g{index}", maxSize=1000, hourlyPrice=price, template=template(f"{cpu}m", f"{memory}Mi"))
            for index, (cpu, memory, price) in enumerate(groups)
        ),
        defaults={"scaleUp": {"packing": packing}},
    )
    classes = [
        (pod_class(f"app-{i}", f"{cpu}m", f"{memory}Mi"), n) for i, (cpu, memory, n) in enumerate(kinds)
    ]
    decision = plan([each for cls, number in classes for each in pods(cls, number)], policy)
    if set(verdicts(decision)) != {"scale-up"}:
        return None
    return sum(size * price for size, (_, _, price) in zip(sizes(decision).values(), groups, strict=True))


def test_the_mix_is_within_half_a_percent_of_the_optimum_and_never_dearer_than_one_group():
    ratios = []
    for seed in range(BURSTS):
        groups, kinds = draw_burst(seed)
        cost, least = planned_cost(groups, kinds), least_possible_cost(groups, kinds)
        assert cost >= least - 1e-6, f"burst {seed} packs more than the nodes hold"
        for alone in groups:
            if planned := planned_cost([alone], kinds):
                assert cost <= planned + 1e-6, f"burst {seed} is dearer than one group"
        ratios.append(cost / least)
    print(f"{mean(ratios):.4f} times the least possible cost on average, {max(ratios):.4f} at worst")
    # The figures in README.md and docs/decisions.md, as rounded there.
    assert round(100 * (mean(ratios) - 1), 1) <= 0.5
    assert round(100 * (max(ratios) - 1), 1) <= 6.4
