"""Findings on what was sent to the model."""

import json

import pytest

from tests.findings.script import kinds, sentence
from tests.support.otlp import Trace, ingest, message
from turnscope.runs.findings import total_waste_usd

CACHED = "gen_ai.usage.cache_read.input_tokens"
INPUT_RATE, CACHED_RATE = 0.15e-6, 0.075e-6


def run_with(sizes, attributes=lambda turn: {}, result=lambda turn: [turn], tools=True):
    """One turn for each input size. All but the last make a new call."""
    trace = Trace()
    root = trace.agent("support")
    for turn, size in enumerate(sizes, 1):
        calls = [("get_page", {"page": turn})] if tools and turn < len(sizes) else []
        user = "Read it all." if turn == 1 else None
        trace.chat(root, user=user, text="Next.", calls=calls, tokens=(size, 10), attributes=attributes(turn))
        for name, arguments in calls:
            trace.tool(root, name, arguments, result=result(turn))
    return ingest(trace)


def instructions(text):
    return {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": text}])}


def history(*texts):
    return {"gen_ai.input.messages": json.dumps([message("user", text) for text in texts])}


def test_a_growing_uncached_history_is_billed_many_times_over():
    ingested = run_with([2000 * turn for turn in range(1, 21)])
    [growth] = ingested.run.findings
    assert (growth.kind, growth.wasted_tokens) == ("context_growth", 380_000)
    assert growth.wasted_usd == pytest.approx(380_000 * INPUT_RATE)
    assert "20 turns were billed 420,000 input tokens for 40,000 distinct ones" in sentence(ingested)


def test_growth_that_is_cached_or_small_is_clean():
    assert kinds(run_with([2000 * turn for turn in range(1, 21)], lambda turn: {CACHED: 2000 * (turn - 1)})) == []
    assert kinds(run_with([500 * turn for turn in range(1, 13)])) == []


def test_an_oversized_result_costs_its_excess_in_every_later_turn():
    ingested = run_with([1000, 19_000, 19_100], result=lambda turn: "word " * 14_400 if turn == 1 else "short")
    [oversized] = ingested.run.findings
    assert (oversized.kind, oversized.turns) == ("oversized_result", [1])
    assert oversized.wasted_tokens == pytest.approx(2 * (72_000 - 32_000) / 4, abs=2)
    assert sentence(ingested).startswith("get_page(page=1) returned 72,00")


def test_an_oversized_result_that_the_framework_cut_wastes_no_more_than_was_sent():
    [oversized] = run_with([1000, 1500], result=lambda turn: "word " * 14_400).run.findings
    assert oversized.wasted_tokens == 500


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        (lambda turn: instructions(f"It is minute {turn}. Be brief."), "instructions_changed"),
        (lambda turn: {"gen_ai.tool.definitions": json.dumps([{"name": f"tool_{turn}"}])}, "tools_changed"),
        (lambda turn: history(f"Minute {turn}", *"abcdef"[: 2 * turn]), "first_message_changed"),
    ],
)
def test_a_changing_head_misses_the_cache(head, cause):
    ingested = run_with([2000, 2100, 2200], head)
    [miss] = ingested.run.findings
    assert (miss.kind, miss.cause, miss.turns, miss.wasted_tokens) == ("cache_miss", cause, [2, 3], 4100)
    assert miss.wasted_usd == pytest.approx(4100 * (INPUT_RATE - CACHED_RATE))
    assert "changed in turns 2 and 3" in sentence(ingested)


def test_a_changing_head_is_no_miss_where_no_cache_was_lost():
    def head(turn):
        return instructions(f"Step {turn}")

    assert kinds(run_with([300, 400, 500], head)) == []
    assert kinds(run_with([2000, 2100, 2200], lambda turn: head(turn) | {CACHED: 1920})) == []
    assert kinds(run_with([2000, 2100, 1100], lambda turn: head(turn) | history(f"Task {turn}"), tools=False)) == []


def test_findings_that_blame_the_same_tokens_count_them_once():
    run = run_with([2000 * turn for turn in range(1, 21)], lambda turn: instructions(f"Minute {turn}")).run
    miss, growth = run.findings
    assert miss.wasted_usd > 0
    assert total_waste_usd(run) == pytest.approx(growth.wasted_usd)


def test_a_reply_that_hit_its_length_limit_is_truncated():
    cut = {"gen_ai.response.finish_reasons": ["max_tokens"], "gen_ai.output.messages": None}
    ingested = run_with([1000], lambda turn: cut)
    assert kinds(ingested) == [("context_truncated", "length_limit")]
    assert "cut at its length limit of 10 tokens" in sentence(ingested)


@pytest.mark.parametrize(
    "messages",
    [
        lambda turn: history(*["a", "abc", "s"][turn - 1]),
        lambda turn: history(*["a", "abc", "cde"][turn - 1]),
        lambda turn: {"gen_ai.input.messages": None},
    ],
    ids=["a summary", "a sliding window", "no content"],
)
def test_a_history_that_shrank_is_truncated(messages):
    ingested = run_with([3000, 9000, 2000], messages)
    assert kinds(ingested) == [("context_truncated", "history_shrank")]
    assert "shrank in turn 3, from 9,000 to 2,000 tokens" in sentence(ingested)


def test_a_sender_that_records_only_new_messages_is_clean():
    assert kinds(run_with([3000, 3500, 4000, 4500], lambda turn: history(*["a", "bcd", "e", "fg"][turn - 1]))) == []
