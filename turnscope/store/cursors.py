"""A place in a list that is sorted by time, as a text that a reader hands back to get the next page."""

import base64

import msgspec

from turnscope.errors import InvalidInput

Position = tuple[int, str, int]
"""A time in microseconds, an id, and a number that breaks ties."""


def encode_position(position: Position) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def decode_position(cursor: str) -> Position:
    try:
        position = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=Position)
        if 0 <= position[0] < 10**16 and abs(position[2]) < 2**63:
            return position
    except (ValueError, msgspec.DecodeError):
        pass
    raise InvalidInput("The cursor is not one that this list gave. Start again without it.")
