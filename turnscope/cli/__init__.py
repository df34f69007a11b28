"""The turnscope command."""

import sys

from turnscope.errors import TurnscopeError


def main() -> None:
    # Each worker process imports this module again, so it loads nothing until it is called.
    from turnscope.cli.commands import app
    from turnscope.cli.terminal import plain

    try:
        app(prog_name="turnscope")
    except TurnscopeError as error:
        sys.exit(plain(str(error)))
