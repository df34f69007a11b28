"""The pages' words for outcomes and findings, and for numbers that `model.figures` does not cover."""

from turnscope.model.figures import UNKNOWN
from turnscope.model.finding import FindingKind
from turnscope.model.run import Outcome

OUTCOMES: dict[Outcome, str] = {
    "success": "Success",
    "turn_cap": "Hit cap",
    "error": "Error",
    "budget": "Over budget",
    "incomplete": "Incomplete",
    "escalated": "Escalated",
    "paused": "Paused",
    "running": "Running",
}
FINDINGS: dict[FindingKind, str] = {
    "loop": "Loop",
    "redundant_call": "Redundant call",
    "duplicate_write": "Duplicate write",
    "unknown_status": "No result",
    "context_growth": "Context growth",
    "oversized_result": "Oversized result",
    "cache_miss": "Cache miss",
    "context_truncated": "Context cut",
    "policy_violation": "Policy violation",
}
GRAVE_FINDINGS: frozenset[FindingKind] = frozenset({"loop", "duplicate_write", "policy_violation"})


def percent(share: float | None) -> str:
    """Never rounds a few to none, nor nearly all to all."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def compact(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= max(size * 0.99995, 10_000):
            return f"{number / size:,.1f}{suffix}"
    return f"{number:,.0f}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
