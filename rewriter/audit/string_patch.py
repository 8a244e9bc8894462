"""Replays a string patch: what a project does to a function's source before it runs `exec`.

The audit replays it to see whether each text that it looks for is there, and derive to get the
function that it makes.
"""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

_SHORTEST_ANCHOR = 4
_STARTS_OF_HEADERS = ("def ", "async def ", "class ", "@", "^")


class Action(StrEnum):
    REPLACE = "replace"  # `str.replace`
    SUBSTITUTE = "sub"  # `re.sub`
    DEDENT = "dedent"  # `textwrap.dedent`
    UNFOLLOWED = "blur"  # Code that the audit does not follow.


@dataclass(frozen=True)
class Operation:
    """One thing that is done to the text. `old` and `new` are None where they are computed."""

    action: Action
    old: str | None = None
    new: str | None = None
    count: Any = None  # As the project gives them, or None for the default.
    flags: Any = None
    has_computed_option: bool = False  # Whether the count or a flag is only known at run time.
    form: str = ""  # What `str.format` was called on, if that makes the new text.

    @property
    def searches(self) -> bool:
        return self.action in (Action.REPLACE, Action.SUBSTITUTE)

    @property
    def is_anchor(self) -> bool:
        """Whether it changes the code, and does not just rename or tidy the function."""
        if not self.searches or self.old is None:
            return False
        is_header = self.old.lstrip().startswith(_STARTS_OF_HEADERS)
        return len(self.old.strip()) >= _SHORTEST_ANCHOR and not is_header


@dataclass(frozen=True)
class Replay:
    text: str
    reindented: str  # The source with the same changes of indentation, and no others.
    found: tuple[bool, ...]  # For each operation, whether it found what it looks for.


def replay(source: str, patch: Iterable[Operation], unfollowed_dedents: bool) -> Replay:
    """Do to a text what a patch does. An operation with a computed text changes nothing.

    Code that is not followed has most often dedented the text, or else left it alone:
    `unfollowed_dedents` says which to assume. Raises `re.error` or `TypeError` as the patch would.
    """
    text = reindented = source
    found = []
    for operation in patch:
        is_found = True
        if operation.action == Action.DEDENT:
            text, reindented = textwrap.dedent(text), textwrap.dedent(reindented)
        elif operation.searches:
            text, is_found = _replaced(text, operation)
        elif unfollowed_dedents:
            text, reindented = _without_margin(text), _without_margin(reindented)
        found.append(is_found)
    return Replay(text, reindented, tuple(found))


def possible_texts(source: str, patch: Iterable[Operation]) -> set[str]:
    """What a text may be after a patch, without running any of its regular expressions."""
    harmless = [_harmless(operation) for operation in patch]
    return {replay(source, harmless, dedents).text for dedents in (False, True)}


def _harmless(operation: Operation) -> Operation:
    """A project's regular expression may take for ever, and its count may be no number."""
    if operation.action == Action.SUBSTITUTE:
        return Operation(Action.UNFOLLOWED)
    return operation if isinstance(operation.count, int) else replace(operation, count=None)


def _replaced(text: str, operation: Operation) -> tuple[str, bool]:
    """The new text, and whether what the operation looks for was there."""
    old, new, count = operation.old, operation.new, operation.count
    if old is None or new is None:
        return text, False
    if operation.action == Action.REPLACE:
        return text.replace(old, new, -1 if count is None else count), old in text
    edited, times = re.subn(old, new, text, count=count or 0, flags=operation.flags or 0)
    return edited, times > 0


def _without_margin(text: str) -> str:
    """With the first line's indentation taken from every line that has it."""
    margin = text.removesuffix(text.lstrip(" \t"))
    return "\n".join(line.removeprefix(margin) for line in text.split("\n"))
