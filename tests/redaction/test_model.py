import pytest

from turnscope.errors import TurnscopeError


def test_a_model_finds_names_in_prose_that_no_rule_finds(redactor, redactor_with, tmp_path):
    import spacy

    model = spacy.blank("en")
    model.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Sparrow"}])
    model.to_disk(tmp_path)
    value = {"note": "We owe Sparrow a refund.", "bird": "Heron", "long": "It was late. " * 400 + "So Sparrow left it."}
    assert redactor.redact(value).rules == ()
    assert redactor_with(model=str(tmp_path)).redact(value).rules == ("PERSON/model",) * 2


def test_a_model_that_is_not_there_is_an_error_and_never_a_download(redactor_with, tmp_path):
    with pytest.raises(TurnscopeError, match="neither an installed spaCy model nor a folder"):
        redactor_with(model="no_such_model")
    with pytest.raises(TurnscopeError, match="cannot be loaded as a spaCy model"):
        redactor_with(model=str(tmp_path))
