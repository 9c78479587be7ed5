"""The keys of the policy file. Their docstrings are what an editor shows; their defaults are in `values`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from autoscaler.model.resources import parse_amount
from autoscaler.plugins import Amounts, Duration, Options, Percent, TimeWindow
from autoscaler.settings.devices import DeviceKeys
from autoscaler.settings.merging import asks_for_no_change
from autoscaler.settings.pod_rules import Evict
from autoscaler.settings.scalars import (
    NO,
    ApiGroup,
    Count,
    CountOrPercent,
    GroupName,
    LabelKey,
    LabelMap,
    LabelValue,
    OwnerKind,
    Pattern,
    Paused,
    Period,
    Price,
    Priority,
    ResourceName,
    check_amounts,
    resource_name,
)
from autoscaler.settings.values import (
    Consolidation,
    GroupRules,
    Packing,
    Prices,
    PriceSource,
    ScaleDownMode,
    Settings,
)

VERSION = 1

_GROUP = GroupRules()
_FILE = Settings(node_groups=())


def _is_no_fraction(percent: float) -> float:
    """Cluster Autoscaler's threshold is a fraction; copied here, it would all but stop draining."""
    if 0 < percent < 1:
        raise ValueError(f"is a percentage, so {percent:g} is under 1%; write 50 for half")
    return percent


def _switch(block: Any) -> Any:
    """A section that is off unless it is present may also be written as true or false."""
    is_off = isinstance(block, str) and block.lower() in NO
    return None if is_off else {} if asks_for_no_change(block) else block


Share = Annotated[Percent, Field(le=100)]
WholeShare = Annotated[Share, AfterValidator(_is_no_fraction)]
PluginBlock = Annotated[dict[str, Any], BeforeValidator(lambda block: {} if block is None else block)]


class Section(Options):
    @model_validator(mode="before")
    @classmethod
    def _may_be_bare(cls, block: Any) -> Any:
        """A heading whose keys are all commented out is an empty section."""
        return {} if block is None else block


class TaintKeys(Options):
    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class TemplateKeys(Section):
    allocatable: Amounts = Field(default_factory=dict)
    """What a new node offers to pods, by resource."""
    labels: LabelMap = Field(default_factory=dict)
    """Labels of a new node, besides those of the selector."""
    taints: tuple[TaintKeys, ...] | None = None
    """All the lasting taints of a new node."""
    devices: tuple[DeviceKeys, ...] = Field(default=(), max_length=128)
    """The devices that a new node's drivers will list, until one of the group's nodes has shown them."""

    @field_validator("allocatable")
    @classmethod
    def _names_resources(cls, amounts: dict[str, int]) -> dict[str, int]:
        check_amounts(amounts)
        return amounts


class ScaleUpKeys(Section):
    max_at_once: CountOrPercent | None = _GROUP.max_growth
    """The most nodes to add in one step: a count, or a percentage of the group."""
    packing: Packing = _GROUP.packing
    """Whether to add a margin for where the scheduler will really put the pods, or only the fewest nodes."""


class PodMatchKeys(Options):
    """A pod matches if every key that is given holds. `{}` matches all pods."""

    namespace: Pattern | None = None
    """Its namespace. `*` stands for any text."""
    labels: LabelMap = Field(default_factory=dict)
    """Labels that it carries."""
    owner_kind: OwnerKind | None = None
    """The kind of its controller, such as Deployment, Job or StrimziPodSet; None for a bare pod."""
    owner_group: ApiGroup | None = None
    """The API group of its controller, such as core.strimzi.io."""

    @field_validator("namespace", "owner_kind", "owner_group", mode="before")
    @classmethod
    def _is_not_blank(cls, value: Any) -> Any:
        """A key that was left empty must not widen the rule to all pods."""
        if value is None:
            raise ValueError(
                "is empty; give it a value, or leave the key out. A bare pod's ownerKind is None"
            )
        return value


class PodRuleKeys(Options):
    match: PodMatchKeys
    evict: Evict
    """never keeps the node, allow lifts the rule on the pod's owner, and surge starts its successor first."""


