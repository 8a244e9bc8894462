"""`rewriter derive`: print a transform that does what a copy or a string patch does."""

import argparse
import difflib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from packaging.version import InvalidVersion, Version

from rewriter.audit.shelf import Shelf
from rewriter.commands import output
from rewriter.commands.libraries import Libraries, add_libraries
from rewriter.derive import provenance
from rewriter.derive.derivation import derive
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.provenance import Provenance
from rewriter.errors import RewriteError
from rewriter.locate import Function, ReleaseId, Source, functions_in
from rewriter.model import Target, Transform
from rewriter.planning.planner import Planner
from rewriter.releases.release import Release
from rewriter.releases.wheel import UnavailableError
from rewriter.search import files

_FORMS = "give TARGET FILE.py:QUALNAME, or PATH:LINE as `rewriter audit` lists it"
_SITE = re.compile(r"(?P<path>.+):(?P<line>\d{1,9}):?", re.DOTALL)
_MOST_SUGGESTIONS = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "first",
        metavar="TARGET|PATH:LINE",
        help="the original, as 'module:Class.method', or a site that `rewriter audit` lists",
    )
    parser.add_argument("copy", nargs="?", metavar="FILE.py:QUALNAME", help="the edited copy")
    parser.add_argument(
        "--project",
        metavar="PATH|PKG==VERSION",
        help="what was audited, if that is more than the site's own package",
    )
    parser.add_argument(
        "--target", help="for a site, which of its targets, or the one that the audit cannot name"
    )
    add_libraries(parser, "among which to find the one that was copied")
    parser.add_argument(
        "--body-only",
        action="store_true",
        help="leave out, and name, the changes of decorators and parameters that no edit makes",
    )


def run(options: argparse.Namespace) -> int:
    """Print the derived module on standard output, and notes on standard error.

    The exit status is 1 if derive refuses the copy.
    """
    with ExitStack() as stack:
        libraries = Libraries(options, stack)
        try:
            if options.copy:  # The second argument, which only TARGET FILE.py:QUALNAME has.
                found = _trace_named_copy(options, libraries)
            else:
                found = _trace_site(options, libraries)
            _remark_on_original(found, options, libraries)
            derivation = derive(found.copy, found.oldest, options.body_only)
        except RefusalError as error:
            output.say(f"rewriter: {error}")
            return 1
        notes = list(derivation.notes)
        at_hand = libraries.shelf.release(found.oldest.target.module)
        upstream_has_changed = found.newest.release != at_hand
        # An override comes without a transform, and so cannot be planned.
        if derivation.transform is not None and upstream_has_changed:
            notes.append(_fit_on_release_at_hand(derivation.transform, found.oldest, libraries))
    for note in dict.fromkeys(notes):
        output.say(f"rewriter: {note}")
    sys.stdout.buffer.write(derivation.module.encode())  # Python reads a module as UTF-8.
    return 0


# Finding the copy and its original


def _trace_named_copy(options: argparse.Namespace, libraries: Libraries) -> Provenance:
    """Read the copy that TARGET FILE.py:QUALNAME names, and find the release it was made from."""
    if options.project or options.target:
        raise RewriteError("--project and --target go with PATH:LINE, not with TARGET FILE.py:NAME")
    target = _one_function(options.first)
    copy = _read_copy(options.copy)
    releases = _in_each_release(
        libraries, target.package, lambda shelf: provenance.originals(shelf, target)
    )
    # Only a string patch makes another copy of each original. This one is the same for all.
    found = provenance.trace(releases, copy_for=lambda original: copy)
    if found is None:
        raise provenance.why_no_original(libraries.shelf, target)
    return found


def _trace_site(options: argparse.Namespace, libraries: Libraries) -> Provenance:
    """Find the patch at PATH:LINE as the audit would, and the release that it was made from.

    The project is that of --project, or else the site's own package.
    """
    # The other form should not wait for the audit to be imported.
    from rewriter.audit import finding
    from rewriter.derive import audited_patch

    site = _SITE.fullmatch(options.first.strip())
    if site is None:
        raise RewriteError(f"{options.first} is not a site: {_FORMS}")
    target = _one_function(options.target) if options.target else None
    if not options.project and not _is_file(site["path"]):
        raise RewriteError(f"there is no file {site['path']}: for one in a release, give --project")
    project_name = options.project or site["path"]
    project = libraries.project(project_name)
    path = audited_patch.path_in_project(project, site["path"], project_name)
    patches, skipped = finding.patches(project, output.progress)
    for problem in skipped:
        if problem.startswith(f"{path}:"):  # Other files that were skipped do not matter here.
            output.remark(f"skipped {problem}")
    patch = audited_patch.patch_at(
        project, patches, path=path, line=int(site["line"]), target=target, shelf=libraries.shelf
    )
    releases = _in_each_release(libraries, patch.package, patch.originals)
    found = provenance.trace(releases, patch.copy_for)
    if found is None:
        raise patch.why_no_copy(libraries.shelf)
    return found


def _one_function(text: str) -> Target:
    """Parse a target, which may be neither a glob nor an entry of a table."""
    target = Target.parse(text)
    if target.is_glob or target.key:
        raise RewriteError(f"{target} must name one function")
    return target


