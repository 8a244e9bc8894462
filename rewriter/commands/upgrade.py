"""`rewriter upgrade`: mends a project's own files for a library's new release."""

import argparse
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from rewriter.audit.reading.paths import packages_of
from rewriter.audit.reading.places import Place
from rewriter.commands import output
from rewriter.commands.baselines import add_baselines
from rewriter.commands.libraries import add_libraries
from rewriter.commands.project_audit import AuditResult, ProjectAudit, project_audits
from rewriter.commands.upgrade_arguments import require_python, require_releases
from rewriter.errors import RewriteError
from rewriter.releases.pinning.project_files import repository_root
from rewriter.upgrade.accounts import Account, accounts_of
from rewriter.upgrade.file_change import FileChange
from rewriter.upgrade.mending import upgrade
from rewriter.upgrade.merge.markers import first_marker
from rewriter.upgrade.troubles import Action
from rewriter.upgrade.writing import write_all
from rewriter.wording import counted, listed

_MOST_PLACES_LISTED = 30


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `rewriter upgrade`."""
    parser.add_argument("projects", nargs="+", metavar="PATH", help="a file or a folder")
    add_libraries(parser, "among which to look for the one that a copy was made from")
    add_baselines(parser)
    parser.add_argument(
        "--write", action="store_true", help="change the files, instead of printing a diff"
    )
    parser.add_argument(
        "--conflicts", action="store_true", help="put git's markers into copies that do not merge"
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


@dataclass(frozen=True)
class _Result:
    """The upgrade of one project."""

    audit: ProjectAudit
    accounts: list[Account]
    changes: dict[str, FileChange]  # By the project's paths.
    marked: list[Place]  # The first of git's markers in each file that had some before.
    skipped: list[str]  # What of the project's code was not read, in words.
    used: set[str]  # The distributions with a baseline that it is seen to use.

    def shown(self, place: Place) -> str:
        """From the working directory, so that an editor finds it."""
        return f"{os.path.normpath(os.path.join(self.audit.folder, place.file))}:{place.line}"

    def with_shown_paths(self, note: str) -> str:
        """A note names the project's files from its folder. Here they are as `shown` has them."""
        paths = [re.escape(path) for path in self.audit.project.sources if f"{path}:" in note]
        if not paths:
            return note
        place = rf"(?<![^ (])({'|'.join(paths)}):(\d+)"
        return re.sub(place, lambda found: self.shown(Place(found[1], int(found[2]))), note)


def run(options: argparse.Namespace) -> int:
    """Mend the projects in memory, then write or print the result, and give the exit status."""
    for argument in options.projects:
        require_python(argument)
    with ExitStack() as stack:
        audits = project_audits(options, stack)
        for audit in audits:
            require_releases(audit, options)
        _remark_once(line for audit in audits for line in _baseline_lines(audit))
        root = _root_of_diff(audits)
        results = [_upgraded(audit, root, options.conflicts) for audit in audits]
        changes = _distinct([each for result in results for each in result.changes.values()])
        # What JSON shows is read from the releases, which may fail. So it comes before any write.
        objects = _as_json(results) if options.format == "json" else None
        if options.write:
            write_all(changes)
        if objects is not None:
            output.print_json(objects)
        elif not options.write:
            _print_diff(changes, root)
        _remark_on_sites(results)
        _remark_once(line for result in results for line in _pin_lines(result))
        _remark_on_unused(results)
        actions = Counter(each.action for result in results for each in result.accounts)
        actions[Action.CONFLICT] += len({r.shown(place) for r in results for place in r.marked})
        if actions.total():
            output.remark(_totals(actions, len(changes), is_written=options.write))
        else:
            output.remark(_all_clear(results))
    is_unfinished = bool(actions[Action.LEFT] or actions[Action.CONFLICT])
    return int(is_unfinished or (bool(changes) and not options.write))


def _remark_once(lines: Iterable[str]) -> None:
    for line in dict.fromkeys(lines):
        output.remark(line)


def _baseline_lines(audit: ProjectAudit) -> Iterator[str]:
    yield from audit.releases.other_pythons
    for release in audit.baselines.without_baseline:
        yield f"found no older baseline for {release}, so nothing is mended for it"
    for name, baseline in audit.baselines.chosen.items():
        judged = f"{name} {audit.releases.judged_version(name) or 'as installed'}"
        yield f"the baseline for {judged} is {baseline.id}, {baseline.why}"


def _upgraded(audit: ProjectAudit, root: Path, marks_conflicts: bool) -> _Result:
    own = [member.source for member in audit.project.members if member.is_audited]
    marked = [Place(each.path, line) for each in own if (line := first_marker(each.data))]
    if marked and len(marked) == len(own):  # There is nothing that an audit could read.
        return _Result(audit, [], {}, marked, [each.file for each in marked], set())
    first = audit.run()
    for problem in (*audit.project.environments, *first.skipped):
        output.remark(f"skipped {problem}")
    done = upgrade(
        audit.project,
        first,
        lambda project, edited: replace(audit, project=project).run(edited),
        marks_conflicts=marks_conflicts,
    )
    changes = {}
    for path, source in done.sources.items():
        real = Path(audit.folder, path).resolve()  # A diff cannot change a file through a link.
        name = Path(os.path.relpath(real, root)).as_posix()
        before = audit.project.sources[path].data
        changes[path] = FileChange(real, name, before, source.data, source.encoding)
    accounts = accounts_of(done.troubles)
    used = _used(audit, first) | {each.row.baseline.name for each in accounts if each.row.baseline}
    return _Result(audit, accounts, changes, marked, list(first.skipped), used)


