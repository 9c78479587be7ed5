"""Volumes, as kube-scheduler's VolumeBinding, VolumeZone, VolumeRestrictions and NodeVolumeLimits filters."""

from collections.abc import Iterator

import numpy as np

from autoscaler.model.names import LEGACY_REGION_LABEL, LEGACY_ZONE_LABEL, REGION_LABEL, ZONE_LABEL
from autoscaler.model.pods import PodClass
from autoscaler.model.selectors import NodeTerm, Requirement
from autoscaler.model.storage import Claim
from autoscaler.scheduling.checks import FilterResult
from autoscaler.scheduling.filters.base import Filter
from autoscaler.scheduling.node_rules import describe_terms
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.rows import Mask, Numbers
from autoscaler.scheduling.storage_capacity import has_capacity_for
from autoscaler.scheduling.unbound_volumes import NO_VOLUME, selectors_of, unbound_volumes

# A volume's label, and the node label to compare with if the node lacks that one.
_TOPOLOGY_LABELS = {
    ZONE_LABEL: ZONE_LABEL,
    REGION_LABEL: REGION_LABEL,
    LEGACY_ZONE_LABEL: ZONE_LABEL,
    LEGACY_REGION_LABEL: REGION_LABEL,
}


class Volumes(Filter):
    waits_for_leaving_pods = True

    def is_used_by(self, cls: PodClass) -> bool:
        return bool(cls.claims)

    def check(self, table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
        return _checks(table, cls)

    def reserve(self, table: NodeTable, cls: PodClass, row: int) -> None:
        """Sets aside the existing volumes that the pod's unbound claims would get on this row."""
        origin = table.rows.origin[row]
        for claim, chosen in list(_matches(table, cls)):
            if chosen is not None and (number := chosen.item(origin)) != NO_VOLUME:
                unbound_volumes(table, claim.storage_class).set_aside(number, claim)


def claim_problem(table: NodeTable, cls: PodClass) -> str:
    """What is wrong with the pod's claims that no node could fix; empty if nothing is."""
    cluster = table.cluster
    for name in cls.claims:
        claim = cluster.claims.get(f"{cls.namespace}/{name}")
        if claim is None:
            return f"its claim {name} does not exist"
        if claim.unusable:
            return f"its claim {name} is being deleted or has lost its volume"
        if claim.bound and claim.volume not in cluster.volumes:
            return f"the volume {claim.volume} of its claim {name} does not exist"
        storage_class = cluster.storage_classes.get(claim.storage_class)
        if not claim.bound and (claim.volume or not storage_class or not storage_class.waits_for_pod):
            return f"its claim {name} is not bound, and does not wait for a pod to choose a node"
        if "ReadWriteOncePod" in claim.access_modes and table.attachments.claim_users[claim.key] > 0:
            return f"its claim {name} is ReadWriteOncePod and another pod uses it"
    return ""


def _checks(table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
    origin, on_every_variant = table.rows.origin, table.matcher.on_every_variant
    if problem := claim_problem(table, cls):
        yield _check("claims", np.zeros(len(origin), dtype=np.bool_), problem)
        return
    for claim in _claims(table, cls):
        if claim.bound:
            volume = table.cluster.volumes[claim.volume]
            if volume.node_affinity is not None:
                why = f"its volume {volume.name} needs a node with {describe_terms(volume.node_affinity)}"
                yield _check(
                    "volume affinity", on_every_variant(_reachable(table, volume.node_affinity))[origin], why
                )
            for key in _TOPOLOGY_LABELS:
                if key in volume.labels:
                    why = f"its volume {volume.name} is in {key}={volume.labels[key]}"
                    yield _check("volume zone", _in_zone(table, key, volume.labels[key])[origin], why)
    for claim, chosen in _matches(table, cls):
        passes = _provisionable(table, claim)
        if chosen is not None:
            passes = passes | (chosen != NO_VOLUME)
        yield _check("unbound claim", on_every_variant(passes)[origin], _why_unbound(table, claim))
    yield from _attach_limits(table, cls)


def _check(rule: str, passes: Mask, why: str) -> FilterResult:
    return FilterResult(rule, passes, lambda _: why, changes_with_each_pod=True)


def _claims(table: NodeTable, cls: PodClass) -> list[Claim]:
    return [table.cluster.claims[f"{cls.namespace}/{name}"] for name in dict.fromkeys(cls.claims)]


def _reachable(table: NodeTable, affinity: tuple[NodeTerm, ...]) -> Mask:
    mask = ~table.matcher.labelled(())
    for selector in selectors_of(affinity):
        mask |= table.matcher.labelled(selector)
    return mask


def _in_zone(table: NodeTable, key: str, value: str) -> Mask:
    zones = tuple(zone.strip() for zone in value.split("__"))
    labelled = table.matcher.labelled
    if not all(zones):
        return labelled(())
    unlabelled = labelled(tuple(Requirement(each, "DoesNotExist") for each in _TOPOLOGY_LABELS))
    by_stand_in = labelled(
        (Requirement(key, "DoesNotExist"), Requirement(_TOPOLOGY_LABELS[key], "In", zones))
    )
    return unlabelled | by_stand_in | labelled((Requirement(key, "In", zones),))


def _matches(table: NodeTable, cls: PodClass) -> Iterator[tuple[Claim, Numbers | None]]:
    """For each unbound claim, the existing volume that it would get on each node, if there are any."""
    earlier: dict[str, list[Numbers]] = {}
    for claim in sorted((c for c in _claims(table, cls) if not c.bound), key=lambda claim: claim.size):
        volumes, chosen = unbound_volumes(table, claim.storage_class), None
        if volumes and not claim.selected_node:
            taken = earlier.setdefault(claim.storage_class, [])
            taken.append(chosen := volumes.choices(claim, taken))
        yield claim, chosen


def _provisionable(table: NodeTable, claim: Claim) -> Mask:
    storage_class = table.cluster.storage_classes[claim.storage_class]
    mask = table.matcher.labelled(())
    if not storage_class.driver:
        return ~mask
    if storage_class.allowed_topologies:
        mask = table.matcher.in_any(storage_class.allowed_topologies)
    if (has_capacity := has_capacity_for(table, claim)) is not None:
        mask = mask & has_capacity
    if claim.selected_node:
        mask = mask & table.matcher.named((Requirement("metadata.name", "In", (claim.selected_node,)),))
    return mask


def _why_unbound(table: NodeTable, claim: Claim) -> str:
    storage_class = table.cluster.storage_classes[claim.storage_class]
    if claim.selected_node:
        return f"its claim {claim.name} is being provisioned for the node {claim.selected_node}"
    allowed = storage_class.allowed_topologies and describe_terms(storage_class.allowed_topologies)
    if has_capacity_for(table, claim) is not None:
        where = f" there, or allows only {allowed}" if allowed else " there"
        return f"the storage class {storage_class.name} of its claim {claim.name} has no capacity{where}"
    if storage_class.driver and allowed:
        return f"the storage class {storage_class.name} of its claim {claim.name} allows only {allowed}"
    return f"no free volume for its claim {claim.name} can be reached from the node"


def _attach_limits(table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
    needed = table.attachments.needed_by(cls)
    for driver in sorted({driver for driver, _ in needed}):
        yield _attach_limit(table, driver, [each for each in needed if each[0] == driver])


def _attach_limit(table: NodeTable, driver: str, needed: list[tuple[str, str]]) -> FilterResult:
    more = np.full(len(table.rows), len(needed))
    for attachment in needed:
        more[table.attachments.rows_with(attachment)] -= 1
    attached, limit = table.attachments.count(driver), table.attach_limit(driver)

    def why_not(row: int) -> str:
        has = f"{attached[row]} of {limit[row]} attached"
        return f"it needs {more[row]} more {driver} volumes and the node has {has}"

    return FilterResult(
        "attach limit", (more == 0) | (attached + more <= limit), why_not, changes_with_each_pod=True
    )
