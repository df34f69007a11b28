"""Findings: deterministic diagnoses of one run, from its metadata alone."""

from turnscope.config import Settings
from turnscope.model.finding import Finding
from turnscope.model.run import Run
from turnscope.runs.findings.cache_miss import cache_miss
from turnscope.runs.findings.context_growth import context_growth
from turnscope.runs.findings.context_truncated import context_truncated
from turnscope.runs.findings.duplicate_write import duplicate_write
from turnscope.runs.findings.evidence import Evidence
from turnscope.runs.findings.loop import loop
from turnscope.runs.findings.oversized_result import oversized_result
from turnscope.runs.findings.policy_violation import policy_violation
from turnscope.runs.findings.redundant_call import redundant_call
from turnscope.runs.findings.repeats import find_repeats
from turnscope.runs.findings.report import report
from turnscope.runs.findings.unknown_status import unknown_status


def diagnose(run: Run, settings: Settings) -> list[Finding]:
    """The run's findings, gravest first. Its totals, outcomes and sensitive calls must already be set."""
    agents = list(run.top.walk())
    found: list[Evidence] = [*policy_violation(agents, settings), *duplicate_write(agents)]
    for agent in agents:
        repeats = find_repeats(agent)
        loops = list(loop(agent, repeats)) if repeats else []
        looping = {id(call) for each in loops for call in each.calls}
        found += loops
        if repeats:
            found += redundant_call(agent, repeats, looping)
        found += unknown_status(agent, run.top.outcome, looping)
        found += oversized_result(agent)
        found += context_growth(agent)
        found += cache_miss(agent, settings)
        found += context_truncated(agent)
    return report(found, run, agents) if found else []


def total_waste_usd(run: Run) -> float | None:
    """What the findings cost together, counting no token twice. None for a run with no price."""
    if run.totals.cost_usd is None:
        return None
    return min(run.totals.cost_usd, sum((finding.counted_usd or 0.0 for finding in run.findings), 0.0))
