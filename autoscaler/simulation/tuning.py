"""Searches for the cheapest settings that meet a target, and checks them on a part that it has not seen."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product
from operator import le

from msgspec import Struct
from msgspec.structs import replace

from autoscaler.model.errors import InputError
from autoscaler.plugins import Discovered
from autoscaler.settings.discovery import with_discovered
from autoscaler.settings.load import parse_settings
from autoscaler.simulation.conditions import Conditions
from autoscaler.simulation.jobs import Trace
from autoscaler.simulation.knobs import Knob, policy_file
from autoscaler.simulation.playing import play
from autoscaler.simulation.scenario import Scenario
from autoscaler.simulation.summary import Summary, summarize

# The share of the arrival times, or of the replay's length, that the search sees.
TUNED_SHARE = 0.7
# Fixed, so that the result does not depend on the number of cores.
_ROUND = 4

Choice = tuple[int, ...]  # a position in each knob's values; empty for the file as it is
Target = Mapping[str, float]  # the longest wait allowed, by field of `Waits`
# Calls the function with each policy file and a listener for its progress, perhaps several at a time.
MapReplays = Callable[[Callable[[str, Callable[[int], None]], Summary], Iterable[str]], Iterable[Summary]]


class Trial(Struct, frozen=True, kw_only=True, rename="camel"):
    settings: dict[str, str]  # empty for the file as it is
    meets_target: bool
    result: Summary


class Tuning(Struct, frozen=True, kw_only=True, rename="camel"):
    """These fields are the JSON of `tune -o json`."""

    max_wait_seconds: dict[str, float]
    trials: int
    frontier: tuple[Trial, ...]  # cheapest first
    current: Trial
    winner: Trial  # if no trial meets the target, the nearest
    held_out_current: Trial
    held_out_winner: Trial
    policy_file: str
    max_evictions: int | None = None  # in the whole replay


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    text: str
    knobs: tuple[Knob, ...]
    scenario: Scenario
    conditions: Conditions
    target: Target
    trials: int
    max_evictions: int | None = None  # in the whole replay; the part that is tuned on gets its share
    discovered: Sequence[Sequence[Discovered]] = ()  # what the dump says of each `discovery` entry

    def run(self, map_replays: MapReplays, on_replay: Callable[[], None]) -> Tuning:
        earlier, split_at = split(self.scenario)
        results: dict[Choice, Summary] = {}

        def evaluate(choices: Sequence[Choice], part: Scenario, since: float) -> dict[Choice, Summary]:
            found = {}
            replay = partial(_replay, part, self.conditions, self.discovered, since)
            summaries = map_replays(replay, map(self._file, choices))
            for choice, summary in zip(choices, summaries, strict=True):
                found[choice] = summary
                on_replay()
            return found

        choices = self._first_choices()[: self.trials]
        while choices:
            results |= evaluate(choices, earlier, earlier.start)
            choices = list(islice(self._next_choices(results), min(_ROUND, self.trials - len(results))))

        winner = self._ranked(results)[0]
        held_out = evaluate(list(dict.fromkeys([(), winner])), self.scenario, split_at)
        return Tuning(
            max_wait_seconds=dict(self.target),
            trials=len(results),
            frontier=tuple(self._trial(choice, results) for choice in self._frontier(results)),
            current=self._trial((), results),
            winner=self._trial(winner, results),
            held_out_current=self._trial((), held_out, share=1),
            held_out_winner=self._trial(winner, held_out, share=1),
            policy_file=self._file(winner),
            max_evictions=self.max_evictions,
        )

    def _first_choices(self) -> list[Choice]:
        """The file as it is, the thriftiest settings, and each knob alone at its middle and its far end."""
        thrifty = (0,) * len(self.knobs)
        turned = [
            (*thrifty[:at], round(share * (len(knob.values) - 1)), *thrifty[at + 1 :])
            for share in (0.5, 1)
            for at, knob in enumerate(self.knobs)
        ]
        if self.max_evictions is not None:
            # The thriftiest settings evict most, so under a cap each is tried with gentle drains instead.
            turned = [self._gentle(choice) for choice in (thrifty, *turned)]
        return list(dict.fromkeys([(), thrifty, *turned]))

    def _gentle(self, choice: Choice) -> Choice:
        return tuple(
            position or len(knob.values) - 2 if knob.path[-1] == "utilizationBelow" else position
            for knob, position in zip(self.knobs, choice, strict=True)
        )

    def _next_choices(self, results: Mapping[Choice, Summary]) -> Iterator[Choice]:
        """Untried neighbours of the best trials: thriftier if one meets the target, else more generous."""
        seen = set(results)
        for choice in self._ranked(results):
            step = -1 if self._meets_target(results[choice]) else 1
            knobs = range(len(choice))
            moves = [{at: step} for at in knobs]
            moves += [{at: step, other: -step} for at, other in product(knobs, knobs) if at != other]
            for move in moves:
                moved = tuple(position + move.get(at, 0) for at, position in enumerate(choice))
                if moved not in seen and all(
                    0 <= n < len(k.values) for n, k in zip(moved, self.knobs, strict=True)
                ):
                    seen.add(moved)
                    yield moved

    def _ranked(self, results: Mapping[Choice, Summary]) -> list[Choice]:
        def rank(choice: Choice) -> tuple[float, ...]:
            result = results[choice]
            excess = max(self._excess(result), 0)
            # A percentile stays at the boot time until it is met, so the mean shows who is nearer.
            return (
                result.unscheduled,
                self._over_cap(result),
                excess > 0,
                round(excess),
                excess and result.wait_seconds.mean,
                result.spent,
            )

        return sorted(results, key=rank)

    def _frontier(self, results: Mapping[Choice, Summary]) -> list[Choice]:
        """The trials that no cheaper one equals in the target's waits, the mean, and any capped evictions."""
        fewest = min(result.unscheduled for result in results.values())
        front: list[tuple[Choice, tuple[float, ...]]] = []
        for choice, result in sorted(results.items(), key=lambda item: item[1].spent):
            evictions = 0 if self.max_evictions is None else result.evictions
            harms = self._excess(result), result.wait_seconds.mean, evictions
            if result.unscheduled == fewest and not any(all(map(le, other, harms)) for _, other in front):
                front.append((choice, harms))
        return [choice for choice, _ in front]

    def _meets_target(self, result: Summary, share: float = TUNED_SHARE) -> bool:
        return self._excess(result) <= 0 and not self._over_cap(result, share)

    def _over_cap(self, result: Summary, share: float = TUNED_SHARE) -> float:
        return 0 if self.max_evictions is None else max(result.evictions - share * self.max_evictions, 0)

    def _excess(self, result: Summary) -> float:
        return max(float(getattr(result.wait_seconds, name)) - most for name, most in self.target.items())

    def _values(self, choice: Choice) -> list[tuple[Knob, str]]:
        return [(knob, knob.values[position]) for knob, position in zip(self.knobs, choice, strict=False)]

    def _file(self, choice: Choice) -> str:
        return policy_file(self.text, self._values(choice)) if choice else self.text

    def _trial(self, choice: Choice, results: Mapping[Choice, Summary], share: float = TUNED_SHARE) -> Trial:
        result = results[choice]
        return Trial(
            settings={knob.title: value for knob, value in self._values(choice)},
            meets_target=self._meets_target(result, share) and not result.unscheduled,
            result=replace(result, config="tuned" if choice else "current"),
        )


