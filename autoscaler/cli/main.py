"""The `autoscaler` command. A subcommand's module is imported only when it is chosen."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from autoscaler.cli.render_text import printable
from autoscaler.model.collector import long_lived
from autoscaler.model.errors import ClusterError, InputError
from autoscaler.model.names import APP

# Name: (module.function, summary).
COMMANDS = {
    "run": ("run.command", "Run the autoscaler's loop."),
    "plan": ("plan.command", "Print one decision, and apply nothing."),
    "savings": ("savings.command", "Say what the nodes cost, and what they could cost."),
    "explain": ("explain.command", "Say why a pod waits, a node stays or a group has its size."),
    "doctor": ("doctor.command", "Check the set-up, with a fix for each finding."),
    "selftest": ("selftest.command", "Prove growth and removal on a real group."),
    "validate": ("validate.command", "Check a policy file offline."),
    "snapshot": ("snapshot.command", "Save what a plan needs, to reproduce it offline."),
    "status": ("status.command", "Show what a running loop last decided."),
    "history": ("history.command", "Show what the loop did, and why."),
    "pause": ("pause.pause", "Stop all actions, or removals alone."),
    "resume": ("pause.resume", "Lift a pause."),
    "replace": ("replace.command", "Ask the loop to replace nodes."),
    "cleanup": ("cleanup.command", "Remove the autoscaler's taints and placeholders."),
    "init": ("init.command", "Write a starting policy file."),
    "import": ("", "Convert another autoscaler's settings, or Prometheus' history."),
    "schema": ("schema.command", "Print the JSON Schema of the policy file."),
    "simulate": ("simulate.command", "Replay a workload to see what a policy costs."),
    "tune": ("tune.command", "Find the cheapest settings that meet a wait target."),
}
# Name: {subcommand: module.function}.
SUBCOMMANDS = {
    "import": {
        "cluster-autoscaler": "import_cluster_autoscaler.command",
        "escalator": "import_.command",
        "prometheus": "import_prometheus.command",
    }
}

# Plain help: it starts faster than rich's, and treats nothing as markup.
_STYLE: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


class _LazyGroup(TyperGroup):
    """Lists stand-ins, and swaps one for the real command once it is named."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(_load(args[0]), args[0])
        return super().resolve_command(ctx, args)


@long_lived()
def _load(name: str) -> Any:
    target, summary = COMMANDS[name]
    holder = typer.Typer(name=name, add_completion=False, **_STYLE)
    if name in SUBCOMMANDS:
        holder.callback(help=summary, no_args_is_help=True)(lambda: None)
    for command, where in SUBCOMMANDS.get(name, {name: target}).items():
        module, function = where.split(".")
        holder.command(command)(getattr(import_module(f"autoscaler.cli.{module}"), function))
    return typer.main.get_command(holder)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(APP, import_module("importlib.metadata").version(APP))
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """An autoscaler for Kubernetes node groups that explains every decision."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Always ends in SystemExit: 1 when the cluster or cloud fails, 2 on bad usage or input."""
    # Our matrices are tiny, and numpy would otherwise start a thread for each of the host's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Otherwise Python walks every object as it exits, to free memory that is about to go anyway.
    atexit.register(gc.freeze)
    app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, callback=_top_level, **_STYLE)
    for name, (_, summary) in COMMANDS.items():
        app.command(name, help=summary)(lambda: None)
    try:
        typer.main.get_command(app).main(arguments, prog_name="autoscaler")
    except Exception as error:
        # Imported late, since the plug-in interface loads pydantic.
        from autoscaler.plugins import CloudError

        if not isinstance(error, InputError | ClusterError | CloudError):
            raise
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
