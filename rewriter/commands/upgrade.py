"""`rewriter upgrade`: mends a project's own files for a library's new release."""

import argparse
import os
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from rewriter.audit.reading.places import Place
from rewriter.commands import output
from rewriter.commands.baselines import add_baselines
from rewriter.commands.libraries import add_libraries
from rewriter.commands.project_audit import ProjectAudit, project_audits
from rewriter.errors import RewriteError
from rewriter.releases.pinning.project_files import repository_root
from rewriter.upgrade.accounts import Account, accounts_of
from rewriter.upgrade.file_change import FileChange
from rewriter.upgrade.mending import upgrade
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

    def shown(self, place: Place) -> str:
        """From the working directory, so that an editor finds it."""
        return f"{os.path.normpath(os.path.join(self.audit.folder, place.file))}:{place.line}"


def run(options: argparse.Namespace) -> int:
    """Mend the projects in memory, then write or print the result, and give the exit status."""
    for argument in options.projects:
        if "==" in argument and not os.path.exists(argument):
            raise RewriteError(f"{argument} is a published release: give a file or a folder")
    with ExitStack() as stack:
        audits = project_audits(options, stack)
        for audit in audits:
            _require_releases(audit)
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
        for result in results:
            _remark_on_sites(result)
            _remark_on_pins(result)
        actions = Counter(each.action for result in results for each in result.accounts)
    output.remark(_totals(actions, len(changes), is_written=options.write))
    is_unfinished = bool(actions[Action.LEFT] or actions[Action.CONFLICT])
    return int(is_unfinished or (bool(changes) and not options.write))


def _require_releases(audit: ProjectAudit) -> None:
    if not audit.baselines.chosen:
        raise RewriteError(
            f"found no baseline for {audit.argument}: name the release on which it works,"
            " as in --baseline lib==1.2, or give --release for a package that it pins"
        )
    unread = audit.releases.other_pythons
    if unread and len(unread) == len(audit.releases.compared_packages):
        raise RewriteError("; ".join(unread))
    for reason in unread:
        output.remark(reason)
    for release in audit.baselines.without_baseline:
        output.remark(f"found no older baseline for {release}, so nothing is mended for it")
    for name, baseline in audit.baselines.chosen.items():
        judged = f"{name} {audit.releases.judged_version(name) or 'as installed'}"
        output.remark(f"the baseline for {judged} is {baseline.id}, {baseline.why}")


def _upgraded(audit: ProjectAudit, root: Path, marks_conflicts: bool) -> _Result:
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
    return _Result(audit, accounts_of(done.troubles), changes)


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


def _remark_on_sites(result: _Result) -> None:
    """What was mended comes first, so that what is still to do stays on the screen."""
    accounts = sorted(result.accounts, key=lambda each: each.action is not Action.MENDED)
    lines = (f"{result.shown(each.place)}: {each.action}: {each.note}" for each in accounts)
    for line in dict.fromkeys(lines):  # A statement with several targets may read the same for all.
        output.say(output.one_line(line))
    if any(account.is_copy for account in result.accounts):
        output.remark(
            "a copy goes stale with each release: `rewriter derive` turns it into edits of the"
            " library's own code"
        )


def _remark_on_pins(result: _Result) -> None:
    places: dict[str, dict[str, None]] = {}  # By distribution.
    for account in result.accounts:
        baseline = account.row.baseline
        if baseline is not None and not account.works_on_baseline:
            places.setdefault(baseline.name, {})[result.shown(account.place)] = None
    for name, shown in places.items():
        baseline_version = result.audit.baselines.chosen[name].id.version
        judged = result.audit.releases.judged_version(name)
        output.remark(
            f"the mends at {listed(list(shown), _MOST_PLACES_LISTED)} do not work on {name}"
            f" {baseline_version}: raise the pin or lower bound to {name}>={judged}"
        )


def _totals(actions: Counter[Action], files: int, *, is_written: bool) -> str:
    if not actions:
        return "nothing is broken or stale"
    said = (
        f"{actions[Action.MENDED]} mended, {actions[Action.CONFLICT]} in conflict,"
        f" {actions[Action.LEFT]} left"
    )
    if not files:
        return said
    verb = "wrote" if is_written else "--write would change"
    return f"{said}; {verb} {counted(files, 'file')}"
