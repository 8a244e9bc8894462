"""Refuses the calls of `rewriter upgrade` that could only end in a false all-clear."""

import argparse
import re
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from rewriter.commands.project_audit import ProjectAudit
from rewriter.errors import RewriteError
from rewriter.releases.limits import MAX_MODULE_BYTES
from rewriter.releases.release import parse_ranges

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+[\w.]+[ \t]+)?import[ \t]", re.MULTILINE)


def require_python(argument: str) -> None:
    """A script may have any name. But `lib==1.2` parses too, so it must import something."""
    path = Path(argument).expanduser()
    if not path.exists():
        if "==" in argument:
            raise RewriteError(f"{argument} is a published release: give a file or a folder")
        raise RewriteError(f"there is no file or folder {argument}")
    if path.is_file() and path.suffix != ".py":
        with suppress(OSError), path.open("rb") as file:  # The audit says what it cannot read.
            if not _IMPORT.search(file.read(MAX_MODULE_BYTES)):
                raise RewriteError(
                    f"{argument} is no Python source: give the project's folder, or a file of its"
                    " code"
                )


def require_releases(audit: ProjectAudit, options: argparse.Namespace) -> None:
    if not audit.baselines.chosen:
        raise RewriteError(_why_no_baseline(audit, options))
    for wanted in parse_ranges(options.baseline):
        baseline = audit.baselines.chosen[wanted.name].id
        judged = audit.releases.judged_version(wanted.name) or ""
        with suppress(InvalidVersion):  # What is installed may have any version.
            if Version(baseline.version) >= Version(judged):
                raise RewriteError(
                    f"the baseline {baseline} is not older than {wanted.name} {judged}, which is"
                    " judged: give the old release as --baseline, and the new one as --release"
                )
    unread = audit.releases.other_pythons
    if unread and len(unread) == len(audit.releases.compared_packages):
        raise RewriteError("; ".join(unread))


def _why_no_baseline(audit: ProjectAudit, options: argparse.Namespace) -> str:
    baselines = audit.baselines
    if not baselines.skipped:
        current = [baselines.already_on.get(each.name, "") for each in baselines.without_baseline]
        if current and all(current):
            return (
                f"nothing to upgrade: {audit.argument} is already on {' and '.join(current)};"
                " if its code is for an older release, name that with --baseline"
            )
        if options.since is not None and not current:
            return f"nothing to upgrade: no pin has moved to another release since {options.since}"
    return (
        f"found no baseline for {audit.argument}: name the release on which it works,"
        " as in --baseline lib==1.2, or give --release for a package that it pins"
    )
