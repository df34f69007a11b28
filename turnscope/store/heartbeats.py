"""How the processes that share a server know of each other."""

import msgspec

from turnscope.model.erasure import Heartbeat
from turnscope.store.store import Store


def write_heartbeat(store: Store, heartbeat: Heartbeat) -> None:
    store.ingest_db.insert(
        "heartbeats", [{"process": heartbeat.process, "body": msgspec.json.encode(heartbeat).decode()}]
    )


def read_heartbeats(store: Store) -> list[tuple[Heartbeat, float]]:
    """Each process's latest, with its age in seconds."""
    sql = "SELECT body, dateDiff('millisecond', written_at, now64(6)) / 1000 FROM heartbeats FINAL ORDER BY process"
    return [(msgspec.json.decode(body, type=Heartbeat), age) for body, age in store.ingest_db.rows(sql)]
