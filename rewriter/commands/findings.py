"""A dry run from source, as `diff` and `check` report it."""

from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate.installed import Installed
from rewriter.locate.library import Library
from rewriter.planning.planner import Finding
from rewriter.transform import Transform, targets


def with_their_library(transforms: list[Transform], asked: bool) -> list[Transform]:
    """Those whose library is installed. One that was asked for by name must have it."""
    library = Installed()
    absent: dict[str, list[str]] = {}
    present = []
    for transform in transforms:
        packages = list(dict.fromkeys(target.package for target in targets(transform)))
        if any(map(library.has, packages)):
            present.append(transform)
        else:
            absent.setdefault(packages[0], []).append(transform.name)
    message = "; ".join(
        f"{package} is not installed (needed by {', '.join(names)})"
        for package, names in absent.items()
    )
    if absent and (asked or not present):
        raise RewriteError(message)
    if absent:
        output.say(f"rewriter: {message}")
    return present


def as_json(finding: Finding, library: Library) -> dict[str, object]:
    result = finding.result
    release = library.release(finding.module.partition(".")[0])
    return {
        "transform": result.transform,
        "target": result.target,
        "release": "==".join(release) if release else None,
        "versions": dict([release] if release else []) | finding.versions,
        "outcome": result.outcome.value,
        "reason": result.reason,
        "diff": result.diff,
        "notes": list(result.notes),
    }
