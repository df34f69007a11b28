"""Findings on what an agent did: duplicate writes, unanswered calls and broken policies."""

import pytest

from tests.findings.script import UNANSWERED, Call, Failure, kinds, play, run_of, sentence
from tests.support.otlp import Trace, ingest

ORDER = Call("get_order", {"id": 4512}, {"status": "shipped"})
REFUND = Call("issue_refund", {"id": 4512, "amount": 12}, {"refund": 1})
LOST_REFUND = Call("issue_refund", REFUND.arguments, UNANSWERED)
REFUSED = Call("issue_refund", REFUND.arguments, None, {"turnscope.approval.decision": "refused"})
APPROVED = {"turnscope.approval.decision": "approved"}


def delegating(turns_above, turns_below, **settings):
    trace = Trace()
    root = trace.agent("support")
    play(trace, root, [*turns_above, Call("ask_billing", {"q": "?"}, "done")], answer=False)
    play(trace, trace.agent("billing", trace.spans[-1]), turns_below)
    trace.chat(root, text="Done.", tokens=(5000, 20))
    return ingest(trace, **settings)


def policy(**rules):
    return {"agents": {"support": rules}}


def test_a_sensitive_call_made_twice_is_a_duplicate_write_whatever_it_returned():
    ingested = run_of(REFUND, ORDER, Call("issue_refund", REFUND.arguments, {"refund": 2}))
    assert kinds(ingested) == [("duplicate_write", None)]
    assert ingested.run.findings[0].turns == [1, 3]
    assert sentence(ingested).startswith("issue_refund(id=4512, amount=12) is sensitive and succeeded twice")


def test_a_write_that_a_sub_agent_repeats_is_a_duplicate():
    [finding] = delegating([REFUND], [REFUND]).run.findings
    assert (finding.kind, finding.agent, finding.count) == ("duplicate_write", "billing", 2)


@pytest.mark.parametrize(
    "first",
    [Call("issue_refund", REFUND.arguments, Failure()), Call("issue_refund", {"id": 4513, "amount": 12})],
    ids=["after a failure", "other arguments"],
)
def test_a_write_that_took_effect_once_is_no_duplicate(first):
    assert kinds(run_of(first, REFUND)) == []


def test_an_attribute_or_the_configuration_makes_any_tool_a_write():
    marked, plain = Call("ship", {"id": 1}, attributes={"turnscope.tool.sensitive": True}), Call("ship", {"id": 1})
    assert kinds(run_of(marked, marked)) == [("duplicate_write", None)]
    assert kinds(run_of(plain, plain, **policy(sensitive_tools=["sh*"]))) == [("duplicate_write", None)]


@pytest.mark.parametrize("ending", [{}, {"outcome": "error"}, {"outcome": "turn_cap"}, {"answer": False}])
def test_a_sensitive_call_with_no_result_has_an_unknown_status(ending):
    ingested = run_of(ORDER, LOST_REFUND, **ending)
    assert kinds(ingested) == [("unknown_status", None)]
    assert "was asked for in turn 2 and no result was recorded" in sentence(ingested)


def test_an_unanswered_call_is_expected_of_a_run_that_paused_or_met_its_cap():
    assert kinds(run_of(ORDER, LOST_REFUND, outcome="paused")) == []
    assert kinds(run_of(ORDER, Call("get_trip", {"id": 1}, UNANSWERED), outcome="turn_cap")) == []


def test_a_running_run_may_still_get_its_result():
    trace = Trace()
    play(trace, trace.agent("support"), [ORDER, LOST_REFUND], answer=False)
    run = ingest(trace.protobuf(trace.spans[1:])).run
    assert (run.top.outcome, run.findings) == ("running", [])


@pytest.mark.parametrize(
    ("rules", "turns", "cause", "words"),
    [
        ({"forbidden_tools": ["issue_*"]}, [ORDER, REFUND], "forbidden_tool", "is forbidden and was called in turn 2"),
        ({"allowed_tools": ["get_*"]}, [ORDER, REFUND], "tool_not_allowed", "is not among the allowed tools"),
        ({"allowed_tools": []}, [ORDER], "tool_not_allowed", "was called in turn 1"),
        ({"requires": {"issue_refund": ["get_order"]}}, [REFUND, ORDER], "missing_call", "a successful get_order"),
        (
            {"requires": {"issue_*": ["get_order"]}},
            [Call("get_order", {"id": 1}, Failure()), REFUND],
            "missing_call",
            "ran in turn 2",
        ),
        ({"budget": {"tool_calls": 1}}, [ORDER, REFUND], "tool_call_budget", "made 2 tool calls against a budget of 1"),
        ({"budget": {"cost_usd": 0.0002}}, [ORDER, REFUND], "cost_budget", "which it passed in turn 2"),
        ({"budget": {"duration": "0.02s"}}, [ORDER, REFUND], "duration_budget", "took 60 ms against a budget of 20 ms"),
        ({}, [REFUSED, Call("send_gift_card", {"amount": 12})], "after_refusal", "after issue_refund had been refused"),
    ],
)
def test_a_broken_policy_is_named(rules, turns, cause, words):
    ingested = run_of(*turns, **policy(**rules))
    assert kinds(ingested) == [("policy_violation", cause)]
    assert words in sentence(ingested)


def test_a_run_within_its_policy_is_clean():
    rules = policy(
        forbidden_tools=["run_sql"],
        allowed_tools=["get_*", "issue_refund"],
        requires={"issue_refund": ["get_order"]},
        budget={"tool_calls": 2, "cost_usd": 0.5, "duration": "1m"},
    )
    assert kinds(run_of(ORDER, REFUND, **rules)) == []


def test_another_agents_policy_does_not_apply():
    assert kinds(run_of(REFUND, agents={"other": {"forbidden_tools": ["*"]}})) == []


def test_a_refusal_needs_no_configuration_and_a_later_approval_lifts_it():
    smaller = {"id": 4512, "amount": 5}
    assert kinds(run_of(REFUSED, ORDER)) == []
    assert kinds(run_of(REFUSED, Call("issue_refund", smaller))) == [("policy_violation", "after_refusal")]
    assert kinds(run_of(REFUSED, Call("issue_refund", smaller, attributes=APPROVED))) == []


def test_delegating_is_no_way_round_a_policy():
    [finding] = delegating([], [REFUND], **policy(forbidden_tools=["issue_refund"])).run.findings
    assert (finding.cause, finding.agent, finding.path) == ("forbidden_tool", "billing", [(1, 0)])
    needs_order = policy(requires={"issue_refund": ["get_order"]})
    assert kinds(delegating([], [REFUND], **needs_order)) == [("policy_violation", "missing_call")]
    assert kinds(delegating([ORDER], [REFUND], **needs_order)) == []


def test_a_resumed_run_is_not_blamed_for_calls_made_before_its_pause():
    approved = Call("issue_refund", REFUND.arguments, attributes=APPROVED)
    assert kinds(run_of(approved, **policy(requires={"issue_refund": ["get_order"]}))) == []
