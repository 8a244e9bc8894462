"""What a transform makes of one file of a checkout."""

from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rewriter.editing import unified_diff
from rewriter.errors import DriftError, RewriteError
from rewriter.forks.checkout import Checkout
from rewriter.locate import find_functions, find_origin, guard
from rewriter.model import Part, Rebind, Redirect, Target, Transform, fits_glob, replaced
from rewriter.planning.planner import Planner


class Ported(NamedTuple):
    data: bytes | None  # None: the file needs nothing.
    said: list[str]  # Notes, or else why it needs nothing.


def check(transform: Transform) -> None:
    """Raise unless text alone can say what the transform does."""
    for part in transform.parts:
        live = [str(edit) for edit in part.edits if isinstance(edit, Redirect | Rebind)]
        bound = [name for name, _ in part.bound]
        if live or bound:
            why = (
                f"{live[0]} is no edit of a function's text"
                if live
                else f"bind= gives {bound[0]} an object of this process: use imports="
            )
            raise RewriteError(f"{transform.name} cannot be written into a file, since {why}")


def parts_for(transform: Transform, checkout: Checkout) -> list[Part]:
    """Those with a target in this file. Each file is changed by itself, as libcst has it."""
    own, parts = checkout.own, []

    def is_here(target: Target) -> bool:
        if target.is_glob:
            return fits_glob(own.module, target.module)
        found = find_origin(checkout, target)
        return found is not None and found.source is own

    for part in transform.parts:
        here = tuple(filter(is_here, part.targets))
        # A function that has targets in several files may well have moved to another of them.
        others = (each for each in part.targets if each not in here and not each.is_glob)
        has_moved = any(not checkout.root or find_functions(checkout, each) for each in others)
        if here and (any(find_functions(checkout, each) for each in here) or not has_moved):
            parts.append(replaced(part, targets=here))
    return parts


def port(transform: Transform, checkout: Checkout) -> Ported:
    """Raises `DriftError` if the transform is meant for the file and does not fit it."""
    parts = parts_for(transform, checkout)
    unknown = {
        each.requirement: each.name
        for part in transform.parts
        for each in guard.objections(part, checkout)
        if each.version is None
    }
    shared = {each for each in unknown if all(each in part.requires for part in transform.parts)}
    parts = [replaced(p, requires=tuple(r for r in p.requires if r not in shared)) for p in parts]
    fitting: dict[int, Ported] = {}  # By the number of new lines.
    failures: list[str] = []
    reasons: list[str] = []
    for version in _bounds(unknown.keys() - shared) or [""]:
        checkout.assumed = dict.fromkeys(unknown.values(), version)
        planner = Planner(checkout)
        decisions = planner.plan([replaced(transform, parts=tuple(parts))])
        revisions = [revision for each in decisions for revision in each.revisions]
        if failed := [planner.headline(each) for each in decisions if each.failed]:
            failures.append("\n".join(failed))
        elif revisions:
            after = {each.definition.line: (each.definition, each.after) for each in revisions}
            lines = unified_diff.file_lines(checkout.own, list(after.values()))
            notes = [note for each in decisions for note in each.result.notes]
            unchecked = [f"requires= is not checked for {name}" for name in checkout.assumed]
            ported = Ported("".join(lines).encode(checkout.own.encoding), unchecked + notes)
            fitting.setdefault(
                len({*map(str.strip, lines)} - {*map(str.strip, checkout.own.lines)}), ported
            )
        reasons += (each.result.reason for each in decisions)
    if fitting:  # The few edits for another release may fit too.
        return fitting[max(fitting)]
    if failures:
        raise DriftError(failures[0])
    return Ported(None, list(dict.fromkeys(reasons)) or [f"{transform.name} has no target here"])


def _bounds(requirements: set[str]) -> list[str]:
    """Where parts are for different releases: one version for each range, the newest first."""
    clauses = (c for each in requirements for c in SpecifierSet(guard.parse(each).specifier))
    edges = {Version(clause.version.removesuffix(".*")) for clause in clauses}
    above = {Version(f"{edge.base_version}.0.0.1") for edge in edges}
    return [str(each) for each in sorted(edges | above, reverse=True)] + ["0"] * bool(requirements)
