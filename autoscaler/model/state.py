"""What one decision hands to the next. It is stored in a ConfigMap before the actions that it covers."""

import zlib
from typing import Any

import msgspec
from msgspec import Raw, Struct

from autoscaler.model.devices import Device
from autoscaler.model.errors import InputError
from autoscaler.model.nodes import NodeShape
from autoscaler.model.pods import HostPort
from autoscaler.model.selectors import Taint

STATE_VERSION = 1
MOST_STORED_BYTES = 2**20 - 4096  # a ConfigMap holds 1 MiB, over all of its keys
MOST_PLAIN_BYTES = 64 * 2**20  # once decompressed

ABSENT = Raw(b"null")

# Older releases see this version as newer than their own, and so do not overwrite the state.
_COMPRESSED_VERSION = 2
_GZIP = 16 + zlib.MAX_WBITS


class _Stored(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    pass


def doubled(first: float, times: int, longest: float) -> float:
    return min(first * 2.0 ** min(max(times, 0), 16), longest)


class Backoff(_Stored, frozen=True, kw_only=True):
    since: float
    until: float
    strikes: int
    reason: str

    @staticmethod
    def after(previous: "Backoff | None", now: float, reason: str, first: float, longest: float) -> "Backoff":
        """Each consecutive failure doubles the wait."""
        strikes = previous.strikes + 1 if previous else 1
        wait = doubled(first, strikes - 1, longest)
        return Backoff(since=now, until=now + wait, strikes=strikes, reason=reason)


class Variant(_Stored, frozen=True, kw_only=True):
    """One kind of node in a group whose nodes differ."""

    labels: dict[str, str] = {}  # besides those that all have
    allocatable: dict[str, int] = {}
    devices: tuple[Device, ...] = ()


class RememberedShape(_Stored, frozen=True, kw_only=True):
    """The group's nodes as last seen, for growing from zero."""

    shape: NodeShape  # what all of them have
    launch_template: str = ""
    zones: tuple[str, ...] = ()
    static_requests: dict[str, int] = {}
    static_ports: tuple[HostPort, ...] = ()
    has_nodes: bool = False  # the group has nodes, from which this can be learned again
    variants: tuple[Variant, ...] = ()
    zone_labels: dict[str, dict[str, str]] = {}  # for each key, its value by zone
    unique_labels: tuple[str, ...] = ()  # keys of which each node has its own value
    learned_at: float = 0.0  # when the newest of the nodes joined
    intended_taints: tuple[str, ...] = ()  # keys of the taints that are known to be deliberate
    earlier_devices: tuple[Device, ...] = ()  # if no present node lists any; they are worth a trial


class TemplateMismatch(_Stored, frozen=True, kw_only=True):
    """How a group's newest nodes differed from its template."""

    until: float
    taints: tuple[Taint, ...] = ()
    missing_labels: tuple[str, ...] = ()
    missing_drivers: tuple[str, ...] = ()
    allocatable: dict[str, int] = {}


class ExpectedZones(_Stored, frozen=True, kw_only=True):
    """The nodes that certain zones should have once the group reaches a size."""

    size: int
    nodes: dict[str, int]


class OwnInstances(_Stored, frozen=True, kw_only=True):
    growth_at: float | None = None  # the last scale-up that is counted here
    owed: int = 0  # instances that we asked for, and that are not launched yet
    ours: dict[str, float] = {}  # unregistered instances that we asked for, and when each was first listed


class Drain(_Stored, frozen=True, kw_only=True):
    """A group's latest drain step, kept to detect a scale-down that is reversed at steady demand."""

    at: float
    node: str
    demand: float  # of the whole cluster, at its highest during the drain
    has_evicted: bool = False


class GroupState(_Stored, frozen=True, kw_only=True):
    last_scale_up: float | None = None
    has_had_nodes: str = ""  # the cloud group whose instances have been seen as nodes of this cluster
    backoff: Backoff | None = None
    remembered: RememberedShape | None = None
    launch_template: str = ""  # as last seen
    template_changed_at: float = 0.0
    unfilled: int = 0  # instances asked for and not launched
    unfilled_since: float | None = None
    unregistered_since: dict[str, float] = {}  # by instance ID
    purchases: OwnInstances = OwnInstances()
    unneeded_since: dict[str, float] = {}  # by node name, as are the next three
    empty_since: dict[str, float] = {}
    spared_until: dict[str, float] = {}  # a drain failed, and is not tried again before then
    steering_changed: dict[str, float] = {}
    evicted: dict[str, tuple[str, ...]] = {}  # by node: workloads whose replacement pods the drain waits for
    last_drain: Drain | None = None
    drain_backoff: Backoff | None = None
    surprise: TemplateMismatch | None = None
    zone_bet: ExpectedZones | None = None
    missed_zones: dict[str, Backoff] = {}
    policy_memory: dict[str, dict[str, float]] = {}
    rolling_since: float | None = None  # it has had nodes to replace for drift or on request since then
    roll_out_backoff: Backoff | None = None  # after bad new nodes
    moved: dict[str, float] = {}  # by workload: when a replacement first evicted a ready pod of it
    drain_progress: dict[str, tuple[int, float]] = {}  # by node: the pods that are left, and since when


class SchedulerDisagreement(_Stored, frozen=True, kw_only=True):
    """A class of pods that fits by our rules and that the scheduler does not bind."""

    witness: str  # the pod that has been pending longest; once it is bound, the record is dropped
    since: float
    confirmed: bool = False  # it still fitted after `schedulerPatience`
    # Only read, from the state of older releases. `ScaleUpRecord` has replaced these two.
    trials: int = 0
    next_trial: float = 0.0


class Attempt(_Stored, frozen=True, kw_only=True):
    """The nodes that one group last added for certain pods."""

    at: float
    nodes: int
    upcoming: int  # the group's upcoming nodes at that time, these included
    earlier: tuple[str, ...] = ()  # nodes that already existed, though their creation times suggest otherwise
    launch_template: str = ""
    is_open: bool = True  # the outcome is not known yet
    is_failing: bool = False  # the nodes that have joined so far did not help the pods
    is_trial: bool = False
    misses: int = 0  # consecutive scale-ups that did not help; a trial counts until it succeeds
    has_served: bool = False
    cleared: int | None = None  # `misses` before a success reset it; restored if the nodes fail later
    earlier_trials: tuple[str, ...] = ()  # their nodes, which have served and are still watched


class ScaleUpRecord(_Stored, frozen=True, kw_only=True):
    """The outcome of the scale-ups for one family of pods."""

    attempts: dict[str, Attempt] = {}  # by group
    retry_at: float = 0.0
    found: str = ""  # what was wrong at the last miss
    may_be_chance: bool = False  # a busy cluster could have caused that miss
    load_after: float = 0.0  # seconds from a node's start until the load that caused that miss arrived
    losses: int = 0  # earlier trials that failed after all; unlike misses, a success does not reset them


class Evicted(_Stored, frozen=True, kw_only=True):
    """The replicas evicted last. A lagging watch may show them as ready, without their replacements."""

    at: float
    pods: tuple[str, ...]  # each as its name and UID
    has_successor: bool = False


class Swap(_Stored, frozen=True, kw_only=True):
    """One consolidation: these nodes, for those."""

    nodes: tuple[str, ...]
    added: dict[str, int] = {}  # by group
    saving: float
    is_estimate: bool = False
    since: float  # when it was first found to save money
    started: float | None = None
    gone: int = 0  # of the nodes
    last_gone_at: float | None = None


class ConsolidationState(_Stored, frozen=True, kw_only=True):
    swap: Swap | None = None
    backoff: Backoff | None = None
    moves: dict[str, float] = {}  # when pods last went from one group to another, by both names
    searched: str = ""  # a digest of what the last search looked at
    searched_at: float = 0.0
    skip: int = 0  # the candidates that earlier searches have tried


class GangState(_Stored, frozen=True, kw_only=True):
    """Of a gang or a ProvisioningRequest that waits."""

    asked: dict[str, int] = {}  # the nodes that were added for it, by group
    asked_at: float = 0.0  # when the first of them were
    rounds: int = 0  # of scale-ups, each after the nodes of the last had come
    round_at: float = 0.0
    ready_since: float | None = None  # all of its pods have had room since then
    backoff: Backoff | None = None
    # After a launch that failed half way.
    failed_groups: tuple[str, ...] = ()
    to_give_back: dict[str, int] = {}
    delivered_between: tuple[float, float] = (0.0, 0.0)


class NewestPods(Struct, frozen=True, order=True):
    """Of the pods that wait for upcoming nodes. Creation times are whole seconds, so they are counted too."""

    created: float
    number: int


class State(Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = STATE_VERSION
    groups: dict[str, GroupState] = {}
    disputes: dict[str, SchedulerDisagreement] = {}
    scale_ups: dict[str, ScaleUpRecord] = {}
    evictions: dict[str, Evicted] = {}  # by workload
    consolidation: ConsolidationState | None = None
    dry_run_consolidation: ConsolidationState | None = None  # as if the groups in dry run were live
    gangs: dict[str, GangState] = {}
    margin_checked_for: NewestPods | None = None
    # For commands. They are decoded only when they are read, so damage to them costs nothing else.
    history: Raw = ABSENT
    discovered: Raw = ABSENT


# The names under which these were first released.
Surprise, ZoneBet, Dispute, Purchases = TemplateMismatch, ExpectedZones, SchedulerDisagreement, OwnInstances


class NewerStateError(InputError):
    """A later release wrote the state, so this one must not replace it."""


class _Envelope(Struct):
    version: int = STATE_VERSION
    gzip: bytes | None = None  # of the plain form; base64 in JSON


def encode_state(state: State) -> str:
    """Plain while that fits a ConfigMap, and compressed past that. `state_size.fitted` ensures a fit."""
    text = msgspec.json.encode(state, order="sorted")
    if MOST_STORED_BYTES < len(text) <= MOST_PLAIN_BYTES:
        text = msgspec.json.encode(_Envelope(_COMPRESSED_VERSION, compress(text)))
    return text.decode()


def decode_state(text: str) -> State:
    try:
        # The version comes first, because a later format may not fit this one's types.
        plain: str | bytes = text
        version = _version_of(plain)
        if version == _COMPRESSED_VERSION and (packed := msgspec.json.decode(text, type=_Envelope).gzip):
            plain = decompress(packed)
            version = _version_of(plain)
        if version == STATE_VERSION:
            return _decode_plain(plain)
    except (ValueError, zlib.error, RecursionError) as error:
        raise InputError(f"the saved state is damaged: {error}") from error
    kind = NewerStateError if version > STATE_VERSION else InputError
    raise kind(f"the saved state has version {version}, in a form that this release does not read")


class _Versioned(Struct):
    version: int = STATE_VERSION


def _version_of(text: str | bytes) -> int:
    return msgspec.json.decode(text, type=_Versioned).version


def compress(plain: bytes) -> bytes:
    return zlib.compress(plain, wbits=_GZIP)


def decompress(packed: bytes) -> bytes:
    stream = zlib.decompressobj(_GZIP)
    plain = stream.decompress(packed, MOST_PLAIN_BYTES + 1)
    if len(plain) > MOST_PLAIN_BYTES:
        raise ValueError(f"it is larger than {MOST_PLAIN_BYTES // 2**20} MiB once decompressed")
    if not stream.eof:
        raise ValueError("its compressed data is cut short")
    return plain


def _decode_plain(text: str | bytes) -> State:
    try:
        return msgspec.json.decode(text, type=State)
    except msgspec.ValidationError:
        # JSON has no infinity or NaN, so a policy that remembered one has left a null.
        document = msgspec.json.decode(text)
        for group in _objects_in(document, "groups").values():
            memories = _objects_in(group, "policyMemory")
            for policy in [policy for policy, memory in memories.items() if None in memory.values()]:
                del group["policyMemory"][policy]
        return msgspec.json.decode(msgspec.json.encode(document), type=State)


def _objects_in(parent: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    table = parent.get(key)
    items = table.items() if isinstance(table, dict) else ()
    return {name: value for name, value in items if isinstance(value, dict)}
