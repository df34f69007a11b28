"""Value in, redacted value out."""

import re
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from turnscope.config.redaction import RedactionSettings
from turnscope.redaction.markers import DROPPED, FAILED, keyed_tag

UNKNOWN_TOOL = "\0unknown"
"""Stands for the tool where data cannot be attributed to one. The strictest rule applies."""

_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")


class Redacted(NamedTuple):
    value: Any
    rules: tuple[str, ...] = ()
    failed: bool = False


class Redactor:
    def __init__(self, settings: RedactionSettings, key: bytes) -> None:
        self._key = key
        self._dropped = [name for name, policy in settings.tools.items() if policy.action == "drop"]
        self.has_tool_rules = bool(settings.tools)
        self.policy_version = keyed_tag(b"", settings.model_dump_json(exclude={"tag_key"}))

    def redact(
        self,
        value: Any,
        *,
        key: str | None = None,
        tool: str | None = None,
        part: Literal["arguments", "result"] | None = None,
    ) -> Redacted:
        if tool and any(tool == UNKNOWN_TOOL or fnmatchcase(tool, name) for name in self._dropped):
            return Redacted(DROPPED, ("DROPPED/tool",))
        rules: list[str] = []
        try:
            return Redacted(self._walk(value, rules), tuple(rules))
        except RecursionError:
            return Redacted(FAILED, ("REDACTION_FAILED/error",), True)

    def redact_name(self, text: str) -> str:
        return str(self.redact(text).value)

    def redact_id(self, text: str) -> str:
        return self.redact_name(text)

    def search_forms(self, text: str) -> list[str]:
        return [self._marker(match) for match in _EMAIL.finditer(text)]

    def _marker(self, match: re.Match[str]) -> str:
        return f"<EMAIL_ADDRESS:{keyed_tag(self._key, match[0].lower())}>"

    def _walk(self, value: Any, rules: list[str]) -> Any:
        if isinstance(value, str):
            value, count = _EMAIL.subn(self._marker, value)
            rules += ["EMAIL_ADDRESS/pattern"] * count
        elif isinstance(value, dict):
            return {name: self._walk(item, rules) for name, item in value.items()}
        elif isinstance(value, list):
            return [self._walk(item, rules) for item in value]
        return value
