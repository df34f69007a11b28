"""The newest runs that match, without reading the older ones."""

from typing import Any

from turnscope.store.database import Params
from turnscope.store.store import Store

_ROWS_PER_RUN = 8


def newest_runs(store: Store, columns: str, where: str, params: Params, limit: int) -> list[list[Any]]:
    """With FINAL, ClickHouse cannot read backwards and stop early. So a read without it first finds how far to go."""
    query = f"SELECT {columns} FROM runs FINAL WHERE {where}"
    order = f"ORDER BY runs.started_at DESC, trace_id DESC LIMIT {limit:d}"
    for [earliest] in store.db.rows(
        f"""SELECT toUnixTimestamp64Micro(started_at) FROM runs WHERE {where}
        ORDER BY started_at DESC LIMIT 1 OFFSET {limit * _ROWS_PER_RUN:d}""",
        params,
    ):
        recent = "AND runs.started_at >= fromUnixTimestamp64Micro({earliest:Int64})"
        rows = store.db.rows(f"{query} {recent} {order}", {**params, "earliest": earliest})
        # Too few, if most of those rows were earlier versions of their runs.
        if len(rows) == limit:
            return rows
    return store.db.rows(f"{query} {order}", params)
