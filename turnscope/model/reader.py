"""Who is asking. Every query takes one."""

from dataclasses import dataclass

DEFAULT_PROJECT = "default"


@dataclass(frozen=True, slots=True)
class Reader:
    project: str
    may_see_content: bool
    name: str = "local"
    """The key's name, for the audit log."""
