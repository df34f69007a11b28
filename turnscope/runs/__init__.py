"""Spans in, run out. No I/O and no clock."""
