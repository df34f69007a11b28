"""Each model call is counted and priced once."""

import pytest

from tests.support.otlp import Trace, ingest


def usage(sent, received=0):
    return {"gen_ai.usage.input_tokens": sent, "gen_ai.usage.output_tokens": received}


def one_call(attributes, **options):
    trace = Trace()
    trace.chat(trace.agent("support"), attributes=attributes, **options)
    return ingest(trace).run


def test_an_agents_own_total_is_not_added_to_its_calls():
    trace = Trace()
    root = trace.agent("support", attributes=usage(29_899))
    for tokens in (3031, 4421, 10_709, 11_738):
        trace.chat(root, tokens=(tokens, 0))
    for order in (trace.spans, trace.spans[::-1]):
        totals = ingest(*[trace.protobuf([span]) for span in order]).run.totals
        assert (totals.input_tokens, totals.model_calls) == (29_899, 4)


def test_nested_embedding_spans_count_once_even_when_sent_apart():
    trace = Trace()
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "text-embedding-3-small", **usage(1000)}
    embedding["gen_ai.provider.name"] = "openai"
    trace.span("embeddings", trace.span("embeddings", None, embedding), embedding)
    run = ingest(*[trace.protobuf([span]) for span in trace.spans]).run
    assert (run.totals.input_tokens, run.totals.model_calls, run.top.turns) == (1000, 1, [])
    assert run.totals.cost_usd == pytest.approx(0.00002)


def test_an_embedding_inside_a_tool_is_paid_for_but_is_no_turn_or_sub_agent():
    trace = Trace()
    root = trace.agent("support")
    trace.chat(root, calls=[("search", {})])
    trace.span("embeddings", trace.tool(root, "search"), {"gen_ai.operation.name": "embeddings", **usage(7)})
    trace.chat(root, text="Done.")
    run = ingest(trace).run
    assert (run.totals.input_tokens, run.top.turn_count, run.totals.sub_agent_count) == (207, 2, 0)


def test_usage_that_an_agent_accumulates_over_a_session_is_ignored():
    totals = []
    for accumulated in (100_000, 200_000, 300_000):
        trace = Trace()
        trace.chat(trace.agent("support", attributes=usage(accumulated)), tokens=(100_000, 0))
        totals.append(ingest(trace).run.totals.input_tokens)
    assert totals == [100_000] * 3


def test_a_wrappers_sum_feeds_neither_tokens_nor_cost():
    trace = Trace()
    wrapper = trace.span("pipeline", None, usage(200, 20))
    trace.chat(wrapper)
    trace.chat(wrapper)
    run = ingest(trace).run
    assert (run.totals.input_tokens, run.totals.unpriced_calls) == (200, 0)
    assert run.totals.cost_usd == pytest.approx(200 * 0.15e-6 + 20 * 0.6e-6)


@pytest.mark.parametrize(("calls_without_usage", "model_calls"), [(0, 1), (2, 2)])
def test_a_parents_usage_counts_when_nothing_below_it_has_any(calls_without_usage, model_calls):
    trace = Trace()
    root = trace.agent("support", attributes={"gen_ai.request.model": "gpt-4o-mini", **usage(500, 50)})
    for _ in range(calls_without_usage):
        trace.chat(root, tokens=None)
    totals = ingest(trace).run.totals
    assert (totals.input_tokens, totals.model_calls, totals.unpriced_calls) == (500, model_calls, 0)
    assert totals.cost_usd == pytest.approx(500 * 0.15e-6 + 50 * 0.6e-6)


def test_a_model_span_that_makes_its_own_call_counts_beside_the_one_inside_it():
    trace = Trace()
    outer = trace.chat(trace.agent("support"), tokens=(100, 10), attributes={"gen_ai.response.id": "a"})
    trace.chat(outer, tokens=(40, 4), attributes={"gen_ai.response.id": "b"})
    totals = ingest(trace).run.totals
    assert (totals.model_calls, totals.input_tokens) == (2, 140)


def test_failed_attempts_inside_a_call_are_not_calls():
    trace = Trace()
    call = trace.chat(trace.agent("support"), text="Hello.")
    for _ in range(2):
        trace.chat(call, tokens=None, error="overloaded")
    trace.chat(call)
    run = ingest(trace).run
    assert (run.totals.model_calls, run.totals.input_tokens, run.top.outcome) == (1, 100, "success")


def test_two_instrumentations_of_one_call_side_by_side_count_once():
    trace = Trace()
    root = trace.agent("support")
    first = trace.chat(root, attributes={"gen_ai.response.id": "r1"})
    trace.now = first.start_time_unix_nano + 1
    trace.chat(root, attributes={"gen_ai.response.id": "r1"})
    trace.chat(root, attributes={"gen_ai.response.id": "r1"})  # later, from a cache
    assert ingest(trace).run.totals.model_calls == 2


def test_cached_tokens_are_part_of_the_input():
    cache = {"gen_ai.usage.cache_read_tokens": 128_955, "gen_ai.usage.cache_write_tokens": 1253}
    run = one_call(cache, tokens=(130_213, 0), model="claude-haiku-4-5")
    assert (run.totals.input_tokens, run.totals.cached_input_tokens) == (130_213, 128_955)
    assert run.totals.cost_usd == pytest.approx((5 * 1 + 128_955 * 0.1 + 1253 * 1.25) / 1e6)


@pytest.mark.parametrize(
    ("read", "write"),
    [
        ("cache_read.input_tokens", "cache_write.input_tokens"),
        ("cache_read.input_tokens", "cache_creation.input_tokens"),
        ("cache_read_input_tokens", "cache_creation_input_tokens"),
    ],
)
def test_cache_writes_are_priced_under_each_spelling(read, write):
    run = one_call({f"gen_ai.usage.{read}": 40, f"gen_ai.usage.{write}": 25}, tokens=(300, 0), model="claude-haiku-4-5")
    assert run.totals.cost_usd == pytest.approx((235 * 1 + 40 * 0.1 + 25 * 1.25) / 1e6)


def test_more_cache_than_input_proves_that_the_input_leaves_it_out():
    run = one_call({"gen_ai.usage.cache_read.input_tokens": 75}, tokens=(25, 0), model="claude-haiku-4-5")
    assert run.totals.input_tokens == 100
    assert run.totals.cost_usd == pytest.approx((25 * 1 + 75 * 0.1) / 1e6)


def test_breakdowns_are_not_added_to_the_totals():
    details = {"gen_ai.usage.details.text_prompt_tokens": 100, "gen_ai.usage.details.thoughts_tokens": 8}
    totals = one_call(details).totals
    assert (totals.input_tokens, totals.output_tokens) == (100, 10)


def test_an_inference_profile_is_priced_by_its_response_model_or_not_at_all():
    profile = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3"
    bedrock, known = {"gen_ai.provider.name": "aws.bedrock"}, "eu.anthropic.claude-sonnet-4-6"
    control = one_call(bedrock, model=known).totals.cost_usd
    assert control > 0
    assert one_call({**bedrock, "gen_ai.response.model": known}, model=profile).totals.cost_usd == control
    unpriced = one_call(bedrock, model=profile).totals
    assert (unpriced.cost_usd, unpriced.unpriced_calls) == (None, 1)


@pytest.mark.parametrize("count", [-5, 2**62, "many", float("nan"), True, [1]])
def test_a_count_that_cannot_be_right_is_unknown(count):
    assert one_call({"gen_ai.usage.input_tokens": count}).totals.input_tokens is None
