"""Send the standard workload as SDKs would, and watch the receiver meanwhile."""

import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SENDERS = 4
_RETRIED = (429, 500, 502, 503, 504)


@dataclass
class Ingested:
    spans: int
    seconds: float = 0
    """From the first request until the last run can be read."""
    cpu_seconds: float = 0
    memory: list[int] = field(default_factory=list)

    @property
    def rate(self):
        return self.spans / self.seconds


def endless(requests):
    """The same requests again and again, under new trace ids. Making fresh ones would cost more than receiving them."""
    while True:
        ending = random.randbytes(4)
        for body, spans in requests:
            request = ExportTraceServiceRequest.FromString(body)
            for span in request.resource_spans[0].scope_spans[0].spans:
                span.trace_id = span.trace_id[:12] + ending
            yield request.SerializeToString(), spans


def send(contender, requests, stop=None):
    """Each sender waits for its answer before it sends again. Gives the number of spans acknowledged."""
    waiting, taking = iter(requests), threading.Lock()
    headers = {"Content-Type": "application/x-protobuf", **contender.headers}

    def sender(_):
        acknowledged = 0
        while not (stop and stop.is_set()):
            with taking:
                body, spans = next(waiting, (None, 0))
            if body is None:
                break
            _deliver(contender.port, body, headers)
            acknowledged += spans
        return acknowledged

    with ThreadPoolExecutor(SENDERS) as senders:
        return sum(senders.map(sender, range(SENDERS)))


def _deliver(port, body, headers):
    for _ in range(60):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        connection.request("POST", "/v1/traces", body, headers)
        status = connection.getresponse().status
        connection.close()
        if status not in _RETRIED:
            break
        time.sleep(1)
    if status != 200:
        raise SystemExit(f"A request got {status}.")


def ingest(contender, requests):
    before, cpu_before = contender.readable_spans(), contender.cpu_seconds()
    memory, done = [contender.memory()], threading.Event()

    def watch():
        while not done.wait(1):
            memory.append(contender.memory())

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    spans = send(contender, requests)
    while (found := contender.readable_spans() - before) < spans:
        if time.perf_counter() - began > 3600:
            raise SystemExit(f"{contender.name} shows {found} of {spans} spans.")
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    done.set()
    memory.append(contender.memory())
    return Ingested(spans, seconds, contender.cpu_seconds() - cpu_before, memory)
