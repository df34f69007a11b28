import threading
from xml.etree import ElementTree

import pytest

from tests.support.otlp import ingest
from tests.support.replay import EMPTY_ORDER, FOUND_ORDER, exported, new_agent, scripted, stored
from tests.support.server import cli


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    runs = {
        "good": scripted(FOUND_ORDER),
        "capped": scripted(FOUND_ORDER, answer=None),
        "loop": scripted(*[("get_order", {"id": "<&\x01\ufffe]]>"}, {})] * 6, agent='sup"port\x1b', answer=None),
        "forbidden": scripted(("run_sql", {}, [1])),
    }
    for name, trace in runs.items():
        (folder / name).write_bytes(exported(ingest(trace, agents={"support": {"forbidden_tools": ["run_sql"]}})))
    return folder


@pytest.mark.parametrize(
    ("names", "flags", "code"),
    [
        (["good"], [], 0),
        (["good", "capped"], [], 1),
        (["forbidden"], [], 1),
        (["capped", "forbidden"], ["--fail-on", "loop"], 0),
        (["good"], ["--fail-on", "loop,success"], 1),
        (["good", "capped"], ["--min-success", "0.5"], 0),
        (["good", "good", "capped"], ["--min-success", "0.6"], 1),
        (["good", "loop"], ["--min-success", "0.5"], 1),
        (["good", "loop"], ["--min-success", "0.5", "--fail-on", "none"], 0),
    ],
)
def test_files_are_checked_without_a_server(files, names, flags, code):
    done = cli("check", *(files / name for name in names), *flags)
    assert (done.returncode, done.stderr) == (code, "")


def test_the_junit_report_has_a_case_for_each_run_and_one_for_the_rate(files, tmp_path):
    report = tmp_path / "reports" / "junit.xml"
    flags = ("--fail-on", "loop", "--fail-on", "turn_cap", "--min-success", "0.9", "--junit", report)
    assert "\x1b" not in cli("check", files / "good", files / "loop", *flags).stdout
    suite = ElementTree.parse(report).getroot().find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    good, loop, rate = (case.find("failure") for case in suite)
    assert good is None and loop.get("type") == "loop" and "turn_cap: The run ended as turn_cap" in loop.text
    assert rate.get("message") == "1 of 2 runs succeeded, which is under 90%."


def test_stored_runs_are_chosen_by_id_or_by_filter(server):
    agent = new_agent()
    bad = stored(server, scripted(*[EMPTY_ORDER] * 6, agent=agent))["id"]
    for _ in range(2):
        stored(server, scripted(FOUND_ORDER, agent=agent))
    assert "loop: " in server.cli("check", bad[:8]).stdout
    assert "1 failed, 2 passed." in server.cli("check", "--agent", agent).stdout
    assert server.cli("check", "--agent", agent, "--last", 2).returncode == 0


def test_a_run_that_has_not_ended_is_waited_for_and_never_passes(server):
    trace = scripted(FOUND_ORDER)
    server.export(trace.protobuf(trace.spans[1:]))
    server.run(trace.id)
    assert "has not ended" in server.cli("check", trace.id, "--wait", 0).stdout
    threading.Timer(2, server.export, [trace.protobuf()]).start()
    assert server.cli("check", trace.id, "--wait", 60).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Either name runs"),
        (["--agent", "nobody"], "nothing was checked"),
        (["0" * 32], "no such run"),
        (["--agent", "a", "--fail-on", "loops"], "does not know loops"),
        (["--agent", "a", "--fail-on", "none"], "nothing could fail"),
    ],
)
def test_a_check_of_nothing_does_not_pass(server, arguments, words):
    done = server.cli("check", *arguments, "--wait", 0)
    assert done.returncode == 1 and words in done.stderr
