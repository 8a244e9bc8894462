"""A transform's outcome and change on pinned releases, compared with a file."""

import os
import warnings
from collections.abc import Iterable
from difflib import unified_diff
from itertools import chain
from pathlib import Path

from rewriter.errors import RewriteError, RewriteWarning
from rewriter.loading import providers
from rewriter.model import Transform
from rewriter.testing import record, storage

_ADVICE = "If that is as it should be, run pytest with --update-golden."


def assert_golden(
    transform: Transform | str,
    path: str | os.PathLike[str],
    *,
    releases: str | Iterable[str],
    update: bool = False,
) -> None:
    """Raise `AssertionError` unless the file at `path` says what the transform does.

    `releases` is a requirement, or one for each package. It selects among the releases that are
    pinned in `releases.toml`, beside the file. `update` pins those that the index has gained, and
    writes the file.
    """
    # Here, so that a test that only undoes rewrites does not import the index's client.
    from rewriter.releases.release import parse_ranges
    from rewriter.releases.survey import Survey
    from rewriter.testing import pins

    path = Path(path)
    transform = providers.by_name(transform) if isinstance(transform, str) else transform
    ranges = parse_ranges([releases] if isinstance(releases, str) else releases)
    if not isinstance(transform, Transform) or not ranges:
        raise RewriteError("a golden test needs a transform or its name, and some releases")
    if path.name.lower() == pins.FILE_NAME:
        raise RewriteError(f"{path} is where the releases are pinned: choose another name")
    recorded = None if update else storage.read(path)
    if recorded is None and not update:
        raise AssertionError(f"there is no golden file {path}: run pytest with --update-golden")
    with pins.Pins(path.parent, update) as index:
        verdicts = list(chain.from_iterable(Survey(index, [transform], ranges, asked=True)))
        if update:
            index.add({pair for verdict in verdicts for pair in verdict.versions.items()})
    for notice in index.notices:
        warnings.warn(notice, RewriteWarning, stacklevel=2)
    now = record.content(transform.name, verdicts)
    if recorded is None:
        return storage.write(path, now)
    try:
        before = record.entries(recorded)
    except (AttributeError, KeyError, TypeError):
        raise RewriteError(f"{path} is not a golden file") from None
    if problems := _differences(before, record.entries(now)):
        heading = f"{transform.name} differs from {path}"
        raise AssertionError("\n\n".join([heading, *problems, _ADVICE]))
    return None


def _differences(before: dict[str, list[str]], now: dict[str, list[str]]) -> list[str]:
    releases: dict[str, list[str]] = {}  # By what is wrong with them.
    for release in now | before:
        if release not in before:
            problem = "pinned, but without an entry"
        elif release not in now:
            problem = "has an entry, but is not among the pinned releases in range"
        elif before[release] != now[release]:
            lines = unified_diff(before[release], now[release], "golden", "now", lineterm="")
            problem = "\n".join(["changed", *lines])
        else:
            continue
        releases.setdefault(problem, []).append(release)
    return [f"{', '.join(names)}: {problem}" for problem, names in releases.items()]
