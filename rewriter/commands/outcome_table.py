"""The text that `rewriter check` prints: a table, and below it the reasons and notes.

Consecutive releases on which a transform does the same share a row:

    Transform  Releases        Count  Outcome  Detail
    fix        lib 1.0 to 1.4  5      applies  +1 -1 in total
    fix        lib 1.5         1      drifted  in total
"""

import itertools
from dataclasses import dataclass

from rewriter.commands import output
from rewriter.model import Outcome
from rewriter.releases.assessment import Assessment, Effect

_HEADINGS = ("Transform", "Releases", "Count", "Outcome", "Detail")
# How many of a glob's reasons for one drift, and how many doubts in all, are printed. Under a glob,
# hundreds of functions may drift or have a note.
_MOST_EXPLAINED = 5
_MOST_OBJECTIONS = 2  # How many unmet requirements fit into one cell.


@dataclass(frozen=True)
class _Standing:
    """Whether a transform fits a release, and if not, why. It leaves out what is edited."""

    transform: str
    distribution: str | None
    outcome: Outcome
    causes: list[tuple[str, str]]  # Each target that has an `Effect.cause`, with that cause.
    # Each drifted target that no glob has selected, with the indices of its edits that do not fit.
    misfits: list[tuple[str, tuple[int, ...]]]


@dataclass(frozen=True)
class _RowKey:
    """All that consecutive releases must have in common to share a row."""

    standing: _Standing
    changed_lines: list[tuple[str, str]]  # Each edited target, with its lines.
    detail: str  # The text of the "Detail" column.
    unmet_requirements: list[str]  # That column lists only a few of them.
    doubts: list[str]


@dataclass(frozen=True)
class _Row:
    """Consecutive releases that have equal keys. The row's details are those of the first."""

    key: _RowKey
    first: Assessment
    last: Assessment
    count: int


def print_outcomes(assessments: list[Assessment]) -> None:
    """Print the table and its explanations. `assessments` must be grouped by transform."""
    rows = _merge_into_rows(assessments)
    output.print_table(_HEADINGS, [_cells(row) for row in rows])
    _print_drifts(rows)
    _print_passed_over(assessments)
    _print_doubts(rows)


def _merge_into_rows(assessments: list[Assessment]) -> list[_Row]:
    """Merge consecutive assessments with equal keys into one row each."""
    rows = []
    for key, group in itertools.groupby(assessments, _row_key):
        alike = list(group)
        rows.append(_Row(key, first=alike[0], last=alike[-1], count=len(alike)))
    return rows


def _row_key(assessment: Assessment) -> _RowKey:
    """The facts by which assessments are compared. Consecutive ones with equal keys share a row."""
    effects = assessment.effects
    outcome = assessment.outcome
    standing = _Standing(
        transform=assessment.transform,
        distribution=assessment.release.name if assessment.release else None,
        outcome=outcome,
        causes=[(effect.target, effect.cause) for effect in effects if effect.cause],
        misfits=[
            (effect.target, effect.failed_edits)
            for effect in effects
            if effect.outcome == Outcome.DRIFTED and not effect.by_glob
        ],
    )
    return _RowKey(
        standing=standing,
        changed_lines=[(effect.target, effect.lines.text) for effect in effects if effect.lines],
        detail=_detail_cell(assessment),
        unmet_requirements=[
            objection.requirement for effect in effects for objection in effect.objections
        ],
        doubts=assessment.doubts,
    )


def _cells(row: _Row) -> list[str]:
    first = row.first
    return [
        first.transform,
        _describe_releases(first, row.last),
        str(row.count),
        first.outcome,
        row.key.detail,
    ]


def _describe_releases(first: Assessment, last: Assessment) -> str:
    """The releases from one assessment to another: "lib 1.0 to 1.4", or "lib 1.0"."""
    if first.release is None or last.release is None:
        return "unknown"
    if first.release == last.release:
        return str(first.release)
    return f"{first.release} to {last.release.version}"


def _detail_cell(assessment: Assessment) -> str:
    """The text of the "Detail" column, which depends on the outcome."""
    match assessment.outcome:
        case Outcome.UNAVAILABLE:
            return assessment.reason.replace("\n", "; ")
        case Outcome.OUT_OF_RANGE:
            return _unmet_requirements(assessment.deciding)
        case Outcome.NOT_NEEDED:
            return ""
        case Outcome.DRIFTED:
            return _drift_summary(assessment.deciding)
        case _:
            return _edit_summary(assessment)


