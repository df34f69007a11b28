"""Content is stored apart from metadata. Metadata points at it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct


class ContentRef(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What metadata knows of one value. It outlives the value."""

    digest: int
    """63 bits of an HMAC of the canonical value before redaction: equal values have equal digests, in any run."""
    size: int
    """Characters before redaction."""
    empty: bool = False
    """Says nothing: null, "", [], {} and the like."""
    stored_as: int = 0
    """The row's key where a tool's policy makes this copy differ from other copies of the value."""

    @property
    def key(self) -> int:
        return self.stored_as or self.digest


Contents = Mapping[int, Any]
"""One trace's redacted JSON values by `ContentRef.key`. Empty when they have expired or the reader may not see them."""
