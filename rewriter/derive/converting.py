"""A site that the audit lists, as something to derive a transform from."""

import os
from typing import NamedTuple

from rewriter.audit import anchors, reporting
from rewriter.audit.judging import Judge
from rewriter.audit.project import Project
from rewriter.audit.recording import New, Patch
from rewriter.audit.shelf import Shelf
from rewriter.derive import origins, replaying
from rewriter.derive.imitation import Copy, Original, RefusalError
from rewriter.errors import RewriteError
from rewriter.locate import Function, functions_in
from rewriter.model import Target

_INSTEAD = {
    "wrapper": "it calls the original, and so is a wrap()",
    "class": "it installs a class, and so is an assign()",
    "data": "it sets a value, and so is an assign() or a define()",
    "other's": "it installs something of another package, and so is an assign() or an override()",
    "unknown": "source does not show what it installs: name the copy, as in TARGET FILE.py:NAME",
}


class Site(NamedTuple):
    project: Project
    patch: Patch
    news: list[New]
    target: Target | None  # Where the user has named what the audit cannot.

    @property
    def package(self) -> str:
        return self.target.package if self.target else self.patch.path[0]

    def originals(self, shelf: Shelf) -> list[Original]:
        if self.target:
            return origins.originals(shelf, self.target)
        path = self.news[0].path if self.news[0].kind == "source" else self.patch.path
        found = Judge(shelf, explains=False).originals(path)
        return [Original(each.target, each, shelf) for each in found if isinstance(each, Function)]

    def copy(self, original: Function) -> Copy | None:
        if self.news[0].kind != "source":
            path, line = self.news[0].place
            found = [f for f in functions_in(self.project.sources[path]) if f.line == line]
            if not found:
                raise RefusalError("it installs a lambda: write it as a `def`, or use override()")
            return Copy.of(found[0])
        patcher = self.project.sources[self.patch.file]
        # Of the ways through the patch, the one that does the most on this release.
        ways = sorted(self.news, key=lambda new: -len(anchors.sought(new.steps)))
        return next(
            filter(None, (replaying.replayed(w.steps, original, patcher) for w in ways)), None
        )

    def misfit(self, shelf: Shelf) -> RewriteError:
        """Why there is nothing to compare on this shelf."""
        if self.target and not self.originals(shelf):
            return origins.absence(shelf, self.target)
        verdict, reason, is_new = Judge(shelf)(self.patch._replace(guard=("true", 1)), []) or (
            "holds", "", False,
        )  # fmt: skip
        if verdict == "unavailable":
            return RewriteError(f"{self.package} is not installed: give --release or --history")
        if is_new:
            return RefusalError("it adds a new name, and so is a define()")
        if verdict == "unknown":
            return RefusalError(f"{reason}: name the original with --target")
        if verdict in ("holds", "signature"):
            what = "changes nothing in" if self.originals(shelf) else "does not replace"
            return RefusalError(f"it {what} a `def` of the library")
        return RefusalError(f"{reason}\ngive a --history with a release on which the patch held")


def at(
    project: Project,
    patches: list[Patch],
    place: tuple[str, int],
    given: Target | None,
    shelf: Shelf,
) -> Site:
    """`place` has the path as the project shows it."""
    path, line = place
    here = [each for each in patches if each[:2] == (path, line)]
    if not here:
        lines = ", ".join(map(str, sorted({each.line for each in patches if each.file == path})))
        others = f": there are some at {lines}" if lines else ", nor elsewhere in it"
        raise RewriteError(f"`rewriter audit` finds no patch at line {line} of {path}{others}")
    judge = Judge(shelf, explains=False)
    names = {id(each): reporting.target_of(each, judge) for each in here}
    homes = {id(each): str(judge.resolver.find(each.path).home or names[id(each)]) for each in here}
    named = [each for each in here if str(given) in (names[id(each)], homes[id(each)])]
    chosen = named or here
    news = list({repr(new): new for each in chosen for new in judge.news(each)}.values())
    usable = [new for new in news if new.kind == "source"] or [
        new for new in news if new.kind == "function"
    ]
    if given:  # A string patch in a loop reads the source of each of its targets.
        dotted = f"{given.module}.{given.qualname}"
        usable = [new for new in usable if ".".join(new.path) == dotted] or usable
    is_one = len({new.path if new.kind == "source" else new.place for new in usable}) <= 1
    if len({homes[id(each)] for each in chosen}) > 1 and not (given and is_one):
        listed = "".join(f"\n    {name}" for name in sorted(set(names.values())))
        raise RewriteError(f"line {line} of {path} has several targets; give --target:{listed}")
    if not usable:
        raise RefusalError(f"the patch is no copy: {_INSTEAD[news[0].kind]}")
    if not is_one:
        listed = ", ".join(sorted({new.name or ".".join(new.path) for new in usable}))
        raise RewriteError(f"it installs one of {listed}: name it, as in TARGET FILE.py:NAME")
    return Site(project, chosen[0], usable, None if named else given)


def shown_path(project: Project, path: str, given: str) -> str:
    """A path as the audit's text or its JSON has it, as the project has it."""
    folder = os.path.expanduser(given if os.path.isdir(given) else os.path.dirname(given))
    spellings = os.path.relpath(os.path.expanduser(path), folder or "."), os.path.normpath(path)
    for spelling in (each.replace(os.sep, "/").replace("\\", "/") for each in spellings):
        if spelling in project.sources:
            return spelling
    ending = [each for each in project.sources if each.endswith(f"/{spellings[1]}")]
    if len(ending) != 1:
        raise RewriteError(f"{given} has {len(ending) or 'no'} file{'s' * bool(ending)} {path}")
    return ending[0]
