"""When two recorded values count as the same."""

import msgspec

from turnscope.model.content import ContentRef, Contents
from turnscope.redaction.markers import MARKER


class Identities:
    """Numbers that are equal for equal values of two runs.

    The digest decides. But a replayed or imported run holds a marker where the original held the personal value, so
    its digest differs. Where content is shown, values that read the same, tags included, are therefore the same too.
    """

    def __init__(self, a: Contents, b: Contents) -> None:
        self._contents = a, b
        self._known: dict[int, int] = {}
        self._by_text: dict[bytes, int] = {}

    def of(self, ref: ContentRef | None) -> int | None:
        if ref is None:
            return None
        if ref.digest not in self._known:
            self._known[ref.digest] = self._first_alike(ref)
        return self._known[ref.digest]

    def differ(self, a: ContentRef | None, b: ContentRef | None) -> bool:
        """A value that was not recorded is not known to differ."""
        return a is not None and b is not None and self.of(a) != self.of(b)

    def _first_alike(self, ref: ContentRef) -> int:
        for contents in self._contents:
            if ref.key in contents:
                text = msgspec.json.encode(contents[ref.key], order="sorted")
                # A marker with no tag, such as <SECRET>, may stand for anything.
                if all(marker["tag"] for marker in MARKER.finditer(text.decode())):
                    return self._by_text.setdefault(text, ref.digest)
        return ref.digest
