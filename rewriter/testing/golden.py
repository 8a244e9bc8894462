"""Golden tests: what a transform does on pinned releases is compared with a file.

The index's client is imported inside the functions, so that a test that only undoes rewrites does
not pay for it.
"""

import os
import warnings
from collections.abc import Iterable
from difflib import unified_diff
from pathlib import Path

from rewriter.errors import RewriteError, RewriteWarning
from rewriter.loading import providers
from rewriter.locate import ReleaseId
from rewriter.model import Outcome, Transform
from rewriter.releases.assessment import Assessment
from rewriter.testing import snapshot, toml_files
from rewriter.testing.toml_files import Table

_ADVICE = "If that is as it should be, run pytest with --update-golden."


def assert_golden(
    transform: Transform | str,
    path: str | os.PathLike[str],
    *,
    releases: str | Iterable[str],
    update: bool = False,
) -> None:
    """Raise `AssertionError` unless the golden file at `path` says what the transform does.

    `releases` is a requirement such as "lib>=1.2", or several, one for each package. It selects
    among the releases that are pinned in `releases.toml`, in the golden file's folder.

    With `update`, nothing is compared. Releases that the index has gained are pinned too, and the
    golden file is written.
    """
    from rewriter.releases.release import parse_ranges
    from rewriter.releases.survey import Survey
    from rewriter.testing import pins

    path = Path(path)
    if isinstance(transform, str):
        transform = providers.by_name(transform)
    ranges = parse_ranges([releases] if isinstance(releases, str) else releases)
    if not isinstance(transform, Transform) or not ranges:
        raise RewriteError("a golden test needs a transform or its name, and some releases")
    if path.name.lower() == pins.FILE_NAME:
        raise RewriteError(f"{path} is where the releases are pinned: choose another name")
    golden = None if update else _read_golden(path)

    with pins.PinnedIndex(path.parent, update=update) as index:
        survey = Survey(index, [transform], ranges, asked_by_name=True)
        assessments = [assessment for of_one_release in survey for assessment in of_one_release]
        if update:
            index.pin(_releases_used(assessments))
    for notice in index.notices:
        warnings.warn(notice, RewriteWarning, stacklevel=2)

    edition = providers.shipped().EDITIONS.get(transform.name, snapshot.FIRST_EDITION)
    if golden is None:  # Only with `update`: a missing file has raised above.
        toml_files.write(path, snapshot.take(transform.name, assessments, edition))
        return
    if golden.get("edition", snapshot.FIRST_EDITION) != edition:
        assessments = _as_far_as_listed(path, golden, assessments)
    if problems := _describe_differences(path, golden, transform.name, assessments):
        heading = f"{transform.name} differs from {path}"
        raise AssertionError("\n\n".join([heading, *problems, _ADVICE]))


def _read_golden(path: Path) -> Table:
    golden = toml_files.read(path)
    if golden is None:
        raise AssertionError(f"there is no golden file {path}: run pytest with --update-golden")
    return golden


def _expected_lines(path: Path, golden: Table) -> dict[str, list[str]]:
    try:
        return snapshot.lines_by_release(golden)
    except (AttributeError, KeyError, TypeError):
        raise RewriteError(f"{path} is not a golden file") from None


def _as_far_as_listed(path: Path, golden: Table, assessments: list[Assessment]) -> list[Assessment]:
    """The assessments to compare with a file of a shipped transform's earlier edition.

    That edition edited fewer functions. The others are left out, and a warning says so.
    """
    expected = _expected_lines(path, golden)
    narrowed = [
        snapshot.with_known_functions(assessment, expected.get(str(assessment.release), []))
        for assessment in assessments
    ]
    if _count_effects(narrowed) < _count_effects(assessments):
        warnings.warn(
            f"{assessments[0].transform} now edits functions that {path} does not list, and those "
            "were not compared. To add them, run pytest with --update-golden.",
            RewriteWarning,
            stacklevel=3,
        )
    return narrowed


def _count_effects(assessments: list[Assessment]) -> int:
    return sum(len(assessment.effects) for assessment in assessments)


def _releases_used(assessments: list[Assessment]) -> set[ReleaseId]:
    """Every release on which an assessment depends: those in range, and their companions."""
    return {
        ReleaseId(name, version)
        for assessment in assessments
        for name, version in assessment.versions.items()
    }


def _describe_differences(
    path: Path, golden: Table, transform: str, assessments: list[Assessment]
) -> list[str]:
    """Compare the golden file's content with this run, and return a paragraph for each problem.

    Releases with the same problem share a paragraph. `path` is used only in an error's message, and
    `transform` is the transform's name.
    """
    expected = _expected_lines(path, golden)
    actual = snapshot.lines_by_release(snapshot.take(transform, assessments))
    as_drifts = [snapshot.with_newer_syntax_as_drift(assessment) for assessment in assessments]
    also_accepted = snapshot.lines_by_release(snapshot.take(transform, as_drifts))
    for release, lines in also_accepted.items():
        if lines == expected.get(release):
            actual[release] = lines

    releases_by_problem: dict[str, list[str]] = {}
    for release in actual | expected:  # The releases that either one has.
        if problem := _describe_problem(expected.get(release), actual.get(release)):
            releases_by_problem.setdefault(problem, []).append(release)
    paragraphs = []
    for problem, releases in releases_by_problem.items():
        paragraphs.append(f"{', '.join(releases)}: {problem}")
        paragraphs += _failure_reasons(releases[0], assessments)
    return paragraphs


def _failure_reasons(release: str, assessments: list[Assessment]) -> list[str]:
    """Why the transform fails on a release such as "lib 1.0", which a golden file does not say.

    The list is empty if it does not fail there.
    """
    return [
        f"{assessment.outcome} on {release}: {assessment.reason}"
        for assessment in assessments
        if str(assessment.release) == release
        and assessment.outcome in (Outcome.DRIFTED, Outcome.UNAVAILABLE)
    ]


def _describe_problem(expected: list[str] | None, actual: list[str] | None) -> str | None:
    """Say how one release differs from the golden file, or return None if it does not.

    `expected` has the release's lines in the golden file, and `actual` its lines in this run.
    Either is None if that side does not have the release.
    """
    if expected is None:
        return "pinned, but without an entry"
    if actual is None:
        return "has an entry, but is not among the pinned releases in range"
    if expected == actual:
        return None
    diff = unified_diff(expected, actual, fromfile="golden", tofile="now", lineterm="")
    return "\n".join(["changed", *diff])
