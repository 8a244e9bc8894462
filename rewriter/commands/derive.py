"""`rewriter derive`: print the transforms that do what a project's patches do, or one of them.

The *release at hand* is the one that --release names, or else the installed one. The *original* is
the library's function that the user copied, which may be that of an earlier release.
"""

import argparse
import difflib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from rewriter.audit.shelf import Shelf
from rewriter.commands import output
from rewriter.commands.libraries import Libraries, add_libraries
from rewriter.derive import provenance
from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.derivation import derive
from rewriter.derive.later_release import note_on_later_release
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.provenance import Provenance
from rewriter.errors import RewriteError
from rewriter.locate import Function, ReleaseId, Source, functions_in
from rewriter.model import Target
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release
from rewriter.search import files

_USAGE_HINT = "give PATH, TARGET FILE.py:QUALNAME, or PATH:LINE as `rewriter audit` lists it"
# PATH:LINE, with or without the colon that follows it in the audit's output.
_SITE = re.compile(r"(?P<path>.+):(?P<line>\d{1,9}):?", re.DOTALL)
_MOST_SUGGESTIONS = 3


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the three forms: `derive PATH`, `PATH:LINE` and `TARGET FILE.py:QUALNAME`."""
    parser.add_argument(
        "first",
        metavar="PATH|PATH:LINE|TARGET",
        help="a file or a folder, a site that `rewriter audit` lists, or the original of a copy",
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
        "--baseline",
        action="append",
        default=[],
        metavar="PKG==VERSION",
        help="for a file or a folder, the release on which it is known to work; by default its pin",
    )
    parser.add_argument(
        "--body-only",
        action="store_true",
        help="for one site, print a transform that is inexact, and say how",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(options: argparse.Namespace) -> int:
    """Print the derived module on standard output, and notes on standard error.

    The exit status is 1 if a site is left or refused, or if a project has an inexact transform.
    """
    with ExitStack() as stack:
        libraries = Libraries(options, stack)
        if _names_a_project(options):
            from rewriter.commands import derived_project

            return derived_project.print_project(options, libraries)
        if options.baseline or options.format != "text":
            raise RewriteError("--baseline and --format go with a file or a folder")
        try:
            module, notes = _derive_one(options, libraries)
        except RefusalError as error:
            output.say(f"rewriter: {error}")
            return 1
    for note in dict.fromkeys(notes):
        output.say(f"rewriter: {note}")
    sys.stdout.buffer.write(module.encode())  # Python reads a module as UTF-8.
    return 0


def _names_a_project(options: argparse.Namespace) -> bool:
    """Whether the one argument is a file, a folder or a release. A site or a target has a colon."""
    exists = os.path.exists(os.path.expanduser(options.first))
    return not options.copy and (exists or ":" not in options.first)


def _derive_one(options: argparse.Namespace, libraries: Libraries) -> tuple[str, list[str]]:
    """The module for one site, and the notes on it."""
    if options.copy:  # The second argument, which only TARGET FILE.py:QUALNAME has.
        found = _trace_named_copy(options, libraries)
        try:
            return _derive_copy(found, options, libraries)
        except RefusalError as refusal:
            from rewriter.commands import derived_project

            return derived_project.other_form_of(found, refusal, options, libraries)
    try:
        return _derive_copy(_trace_site(options, libraries), options, libraries)
    except RefusalError as refusal:
        from rewriter.commands import derived_project

        path, line = _parse_site(options.first)
        return derived_project.other_form_at(path, line, refusal, options, libraries)


def _derive_copy(
    found: Provenance, options: argparse.Namespace, libraries: Libraries
) -> tuple[str, list[str]]:
    _remark_on_original(found, options, libraries)
    derivation = derive(found.copy, found.oldest, options.body_only)
    notes = list(derivation.notes)
    # `transform` is None if derive has written an override, which has no edits to try.
    if derivation.transform is not None:
        note = note_on_later_release(derivation.transform, found, libraries.shelf)
        notes += [note] if note else []
    return derivation.module, notes


# Finding the copy and its original


def _trace_named_copy(options: argparse.Namespace, libraries: Libraries) -> Provenance:
    """Read the copy that TARGET FILE.py:QUALNAME names, and find the release it was made from."""
    if options.project or options.target:
        raise RewriteError("--project and --target go with PATH:LINE, not with TARGET FILE.py:NAME")
    target = _parse_function_target(options.first)
    copy = _read_copy(options.copy)
    originals = _originals_by_release(
        libraries, target.package, lambda shelf: provenance.originals(shelf, target)
    )
    # `copy_for` exists for string patches, whose result depends on the original's text. A copy in
    # a file is the same whichever original it is compared with.
    found = provenance.trace(originals, copy_for=lambda original: copy)
    if found is None:
        raise provenance.why_no_original(libraries.shelf, target)
    return found


def _trace_site(options: argparse.Namespace, libraries: Libraries) -> Provenance:
    """Find the patch at PATH:LINE as the audit would, and the release that it was made from.

    The audit runs on --project if that is given, and else on the package that contains PATH.
    """
    # The audit is slow to import, and `derive TARGET FILE.py:QUALNAME` does not need it.
    from rewriter.audit.reading.places import Place
    from rewriter.audit.sites.collection import find_sites
    from rewriter.derive import audited_patch

    written_path, line = _parse_site(options.first)
    target = _parse_function_target(options.target) if options.target else None
    if not options.project and not _is_file(written_path):
        raise RewriteError(f"there is no file {written_path}: for one in a release, give --project")

    # First find all the project's patches, and pick the one at that line.
    project_name = options.project or written_path
    project = libraries.project(project_name)
    path = audited_patch.path_in_project(project, written_path, project_name)
    sites = find_sites(project, frozenset(), output.progress)
    _remark_if_skipped(path, list(sites.skipped))
    patch = audited_patch.patch_at(
        project, sites, Place(path, line), target=target, shelf=libraries.shelf
    )

    # Then compare the patch's code with the patched function, in one release after another.
    originals = _originals_by_release(libraries, patch.package, patch.originals)
    found = provenance.trace(originals, patch.copy_for)
    if found is None:
        raise patch.why_no_copy(libraries.shelf)
    files = OwnFiles(project.sources.values(), audited_patch.folder_of(project_name))
    return replace(found, copy=replace(found.copy, own_files=files))


def _parse_site(argument: str) -> tuple[str, int]:
    """The path and the line of an argument such as "app/patch.py:12"."""
    site = _SITE.fullmatch(argument.strip())
    if site is None:
        raise RewriteError(f"{argument} is not a site: {_USAGE_HINT}")
    return site["path"], int(site["line"])


def _remark_if_skipped(path: str, problems: list[str]) -> None:
    """Tell the user if the audit could not read the file at `path`. Other files do not matter."""
    for problem in problems:
        if problem.startswith(f"{path}:"):
            output.remark(f"skipped {problem}")


def _parse_function_target(text: str) -> Target:
    """Parse a target, which may be neither a glob nor an entry of a table."""
    target = Target.parse(text)
    if target.is_glob or target.key:
        raise RewriteError(f"{target} must name one function")
    return target


def _is_file(path: str) -> bool:
    return os.path.isfile(os.path.expanduser(path))


def _read_copy(argument: str) -> Copy:
    """Read the user's function that an argument of the form FILE.py:QUALNAME names."""
    path, _, qualname = argument.rpartition(":")
    if not path:
        raise RewriteError(f"{argument} names no copy: {_USAGE_HINT}")
    if not _is_file(path):
        raise RewriteError(f"there is no file {path}")
    try:
        # `path` is a file, so `files` returns just it. `complain` is called only for folders.
        (file,) = files.files(path, complain=lambda error: None)
        source = file.read()
    except OSError as error:
        raise RewriteError(f"{path} cannot be read: {error.strerror}") from None
    absolute = os.path.abspath(source.path)
    function = _find_function(Source(source.module, absolute, source.data), qualname.strip(), path)
    return Copy.of(function, OwnFiles.around(Path(absolute)))


