"""The resource claims of pods that do not exist yet. No scheduler will correct a wrong guess about them."""

from collections.abc import Iterable, Sequence

from autoscaler.model.devices import DEVICE_KINDS
from autoscaler.model.pods import PodClass
from autoscaler.model.snapshot import Snapshot
from autoscaler.model.wording import listed
from autoscaler.planning.placement.placer import Placer


def why_claims_are_unknown(classes: Iterable[PodClass], cluster: Snapshot) -> str:
    """Judged without their claims, the pods would get nodes that have no devices."""
    if cluster.knows_devices or not any(cls.has_resource_claims for cls in classes):
        return ""
    withheld = [kind for kind in DEVICE_KINDS if kind in cluster.unknown_kinds]
    cause = f"no {' or '.join(withheld)} may be read" if withheld else "no DeviceClass is known"
    return f"pods have resource claims, and {cause}"


def report_left_out(placer: Placer, holders: Sequence[tuple[str, PodClass]]) -> None:
    """Each class comes with the title of the request or the buffer that asks for it."""
    if not (holders and (devices := placer.table.devices)):
        return
    titles: dict[str, set[str]] = {}
    for title, cls in holders:
        if (demand := devices.demands.of(cls)) and (what := devices.demands.left_out(demand)):
            titles.setdefault(what, set()).add(title)
    for what, each in titles.items():
        message = (
            f"the resource claims of {listed(sorted(each))} involve {what}, which the plan leaves out: "
            "the room that is held may be too little"
        )
        placer.draft.report("devices-not-modelled", message, "Give their groups a minSize that is enough.")
