"""The user's own prices."""

from pydantic import Field

from turnscope.config.units import Section


class PriceSettings(Section):
    input: float | None = Field(None, ge=0, description="US dollars per million input tokens.")
    output: float | None = Field(None, ge=0, description="US dollars per million output tokens.")
