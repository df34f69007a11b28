"""Asking before something that cannot be undone."""

import sys
from typing import Annotated

import typer

from turnscope.errors import TurnscopeError

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would remove.")]


def confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise TurnscopeError("Nothing was changed. Add --yes to go ahead without being asked.")
    if not typer.confirm(question, err=True):
        raise TurnscopeError("Nothing was changed.")
