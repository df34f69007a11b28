"""What assembly reads from the store, and what it writes back."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from turnscope.model.clock import decimal_seconds
from turnscope.model.run_row import RunRow


class StoredTrace(Struct, gc=False):
    """All the distinct records of one trace."""

    project: str
    trace_id: str
    facts: list[bytes]
    minutes: list[int]
    arrived_at: int
    last_arrived_at: int
    earlier_starts: list[int]
    """The starts under which its run may already have a row."""


class EncodedRuns(Struct):
    """Rows ready to insert. Encoding them is work, so it is done where the runs are assembled."""

    traces: bytes
    runs: bytes


def encode_runs(assembled: Sequence[tuple[StoredTrace, RunRow | None]]) -> EncodedRuns:
    traces, runs = [], []
    for trace, row in assembled:
        place = {
            "project": trace.project,
            "trace_id": trace.trace_id,
            "started_at": decimal_seconds(row.started_at if row else 0),
            "version": len(trace.facts),
            "arrived_at": decimal_seconds(trace.arrived_at),
            "last_arrived_at": decimal_seconds(trace.last_arrived_at),
            "minutes": trace.minutes,
        }
        traces.append(place | {"is_run": row is not None})
        if row:
            runs.append(msgspec.structs.asdict(row) | place)
        # A late span can move a run's start, which is in the sort key: the old row needs a tombstone.
        moved = [start for start in trace.earlier_starts if not row or start != row.started_at]
        runs += [place | {"started_at": decimal_seconds(start), "superseded": 1} for start in moved]
    encoder = msgspec.json.Encoder()
    return EncodedRuns(encoder.encode_lines(traces), encoder.encode_lines(runs))
