"""Finds pods that fit by our rules and stay unbound: a rule that we do not model is holding them back.

Such a class is left out of the plan, and gets only trial nodes, until its oldest pod is bound.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from autoscaler.model.plan import Verdict
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.state import SchedulerDisagreement
from autoscaler.model.wording import counted
from autoscaler.planning.placement.placer import Placer
from autoscaler.planning.placement.pod_batch import PodBatch
from autoscaler.planning.reasons import verdicts
from autoscaler.planning.scale_up.feedback.families import digest
from autoscaler.planning.scale_up.pending import PodVerdict
from autoscaler.scheduling.fit import Fit
from autoscaler.scheduling.rows import Tier

# The state must fit in a ConfigMap.
_MOST_DISPUTES = 1000
_MOST_REPORTED = 10


class SchedulerDisagreements:
    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        self._cluster_state = cluster_state = placer.cluster_state
        self._patience = cluster_state.inputs.settings.scheduler_patience
        self._open: dict[PodClass, tuple[str, SchedulerDisagreement]] = {}  # by the class of its batch
        self._disputed: list[PodBatch] = []
        self.next_state: dict[str, SchedulerDisagreement] = {}

    def set_aside(self, batches: list[PodBatch]) -> list[PodBatch]:
        """Returns the batches that are not disputed."""
        disputes = self._cluster_state.inputs.state.disputes
        by_witness = {dispute.witness: (key, dispute) for key, dispute in disputes.items()}
        for batch in batches if disputes else ():
            for found in filter(None, (by_witness.get(f"{pod.key} {pod.uid}") for pod in batch.pods)):
                self._open[batch.cls] = found
            if batch.cls in self._open and self._is_confirmed(batch, self._open[batch.cls][1]):
                batch.is_disputed = True
                self._disputed.append(batch)
        return [batch for batch in batches if not batch.is_disputed]

    @property
    def worth_a_trial(self) -> list[PodBatch]:
        """A new node does not help a pod that the scheduler has not even looked at."""
        return [
            batch
            for batch in self._disputed
            if batch.pods[0].refusal is not None
            and self._cluster_state.clock.set_timer(self._open[batch.cls][1].next_trial).has_expired
        ]

    def conclude(self, batches: list[PodBatch]) -> Iterator[PodVerdict]:
        """Updates the state, and gives the verdicts on disputed pods."""
        for index, batch in enumerate(self._disputed):
            key, dispute = self._open[batch.cls]
            self.next_state[key] = replace(dispute, confirmed=True)
            why = verdicts.scheduler_disagrees(
                batch.pods[0],
                batch.held.why if batch.held else None,
                self._cluster_state.inputs.cluster.knows_devices,
            )
            if index < _MOST_REPORTED:
                subject = (
                    f"{counted(len(batch.pods), 'pod')} of {batch.cls.namespace}/{batch.pods[0].workload}"
                )
                fix = "Read the pod's events: a rule that the autoscaler does not model is holding it back."
                self._placer.draft.report(why.code, f"{subject}: {why}", fix)
            tried = batch.held.group if batch.held and batch.held.verdict is Verdict.SCALE_UP else None
            yield PodVerdict(batch.pods, Verdict.SCHEDULER_DISAGREES, tried, why)
        for batch in batches:
            if len(self.next_state) < _MOST_DISPUTES and self._should_be_bound_by_now(batch):
                key, dispute = self._open.get(batch.cls) or self._begin(batch.pods[0])
                is_overdue = self._cluster_state.clock.set_timer(dispute.since + self._patience).has_expired
                self.next_state[key] = replace(dispute, confirmed=is_overdue)
                if is_overdue:  # the next plan sets it aside
                    self._cluster_state.clock.set_timer(self._cluster_state.clock.now + 1)

    def _is_confirmed(self, batch: PodBatch, dispute: SchedulerDisagreement) -> bool:
        """If others have taken its room in the meantime, the scheduler was right to refuse it."""
        return dispute.confirmed or (
            self._cluster_state.clock.set_timer(dispute.since + self._patience).has_expired
            and self._fits_now(batch.cls)
        )

    def _fits_now(self, cls: PodClass) -> bool:
        table = self._placer.table
        return bool((Fit(table, cls).passes & table.rows.up_to(Tier.READY)).any())

    def _should_be_bound_by_now(self, batch: PodBatch) -> bool:
        if not (batch.pods and batch.placed) or batch.placed[0][2] not in (
            Verdict.FITS_EXISTING,
            Verdict.PREEMPTS,
        ):
            return False
        pod = batch.pods[0]
        if pod.nominated_node or self._cluster_state.inputs.cluster.stale or batch.awaits_a_removal:
            return False
        return (
            pod.refusal is not None
            or self._cluster_state.clock.set_timer(pod.created + self._patience).has_expired
        )

    def _begin(self, witness: Pod) -> tuple[str, SchedulerDisagreement]:
        dispute = SchedulerDisagreement(
            witness=f"{witness.key} {witness.uid}", since=self._cluster_state.clock.now
        )
        return digest((witness.key,)), dispute
