import json

import pytest

from tests.support.node import free_port
from tests.support.server import cli
from tests.support.traffic import new_run, request_of


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        (f"/runs/{'0' * 32}", 404, "no such run"),
        ("/runs/not-an-id/spans", 404, "no such run"),
        ("/runs?cursor=nonsense", 400, "cursor"),
        ("/runs?since=yesterday", 400, "since"),
        ("/runs?outcome=great", 400, "turn_cap"),
        ("/runs?limit=0", 400, "limit"),
        ("/nowhere", 404, "Not Found"),
    ],
)
def test_an_error_is_json_and_names_its_cause(server, path, status, cause):
    response = server.http.get(f"/api/v1{path}")
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_openapi_describes_what_a_run_really_holds(server):
    trace_id, spans = new_run()
    server.export(request_of(spans))
    run = server.run(trace_id)
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["RunDetail"]["properties"].keys() == run.keys()
    assert schemas["TurnDetail"]["properties"].keys() == run["turns"][0].keys()


def test_the_terminal_lists_and_shows_a_run_and_its_text_stays_text(server):
    hostile = "[bold]x[/nope] \x1b]0;title\x07 :smile:"
    message = json.dumps([{"role": "user", "parts": [{"type": "text", "content": hostile}]}])
    trace_id, spans = new_run("terminal", gen_ai__input__messages=message)
    server.export(request_of(spans))
    run = server.run(trace_id)
    listed, shown = server.cli("runs", "--agent", "terminal").stdout, server.cli("show", trace_id[:10].upper()).stdout
    for output in (listed, shown):
        assert trace_id in output
        assert r"[bold]x[/nope] \x1b]0;title\x07 :smile:" in output
    assert f"Turn {run['turn_count']}" in shown
    assert run["turns"][0]["tool_calls"][0]["name"] in shown
    assert json.loads(server.cli("show", trace_id, "--json").stdout) == run


def test_a_command_without_a_server_says_how_to_start_one():
    result = cli("runs", "--url", f"http://127.0.0.1:{free_port()}")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "turnscope serve" in line
