"""Findings on real frameworks' runs, and on any run at all."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.findings.script import UNANSWERED, Call, Failure, run_of
from tests.support.captures import CAPTURES, ingest_capture
from tests.support.shared import needs_shared
from turnscope.model.finding import Finding
from turnscope.runs.findings import total_waste_usd
from turnscope.runs.findings.sentences import describe

LOOPS = {
    "loop": ("same_call", "empty_result"),
    "reformulated": ("reworded", "unchanged_result"),
    "alternating": ("cycle", "unchanged_result"),
}


@needs_shared
@pytest.mark.parametrize("capture", CAPTURES)
def test_a_capture_has_its_loop_and_no_other_finding(capture):
    loop = LOOPS.get(capture.partition("/")[2])
    found = [(each.kind, each.pattern, each.cause) for each in ingest_capture(capture).run.findings]
    assert found == ([("loop", *loop)] if loop else [])


calls = st.builds(
    Call,
    st.sampled_from(["get_order", "search", "edit_file", "sleep", "issue_refund"]),
    st.sampled_from([{}, {"q": "a"}, {"q": "a longer one"}, "bare", None]),
    st.sampled_from([{}, "ok", "passage " * 30, None, Failure(), UNANSWERED]),
)


@given(
    st.lists(st.lists(calls, min_size=1, max_size=3), max_size=14),
    st.sampled_from([None, "turn_cap", "budget", "error", "paused"]),
)
def test_every_finding_names_real_turns_and_can_be_told_after_storage(turns, outcome):
    rules = {"requires": {"issue_refund": ["get_order"]}, "budget": {"tool_calls": 20}}
    ingested = run_of(*turns, outcome=outcome, agents={"support": rules})
    run = ingested.run
    for finding in run.findings:
        stored = msgspec.json.decode(msgspec.json.encode(finding), type=Finding)
        assert finding.turns and set(finding.turns) <= {turn.index for turn in run.top.turns}
        assert describe(stored, ingested.contents) == describe(finding, ingested.contents)
        assert "None" not in describe(stored, {})
        assert 0 <= finding.wasted_usd <= total_waste_usd(run) + 1e-12
    assert sum(finding.counted_usd for finding in run.findings) <= (run.totals.cost_usd or 0) + 1e-12
