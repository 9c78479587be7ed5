"""Pods that must have a ready successor before they go, and cannot safely be given one."""

from functools import cached_property

from autoscaler.model.names import TEMPLATE_HASH_LABEL
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.selector_index import SelectorIndex
from autoscaler.model.selectors import selector_of
from autoscaler.planning.clusterstate.keep_rules.base import PodRule
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.inputs import Inputs
from autoscaler.planning.reasons import Reason, reason
from autoscaler.planning.workloads import deployment_of
from autoscaler.settings.pod_rules import Evict, moves_by_surge, rules_that_say

_SHAREABLE = {"ReadWriteMany", "ReadOnlyMany"}


@reason("surge-unsafe")
def _unknown(pod: Pod, kind: str) -> str:
    return f"the pod {pod.key} moves by surge, and its {kind} cannot be read"


@reason("surge-unsafe")
def _no_extra_pod(pod: Pod) -> str:
    return f"the pod {pod.key} moves by surge, and the strategy of {pod.workload} allows no extra pod"


@reason("surge-unsafe")
def _exclusive_claim(pod: Pod, claim: str) -> str:
    return f"the pod {pod.key} moves by surge, and a successor could not share its claim {claim}"


@reason("surge-unsafe")
def _selected_by_hash(pod: Pod, selector: str) -> str:
    return f"the pod {pod.key} moves by surge, and {selector} selects its {TEMPLATE_HASH_LABEL}"


class UnsafeSurge(PodRule):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self._rules = rules_that_say(
            Evict.SURGE, (group.scale_down.pods for group in inputs.settings.node_groups)
        )

    def concerns(self, cls: PodClass) -> bool:
        return cls.surge is not None or (bool(self._rules) and any(rule.covers(cls) for rule in self._rules))

    def why_kept(self, pod: Pod, node_info: NodeInfo, group: NodeGroupState) -> Reason | None:
        cls, cluster = pod.cls, self.inputs.cluster
        if not (pod.ready and pod.delete_by is None and moves_by_surge(cls, group.settings.scale_down.pods)):
            return None
        if (deployment := deployment_of(cls, cluster)) is None:
            return _unknown(pod, "Deployment")
        if "Service" in cluster.unknown_kinds:
            return _unknown(pod, "Services")
        if not deployment.max_surge:
            return _no_extra_pod(pod)
        for name in cls.claims:
            claim = cluster.claims.get(f"{cls.namespace}/{name}")
            if name not in cls.ephemeral_claims and not (claim and claim.access_modes & _SHAREABLE):
                return _exclusive_claim(pod, name)
        selector = self._selector_of_revision(cls)
        return _selected_by_hash(pod, selector) if selector else None

    def _selector_of_revision(self, cls: PodClass) -> str | None:
        """What selects the pod now, and would not without the label."""
        for key in self._services.selecting(cls.namespace, cls.labels):
            return f"the Service {key}"
        without = {key: value for key, value in cls.labels.items() if key != TEMPLATE_HASH_LABEL}
        now, then = (set(self._budgets.selecting(cls.namespace, labels)) for labels in (cls.labels, without))
        return f"the disruption budget {min(now ^ then)}" if now != then else None

    @cached_property
    def _services(self) -> SelectorIndex[str]:
        index: SelectorIndex[str] = SelectorIndex()
        for key, service in sorted(self.inputs.cluster.services.items()):
            index.add(key, selector_of(service.selector), (service.namespace,))
        return index

    @cached_property
    def _budgets(self) -> SelectorIndex[str]:
        index: SelectorIndex[str] = SelectorIndex()
        for key, budget in self.inputs.cluster.budgets.items():
            index.add(key, budget.selector, (budget.namespace,))
        return index
