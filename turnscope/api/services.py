"""The server's parts, as a route gets them: `def route(services: Served)`."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from turnscope.api.access import Access
from turnscope.api.reading import Reading
from turnscope.api.typed_values import TypedValues
from turnscope.collector.assembler import Assembler
from turnscope.collector.ingest import Ingest
from turnscope.collector.writer import Writer
from turnscope.compliance.audit import AuditLog
from turnscope.compliance.service import Compliance
from turnscope.config import Settings
from turnscope.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Services:
    settings: Settings
    url: str
    """Where people open the viewer, with no trailing slash."""
    store: Store
    access: Access
    audit: AuditLog
    compliance: Compliance
    typed: TypedValues
    reading: Reading
    ingest: Ingest
    writer: Writer
    assembler: Assembler


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Served = Annotated[Services, Depends(_services)]