def _find_function(source: Source, qualname: str, path: str) -> Function:
    """Find a function in `source` by its qualified name, or raise an error that suggests others.

    Of two functions with one name, the last is taken. "outer.inner" also finds the function
    "outer.<locals>.inner". `path` is used only in the error's message.
    """
    wanted = qualname.replace("<locals>.", "")
    by_name = {found.qualname.replace("<locals>.", ""): found for found in functions_in(source)}
    if wanted in by_name:
        return by_name[wanted]
    # The likeliest slip is to leave out the class: "step" for "Runner.step".
    suggestions = [name for name in by_name if name.endswith(f".{wanted}")]
    if not suggestions:
        suggestions = difflib.get_close_matches(wanted, by_name, _MOST_SUGGESTIONS)
    problem = f"{path} has no function {wanted}"
    if suggestions:
        problem += f": did you mean {' or '.join(suggestions[:_MOST_SUGGESTIONS])}?"
    raise RewriteError(problem)


def _originals_by_release(
    libraries: Libraries, package: str, originals_in: Callable[[Shelf], list[Original]]
) -> Iterator[list[Original]]:
    """For each release of a package, yield the functions that the user may have copied from it.

    `originals_in` finds those functions in one release's libraries. The release at hand comes
    first. The earlier releases of --history follow, the newest first, and each is downloaded only
    when the caller gets to it. One without a usable wheel is skipped, with a remark to the user.
    """
    yield originals_in(libraries.shelf)
    at_hand = libraries.shelf.release(package)
    _remark_if_history_is_of_others(libraries, at_hand, package)
    earlier = _releases_before(at_hand, libraries) if at_hand else []
    if not earlier:  # Return before an empty progress bar is shown.
        return
    for release in output.progress(earlier, len(earlier), "Looking back"):
        try:
            yield originals_in(libraries.shelf_with(release))
        except UnavailableError as error:
            output.remark(f"skipped {release}: {error}")


