"""What stands in a stored value where something was removed. A marker never quotes what it replaced."""

import hmac
import re
from functools import lru_cache

SECRET = "<SECRET>"
DROPPED = "<DROPPED>"
FAILED = "<REDACTION_FAILED>"

MARKER = re.compile(
    r"<(?P<type>(?:SECRET|DROPPED|REDACTION_FAILED)(?=>)|BLOB(?=:[a-z]+/)|[A-Z][A-Z0-9_]{1,39}(?=:[0-9a-f]{12}>))"
    r"(?::(?P<tag>[0-9a-f]{12})|:(?P<media_type>[a-z]{1,12}/[a-z0-9.+-]{1,80}):(?P<size>[0-9]{1,10}))?>"
)
"""`<TYPE:tag>`, `<BLOB:image/png:SIZE>` (bytes), `<SECRET>`, `<DROPPED>` or `<REDACTION_FAILED>`."""


def keyed_tag(key: bytes, text: str) -> str:
    """Twelve hex digits that are equal for equal texts and say nothing without the key."""
    digest = _keyed(key).copy()
    digest.update(text.encode("utf-8", "replace"))
    return digest.hexdigest()[:12]


@lru_cache(maxsize=8)
def _keyed(key: bytes) -> hmac.HMAC:
    # Setting up a key costs more than hashing a short text.
    return hmac.new(key, digestmod="sha256")


def blob_marker(media_type: str, size: int) -> str:
    return f"<BLOB:{media_type}:{size}>"
