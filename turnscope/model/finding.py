"""A diagnosis of one run. It is metadata: its sentence is composed when it is read."""

from typing import Literal

from msgspec import Struct

FindingKind = Literal[
    "loop",
    "redundant_call",
    "duplicate_write",
    "unknown_status",
    "context_growth",
    "oversized_result",
    "cache_miss",
    "context_truncated",
    "policy_violation",
]


class Finding(Struct, kw_only=True, omit_defaults=True):
    kind: FindingKind
    agent: str
    turns: list[int]
    """Indexes within the agent run at `path`."""
    path: list[tuple[int, int]] = []
    """From the top agent down: a turn's index, and the position among that turn's sub-agents."""
    tools: list[str] = []
    cause: str | None = None
    wasted_tokens: int | None = None
    wasted_usd: float | None = None
    wasted_ms: float | None = None