def _remark_if_history_is_of_others(
    libraries: Libraries, at_hand: ReleaseId | None, package: str
) -> None:
    """Warn if --history is given, but not for the distribution that the copied function is in.

    `at_hand` is the release that has the function's `package`, or None if there is none.
    """
    is_in_history = at_hand is not None and at_hand.name in libraries.history
    if libraries.history and not is_in_history:
        name = at_hand.name if at_hand else package
        output.remark(f"--history does not name {name}, which the original is in")


def _releases_before(at_hand: ReleaseId, libraries: Libraries) -> list[Release]:
    """The releases of --history that are older than the one at hand, the newest first.

    If the version at hand cannot be parsed, all of its distribution's releases count as older.
    """
    newest_first = list(reversed(libraries.history.get(at_hand.name, [])))
    try:
        # `public` drops a local suffix, so that 1.2 does not count as older than 1.2+cpu.
        limit = Version(Version(at_hand.version).public)
    except InvalidVersion:
        return newest_first
    return [release for release in newest_first if release.version < limit]


# What the user is told beside the module


def _remark_on_original(
    found: Provenance, options: argparse.Namespace, libraries: Libraries
) -> None:
    """Say which release is taken for the original, and why that may be the wrong one.

    `found.oldest` to `found.newest` are the releases whose function is likest to the user's copy.
    Without earlier releases to compare, upstream's own changes would be taken for the user's.
    """
    remark = f"the original is {found.oldest}"
    is_same_in_later_releases = found.newest is not found.oldest
    if is_same_in_later_releases and found.newest.release is not None:
        remark += f", as it is up to {found.newest.release.version}"
    output.remark(remark)
    if found.copy.is_string_patch:
        # The warnings below do not apply. A string patch edits whichever text it meets, so
        # upstream's changes are never mistaken for the user's.
        return
    is_site = not options.copy  # The form PATH:LINE, in which the user has not named the original.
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
