"""The part of `policy_violation` that concerns budgets."""

from collections.abc import Callable, Iterator

from turnscope.config.agents import Budget
from turnscope.model.run import AgentRun, Turn
from turnscope.runs.findings.evidence import Evidence, about_turns, lost_turn


def passed_budgets(agent: AgentRun, budget: Budget) -> Iterator[Evidence]:
    """The agent, with its sub-agents, went past a limit. The turns after the one that crossed it are waste."""
    if not agent.turns:
        return
    if budget.tool_calls is not None:
        totals = _running_total(agent, lambda turn: sum(call.executed for call in turn.tool_calls))
        yield from _passed(agent, "tool_call_budget", budget.tool_calls, totals)
    if budget.cost_usd is not None:
        totals = _running_total(agent, lambda turn: turn.cost.total if turn.cost else 0)
        yield from _passed(agent, "cost_budget", budget.cost_usd, totals)
    if budget.duration is not None:
        ends = [*((turn.start_ns - agent.start_ns) / 1e6 for turn in agent.turns[1:]), agent.duration_ms]
        yield from _passed(agent, "duration_budget", budget.duration.total_seconds() * 1000, ends)


def _with_sub_agents(turn: Turn) -> list[Turn]:
    return [turn, *(below for sub_agent in turn.sub_agents for each in sub_agent.walk() for below in each.turns)]


def _running_total(agent: AgentRun, measure: Callable[[Turn], float]) -> list[float]:
    totals, total = [], 0.0
    for turn in agent.turns:
        total += sum(map(measure, _with_sub_agents(turn)))
        totals.append(total)
    return totals


def _passed(agent: AgentRun, cause: str, limit: float, totals: list[float]) -> Iterator[Evidence]:
    # Rounded, so that a sum of prices that equals the limit does not pass it.
    if round(totals[-1], 9) <= limit:
        return
    turns = agent.turns[next(position for position, total in enumerate(totals) if round(total, 9) > limit) :]
    finding = about_turns("policy_violation", turns)
    finding.cause, finding.observed, finding.baseline = cause, totals[-1], limit
    finding.wasted_from = turns[1].index if len(turns) > 1 else None
    yield Evidence(agent, finding, [lost_turn(each) for turn in turns[1:] for each in _with_sub_agents(turn)])
