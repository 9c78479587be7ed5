"""Resource claims and device-backed extended resources, as kube-scheduler's DynamicResources filter."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from autoscaler.model.pods import PodClass
from autoscaler.model.wording import counted
from autoscaler.scheduling.checks import FilterResult
from autoscaler.scheduling.devices.allocations import Allocations
from autoscaler.scheduling.devices.allocator import MOST_DEVICES_OF_A_CLAIM, allocate, room_for
from autoscaler.scheduling.devices.demands import Demand
from autoscaler.scheduling.filters.base import Filter
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.rows import Mask, Tier


class Devices(Filter):
    """The node table allocates as pods are added, so there is nothing to reserve."""

    yields_to_preemption = False

    def is_used_by(self, cls: PodClass) -> bool:
        return bool(cls.resource_claims)

    def applies(self, table: NodeTable, cls: PodClass) -> bool:
        devices = table.devices
        if not (devices and (demand := devices.demands.of(cls))):
            return False
        return bool(cls.resource_claims) or any(devices.backed(name).any() for name, _ in demand.resources)

    def check(self, table: NodeTable, cls: PodClass) -> Iterator[FilterResult]:
        devices = table.devices
        demand = devices.demands.of(cls) if devices else None
        assert devices and demand
        if demand.problem:
            yield _nowhere(table, demand.problem)
            return
        yield from _allocated_claims(table, devices, demand)
        rows, like = devices.alike_rows(demand)
        states = [(devices.problem(demand, row), devices.used(row)) for row in rows]
        fails = np.array([problem.failed & ~used != 0 for problem, used in states], dtype=np.bool_)[like]
        if fails.any() and (fatal := fails & _reached_by_the_scheduler(table, cls)).any():
            # An error on one node ends the scheduler's attempt on all of them.
            row = int(fatal.argmax())
            error, node = devices.problem(demand, row).error, table.rows.node(row).name
            yield _nowhere(table, f"a selector of its resource claims fails on a device of {node}: {error}")
            return
        takes_from_network = any(
            option.candidates >> len(devices.reachable[table.rows.origin.item(row)].own.devices)
            for row, (problem, _) in zip(rows, states, strict=True)
            for request in problem.requests
            for option in request.options
        )
        yield FilterResult(
            "devices",
            np.array([allocate(*state) is not None for state in states], dtype=np.bool_)[like],
            partial(_why_not, devices, demand),
            changes_with_each_pod=takes_from_network or bool(demand.shared),
            room=None if devices.unallocated(demand) else partial(_room, devices, demand),
        )


def _room(devices: Allocations, demand: Demand, row: int, most: int) -> int:
    return room_for(devices.problem(demand, row), devices.used(row), most)


def _nowhere(table: NodeTable, why: str) -> FilterResult:
    return FilterResult("resource claims", np.zeros(len(table.rows), dtype=np.bool_), lambda _: why)


def _reached_by_the_scheduler(table: NodeTable, cls: PodClass) -> Mask:
    """It runs this filter last."""
    return table.rows.up_to(Tier.READY) & table.has_room_for(cls)


def _allocated_claims(table: NodeTable, devices: Allocations, demand: Demand) -> Iterator[FilterResult]:
    for key in demand.shared:
        if not (claim := devices.shared.get(key)):
            continue
        name = key.partition("/")[2]
        passes = np.arange(len(table.rows)) == claim.taken.row
        passes |= not claim.taken.own
        for terms in claim.reach:
            passes &= table.matcher.in_any(terms)[table.rows.origin]
        why = f"its resource claim {name} has devices that the node cannot reach"
        yield FilterResult("allocated claim", passes, partial(_says, why), changes_with_each_pod=True)


def _says(why: str, _: int) -> str:
    return why


def _why_not(devices: Allocations, demand: Demand, row: int) -> str:
    problem, used = devices.problem(demand, row), devices.used(row)
    if problem.failed & ~used:
        return f"a selector of its resource claims fails on the node's devices: {problem.error}"
    asked = [alternatives for claim in devices.claims_on(demand, row) for alternatives in claim.requests]
    for alternatives, request in zip(asked, problem.requests, strict=True):
        free = [
            (option.candidates if option.admin_access else option.candidates & ~used).bit_count()
            for option in request.options
        ]
        if all(count < option.count for count, option in zip(free, request.options, strict=True)):
            last, option = alternatives[-1], request.options[-1]
            needs = "all devices" if last.count is None else counted(last.count, "device")
            which = (
                f"of the class {last.device_class}{' that its selectors accept' if last.selectors else ''}"
            )
            has = f"{free[-1]} of {option.candidates.bit_count()} free" if option.candidates else "none"
            return f"it needs {needs} {which} and the node has {has}"
    if any(option.count > MOST_DEVICES_OF_A_CLAIM for each in problem.requests for option in each.options):
        return f"a resource claim can have no more than {MOST_DEVICES_OF_A_CLAIM} devices"
    constraints = [each for claim in devices.claims_on(demand, row) for each in claim.constraints]
    for option in (option for request in problem.requests for option in request.options):
        for index in option.constraints:
            if option.candidates and not option.candidates & sum(problem.constraints[index]):
                return f"its devices must match in {constraints[index].attribute}, which the node's lack"
    return "no set of the node's free devices meets all of its requests and constraints at once"
