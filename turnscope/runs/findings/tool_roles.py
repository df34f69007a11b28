"""What a tool's name says of it. Metadata cannot tell an edit from a look-up in any other way."""

from functools import lru_cache
from typing import NamedTuple

from turnscope.runs.sensitivity import ACTING_WORDS, READING_WORDS, name_words

_SEARCHING = frozenset({"search", "query", "find", "retrieve", "retriever", "retrieval", "ask", "research", "grep"})
_WRITING = (ACTING_WORDS - {"send"}) | {
    *("write", "edit", "update", "create", "set", "add", "insert", "patch", "apply", "save", "put", "upsert"),
    *("modify", "replace", "move", "rename", "upload", "submit", "book", "mark", "assign", "close", "reset", "fix"),
    *("install", "restart", "click", "type", "fill", "navigate", "goto", "scroll", "press", "select"),
    *("bash", "shell", "terminal", "exec", "execute", "run", "python", "computer", "editor"),
}
# Writing to its own notes changes nothing that the agent is looking at.
_NOTES = frozenset({"todo", "todos", "note", "notes", "log", "scratchpad", "memory", "plan", "thought", "progress"})
_STEPPING = frozenset({"wait", "sleep", "pause", "delay", "next", "scroll", "click", "press", "continue", "step"})


class Role(NamedTuple):
    reads: bool
    searches: bool
    writes: bool
    steps: bool
    """Is meant to be repeated as it is, between other calls: `sleep`, `scroll_down`."""


@lru_cache(maxsize=8192)
def role_of(tool: str) -> Role:
    words = set(name_words(tool))
    reads = bool(words & READING_WORDS)
    return Role(
        reads=reads,
        searches=bool(words & _SEARCHING),
        writes=bool(words & _WRITING) and not reads and not words & _NOTES,
        steps=bool(words & _STEPPING) and not reads,
    )
