import json

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.redaction import finder, harmless_payloads, labelled_texts, quality, share_masked
from tests.support import captures
from tests.support.shared import needs_shared

TARGETS = {
    "EMAIL_ADDRESS": (0.98, 0.98),
    "IBAN_CODE": (0.98, 0.98),
    "CREDIT_CARD": (0.98, 0.93),
    "PHONE_NUMBER": (0.95, 0.75),
    "PERSON": (0.75, 0.70),
    "STREET_ADDRESS": (0.90, 0.50),
}


@needs_shared
@pytest.mark.parametrize("half", [0, 1])
def test_precision_and_recall_reach_their_targets(redactor, half):
    scores = quality(finder(redactor), labelled_texts()[half::2])
    assert {kind: scores[kind] for kind, (p, r) in TARGETS.items() if scores[kind][0] < p or scores[kind][1] < r} == {}


def test_harmless_payloads_are_left_almost_whole(redactor):
    assert max(share_masked(finder(redactor), texts) for texts in harmless_payloads().values()) < 0.005


def _strings(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _strings(item)


@needs_shared
@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_each_string_of_a_capture_loses_its_planted_values_even_without_its_key(redactor, capture):
    strings = set()
    for body, signal, encoding in captures.requests(capture):
        request = ExportLogsServiceRequest if signal == "logs" else ExportTraceServiceRequest
        strings.update(_strings(json.loads(body) if encoding == "json" else MessageToDict(request.FromString(body))))
    before, after = "\n".join(strings), "\n".join(redactor.redact(text).value for text in strings)
    expected = captures.expected(capture)
    planted = expected.get("must_not_be_stored", [])
    pieces = {piece for value in planted for piece in (value, *value.split()) if len(piece) > 6}
    assert [piece for piece in pieces if piece in after] == []
    assert all(after.count(kept) == before.count(kept) for kept in expected.get("must_survive", []))
