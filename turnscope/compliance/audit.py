"""The audit log."""

from datetime import datetime

from turnscope.model.reader import Reader
from turnscope.store.store import Store


class AuditLog:
    def __init__(self, store: Store, key: bytes) -> None:
        self._store = store

    def record(self, reader: Reader, action: str, **details: str | int | list[str] | None) -> None:
        """Durable on return. `details` hold run ids, counts and tags: never content, search text or a user's id."""

    def tick(self, now: datetime) -> None:
        """Called about once a second in every process."""
