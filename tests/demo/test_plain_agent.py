import subprocess
import sys
from pathlib import Path

from tests.support.server import clean_environment

EXAMPLE = Path(__file__).parents[2] / "examples" / "plain_agent.py"


def ask(server, question):
    environment = clean_environment(OTEL_EXPORTER_OTLP_ENDPOINT=server.url)
    done = subprocess.run([sys.executable, EXAMPLE, question], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()[1]


def test_the_example_sends_a_readable_run(server):
    run = server.run(ask(server, "Where is my order 4387?"), outcome="success", turn_count=2, findings=[])
    assert (run["goal"], run["answer"]) == ("Where is my order 4387?", "Your order was shipped with Colibri.")
    assert run["cost_usd"] > 0


def test_the_example_loops_on_an_unknown_order(server):
    run = server.run(ask(server, "Where is my order 4512?"), outcome="turn_cap", turn_count=5)
    assert [finding["kind"] for finding in run["findings"]] == ["loop"]
