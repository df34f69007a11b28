"""The list of commands."""

from importlib.metadata import version
from typing import Annotated

import typer

from turnscope.cli import alerts, audit, backup, keys, redact, runs, serve

# Typer's own tracebacks print local variables, which may hold unredacted text.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"turnscope {version('turnscope')}")
        raise typer.Exit


@app.callback()
def _turnscope(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Record what AI agents do, and say what went wrong."""


for command in (
    serve.serve,
    serve.demo,
    runs.runs,
    runs.show,
    runs.rebuild,
    backup.backup,
    backup.restore,
    audit.audit,
    redact.redact,
):
    app.command()(command)
app.add_typer(alerts.app, name="alerts")
app.add_typer(keys.app, name="keys")
