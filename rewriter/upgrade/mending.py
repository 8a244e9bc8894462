"""Mends a project in memory: audit, mend, and audit again, until nothing changes.

One mend can make way for another, or uncover a site, so the work goes in rounds. If the last audit
shows that a mend was wrong, that one is dropped, and all starts again from the user's files.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from rewriter.audit.checks.context import Context, Edited
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.project import Project
from rewriter.audit.reading.idiom_table import register_all
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import functions_of
from rewriter.errors import DriftError
from rewriter.locate import Source
from rewriter.locate.syntax import compile_module
from rewriter.upgrade import mends
from rewriter.upgrade.edited_file import EditSet, can_hold, edited, lines_touched
from rewriter.upgrade.mend_table import Mend, Turn, all_mends
from rewriter.upgrade.outcomes import CannotMendError, Conflict, Left, Mended, Outcome
from rewriter.upgrade.printed_code import is_printed
from rewriter.upgrade.troubles import Applied, Trouble, Troubles
from rewriter.upgrade.typing_uses import is_for_typing, typing_rows
from rewriter.upgrade.user_file import TextEdit, UserFiles

register_all(mends)

_MOST_REPEATS = 3  # Of one mend at one site: its module, its class and its own name may have moved.


class Audited(Protocol):
    @property
    def context(self) -> Context: ...

    @property
    def rows(self) -> list[Row]: ...


Audit: TypeAlias = Callable[[Project, Edited], Audited]
_Dropped: TypeAlias = dict[
    tuple[tuple[Place, str], Turn], str
]  # By `Trouble.key`, with the reason.


@dataclass(frozen=True)
class Upgrade:
    troubles: list[Trouble]  # In the order of their places.
    sources: dict[str, Source]  # The files that have changed, by their paths.


def upgrade(project: Project, first: Audited, audit: Audit, *, marks_conflicts: bool) -> Upgrade:
    """`first` is the audit of `project`, and `audit` makes one of its edited files."""
    dropped: _Dropped = {}
    files = UserFiles(first.context.project)
    while True:
        attempt = _Attempt(project, first, files, dropped)
        wrong = attempt.run(audit)
        if not wrong:
            break
        dropped |= wrong
    if marks_conflicts:
        attempt.mark_conflicts()
    # Code that never runs breaks nothing, so it is listed only if it was mended.
    listed = [t for t in attempt.troubles.all if t.row is None or not is_for_typing(t.first)]
    return Upgrade(sorted(listed, key=lambda trouble: trouble.key), attempt.sources)


class _Attempt:
    def __init__(self, project: Project, first: Audited, files: UserFiles, dropped: _Dropped):
        self.troubles = Troubles()
        self.sources: dict[str, Source] = {}
        self._project = project
        self._first = first
        self._files = files
        self._dropped = dropped
        self._audited = {each.source.path for each in project.members if each.is_audited}
        self._origins: dict[str, list[int]] = {}  # As in `EditedFile`, back to the user's files.
        self._moves: dict[Path, Path] = {}
        self._round = 0

    def run(self, audit: Audit) -> _Dropped:
        """Go through the rounds, and give the mends that have turned out wrong."""
        audited = self._first
        while True:
            rows = [*audited.rows, *typing_rows(audited.context, audited.rows, self._files)]
            self.troubles.follow([(self._origin(row.place), row) for row in rows], self._round)
            changed = self._make(self._edits_of_round())
            if not changed:
                return self._wrong_mends()
            if wrong := self._mends_that_do_not_compile(changed):
                return wrong
            self._round += 1
            changes = Edited(self._first.context, dict(self._moves), self._origin)
            audited = audit(self._edited_project(), changes)
            self._files = UserFiles(audited.context.project, self._files)

    def mark_conflicts(self) -> None:
        """This comes last, since a file with markers cannot be audited."""
        edits = EditSet()
        for trouble in self.troubles.all:
            if isinstance(trouble.obstacle, Conflict):
                marked = trouble.obstacle.marked
                if self._refusal(marked) is None and edits.add(marked):
                    trouble.marked_lines = self._lines_of(marked)
        self._make(edits)

    def _edits_of_round(self) -> EditSet:
        """A mend that would overlap another one waits for the next round."""
        edits = EditSet()
        proposals = filter(None, map(self._proposal, self.troubles.all))
        for trouble, turn, mended in sorted(proposals, key=lambda proposal: proposal[1]):
            if edits.add(mended.edits):
                lines = self._lines_of(mended.edits)
                trouble.applied.append(Applied(turn, self._round, mended, lines))
                self._moves.update(mended.moves)
        return edits

    def _proposal(self, trouble: Trouble) -> tuple[Trouble, Turn, Mended] | None:
        """The first mend that fits. Until there is one, the trouble notes what is in the way."""
        for mend in all_mends() if trouble.row else []:
            outcome = self._outcome(mend, trouble)
            if isinstance(outcome, Mended):
                if isinstance(trouble.obstacle, Conflict):
                    trouble.bypassed = trouble.obstacle
                return trouble, mend.turn, outcome
            if outcome and (trouble.obstacle is None or isinstance(outcome, Conflict)):
                trouble.obstacle = outcome
        return None

    def _outcome(self, mend: Mend, trouble: Trouble) -> Outcome | None:
        assert trouble.row is not None
        if why := self._dropped.get((trouble.key, mend.turn)):
            return Left(why)
        if sum(each.turn is mend.turn for each in trouble.applied) == _MOST_REPEATS:
            return None
        try:
            outcome = mend.run(trouble.row, self._files)
        except (CannotMendError, DriftError) as error:  # Or a library's file does not parse.
            return Left(str(error))
        except RecursionError:
            return Left("its code is nested too deeply to be edited")
        if isinstance(outcome, Mended):
            return self._refusal(outcome.edits) or outcome
        return outcome

    def _refusal(self, edits: tuple[TextEdit, ...]) -> Left | None:
        for edit in edits:
            if edit.file not in self._audited:
                return Left(f"its mend would change {edit.file}, which lies outside the given path")
            source = self._files[edit.file].source
            if not can_hold(source, edit.text):
                return Left(f"its mend cannot be written in {source.encoding}, as {edit.file} is")
            if is_printed(self._files[edit.file], edit):
                return Left(
                    "its mend would change the text that an f-string prints for `{...=}`:"
                    " write that text out, or mend it by hand"
                )
        return None

    def _make(self, edits: EditSet) -> list[str]:
        """Gives the paths of the files that have changed."""
        changed = []
        for path, in_file in edits.by_file.items():
            file = self._files[path]
            result = edited(file, in_file)
            if result.source.data != file.source.data:
                self.sources[path] = result.source
                self._origins[path] = [self._origin(Place(path, n)).line for n in result.origins]
                changed.append(path)
        return changed

    def _edited_project(self) -> Project:
        members = [
            member._replace(source=self.sources.get(member.source.path, member.source))
            for member in self._project.members
        ]
        return Project(members, self._project.skipped, self._project.environments)

    def _origin(self, place: Place) -> Place:
        origins = self._origins.get(place.file)
        return Place(place.file, origins[place.line - 1]) if origins else place

    def _lines_of(self, edits: tuple[TextEdit, ...]) -> frozenset[Place]:
        return frozenset(
            self._origin(Place(edit.file, line))
            for edit in edits
            for line in lines_touched(self._files[edit.file], edit)
        )

    # Mends that were wrong

    def _mends_that_do_not_compile(self, changed: list[str]) -> _Dropped:
        wrong: _Dropped = {}
        for path in changed:
            error = _syntax_error(self.sources[path])
            if error and not _syntax_error(self._project.sources[path]):
                place = self._origin(Place(path, min(error.lineno or 1, len(self._origins[path]))))
                why = f"{path} would not compile: {error.msg}"
                wrong.update(self._blamed({place}, self._round, why))
        return wrong

    def _wrong_mends(self) -> _Dropped:
        wrong: _Dropped = {}
        for trouble in self.troubles.all:
            row = trouble.row
            # A blocked patch fits, and what blocks it is a trouble of its own.
            if row is None or row.verdict is Verdict.BLOCKED:
                continue
            why = row.reason
            if isinstance(trouble.obstacle, Left):
                why += f"; {trouble.obstacle.why}"
            for applied in trouble.applied:
                # A copy that takes its arguments again is better than it was, though it is stale.
                if row.verdict is not Verdict.STALE_COPY or applied.turn is Turn.COPIES:
                    wrong[trouble.key, applied.turn] = _dropping(applied, why)
            if trouble.round and row.verdict.is_alarm and not trouble.is_by_moved_name:
                why = f"{trouble.place.file}:{trouble.place.line} would break: {row.reason}"
                wrong.update(self._blamed(self._lines_behind(row), trouble.round - 1, why))
        return wrong

    def _lines_behind(self, row: Row) -> set[Place]:
        """A site's line, and those of the functions that it installs."""
        places = {row.place}
        for function in functions_of(row.judgement.site):
            lines = range(function.place.line, function.last_line + 1)
            places.update(Place(function.place.file, line) for line in lines)
        return set(map(self._origin, places))

    def _blamed(
        self, places: set[Place], round_: int, why: str
    ) -> Iterator[tuple[tuple[tuple[Place, str], Turn], str]]:
        """A round's mends that have touched these lines, or else their files, or else all."""
        made = [(t, each) for t in self.troubles.all for each in t.applied if each.round == round_]
        paths = {place.file for place in places}
        at_lines = [(t, each) for t, each in made if each.lines & places]
        in_files = [(t, each) for t, each in made if any(p.file in paths for p in each.lines)]
        for trouble, applied in at_lines or in_files or made:
            yield (trouble.key, applied.turn), _dropping(applied, why)


def _dropping(applied: Applied, why: str) -> str:
    return f"a mend ({applied.mended.summary}) was dropped, since after it {why}"


def _syntax_error(source: Source) -> SyntaxError | None:
    try:
        compile_module(source.text, flags=0)
    except SyntaxError as error:
        return error
    return None
