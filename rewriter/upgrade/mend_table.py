"""The table in which each mend registers itself."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeAlias

from rewriter.audit.report.rows import Row
from rewriter.upgrade.outcomes import Outcome
from rewriter.upgrade.user_file import UserFiles

MendFunction: TypeAlias = Callable[[Row, UserFiles], Outcome | None]


class Turn(IntEnum):
    """The order in which the mends are tried on a site."""

    NAMES = 1
    COPIES = 2  # A clean merge brings upstream's parameters along.
    RENAMED_PARAMETERS = 3
    ADDED_PARAMETERS = 4


@dataclass(frozen=True)
class Mend:
    turn: Turn
    run: MendFunction


_MENDS: list[Mend] = []


def mend(turn: Turn) -> Callable[[MendFunction], MendFunction]:
    """Register a function as a mend.

    It is given each broken or stale row of the audit, and returns None unless the row is of its
    kind. The first mend that gives `Mended` has the site for this round. The edited project is then
    audited again, so a mend meets what earlier rounds have written, and need not check its result.
    """

    def register(function: MendFunction) -> MendFunction:
        _MENDS.append(Mend(turn, function))
        _MENDS.sort(key=lambda each: each.turn)
        return function

    return register


def all_mends() -> list[Mend]:
    return list(_MENDS)
