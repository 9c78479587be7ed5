"""All of the scheduler's hard rules for one class of pods, and placing pods by them."""

from collections import Counter

import numpy as np

from autoscaler.model.pods import PodClass
from autoscaler.model.resources import describe_amount
from autoscaler.scheduling.filters import filters_for, follows_other_pods, reserve
from autoscaler.scheduling.node_rules import node_rule_refusal
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.rows import Mask, Numbers, Tier

# A row, and a number of pods.
Spot = tuple[int, int]

NODE_RULES = "node selector, affinity or taints"


def needs_only_resources(table: NodeTable, cls: PodClass) -> bool:
    """Whether only requests, labels and taints decide where the class fits."""
    return not filters_for(table, cls)


class Fit:
    """Where one more pod of a class fits, template rows included. Out of date once the table changes."""

    __slots__ = ("_before_quotas", "checks", "cls", "one_per_node", "passes", "quotas", "table")

    def __init__(self, table: NodeTable, cls: PodClass, has_room: Mask | None = None) -> None:
        """`has_room` is the answer of `table.has_room_for`, if the caller has it."""
        self.table = table
        self.cls = cls
        self.checks = [check for each in filters_for(table, cls) for check in each.check(table, cls)]
        self.one_per_node = False
        self.quotas = [check.quota for check in self.checks if check.quota]
        passes = table.has_room_for(cls) if has_room is None else has_room
        for check in self.checks:
            self.one_per_node |= check.one_per_node
            if not check.quota:
                passes = passes & check.passes
        self._before_quotas = passes
        for check in self.checks:
            if check.quota:
                passes = passes & check.passes
        self.passes = passes & table.matcher.on_every_variant(passes) if self.checks else passes

    def refusal(self, row: int) -> tuple[str, str] | None:
        """The first rule that refuses the row, and a clause with the numbers."""
        if (template_node := self.table.template_nodes.get(row)) and template_node.variants:
            variants = self.table.alternatives[row][: len(template_node.variants)]
            if refusal := next(filter(None, map(self.refusal, variants)), None):
                return refusal
        if why := node_rule_refusal(self.cls.node_rules, self.table.rows.node(row)):
            return NODE_RULES, why
        for resource, amount in self.cls.requests.items():
            if (free := max(self.table.free(resource).item(row), 0)) < amount:
                needs, has = describe_amount(resource, amount), describe_amount(resource, free)
                return resource, f"it needs {needs} and the node has {has} free"
        return next(((c.rule, c.why_not(row)) for c in self.checks if not c.passes[row]), None)

    def is_transient(self, rule: str) -> bool:
        """Whether a refusal by the rule is caused by where other pods are now."""
        return any(check.is_transient for check in self.checks if check.rule == rule)

    def per_new_node(self, template_row: int) -> int:
        """How many pods of the class a node made from the template can take."""
        most = 1 if self.one_per_node else self._room_on(template_row)
        return min(
            [most, *(quota.ceiling() for quota in self.quotas if quota.per_host and not quota.provisional)]
        )

    @property
    def nodes_are_independent(self) -> bool:
        """Whether each of several new nodes takes as many pods as the first."""
        return (
            all(quota.per_host and not quota.provisional for quota in self.quotas)
            and not follows_other_pods(self.table, self.cls)
            and not any(check.changes_with_each_pod for check in self.checks)
        )

    def spots(self, count: int, allowed: Mask) -> list[Spot]:
        """First fit for up to `count` pods. Stops early where the rules must be checked again."""
        if count == 1 or any(check.changes_with_each_pod for check in self.checks):
            passes = self.passes & allowed
            row = int(passes.argmax())
            return [(row, 1)] if passes[row] else []
        if self.quotas:
            rows = (self._before_quotas & allowed).nonzero()[0]
            return self._within_quotas(rows, count) if len(rows) else []
        spots = []
        for row in (self.passes & allowed).nonzero()[0][:count].tolist():
            taken = 1 if self.one_per_node else min(self._room_on(row), count)
            spots.append((row, taken))
            count -= taken
            if not count:
                break
        return spots

    def _room_on(self, row: int) -> int:
        free = self.table.free
        most: int = min(
            [free(resource).item(row) // amount for resource, amount in self.cls.requests.items()]
        )
        for check in self.checks:
            if check.room:
                most = check.room(row, most)
        return most

    def _within_quotas(self, rows: Numbers, count: int) -> list[Spot]:
        quotas = [(quota, quota.domains[rows]) for quota in self.quotas]
        has_room = np.ones(len(rows), dtype=np.bool_)
        taken: Counter[int] = Counter()
        for _ in range(count):
            passes = has_room
            for quota, domains in quotas:
                passes = passes & (quota.counts.take(domains) < quota.ceiling())
            if not passes[index := passes.argmax()]:
                break
            row = rows.item(index)
            taken[row] += 1
            if self.one_per_node or taken[row] == self._room_on(row):
                has_room[index] = False
            for quota, domains in quotas:
                quota.use(domains.item(index))
        return list(taken.items())


def place(table: NodeTable, cls: PodClass, count: int, up_to: Tier, among: Mask | None = None) -> list[Spot]:
    """Puts as many of `count` pods as fit on the first rows that take them."""
    allowed = table.rows.up_to(up_to) if among is None else table.rows.up_to(up_to) & among
    placed: list[Spot] = []
    while count and np.count_nonzero((has_room := table.has_room_for(cls)) & allowed):
        fit = Fit(table, cls, has_room)
        spots = fit.spots(count, allowed)
        for row, taken in spots:
            reserve(table, cls, row)
            table.add(cls, row, taken)
            count -= taken
        placed += spots
        if not spots or not any(check.changes_with_each_pod for check in fit.checks):
            break
    return placed
