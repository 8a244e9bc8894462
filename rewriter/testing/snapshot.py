"""What a golden file says: the outcome on each release, and each distinct change once.

    [[results]]
    package = "lib"
    releases = ["1.0", "1.1"]
    outcome = "applies"
    functions = ["lib.cart:total applies change 1a2b3c4d at 5e6f7a8b"]

    [changes]
    1a2b3c4d = "-    return sum(prices)\\n+    return fsum(prices)\\n"

In this file format, a "change" is the text of one definition's added and removed lines. Users keep
these files in their repositories, so every word and digest in them has to stay.
"""

import itertools
from dataclasses import dataclass, replace

from rewriter.model import Outcome
from rewriter.releases.assessment import Assessment, Effect
from rewriter.testing.toml_files import Table

FIRST_EDITION = 1  # That of a file without the key `edition`.


@dataclass(frozen=True)
class _Summary:
    """What the file says of one release. Consecutive equal ones share a `[[results]]` table."""

    distribution: str
    outcome: Outcome
    functions: list[str]


def take(transform: str, assessments: list[Assessment], edition: int = FIRST_EDITION) -> Table:
    """Take a snapshot: build a golden file's content from one transform's assessments.

    `transform` is the transform's name. Consecutive releases that fare alike share one result.
    """
    results = []
    for summary, alike in itertools.groupby(assessments, _summary):
        versions = [assessment.release.version for assessment in alike if assessment.release]
        results.append(_result_table(summary, versions))
    content: Table = {"transform": transform}
    if edition != FIRST_EDITION:
        content["edition"] = edition
    content["results"] = results
    if changes := _changes_by_digest(assessments):
        content["changes"] = changes
    return content


def lines_by_release(content: Table) -> dict[str, list[str]]:
    """What a golden file says of each release, as lines that can be compared.

    A key is a release such as "lib 1.0". Its lines are the outcome, and then each entry of
    `functions`, followed by that function's added and removed lines, indented.
    """
    changes = content.get("changes", {})
    by_release: dict[str, list[str]] = {}
    for result in content.get("results", ()):
        lines = [result["outcome"]]
        for function_line in result.get("functions", ()):
            lines.append(function_line)
            changed_text = changes.get(_change_digest(function_line), "")
            lines += [f"    {line}" for line in changed_text.splitlines()]
        for version in result["releases"]:
            by_release.setdefault(f"{result['package']} {version}", []).extend(lines)
    return by_release


def with_known_functions(assessment: Assessment, lines: list[str]) -> Assessment:
    """An assessment without the functions that a golden file's `lines` for its release lack.

    The others come in the file's order. A function on which the transform fails always stays.
    """
    places = {line.partition(" ")[0]: place for place, line in enumerate(lines)}
    effects = [
        effect
        for effect in assessment.effects
        if effect.target in places or not _is_listed(effect) or effect.outcome == Outcome.DRIFTED
    ]
    effects.sort(key=lambda effect: places.get(effect.target, len(lines)))
    return replace(assessment, effects=tuple(effects) or assessment.effects)


def with_newer_syntax_as_drift(assessment: Assessment) -> Assessment:
    """An assessment that says `drifted` for a file that is written for a later Python.

    Earlier versions of rewriter recorded that and not `unavailable`, and their files must pass.
    """
    effects = tuple(
        replace(effect, outcome=Outcome.DRIFTED) if effect.has_newer_syntax else effect
        for effect in assessment.effects
    )
    return replace(assessment, effects=effects)


def _summary(assessment: Assessment) -> _Summary:
    assert assessment.release  # A survey names the release of every assessment.
    functions = [_function_line(effect) for effect in assessment.effects if _is_listed(effect)]
    return _Summary(assessment.release.name, assessment.outcome, functions)


def _result_table(summary: _Summary, versions: list[str]) -> Table:
    """One `[[results]]` table, for the versions that share a summary."""
    table: Table = {
        "package": summary.distribution,
        "releases": versions,
        "outcome": summary.outcome.value,
    }
    if summary.functions:
        table["functions"] = summary.functions
    return table


def _changes_by_digest(assessments: list[Assessment]) -> dict[str, str]:
    """The `[changes]` table: the text of each distinct set of changed lines, by its digest."""
    return {
        effect.lines.digest: effect.lines.text
        for assessment in assessments
        for effect in assessment.effects
        if effect.lines
    }


def _is_listed(effect: Effect) -> bool:
    """Whether an effect's definition gets a line in the golden file's list of `functions`."""
    if effect.outcome in (Outcome.OUT_OF_RANGE, Outcome.UNAVAILABLE):
        return False  # No definition was looked at.
    if effect.by_glob and effect.outcome == Outcome.NOT_NEEDED:
        # A glob selects many functions that have nothing to do with the transform. Such a function
        # is listed only if it has a match that was left unedited.
        return effect.left_alone > 0
    return True


def _function_line(effect: Effect) -> str:
    """A definition's line in `functions`: "lib.cart:total applies change 1a2b3c4d at 5e6f7a8b".

    The first digest is of the changed lines, and the second of the lines around them. Reasons and
    notes are left out, since they quote the library and shift with its line numbers.
    """
    line = f"{effect.target} {effect.outcome}"
    if effect.lines is not None:
        line += f" change {effect.lines.digest} at {effect.lines.context_digest}"
    if effect.left_alone > 0:
        line += f" ({effect.left_alone} left alone)"
    return line


def _change_digest(function_line: str) -> str:
    """The digest by which a line in `functions` refers to its change. Empty if it has none."""
    _, _, rest = function_line.partition(" change ")
    digest, _, _ = rest.partition(" ")
    return digest
