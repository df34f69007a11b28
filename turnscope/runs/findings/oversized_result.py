"""The finding `oversized_result`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from turnscope.model.run import AgentRun
from turnscope.runs.findings.evidence import CHARACTERS_PER_TOKEN, Asked, Evidence, Loss, about_calls

_MOST_CHARACTERS = 32_000
_MOST_TOOLS = 5


def oversized_result(agent: AgentRun) -> Iterator[Evidence]:
    """A tool returned over 32,000 characters. The excess is waste in each later turn that carries it."""
    by_tool: dict[str, list[Asked]] = defaultdict(list)
    for turn in agent.turns:
        for call in turn.tool_calls:
            if call.result and call.result.size > _MOST_CHARACTERS:
                by_tool[call.name].append(Asked(turn, call))
    for calls in sorted(by_tool.values(), key=lambda calls: -sum(map(_size, calls)))[:_MOST_TOOLS]:
        evidence = about_calls("oversized_result", agent, sorted(calls, key=_size, reverse=True), wasted=[])
        evidence.finding.observed, evidence.finding.baseline = max(map(_size, calls)), _MOST_CHARACTERS
        yield evidence._replace(losses=list(_carried(agent, calls)))


def _size(asked: Asked) -> int:
    return asked.call.result.size if asked.call.result else 0


def _carried(agent: AgentRun, calls: Sequence[Asked]) -> Iterator[Loss]:
    added: dict[int, float] = defaultdict(float)
    for each in calls:
        added[each.turn.index] += (_size(each) - _MOST_CHARACTERS) / CHARACTERS_PER_TOKEN
    excess, size_before = 0.0, calls[0].turn.usage.input or 0
    for turn in agent.turns:
        if excess and (size := turn.usage.input):
            # The framework may have cut the result, or dropped it since.
            excess = min(excess, max(0, size - size_before))
            yield Loss(turn, excess, (turn.cost.fresh + turn.cost.cached) * excess / size if turn.cost else None)
        elif excess:
            yield Loss(turn, excess, None)
        excess += added.get(turn.index, 0)
