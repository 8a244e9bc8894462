"""What the report says of each site."""

from dataclasses import dataclass

from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.upgrade.mend_table import Turn
from rewriter.upgrade.outcomes import Conflict
from rewriter.upgrade.troubles import Action, Trouble

_WITHOUT_A_MEND = {
    Verdict.TARGET_MISSING: "find what has taken its place, or do without it",
    Verdict.ANCHOR_MISSING: "decide which of upstream's new lines the patch is to change",
    Verdict.SIGNATURE: "decide what the arguments should be now",
    Verdict.BLOCKED: "mend that first",
    Verdict.UNREACHED: "find where the library does that work now, or remove this",
    Verdict.STALE_COPY: "carry upstream's change over by hand",
}


@dataclass(frozen=True)
class Account:
    row: Row  # As the site was first seen.
    place: Place  # In the user's file.
    action: Action
    note: str  # What was done, and what a person must decide.
    lines: frozenset[Place]  # Where the edits for it are, in the user's files.
    works_on_baseline: bool | None  # None if source does not show it.
    is_copy: bool


def accounts_of(troubles: list[Trouble]) -> list[Account]:
    # One edit can mend many sites, as an import's does for the patches below it.
    by_cause: dict[tuple[str | None, str | None], Trouble] = {}
    for trouble in troubles:
        if trouble.applied and trouble.first.cause:
            for file in (trouble.place.file, None):
                by_cause.setdefault((trouble.first.cause, file), trouble)

    accounts = []
    for trouble in troubles:
        lines, note = _lines(trouble), _note(trouble)
        if trouble.action is Action.MENDED and not lines:
            cause = trouble.first.cause
            other = by_cause.get((cause, trouble.place.file)) or _editor_of(trouble.place, troubles)
            other = other or by_cause.get((cause, None))
            lines = _lines(other) if other else lines
            site = f"{other.place.file}:{other.place.line}" if other else "another site"
            note = f"by the mend of {site}"
        account = Account(
            trouble.first,
            trouble.place,
            trouble.action,
            note,
            lines,
            works_on_baseline=_works_on_baseline(trouble),
            is_copy=_is_copy(trouble),
        )
        accounts.append(account)
    return accounts


def _editor_of(place: Place, troubles: list[Trouble]) -> Trouble | None:
    """The site whose mend has changed a line."""
    return next((each for each in troubles if each.applied and place in _lines(each)), None)


def _works_on_baseline(trouble: Trouble) -> bool | None:
    answers = {each.mended.works_on_baseline for each in trouble.applied}
    if False in answers:
        return False
    return None if None in answers else True


def _lines(trouble: Trouble) -> frozenset[Place]:
    return trouble.marked_lines.union(*(each.lines for each in trouble.applied))


def _is_copy(trouble: Trouble) -> bool:
    was_merged = any(each.turn is Turn.COPIES for each in trouble.applied)
    is_stale = trouble.first.verdict is Verdict.STALE_COPY
    return was_merged or is_stale or isinstance(trouble.obstacle or trouble.bypassed, Conflict)


def _note(trouble: Trouble) -> str:
    clauses = []
    for applied in trouble.applied:
        clauses += [applied.mended.summary, *applied.mended.notes]
    clauses = list(dict.fromkeys(clauses))
    row = trouble.row
    if row is None:
        if trouble.bypassed and trouble.applied and trouble.applied[-1].turn is not Turn.COPIES:
            clauses.append(f"but {trouble.bypassed.why}")
        return "; ".join(clauses)
    clauses.append(f"but {row.reason}" if clauses else row.reason)
    if trouble.obstacle is not None:
        clauses.append(trouble.obstacle.why)
    elif row.verdict in _WITHOUT_A_MEND:
        clauses.append(_WITHOUT_A_MEND[row.verdict])
    return "; ".join(clauses)
