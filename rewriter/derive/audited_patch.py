"""A site that the audit lists, as a copy to derive a transform from.

This is the one module of `derive/` that reads the audit's records, with their kinds and verdicts.
"""

import os
from dataclasses import dataclass

from rewriter.audit import anchors, conditions, reporting
from rewriter.audit.judging import Judge, Judgement
from rewriter.audit.project import Project
from rewriter.audit.recording import New, Patch
from rewriter.audit.shelf import Shelf
from rewriter.audit.string_patch import operations
from rewriter.derive import provenance
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.patched_text import patched_copy
from rewriter.errors import RewriteError
from rewriter.locate import Function, functions_in
from rewriter.model import Target
from rewriter.wording import counted

# The audit's kinds for what a patch installs: the two that are copies, and advice for the others.
_STRING_PATCH = "source"
_FUNCTION = "function"
_ADVICE = {
    "wrapper": "it calls the original, and so is a wrap()",
    "class": "it installs a class, and so is an assign()",
    "data": "it sets a value, and so is an assign() or a define()",
    "other's": "it installs something of another package, and so is an assign() or an override()",
    "unknown": "source does not show what it installs: name the copy, as in TARGET FILE.py:NAME",
}


@dataclass(frozen=True)
class AuditedPatch:
    """A patch that installs one copy: a `def` of the project's, or a string patch's result."""

    project: Project
    patch: Patch
    # The audit's records of what is installed: one for each path through the project's code that
    # leads to the site. There is at least one record. All describe the same `def`, or all are
    # string patches of the same function.
    installed: list[New]
    named_original: Target | None  # From `--target`, if that is none of the site's own targets.

    @property
    def package(self) -> str:
        """The top-level package of the library that is patched."""
        if self.named_original is not None:
            return self.named_original.package
        return self.patch.path[0]

    @property
    def is_string_patch(self) -> bool:
        return self.installed[0].kind == _STRING_PATCH

    def originals(self, shelf: Shelf) -> list[Original]:
        """The definitions in one release that the copy may have been made from.

        They are those of the function that the user has named, or else of the function whose source
        a string patch reads, or else of the function that the patch replaces.
        """
        if self.named_original is not None:
            return provenance.originals(shelf, self.named_original)
        # A string patch may install its result in another place than it read the source from.
        path = self.installed[0].path if self.is_string_patch else self.patch.path
        definitions = Judge(shelf, explains=False).originals(path)
        functions = [found for found in definitions if isinstance(found, Function)]
        return [Original(function.target, function, shelf) for function in functions]

    def copy_for(self, original: Function) -> Copy | None:
        """The copy that the patch installs in place of `original`.

        An installed `def` is the copy, whatever `original` is. A string patch is replayed on the
        text of `original`, and the answer is None if the patch does not fit that text.
        """
        if not self.is_string_patch:
            return Copy.of(self._installed_function())
        users_file = self.project.sources[self.patch.file]
        # With an `if` among its replacements, a patch has one record for each branch. Try first the
        # record that looks for the most texts. `steps` are the recorded operations on the source.
        records = sorted(self.installed, key=lambda record: -len(anchors.sought(record.steps)))
        for record in records:
            if copy := patched_copy(operations(record.steps), original, users_file):
                return copy
        return None

    def why_no_copy(self, shelf: Shelf) -> RewriteError:
        """The error for a release in which no copy and original were found to compare.

        The audit's verdict on the site tells which of several causes it is.
        """
        if self.named_original is not None and not self.originals(shelf):
            return provenance.why_no_original(shelf, self.named_original)
        # Judge the patch as if it always ran: a version check around it would hide the cause.
        unguarded = self.patch._replace(guard=conditions.TRUE)
        judgement = Judge(shelf)(unguarded, [])  # By itself, without the project's other patches.
        if judgement is None:  # The audit does not count this as a patch, so it reports no fault.
            judgement = Judgement("holds")
        if judgement.verdict == "unavailable" and shelf.has(self.package):
            return RefusalError(judgement.reason)  # It names what else is needed, such as a Python.
        if judgement.verdict == "unavailable":
            return RewriteError(f"{self.package} is not installed: give --release or --history")
        if judgement.is_new:
            return RefusalError("it adds a new name, and so is a define()")
        if judgement.verdict == "unknown":
            return RefusalError(f"{judgement.reason}: name the original with --target")
        target_exists = judgement.verdict in ("holds", "signature")
        if target_exists:
            if self.originals(shelf):  # There is a `def`, so a string patch has not fitted it.
                return RefusalError("it changes nothing in a `def` of the library")
            return RefusalError("it does not replace a `def` of the library")
        # The other verdicts say that the patch is broken on this release.
        advice = "give a --history with a release on which the patch held"
        return RefusalError(f"{judgement.reason}\n{advice}")

    def _installed_function(self) -> Function:
        """The `def` that the patch installs. A lambda, which has no `def`, is refused."""
        path, line = self.installed[0].place
        for function in functions_in(self.project.sources[path]):
            if function.line == line:
                return function
        raise RefusalError("it installs a lambda: write it as a `def`, or use override()")


