"""What `simulate` and `tune` share: their options, the simulated cloud's behaviour and the progress bar."""

import re
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Option

from autoscaler.model.durations import parse_duration
from autoscaler.model.errors import InputError
from autoscaler.simulation.cells import Timestamps
from autoscaler.simulation.conditions import Conditions, StockOut
from autoscaler.simulation.jobs import LONGEST_REPLAY, MOST_YEARS
from autoscaler.simulation.recorded.reading import Recording
from autoscaler.simulation.recorded.scenario import measured_conditions

TraceFile = Annotated[
    Path | None, Option("--trace", metavar="FILE", help="The pods to replay: a CSV trace, or a recording.")
]
Dumps = Annotated[
    list[Path] | None,
    Option(
        "--snapshot",
        metavar="PATH",
        help="Start from the nodes and workloads of a dump: a file, a folder or -. Repeatable.",
    ),
]
ReplicasFile = Annotated[
    Path | None,
    Option("--replicas", metavar="CSV", help="When the dump's workloads are scaled and rolled out."),
]
Duration = Annotated[
    str | None,
    Option(
        "--duration",
        metavar="TIME",
        help="How long to replay a dump. Default: until the last row, the last job's end, or rest.",
    ),
]
PodStartup = Annotated[
    str | None,
    Option(
        "--pod-startup",
        metavar="TIME",
        help="From the binding of a dump's pod until it is ready. Default: as recorded, else 0s.",
    ),
]
PodShutdown = Annotated[
    str | None,
    Option(
        "--pod-shutdown",
        metavar="TIME",
        help="From the deletion of a dump's pod until it has gone. Default: as recorded, else 0s.",
    ),
]
Zones = Annotated[
    str, Option("--zones", metavar="A,B,C", help="The zones of each group whose own are not known.")
]
BootTime = Annotated[
    str | None,
    Option(
        "--boot-time",
        metavar="TIME",
        help="From a node's launch until it is Ready. Default: as recorded, else 180s.",
    ),
]
JoinTogether = Annotated[
    bool,
    Option(
        "--join-together", help="Nodes bought together are Ready at once, so waiting pods spread over them."
    ),
]
StockOuts = Annotated[
    list[str] | None,
    Option(
        "--stock-out",
        metavar="GROUP=FROM-TO",
        help="When, after the start, a group launches nothing, as in spot=2h-5h. Repeatable.",
    ),
]
Start = Annotated[
    str | None,
    Option(
        "--start",
        metavar="TIME",
        help="When second 0 of a file without timestamps is, for schedules. "
        "Default: the time of the dump, else 2024-01-01T00:00:00Z.",
    ),
]
Seed = Annotated[int, Option("--seed", metavar="N", help="Changes how the scheduler breaks ties.")]
WorkerCount = Annotated[
    int | None,
    Option("--workers", min=1, metavar="N", help="Replays at a time. Default: one for each core."),
]


def conditions_of(
    start: float,
    boot_time: str | None,
    join_together: bool,
    stock_outs: list[str] | None,
    seed: int,
    zones: str,
    pod_startup: str | None,
    pod_shutdown: str | None,
    recording: Recording | None = None,
) -> Conditions:
    default = measured_conditions(recording) if recording else Conditions()

    def given(option: str, text: str | None, otherwise: float) -> float:
        return otherwise if text is None else duration_of(option, text)

    return Conditions(
        boot_time=given("--boot-time", boot_time, default.boot_time),
        join_together=join_together,
        stock_outs=tuple(_stock_out(text, start) for text in stock_outs or ()),
        seed=seed,
        zones=tuple(dict.fromkeys(zones.replace(",", " ").split())),
        pod_startup=given("--pod-startup", pod_startup, default.pod_startup),
        pod_shutdown=given("--pod-shutdown", pod_shutdown, default.pod_shutdown),
    )


def duration_of(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def start_time(text: str, option: str = "--start") -> float:
    try:
        return Timestamps([text]).read(text)
    except ValueError as error:
        raise InputError(f"{option}: {text!r} {error}") from None


def _stock_out(text: str, start: float) -> StockOut:
    match = re.fullmatch(r"([^=]+)=([^-]+)-([^-]+)", text)
    if not match:
        raise InputError(f"--stock-out: {text!r} is not GROUP=FROM-TO; write it like spot=2h-5h")
    since, until = (duration_of("--stock-out", part) for part in (match[2], match[3]))
    if until <= since:
        raise InputError(f"--stock-out: {text!r} ends before it starts")
    if until > LONGEST_REPLAY:
        raise InputError(f"--stock-out: {text!r} ends after the {MOST_YEARS} years that a replay may cover")
    return StockOut(match[1], start + since, start + until)
