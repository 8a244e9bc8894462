"""Other packages from which a project takes replacements or helpers, and whose code is read too.

A *neighbour* is a project that is audited in the same command, or a package at hand with a helper
that patches what it is given, as in `tools.put(lib.Runner, "step", mine)`.
"""

import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from rewriter.audit.checks.lookup import Lookup
from rewriter.audit.patching_helpers import changes_its_argument
from rewriter.audit.project import Member, Progress, Project
from rewriter.audit.reading.paths import packages_of
from rewriter.audit.shelf import Shelf
from rewriter.audit.sites.collection import find_sites
from rewriter.audit.sites.site import Patch, Sites, Use
from rewriter.locate import Source

_MOST_MODULES = 500  # A larger package is taken for a library, and not for a set of helpers.

S = TypeVar("S", Patch, Use)
SourcesByPackage = dict[str, list[Source]]


def sites_with_neighbours(
    project: Project,
    audited_too: dict[str, Project],
    shelf: Shelf,
    packages: frozenset[str],
    progress: Progress,
) -> tuple[Project, Sites]:
    """Like `find_sites`. The project that it gives also has the neighbours' files."""
    alone = find_sites(project, packages, progress)
    borrowed = _from_projects(project, audited_too, shelf)
    added = [Member(each, is_audited=False) for sources in borrowed.values() for each in sources]
    helper_modules = _modules_with_helpers(alone, shelf)
    for package in sorted({name.partition(".")[0] for name in helper_modules} - borrowed.keys()):
        borrowed[package] = [_renamed(source, source.name) for source in shelf.walk(package)]
        added += [
            Member(each, is_audited=False, is_surveyed=each.module in helper_modules)
            for each in borrowed[package]
        ]
    if not borrowed:
        return project, alone

    whole = Project([*project.members, *added], project.skipped, project.environments)
    together = find_sites(whole, packages, progress)
    # There a neighbour has counted as the project's own code. But it is patched and used too.
    return whole, replace(
        together,
        patches=(*together.patches, *_in_packages(alone.patches, borrowed)),
        uses=(*together.uses, *_in_packages(alone.uses, borrowed)),
    )


def _from_projects(project: Project, others: dict[str, Project], shelf: Shelf) -> SourcesByPackage:
    """The others' top-level packages that the project imports, unless --release has them."""
    own = _by_package(project)
    borrowed: SourcesByPackage = {}
    for name, other in others.items():
        for package, sources in _by_package(other).items():
            if package in own or package in borrowed or package in sys.stdlib_module_names:
                continue
            if _is_imported(package, project) and shelf.holder(package) is None:
                # Two projects may both have a "patches.py", and a path identifies a file.
                folder = name.rstrip("/")
                borrowed[package] = [_renamed(each, f"{folder}/{each.path}") for each in sources]
    return borrowed


def _modules_with_helpers(sites: Sites, shelf: Shelf) -> set[str]:
    packages = {package for path in sites.helpers for package in packages_of(path)}
    small = {package for package in packages if _is_small(package, shelf)}
    lookup = Lookup(shelf)
    candidates = (path for path in sites.helpers if path[0] in small)
    homes = (lookup.find(path).home for path in candidates if changes_its_argument(path, lookup))
    return {home.module for home in homes if home}


def _is_small(package: str, shelf: Shelf) -> bool:
    past_the_limit = itertools.islice(shelf.modules(f"{package}.**"), _MOST_MODULES, None)
    return next(past_the_limit, None) is None


def _in_packages(sites: tuple[S, ...], packages: SourcesByPackage) -> Iterator[S]:
    return (site for site in sites if not packages.keys().isdisjoint(packages_of(site.path)))


def _is_imported(package: str, project: Project) -> bool:
    statement = re.compile(rb"\b(?:from|import)\b[\w ,.\t]*\b%b\b" % re.escape(package).encode())
    mentioning = (each for each in project.sources.values() if each.may_mention(package))
    return any(statement.search(source.data) for source in mentioning)


def _by_package(project: Project) -> SourcesByPackage:
    by_package: SourcesByPackage = {}
    for source in project.sources.values():
        package, _, _ = source.module.partition(".")
        by_package.setdefault(package, []).append(source)
    return by_package


def _renamed(source: Source, path: str) -> Source:
    return Source(source.module, path, source.data)
