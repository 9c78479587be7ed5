"""The figures as Markdown."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.measuring import Benchmark, Figure

HEADINGS = ("Name", "Work", "Target", "Figure", "Wall s, best / median", "CPU s, best / median", "Checked")
SCALING_HEADINGS = ("Name", "Time: a tenth", "whole", "ratio", "Memory: a tenth", "whole", "ratio")


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f}"
    )


def header(headings: Sequence[str]) -> str:
    return f"{_line(headings)}\n|{'---|' * len(headings)}"


def row(benchmark: Benchmark, figure: Figure, judged: bool) -> str:
    target = "" if benchmark.target is None else _amount(benchmark.target, figure.unit)
    value = _amount(figure.value, figure.unit) + (
        " **missed**" if judged and not benchmark.is_met_by(figure) else ""
    )
    times = _best_and_median(figure.wall), _best_and_median(figure.cpu)
    return _line((benchmark.name, benchmark.work, target, value, *times, figure.result))


def failure(benchmark: Benchmark, error: Exception) -> str:
    return _line((benchmark.name, benchmark.work, "", "**failed**", "", "", str(error)))


def row_at(commit: str, row: str | None, error: str) -> str:
    """Another commit's row, to stand under today's."""
    figures = row.removesuffix(" |").split(" | ")[3:] if row else ("cannot run it", "", "", error)
    return _line(("", f"The same at {commit}", "", *figures))


def scaling_row(benchmark: Benchmark, tenth: Figure, whole: Figure) -> str:
    times = _pair(statistics.median(tenth.wall), statistics.median(whole.wall), "s")
    memory = _pair(tenth.memory, whole.memory, "MiB") if tenth.memory and whole.memory else ("", "", "")
    return _line((benchmark.name, *times, *memory))


def _pair(tenth: float, whole: float, unit: str) -> tuple[str, str, str]:
    return _amount(tenth, unit), _amount(whole, unit), f"{whole / tenth:.1f}"


def _best_and_median(times: Sequence[float]) -> str:
    return f"{min(times):.3g} / {statistics.median(times):.3g}" if times else ""


def _amount(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
