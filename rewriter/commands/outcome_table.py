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
_MOST_EXPLAINED = 5  # Under a glob, hundreds of functions may drift or have a note.
_MOST_OBJECTIONS = 2


@dataclass(frozen=True)
class _Standing:
    """Whether a transform fits a release, and if not, why. It leaves out what is edited."""

    transform: str
    distribution: str | None
    outcome: Outcome
    causes: list[tuple[str, str]]  # Each target that fails its review, with the cause.


@dataclass(frozen=True)
class _RowKey:
    """All that consecutive releases must have in common to share a row."""

    standing: _Standing
    changed_lines: list[tuple[str, str]]  # Each edited target, with its lines.
    why_unavailable: str  # Empty for any other outcome.
    doubts: list[str]


@dataclass(frozen=True)
class _Row:
    """Consecutive releases that have one key. The first of them speaks for all."""

    key: _RowKey
    first: Assessment
    last: Assessment
    count: int


def print_outcomes(assessments: list[Assessment]) -> None:
    """Print the table and its explanations. The assessments of a transform must lie together."""
    rows = _rows(assessments)
    output.print_table(_HEADINGS, [_cells(row) for row in rows])
    _print_drifts(rows)
    _print_passed_over(assessments)
    _print_doubts(rows)


def _rows(assessments: list[Assessment]) -> list[_Row]:
    """Merge consecutive assessments with equal keys into one row each."""
    rows = []
    for key, group in itertools.groupby(assessments, _row_key):
        alike = list(group)
        rows.append(_Row(key, first=alike[0], last=alike[-1], count=len(alike)))
    return rows


def _row_key(assessment: Assessment) -> _RowKey:
    """What the table shows of an assessment, apart from its version."""
    effects = assessment.effects
    outcome = assessment.outcome
    standing = _Standing(
        transform=assessment.transform,
        distribution=assessment.release.name if assessment.release else None,
        outcome=outcome,
        causes=[(effect.target, effect.cause) for effect in effects if effect.cause],
    )
    return _RowKey(
        standing=standing,
        changed_lines=[(effect.target, effect.lines.text) for effect in effects if effect.lines],
        why_unavailable=assessment.reason if outcome == Outcome.UNAVAILABLE else "",
        doubts=assessment.doubts,
    )


def _cells(row: _Row) -> list[str]:
    first = row.first
    return [first.transform, _span(first, row.last), str(row.count), first.outcome, _detail(first)]


def _span(first: Assessment, last: Assessment) -> str:
    """The releases from one assessment to another: "lib 1.0 to 1.4", or "lib 1.0"."""
    if first.release is None or last.release is None:
        return "unknown"
    if first.release == last.release:
        return str(first.release)
    return f"{first.release} to {last.release.version}"


def _detail(assessment: Assessment) -> str:
    """The last cell of a row, which says a little more of its outcome."""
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
    """The requirements that are not met, as the last cell of a row.

    The version that was found is left out, since it differs between the releases of the row.
    """
    phrases = []
    for effect in effects:
        for objection in effect.objections:
            # Without a version, the objection's own words say that no release was found at all.
            phrase = f"requires {objection.requirement}" if objection.version else str(objection)
            if phrase not in phrases:
                phrases.append(phrase)
    if len(phrases) > _MOST_OBJECTIONS:
        return "outside all its ranges: see `rewriter list`"
    return "; ".join(phrases)


def _drift_summary(drifted: list[Effect]) -> str:
    """Where a transform has drifted, with the cause if that is a single place."""
    summary = f"in {_where(drifted)}"
    if len(drifted) == 1 and drifted[0].cause:
        summary += f": {drifted[0].cause}"
    return summary


def _edit_summary(assessment: Assessment) -> str:
    """The size of a transform's edits: "+3 -1 in Runner.step, 2 left alone, 1 note below"."""
    deciding = assessment.deciding
    added = sum(effect.lines.added for effect in deciding if effect.lines)
    removed = sum(effect.lines.removed for effect in deciding if effect.lines)
    phrases = [f"+{added} -{removed} in {_where(deciding)}"]
    if left_alone := sum(effect.left_alone for effect in assessment.effects):
        phrases.append(f"{left_alone} left alone")
    if notes := len(assessment.doubts):
        phrases.append("1 note below" if notes == 1 else f"{notes} notes below")
    return ", ".join(phrases)


def _where(effects: list[Effect]) -> str:
    """The name of the one function, without its module, or else how many there are."""
    if len(effects) != 1:
        return f"{len(effects)} functions"
    _, _, qualname = effects[0].target.partition(":")
    return qualname


def _print_drifts(rows: list[_Row]) -> None:
    """Explain each drift once, on the release where it starts."""
    # Under a glob the edits can differ from row to row while the same drift goes on.
    previous = None
    for row in rows:
        standing = row.key.standing
        if standing.outcome == Outcome.DRIFTED and standing != previous:
            _print_drift(row.first)
        previous = standing


def _print_drift(assessment: Assessment) -> None:
    """Print the first few distinct reasons for which a transform drifts on one release."""
    heading = f"{assessment.transform} drifted"
    if assessment.versions:
        releases = [f"{name} {version}" for name, version in assessment.versions.items()]
        heading += f" on {', '.join(releases)}"
    reasons = list(dict.fromkeys(effect.reason for effect in assessment.deciding))
    for reason in reasons[:_MOST_EXPLAINED]:
        print(f"\n{heading}: {reason}")
    if len(reasons) > _MOST_EXPLAINED:
        print(f"\n{len(reasons) - _MOST_EXPLAINED} more are shown by --format json.")


def _print_passed_over(assessments: list[Assessment]) -> None:
    """Say what each transform's glob passes over, on the last release where it does."""
    # A later assessment of a transform overwrites an earlier one.
    last_by_transform = {
        assessment.transform: assessment for assessment in assessments if assessment.passed_over
    }
    for transform, last in last_by_transform.items():
        print(f"\n{transform} on {last.release or 'unknown'} passes over these:")
        for reason in last.passed_over:
            print(f"  {reason}")


def _print_doubts(rows: list[_Row]) -> None:
    """Print each doubt of a transform once, with the first release that has it."""
    seen: dict[str, set[str]] = {}  # By transform.
    lines = []
    for row in rows:
        first = row.first
        heading = f"{first.transform} on {first.release}" if first.release else first.transform
        earlier = seen.setdefault(first.transform, set())
        lines += [f"{heading}: {doubt}" for doubt in first.doubts if doubt not in earlier]
        earlier.update(first.doubts)
    for line in lines[:_MOST_EXPLAINED]:
        print(f"\n{line}")
    if len(lines) > _MOST_EXPLAINED:
        print(f"\n{len(lines) - _MOST_EXPLAINED} more notes are shown by --format json.")
