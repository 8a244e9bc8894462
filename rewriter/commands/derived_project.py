"""What `rewriter derive` prints for a whole project, and for a site of it that is no copy."""

import argparse
import functools
import os
import sys

from rewriter.audit.project import Project
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import OwnFunction, Patch
from rewriter.commands import output
from rewriter.commands.baselines import Baselines
from rewriter.commands.compared_releases import ComparedReleases
from rewriter.commands.libraries import Libraries
from rewriter.derive.audited_patch import folder_of, path_in_project
from rewriter.derive.pair import PositionalError, RefusalError
from rewriter.derive.project.derived_transform import DerivedTransform, Form, Left
from rewriter.derive.project.project_derivation import DerivedSite, ProjectDerivation
from rewriter.derive.project.project_module import ProjectModule
from rewriter.derive.provenance import Provenance
from rewriter.errors import RewriteError
from rewriter.model import Target
from rewriter.wording import counted


def print_project(options: argparse.Namespace, libraries: Libraries) -> int:
    """Print the module or the JSON for `derive PATH`, and give the exit status."""
    if options.project or options.target or options.body_only:
        raise RewriteError("--project, --target and --body-only go with one site, not with PATH")
    project = libraries.project(options.first)
    derivation = _derivation(project, options.first, options, libraries, names_baselines=True)
    for problem in (*project.environments, *derivation.skipped):
        output.remark(f"skipped {problem}")
    sites = derivation.sites(derivation.rows)
    module = ProjectModule(sites)
    if options.format == "json":
        output.print_json([_as_json(site, module) for site in sites])
    else:
        sys.stdout.buffer.write(module.text().encode())  # Python reads a module as UTF-8.
    sys.stdout.flush()  # So that what is left comes last, also in a log.

    folder = options.first if os.path.isdir(options.first) else os.path.dirname(options.first)
    for site in sites:
        if isinstance(site.result, Left):
            path = os.path.normpath(os.path.join(folder, site.row.place.file))
            reason = site.result.reason.replace("\n", "; ")
            output.remark(f"left {path}:{site.row.place.line}, {site.row.target}: {reason}")
    derived = [site.result for site in sites if isinstance(site.result, DerivedTransform)]
    exact = sum(each.is_exact for each in derived)
    output.remark(
        f"{counted(len(sites), 'patch', 'patches')}: {exact} exact, "
        f"{len(derived) - exact} inexact, {len(sites) - len(derived)} left"
    )
    return 0 if exact == len(sites) else 1


def other_form_at(
    path: str, line: int, refusal: RefusalError, options: argparse.Namespace, libraries: Libraries
) -> tuple[str, list[str]]:
    """The module and the notes for PATH:LINE, which cannot be edits, as `refusal` says.

    It raises that refusal if no other form will do.
    """
    project_name = options.project or path
    project = libraries.project(project_name)
    place = Place(path_in_project(project, path, project_name), line)
    derivation = _derivation(project, project_name, options, libraries, names_baselines=False)
    rows = [row for row in derivation.rows if row.place == place]
    if options.target:
        wanted = str(Target.parse(options.target))
        rows = [row for row in rows if row.target == wanted]
    return _other_form(derivation, rows, refusal, options)


def other_form_of(
    found: Provenance, refusal: RefusalError, options: argparse.Namespace, libraries: Libraries
) -> tuple[str, list[str]]:
    """The same for TARGET FILE.py:QUALNAME, if that file has the statement that installs it."""
    path, _, _ = options.copy.rpartition(":")
    function = found.copy.function
    assert function is not None
    derivation = _derivation(
        libraries.project(path), path, options, libraries, names_baselines=False
    )

    def installs_it(row: Row) -> bool:
        assert isinstance(row.judgement.site, Patch)
        installed = (each.replacement for each in row.judgement.site.alternatives)
        places = [each.place for each in installed if isinstance(each, OwnFunction)]
        is_at_target = row.naming.find(row.library_path).home == found.oldest.function.target
        return is_at_target and places == [Place(row.place.file, function.line)]

    return _other_form(derivation, list(filter(installs_it, derivation.rows)), refusal, options)


def _other_form(
    derivation: ProjectDerivation,
    rows: list[Row],
    refusal: RefusalError,
    options: argparse.Namespace,
) -> tuple[str, list[str]]:
    if len(rows) != 1 or isinstance(refusal, PositionalError):
        raise refusal
    site = derivation.site(rows[0])
    result = site.result
    if isinstance(result, Left) or (result.form is Form.EDITS and not result.is_exact):
        raise refusal
    if not result.is_exact and not options.body_only:
        advice = f"the closest {result.form}() is inexact: --body-only prints it all the same"
        raise RefusalError("\n".join([str(refusal), *result.deviations, advice]))
    return ProjectModule([site], is_one_site=True).text(), _notes(result)


def _derivation(
    project: Project,
    argument: str,
    options: argparse.Namespace,
    libraries: Libraries,
    *,
    names_baselines: bool,
) -> ProjectDerivation:
    remark = functools.cache(output.remark)  # So that nothing is said twice.
    wanted = argparse.Namespace(baseline=options.baseline, since=None)
    baselines = Baselines(argument, wanted, libraries, remark)
    for baseline in baselines.chosen.values() if names_baselines else ():
        remark(f"the baseline is {baseline.id}, {baseline.why}")
    releases = ComparedReleases(libraries, baselines, remark)
    return ProjectDerivation(project, folder_of(argument), releases, output.progress)


def _as_json(site: DerivedSite, module: ProjectModule) -> dict[str, object]:
    place, result = site.row.place, site.result
    where = {"path": place.file, "line": place.line, "target": site.row.target}
    if isinstance(result, Left):
        return {**where, "form": None, "exact": False, "code": None, "notes": [result.reason]}
    assert site.statement is not None
    return {
        **where,
        "form": result.form.value,
        "exact": result.is_exact,
        "code": module.text_for(site.statement),
        "notes": _notes(result),
    }


def _notes(derived: DerivedTransform) -> list[str]:
    return [*(f"inexact: {each}" for each in derived.deviations), *derived.notes]
