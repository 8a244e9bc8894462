"""The audit of one project, from the command line's arguments to its rows. Nothing is reported.

    with ExitStack() as stack:
        for audit in project_audits(options, stack):
            rows = audit.run().rows

`replace(audit, project=edited).run()` audits other files against the same releases.
"""

import argparse
import functools
import os
from contextlib import ExitStack
from dataclasses import dataclass

from rewriter.audit.checks.context import Context, Edited, Judgement
from rewriter.audit.checks.judge import judge
from rewriter.audit.neighbours import sites_with_neighbours
from rewriter.audit.project import Project
from rewriter.audit.report.rows import Row, rows_of
from rewriter.commands import output
from rewriter.commands.baselines import Baselines
from rewriter.commands.compared_releases import ComparedReleases
from rewriter.commands.libraries import Libraries


@dataclass(frozen=True)
class AuditResult:
    context: Context
    judgements: list[Judgement]  # One for each way to a site.
    rows: list[Row]  # The gravest of them for each site and target.

    @property
    def skipped(self) -> tuple[str, ...]:
        """What of the project's code could not be read or followed, in words."""
        return self.context.sites.skipped


@dataclass(frozen=True)
class ProjectAudit:
    argument: str  # What names the project on the command line.
    project: Project
    baselines: Baselines
    releases: ComparedReleases
    neighbours: dict[str, Project]  # The projects that are audited too, by their arguments.

    @functools.cached_property
    def folder(self) -> str:
        """What its files' paths start from. For a release such as "lib==1.2" this is ""."""
        path = os.path.expanduser(self.argument)
        return path if os.path.isdir(path) else os.path.dirname(path)

    def run(self, edited: Edited | None = None) -> AuditResult:
        releases = self.releases
        project, sites = sites_with_neighbours(
            self.project,
            self.neighbours,
            releases.shelf,
            releases.compared_packages,
            output.progress,
        )
        context = Context(project, sites, releases, edited)
        judgements = judge(context, output.progress)
        rows = rows_of(judgements, context)
        context.answers.save()
        return AuditResult(context, judgements, rows)


def project_audits(options: argparse.Namespace, stack: ExitStack) -> list[ProjectAudit]:
    """Open all projects and releases, so that a wrong argument is reported before the slow work.

    `options` has `projects`, and what `add_libraries` and `add_baselines` declare. Rows read the
    releases, which stay open until `stack` closes.
    """
    remark = functools.cache(output.remark)  # So that nothing is said twice.
    libraries = Libraries(options, stack)
    projects = {argument: libraries.project(argument) for argument in options.projects}
    audits = []
    for argument, project in projects.items():
        baselines = Baselines(argument, options, libraries, remark)
        releases = ComparedReleases(libraries, baselines, remark)
        neighbours = {name: other for name, other in projects.items() if name != argument}
        audits.append(ProjectAudit(argument, project, baselines, releases, neighbours))
    return audits
