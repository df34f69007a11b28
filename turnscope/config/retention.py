"""How long data is kept, counted from its arrival."""

from datetime import timedelta

from pydantic import Field

from turnscope.config.units import Duration, Section


class ProjectRetention(Section):
    content: Duration | None = Field(None, description="This project's period for content.")
    metadata: Duration | None = Field(None, description="This project's period for metadata.")


class RetentionSettings(Section):
    content: Duration = Field(timedelta(days=30), description="How long prompts, arguments and results are kept.")
    metadata: Duration = Field(timedelta(days=400), description="How long counts, costs and findings are kept.")
    projects: dict[str, ProjectRetention] = {}
    process_timeout: Duration = Field(
        timedelta(days=1), description="The silence after which erasures stop waiting for another Turnscope process."
    )
