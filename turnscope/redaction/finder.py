"""Runs the rules over one string, which may be JSON, and says what to replace."""

import re
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

import regex

from turnscope.config.redaction import RedactionSettings
from turnscope.redaction import document, tags
from turnscope.redaction.fields import Field, Fields, key_words
from turnscope.redaction.lexicon import is_everyday_word
from turnscope.redaction.markers import MARKER
from turnscope.redaction.overlaps import around_markers, merge
from turnscope.redaction.recurrence import Known
from turnscope.redaction.rules import Found, Rule, addresses, assignments, blobs, contacts, names, numbers, secrets
from turnscope.redaction.scanner import Scanner
from turnscope.redaction.text import ESCAPE_TRIGGER, Text, literal_offsets, shadow, unescape

_BUILT_IN = (*blobs.RULES, *secrets.RULES, *contacts.RULES, *numbers.RULES, *addresses.RULES, *names.RULES)
_LONGEST_CACHED = 200
_ESCAPED = re.compile(r"[\\%&\x1b\x7f]")


@lru_cache(maxsize=8)
def _scanner(triggers: tuple[str, ...]) -> Scanner:
    return Scanner(triggers, is_everyday_word)


def _time_allowed(text: str) -> float:
    """Seconds of CPU for the user's own patterns. The built-in rules are linear and need no clock."""
    return 0.25 + len(text) / 200_000


