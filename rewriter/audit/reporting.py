"""From a project's patches to one row for each site and target, with what history adds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from rewriter.audit import copies
from rewriter.audit import values as v
from rewriter.audit.judging import BROKEN, VERDICTS, Judge, Judgement
from rewriter.audit.project import Progress
from rewriter.audit.recording import Patch
from rewriter.audit.shelf import Shelf
from rewriter.locate.python_version import unmet_python_requirement
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release

_UNSPELLED = (v.CALLED, v.INSTANCE, "__module__", "__class__")


class Row(NamedTuple):
    path: str
    line: int
    target: str
    kind: str
    verdict: str
    release: str | None
    reason: str
    missing_package: str  # The package that is not at hand, if that makes it "unavailable".


class _Site:
    """A patch that is judged, and what is learnt of it from earlier releases."""

    def __init__(
        self, patch: Patch, others: list[Patch], judgement: Judgement, judge: Judge
    ) -> None:
        self.patch, self.others, self.judgement = patch, others, judgement
        module = judge.resolver.find(patch.path).name.module
        self.release = (
            judge.shelf.release(module) if module and judgement.verdict != "unavailable" else None
        )
        self.is_broken = judgement.verdict in BROKEN
        self.held: Release | None = None
        self.broke: str = self.release.version if self.release else ""
        self.has_history = False
        texts = [new.text for new in judge.news(patch) if new.kind == "function"]
        may_be_copy = len(texts) == 1 and judgement.verdict == "holds" and not judgement.is_new
        self.text = texts[0] if may_be_copy else ""
        self.homes = [each.target for each in judge.originals(patch.path)[-1:] if self.text]
        self.likest: tuple[float, Release, copies.Body] | None = None
        self.is_copy = False

    def look_back(self, judge: Judge, release: Release) -> None:
        """At one release after another, from the newest down."""
        self.has_history = True
        if self.is_broken and not self.held:
            then = judge(self.patch._replace(guard=("true", 1)), self.others)
            if then and then.verdict == "holds" and not then.is_new:
                self.held = release
            elif then and then.verdict in BROKEN:
                self.broke = str(release.version)

    def compare(self, body: copies.Body, release: Release) -> None:
        likeness = copies.likeness(copies.body(self.text), body)
        if likeness > (self.likest[0] if self.likest else 0):
            self.likest = likeness, release, body

    def final(self, judge: Judge) -> Judgement:
        verdict, reason, _ = self.judgement
        if self.is_broken and self.has_history:
            said = f"it last held on {self.held}, and broke in {self.broke}"
            return Judgement(
                verdict, f"{reason}; {said if self.held else 'it held on no release in --history'}"
            )
        for original in judge.originals(self.patch.path)[-1:] if self.text else ():
            own, now = copies.body(self.text), copies.body(original.text)
            self.is_copy = bool(self.likest or copies.likeness(own, now))
            if (
                self.likest
                and self.likest[0] > copies.likeness(own, now)
                and (lost := copies.lost(own, self.likest[2], now))
            ):
                place = f"{original.source.name}:{original.line}"
                stale = Judgement(
                    "stale-copy", f"it is a copy from {self.likest[1]}, and {lost}: see {place}"
                )
                return judge.under_guard(self.patch, stale)
        return self.judgement


def rows(
    patches: list[Patch],
    shelf: Shelf,
    history: dict[str, list[Release]],
    earlier: Callable[[Release], Shelf],
    progress: Progress,
    complain: Callable[[str], None],
) -> list[Row]:
    """`earlier` gives the shelf with one release of the history in place of the one that it has."""
    judge, neighbours, sites = Judge(shelf), dict[tuple[str, v.Path], list[Patch]](), []
    judge.learn(progress(patches, len(patches), "Looking up targets"))
    for patch in patches:
        neighbours.setdefault((patch.file, patch.path[:-1]), []).append(patch)
    for patch in progress(patches, len(patches), "Judging patches"):
        others = neighbours[patch.file, patch.path[:-1]]
        if judgement := judge(patch, others):
            package = patch.path[0]
            if package.isidentifier() and (unmet := unmet_python_requirement(shelf, package)):
                judgement = Judgement("unavailable", unmet)
            sites.append(_Site(patch, others, judgement, judge))
    _look_back(list(_steps(sites, history)), earlier, progress, complain)
    holding = {site.patch[:2] for site in sites if site.judgement.verdict == "holds"}
    gravest: dict[tuple[str, int, str], Row] = {}
    for site in sites:
        verdict, reason, _ = site.final(judge)
        is_absent = verdict not in ("holds", "stale-copy", "signature")
        if site.patch.is_one_of and is_absent and site.patch[:2] in holding:
            continue  # Each module was paired with each name, and only some pairs are meant.
        named = target_of(site.patch, judge), _kind(site)
        release = site.release.pin if site.release else None
        missing = _missing_package(site.patch, judge) if verdict == "unavailable" else ""
        row = Row(site.patch.file, site.patch.line, *named, verdict, release, reason, missing)
        key = (row.path, row.line, "" if verdict == "unknown" else row.target)
        gravest[key] = min(gravest.get(key, row), row, key=_gravity)
    return sorted(gravest.values())


def _look_back(
    steps: list[tuple[Release, list[_Site]]],
    earlier: Callable[[Release], Shelf],
    progress: Progress,
    complain: Callable[[str], None],
) -> None:
    for release, concerned in progress(steps, len(steps), "Looking back"):
        due = [site for site in concerned if site.homes or (site.is_broken and not site.held)]
        homes = sorted({home for site in due for home in site.homes}, key=str)
        try:
            then = Judge(earlier(release), explains=False)
            bodies = copies.bodies(then.shelf, homes)
            for site in due:
                site.look_back(then, release)
                for home in site.homes:
                    site.compare(bodies[home], release)
        except UnavailableError as error:
            complain(f"skipped {release}: {error}")


def _missing_package(patch: Patch, judge: Judge) -> str:
    """The absent package of the patched object, or else of the source that a string patch edits."""
    edited = [new.path for new in judge.news(patch) if new.kind == "source"]
    for path in (patch.path[:-1], *edited):
        if package := judge.resolver.find(path).missing_package:
            return package
    return ""


def _gravity(row: Row) -> int:
    # Of two ways to one site, one that is taken says more than one that is not.
    order = (*VERDICTS[:5], "holds", "guarded", "unavailable")
    return order.index(row.verdict)


def _steps(
    sites: list[_Site], history: dict[str, list[Release]]
) -> Iterator[tuple[Release, list[_Site]]]:
    for name, releases in history.items():
        own = [site for site in sites if site.release and site.release.name == name]
        concerned = [site for site in own if site.is_broken or site.text]
        for judged in {site.release.version for site in concerned if site.release}:
            with suppress(InvalidVersion):
                releases = [
                    each for each in releases if each.version < Version(Version(judged).public)
                ]
        yield from ((each, concerned) for each in releases[::-1] if concerned)


def target_of(patch: Patch, judge: Judge) -> str:
    """As a `Transform` would name it, as far as the library has it."""
    path = patch.path[:-1] if patch.path[-1] == "[module]" else patch.path
    found = judge.resolver.find(path)
    if not found.name.module:
        return f"?.{path[-1]}"
    holder = judge.resolver.find(path[: max(found.depth - (not found.is_there), 1)])
    is_of_class = holder.kind == "class" or v.is_instance(path)
    start = found.name if found.is_there else (is_of_class and holder.home) or holder.name
    module, rest = start.module, () if found.is_there else path[holder.depth :]
    steps = [step for step in (start.spelled, *rest) if step and step not in _UNSPELLED]
    if not found.is_there and (holder.kind in ("module", "unavailable")):
        # Where the library cannot tell, a module's name has no capital letter.
        last = 2 if path[-1].startswith("[") else 1
        while len(steps) > last and steps[0][0] != "[" and steps[0].replace(v.WILD, "a").islower():
            module = f"{module}.{steps.pop(0)}"
    return f"{module}:{'.'.join(steps)}".replace(".[", "[").removesuffix(":")


def _kind(site: _Site) -> str:
    path, kinds = site.patch.path, {new.kind for new in site.patch.news}
    if path[-1].startswith("["):
        return "module" if path[-1] == "[module]" else "entry"
    if not path[0] or v.CALLED in path or v.INSTANCE in path:
        return "instance"
    named = {"source": "string", "class": "class", "wrapper": "wrapper", "function": "function"}
    kind = next((named[each] for each in named if each in kinds), "value")
    if kind in ("function", "wrapper") and site.judgement.is_new:
        return "new"
    return "copy" if site.is_copy else kind