def _used(audit: ProjectAudit, result: AuditResult) -> set[str]:
    packages = {package for use in result.context.sites.uses for package in packages_of(use.path)}
    baselines = [*map(audit.releases.baseline, packages), *(row.baseline for row in result.rows)]
    return {baseline.name for baseline in baselines if baseline}


def _root_of_diff(audits: list[ProjectAudit]) -> Path:
    """The working directory. But `git apply` takes no path that leads out of the one it runs in."""
    here = Path.cwd().resolve()
    common = Path(os.path.commonpath([Path(audit.folder).resolve() for audit in audits]))
    if common.is_relative_to(here):
        return here
    return repository_root(common) or common


def _distinct(changes: list[FileChange]) -> list[FileChange]:
    """A link, or two arguments, may lead to one file twice."""
    by_path: dict[Path, FileChange] = {}
    for change in changes:
        if by_path.setdefault(change.path, change).after != change.after:
            raise RewriteError(f"{change.name} is reached twice, and would be mended in two ways")
    return sorted(by_path.values(), key=lambda change: change.name)


def _print_diff(changes: list[FileChange], root: Path) -> None:
    sys.stdout.flush()
    for change in changes:
        sys.stdout.buffer.write(change.diff())
    sys.stdout.flush()
    if changes and root != Path.cwd().resolve():
        output.remark(f"the diff's paths start from {root}")


def _as_json(results: list[_Result]) -> list[dict[str, object]]:
    objects = []
    for result in results:
        for account in result.accounts:
            own_keys = {
                "line": account.place.line,
                "action": account.action.value,
                "diff": _diff_at(account.lines, result.changes),
                "note": account.note,
            }
            objects.append(account.row.as_json() | own_keys)
    return objects


def _diff_at(places: frozenset[Place], changes: dict[str, FileChange]) -> str:
    """The hunks of the whole diff that have one of these lines."""
    parts = []
    for path in sorted({place.file for place in places} & changes.keys()):
        lines = [place.line for place in places if place.file == path]
        parts.append(changes[path].diff(lines).decode(changes[path].encoding, "replace"))
    return "".join(parts)


def _remark_on_sites(results: list[_Result]) -> None:
    """What was mended comes first, so that what is still to do stays on the screen."""
    accounts = [(result, account) for result in results for account in result.accounts]
    accounts.sort(key=lambda pair: pair[1].action is not Action.MENDED)
    lines = [
        f"{result.shown(each.place)}: {each.action}: {result.with_shown_paths(each.note)}"
        for result, each in accounts
    ]
    lines += [
        f"{result.shown(place)}: {Action.CONFLICT}: the file has git's markers: resolve them"
        for result in results
        for place in result.marked
    ]
    for line in dict.fromkeys(lines):  # A statement with several targets may read the same for all.
        output.say(output.one_line(line))
    if any(account.is_copy for _, account in accounts):
        output.remark(
            "a copy goes stale with each release: `rewriter derive` turns it into edits of the"
            " library's own code"
        )


def _pin_lines(result: _Result) -> Iterator[str]:
    places: dict[tuple[str, bool], dict[str, None]] = {}  # By distribution, and whether it is sure.
    for account in result.accounts:
        baseline = account.row.baseline
        if baseline is not None and not account.works_on_baseline:
            key = baseline.name, account.works_on_baseline is False
            places.setdefault(key, {})[result.shown(account.place)] = None
    for (name, is_sure), shown in places.items():
        mends = f"the mends at {listed(list(shown), _MOST_PLACES_LISTED)}"
        old = f"{name} {result.audit.baselines.chosen[name].id.version}"
        judged = result.audit.releases.judged_version(name)
        advice = f"raise the pin or lower bound to {name}>={judged}"
        if is_sure:
            yield f"{mends} do not work on {old}: {advice}"
        else:
            yield f"{mends} may not work on {old}: test them there, or {advice}"


def _remark_on_unused(results: list[_Result]) -> None:
    if any(result.skipped for result in results):  # A use may lie there.
        return
    compared = {name for result in results for name in result.audit.baselines.chosen}
    if unused := compared.difference(*(result.used for result in results)):
        paths = listed([result.audit.argument for result in results], _MOST_PLACES_LISTED)
        output.remark(f"found no use of {listed(sorted(unused), _MOST_PLACES_LISTED)} in {paths}")


def _all_clear(results: list[_Result]) -> str:
    """The last line, if no site is listed."""
    if not any(result.used for result in results):
        return "nothing was compared"
    for result in results:
        audit = result.audit
        if result.skipped or audit.releases.skipped or audit.baselines.without_baseline:
            return "nothing is broken or stale in what was compared, but not all was: see above"
    return "nothing is broken or stale"


def _totals(actions: Counter[Action], files: int, *, is_written: bool) -> str:
    said = (
        f"{actions[Action.MENDED]} mended, {actions[Action.CONFLICT]} in conflict,"
        f" {actions[Action.LEFT]} left"
    )
    if not files:
        return said
    verb = "wrote" if is_written else "--write would change"
    return f"{said}; {verb} {counted(files, 'file')}"
