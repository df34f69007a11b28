"""What has not expired: the one predicate behind every read and the sweeper."""

from dataclasses import dataclass
from datetime import UTC, datetime

from turnscope.config.retention import ProjectRetention, RetentionSettings
from turnscope.model.clock import to_micros
from turnscope.store.database import Database


@dataclass(frozen=True)
class Kept:
    """Conditions on a row of `runs`. Spans and content are only ever reached through their run."""

    metadata: str
    content: str
    params: dict[str, object]


class Retention:
    def __init__(self, db: Database, settings: RetentionSettings) -> None:
        self._db = db
        self._settings = settings

    def kept(self, project: str) -> Kept:
        own = self._settings.projects.get(project, ProjectRetention())
        now = datetime.now(UTC)
        return Kept(
            metadata="arrived_at > fromUnixTimestamp64Micro({metadata_cutoff:Int64})",
            content="arrived_at > fromUnixTimestamp64Micro({content_cutoff:Int64})",
            params={
                "metadata_cutoff": to_micros(now - (own.metadata or self._settings.metadata)),
                "content_cutoff": to_micros(now - (own.content or self._settings.content)),
            },
        )
