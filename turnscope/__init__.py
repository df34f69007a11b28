"""Turnscope records what AI agents do and says what went wrong."""
