"""`autoscaler tune`."""

import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

from typer import Option

from autoscaler.cli.options import Config, Output
from autoscaler.cli.render import Format, emit
from autoscaler.cli.render_text import columns, printable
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
    duration_of,
    progress_bar,
)
from autoscaler.cli.workers import Workers
from autoscaler.model.errors import InputError
from autoscaler.model.wording import counted
from autoscaler.settings.discovery import with_discovered
from autoscaler.settings.document import read_text
from autoscaler.settings.load import parse_settings
from autoscaler.simulation.comparison import seconds, times_floor
from autoscaler.simulation.knobs import knobs_for
from autoscaler.simulation.playing import check_playable
from autoscaler.simulation.summary import Waits, require_a_pod_that_ran
from autoscaler.simulation.tuning import TUNED_SHARE, Search, Trial, Tuning


def command(
    config: Config,
    trace_file: TraceFile = None,
    dumps: Dumps = None,
    replicas_file: ReplicasFile = None,
    duration: Duration = None,
    max_wait: Annotated[
        list[str] | None,
        Option(
            "--max-wait",
            metavar="STAT=TIME",
            help="The wait to stay within: mean, p50, p95, p99 or max. Repeatable. Default: p95=30s.",
        ),
    ] = None,
    max_evictions: Annotated[
        int | None,
        Option("--max-evictions", min=0, metavar="N", help="The most evictions in the whole replay."),
    ] = None,
    trials: Annotated[int, Option("--trials", min=2, metavar="N", help="How many settings to try.")] = 24,
    worker_count: WorkerCount = None,
    boot_time: BootTime = None,
    join_together: JoinTogether = False,
    stock_outs: StockOuts = None,
    pod_startup: PodStartup = None,
    pod_shutdown: PodShutdown = None,
    zones: Zones = "",
    start: Start = None,
    seed: Seed = 0,
    output: Output = Format.TABLE,
) -> None:
    """Find the cheapest settings that meet the targets, and print the policy file with them."""
    target = dict(_limit(part) for text in max_wait or ["p95=30s"] for part in text.split(","))
    text = read_text(config)
    settings = parse_settings(text, str(config))
    scenario = load_scenario(trace_file, dumps, replicas_file, start, duration, [settings])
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
    if discovered := discovered_for(settings, scenario):
        settings, _ = with_discovered(settings, discovered)
    check_playable(settings, scenario, conditions, str(config))
    search = Search(
        text=text,
        knobs=knobs_for(text, settings, scenario.trace, has_services=scenario.dump is not None),
        scenario=scenario,
        conditions=conditions,
        target=target,
        trials=trials,
        max_evictions=max_evictions,
        discovered=discovered,
    )

    with progress_bar() as progress, Workers(worker_count) as workers:
        task = progress.add_task("Trying settings", total=trials + 2)
        tuning = search.run(workers.map, lambda: progress.advance(task))
    require_a_pod_that_ran(tuning.held_out_winner.result, str(config))
    emit(tuning, output, _annotated_file)
    if not (tuning.winner.meets_target and tuning.held_out_winner.meets_target):
        print(f"warning: {_verdict(tuning)}", file=sys.stderr)


def _limit(text: str) -> tuple[str, float]:
    statistic, _, time = text.strip().partition("=")
    if statistic.lower() not in Waits.__struct_fields__ or not time:
        known = ", ".join(Waits.__struct_fields__)
        raise InputError(f"--max-wait: {text!r} is not a target; write it like p95=30s, with one of {known}")
    return statistic.lower(), duration_of("--max-wait", time)


def _annotated_file(tuning: Tuning) -> str:
    """The findings are comments, so that the whole output can be saved as the policy file."""
    notes = [f"# {line}".rstrip() for line in _notes(tuning)]
    return "\n".join([*notes, tuning.policy_file.rstrip("\n")])


def _notes(tuning: Tuning) -> Iterator[str]:
    statistics = list(dict.fromkeys(["mean", *tuning.max_wait_seconds]))
    target = " and ".join(f"{name} {seconds(most)}" for name, most in tuning.max_wait_seconds.items())
    yield f"Target: waits within {target}."
    if (cap := tuning.max_evictions) is not None:
        yield f"At most {counted(cap, 'eviction')} in all, so {int(cap * TUNED_SHARE):,} in the first part."
    yield ""
    yield f"Cost against wait on the first {TUNED_SHARE:.0%} of the trace, from {tuning.trials} trials:"
    shown = [
        *tuning.frontier,
        *(each for each in (tuning.winner, tuning.current) if each not in tuning.frontier),
    ]
    yield from _table(shown, tuning.winner, statistics)
    yield ""
    yield f"On the last {1 - TUNED_SHARE:.0%}, which the search did not see (evictions count from the start):"
    yield from _table([tuning.held_out_winner, tuning.held_out_current], tuning.held_out_winner, statistics)
    yield ""
    if not tuning.winner.settings:
        yield "No trial did better than the file as it is, so it is unchanged."
    yield _verdict(tuning)
    if notes := tuning.held_out_winner.result.not_modelled:
        yield from ("", "What these replays do not model:", *(f"  {printable(note)}" for note in notes))


def _table(trials: Sequence[Trial], winner: Trial, statistics: Sequence[str]) -> list[str]:
    titles = list(dict.fromkeys(title for trial in trials for title in trial.settings))
    priced = winner.result.cost is not None
    header = ["", "cost" if priced else "node-hours", "floor", *statistics, "evictions", "target", *titles]
    rows = {
        tuple(trial.settings.values()): [
            "winner" if trial == winner else "" if trial.settings else "current",
            f"{trial.result.spent:,.2f}",
            times_floor(trial.result),
            *(seconds(getattr(trial.result.wait_seconds, name)) for name in statistics),
            f"{trial.result.evictions:,}",
            "met" if trial.meets_target else "missed",
            *(trial.settings.get(title, "") for title in titles),
        ]
        for trial in trials
    }
    return columns([header, *rows.values()], right=range(1, len(header)))


def _verdict(tuning: Tuning) -> str:
    if tuning.winner.result.unscheduled or tuning.held_out_winner.result.unscheduled:
        return "Some pods never run, and the waits leave them out; `autoscaler simulate` says why."
    cap = tuning.max_evictions
    if cap is not None and tuning.winner.result.evictions > cap * TUNED_SHARE:
        return (
            "No trial kept to the cap on evictions, and this is the nearest. Try scaleDown.mode: whenEmpty."
        )
    if not tuning.winner.meets_target:
        return "No trial met the target, and this is the nearest. Raise minSize, or allow a longer wait."
    if not tuning.held_out_winner.meets_target:
        return "The winner misses the target on the held-out part. Tune on a longer trace, or with a margin."
    return "The winner meets the target on the held-out part too."
