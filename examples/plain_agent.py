"""An agent loop with no framework, which sends its spans to Turnscope.

    turnscope serve
    python examples/plain_agent.py "Where is my order 4387?"    # answers in two turns
    python examples/plain_agent.py "Where is my order 4512?"    # loops until its cap

It needs opentelemetry-sdk and the OTLP/HTTP exporter, and no API key: `call_model` is a stand-in for your provider.
Set OTEL_EXPORTER_OTLP_ENDPOINT if the server is not at http://localhost:4318.
"""

import json
import re
import sys
import uuid
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MODEL = "gpt-4o-mini"
MAX_TURNS = 5
ORDERS = {4387: {"status": "shipped", "carrier": "Colibri"}}
TOOLS: dict[str, Callable[..., Any]] = {"get_order": lambda id: ORDERS.get(id, {})}

Message = dict[str, Any]
"""`{"role", "parts"}`, as in OpenTelemetry's GenAI conventions."""

tracer = trace.get_tracer("plain_agent")


def call_model(messages: list[Message]) -> tuple[Message, int, int]:
    """Replace this with a call to your provider. It gives the reply, and the input and output tokens."""
    question, latest = messages[0]["parts"][0]["content"], messages[-1]["parts"][0]
    part: dict[str, Any]
    if order := latest.get("response"):
        part = {"type": "text", "content": f"Your order was {order['status']} with {order['carrier']}."}
    elif number := re.search(r"\d+", question):
        part = {"type": "tool_call", "id": uuid.uuid4().hex, "name": "get_order", "arguments": {"id": int(number[0])}}
    else:
        part = {"type": "text", "content": "What is your order number?"}
    return {"role": "assistant", "parts": [part]}, len(json.dumps(messages)) // 4, len(json.dumps(part)) // 4


def chat(messages: list[Message]) -> Message:
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": MODEL,
        "gen_ai.input.messages": json.dumps(messages),
    }
    with tracer.start_as_current_span(f"chat {MODEL}", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
        reply, input_tokens, output_tokens = call_model(messages)
        span.set_attribute("gen_ai.output.messages", json.dumps([reply]))
        span.set_attribute("gen_ai.usage.input_tokens", input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", output_tokens)
        return reply


def execute_tool(call: dict[str, Any]) -> Message:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call["name"],
        "gen_ai.tool.call.id": call["id"],
        "gen_ai.tool.call.arguments": json.dumps(call["arguments"]),
    }
    try:
        with tracer.start_as_current_span(f"execute_tool {call['name']}", attributes=attributes) as span:
            result = TOOLS[call["name"]](**call["arguments"])
            span.set_attribute("gen_ai.tool.call.result", json.dumps(result))
    except Exception as error:  # The span has recorded it. The model gets a chance to correct itself.
        result = {"error": str(error)}
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call["id"], "response": result}]}


def run_agent(question: str, user_id: str) -> str:
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "plain_agent",
        "user.id": user_id,
        "turnscope.max_turns": MAX_TURNS,
    }
    with tracer.start_as_current_span("invoke_agent plain_agent", attributes=attributes) as span:
        print(f"Run {span.get_span_context().trace_id:032x}")
        messages: list[Message] = [{"role": "user", "parts": [{"type": "text", "content": question}]}]
        for _ in range(MAX_TURNS):
            reply = chat(messages)
            calls = [part for part in reply["parts"] if part["type"] == "tool_call"]
            if not calls:
                return "".join(part["content"] for part in reply["parts"] if part["type"] == "text")
            messages += [reply, *map(execute_tool, calls)]
        span.set_attribute("turnscope.outcome", "turn_cap")
        return "Sorry, I could not find out."


if __name__ == "__main__":
    provider = TracerProvider(resource=Resource.create({"service.name": "plain-agent"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    print(run_agent(" ".join(sys.argv[1:]) or "Where is my order 4387?", user_id="member-1"))
    provider.shutdown()  # Sends the spans that are still waiting.
