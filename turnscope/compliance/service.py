"""Expiry and erasure, as the rest of the server meets them."""

from collections.abc import Callable
from datetime import datetime

from turnscope.compliance.audit import AuditLog
from turnscope.model.batch import ProjectBatch
from turnscope.model.stored_trace import StoredTrace
from turnscope.store.store import Store


class Compliance:
    def __init__(self, store: Store, key: bytes, audit: AuditLog, oldest_spooled: Callable[[], int | None]) -> None:
        self._store = store

    def screen_batches(self, batches: list[ProjectBatch]) -> list[ProjectBatch]:
        """Called just before each insert, also when the spool drains."""
        return batches

    def screen_traces(self, traces: list[StoredTrace]) -> list[StoredTrace]:
        """Called before traces are assembled, with `store.assembling` held."""
        return traces

    def tick(self, now: datetime) -> None:
        """Called about once a second in every process. Sweeps and erases only if `settings.background`."""
