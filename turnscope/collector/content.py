"""Content on its way to storage: digested, redacted once, and split into messages."""

import hmac
import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import orjson
from msgspec import Struct

from turnscope.collector.cache import Cache
from turnscope.collector.messages import Message, Part, read_message, text_of
from turnscope.collector.stops import asks_for_approval, forces_an_answer, is_refusal
from turnscope.collector.values import as_list, as_object, canonical, first_of, is_empty, parsed
from turnscope.config import Settings
from turnscope.model.content import ContentRef
from turnscope.model.span import Request, Response
from turnscope.redaction.redactor import UNKNOWN_TOOL, Redactor
from turnscope.runs.sensitivity import is_sensitive

ToolPart = Literal["arguments", "result"]

_MEGABYTE = 2**20
_LONGEST_NAME = 256
_MOST_NUMBERS = 32
_MEDIA_PARTS = ("blob", "file", "uri", "image", "image_url", "input_image", "input_audio", "input_file", "document")
# Agents that prompt for tools in plain text carry arguments and results inside ordinary messages.
_TOOL_DATA_IN_TEXT = re.compile(
    r"^(?:Observation|Action Input|Calling tools|Tool Output|Call id):|<tool_(?:call|resp)", re.M
)
_FAILURE_IN_TEXT = re.compile(r"Error\b|An error occurred|Unknown tool name|\d+ validation errors?\b")

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Sealed(Struct, frozen=True, gc=False):
    """One redacted value."""

    ref: ContentRef
    key: int
    body: bytes
    rules: tuple[str, ...] = ()
    tool: str = ""
    failed: bool = False


class SealedMessage(Struct, gc=False):
    value: Sealed
    role: str | None
    """None for an entry of a message list that is no message."""
    has_text: bool = False
    instructions: str = ""
    """The unredacted text of a system message."""
    requests: tuple[tuple[Request, Sealed | None], ...] = ()
    responses: tuple[tuple[Response, Sealed], ...] = ()
    forces_answer: bool = False
    asks_approval: bool = False


