import json

import pytest

from tests.redaction.cases import ENGLISH, FRENCH, HARMLESS, MACHINE, parse
from turnscope.redaction.markers import MARKER

LABELLED = ENGLISH + FRENCH + MACHINE


@pytest.mark.parametrize("labelled", LABELLED)
def test_exactly_the_personal_values_are_found(redactor, labelled):
    text, expected = parse(labelled)
    assert [(found.type, text[found.start : found.end]) for found in redactor.find(text)] == expected


@pytest.mark.parametrize("labelled", LABELLED)
def test_nesting_in_json_changes_nothing(redactor, labelled):
    text, _ = parse(labelled)
    nested = json.dumps({"arguments": json.dumps([text])})
    redacted = redactor.redact({"call": nested}).value["call"]
    assert json.loads(json.loads(redacted)["arguments"]) == [redactor.redact(text).value]


@pytest.mark.parametrize("labelled", ENGLISH + FRENCH)
def test_a_cut_and_escaped_copy_gets_the_same_markers(redactor, labelled):
    text, _ = parse(labelled)
    cut = repr(json.dumps([json.dumps({"text": text, "more": "and so on"})]))[:-12]
    assert MARKER.findall(redactor.redact(cut).value) == MARKER.findall(redactor.redact(text).value)


@pytest.mark.parametrize("labelled", LABELLED)
def test_a_second_redaction_changes_nothing(redactor, labelled):
    once = redactor.redact(parse(labelled)[0]).value
    assert redactor.redact(once) == (once, (), False)


@pytest.mark.parametrize("text", HARMLESS)
def test_what_debugging_needs_is_kept(redactor, text):
    assert redactor.redact(text) == (text, (), False)
