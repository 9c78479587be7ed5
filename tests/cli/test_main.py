import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from autoscaler.cli import validate
from autoscaler.cli.main import COMMANDS
from autoscaler.model.errors import ClusterError, InputError
from autoscaler.plugins import CredentialsError
from tests.support.cli import run_cli
from tests.support.programs import ROOT

EXAMPLE = ROOT / "config" / "examples" / "starvation"
PLAN = ("plan", "--config", EXAMPLE / "policy.yaml", "--snapshot", EXAMPLE / "cluster.yaml")


def run_process(*arguments, flags=(), stdout=subprocess.PIPE, **environment):
    command = [sys.executable, *flags, "-m", "autoscaler", *arguments]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | environment, timeout=120
    )


def imported_by(*arguments):
    result = run_process(*arguments, flags=["-X", "importtime"])
    assert result.returncode == 0, result.stderr
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_has_help(name):
    result = run_cli(name, "--help")

    assert result.code == 0
    assert result.out.startswith(f"Usage: autoscaler {name} ")


def test_the_version_is_the_distributions():
    assert run_cli("--version").out == f"nodegroup-autoscaler {version('nodegroup-autoscaler')}\n"


def test_a_mistyped_command_gets_a_suggestion():
    result = run_cli("plna")

    assert result.code == 2
    assert "'plan'" in result.err


def test_help_and_an_offline_plan_import_only_what_they_need():
    clients = {"kubernetes", "botocore", "google.auth", "matplotlib"}

    assert not imported_by("--help") & {"numpy", "pydantic", "rich", *clients}
    assert imported_by(*PLAN) & {"pydantic", *clients} == {"pydantic"}


@pytest.mark.parametrize(("error", "code"), [(InputError, 2), (ClusterError, 1), (CredentialsError, 1)])
def test_a_known_failure_is_one_harmless_message(monkeypatch, error, code):
    def fail(_):
        raise error("no \x1b[2J luck")

    monkeypatch.setattr(validate, "load_settings", fail)

    assert run_cli("validate", "--config", "x") == (code, "", "error: no \\x1b[2J luck\n")


def test_ctrl_c_ends_without_a_traceback(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(validate, "load_settings", interrupt)

    assert run_cli("validate", "--config", "x") == (130, "", "")


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    result = run_process(*PLAN, stdout=writing)
    os.close(writing)

    assert result.stderr == ""


def test_a_console_without_unicode_gets_a_plain_arrow():
    assert "5 -> 6" in run_process(*PLAN, PYTHONIOENCODING="ascii").stdout


@pytest.mark.parametrize(
    ("words", "offered"), [("autoscaler pl", "plan"), ("autoscaler plan --sn", "--snapshot")]
)
def test_the_shell_completes_commands_and_their_options(words, offered):
    position = str(words.count(" "))
    result = run_process(_AUTOSCALER_COMPLETE="complete_bash", COMP_WORDS=words, COMP_CWORD=position)

    assert result.stdout.split() == [offered]
