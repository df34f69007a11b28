"""Inputs that the fuzzer has found."""

from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("file", sorted(Path(__file__).with_name("found").glob("*/*")), ids=lambda file: file.name)
def test_an_input_that_once_broke_a_target(file):
    TARGETS[file.parent.name](file.read_bytes())
