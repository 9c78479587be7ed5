"""Node selectors, node affinity and taints: the rules that no other pod can change."""

from collections.abc import Iterable, Mapping
from itertools import accumulate

import numpy as np

from autoscaler.model.names import CORDON_TAINT
from autoscaler.model.nodes import Node
from autoscaler.model.pods import NodeRules
from autoscaler.model.selectors import (
    NO_EXECUTE,
    NO_SCHEDULE,
    NodeTerm,
    Requirement,
    Selector,
    Taint,
    Toleration,
    describe_selector,
    selects,
)
from autoscaler.scheduling.rows import NO_DOMAIN, Mask, Rows

_CORDON = Taint(CORDON_TAINT)


def hard_taints(node: Node) -> tuple[Taint, ...]:
    return node.taints and tuple(t for t in node.taints if t.effect in (NO_SCHEDULE, NO_EXECUTE))


def first_untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> Taint | None:
    return next((taint for taint in taints if not any(t.tolerates(taint) for t in tolerations)), None)


def node_rule_refusal(rules: NodeRules, node: Node) -> str:
    """Why one node's labels or taints refuse a pod; empty if they do not."""
    for need in rules.selector:
        if not need.accepts(value := node.labels.get(need.key)):
            has = "no such label" if value is None else f"{need.key}={value}"
            return f"its node selector asks for {need} and the node has {has}"
    if rules.affinity is not None and not any(_term_holds(term, node) for term in rules.affinity):
        return f"its node affinity asks for {describe_terms(rules.affinity)}"
    if taint := first_untolerated(hard_taints(node), rules.tolerations):
        return f"it does not tolerate the taint {taint}"
    if node.cordoned and first_untolerated([_CORDON], rules.tolerations):
        return "the node is cordoned"
    return ""


def describe_terms(terms: tuple[NodeTerm, ...]) -> str:
    return " or ".join(describe_selector(term.labels + term.names or None) for term in terms) or "nothing"


def _term_holds(term: NodeTerm, node: Node) -> bool:
    return (
        bool(term.labels or term.names)
        and selects(term.labels, node.labels)
        and all(need.accepts(node.name) for need in term.names)
    )


class NodeMatcher:
    """The same rules for all given nodes at once. Masks are shared, so callers must not change them."""

    def __init__(self, rows: Rows, variants: Mapping[int, range]) -> None:
        self._varied = list(variants)
        self._variant_rows = [row for each in variants.values() for row in each]
        self._first_variants = [0, *accumulate(map(len, variants.values()))][:-1]
        self._rows = rows
        self._everywhere = np.ones(len(rows.nodes), dtype=np.bool_)
        self._uncordoned = np.array([not node.cordoned for node in rows.nodes], dtype=np.bool_)
        self._by_requirement: dict[Requirement, Mask] = {}
        self._by_tolerations: dict[tuple[Toleration, ...], Mask] = {}
        self._by_rules: dict[NodeRules, Mask] = {}
        self._taint_sets: dict[tuple[Taint, ...], int] = {}
        numbers = [
            self._taint_sets.setdefault(hard_taints(node), len(self._taint_sets)) for node in rows.nodes
        ]
        self._taint_set_of = np.array(numbers, dtype=np.int64)
        self.row_of = {node.name: row for row, node in enumerate(rows.nodes)}

    def accepts(self, rules: NodeRules) -> Mask:
        if (mask := self._by_rules.get(rules)) is None:
            mask = self._by_rules[rules] = self.selected(rules) & self.tolerated(rules.tolerations)
            if first_untolerated([_CORDON], rules.tolerations):
                mask &= self._uncordoned
        return mask

    def selected(self, rules: NodeRules) -> Mask:
        mask = self.labelled(rules.selector)
        return self.on_every_variant(mask if rules.affinity is None else mask & self.in_any(rules.affinity))

    def on_every_variant(self, mask: Mask) -> Mask:
        """The mask, in which a template that has variants passes if, and only if, all of them do."""
        if self._varied:
            mask = mask.copy()
            mask[self._varied] = np.logical_and.reduceat(mask[self._variant_rows], self._first_variants)
        return mask

    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        if tolerations not in self._by_tolerations:
            verdicts = [first_untolerated(taints, tolerations) is None for taints in self._taint_sets]
            self._by_tolerations[tolerations] = np.array(verdicts, dtype=np.bool_)[self._taint_set_of]
        return self._by_tolerations[tolerations]

    def labelled(self, selector: Selector) -> Mask:
        mask = self._everywhere
        for need in selector:
            mask = mask & self._meets(need)
        return mask

    def rows_labelled(self, selector: Selector) -> list[int]:
        """The same as a list. It suits a selector for one node, of which a cluster may have thousands."""
        shortlists = [self._rows.rows_with(n.key, n.values) for n in selector if n.operator == "In"]
        if not shortlists:
            return list(self.labelled(selector).nonzero()[0])
        rows = sorted(row for part in min(shortlists, key=lambda parts: sum(map(len, parts))) for row in part)
        return [row for row in rows if selects(selector, self._rows.nodes[row].labels)]

    def in_any(self, terms: tuple[NodeTerm, ...]) -> Mask:
        mask = ~self._everywhere
        for term in terms:
            if term.labels or term.names:
                mask |= self.labelled(term.labels) & self.named(term.names)
        return mask

    def named(self, selector: Selector) -> Mask:
        mask = self._everywhere
        for need in selector:
            listed = ~self._everywhere
            listed[[self.row_of[name] for name in need.values if name in self.row_of]] = True
            mask = mask & (listed if need.operator == "In" else ~listed)
        return mask

    def _meets(self, need: Requirement) -> Mask:
        if need not in self._by_requirement:
            numbers, numbering = self._rows.column(need.key)
            if need.operator in ("In", "NotIn"):
                verdicts = np.full(len(numbering) + 1, need.operator == "NotIn")
                verdicts[[numbering[v] for v in need.values if v in numbering]] = need.operator == "In"
            else:
                verdicts = np.array([False, *map(need.accepts, numbering)])
                verdicts[NO_DOMAIN] = need.accepts(None)
            self._by_requirement[need] = verdicts[numbers]
        return self._by_requirement[need]
