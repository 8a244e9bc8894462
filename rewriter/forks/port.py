"""A transform's port to one file of a checkout: the file's bytes, with the edits written in."""

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rewriter.editing import unified_diff
from rewriter.errors import DriftError, RewriteError
from rewriter.forks.checkout import Checkout
from rewriter.locate import find_functions, find_origin, guard
from rewriter.model import Part, Rebind, Redirect, Target, Transform, fits_glob, replaced
from rewriter.planning.decision import Decision
from rewriter.planning.planner import Planner


@dataclass(frozen=True)
class Port:
    """A file with a transform's edits written in."""

    data: bytes
    notes: list[str]
    new_lines: int  # How many distinct lines are new in the file. It measures how much was edited.


@dataclass(frozen=True)
class NothingToPort:
    """The answer for a file that needs no edit, with the reasons to show the user."""

    reasons: list[str]


def check_is_portable(transform: Transform) -> None:
    """Raise if a transform needs live objects, and so cannot be written into a file as text."""
    refusal = f"{transform.name} cannot be written into a file"
    for part in transform.parts:
        for edit in part.edits:
            if isinstance(edit, Redirect | Rebind):
                raise RewriteError(f"{refusal}, since {edit} is no edit of a function's text")
        if part.bound:
            name, _ = part.bound[0]  # The first name from `bind=` serves as the example.
            raise RewriteError(
                f"{refusal}, since bind= gives {name} an object of this process: use imports="
            )


def parts_for(transform: Transform, checkout: Checkout) -> list[Part]:
    """The parts that are meant for the checkout's file, each with only its targets there.

    libcst hands a codemod one file at a time, so each is edited by itself.
    """
    parts = []
    for part in transform.parts:
        here = tuple(target for target in part.targets if _lies_in_file(target, checkout))
        if here and not _has_moved_away(part, here, checkout):
            parts.append(replaced(part, targets=here))
    return parts


def port(transform: Transform, checkout: Checkout) -> Port | NothingToPort:
    """Write a transform's edits into the text of the checkout's file. Nothing is saved.

    Raises `DriftError` if the transform is meant for the file and does not fit it.

    A checkout often does not state its version, and then `requires=` cannot be checked. If one part
    requires `shop<2` and another `shop>=2`, the transform is planned once for a version from each
    range. A failure for one version counts as drift only if no version gives a port.
    """
    undecided = _undecided_requirements(transform, checkout)  # Such as {"shop>2": "shop"}.
    # A requirement that all parts have cannot choose among them, and so is dropped.
    shared = {
        requirement
        for requirement in undecided
        if all(requirement in part.requires for part in transform.parts)
    }
    parts = tuple(_without_requirements(part, shared) for part in parts_for(transform, checkout))
    for_this_file = replaced(transform, parts=parts)
    trials = []
    for version in _versions_to_try(undecided.keys() - shared):
        checkout.assumed_versions = dict.fromkeys(undecided.values(), version)
        trials.append(_try_port(for_this_file, checkout))
    return _best_trial(trials, transform.name)


def _try_port(transform: Transform, checkout: Checkout) -> Port | NothingToPort | DriftError:
    """Plan a transform for the checkout's assumed versions. A drift is returned, and not raised."""
    planner = Planner(checkout)
    decisions = planner.plan([transform])
    headlines = [planner.headline(decision) for decision in decisions if decision.failed]
    if headlines:
        return DriftError("\n".join(headlines))
    if any(decision.revisions for decision in decisions):
        return _build_port(decisions, checkout)
    return NothingToPort([decision.result.reason for decision in decisions])


def _best_trial(trials: list[Port | NothingToPort | DriftError], name: str) -> Port | NothingToPort:
    """Choose among what the transform called `name` gave for each version that was tried.

    A port wins. Without one, the first drift is raised. Without that, there is nothing to port.
    """
    ports = [trial for trial in trials if isinstance(trial, Port)]
    if ports:
        # The parts for a wrong version may fit too, with fewer edits. So take the largest port.
        return max(ports, key=lambda fitting: fitting.new_lines)
    reasons = []
    for trial in trials:
        if isinstance(trial, DriftError):
            raise trial
        if isinstance(trial, NothingToPort):
            reasons += trial.reasons
    return NothingToPort(list(dict.fromkeys(reasons)) or [f"{name} has no target here"])


def _lies_in_file(target: Target, checkout: Checkout) -> bool:
    """Whether a target leads to the checkout's file, by its glob or by following imports."""
    if target.is_glob:
        return fits_glob(checkout.file.module, target.module)
    origin = find_origin(checkout, target)
    return origin is not None and origin.source is checkout.file


def _has_moved_away(part: Part, here: tuple[Target, ...], checkout: Checkout) -> bool:
    """Whether, in this release, the function that a part edits lies in another file.

    A part's targets are alternatives, and `here` has those that point at the checkout's file. The
    answer is True if none of those is found, but a target in another file is found or cannot be
    checked. The part is then skipped for this file, instead of being reported as drift.
    """
    if any(find_functions(checkout, target) for target in here):
        return False
    others = [target for target in part.targets if target not in here and not target.is_glob]
    if checkout.root is None:  # The other files cannot be read.
        return bool(others)
    return any(find_functions(checkout, target) for target in others)


def _undecided_requirements(transform: Transform, checkout: Checkout) -> dict[str, str]:
    """The requirements that cannot be checked, since the checkout states no version for them.

    Each maps to the name of its distribution, as in `{"shop>2": "shop"}`.
    """
    undecided = {}
    for part in transform.parts:
        for objection in guard.objections(part, checkout):
            if objection.version is None:
                undecided[objection.requirement] = objection.name
    return undecided


def _without_requirements(part: Part, dropped: set[str]) -> Part:
    kept = tuple(requirement for requirement in part.requires if requirement not in dropped)
    return replaced(part, requires=kept)


def _versions_to_try(requirements: set[str]) -> list[str]:
    """A version from each range that the requirements tell apart, the newest first.

    Each version that a requirement names is tried, and one just above it, and at last "0". For
    `shop>2` and `shop<2`, that gives 2.0.0.1, 2 and 0. Without requirements, the only entry is the
    empty string, which stands for no version.
    """
    if not requirements:
        return [""]
    versions = set()
    for requirement in requirements:
        for specifier in SpecifierSet(guard.parse(requirement).specifier):
            boundary = Version(specifier.version.removesuffix(".*"))
            just_above = Version(f"{boundary.base_version}.0.0.1")
            versions |= {boundary, just_above}
    return [*map(str, sorted(versions, reverse=True)), "0"]  # "0" lies below every boundary.


def _build_port(decisions: list[Decision], checkout: Checkout) -> Port:
    """The port that has the planner's edits in the file's bytes, with the notes for the user."""
    file = checkout.file
    revisions = [revision for decision in decisions for revision in decision.revisions]
    # Of several revisions of one function, the last has the edits of all.
    last_by_line = {revision.definition.line: revision for revision in revisions}
    drafts = [(revision.definition, revision.after) for revision in last_by_line.values()]
    lines = unified_diff.file_lines(file, drafts)
    notes = [f"requires= is not checked for {name}" for name in checkout.assumed_versions]
    for decision in decisions:
        notes += decision.result.notes
    new_lines = {line.strip() for line in lines} - {line.strip() for line in file.lines}
    return Port("".join(lines).encode(file.encoding), notes, new_lines=len(new_lines))
