"""JSON routes, MCP and replay."""
