"""Calls in the order they ran, across a run's agents."""

from collections.abc import Iterable
from typing import NamedTuple

from turnscope.model.run import AgentRun, ToolCall, Turn


class Moment(NamedTuple):
    start_ns: int
    agent: AgentRun
    turn: Turn
    call: ToolCall


def timeline(agents: Iterable[AgentRun]) -> list[Moment]:
    """A call with no span of its own is placed at the end of the turn that asked for it."""
    moments = [
        Moment(call.start_ns or turn.start_ns + round(turn.duration_ms * 1e6), agent, turn, call)
        for agent in agents
        for turn in agent.turns
        for call in turn.tool_calls
    ]
    return sorted(moments, key=lambda moment: moment.start_ns)
