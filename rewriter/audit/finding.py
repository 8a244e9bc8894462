"""From a project to its patches. They depend on no release, and are cached as a whole."""

import marshal
import zlib
from collections import Counter
from typing import Any

from rewriter import cache
from rewriter.audit import values as v
from rewriter.audit.lowering import Code, Lowered
from rewriter.audit.machine import Frame
from rewriter.audit.project import Progress, Project
from rewriter.audit.recording import New, Patch
from rewriter.audit.values import Function, Scope, just, place_of
from rewriter.audit.walking import Walker
from rewriter.errors import RewriteError
from rewriter.locate import Source

_CALLERS = 2  # How far above a patch a guard is looked for.


class _Search(Walker):
    def go_through(self, source: Source) -> None:
        """A module's statements, and then each of its functions that may make a patch."""
        if source.is_package or self.may_patch(Code(*self.files[source].code)):
            self.modules.scope(source)
        while self.waiting:
            self._begin(*self.waiting.pop(next(iter(self.waiting))))

    def go_through_callers(self) -> None:
        """Once more, from the callers of what has made a patch, since they may guard it."""
        for _ in range(_CALLERS):
            found = {place for *_, chain, _ in self.recorder.found for place in chain}
            new = {name for *_, name in found - self.patchers} - self.common
            self.patchers = found
            for source, lowered in self.files.items():
                if not new.isdisjoint((code := Code(*lowered.code)).calls | code.names):
                    self.modules.scope(source)
                    with self.apart(source, code):
                        self.run.frames.append(Frame(Scope(source), code))
                        self.block(marshal.loads(code.body))
            for function, owner in list(self.others.values()):
                if not new.isdisjoint(function.code.calls | function.code.names):
                    self._begin(function, owner)

    def _begin(self, function: Function, owner: v.Class | None) -> None:
        self.begun.add(place_of(function.scope, function.code))
        first = [just(owner if function.style == "class" else v.Own(owner))] if owner else []
        with self.apart(function.scope.source, function.code):
            self.enter(function, first * (function.style != "static"), {}, is_spread=True)


def patches(project: Project, progress: Progress) -> tuple[list[Patch], list[str]]:
    """With what had to be skipped."""

    def packed() -> bytes:  # A large project's would pass the limit of one entry in the cache.
        return zlib.compress(marshal.dumps(_find(project, progress)), level=1)

    rows, skipped = marshal.loads(
        zlib.decompress(cache.remember(("patches", project.digest), packed))
    )
    found = (Patch(*row) for row in rows)
    whole = [each._replace(news=tuple(New(*new) for new in each.news)) for each in found]
    return whole, project.skipped + skipped


def _find(project: Project, progress: Progress) -> tuple[list[tuple[Any, ...]], list[str]]:
    files: dict[Source, Lowered] = {}
    skipped, loads = [], Counter[str]()
    for member, lowered in project.lowered(progress):
        if isinstance(lowered, str):
            skipped += [f"{member.source.path}: {lowered}"] * member.is_audited
        else:
            files[member.source] = lowered
            loads.update(lowered.loads)
    audited = {member.source.path for member in project.members if member.is_audited}
    if skipped and audited.isdisjoint(source.path for source in files):
        raise RewriteError(f"no file could be read: {skipped[0]}")
    machine = _Search(files)
    for source in progress(files, len(files), "Finding patches"):
        machine.go_through(source)
    machine.go_through_callers()
    found = (each for each in machine.recorder.patches(loads) if each.file in audited)
    rows = [tuple(each._replace(news=tuple(map(tuple, each.news)))) for each in found]  # type: ignore[arg-type]
    skipped += (line for path, line in dict.fromkeys(machine.cut_short) if path in audited)
    return rows, skipped
