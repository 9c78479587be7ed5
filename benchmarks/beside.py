"""Runs a benchmark on the product as it was at another commit."""

import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import report
from benchmarks.measuring import Trial

_ROOT = Path(__file__).resolve().parents[1]
_HARNESS = ("benchmarks", "tests")


@contextmanager
def product_at(commit: str) -> Iterator[Callable[[str, Trial], str]]:
    """Yields a function that returns a benchmark's row. Raises LookupError for an unknown commit."""
    archive = subprocess.run(["git", "archive", "--end-of-options", commit], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        raise LookupError(archive.stderr.decode().strip())
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        product = [each for each in files if each.name.partition("/")[0] not in _HARNESS]
        files.extractall(folder, product, filter="data")
        for name in _HARNESS:
            Path(folder, name).symlink_to(_ROOT / name)
        yield partial(_row, commit, folder)


def _row(commit: str, folder: str, name: str, trial: Trial) -> str:
    command = [sys.executable, "-m", "benchmarks", name, f"--scale={trial.scale}", f"--runs={trial.runs}"]
    # Some processes start in this checkout, which must not come first on their path.
    environment = os.environ | {"PYTHONPATH": folder, "PYTHONSAFEPATH": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    row = next((line for line in done.stdout.splitlines() if line.startswith(f"| {name} | ")), None)
    return report.row_at(commit, row, done.stderr.strip().rpartition("\n")[2])
