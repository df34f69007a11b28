"""The facts in a record's messages: its prompt, its replies, the calls that they ask for and answer."""

from typing import Any

from turnscope.collector.content import Sealed, Sealer
from turnscope.collector.dialects.reading import Reading
from turnscope.collector.history import History, SealedMessage
from turnscope.collector.messages import finish_reason_of, read_message, text_of
from turnscope.collector.values import parsed
from turnscope.model.span import STANDARD_NAMES, Span


def read_messages(span: Span, reading: Reading, history: History, sealer: Sealer) -> list[Sealed]:
    """Fill in the span, and give the content that it now points at."""
    kept: list[Sealed] = []
    is_call = span.kind == "model" or span.kind == "log"
    prompt = _listed(reading, "prompt", history)
    head = 0
    while head < len(prompt) and prompt[head].instructions:
        head += 1
    if head or reading.instructions is not None:
        instructions = history.instructions(reading.instructions, tuple([each.instructions for each in prompt[:head]]))
        if instructions.ref.size:
            span.instructions = instructions.ref
            kept.append(instructions)
    if prompt:
        span.prompt = tuple([message.value.ref for message in prompt[head:]])
        kept += [row for message in prompt[head:] for row in message.rows]
        _read_prompt_end(span, prompt, is_call)

    replies = _replies(reading, history, is_call)
    if replies:
        span.replies = tuple([reply.value.ref for reply in replies])
        kept += [row for reply in replies for row in reply.rows]
        if is_call:
            span.requests = tuple(replies[0].requests)
            kept += replies[0].arguments
            if replies[0].has_text and not span.requests:
                span.answer = replies[0].value.ref
        elif replies[-1].role == "assistant" and (text := _last_text(reading.replies)):
            # An agent's output may pack every call and result into the message that ends with its answer.
            kept.append(sealer.words(text))
            span.answer = kept[-1].ref
        if replies[-1].asks_approval:
            span.stop = "paused"
    if is_call or span.kind == "agent":
        for message in prompt[:head] + prompt[-1:] + replies[-1:]:
            if message.forces_answer:
                span.stop = "turn_cap"
    return kept


def _listed(reading: Reading, field: str, history: History) -> list[SealedMessage]:
    value = getattr(reading, field)
    if value is None or value == "":
        return []
    messages = history.messages(value if isinstance(value, (str, list)) else [value])
    if messages is None and isinstance(single := parsed(value), dict):
        messages = history.messages([single])
    if messages is None:
        reading.rest[reading.sources.pop(field, STANDARD_NAMES[field])] = value
        reading.truncated = True
        reading.warnings.append("A list of messages is truncated or is not JSON. It is kept as plain text.")
    return messages or []


def _read_prompt_end(span: Span, prompt: list[SealedMessage], is_call: bool) -> None:
    # The newest user message is this run's request. Those before it are the conversation's.
    for message in reversed(prompt):
        if message.role == "user" and message.has_text:
            span.goal = message.value.ref
            break
    start = len(prompt)
    while is_call and start and prompt[start - 1].role != "assistant":
        start -= 1
    span.responses = tuple([response for message in prompt[start:] for response in message.responses])


def _replies(reading: Reading, history: History, is_call: bool) -> list[SealedMessage]:
    if reading.replies is None:
        return []
    if only := history.only_reply(reading.replies):
        reading.finish_reason = (is_call and reading.finish_reason) or only[1]
        return [only[0]]
    raw = parsed(reading.replies)
    if isinstance(raw, list) and raw:
        if not reading.finish_reason or not is_call:
            reading.finish_reason = finish_reason_of(raw[0 if is_call else -1]) or reading.finish_reason
        if is_call and len(raw) > 1 and not all(map(finish_reason_of, raw)):
            # Not several choices, but the items of one reply.
            parts = [part for each in raw for part in (read_message(each) or {"parts": [each]})["parts"]]
            raw = [{"role": "assistant", "parts": parts}]
        reading.replies = raw
    return _listed(reading, "replies", history)


def _last_text(replies: Any) -> str:
    listed = parsed(replies)
    message = read_message(listed[-1] if isinstance(listed, list) else listed) or {"parts": []}
    parts = message["parts"]
    start = max((n + 1 for n, part in enumerate(parts) if part["type"].startswith("tool_call")), default=0)
    return text_of({"parts": parts[start:]}).strip()
