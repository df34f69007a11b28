"""The building blocks of settings: strict sections, durations and sizes."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_BYTES = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_LONGEST = timedelta(days=36500)


class Section(BaseModel):
    """A table of the configuration. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*([smhd])\s*", str(value))
    seconds = float(match[1]) * _SECONDS[match[2]] if match else 0
    if not seconds:
        raise ValueError('is not a duration. Write a number and s, m, h or d, such as "30d"')
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f'is too long. The most is "{format_duration(_LONGEST)}"')
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    unit = next((unit for unit, length in _SECONDS.items() if seconds % length == 0), "s")
    return f"{seconds / _SECONDS[unit]:.12g}{unit}"


def parse_size(value: object) -> int:
    match = re.fullmatch(r"\s*(\d{1,15})\s*([kmg]i?b)?\s*", str(value).lower())
    if not match:
        raise ValueError('is not a size. Write a number and KiB, MiB or GiB, such as "512MiB"')
    return int(match[1]) * _BYTES.get(match[2], 1)


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Size = Annotated[int, BeforeValidator(parse_size)]
