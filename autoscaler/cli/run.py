"""`autoscaler run`."""

import logging
import signal
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from autoscaler.cli.options import Config, Context, Kubeconfig, Namespace, Output
from autoscaler.cli.render import Format, emit, plan_table
from autoscaler.model.collector import long_lived
from autoscaler.model.errors import InputError
from autoscaler.model.plan import Plan
from autoscaler.runtime.reporting.logs import LogFormat, LogLevel, set_up_logging, timestamp

if TYPE_CHECKING:
    from autoscaler.runtime.wiring import Components

log = logging.getLogger(__name__)


def command(
    config: Config,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan when it changes. Write nothing to cluster or cloud.")
    ] = False,
    once: Annotated[bool, Option("--once", help="Decide once, carry that out and exit.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    namespace: Namespace = None,
    listen: Annotated[
        str,
        Option(metavar="HOST:PORT", help="Serves /metrics, /healthz, /readyz and /status; port 0 picks one."),
    ] = "0.0.0.0:8080",
    log_format: Annotated[
        LogFormat, Option(case_sensitive=False, help="How logs are written.")
    ] = LogFormat.PLAIN,
    log_level: Annotated[
        LogLevel, Option(case_sensitive=False, help="The least level logged.")
    ] = LogLevel.INFO,
    output: Output = Format.TABLE,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Record the cluster, for `simulate --trace FILE`.")
    ] = None,
) -> None:
    """Run the autoscaler's loop until SIGTERM or Ctrl-C."""
    with long_lived():
        from autoscaler.kube.connection import connect, own_namespace
        from autoscaler.kube.installation import refuse_a_second_loop
        from autoscaler.runtime.wiring import Components
        from autoscaler.runtime.workqueue import on_a_thread

    if once and record:
        raise InputError("--record follows pods over time, so it cannot be combined with --once")
    set_up_logging(log_format, log_level)
    client = connect(kubeconfig, context, read_only=dry_run)
    show = (lambda _: None) if once else partial(_show_change, output)
    parts = Components(config, client, namespace or own_namespace(), dry_run=dry_run, show=show)
    if not (namespace or parts.is_dry_run()):
        refuse_a_second_loop(client, parts.namespace)
    for number in (signal.SIGTERM, signal.SIGINT):
        # On another thread: the handler may have interrupted this one inside the alarm's lock.
        signal.signal(number, lambda *_: on_a_thread(parts.trigger.stop))
    if once:
        _run_once(parts, output)
    else:
        _run_loop(parts, listen, record)


def _run_once(parts: "Components", output: Format) -> None:
    from autoscaler.runtime.once import run_once

    try:
        run_once(parts)
    finally:
        if parts.reporter.last:
            emit(parts.reporter.last[1], output, plan_table)


def _run_loop(parts: "Components", listen: str, record: Path | None) -> None:
    from autoscaler.runtime.loop import Loop
    from autoscaler.runtime.reporting.server import Server

    with ExitStack() as stack:
        recorders = None
        if record:
            from autoscaler.cli.recording import Recorders

            recorders = Recorders(record, stack)
        loop = Loop(parts, recorders)
        server = Server(listen, loop)
        stack.callback(server.stop)
        log.info("listening on %s%s", server.url, " (dry run)" if parts.is_dry_run() else "")
        loop.run()
    log.info("stopped")


def _show_change(output: Format, plan: Plan) -> None:
    if output is Format.YAML:
        print("---")
    emit(plan, output, lambda _: f"Dry run at {timestamp()}\n{plan_table(plan)}\n")
