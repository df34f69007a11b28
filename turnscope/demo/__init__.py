"""A scripted support agent, instrumented with opentelemetry-sdk."""
