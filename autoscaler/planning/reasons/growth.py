"""Why a group gets nodes, and why it gets no more."""

from collections.abc import Sequence

from autoscaler.model.durations import format_time
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.resources import Resources, describe_requests
from autoscaler.model.state import Backoff
from autoscaler.model.wording import counted, listed
from autoscaler.planning.reasons import Reason, fixed, in_context, reason
from autoscaler.planning.workloads import describe_class

# Why it grows.

OTHER_ZONE = fixed("pending-pods", "pending pods need a node in another zone")


@reason("min-size")
def min_size(size: int, has_nodes_to_replace: bool) -> str:
    return f"its minimum size is {size}" + (" and nodes must be replaced" if has_nodes_to_replace else "")


@reason("policy")
def proposed(size: int, policys_words: str) -> str:
    return policys_words or f"it asks for {counted(size, 'node')}"


@reason("pending-pods")
def pods_fit_no_node(pods: int, example: Pod, why: Reason) -> str:
    return f"1 pod fits no node: {why}" if pods == 1 else f"{pods} pods fit no node; for {example.key}, {why}"


@in_context
def displaced_pods(pods: int, why: Reason) -> str:
    return f"{counted(pods, 'pod')} that {why} would have no room"


@reason("margin")
def margin(nodes: int, pods: int) -> str:
    left = f"could leave {counted(pods, 'pod')} pending"
    return f"the scheduler fills nodes as they join, and {left} without {counted(nodes, 'more node')}"


@reason("placeholders")
def room_for_placeholders(placeholders: int, requests: Resources, nodes: int) -> str:
    room = f"{counted(placeholders, 'placeholder')} of {describe_requests(requests)}"
    return f"room for {room} takes {counted(nodes, 'more node')}"


@reason("trial")
def trial_node(cls: PodClass, doubt: Reason) -> str:
    return f"one node is tried for {describe_class(cls)}: {doubt}"


# Why pods that run now need room.

PREEMPTED = fixed("preempted", "will be preempted")


@reason("interrupted")
def node_interrupted(node: str) -> str:
    return f"must leave {node}, which the cloud is taking,"


@in_context
def node_replaced(node: str, why: Reason) -> str:
    return f"must leave {node}, as {why},"


@reason("fail-back")
def moves_back(group: str) -> str:
    return f"should move back from {group}"


# Why it gets no more.

NO_TEMPLATE = fixed("no-template", "the size of its nodes is unknown, so set template.allocatable")
NO_POLICY_ASKS = fixed("no-policy-asks", "no policy of it asks for a node; turn binpack on")
SPREAD_WOULD_CHANGE = fixed(
    "spread", "a new node would fit it only until it joined and changed the pod's spread"
)
NO_HELP_SO_FAR = fixed("scale-up-ineffective", "the last ones have not helped so far")
ON_TRIAL = fixed("trial", "a node has been added as a trial")


@reason("max-size")
def max_size(size: int) -> str:
    return f"its maximum size is {size}"


@reason("max-at-once")
def max_at_once(most: int) -> str:
    return f"it may grow by {most} at once"


@reason("limit")
def over_limit(key: str, amount: str) -> str:
    return f"another node would pass {key} ({amount})"


@reason("vetoed")
def vetoed(expander: str, expanders_words: str) -> str:
    return f"the expander {expander} vetoes it" + (f": it {expanders_words}" if expanders_words else "")


@reason("filtered")
def filtered(filters_words: str) -> str:
    return filters_words


@reason("zone-backed-off")
def zone_backed_off(backoff: Backoff) -> str:
    return f"{backoff.reason}, so that zone is backed off"


@reason("zone-out-of-reach")
def zone_out_of_reach(zones: Sequence[str]) -> str:
    return f"it needs {listed(zones)} and the cloud would fill other zones first; use one group per zone"


@reason("scale-up-ineffective")
def earlier_miss(saved_words: str) -> str:
    return saved_words


@in_context
def not_retried_before(retry_at: float, miss: Reason) -> str:
    return f"{miss}; no other is tried before {format_time(retry_at)}"


@in_context
def nodes_not_added(nodes: int, why: Reason) -> str:
    return f"{counted(nodes, 'more node')} cannot be added: {why}"


@in_context
def no_node_for_pods(pods: int, why: Reason) -> str:
    return f"no node is added for {counted(pods, 'pending pod')}: {why}"


@in_context
def no_room_for_placeholders(placeholders: int, why: Reason) -> str:
    return f"no room for {counted(placeholders, 'placeholder')}: {why}"
