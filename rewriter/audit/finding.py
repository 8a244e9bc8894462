"""From a project to its patches. They depend on no release, and are cached as a whole."""

from collections import Counter
from typing import Any

from rewriter import cache
from rewriter.audit.lowering import Lowered
from rewriter.audit.machine import Machine
from rewriter.audit.project import Progress, Project
from rewriter.audit.recording import New, Patch
from rewriter.locate import Source


def patches(project: Project, progress: Progress) -> tuple[list[Patch], list[str]]:
    """With what had to be skipped."""
    rows, skipped = cache.remember(("patches", project.digest), lambda: _find(project, progress))
    found = [Patch(*row) for row in rows]
    return [
        each._replace(news=tuple(New(*new) for new in each.news)) for each in found
    ], project.skipped + skipped


def _find(project: Project, progress: Progress) -> tuple[list[tuple[Any, ...]], list[str]]:
    files: dict[Source, Lowered] = {}
    skipped, loads = [], Counter[str]()
    for member, lowered in project.lowered(progress):
        if isinstance(lowered, str):
            skipped += [f"{member.source.path}: {lowered}"] * member.is_audited
        else:
            files[member.source] = lowered
            loads.update(lowered.loads)
    machine = Machine(files)
    for source in progress(files, len(files), "Finding patches"):
        machine.go_through(source)
    machine.go_through_callers()
    audited = {member.source.path for member in project.members if member.is_audited}
    found = (each for each in machine.recorder.patches(loads) if each.file in audited)
    rows = [tuple(each._replace(news=tuple(map(tuple, each.news)))) for each in found]  # type: ignore[arg-type]
    return rows, skipped + machine.cut_short
