"""The broken and stale sites of a project, each followed from one audit to the next.

A mend moves lines, and may change the path that a site spells. A trouble keeps the row with which
it was first seen, and its place in the file as the user has it.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.upgrade.mend_table import Turn
from rewriter.upgrade.outcomes import Conflict, Left, Mended


class Action(StrEnum):
    MENDED = "mended"
    CONFLICT = "conflict"
    LEFT = "left"


@dataclass(frozen=True)
class Applied:
    """A mend whose edits were made."""

    turn: Turn
    round: int
    mended: Mended
    lines: frozenset[Place]  # Those that it has touched, in the user's files.


@dataclass(eq=False)
class Trouble:
    first: Row
    place: Place
    round: int  # In which it was first seen. 0 is the audit of the user's own files.
    row: Row | None  # The latest audit's. None if the site now holds.
    applied: list[Applied] = field(default_factory=list)
    obstacle: Conflict | Left | None = None  # What the mends have said of `row`.
    bypassed: Conflict | None = None  # One that a later mend has made the audit overlook.
    marked_lines: frozenset[Place] = frozenset()  # Where markers for a conflict were written.

    @property
    def key(self) -> tuple[Place, str]:
        """What is the same each time that the project is mended from the start."""
        return self.place, self.first.target

    @property
    def action(self) -> Action:
        if self.row is None:
            return Action.MENDED
        return Action.CONFLICT if isinstance(self.obstacle, Conflict) else Action.LEFT

    @property
    def is_by_moved_name(self) -> bool:
        """Whether it was hidden behind a name that a mend has followed."""
        path = self.first.library_path
        return self.first.context.then.spelled(path) != path


class Troubles:
    def __init__(self) -> None:
        self.all: list[Trouble] = []
        self._by_sign: dict[tuple[object, ...], Trouble] = {}

    def follow(self, rows: list[tuple[Place, Row]], round_: int) -> None:
        """Take in an audit's rows, each with its place in the user's file."""
        for trouble in self.all:
            trouble.row = trouble.obstacle = None
        strangers = []
        for place, row in rows:
            known = (self._by_sign.get(sign) for sign in _signs(place, row))
            trouble_here = next((each for each in known if each and each.row is None), None)
            if trouble_here and _is_still_open(trouble_here, row):
                trouble_here.row = row
            elif row.verdict.needs_mending:
                strangers.append((place, row))

        # A merge may rewrite a site's line, so that only its target tells which site it is.
        lost: dict[tuple[str, str], list[Trouble]] = {}
        for trouble in self.all:
            if trouble.row is None:
                lost.setdefault((trouble.place.file, trouble.first.target), []).append(trouble)
        for place, row in strangers:
            if namesakes := lost.get((place.file, row.target)):
                trouble = min(namesakes, key=lambda each: abs(each.place.line - place.line))
                namesakes.remove(trouble)
                trouble.row = row
            else:
                trouble = Trouble(row, place, round_, row)
                self.all.append(trouble)
            self._by_sign.update(dict.fromkeys(_signs(place, row), trouble))


def _signs(place: Place, row: Row) -> list[tuple[object, ...]]:
    names = [row.target, row.library_path, row.context.then.spelled(row.library_path)]
    return [(place, row.is_patch, name) for name in names]


def _is_still_open(trouble: Trouble, row: Row) -> bool:
    """A patch that was broken in itself is mended only if it is known to hold."""
    is_in_doubt = row.verdict is Verdict.UNKNOWN and trouble.first.verdict is not Verdict.BLOCKED
    return row.verdict.needs_mending or (row.is_patch and is_in_doubt)
