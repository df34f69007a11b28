"""The finding `duplicate_write`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from turnscope.model.run import AgentRun
from turnscope.runs.findings.evidence import Asked, Evidence, about_calls
from turnscope.runs.findings.timeline import Moment, timeline


def duplicate_write(agents: Sequence[AgentRun]) -> Iterator[Evidence]:
    """A sensitive call succeeded more than once with the same arguments, in any of the run's agents."""
    if sum(call.sensitive for agent in agents for turn in agent.turns for call in turn.tool_calls) < 2:
        return
    writes: dict[tuple[str, int], list[Moment]] = defaultdict(list)
    for moment in timeline(agents):
        call = moment.call
        if call.sensitive and call.status == "ok" and call.approval != "refused" and call.arguments:
            writes[call.name, call.arguments.digest].append(moment)
    for first, *again in writes.values():
        if again:
            agent = again[0].agent
            here = [Asked(each.turn, each.call) for each in (first, *again) if each.agent is agent]
            evidence = about_calls("duplicate_write", agent, here, [Asked(each.turn, each.call) for each in again])
            evidence.finding.count = 1 + len(again)
            evidence.finding.wasted_from = again[0].turn.index
            yield evidence
