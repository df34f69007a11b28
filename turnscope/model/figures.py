"""Numbers as people read them. Unknown is a dash, never zero."""

import math

UNKNOWN = "–"


def money(usd: float | None) -> str:
    """Small costs keep three digits."""
    if usd is None:
        return UNKNOWN
    decimals = max(2, 2 - math.floor(math.log10(abs(usd)))) if 0 < abs(usd) < 0.1 else 2
    return f"{'-' if usd < 0 else ''}${abs(usd):,.{decimals}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{ms:.0f} ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"


def count(number: float | None) -> str:
    return UNKNOWN if number is None else f"{number:,.0f}"
