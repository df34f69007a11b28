"""The words in which two texts differ."""

import re
from difflib import SequenceMatcher

from turnscope.model.diff import Edit

_WORD = re.compile(r"<[A-Z_]+(?::[0-9a-f]{12})?>|\w+ ?|\s+|.", re.DOTALL)
# difflib's time grows with the product of the lengths, or worse.
_MOST_PAIRS = 250_000


def edits_between(a: str, b: str) -> list[Edit]:
    """Line by line, then word by word within changed lines. A change too large for that is given whole."""
    edits: list[Edit] = []
    for common, only_a, only_b in _stretches(a.splitlines(keepends=True), b.splitlines(keepends=True)):
        edits.append(("both", common))
        for words, words_a, words_b in _stretches(_WORD.findall(only_a), _WORD.findall(only_b)):
            edits += [("both", words), ("a", words_a), ("b", words_b)]
    merged: list[Edit] = []
    for side, text in edits:
        if merged and merged[-1][0] == side:
            merged[-1] = (side, merged[-1][1] + text)
        elif text:
            merged.append((side, text))
    return merged


def _common_length(a: list[str], b: list[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _stretches(a: list[str], b: list[str]) -> list[tuple[str, str, str]]:
    """In order: what both have, what only `a` has and what only `b` has."""
    start = _common_length(a, b)
    end = _common_length(a[start:][::-1], b[start:][::-1])
    left, right = a[start : len(a) - end], b[start : len(b) - end]
    middle = [("", "".join(left), "".join(right))]
    if 0 < len(left) * len(right) <= _MOST_PAIRS:
        middle = [
            ("".join(left[i:j]), "", "") if tag == "equal" else ("", "".join(left[i:j]), "".join(right[k:m]))
            for tag, i, j, k, m in SequenceMatcher(None, left, right).get_opcodes()
        ]
    return [("".join(a[:start]), "", ""), *middle, ("".join(a[len(a) - end :]), "", "")]