class Sealer:
    """Its caches change its speed and never its results."""

    def __init__(self, settings: Settings, key: bytes, redactor: Redactor) -> None:
        self._settings = settings
        self._hmac = hmac.new(key, b"content\0", "sha256")
        self._redactor = redactor
        self._by_tool = redactor.has_tool_rules
        self._values: Cache[Sealed] = Cache(8 * _MEGABYTE)
        self._messages: Cache[SealedMessage] = Cache(16 * _MEGABYTE)
        self._instructions: Cache[str] = Cache(4 * _MEGABYTE)
        self._definitions: Cache[tuple[Sealed, dict[str, int]]] = Cache(4 * _MEGABYTE)

    def name(self, value: Any) -> str | None:
        """A redacted label for metadata."""
        if type(value) is not str:
            if not isinstance(value, int | float):
                return None
            value = str(value)
        return self._redactor.redact_name(value)[:_LONGEST_NAME] if value else None

    def value(self, value: Any, tool: str | None = None, part: ToolPart | None = None) -> Sealed:
        text = canonical(value)
        key = digest = self._digest(text)
        policy = tool if self._by_tool else None
        if policy:
            key = self._digest(f"{digest} {part} {policy}".encode())
        if sealed := self._values.get((key, tool)):
            return sealed
        redacted = self._redactor.redact(value, tool=policy, part=part if policy else None)
        size = len(value) if isinstance(value, str) else len(text) if text.isascii() else len(text.decode())
        ref = ContentRef(digest, size, is_empty(value), key if policy else 0)
        owner = self.name(tool) if part and tool != UNKNOWN_TOOL else None
        sealed = Sealed(ref, key, orjson.dumps(redacted.value), redacted.rules, owner or "", redacted.failed)
        return sealed if sealed.failed else self._values.put((key, tool), sealed, len(sealed.body))

    def words(self, text: str) -> Sealed:
        """What a person or a model wrote."""
        return self.value(text, UNKNOWN_TOOL if self._by_tool and _TOOL_DATA_IN_TEXT.search(text) else None)

    def instructions(self, text: str) -> Sealed:
        """A system prompt is long and comes with every call, so it is not even digested again."""
        if known := self._values.get(text):
            return known
        sealed = self.value(text)
        return sealed if sealed.failed else self._values.put(text, sealed, 2 * len(text))

    def attributes(self, attributes: dict[str, Any], tool: str, harmless: re.Pattern[str]) -> Sealed:
        """Attributes of no known meaning. Any of them may be a copy of a tool's data, unless its key is `harmless`."""
        if not self._by_tool:
            return self.value(attributes)
        sealed = {
            self._redactor.redact_name(key): self._redactor.redact(
                value, key=key, tool=None if harmless.search(key) else tool
            )
            for key, value in attributes.items()
        }
        text = canonical(attributes)
        key = self._digest(text + tool.encode())
        return Sealed(
            ContentRef(self._digest(text), len(text), stored_as=key),
            key,
            orjson.dumps({name: each.value for name, each in sealed.items()}),
            tuple(rule for each in sealed.values() for rule in each.rules),
            failed=any(each.failed for each in sealed.values()),
        )

    def numbers(self, arguments: Sealed) -> dict[str, float] | None:
        """The numeric arguments that redaction left, by path."""
        found = zip(range(_MOST_NUMBERS), _numbers(orjson.loads(arguments.body), ""), strict=False)
        return dict(pair for _, pair in found) or None

    def instructions_text(self, value: Any) -> str:
        """A system prompt as text, whether it came as text, as parts or as a message."""
        if isinstance(value, str) and (text := self._instructions.get(value)) is not None:
            return text
        inside = parsed(value)
        message = read_message({"role": "system", "parts": inside.get("parts") if isinstance(inside, dict) else inside})
        text = (message and text_of(message)) or (value if isinstance(value, str) else "")
        return self._instructions.put(value, text, 2 * len(value)) if isinstance(value, str) else text

    def tool_definitions(self, value: Any) -> tuple[Sealed, dict[str, int]]:
        """The definitions, and the size of each by its tool's name."""
        text = value if isinstance(value, str) else canonical(value)
        if known := self._definitions.get(text):
            return known
        definitions = [parsed(each) for each in as_list(value)]
        sizes = {}
        for definition in map(as_object, definitions):
            about = as_object(first_of(definition, "function", "toolSpec")) or definition
            if name := self.name(about.get("name")):
                sizes[name] = len(canonical(definition))
        sealed = self.value(definitions or value)
        return (sealed, sizes) if sealed.failed else self._definitions.put(text, (sealed, sizes), 2 * len(text))

    def history(self, messages: str | list[Any]) -> list[SealedMessage] | None:
        """None for a text that is not a JSON list. A message that was seen before is not even parsed."""
        # Under tool rules a result's fate depends on the call before it, not on its own bytes alone.
        if isinstance(messages, str) and not self._by_tool:
            try:
                pieces = _split(messages)
            except (msgspec.DecodeError, RecursionError):
                pass
            else:
                known = self._messages.get
                return [known(text) or self._new_message(text) for text in map(bytes, pieces)]
        listed = parsed(messages)
        callers: dict[str | None, str] = {}
        return [self.message(raw, callers) for raw in listed] if isinstance(listed, list) else None

    def message(self, raw: Any, callers: dict[str | None, str]) -> SealedMessage:
        """`callers` gathers the tool of each call id along a history."""
        message = read_message(raw)
        if message is None:
            return SealedMessage(self.value(raw, UNKNOWN_TOOL), None)
        values = [self._tool_data(part, callers) for part in message["parts"]]
        outline = [
            {**part, "arguments": value.ref.digest, "response": None} if value else part
            for part, value in zip(message["parts"], values, strict=True)
        ]
        text = canonical([message["role"], outline])
        key = digest = self._digest(b"message" + text)
        if self._by_tool and any(values):
            key = self._digest(canonical([digest, [value and value.key for value in values]]))
        if known := self._messages.get(key):
            return known
        size = sum(
            value.ref.size if value else len(part["content"] if _is_words(part) else canonical(part))
            for part, value in zip(message["parts"], values, strict=True)
        )
        sealed = self._redacted_message(message, values, ContentRef(digest, size, not values, key * (key != digest)))
        return sealed if sealed.value.failed else self._messages.put(key, sealed, 2 * len(sealed.value.body))

    def _new_message(self, text: bytes) -> SealedMessage:
        sealed = self.message(parsed(text.decode()), {})
        return sealed if sealed.value.failed else self._messages.put(text, sealed, 2 * len(text))

    def _tool_data(self, part: Part, callers: dict[str | None, str]) -> Sealed | None:
        if part["type"] == "tool_call":
            callers[part["id"]] = part["name"]
            # A request for approval wraps the call of another tool.
            tool = UNKNOWN_TOOL if asks_for_approval(part) else part["name"]
            return None if part["arguments"] is None else self.value(part["arguments"], tool, "arguments")
        if part["type"] == "tool_call_response" and "response" in part:
            tool = part.get("name") or (part["id"] and callers.get(part["id"])) or UNKNOWN_TOOL
            return self.value(part["response"], tool, None if _reports_failure(part) else "result")
        return None

    def _redacted_message(self, message: Message, values: list[Sealed | None], ref: ContentRef) -> SealedMessage:
        parts: list[Any] = []
        rules: list[str] = []
        requests, responses = [], []
        failed = False
        for part, value in zip(message["parts"], values, strict=True):
            if part["type"] in ("tool_call", "tool_call_response"):
                call_id, name = self.name(part["id"]), self.name(part.get("name"))
                safe = {**part, "id": call_id, "name": name} if name else {**part, "id": call_id}
                if value:
                    safe["arguments" if "arguments" in part else "response"] = orjson.Fragment(value.body)
                    rules += value.rules
                    failed |= value.failed
                parts.append(safe)
                if part["type"] == "tool_call" and not asks_for_approval(part):
                    sensitive = value and name and is_sensitive(name, None, self._settings)
                    numbers = self.numbers(value) if value and sensitive else None
                    requests.append((Request(name or "", call_id, value.ref if value else None, numbers), value))
                elif value and "response" in part:
                    refused = is_refusal(part["response"])
                    responses.append((Response(value.ref, call_id, _reports_failure(part), refused), value))
                continue
            if _is_words(part):
                tool_data = self._by_tool and _TOOL_DATA_IN_TEXT.search(part["content"])
                redacted = self._redactor.redact(part["content"], tool=UNKNOWN_TOOL if tool_data else None)
                parts.append({"type": part["type"], "content": redacted.value})
            else:
                tool_data = self._by_tool and part["type"] not in _MEDIA_PARTS
                redacted = self._redactor.redact(part, tool=UNKNOWN_TOOL if tool_data else None)
                whole = isinstance(redacted.value, dict)
                parts.append(redacted.value if whole else {"type": self.name(part["type"]), "content": redacted.value})
            rules += redacted.rules
            failed |= redacted.failed
        role, text = self.name(message["role"]) or "", text_of(message)
        return SealedMessage(
            Sealed(ref, ref.key, orjson.dumps({"role": role, "parts": parts}), tuple(rules), failed=failed),
            role,
            has_text=bool(text),
            instructions=text if role == "system" else "",
            requests=tuple(requests),
            responses=tuple(responses),
            forces_answer=bool(text) and forces_an_answer(text),
            asks_approval=any(map(asks_for_approval, message["parts"])),
        )

    def _digest(self, text: bytes) -> int:
        keyed = self._hmac.copy()
        keyed.update(text)
        return int.from_bytes(keyed.digest()[:8]) >> 1


def _is_words(part: Part) -> bool:
    return part["type"] in ("text", "reasoning")


def _reports_failure(part: Part) -> bool:
    response = part["response"]
    return "is_error" in part or (isinstance(response, str) and bool(_FAILURE_IN_TEXT.match(response)))


def _numbers(value: Any, path: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(item, f"{path}.{step}" if path else str(step))
    elif isinstance(value, int | float) and not isinstance(value, bool) and 0 < len(path) <= _LONGEST_NAME:
        yield path, float(value)