def _unmet_requirements(effects: list[Effect]) -> str:
    """The text of the "Detail" column for `out-of-range`, such as "requires lib>=2".

    The version that was found is left out, since it differs between the releases of the row.
    """
    phrases = []
    for effect in effects:
        for objection in effect.objections:
            # If no release was found at all, the objection's own words say so.
            found_a_release = bool(objection.version)
            phrase = f"requires {objection.requirement}" if found_a_release else str(objection)
            if phrase not in phrases:
                phrases.append(phrase)
    if len(phrases) > _MOST_OBJECTIONS:
        return "outside all its ranges: see `rewriter list`"
    return "; ".join(phrases)


def _drift_summary(drifted: list[Effect]) -> str:
    """Where a transform has drifted: "in Runner.step", or "in 3 functions".

    If it is one function, which failed its review or made an edit break down, the cause is added.
    """
    summary = f"in {_describe_targets(drifted)}"
    if len(drifted) == 1 and drifted[0].cause:
        summary += f": {drifted[0].cause}"
    return summary


def _edit_summary(assessment: Assessment) -> str:
    """The size of a transform's edits: "+3 -1 in Runner.step, 2 left alone, 1 note below"."""
    deciding = assessment.deciding
    added = sum(effect.lines.added for effect in deciding if effect.lines)
    removed = sum(effect.lines.removed for effect in deciding if effect.lines)
    phrases = [f"+{added} -{removed} in {_describe_targets(deciding)}"]
    left_alone = sum(effect.left_alone for effect in assessment.effects)
    if left_alone > 0:
        phrases.append(f"{left_alone} left alone")
    note_count = len(assessment.doubts)  # `_print_doubts` prints them below the table.
    if note_count > 0:
        phrases.append("1 note below" if note_count == 1 else f"{note_count} notes below")
    return ", ".join(phrases)


def _describe_targets(effects: list[Effect]) -> str:
    """The name of the effects' one function, such as "Runner.step", or else "3 functions"."""
    targets = {effect.target for effect in effects}  # Several parts may share a function.
    if len(targets) != 1:
        return f"{len(targets)} functions"
    _, _, qualname = effects[0].target.partition(":")
    return qualname


def _print_drifts(rows: list[_Row]) -> None:
    """Print the reasons for each drift, at the first of the consecutive rows that share it."""
    # Rows are compared by `standing`, which leaves out the edited lines. Under a glob, those lines
    # can differ from row to row while the same drift goes on.
    previous = None
    for row in rows:
        standing = row.key.standing
        if standing.outcome == Outcome.DRIFTED and standing != previous:
            _print_drift(row.first)
        previous = standing


def _print_drift(assessment: Assessment) -> None:
    """Print the distinct reasons for which a transform drifts on one release.

    Of those for functions that a glob has selected, only the first few are printed.
    """
    heading = f"{assessment.transform} drifted"
    if assessment.versions:
        releases = [f"{name} {version}" for name, version in assessment.versions.items()]
        heading += f" on {', '.join(releases)}"
    drifted = assessment.deciding
    named = list(dict.fromkeys(effect.reason for effect in drifted if not effect.by_glob))
    by_glob = list(dict.fromkeys(effect.reason for effect in drifted if effect.by_glob))
    for reason in named + by_glob[:_MOST_EXPLAINED]:
        print(f"\n{heading}: {reason}")
    if len(by_glob) > _MOST_EXPLAINED:
        print(f"\n{len(by_glob) - _MOST_EXPLAINED} more are shown by --format json.")


def _print_passed_over(assessments: list[Assessment]) -> None:
    """Print why each transform leaves some of the functions that its glob selects unedited.

    Only one release is shown for a transform: the last that has such functions.
    """
    # A later assessment of a transform overwrites an earlier one.
    last_by_transform = {
        assessment.transform: assessment for assessment in assessments if assessment.passed_over
    }
    for transform, last in last_by_transform.items():
        print(f"\n{transform} on {last.release or 'unknown'} passes over these:")
        for reason in last.passed_over:
            print(f"  {reason}")


def _print_doubts(rows: list[_Row]) -> None:
    """Print the first few doubts, which are notes on what a dry run cannot be sure of.

    A transform's doubt is printed once, with the first release that has it.
    """
    seen_by_transform: dict[str, set[str]] = {}
    lines = []
    for row in rows:
        first = row.first
        heading = f"{first.transform} on {first.release}" if first.release else first.transform
        seen = seen_by_transform.setdefault(first.transform, set())
        lines += [f"{heading}: {doubt}" for doubt in first.doubts if doubt not in seen]
        seen.update(first.doubts)
    for line in lines[:_MOST_EXPLAINED]:
        print(f"\n{line}")
    if len(lines) > _MOST_EXPLAINED:
        print(f"\n{len(lines) - _MOST_EXPLAINED} more notes are shown by --format json.")
