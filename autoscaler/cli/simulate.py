"""`autoscaler simulate`."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec.structs import replace
from typer import Option

from autoscaler.cli.options import Output
from autoscaler.cli.render import Format, emit
from autoscaler.cli.render_text import columns, paragraph
from autoscaler.cli.replay_inputs import discovered_for, load_scenario
from autoscaler.cli.replay_options import (
    BootTime,
    Dumps,
    Duration,
    JoinTogether,
    PodShutdown,
    PodStartup,
    ReplicasFile,
    Seed,
    Start,
    StockOuts,
    TraceFile,
    WorkerCount,
    Zones,
    conditions_of,
    progress_bar,
)
from autoscaler.cli.workers import Progress, Workers
from autoscaler.model.errors import InputError
from autoscaler.model.wording import counted
from autoscaler.settings.discovery import with_discovered
from autoscaler.settings.document import read_text
from autoscaler.settings.load import parse_settings
from autoscaler.settings.values import Settings
from autoscaler.simulation.comparison import (
    columns_of,
    comparison,
    disturbed_workloads,
    not_modelled,
    title_of,
)
from autoscaler.simulation.conditions import Conditions
from autoscaler.simulation.history import History
from autoscaler.simulation.playing import check_playable, play
from autoscaler.simulation.recorded.format import journal_path
from autoscaler.simulation.recorded_signals import signals_path
from autoscaler.simulation.scenario import Scenario
from autoscaler.simulation.summary import Summary, require_a_pod_that_ran, summarize

_MOST_REASONS = 5
_MOST_WORKLOADS = 15


class _PolicyFile(NamedTuple):
    """What a worker gets: the plug-ins in parsed settings need not survive pickling."""

    source: str
    text: str


def command(
    configs: Annotated[
        list[Path],
        Option("--config", "-c", metavar="FILE", help="A policy file. Repeat it to compare several."),
    ],
    trace_file: TraceFile = None,
    dumps: Dumps = None,
    replicas_file: ReplicasFile = None,
    duration: Duration = None,
    boot_time: BootTime = None,
    join_together: JoinTogether = False,
    stock_outs: StockOuts = None,
    pod_startup: PodStartup = None,
    pod_shutdown: PodShutdown = None,
    zones: Zones = "",
    start: Start = None,
    seed: Seed = 0,
    worker_count: WorkerCount = None,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE.html", help="Also write a page with charts.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Replay a workload through the planner, to see what a policy costs and how long pods wait."""
    files, policies = [], []
    for path in configs:
        files.append(file := _PolicyFile(str(path), read_text(path)))
        policies.append(parse_settings(file.text, file.source))
    scenario = load_scenario(trace_file, dumps, replicas_file, start, duration, policies)
    conditions = conditions_of(
        scenario.start,
        boot_time,
        join_together,
        stock_outs,
        seed,
        zones,
        pod_startup,
        pod_shutdown,
        scenario.recording,
    )
    for path, settings in zip(configs, [_with_groups_of(scenario, each) for each in policies], strict=True):
        check_playable(settings, scenario, conditions, str(path))
    played = [path for path in (replicas_file, trace_file, *(dumps or ())) if path]
    if report:
        if not find_spec("matplotlib"):
            raise InputError("--report needs matplotlib, which the image leaves out: pip install matplotlib")
        beside = [journal_path(trace_file), signals_path(trace_file)] if trace_file else []
        _check_destination(report, [*configs, *filter(Path.exists, [*played, *beside])])

    with progress_bar() as progress:
        task = progress.add_task("Replaying pods", total=scenario.steps * len(policies) or None)
        with Workers(worker_count, partial(progress.advance, task)) as workers:
            results = list(workers.map(partial(_replay, scenario, conditions, bool(report)), files))
    short = [path.name for path in configs]
    names = short if len(set(short)) == len(short) else map(str, configs)
    summaries = [replace(summary, config=name) for (summary, _), name in zip(results, names, strict=True)]
    for path, summary in zip(configs, summaries, strict=True):
        require_a_pod_that_ran(summary, str(path))
    emit(summaries if len(summaries) > 1 else summaries[0], output, lambda _: _table(summaries))

    if report:
        from autoscaler.simulation.report import render_report

        histories = [history for _, history in results if history]
        page = render_report(played[0].name, conditions, summaries, histories)
        try:
            report.write_text(page, encoding="utf-8")
        except OSError as error:
            raise InputError(f"--report: cannot write {report}: {error.strerror}") from None


def _with_groups_of(scenario: Scenario, settings: Settings) -> Settings:
    return with_discovered(settings, discovered_for(settings, scenario))[0] if scenario.dump else settings


def _replay(
    scenario: Scenario, conditions: Conditions, keeps_history: bool, file: _PolicyFile, on_progress: Progress
) -> tuple[Summary, History | None]:
    settings = _with_groups_of(scenario, parse_settings(file.text, file.source))
    history = play(settings, scenario, conditions, on_progress)
    return summarize(history, ""), history if keeps_history else None


def _check_destination(report: Path, inputs: Sequence[Path]) -> None:
    """Comes before the replay, which may take minutes."""
    if report.is_dir() or not report.parent.is_dir():
        raise InputError(f"--report: cannot write {report}; name a file in a folder that exists")
    if report.exists() and any(map(report.samefile, inputs)):
        raise InputError(f"--report: {report} is an input of this replay; name another file")


def _table(summaries: Sequence[Summary]) -> str:
    shown = columns_of(summaries)
    header = ["", *map(title_of, shown)]
    lines = columns([header, *comparison(shown)], right=range(1, len(header)))
    if disturbed := disturbed_workloads(shown):
        rows = [["Evictions by workload", *header[1:]], *disturbed[:_MOST_WORKLOADS]]
        lines += ["", *columns(rows, right=range(1, len(header)))]
        more = len(disturbed[_MOST_WORKLOADS:])
        lines.append(
            f"and {more:,} more; -o json lists them all" if more else "No other workload was evicted."
        )
    for each in summaries:
        if each.unscheduled:
            never_ran = f"Under {each.config}, {counted(each.unscheduled, 'pod')} never ran"
            lines += ["", paragraph(f"{never_ran}, which the waits and the floor leave out:")]
            lines += [paragraph(reason, "  ", "    ") for reason in each.unscheduled_reasons[:_MOST_REASONS]]
            if more := len(each.unscheduled_reasons[_MOST_REASONS:]):
                lines.append(f"  and {more:,} more; -o json lists them all")
        if each.findings:
            lines += ["", paragraph(f"Under {each.config}, the planner reported:")]
            lines += [paragraph(f"{found.code}: {found.message}", "  ", "    ") for found in each.findings]
    if notes := not_modelled(summaries):
        lines += ["", "What this replay does not model:", *(paragraph(n, "  ", "    ") for n in notes)]
    return "\n".join(lines)
