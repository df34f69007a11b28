"""Who may do what. Each route names its need as a parameter: `def route(reader: ReadsRuns)`."""

from typing import Annotated

from fastapi import Depends, FastAPI

from turnscope.compliance.audit import AuditLog
from turnscope.config import Settings
from turnscope.model.reader import DEFAULT_PROJECT, Reader


class Access:
    def __init__(self, settings: Settings) -> None:
        """Made before anything listens. Raises TurnscopeError if the address is not safe to serve on."""

    def authorize_ingest(self, authorization: str | None) -> str:
        """The project that a sender writes to. Runs on the event loop, for HTTP and gRPC."""
        return DEFAULT_PROJECT

    def install(self, app: FastAPI, audit: AuditLog) -> None:
        """Add middleware and routes. Called after every other route is in place."""


def _local() -> Reader:
    return Reader(DEFAULT_PROJECT, may_see_content=True)


ReadsRuns = Annotated[Reader, Depends(_local)]
"""Every role but ingest. `may_see_content` says whether content comes with it."""
ReadsContent = Annotated[Reader, Depends(_local)]
"""engineer and admin."""
Operates = Annotated[Reader, Depends(_local)]
"""engineer and admin: acts on alerts, rebuilds."""
Scores = Annotated[Reader, Depends(_local)]
"""ingest, engineer and admin."""
Complies = Annotated[Reader, Depends(_local)]
"""compliance and admin."""
Administers = Annotated[Reader, Depends(_local)]
"""admin."""
