"""Schemathesis sends every route valid and invalid input. Raise FUZZ_EXAMPLES for a longer search."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.support.server import Server
from tests.support.traffic import new_run, request_of


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A server of its own, as some of these requests erase runs and change policies."""
    server = Server(tmp_path_factory.mktemp("fuzzed")).start()
    trace_id, spans = new_run()
    server.export(request_of(spans))
    server.run(trace_id)
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")

    @schema.hook
    def before_call(context, case, **_):
        # Half of the requests for a run are for one that exists.
        if len(str(case.path_parameters.get("run_id", ""))) % 2:
            case.path_parameters["run_id"] = trace_id

    yield schema
    server.stop()


schema = schemathesis.pytest.from_fixture("api")


@schema.parametrize()
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 10)), suppress_health_check=list(HealthCheck))
def test_no_request_is_a_server_error_and_answers_match_the_schema(case):
    case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])
