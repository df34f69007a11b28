"""Addresses of pages. Filters live in the query string, so every view can be shared."""

from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import urlencode

from fastapi import Request

from turnscope.model.clock import from_micros, to_micros

_LATEST = to_micros(datetime(9999, 1, 1, tzinfo=UTC))


def in_utc(time: datetime) -> datetime:
    """A time without a zone is taken as UTC. The ends of the calendar are out of reach, as no zone could shift them."""
    return from_micros(max(0, min(to_micros(time), _LATEST)))


def instant(time: datetime) -> str:
    return in_utc(time).isoformat().replace("+00:00", "Z")


def _spell(value: object) -> str:
    if isinstance(value, datetime):
        return instant(value)
    if isinstance(value, bool):
        return str(value).lower()
    return ",".join(value) if isinstance(value, tuple | list) else str(value)


def _address(path: str, pairs: Iterable[tuple[str, object]]) -> str:
    spelled = [(name, _spell(value)) for name, value in pairs if value is not None]
    query = urlencode([(name, value) for name, value in spelled if value], safe=":,")
    return f"{path}?{query}" if query else path


def url(path: str, /, **params: object) -> str:
    """Parameters that are None or empty are left out."""
    return _address(path, params.items())


def changed_url(request: Request, path: str | None = None, /, **changes: object) -> str:
    """This page's query with some parameters changed or, by None, removed. It starts again from the first page."""
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes and pair[0] != "cursor"]
    return _address(path or request.url.path, [*kept, *changes.items()])
