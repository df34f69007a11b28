import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from turnscope.cli.redact import redact
from turnscope.errors import TurnscopeError
from turnscope.redaction.markers import MARKER


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(redact)
    return lambda *flags, text=None: CliRunner().invoke(app, flags, input=text, catch_exceptions=False)


def test_standard_input_goes_to_standard_output_and_leaves_no_file(run, tmp_path):
    result = run(text="to ann@example.org\n")
    assert (MARKER.sub("X", result.stdout), result.stderr) == ("to X\n", "")
    assert list(tmp_path.iterdir()) == []


def test_lines_give_offsets_into_the_input(run):
    texts = ["😀 é ann@example.org", json.dumps({"a": "é\nann@example.org"}), "", "\ud83e\u2028"]
    rows = [json.loads(row) for row in run("--lines", text="\r\n".join(map(json.dumps, texts))).stdout.splitlines()]
    found = [
        [(f["type"], text[f["start"] : f["end"]]) for f in row["found"]] for text, row in zip(texts, rows, strict=True)
    ]
    assert found == [[("EMAIL_ADDRESS", "ann@example.org")]] * 2 + [[], []]
    assert MARKER.sub("X", rows[0]["text"]) == "😀 é X"


def test_a_line_that_is_no_json_string_is_named_and_not_quoted(run):
    with pytest.raises(TurnscopeError, match=r"^Line 2 is not a JSON string[^@]*$"):
        run("--lines", text='"fine"\nann@example.org\n')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_explained_by_place_and_rule(run, tmp_path, encoding):
    (tmp_path / "note.txt").write_bytes("Voilà\nMme Lefèvre, EMP-004211\n".encode(encoding))
    (tmp_path / "policy.toml").write_text("[redaction.patterns]\nBADGE = 'EMP-\\d+'\n")
    result = run("note.txt", "--config", "policy.toml")
    assert MARKER.sub("X", result.stdout) == "Voilà\nMme X, X\n"
    assert [line.split()[:2] for line in result.stderr.splitlines()] == [
        ["2:5", "PERSON/title"],
        ["2:14", "BADGE/own-pattern"],
        ["2", "found."],
    ]


def test_a_tools_policy_can_be_tried(run, tmp_path):
    (tmp_path / "policy.toml").write_text("[redaction.tools.read]\npaths = { 'arguments.why' = 'drop' }\n")
    result = run("--config", "policy.toml", "--tool", "read", "--arguments", text='{"why": "asthma", "n": 1}')
    assert json.loads(result.stdout) == {"why": "<DROPPED>", "n": 1}


def test_start_up_and_redaction_open_no_connection_and_load_no_model():
    script = """
import sys
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and used.append(event))
from turnscope.config.redaction import RedactionSettings
from turnscope.redaction.redactor import Redactor
rules = Redactor(RedactionSettings(), b"key").redact("Ann Okafor, ann@example.org, 203.0.113.57, 536-22-8714").rules
print(len(rules), used, "spacy" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "4 [] False\n"
