"""`turnscope backup` and `turnscope restore`."""

from pathlib import Path
from typing import Annotated

import typer

from turnscope.cli.serve import Clickhouse, Config, Data
from turnscope.cli.terminal import err, out, plain
from turnscope.config import load_settings


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder to write the backup to.")],
    data: Data = None,
    config: Config = None,
    clickhouse: Clickhouse = None,
) -> None:
    """Copy the whole store and its keys. The server may be running."""
    from turnscope.app.live_backup import back_up

    with err.status("Backing up"):
        back_up(load_settings(config, data=data, clickhouse=clickhouse), folder)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    out.print(f"Backed up to {plain(str(folder))} ({size / 1e6:,.1f} MB). It holds the tag key: keep it private.")


def restore(
    folder: Annotated[Path, typer.Argument(help="A folder that `turnscope backup` wrote.")],
    data: Data = None,
    config: Config = None,
    clickhouse: Clickhouse = None,
) -> None:
    """Load a backup into a new data folder and an empty store: embedded, a server or a cluster."""
    from turnscope.app.backup import restore_backup

    settings = load_settings(config, data=data, clickhouse=clickhouse)
    with err.status("Checking the backup") as status:
        manifest = restore_backup(folder, settings, lambda table: status.update(f"Restoring {table}"))
    out.print(f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC. Repeat any erasure made since then.")
