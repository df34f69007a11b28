"""Search in content.

A value matches if it holds every word, in any letter case and order. A "quoted phrase" or a word with punctuation in
it must also stand exactly so. Whole words come from the index; `part*` and scripts without spaces need a scan.
"""

import re
from collections.abc import Sequence

import msgspec

_TERM = re.compile(r'"([^"]+)"|(\S+)')
_WORD = re.compile(r"[^\W_]+")
# The index splits only at ASCII and typographic punctuation, so it cannot vouch for words beyond these scripts.
_UNINDEXED = re.compile(r"[^\x20-\u052f\u1e00-\u1fff\u2000-\u206f\u20ac]|[×÷ªº²³¹µ¼½¾\u02b0-\u036f]")


def traces_holding(phrases: Sequence[str]) -> tuple[str, dict[str, object]]:
    """A query for the ids of `{project}`'s traces whose content matches any of the phrases."""
    params: dict[str, object] = {}

    def bind(text: str) -> str:
        name = f"search_{len(params)}"
        params[name] = text
        return f"{{{name}:String}}"

    alternatives = []
    for phrase in phrases:
        words, exact = [], []
        for quoted, bare in _TERM.findall(phrase):
            term = quoted or bare.strip("*") or bare
            indexed = bare == bare.strip("*") and not _UNINDEXED.search(term)
            words += _WORD.findall(term) if indexed else []
            if not (indexed and _WORD.fullmatch(term)):
                # Content is stored as JSON, so a term is looked for as JSON spells it.
                exact.append(msgspec.json.encode(term).decode()[1:-1])
        conditions = [f"hasAllTokens(body, {bind(' '.join(words))})"] if words else []
        conditions += [f"positionCaseInsensitiveUTF8(body, {bind(term)}) > 0" for term in exact]
        alternatives.append(f"({' AND '.join(conditions) or 'false'})")
    return f"SELECT trace_id FROM contents WHERE project = {{project:String}} AND ({' OR '.join(alternatives)})", params
