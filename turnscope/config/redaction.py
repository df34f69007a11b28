"""The redaction policy."""

from pydantic import Field

from turnscope.config.units import Section


class RedactionSettings(Section):
    keys: list[str] = Field([], description="Always mask the values under these keys.")
    allow: list[str] = Field([], description="Never mask text that matches one of these regular expressions.")
