"""Runs benchmarks and prints Markdown tables. A wrong result exits with 1; a missed target is only marked."""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from benchmarks import baseline, commands, live, plans, replays, report, savings
from benchmarks.beside import product_at
from benchmarks.measuring import Trial, WrongResultError
from tests.support.programs import MissingProgram

_MODULES = (plans, baseline, commands, live, savings, replays)
BENCHMARKS = {each.name: each for module in _MODULES for each in module.BENCHMARKS}


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    with ExitStack() as stack:
        try:
            row_beside = stack.enter_context(product_at(options.beside)) if options.beside else None
        except LookupError as error:
            print(f"error: --beside {options.beside}: {error}", file=sys.stderr)
            return 2
        return _run(options, row_beside)


def _run(options: argparse.Namespace, row_beside: Callable[[str, Trial], str] | None) -> int:
    compares = options.scaling or not options.names
    trial = Trial(options.scale, options.runs, options.profile, memory=compares)
    print(f"{report.hardware()}. Scale {trial.scale:g}.\n\n{report.header(report.HEADINGS)}", flush=True)
    scaling, failed = [], False
    for benchmark in (BENCHMARKS[name] for name in options.names or BENCHMARKS):
        try:
            whole = benchmark.measure(trial)
            print(report.row(benchmark, whole, judged=trial.scale == 1), flush=True)
            if row_beside:
                print(row_beside(benchmark.name, trial), flush=True)
            if compares and benchmark.scales:
                tenth = benchmark.measure(replace(trial, scale=trial.scale / 10, profile=False))
                scaling.append(report.scaling_row(benchmark, tenth, whole))
        except (WrongResultError, MissingProgram) as error:
            print(report.failure(benchmark, error), flush=True)
            failed = True
    if scaling:
        print("", report.header(report.SCALING_HEADINGS), *scaling, sep="\n")
    return int(failed)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; by default, all")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the input to use, such as 0.1")
    parser.add_argument("--runs", type=int, default=3, help="how often to time each (default: 3)")
    parser.add_argument("--scaling", action="store_true", help="compare with a tenth, as a run of all does")
    parser.add_argument("--beside", metavar="COMMIT", help="also run each on the product at that commit")
    parser.add_argument("--profile", action="store_true", help="print a cProfile of a plan or a command")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if not 0.02 <= options.scale <= 10 or options.runs < 1:
        parser.error("--scale must be from 0.02 to 10, and --runs at least 1")
    return options


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
