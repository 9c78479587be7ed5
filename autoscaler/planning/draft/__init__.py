"""The decision so far. Changes go through one undo log, so anything can be tried and taken back."""

from autoscaler.model.findings import Finding
from autoscaler.model.pods import PodClass
from autoscaler.planning.clusterstate.cluster import ClusterState
from autoscaler.planning.clusterstate.node_group import NodeGroupState
from autoscaler.planning.clusterstate.node_info import NodeInfo
from autoscaler.planning.clusterstate.ranks import Rank
from autoscaler.planning.draft.evictions import Evictions
from autoscaler.planning.draft.group import GroupDraft
from autoscaler.planning.draft.limits import RemainingLimits
from autoscaler.planning.reasons import Reason
from autoscaler.scheduling.undo import Attempt, UndoLog


class Draft:
    """`draft[group]` is what has been decided for one group."""

    def __init__(self, cluster_state: ClusterState) -> None:
        self.cluster_state = cluster_state
        self.undo = UndoLog()
        self.limits = RemainingLimits(cluster_state)
        self.evictions = Evictions(cluster_state, self.undo)
        self.findings = list(cluster_state.findings)
        self.failed_policies: dict[str, Reason] = {}  # by group; a failure outlasts the attempt that met it
        # For pods that do not exist: a class, a row and a number. The scheduler sees that room as free.
        self.held_room: list[tuple[PodClass, int, int]] = []
        self._groups = {
            group: GroupDraft(group, cluster_state.clock, self.limits, self.undo)
            for group in cluster_state.groups
        }
        self._receivers: dict[NodeInfo, bool] = {}

    def __getitem__(self, group: NodeGroupState) -> GroupDraft:
        return self._groups[group]

    def with_packed_nodes(self) -> list[GroupDraft]:
        return [own for own in self._groups.values() if own.packed_rows]

    def attempt(self) -> Attempt:
        """What changes inside the `with` block is taken back at its end, unless it is committed."""
        return self.undo.attempt()

    def rank_of(self, group: NodeGroupState, after: int = 0) -> Rank:
        """Of the next node that would be added to the group, or of the one that many `after` it."""
        return self.cluster_state.ranks.of_next_node(group, self[group].lasting_size + after)

    def may_add_for_pods(self, group: NodeGroupState) -> bool:
        return self.limits.nodes_for(group) > 0 and not self.rank_of(group).veto

    def report(self, code: str, message: str, fix: str, group: NodeGroupState | None = None) -> None:
        self.undo.append(self.findings, Finding(code, message, fix, group.name if group else ""))

    def count_on_room_of(self, node_info: NodeInfo) -> None:
        self.undo.put(self._receivers, node_info, True)

    def receives_pods(self, node_info: NodeInfo) -> bool:
        return node_info in self._receivers
