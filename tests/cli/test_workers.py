"""Replays in processes of their own."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from autoscaler.cli.workers import Workers
from autoscaler.model.errors import InputError
from tests.simulation.replays import policy
from tests.support.cli import run_cli
from tests.support.processes import spawn
from tests.support.waiting import wait_until

# A node comes and goes every hour for five years, which takes minutes to replay.
HOURLY = "main, policies: {schedule: {windows: [{cron: '0 * * * *', duration: 10m, minSize: 1}]}}"


def arguments(folder, last_arrival):
    (folder / "trace.csv").write_text(f"arrival,duration,cpu,memory\n0,60,4,1Gi\n{last_arrival},60,4,1Gi")
    (folder / "a.yaml").write_text(policy(HOURLY))
    (folder / "b.yaml").write_text(policy(f"{HOURLY}, minSize: 1, hourlyPrice: 2", "other, hourlyPrice: 1"))
    return "--config", folder / "a.yaml", "--config", folder / "b.yaml", "--trace", folder / "trace.csv"


def test_the_output_and_the_report_are_those_of_one_process(tmp_path):
    three = (*arguments(tmp_path, 9000), "--config", tmp_path / "a.yaml")
    results = [
        run_cli("simulate", *three, "--workers", n, "--report", tmp_path / f"{n}.html") for n in (1, 2)
    ]
    assert (results[0].code, results[0]) == (0, results[1])
    assert (tmp_path / "1.html").read_text() == (tmp_path / "2.html").read_text()


def act(item, on_progress):
    """The first fails only once the second has, and the third has begun."""
    number, pipe = item
    on_progress(1)
    if number == 0:
        pipe.read_text()
    elif number == 2:
        pipe.write_text("")
        threading.Event().wait()
    raise InputError(f"item {number} is wrong")


def test_the_first_item_s_error_is_raised_and_the_rest_is_not_waited_for(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    steps = []
    with pytest.raises(InputError, match="item 0"), Workers(2, steps.append) as workers:
        list(workers.map(act, [(number, pipe) for number in range(3)]))
    assert sum(steps) >= 2


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def has_loaded_the_planner(pid):
    return "numpy" in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize(
    ("victims", "number", "status", "message"),
    [
        (slice(None), signal.SIGINT, 130, ""),
        (slice(-1, None), signal.SIGKILL, -signal.SIGKILL, ""),
        (slice(1), signal.SIGKILL, 1, "error: a replay's process ended with status -9"),
    ],
    ids=["Ctrl-C", "the command is killed", "a worker is killed"],
)
def test_nothing_is_left_running(tmp_path, victims, number, status, message):
    command = [
        sys.executable,
        "-m",
        "autoscaler",
        "simulate",
        *arguments(tmp_path, 150_000_000),
        "--workers",
        2,
    ]
    process = spawn(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: sum(map(has_loaded_the_planner, workers_of(process))) == 2)
    for pid in [*workers_of(process), process.pid][victims]:
        os.kill(pid, number)
    # The workers hold these pipes too, so this returns only once they have gone.
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out, err.partition(";")[0].strip()) == (status, "", message)
