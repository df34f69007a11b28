"""Small runs for the viewer's tests."""

import time
import uuid

from tests.support.otlp import Trace
from tests.support.server import eventually


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:6]}"


def story(agent, calls=(), *, goal="Where is my parcel?", minutes_ago=10, attributes=None, **chat):
    """One turn for each call, which is (tool, arguments, options for `Trace.tool`), then one that answers."""
    trace = Trace(time.time_ns() - int(minutes_ago * 60e9))
    root = trace.agent(agent, attributes=attributes)
    for number, (tool, arguments, options) in enumerate(calls):
        trace.chat(root, user=None if number else goal, calls=[(tool, arguments)], **chat)
        trace.tool(root, tool, arguments, **options)
    trace.chat(root, user=None if calls else goal, text="It comes tomorrow.", **chat)
    return trace


def lookups(count):
    """Calls that make progress, so none is a finding."""
    return [("find_parcel", {"page": page}, {"result": {"rows": [page]}}) for page in range(count)]


def send(server, *traces):
    """Returns when all can be read whole."""
    server.export(traces[0].protobuf([span for trace in traces for span in trace.spans]))
    wanted = {(trace.id, len(trace.spans)) for trace in traces}
    eventually(
        lambda: wanted <= {(run["id"], run["span_count"]) for run in server.get("/runs", limit=1000)["runs"]}, 90
    )
    return traces[0]
