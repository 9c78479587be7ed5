"""`scaleDown.pods` and `scaleDown.scratchVolumes`: what a drain may move, without a word on each pod."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from itertools import chain

from autoscaler.model.pods import PodClass
from autoscaler.model.selectors import Labels

NO_OWNER = "None"
# Their pods' work is lost with them, so only a rule that names the kind frees them.
_NAMED_ONLY = ("Job", NO_OWNER)


class Evict(StrEnum):
    NEVER = "never"
    ALLOW = "allow"
    SURGE = "surge"


@dataclass(frozen=True, slots=True, kw_only=True)
class PodRule:
    evict: Evict
    namespace: str | None = None
    labels: Labels = field(default_factory=dict)
    owner_kind: str | None = None
    owner_group: str | None = None

    def covers(self, cls: PodClass) -> bool:
        owner = cls.owner
        # A custom kind with a built-in's name has its group after a dot.
        kind = owner.kind.partition(".")[0] if owner else NO_OWNER
        named = self.owner_kind and self.owner_kind.lower()
        if kind in _NAMED_ONLY and self.evict is not Evict.NEVER:
            kind_holds = named == kind.lower()
        else:
            top_kind = owner.workload.partition("/")[0] if owner else kind
            kind_holds = named in (None, kind.lower(), top_kind.lower())
        return (
            kind_holds
            and (self.namespace is None or fnmatchcase(cls.namespace, self.namespace))
            and (self.owner_group is None or (owner is not None and owner.api_group == self.owner_group))
            and self.labels.items() <= cls.labels.items()
        )


def eviction_of(cls: PodClass, rules: Iterable[PodRule]) -> Evict | None:
    return next((rule.evict for rule in rules if rule.covers(cls)), None)


def rules_that_say(evict: Evict, lists: Iterable[Iterable[PodRule]]) -> list[PodRule]:
    """Each only once, since most groups take theirs from `defaults`."""
    found: list[PodRule] = []
    for rule in chain.from_iterable(lists):
        if rule.evict is evict and rule not in found:
            found.append(rule)
    return found


def data_volumes(cls: PodClass, scratch: Iterable[str]) -> list[str]:
    """The pod's local volumes that may hold something worth keeping."""
    return [
        name
        for name in cls.disruption.local_volumes
        if name in cls.disruption.host_paths or not any(fnmatchcase(name, each) for each in scratch)
    ]


def moves_by_surge(cls: PodClass, rules: Sequence[PodRule]) -> bool:
    """For the pods of any other owner than a Deployment, `surge` is `allow`."""
    if cls.surge or not rules:
        return cls.surge is not None
    return bool(cls.owner and cls.owner.deployment) and eviction_of(cls, rules) is Evict.SURGE