def _is_file(path: str) -> bool:
    return os.path.isfile(os.path.expanduser(path))


def _read_copy(argument: str) -> Copy:
    """The function that FILE.py:QUALNAME names."""
    path, _, qualname = argument.rpartition(":")
    if not path:
        raise RewriteError(f"{argument} names no copy: {_FORMS}")
    if not _is_file(path):
        raise RewriteError(f"there is no file {path}")
    try:
        # The path of a file gives just that file. Complaints are only about walking folders.
        (file,) = files.files(path, complain=lambda error: None)
        source = file.read()
    except OSError as error:
        raise RewriteError(f"{path} cannot be read: {error.strerror}") from None
    return Copy.of(_function_named(source, qualname.strip(), path))


def _function_named(source: Source, qualname: str, path: str) -> Function:
    """The function of a qualified name in a file, or an error that suggests similar names.

    Of two functions with one name, the last counts. "<locals>" may be left out of the name.
    """
    wanted = qualname.replace("<locals>.", "")
    by_name = {found.qualname.replace("<locals>.", ""): found for found in functions_in(source)}
    if wanted in by_name:
        return by_name[wanted]
    # The likeliest slip is to leave out the class: "step" for "Runner.step".
    close = [name for name in by_name if name.endswith(f".{wanted}")]
    if not close:
        close = difflib.get_close_matches(wanted, by_name, _MOST_SUGGESTIONS)
    problem = f"{path} has no function {wanted}"
    if close:
        problem += f": did you mean {' or '.join(close[:_MOST_SUGGESTIONS])}?"
    raise RewriteError(problem)


def _in_each_release(
    libraries: Libraries, package: str, originals_in: Callable[[Shelf], list[Original]]
) -> Iterator[list[Original]]:
    """Yield what `originals_in` finds in each release of a package, the newest first.

    The release at hand, which is the installed one or that of --release, comes first. The earlier
    ones of --history follow, and each is downloaded only when the caller gets to it.
    """
    yield originals_in(libraries.shelf)
    at_hand = libraries.shelf.release(package)
    if libraries.history and (at_hand is None or at_hand.name not in libraries.history):
        name = at_hand.name if at_hand else package
        output.remark(f"--history does not name {name}, which the original is in")
    earlier = _releases_before(at_hand, libraries) if at_hand else []
    if not earlier:  # No progress bar is shown for nothing.
        return
    for release in output.progress(earlier, len(earlier), "Looking back"):
        try:
            yield originals_in(libraries.earlier(release))
        except UnavailableError as error:
            output.remark(f"skipped {release}: {error}")


def _releases_before(at_hand: ReleaseId, libraries: Libraries) -> list[Release]:
    """The releases of --history that are older than the one at hand, the newest first.

    If its version cannot be parsed, they all count as older.
    """
    newest_first = list(reversed(libraries.history.get(at_hand.name, [])))
    try:
        limit = Version(Version(at_hand.version).public)  # 1.2 is not older than its build 1.2+cpu.
    except InvalidVersion:
        return newest_first
    return [release for release in newest_first if release.version < limit]


# What the user is told beside the module


def _remark_on_original(
    found: Provenance, options: argparse.Namespace, libraries: Libraries
) -> None:
    """Say which release is taken for the original, and why that may be the wrong one."""
    remark = f"the original is {found.oldest}"
    if found.newest is not found.oldest and found.newest.release:
        remark += f", as it is up to {found.newest.release.version}"
    output.remark(remark)
    if found.copy.is_string_patch:
        return  # It edits whichever text it meets, so upstream's changes never count as the user's.
    is_site = not options.copy  # With TARGET, the user has named the original.
    if is_site and not options.history:
        output.remark("without --history, what upstream has changed since counts as yours")
    elif _begins_history(found.oldest.release, libraries):
        output.remark("the history begins there: if the copy is older, give a longer one")


def _begins_history(release: ReleaseId | None, libraries: Libraries) -> bool:
    """Whether a release is the oldest that --history has of its distribution."""
    if release is None:
        return False
    history = libraries.history.get(release.name, [])
    return bool(history) and str(history[0].version) == release.version


def _fit_on_release_at_hand(transform: Transform, original: Original, libraries: Libraries) -> str:
    """A note on how edits that were derived on an earlier release fare on the one at hand.

    They do not fit, or fit but alter a line that upstream has changed too, or fit cleanly.
    """
    planner = Planner(libraries.shelf)
    decisions = planner.plan([transform])
    for decision in decisions:
        if not decision.revisions:  # The edits do not fit.
            return f"upstream has changed the same code since: {planner.headline(decision)}"
    release = libraries.shelf.release(original.target.module) or ""
    original_lines = _stripped_lines(original.function.text)
    revisions = [revision for decision in decisions for revision in decision.revisions]
    for revision in revisions:
        edited_lines = _stripped_lines(revision.after.text)
        for line in _stripped_lines(revision.definition.text):
            is_edited = line not in edited_lines
            is_new_upstream = line not in original_lines
            if is_edited and is_new_upstream:
                return (
                    f"the edits apply on {release}, but in a line that upstream has changed too: "
                    f"`{line}`. Read `rewriter diff`, in case you both made the same change"
                )
    return f"the edits apply on {release} too, beside what upstream has changed since"


def _stripped_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")]
