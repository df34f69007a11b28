"""Alert limits and delivery."""

from pydantic import Field

from turnscope.config.units import Section


class AlertSettings(Section):
    notify: list[str] = Field([], description="Apprise URLs that receive every alert.")
