"""The policy file once it is checked, with defaults merged and plug-ins built."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Protocol

from autoscaler.model.devices import Device
from autoscaler.model.findings import Finding
from autoscaler.model.objects import Pause
from autoscaler.model.resources import Resources
from autoscaler.model.selectors import Labels, Taint
from autoscaler.plugins import DrainRule, Expander, GroupAddress, Options, Policy, SignalSource
from autoscaler.settings.pod_rules import Evict, PodRule


class ScaleDownMode(StrEnum):
    DRAIN = "drain"
    WHEN_EMPTY = "whenEmpty"
    NEVER = "never"


class Packing(StrEnum):
    SCHEDULER = "scheduler"
    TIGHTEST = "tightest"


@dataclass(frozen=True, slots=True)
class Pace:
    """A number of nodes, or a percentage of a group."""

    amount: float
    is_percent: bool = False

    def of(self, size: int) -> int:
        """A percentage rounds up, so that a small group still moves."""
        return int(-(-self.amount * size // 100) if self.is_percent else self.amount)


class Window(Protocol):
    def contains(self, now: float) -> bool: ...

    def next_change(self, now: float) -> float: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class ScaleDown:
    mode: ScaleDownMode = ScaleDownMode.DRAIN
    utilization_below: float = 50.0
    unneeded_for: float = 600.0
    max_at_once: Pace = Pace(10)
    settle_time: float = 5.0  # between the taint and the fresh read, for bindings already under way
    drain_timeout: float = 600.0
    load_balancer_delay: float = 30.0
    evict_expendable: bool = False
    evict_device_pods: bool = False
    evict_daemon_sets: bool = False
    steering: bool = True
    windows: tuple[Window, ...] = ()  # none: at any time
    pods: tuple[PodRule, ...] = ()
    scratch_volumes: tuple[str, ...] = ()
    deletion_cost: bool = False

    @property
    def uses_surge(self) -> bool:
        return any(rule.evict is Evict.SURGE for rule in self.pods)


@dataclass(frozen=True, slots=True, kw_only=True)
class Cooldowns:
    scale_up: float = 0.0
    scale_down: float = 600.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Template:
    allocatable: Resources = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)
    taints: tuple[Taint, ...] | None = None
    devices: tuple[Device, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class SignalSettings:
    """One `SourceBlock` among a policy's options, with its source built."""

    policy: str
    option: str
    source: SignalSource
    digest: str  # of the source's type and own options: equal digests ask the same question
    interval: float
    timeout: float
    max_age: float


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupRules:
    """How a group is scaled, whichever group it is."""

    dry_run: bool = False
    paused: Pause = Pause.NONE
    priority: int = 0  # for the `priority` expander
    hourly_price: float | None = None
    boot_timeout: float = 900.0
    startup_taints: tuple[str, ...] = ()
    max_node_age: float | None = None
    replace_drifted: bool = False
    max_growth: Pace | None = None  # scaleUp.maxAtOnce
    packing: Packing = Packing.SCHEDULER  # scaleUp.packing
    resources: tuple[str, ...] = ("cpu", "memory")  # what utilization is measured on
    template: Template = Template()
    policies: Mapping[str, Policy] = field(default_factory=dict)
    signals: tuple[SignalSettings, ...] = ()
    expanders: Mapping[str, Expander] = field(default_factory=dict)  # in order of precedence
    drain_rules: Mapping[str, DrainRule] = field(default_factory=dict)
    scale_down: ScaleDown = ScaleDown()
    cooldowns: Cooldowns = Cooldowns()

    def for_group(
        self,
        *,
        name: str,
        provider_type: str,
        address: GroupAddress,
        node_selector: Labels,
        min_size: int,
        max_size: int,
    ) -> "GroupSettings":
        return GroupSettings(
            name=name,
            provider_type=provider_type,
            address=address,
            node_selector=node_selector,
            min_size=min_size,
            max_size=max_size,
            **{rule.name: getattr(self, rule.name) for rule in fields(GroupRules)},
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupSettings(GroupRules):
    name: str
    provider_type: str
    address: GroupAddress
    node_selector: Labels  # may be empty: then only the cloud can tell which nodes are the group's
    max_size: int
    min_size: int = 0

    @property
    def cloud_identity(self) -> tuple[str, str]:
        return self.provider_type, self.address.identity


@dataclass(frozen=True, slots=True, kw_only=True)
class Discovery:
    """A question for a provider, and the settings of each group that it finds."""

    provider_type: str
    query: Options
    rules: GroupRules = GroupRules()
    node_selector: Labels = field(default_factory=dict)
    min_size: int | None = None  # None: the cloud's own
    max_size: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    nodes: int | None = None
    hourly_cost: float | None = None
    resources: Resources = field(default_factory=dict)


class PriceSource(StrEnum):
    CLOUD = "cloud"
    ESTIMATE = "estimate"


@dataclass(frozen=True, slots=True, kw_only=True)
class Prices:
    source: PriceSource = PriceSource.CLOUD
    discount: float = 0.0  # in percent


@dataclass(frozen=True, slots=True, kw_only=True)
class Consolidation:
    min_saving: float = 10.0  # in percent of what the replaced nodes cost


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    node_groups: tuple[GroupSettings, ...]
    discovery: tuple[Discovery, ...] = ()
    scan_interval: float = 10.0
    limits: Limits = Limits()
    ignore_priority_below: int | None = None
    paused: Pause = Pause.NONE
    scheduler_patience: float = 120.0  # how long a pod that fits may stay unbound before it is reported
    max_unready_percent: float = 45.0
    max_unready_nodes: int = 3
    prices: Prices | None = None
    consolidation: Consolidation | None = None
    provisioning_requests: bool = False
    capacity_buffers: bool = False
    warnings: tuple[Finding, ...] = ()  # what is valid, but is probably not meant

    @property
    def all_rules(self) -> tuple[GroupRules, ...]:
        """Those of the listed groups, and those that discovered groups get."""
        return (*self.node_groups, *(entry.rules for entry in self.discovery))

    @property
    def uses_surge(self) -> bool:
        return any(each.scale_down.uses_surge for each in self.all_rules)

    @property
    def features(self) -> list[str]:
        """Those in use that need more kinds of object to be read."""
        switches = {
            "surge": self.uses_surge,
            "provisioningRequests": self.provisioning_requests,
            "capacityBuffers": self.capacity_buffers,
        }
        return [name for name, is_on in switches.items() if is_on]