class ScaleDownKeys(Section):
    mode: ScaleDownMode = _GROUP.scale_down.mode
    """Whether nodes are drained, removed only once they are empty, or never removed."""
    utilization_below: WholeShare = _GROUP.scale_down.utilization_below
    """Only a node under this percentage is drained."""
    unneeded_for: Duration = _GROUP.scale_down.unneeded_for
    """How long a node must be unneeded before its removal starts."""
    max_at_once: CountOrPercent = _GROUP.scale_down.max_at_once
    """The most nodes that leave at a time: a count, or a percentage of the group."""
    settle_time: Duration = _GROUP.scale_down.settle_time
    """The wait between tainting a node and reading its pods afresh."""
    drain_timeout: Period = _GROUP.scale_down.drain_timeout
    """A drain that takes longer is undone, never forced."""
    load_balancer_delay: Duration = _GROUP.scale_down.load_balancer_delay
    """The wait between taking an emptied node out of load balancers and terminating it."""
    evict_expendable: bool = _GROUP.scale_down.evict_expendable
    """Whether pods under `ignorePriorityBelow` are evicted even if they have no room elsewhere."""
    evict_device_pods: bool = _GROUP.scale_down.evict_device_pods
    """Whether pods with resource claims are evicted, where other nodes have free devices for them."""
    evict_daemon_sets: bool = _GROUP.scale_down.evict_daemon_sets
    """Whether a drained node's non-critical DaemonSet pods get their grace period before it is terminated."""
    steering: bool = _GROUP.scale_down.steering
    """Whether surplus nodes get a PreferNoSchedule taint, so that they run down."""
    windows: tuple[TimeWindow, ...] = ()
    """Removals start only within these times. With none, at any time."""
    pods: tuple[PodRuleKeys, ...] = ()
    """Which pods may be moved, and how. The first match decides, and a pod's own opt-out always wins."""
    scratch_volumes: tuple[Pattern, ...] = ()
    """Names of emptyDir volumes that hold nothing worth keeping. `*` stands for any text."""
    deletion_cost: bool = _GROUP.scale_down.deletion_cost
    """Whether ReplicaSets are told which pods to drop first, so that a scale-in empties whole nodes."""


class CooldownKeys(Section):
    scale_up: Duration = _GROUP.cooldowns.scale_up
    """The least time between two scale-ups."""
    scale_down: Duration = _GROUP.cooldowns.scale_down
    """The time after a scale-up in which no node is drained."""


class DiscoveryKeys(Section):
    """The keys of a node group, other than its name."""

    provider: PluginBlock = Field(default_factory=dict)
    """The cloud's `type`, and that provider's own keys."""
    node_selector: LabelMap = Field(default_factory=dict)
    """Labels that the group's nodes carry."""
    min_size: Count | None = None
    """The fewest nodes."""
    max_size: Count | None = None
    """The most nodes."""
    dry_run: bool = _GROUP.dry_run
    """Plan for this group, but change nothing."""
    paused: Paused = _GROUP.paused
    """Stops every action, or removals alone."""
    priority: Priority = _GROUP.priority
    """A group with a higher priority grows first."""
    hourly_price: Price | None = _GROUP.hourly_price
    """What one node costs for an hour, in any one currency."""
    boot_timeout: Period = _GROUP.boot_timeout
    """How long a new node may take to become ready."""
    startup_taints: tuple[LabelKey, ...] = _GROUP.startup_taints
    """Keys of taints that a node sheds once it has started."""
    max_node_age: Period | None = _GROUP.max_node_age
    """Older nodes are replaced."""
    replace_drifted: bool = _GROUP.replace_drifted
    """Whether nodes that came from an older launch template are replaced."""
    resources: tuple[ResourceName, ...] = ()
    """What utilization is measured on besides cpu and memory."""
    template: TemplateKeys = Field(default_factory=TemplateKeys)
    """What a new node looks like, where that cannot be learned from the nodes or the cloud."""
    policies: PluginBlock = Field(default_factory=dict)
    """Scaling policies by plug-in name, each with its options or false."""
    expanders: PluginBlock = Field(default_factory=dict)
    """Plug-ins that rank or veto the group for a scale-up, in order of precedence."""
    drain_rules: PluginBlock = Field(default_factory=dict)
    """Plug-ins that keep a node or a pod."""
    scale_up: ScaleUpKeys = Field(default_factory=ScaleUpKeys)
    """How fast the group grows."""
    scale_down: ScaleDownKeys = Field(default_factory=ScaleDownKeys)
    """When and how nodes are removed."""
    cooldowns: CooldownKeys = Field(default_factory=CooldownKeys)
    """Waits that follow a scale-up."""

    @model_validator(mode="after")
    def _sizes_are_in_order(self) -> Self:
        if self.min_size is not None and self.max_size is not None and self.min_size > self.max_size:
            raise ValueError(
                f"minSize: {self.min_size} is above maxSize, {self.max_size}; lower minSize or raise maxSize"
            )
        return self


