"""A workload trace: the pods that arrive, what they ask for, and how long they run."""

from msgspec import Struct

from autoscaler.model.frozen import FrozenMap
from autoscaler.model.pods import Pod, PodClass
from autoscaler.model.selectors import NodeTerm, Toleration

TRACE_VERSION = 1
# A longer span is more likely a mistyped year, which would swamp every figure.
MOST_YEARS = 5
LONGEST_REPLAY = MOST_YEARS * 365.25 * 86400


class Profile(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What alike rows of a trace have in common."""

    requests: FrozenMap[int]  # without zeros, and without the pod slot
    priority: int = 0
    selector: tuple[NodeTerm, ...] = ()  # one term must hold; none asks for nothing
    tolerations: tuple[Toleration, ...] | None = None  # None: the trace does not say
    workload: str = ""
    evictable: bool = False
    is_service: bool = False  # a service carries on after an eviction; a job starts over
    cls: PodClass | None = None  # a recording knows it, and then the fields above do not make one


class Job(Struct, frozen=True, gc=False):
    arrival: float  # Unix time
    duration: float
    profile: Profile
    already_running: bool = False  # it had a node when the trace began
    pod: Pod | None = None  # from a recording: its name, and its node at the start


class SignalChange(Struct, frozen=True, gc=False):
    time: float  # Unix time
    signal: str
    value: float | None  # None: it could not be read


class Trace(Struct, frozen=True):
    jobs: tuple[Job, ...]  # by arrival; empty only for a recording
    ignored_columns: tuple[str, ...] = ()
    signals: tuple[SignalChange, ...] = ()  # by time

    @property
    def start(self) -> float:
        return self.jobs[0].arrival
