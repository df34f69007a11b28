"""`turnscope import`."""

from pathlib import Path
from typing import Annotated

import typer

from turnscope.cli.client import DEFAULT_URL, Client, Key, Url


def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders. `-` is standard input.")],
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Send OTLP files to the server: protobuf, JSON or JSON Lines, compressed or not."""
    from turnscope.cli.importing import import_paths  # loads protobuf

    if not import_paths(paths, Client(url, key)):
        raise typer.Exit(1)
