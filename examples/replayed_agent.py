"""An ordinary tool loop on the `openai` client, put through a recorded incident.

    turnscope replay incident.json
    python examples/replayed_agent.py incident.json            # as it was
    python examples/replayed_agent.py incident.json --guard    # with a fix

It stands in for your own agent, so it takes its prompt, tools and question from the file. It sends the new run to
Turnscope and prints that run's id. Set OPENAI_BASE_URL or OTEL_EXPORTER_OTLP_ENDPOINT if the ports are not the usual.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import httpx
from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MAX_TURNS = 6

client = OpenAI(base_url=os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:4319/v1"), api_key="unused")
tracer = trace.get_tracer("replayed_agent")


def chat(model: str, messages: list[Any], tools: list[Any]) -> dict[str, Any]:
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.input.messages": json.dumps(messages),
    }
    with tracer.start_as_current_span(f"chat {model}", attributes=attributes) as span:
        completion = client.chat.completions.create(model=model, messages=messages, tools=tools)
        reply = completion.choices[0].message.model_dump(exclude_none=True)
        span.set_attribute("gen_ai.output.messages", json.dumps([reply]))
        if usage := completion.usage:
            cached = usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens
            span.set_attribute("gen_ai.usage.input_tokens", usage.prompt_tokens)
            span.set_attribute("gen_ai.usage.cache_read.input_tokens", cached or 0)
            span.set_attribute("gen_ai.usage.output_tokens", usage.completion_tokens)
        return reply


def execute_tool(call_id: str, name: str, arguments: str) -> str:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": arguments,
    }
    with tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes) as span:
        # The frozen tool, in place of the real one.
        answer = httpx.post(str(client.base_url.copy_with(path=f"/tools/{name}")), content=arguments).json()
        if answer["error"]:
            span.set_status(trace.StatusCode.ERROR, str(answer["error"]))
            return str(answer["error"])
        span.set_attribute("gen_ai.tool.call.result", json.dumps(answer["result"]))
        return json.dumps(answer["result"])


def run_agent(model: str, messages: list[Any], tools: list[Any], guard: bool) -> str:
    """Gives the outcome."""
    seen = set()
    for _ in range(MAX_TURNS):
        reply = chat(model, messages, tools)
        messages.append(reply)
        if "tool_calls" not in reply:
            return "success"
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            result = execute_tool(call["id"], name, arguments)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            # The fix: when asking again has brought nothing new, a person takes over.
            if guard and (name, arguments, result) in seen:
                return "escalated"
            seen.add((name, arguments, result))
    return "turn_cap"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("file", type=Path, help="A file that `turnscope export` wrote.")
    parser.add_argument("--guard", action="store_true", help="Stop when a repeated call gives the same result.")
    options = parser.parse_args()
    recording = json.loads(options.file.read_bytes())["turnscope"]["recording"]
    top = recording["agents"][0]
    messages = [{"role": "system", "content": prompt} for prompt in recording["system_prompts"][:1]]
    messages.append({"role": "user", "content": top["goal"]})
    tools = [{"type": "function", "function": tool.get("function", tool)} for tool in recording["tool_definitions"]]

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    # Under a name of its own, so that it does not count in the real agent's rates and alerts.
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": f"{top['agent']}_replayed"}
    with tracer.start_as_current_span("invoke_agent", attributes=attributes) as span:
        span.set_attribute("turnscope.outcome", run_agent(top["turns"][0]["model"], messages, tools, options.guard))
    provider.shutdown()
    print(f"{span.get_span_context().trace_id:032x}")


if __name__ == "__main__":
    main()
