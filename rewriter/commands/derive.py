"""`rewriter derive`"""

import argparse
import difflib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from packaging.version import InvalidVersion, Version

from rewriter.audit.shelf import Shelf
from rewriter.commands import output
from rewriter.commands.libraries import Libraries, add_libraries
from rewriter.derive import deriving, origins
from rewriter.derive.imitation import Copy, Original, RefusalError
from rewriter.errors import RewriteError
from rewriter.locate import functions_in
from rewriter.model import Target, Transform
from rewriter.planning.planner import Planner
from rewriter.releases.wheel import UnavailableError
from rewriter.search import files

_FORMS = "give TARGET FILE.py:QUALNAME, or PATH:LINE as `rewriter audit` lists it"


def configure(parser: argparse.ArgumentParser) -> None:
    summary = "the original, as 'module:Class.method', or a site that `rewriter audit` lists"
    parser.add_argument("first", metavar="TARGET|PATH:LINE", help=summary)
    parser.add_argument("copy", nargs="?", metavar="FILE.py:QUALNAME", help="the edited copy")
    summary = "what was audited, if that is more than the site's own package"
    parser.add_argument("--project", metavar="PATH|PKG==VERSION", help=summary)
    summary = "for a site, which of its targets, or the one that the audit cannot name"
    parser.add_argument("--target", help=summary)
    add_libraries(parser, "among which to find the one that was copied")
    summary = "leave out, and name, the changes of decorators and parameters that no edit makes"
    parser.add_argument("--body-only", action="store_true", help=summary)


def run(options: argparse.Namespace) -> int:
    with ExitStack() as stack:
        libraries = Libraries(options, stack)
        try:
            copy, oldest, newest = (_of_file if options.copy else _of_site)(options, libraries)
            until = f", as it is up to {newest.release[1]}" if newest.release else ""
            output.remark(f"the original is {oldest}{until * (newest is not oldest)}")
            if copy.function and not options.copy and not options.history:
                output.remark("without --history, what upstream has changed since counts as yours")
            elif copy.function and _begins_history(oldest, libraries):
                output.remark("the history begins there: if the copy is older, give a longer one")
            derived = deriving.derive(copy, oldest, options.body_only)
            at_hand = libraries.shelf.release(oldest.target.module)
            if derived.transform and newest.release != at_hand:
                derived.notes.append(
                    _on_release_at_hand(derived.transform, oldest, libraries.shelf)
                )
        except RefusalError as error:
            output.say(f"rewriter: {error}")
            return 1
    for note in dict.fromkeys(derived.notes):
        output.say(f"rewriter: {note}")
    sys.stdout.buffer.write(derived.module.encode())  # Python reads a module as UTF-8.
    return 0


def _begins_history(original: Original, libraries: Libraries) -> bool:
    name, version = original.release or ("", "")
    return any(str(first.version) == version for first in libraries.history.get(name, [])[:1])


def _on_release_at_hand(transform: Transform, original: Original, shelf: Shelf) -> str:
    planner = Planner(shelf)
    decisions = planner.plan([transform])
    if other := [each for each in decisions if not each.revisions]:
        return f"upstream has changed the same code since: {planner.headline(other[0])}"
    release = " ".join(shelf.release(transform.targets[0].module) or ())
    known = set(map(str.strip, original.function.text.split("\n")))
    for revision in (revision for each in decisions for revision in each.revisions):
        kept = set(map(str.strip, revision.after.text.split("\n")))
        for line in map(str.strip, revision.definition.text.split("\n")):
            if line not in kept and line not in known:
                return (
                    f"the edits apply on {release}, but in a line that upstream has changed too: "
                    f"`{line}`. Read `rewriter diff`, in case you both made the same change"
                )
    return f"the edits apply on {release} too, beside what upstream has changed since"


def _of_file(options: argparse.Namespace, libraries: Libraries) -> tuple[Copy, Original, Original]:
    if options.project or options.target:
        raise RewriteError("--project and --target go with PATH:LINE, not with TARGET FILE.py:NAME")
    target, copy = _one_function(options.first), _read(options.copy)
    releases = _releases(libraries, target.package, lambda s: origins.originals(s, target))
    if found := origins.likest(releases, lambda _: copy):
        return found
    raise origins.absence(libraries.shelf, target)


def _of_site(options: argparse.Namespace, libraries: Libraries) -> tuple[Copy, Original, Original]:
    from rewriter.audit import finding
    from rewriter.derive import converting

    if not (place := re.fullmatch(r"(.+):(\d{1,9}):?", options.first.strip(), re.DOTALL)):
        raise RewriteError(f"{options.first} is not a site: {_FORMS}")
    target = _one_function(options.target) if options.target else None
    if not options.project and not os.path.isfile(os.path.expanduser(place[1])):
        raise RewriteError(f"there is no file {place[1]}: for one in a release, give --project")
    project = libraries.project(given := options.project or place[1])
    path = converting.shown_path(project, place[1], given)
    patches, skipped = finding.patches(project, output.progress)
    for line in (each for each in skipped if each.startswith(f"{path}:")):
        output.remark(f"skipped {line}")
    site = converting.at(project, patches, (path, int(place[2])), target, libraries.shelf)
    if found := origins.likest(_releases(libraries, site.package, site.originals), site.copy):
        return found
    raise site.misfit(libraries.shelf)


def _one_function(text: str) -> Target:
    target = Target.parse(text)
    if target.is_glob or target.key:
        raise RewriteError(f"{target} must name one function")
    return target


def _read(given: str) -> Copy:
    path, _, qualname = given.rpartition(":")
    if not path or not os.path.isfile(os.path.expanduser(path)):
        raise RewriteError(
            f"there is no file {path}" if path else f"{given} names no copy: {_FORMS}"
        )
    try:
        source = files.files(path, lambda error: None)[0].read()
    except OSError as error:
        raise RewriteError(f"{path} cannot be read: {error.strerror}") from None
    every = functions_in(source)
    spelled = {each.qualname.replace("<locals>.", ""): each for each in every}
    wanted = qualname.strip().replace("<locals>.", "")
    if wanted not in spelled:  # Of two with one name, the last one counts.
        close = [name for name in spelled if name.endswith(f".{wanted}")]
        close = close or difflib.get_close_matches(wanted, spelled, 3)
        hint = f": did you mean {' or '.join(close[:3])}?" if close else ""
        raise RewriteError(f"{path} has no function {wanted}{hint}")
    return Copy.of(spelled[wanted])


def _releases(
    libraries: Libraries, package: str, find: Callable[[Shelf], list[Original]]
) -> Iterator[list[Original]]:
    """The definitions in the release at hand, and then in those before it."""
    yield find(libraries.shelf)
    name, version = libraries.shelf.release(package) or ("", "")
    if libraries.history and name not in libraries.history:
        output.remark(f"--history does not name {name or package}, which the original is in")
    earlier = libraries.history.get(name, [])[::-1]
    with suppress(InvalidVersion):
        earlier = [each for each in earlier if each.version < Version(Version(version).public)]
    for release in output.progress(earlier, len(earlier), "Looking back") if earlier else ():
        try:
            yield find(libraries.earlier(release))
        except UnavailableError as error:
            output.remark(f"skipped {release}: {error}")
