import json

import pytest

from turnscope.config import load_settings
from turnscope.errors import TurnscopeError
from turnscope.redaction.markers import MARKER
from turnscope.redaction.redactor import UNKNOWN_TOOL

RECORD = {"email": "ann@example.org", "visits": [{"notes": "asthma", "room": 12}]}


def kinds(value):
    return json.loads(MARKER.sub(r"<\g<type>>", json.dumps(value)))


def test_a_type_can_be_turned_off(redactor_with):
    redactor = redactor_with(types={"IP_ADDRESS": False, "PERSON": False})
    value = {"first_name": "Ann", "log": "Ann Lee at 203.0.113.57, ann@example.org"}
    assert kinds(redactor.redact(value).value) == {**value, "log": "Ann Lee at 203.0.113.57, <EMAIL_ADDRESS>"}


@pytest.mark.parametrize("key", ["loyalty_number", "loyaltyNumber", "Loyalty-Number", "app.loyalty_number"])
def test_an_own_key_is_masked_however_it_is_spelt(redactor_with, key):
    redactor = redactor_with(keys=["loyalty_number"])
    assert kinds(redactor.redact({key: [77, {"type": "LY-1"}], "number": 3}).value) == {
        key: ["<MASKED>", {"type": "<MASKED>"}],
        "number": 3,
    }
    assert kinds(redactor.redact(f"Card({key}='LY-1') ?{key}=LY-2&a=1").value) == (
        f"Card({key}='<MASKED>') ?{key}=<MASKED>&a=1"
    )
    assert redactor.redact("LY-1", key=key).value in redactor.search_forms("ly-1")


@pytest.mark.parametrize("key", ["numéro_fidélité", "会员号", "x"])
def test_an_own_key_may_be_in_any_script(redactor_with, key):
    assert kinds(redactor_with(keys=[key]).redact({key: "LY-1"}).value) == {key: "<MASKED>"}


def test_an_own_pattern_makes_a_type(redactor_with):
    redactor = redactor_with(patterns={"BADGE": r"^EMP-\d{6}"})
    redacted = redactor.redact({"who": "EMP-004211 left"})
    assert (kinds(redacted.value), redacted.rules) == ({"who": "<BADGE> left"}, ("BADGE/own-pattern",))
    assert redactor.search_forms("EMP-004211")[0] in redacted.value["who"]


def test_an_own_pattern_leaves_markers_alone(redactor_with):
    redactor = redactor_with(patterns={"CODE": r"[0-9a-f]{6}|[A-Z]{5}"})
    once = redactor.redact("ann@example.org abc123").value
    assert redactor.redact(once).value == once


def test_allowed_text_stays_but_shields_nothing_around_it(redactor_with):
    redactor = redactor_with(allow=[r"help@example\.org", r"example\.net", "Marie Curie"])
    text = "help@example.org, ann@example.net, Marie Curie"
    assert kinds(redactor.redact(text).value) == "help@example.org, <EMAIL_ADDRESS>, Marie Curie"


@pytest.mark.parametrize("policy", [{"patterns": {"SLOW": r"(a|aa)+\1b"}}, {"allow": [r"(a|aa)+\1b"]}])
def test_a_pattern_that_runs_out_of_time_masks_the_whole_value(redactor_with, policy):
    redacted = redactor_with(**policy).redact({"text": "b ann@example.org " + "a" * 80})
    assert redacted == ("<REDACTION_FAILED>", ("REDACTION_FAILED/timeout",), True)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, {**RECORD, "email": "<EMAIL_ADDRESS>"}),
        ({"action": "keep"}, RECORD),
        ({"action": "drop"}, "<DROPPED>"),
        ({"action": "mask"}, {"email": "<MASKED>", "visits": [{"notes": "<MASKED>", "room": "<MASKED>"}]}),
        ({"paths": {"arguments": "drop"}}, {**RECORD, "email": "<EMAIL_ADDRESS>"}),
        (
            {"paths": {"result.visits.notes": "drop", "result.email": "keep"}},
            {**RECORD, "visits": [{"notes": "<DROPPED>", "room": 12}]},
        ),
        (
            {"action": "drop", "paths": {"result.*.room": "keep"}},
            {"email": "<DROPPED>", "visits": [{"notes": "<DROPPED>", "room": 12}]},
        ),
    ],
)
def test_a_tool_has_its_own_policy(redactor_with, policy, expected):
    redactor = redactor_with(tools={"read_*": policy})
    assert kinds(redactor.redact(RECORD, tool="read_file", part="result").value) == expected
    as_text = redactor.redact(json.dumps(RECORD), tool="read_file", part="result").value
    assert kinds(as_text if expected == "<DROPPED>" else json.loads(as_text)) == expected
    assert redactor.redact(RECORD, tool="search", part="result") == redactor.redact(RECORD)


def test_a_copy_that_paths_cannot_reach_into_gets_the_strictest_action(redactor_with):
    redactor = redactor_with(tools={"read": {"paths": {"result.visits.notes": "drop"}}})
    assert redactor.redact(repr(RECORD), tool="read", part="result").value == "<DROPPED>"
    assert redactor.redact(RECORD, tool="read").value == "<DROPPED>"
    wrapped = {"content": [{"type": "text", "text": json.dumps(RECORD)}]}
    assert "asthma" not in str(redactor.redact(wrapped, tool="read", part="result").value)
    wrapped = {"content": [{"type": "text", "text": repr(RECORD)}]}
    assert redactor.redact(wrapped, tool="read", part="result").value == {
        "content": [{"type": "text", "text": "<DROPPED>"}]
    }


def test_data_of_an_unknown_tool_gets_the_strictest_rule(redactor_with):
    lenient = {"search": {"action": "keep"}}
    assert kinds(redactor_with(tools=lenient).redact("ann@example.org", tool=UNKNOWN_TOOL).value) == "<EMAIL_ADDRESS>"
    strict = redactor_with(tools={**lenient, "read": {"paths": {"result.notes": "drop"}}})
    assert strict.redact(RECORD, tool=UNKNOWN_TOOL) == ("<DROPPED>", ("DROPPED/tool",), False)


def test_the_policy_version_follows_the_policy_and_not_the_key(redactor_with):
    version = redactor_with().policy_version
    assert redactor_with(tag_key="0123456789abcdef").policy_version == version
    assert redactor_with(keys=["badge"]).policy_version != version


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("allow = ['TRIP-(']", r'redaction.allow.0 = "TRIP-\(" is not a regular expression: missing \)'),
        ("patterns = { BADGE = 'a*' }", "redaction.patterns.BADGE .* matches the empty text"),
        ("patterns = { badge = 'a' }", "is not a type name"),
        ("types = { EMAIL = false }", "EMAIL_ADDRESS"),
        ("tools.read.paths = { notes = 'drop' }", "Start with arguments or result"),
        ("tools.read.action = 'hide'", "'keep', 'scan', 'mask' or 'drop'"),
        ("tag_key = 'short'", r"redaction.tag_key is too short"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(tmp_path, toml, message):
    file = tmp_path / "turnscope.toml"
    file.write_text(f"[redaction]\n{toml}\n")
    with pytest.raises(TurnscopeError, match=message):
        load_settings(file)