@dataclass(frozen=True)
class _NamedPatch:
    patch: Patch
    name: str  # Its target, as the audit shows it.
    home: str  # Where that target is defined. Several names may lead there.


def patch_at(
    project: Project,
    patches: list[Patch],
    *,
    path: str,
    line: int,
    target: Target | None,
    shelf: Shelf,
) -> AuditedPatch:
    """Find the patch at one line of a project. Raises unless it installs exactly one copy.

    `patches` are all that the audit has found in the project, and `shelf` has the release in which
    their targets are looked up.

    A line may patch several targets, as in a loop. `target` is the user's `--target`. If the line
    patches that target, only that patch is considered. Otherwise `target` is taken to name the
    function that the copy was made from. For `for cls in (A, B): cls.run = my_run`:

    - `--target lib:A.run` selects the patch of `A.run`, which is then the original too.
    - `--target lib:Base.go` selects none, and says that `my_run` is a copy of `Base.go`.
    - Without `--target`, an error lists `A.run` and `B.run`.
    """
    judge = Judge(shelf, explains=False)
    at_line = [_named(patch, judge) for patch in _patches_at(patches, path, line)]
    selected = [named for named in at_line if target and str(target) in (named.name, named.home)]
    candidates = selected or at_line
    installed = _all_installed(candidates, judge)
    copies = _copies_among(installed, target)
    has_several_copies = len({_identity(new) for new in copies}) > 1

    has_several_targets = len({named.home for named in candidates}) > 1
    # With several targets, the user must name the original, and all must get the same copy.
    if has_several_targets and (target is None or has_several_copies):
        names = "".join(f"\n    {name}" for name in sorted({named.name for named in at_line}))
        raise RewriteError(f"line {line} of {path} has several targets; give --target:{names}")
    if not copies:
        raise RefusalError(f"the patch is no copy: {_ADVICE[installed[0].kind]}")
    if has_several_copies:
        names = ", ".join(sorted({new.name or ".".join(new.path) for new in copies}))
        raise RewriteError(f"it installs one of {names}: name it, as in TARGET FILE.py:NAME")
    named_original = None if selected else target
    return AuditedPatch(project, candidates[0].patch, copies, named_original)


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


def _patches_at(patches: list[Patch], path: str, line: int) -> list[Patch]:
    """The patches at a line. If there are none, the error says which lines have some."""
    in_file = [patch for patch in patches if patch.file == path]
    at_line = [patch for patch in in_file if patch.line == line]
    if at_line:
        return at_line
    problem = f"`rewriter audit` finds no patch at line {line} of {path}"
    if not in_file:
        raise RewriteError(f"{problem}, nor elsewhere in it")
    lines = sorted({patch.line for patch in in_file})
    raise RewriteError(f"{problem}: there are some at {', '.join(map(str, lines))}")


def _named(patch: Patch, judge: Judge) -> _NamedPatch:
    name = reporting.target_of(patch, judge)
    home = judge.resolver.find(patch.path).home
    return _NamedPatch(patch, name, home=str(home) if home else name)


def _all_installed(patches: list[_NamedPatch], judge: Judge) -> list[New]:
    """The audit's records of what these patches may install on the judge's release, each once."""
    installed = []
    for named in patches:
        for new in judge.news(named.patch):
            if new not in installed:
                installed.append(new)
    return installed


def _copies_among(installed: list[New], target: Target | None) -> list[New]:
    """The copies among what a line installs: its string patches if any, or else its functions.

    `target` is the user's `--target`, which narrows down the string patches.
    """
    copies = [new for new in installed if new.kind == _STRING_PATCH]
    if not copies:
        return [new for new in installed if new.kind == _FUNCTION]
    if target is None:
        return copies
    # A string patch in a loop has a record for each function whose source it reads, and `path`
    # names that function. Keep the records that read `target`, or all of them if none does.
    dotted = f"{target.module}.{target.qualname}"
    return [new for new in copies if ".".join(new.path) == dotted] or copies


def _identity(copy: New) -> object:
    """A value that is equal for the same `def`, or for string patches of the same function."""
    return copy.path if copy.kind == _STRING_PATCH else copy.place
