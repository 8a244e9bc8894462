"""A site that the audit lists, as a copy to derive a transform from."""

import os
import pathlib
from dataclasses import dataclass
from typing import TypeAlias

from rewriter.audit.checks.anchor_missing import anchors
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.fixed_releases import FixedReleases
from rewriter.audit.checks.guards import Guards
from rewriter.audit.checks.judge import gravest_finding
from rewriter.audit.checks.lookup import Lookup
from rewriter.audit.checks.verdicts import Addition, Holds, Verdict
from rewriter.audit.project import Project
from rewriter.audit.reading.paths import Path, dotted, packages_of
from rewriter.audit.reading.places import Place
from rewriter.audit.report.target_names import target_name
from rewriter.audit.shelf import Shelf
from rewriter.audit.sites.site import (
    Borrowed,
    Data,
    EditedSource,
    OwnClass,
    OwnFunction,
    Patch,
    Replacement,
    Sites,
)
from rewriter.derive import provenance
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.patched_text import patched_copy
from rewriter.errors import RewriteError
from rewriter.locate import Function, functions_in
from rewriter.model import Target
from rewriter.wording import counted

InstalledCopy: TypeAlias = OwnFunction | EditedSource


@dataclass(frozen=True)
class AuditedPatch:
    """A patch that installs one copy: a `def` of the project's, or a string patch's result."""

    project: Project
    patch: Patch
    # What is installed on each path through the project's code that leads to the site. There is at
    # least one. All are the same `def`, or all are string patches of the same function.
    installed: list[InstalledCopy]
    named_original: Target | None  # From `--target`, if that is none of the site's own targets.

    @property
    def package(self) -> str:
        """The top-level package of the patched library. Empty if source does not show it."""
        if self.named_original is not None:
            return self.named_original.package
        return next(iter(packages_of(self.patch.path)), "")

    def originals(self, shelf: Shelf) -> list[Original]:
        """The definitions in one release that the copy may have been made from.

        They are those of the function that the user has named, or else of the function whose source
        a string patch reads, or else of the function that the patch replaces.
        """
        if self.named_original is not None:
            return provenance.originals(shelf, self.named_original)
        # A string patch may install its result in another place than it read the source from.
        first = self.installed[0]
        path = first.path if isinstance(first, EditedSource) else self.patch.path
        definitions = Lookup(shelf).originals(path)
        functions = [found for found in definitions if isinstance(found, Function)]
        return [Original(function.target, function, shelf) for function in functions]

    def copy_for(self, original: Function) -> Copy | None:
        """The copy that the patch installs in place of `original`.

        An installed `def` is the copy, whatever `original` is. A string patch is replayed on the
        text of `original`, and the answer is None if the patch does not fit that text.
        """
        first = self.installed[0]
        if isinstance(first, OwnFunction):
            return Copy.of(self._definition_of(first))
        users_file = self.project.sources[self.patch.place.file]
        # With an `if` among its replacements, a patch has one result for each branch. Try first the
        # one that looks for the most texts.
        results = [each for each in self.installed if isinstance(each, EditedSource)]
        for edited in sorted(results, key=lambda each: -len(anchors(each))):
            if copy := patched_copy(list(edited.operations), original, users_file):
                return copy
        return None

    def why_no_copy(self, shelf: Shelf) -> RewriteError:
        """The error for a release in which no copy and original were found to compare.

        The audit's verdict on the site tells which of several causes it is.
        """
        if self.named_original is not None and not self.originals(shelf):
            return provenance.why_no_original(shelf, self.named_original)
        # By itself, and whatever its guard: a version check around it would hide the cause.
        alone = Sites(patches=(self.patch,), uses=(), own_imports=(), skipped=())
        context = Context(self.project, alone, FixedReleases(shelf))
        finding = gravest_finding(self.patch, context) or Holds()
        if finding.verdict is Verdict.UNAVAILABLE and shelf.has(self.package):
            return RefusalError(finding.reason())  # It names what else is needed, such as a Python.
        if finding.verdict is Verdict.UNAVAILABLE:
            return RewriteError(f"{self.package} is not installed: give --release or --history")
        if isinstance(finding, Addition):
            return RefusalError("it adds a new name, and so is a define()")
        if finding.verdict is Verdict.UNKNOWN:
            return RefusalError(f"{finding.reason()}: name the original with --target")
        target_exists = finding.verdict in (Verdict.HOLDS, Verdict.SIGNATURE)
        if target_exists:
            if self.originals(shelf):  # There is a `def`, so a string patch has not fitted it.
                return RefusalError("it changes nothing in a `def` of the library")
            return RefusalError("it does not replace a `def` of the library")
        # The other verdicts say that the patch is broken on this release.
        advice = "give a --history with a release on which the patch held"
        return RefusalError(f"{finding.reason()}\n{advice}")

    def _definition_of(self, installed: OwnFunction) -> Function:
        """The `def` that the patch installs. A lambda, which has no `def`, is refused."""
        for function in functions_in(self.project.sources[installed.place.file]):
            if function.line == installed.place.line:
                return function
        raise RefusalError("it installs a lambda: write it as a `def`, or use override()")


@dataclass(frozen=True)
class _NamedPatch:
    patch: Patch
    name: str  # Its target, as the audit shows it.
    home: str  # Where that target is defined. Several names may lead there.


