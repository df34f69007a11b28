"""Search in content."""

from collections.abc import Sequence

import msgspec


def traces_holding(phrases: Sequence[str]) -> tuple[str, dict[str, object]]:
    """A query for the ids of `{project}`'s traces whose content holds any of the phrases, in any letter case."""
    # Content is stored as JSON, so a phrase is looked for as JSON spells it.
    params: dict[str, object] = {
        f"phrase_{number}": msgspec.json.encode(phrase).decode()[1:-1] for number, phrase in enumerate(phrases)
    }
    holds = " OR ".join(f"positionCaseInsensitiveUTF8(body, {{{name}:String}}) > 0" for name in params)
    return f"SELECT trace_id FROM contents WHERE project = {{project:String}} AND ({holds})", params