def split(scenario: Scenario) -> tuple[Scenario, float]:
    """The earlier part, in which no pod outlasts the moment of the split, and that moment."""
    trace, start, end = scenario.trace, scenario.start, scenario.end
    if end is None and trace:
        end = trace.jobs[-1].arrival
    if end is None or end <= start:
        problem = "all pods of the trace arrive at once" if trace else "demand never changes"
        raise InputError(f"{problem}, so no part of it can be held out; use a longer trace or replicas file")
    moment = start + TUNED_SHARE * (end - start)
    jobs = tuple(
        replace(job, duration=min(job.duration, moment - job.arrival))
        for job in (trace.jobs if trace else ())
        if job.arrival < moment
    )
    earlier = dataclasses.replace(
        scenario,
        trace=Trace(jobs, signals=trace.signals) if trace and (jobs or scenario.recording) else None,
        changes=tuple(change for change in scenario.changes if change.time <= moment),
        end=moment if scenario.dump else None,
    )
    return earlier, moment


def _replay(
    scenario: Scenario,
    conditions: Conditions,
    discovered: Sequence[Sequence[Discovered]],
    since: float,
    text: str,
    on_progress: Callable[[int], None],
) -> Summary:
    settings = parse_settings(text, "the tuned file")
    if discovered:
        settings, _ = with_discovered(settings, discovered)
    return summarize(play(settings, scenario, conditions, on_progress).since(since), "")