def patch_at(
    project: Project, sites: Sites, place: Place, *, target: Target | None, shelf: Shelf
) -> AuditedPatch:
    """Find the patch at one line of a project. Raises unless it installs exactly one copy.

    `sites` are all that the audit has found in the project, and `shelf` has the release in which
    their targets are looked up.

    A line may patch several targets, as in a loop. `target` is the user's `--target`. If the line
    patches that target, only that patch is considered. Otherwise `target` is taken to name the
    function that the copy was made from. For `for cls in (A, B): cls.run = my_run`:

    - `--target lib:A.run` selects the patch of `A.run`, which is then the original too.
    - `--target lib:Base.go` selects none, and says that `my_run` is a copy of `Base.go`.
    - Without `--target`, an error lists `A.run` and `B.run`.
    """
    lookup = Lookup(shelf)
    at_line = [_named(patch, lookup) for patch in _patches_at(sites, place)]
    selected = [named for named in at_line if target and str(target) in (named.name, named.home)]
    candidates = selected or at_line
    installed = _all_installed(candidates, Guards(lookup))
    copies = _copies_among(installed, target)
    has_several_copies = len({_identity(copy) for copy in copies}) > 1

    has_several_targets = len({named.home for named in candidates}) > 1
    # With several targets, the user must name the original, and all must get the same copy.
    if has_several_targets and (target is None or has_several_copies):
        names = "".join(f"\n    {name}" for name in sorted({named.name for named in at_line}))
        line = f"line {place.line} of {place.file}"
        raise RewriteError(f"{line} has several targets; give --target:{names}")
    if not copies:
        raise RefusalError(f"the patch is no copy: {_advice(installed)}")
    if has_several_copies:
        names = ", ".join(sorted({_name_of(copy, lookup) for copy in copies}))
        raise RewriteError(f"it installs one of {names}: name it, as in TARGET FILE.py:NAME")
    named_original = None if selected else target
    return AuditedPatch(project, candidates[0].patch, copies, named_original)


def folder_of(project_name: str) -> pathlib.Path | None:
    """What the paths of a project's files start from. None for a published release."""
    path = pathlib.Path(os.path.abspath(os.path.expanduser(project_name)))
    if not path.exists():
        return None
    return path if path.is_dir() else path.parent


def path_in_project(project: Project, path: str, project_name: str) -> str:
    """The key in `project.sources` for a path that the user has typed.

    The path is tried as relative to the current folder, then as relative to the project's root, and
    then as the end of exactly one file's path. `project_name` is the project as the user typed it,
    such as a folder or a file.
    """
    folder = project_name if os.path.isdir(project_name) else os.path.dirname(project_name)
    relative = os.path.relpath(os.path.expanduser(path), os.path.expanduser(folder) or ".")
    normal = os.path.normpath(path)
    for spelling in (relative, normal):
        with_slashes = spelling.replace("\\", "/")
        if with_slashes in project.sources:
            return with_slashes
    matching_files = [known for known in project.sources if known.endswith(f"/{normal}")]
    if not matching_files:
        raise RewriteError(f"{project_name} has no file {path}")
    if len(matching_files) > 1:
        raise RewriteError(f"{project_name} has {counted(len(matching_files), 'file')} {path}")
    return matching_files[0]


def _patches_at(sites: Sites, place: Place) -> list[Patch]:
    """The patches at a line. If there are none, the error says which lines have some."""
    in_file = [patch for patch in sites.patches if patch.place.file == place.file]
    at_line = [patch for patch in in_file if patch.place == place]
    if at_line:
        return at_line
    problem = f"`rewriter audit` finds no patch at line {place.line} of {place.file}"
    if not in_file:
        raise RewriteError(f"{problem}, nor elsewhere in it")
    lines = sorted({patch.place.line for patch in in_file})
    raise RewriteError(f"{problem}: there are some at {', '.join(map(str, lines))}")


def _named(patch: Patch, lookup: Lookup) -> _NamedPatch:
    name = target_name(patch, patch.path, lookup)
    home = lookup.find(patch.path).home
    return _NamedPatch(patch, name, home=str(home) if home else name)


def _all_installed(patches: list[_NamedPatch], guards: Guards) -> list[Replacement]:
    """What these patches may install on one release, each once."""
    installed = []
    for named in patches:
        for alternative in guards.alternatives(named.patch):
            if alternative.replacement not in installed:
                installed.append(alternative.replacement)
    return installed


def _copies_among(installed: list[Replacement], target: Target | None) -> list[InstalledCopy]:
    """The copies among what a line installs: its string patches if any, or else its functions.

    `target` is the user's `--target`, which narrows down the string patches.
    """
    edited = [each for each in installed if isinstance(each, EditedSource)]
    if not edited:
        return [each for each in installed if isinstance(each, OwnFunction) and not each.is_wrapper]
    # A string patch in a loop has a result for each function whose source it reads, and `path`
    # names that function. Keep those that read `target`, or all of them if none does.
    wanted = f"{target.module}.{target.qualname}" if target else ""
    of_target = [each for each in edited if dotted(each.path) == wanted]
    return list(of_target or edited)


def _identity(copy: InstalledCopy) -> Path | Place:
    """A value that is equal for the same `def`, or for string patches of the same function."""
    return copy.path if isinstance(copy, EditedSource) else copy.place


def _name_of(copy: InstalledCopy, lookup: Lookup) -> str:
    if isinstance(copy, OwnFunction):
        return copy.name
    return dotted(copy.path) or lookup.find(copy.path).shown


def _advice(installed: list[Replacement]) -> str:
    """What to write in place of a patch that installs no copy."""
    match installed:
        case []:
            return "it deletes a name, which no transform does"
        case [OwnFunction(), *_]:
            return "it calls the original, and so is a wrap()"
        case [OwnClass(), *_]:
            return "it installs a class, and so is an assign()"
        case [Data(), *_]:
            return "it sets a value, and so is an assign() or a define()"
        case [Borrowed(), *_]:
            return (
                "it installs something of another package, and so is an assign() or an override()"
            )
    return "source does not show what it installs: name the copy, as in TARGET FILE.py:NAME"