class Finder:
    def __init__(self, settings: RedactionSettings, key: bytes) -> None:
        self._key = key
        self._disabled = frozenset(name for name, enabled in settings.types.items() if not enabled)
        self.fields = Fields(settings.keys, self._disabled)
        rules = (
            Rule(self.fields.trigger, partial(assignments.find, self.fields)),
            Rule(assignments.OPTION_TRIGGER, partial(assignments.option, self.fields)),
            Rule(ESCAPE_TRIGGER, lambda text, at: ()),
            *_BUILT_IN,
        )
        self._finds = [*(rule.find for rule in rules), names.capitalised]
        self._scan = _scanner(tuple(rule.trigger for rule in rules)).scan
        self._own_patterns = {name: regex.compile(pattern) for name, pattern in settings.patterns.items()}
        self._allowed = [regex.compile(pattern) for pattern in settings.allow]
        self._model = None
        if settings.model:
            from turnscope.redaction.ner import NameModel

            self._model = NameModel(settings.model)
        self._short_string = lru_cache(maxsize=8192)(self._in_string)

    def in_string(self, text: str, key: str, field: Field | None, known: Known | None = None) -> tuple[Found, ...]:
        """What to replace, in order and without overlaps. `known` holds values found elsewhere in the same whole."""
        if known is None and len(text) <= _LONGEST_CACHED >= len(key):
            return self._short_string(text, key, field)
        return self._in_string(text, key, field, known)

    def in_json(self, source: str, key: str, field: Field | None, known: Known | None = None) -> tuple[Found, ...]:
        """The same for valid JSON. Replacing what is found leaves valid JSON of the same shape."""
        outline = document.outline(shadow(source))
        # A key that hides behind an escape sets off no trigger.
        if field or known or self._own_patterns or self._model or ("\\u" in outline and _has_escaped_key(outline)):
            leaves = document.all_leaves(source, outline, self.fields, 0, key, field)
        elif hits := self._scan(outline):
            leaves = document.suspect_leaves(source, outline, hits, 0, self.fields)
        else:
            return ()
        deadline = time.thread_time() + 4 * _time_allowed(source) if self._own_patterns or self._allowed else None
        found: list[Found] = []
        masked_keys = 0
        for start, end, leaf_key, leaf_field in leaves:
            if deadline and not self._model and time.thread_time() > deadline:
                raise TimeoutError
            literal = source[start:end]
            if literal[0] != '"':
                if inside := self.in_string(literal, leaf_key, leaf_field, known):
                    found.append(inside[0]._replace(start=start, end=end, marker=f'"{inside[0].marker}"'))
                continue
            inside = self.in_string(document.decode(literal), leaf_key, leaf_field, known)
            if not inside:
                continue
            start += 1
            if "\\" in literal:
                found += _in_literal(inside, literal[1:-1], start)
            else:
                found += [Found(start + a, start + b, kind, rule, marker) for a, b, kind, rule, marker in inside]
            if outline.startswith(":", end):
                masked_keys += 1
        return tuple(_with_distinct_keys(source, outline, found) if masked_keys > 1 else found)

    def _in_string(self, source: str, key: str, field: Field | None, known: Known | None = None) -> tuple[Found, ...]:
        if document.is_json(source):
            return self.in_json(source, key, field, known)
        if not source or source.isspace():
            return ()
        text, to_source = Text(source, key_words(key)), None
        if _ESCAPED.search(text.shadow):
            plain, to_source = unescape(source)
            text = Text(plain, text.key)
        markers = [match.span() for match in MARKER.finditer(text.plain)] if "<" in text.plain else None
        if field and field.accepts(value := text.plain.strip()):
            start = text.plain.index(value)
            found = [Found(start, start + len(value), field.type, "key")]
        else:
            found = self._by_rules(text, markers, known)
        if not found:
            return ()
        if self._allowed:
            found = self._not_allowed(found, text.plain)
        found = merge(found)
        if markers:
            found = around_markers(found, markers, text.plain)
        return tuple(
            Found(
                to_source(start) if to_source else start,
                to_source(end) if to_source else end,
                kind,
                rule,
                marker or tags.marker(self._key, kind, text.plain[start:end]),
            )
            for start, end, kind, rule, marker in found
        )

    def _by_rules(self, text: Text, markers: list[tuple[int, int]] | None, known: Known | None) -> list[Found]:
        if markers:
            text.shadow = MARKER.sub(lambda match: f"<{'~' * (len(match[0]) - 2)}>", text.shadow)
        found: list[Found] = []
        reached: dict[object, int] = {}
        opaque_until = 0
        for at, trigger in self._scan(text.shadow):
            find = self._finds[trigger]
            if at <= opaque_until or at <= reached.get(find, 0):
                continue
            for item in find(text, at):
                found.append(item)
                reached[find] = item.end
                if item.type == "BLOB":
                    opaque_until = item.end
        if known:
            found += known.find(text)
        if self._model:
            found += self._model.find(text)
        for name, pattern in self._own_patterns.items():
            matches = pattern.finditer(text.plain, timeout=_time_allowed(text.plain))
            found += [Found(*match.span(), name, "own-pattern") for match in matches if match[0]]
        if self._disabled:
            return [item for item in found if item.type not in self._disabled or item.rule == "own-pattern"]
        return found

    def _not_allowed(self, found: list[Found], plain: str) -> list[Found]:
        allowed = bytearray(len(plain))
        for pattern in self._allowed:
            for match in pattern.finditer(plain, timeout=_time_allowed(plain)):
                allowed[match.start() : match.end()] = b"\1" * len(match[0])
        return [item for item in found if allowed.find(0, item.start, item.end) >= 0]


def _has_escaped_key(outline: str) -> bool:
    return re.search(r'\\u[^"\\]{4,60}+"\s*:', outline) is not None


def _in_literal(found: Iterable[Found], literal: str, start: int) -> Iterator[Found]:
    to_literal = literal_offsets(literal)
    for item in found:
        marker = item.marker.replace("\\", "\\\\").replace('"', '\\"')
        yield Found(start + to_literal(item.start), start + to_literal(item.end), item.type, item.rule, marker)


def _with_distinct_keys(source: str, outline: str, found: list[Found]) -> Iterator[Found]:
    """Two keys may get one marker, and a parser would keep only one of them. The second is numbered."""
    spellings: dict[str, dict[str, int]] = {}
    closing = -1
    for item in found:
        if closing < item.end:
            closing = outline.find('"', item.end)
        if item.marker[0] == "<" and outline.startswith(":", closing + 1):
            seen = spellings.setdefault(item.marker, {})
            number = seen.setdefault(source[item.start : item.end], len(seen) + 1)
            item = item._replace(marker=f"{item.marker}#{number}") if number > 1 else item
        yield item
