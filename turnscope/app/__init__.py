"""Wires the parts together into a server."""
