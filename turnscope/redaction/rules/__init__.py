"""One file for each family of values. A rule is a cheap Hyperscan trigger and a function that looks closer."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from turnscope.redaction.text import Text


class Found(NamedTuple):
    start: int
    end: int
    type: str
    rule: str
    marker: str = ""
    """Set where the marker is not a plain tag of the text."""


class Rule(NamedTuple):
    trigger: str
    """Runs on the shadow, also inside serialised JSON. Its last character but one must lie within the value."""
    find: Callable[[Text, int], Iterable[Found]]
    """Gets the offset at which the trigger ended. Reads a bounded window, or a run that it reads only once."""
