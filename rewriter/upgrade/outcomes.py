"""What a mend makes of a site. It changes no file: it says which edits it would make."""

from dataclasses import dataclass
from typing import TypeAlias

from rewriter.audit.reading.paths import Path
from rewriter.upgrade.user_file import TextEdit


@dataclass(frozen=True)
class Mended:
    """The edits are made together or not at all. An edit that two mends ask for is made once."""

    summary: str  # What was done, such as "renamed `past` to `cache`".
    edits: tuple[TextEdit, ...]
    works_on_baseline: bool | None = None  # None if source does not show it.
    notes: tuple[str, ...] = ()  # What a person should still look at.
    moves: tuple[tuple[Path, Path], ...] = ()  # Each path that it writes, with the one it replaces.


@dataclass(frozen=True)
class Conflict:
    """Upstream and the project have changed the same code."""

    why: str
    marked: tuple[TextEdit, ...]  # The merge with git's markers, which `--conflicts` writes.


@dataclass(frozen=True)
class Left:
    why: str  # What is in the way, and what a person must decide.


class CannotMendError(Exception):
    """Raised within a mend, it has the effect of returning `Left` with its text."""


Outcome: TypeAlias = Mended | Conflict | Left
