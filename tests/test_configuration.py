import re
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnscope.config import load_settings
from turnscope.config.units import format_duration, parse_duration
from turnscope.errors import TurnscopeError

EXAMPLE = """# réglages
port = 1000
host = "localhost"

[retention]
content = "7d"
metadata = "90d"

[agents.support]
max_turns = 12
requires = { issue_refund = ["get_order"] }
budget = { tool_calls = 20, cost_usd = 0.50, duration = "30m" }
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "turnscope.toml"


def test_flags_override_variables_which_override_the_file(file, monkeypatch):
    file.write_text(EXAMPLE, "utf-8")
    monkeypatch.setenv("TURNSCOPE_PORT", "2000")
    monkeypatch.setenv("TURNSCOPE_RETENTION__CONTENT", "1h")
    monkeypatch.setenv("TURNSCOPE_URL", "http://a-variable-for-other-commands")
    settings = load_settings(file, port=3000, host=None)
    assert (settings.port, settings.host) == (3000, "localhost")
    assert (settings.retention.content, settings.retention.metadata) == (timedelta(hours=1), timedelta(days=90))
    assert load_settings(file).port == 2000


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(file, encoding):
    file.write_text(EXAMPLE, "utf-8")
    clean = load_settings(file)
    file.write_text(EXAMPLE, encoding, newline="\r\n")
    assert load_settings(file) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[retention]\ncontent = 30", "retention.content = 30 is not a duration. Write a number and s, m, h or d"),
        ('[retention]\ncontents = "3d"', "retention.contents is not a setting"),
        ("[agents.support]\nmax_turns = 0", "agents.support.max_turns = 0 is not valid"),
        ('[ingest]\nspool = "lots"', 'ingest.spool = "lots" is not a size'),
        ('clickhouse = "tcp://me:hunter2@host"', "clickhouse is not an HTTP address"),
        ("port = ", "not valid TOML"),
    ],
)
def test_a_bad_file_gets_the_setting_and_the_way_out(file, text, message):
    file.write_text(text)
    with pytest.raises(TurnscopeError, match=re.escape(f"{file}: {message}")):
        load_settings(file)


def test_a_bad_variable_is_not_blamed_on_the_file(file, monkeypatch):
    file.write_text(EXAMPLE, "utf-8")
    monkeypatch.setenv("TURNSCOPE_RETENTION__CONTENT", "soon")
    with pytest.raises(TurnscopeError, match=r"^TURNSCOPE_\* variables: retention.content"):
        load_settings(file)


def test_a_missing_file_is_not_an_empty_one():
    with pytest.raises(TurnscopeError, match="cannot read the configuration"):
        load_settings(Path("nowhere.toml"))


@given(st.integers(1, 36500 * 86400))
def test_a_duration_reads_back_as_it_is_written(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))) == timedelta(seconds=seconds)
