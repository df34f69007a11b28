"""The finding `redundant_call`."""

from collections.abc import Iterator, Set

from turnscope.model.run import AgentRun
from turnscope.runs.findings.evidence import Evidence, about_calls
from turnscope.runs.findings.repeats import FAILED, UNRECORDED, Repeats, asked


def redundant_call(agent: AgentRun, repeats: Repeats, looping: Set[int]) -> Iterator[Evidence]:
    """An agent made a call again and got the answer that it already had, too seldom for a loop."""
    for first, *later in repeats.chains:
        if first.answer in (FAILED, UNRECORDED) or first.call.sensitive:
            continue
        again = [
            attempt
            for attempt in later
            # After a hand-off, the next agent may never have seen the answer.
            if attempt.answer == first.answer and attempt.turn.agent == first.turn.agent
            if id(attempt.call) not in looping
        ]
        if again:
            yield about_calls("redundant_call", agent, asked([first, *again]), asked(again))