class GroupKeys(DiscoveryKeys):
    """A node group. Its name, provider, nodeSelector and maxSize are required, here or under `defaults`."""

    name: GroupName = ""
    """The group's name in plans, metrics and events."""


class LimitKeys(Section):
    model_config = ConfigDict(extra="allow")

    nodes: Count | None = None
    """The most nodes over all groups."""
    hourly_cost: Price | None = None
    """The highest sum of `hourlyPrice` over all nodes."""

    @model_validator(mode="after")
    def _other_keys_are_resources(self) -> Self:
        check_amounts(self.amounts())
        return self

    def amounts(self) -> dict[str, int]:
        amounts = {}
        for name, quantity in (self.model_extra or {}).items():
            try:
                resource_name(name, also=("nodes", "hourlyCost"))
                amounts[name] = parse_amount(name, str(quantity))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return amounts


class UnreadyKeys(Section):
    percent: Share = _FILE.max_unready_percent
    """The share of nodes that may be unready."""
    nodes: Count = _FILE.max_unready_nodes
    """This many nodes may be unready, whatever their share."""


class PriceKeys(Section):
    source: PriceSource = Prices().source
    """cloud reads list prices, and estimates where there are none; estimate never asks the cloud."""
    discount: Annotated[WholeShare, Field(lt=100)] = Prices().discount
    """The percentage that you pay under list prices."""


class ConsolidationKeys(Section):
    min_saving: Annotated[WholeShare, Field(gt=0)] = Consolidation().min_saving
    """The least saving, as a percentage of what the replaced nodes cost."""


class FileKeys(Options):
    """A policy file of nodegroup-autoscaler."""

    version: int
    """The version of this format."""
    scan_interval: Period = _FILE.scan_interval
    """The time between decisions when nothing wakes the loop sooner."""
    limits: LimitKeys = Field(default_factory=LimitKeys)
    """Ceilings over all groups: nodes, hourlyCost, and any resource by name."""
    ignore_priority_below: Priority | None = _FILE.ignore_priority_below
    """Pods under this priority trigger no scale-up."""
    paused: Paused = _FILE.paused
    """Stops every action, or removals alone, in all groups."""
    scheduler_patience: Period = _FILE.scheduler_patience
    """How long a pod that fits may stay unbound before that is reported."""
    max_unready: UnreadyKeys = Field(default_factory=UnreadyKeys)
    """Scaling stops while more nodes are unready than both of these allow."""
    prices: Annotated[PriceKeys | None, BeforeValidator(_switch, json_schema_input_type=PriceKeys | bool)] = (
        None
    )
    """Prices for the groups that have no `hourlyPrice`. Off unless present."""
    consolidation: Annotated[
        ConsolidationKeys | None, BeforeValidator(_switch, json_schema_input_type=ConsolidationKeys | bool)
    ] = None
    """Replaces nodes by cheaper ones, or by fewer. Off unless present."""
    provisioning_requests: bool = _FILE.provisioning_requests
    """Serves ProvisioningRequests, as Kueue makes them."""
    capacity_buffers: bool = _FILE.capacity_buffers
    """Keeps the room that CapacityBuffers ask for."""
    defaults: GroupKeys = Field(default_factory=GroupKeys)
    """Keys for every group, listed or discovered. A group's own value wins."""
    node_groups: tuple[GroupKeys, ...] = ()
    """The groups to scale."""
    discovery: tuple[DiscoveryKeys, ...] = ()
    """Ways to find more groups in the cloud, each with the keys that those groups take."""
