"""A real Pydantic AI agent goes through recorded incidents, served by a real `turnscope replay`."""

import asyncio

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, InstrumentationSettings, Tool, UsageLimitExceeded, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.captures import FOLDER, expected
from tests.support.replay import replaying
from tests.support.shared import needs_shared

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore:Model .* is deprecated")]


class Rerun:
    """Builds agents with the recorded set-up, and sends their spans to the server."""

    def __init__(self, server, capture):
        self.server, [self.recorded] = server, expected(capture)["trace_ids"]
        server.send_capture(FOLDER / capture)
        server.run(self.recorded, outcome=expected(capture)["outcome"], model_calls=expected(capture)["model_calls"])
        self.recording = server.get(f"/runs/{self.recorded}/export")["turnscope"]["recording"]
        self.spans, self.tracing = InMemorySpanExporter(), TracerProvider()
        self.tracing.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{server.url}/v1/traces")))
        self.tracing.add_span_processor(SimpleSpanProcessor(self.spans))

    def agent(self, url, number=0, **own_tools):
        recorded = self.recording["agents"][number]
        turn = recorded["turns"][0]

        def tool(name, description, parameters, **_):
            def frozen(**arguments):
                return httpx.post(f"{url}/tools/{name}", json=arguments, trust_env=False).json()["result"]

            return Tool.from_schema(own_tools.get(name, frozen), name, description, parameters)

        agent = Agent(
            OpenAIChatModel(turn["model"], provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none")),
            name=recorded["agent"],
            instructions=self.recording["system_prompts"][turn["instructions"]],
            tools=[
                tool(**each) for each in self.recording["tool_definitions"] if each["name"] in turn["offered_tools"]
            ],
        )
        agent.instrument = InstrumentationSettings(tracer_provider=self.tracing)
        return agent

    def diff(self):
        spans = self.spans.get_finished_spans()
        new = self.server.run(f"{spans[0].context.trace_id:032x}", span_count=len(spans))
        return self.server.get(f"/runs/{new['id']}/diff/{self.recorded}")


def test_the_loop_happens_again_and_the_diff_shows_the_same_calls(server):
    rerun = Rerun(server, "pydantic-ai/loop")
    goal = "Where is my order 4512 for TRIP-84219? Write to me at camille.rousseau@example.org."
    with replaying(rerun.recorded, "--url", server.url) as replay:
        assert httpx.get(f"{replay.url}/healthz", trust_env=False).status_code == 200
        with pytest.raises(UsageLimitExceeded):
            asyncio.run(rerun.agent(replay.url).run(goal, usage_limits=UsageLimits(request_limit=6)))
    assert "Served 6 turns and 6 tool calls. Divergences: 0." in replay.output
    assert replay.returncode == 0

    diff = rerun.diff()
    assert diff["first_difference"] is None
    assert [(step["change"], step["calls"][0]["a"]["name"]) for step in diff["steps"]] == [("same", "get_order")] * 6
    for field in ("outcome", "input_tokens", "cached_input_tokens", "output_tokens"):
        assert diff["a"][field] == diff["b"][field]
    assert [finding["kind"] for finding in diff["a"]["findings"]] == ["loop"]


def test_a_streaming_agent_replays_a_file_whose_calls_hold_personal_data(server, tmp_path):
    rerun = Rerun(server, "pydantic-ai/ok")
    (tmp_path / "run.json").write_text(server.cli("export", rerun.recorded).stdout)

    async def streamed(agent):
        async with agent.run_stream(rerun.recording["agents"][0]["goal"]) as result:
            return await result.get_output()

    with replaying(tmp_path / "run.json") as replay:
        answer = asyncio.run(streamed(rerun.agent(replay.url)))
    diff = rerun.diff()
    assert answer == diff["b"]["answer"] and "Divergences: 0." in replay.output
    assert diff["first_difference"] is None and diff["a"]["output_tokens"] == diff["b"]["output_tokens"]


def test_a_real_sub_agent_gets_its_own_turns_from_the_same_endpoint(server):
    rerun = Rerun(server, "pydantic-ai/subagent")
    with replaying(rerun.recorded, "--url", server.url) as replay:

        async def researcher(question):
            return (await rerun.agent(replay.url, 1).run(question)).output

        asyncio.run(rerun.agent(replay.url, researcher=researcher).run(rerun.recording["agents"][0]["goal"]))
    diff = rerun.diff()
    assert diff["first_difference"] is None and "Divergences: 0." in replay.output
    assert [step["change"] for step in diff["steps"][0]["sub_agents"][0]["steps"]] == ["same", "same"]
