"""docs/walkthrough.md, run as it is written on a real demo. Only the ports differ."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.replay import replaying, without_digests
from tests.support.server import Server, clean_environment, eventually

ROOT = Path(__file__).parents[2]
STEP = re.compile(r"```sh\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("demo"), command="demo").start()
    try:
        eventually(lambda: server.get("/runs", agent="support", prompt_version="v12")["runs"], timeout=600, pause=1)
        firing = {"rule": "turn_cap_rate", "agent": "support", "state": "firing"}.items()
        eventually(lambda: any(firing <= each.items() for each in server.get("/alerts")["alerts"]), 600, pause=1)
        yield server
    finally:
        server.stop()


def run_line(line, folder, environment):
    """Gives the output. A variable that the line sets is kept for later lines."""
    name = re.match(r"(\w+)=", line)
    script = f'set -e -o pipefail\n{line}\nprintf %s "${name[1]}"' if name else line
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (line.endswith("# exits with 1"), False), done
    if name:
        environment[name[1]] = done.stdout
    return done.stdout


def test_the_walkthrough_does_what_it_says(demo, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = clean_environment(TURNSCOPE_URL=demo.url, OTEL_EXPORTER_OTLP_ENDPOINT=demo.url)
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    start, *steps = STEP.findall((ROOT / "docs" / "walkthrough.md").read_text())
    assert start[0] == "turnscope demo\n"
    with ExitStack() as stack:
        for commands, shown in steps:
            if commands.startswith("turnscope replay"):
                replay = stack.enter_context(replaying(tmp_path / shlex.split(commands)[2]))
                environment["OPENAI_BASE_URL"] = f"{replay.url}/v1"
                continue
            output = "".join(run_line(line, tmp_path, environment) for line in commands.splitlines())
            for line in shown.splitlines():
                assert re.search(".*".join(map(re.escape, line.split("…"))), output), f"{line}\nis not in\n{output}"
    assert "Served 8 turns and 8 tool calls. Divergences: 0." in replay.output
    assert ElementTree.parse(tmp_path / "report.xml").getroot().get("failures") == "0"


def test_the_demos_runs_are_the_same_after_export_and_import(demo, server):
    ended = demo.get("/runs", outcome="success,error,turn_cap,paused,escalated", limit=60)["runs"]
    for run in ended:
        server.export(demo.get(f"/runs/{run['id']}/export"))
    for run in ended:
        copy = server.run(run["id"], span_count=run["span_count"])
        assert without_digests(copy) == without_digests(demo.get(f"/runs/{run['id']}"))
