"""Whether a replacement or an override is a copy of a function that upstream has changed since."""

import difflib
import functools
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.function_body import Body, bodies_in, body_of
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.sites.site import Override, OwnFunction, Patch, Site
from rewriter.changes.change import CodeChange
from rewriter.locate import Definition, Function, ReleaseId
from rewriter.model import Target
from rewriter.releases.limits import UnavailableError
from rewriter.wording import counted

_LINES_OF_CONTEXT = 1


@dataclass(frozen=True)
class EarlierVersion:
    """A function as one release had it."""

    release: ReleaseId
    body: Body


@dataclass(frozen=True)
class StaleCopy(Finding):
    verdict = Verdict.STALE_COPY
    copied: EarlierVersion
    original: Definition  # In the judged release.
    gained: tuple[str, ...]  # Upstream's new statements that the copy lacks.
    dropped: tuple[str, ...]  # The copy's statements that upstream no longer has.

    def reason(self) -> str:
        first, *others = self.gained or self.dropped
        change = (
            f"it lacks upstream's `{first}`" if self.gained else f"upstream has dropped `{first}`"
        )
        if others:
            change += f" and {counted(len(others), 'more line')}"
        place = f"{self.original.source.name}:{self.original.line}"
        return f"it is a copy from {self.copied.release}, and {change}: see {place}"

    def cause(self) -> str:
        return CodeChange(self.original.target).cause

    def details(self) -> list[str]:
        """Upstream's whole change, as a diff of the statements."""
        before, after = self.copied.body.lines, body_of(self.original.text).lines
        _old_file, _new_file, *diff = difflib.unified_diff(before, after, n=_LINES_OF_CONTEXT)
        hunks = ["..." if line.startswith("@@") else line for line in diff[1:]]
        return [f"upstream's change since {self.copied.release}:", *hunks]


@dataclass(frozen=True)
class _Candidate:
    """A function of the project's that stands in for one of the library's, without calling it."""

    function: OwnFunction
    original: Function  # In the judged release.
    in_baseline: Function | None


@check(Patch, Verdict.STALE_COPY)
def check_replacement(patch: Patch, context: Context) -> Finding | None:
    return _staleness(patch, context)


@check(Override, Verdict.STALE_COPY)
def check_override(override: Override, context: Context) -> Finding | None:
    return _staleness(override, context)


def is_copy(patch: Patch, context: Context) -> bool:
    """Whether a patch installs a copy of its target, as any release that is given has that."""
    originals = context.now.originals(patch.path)[-1:]
    if context.has_baseline(patch.path):
        originals += context.then.originals(patch.path)[-1:]
    bodies = [body_of(original.text) for original in originals]
    if candidate := _candidate(patch, context):
        bodies += [version.body for version in context.shared(_History).of(candidate.original)]
    return any(
        body_of(context.text_of(each.replacement)).likeness_to(body)
        for each in patch.alternatives
        if isinstance(each.replacement, OwnFunction)
        for body in bodies
    )


def _staleness(site: Patch | Override, context: Context) -> StaleCopy | None:
    candidate = _candidate(site, context)
    versions = _earlier_versions(candidate, context) if candidate else []
    if candidate is None or not versions:
        return None
    own, now = body_of(context.text_of(candidate.function)), body_of(candidate.original.text)
    copied = max(
        versions, key=lambda version: own.likeness_to(version.body)
    )  # The newest of equals.
    if own.likeness_to(copied.body) <= own.likeness_to(now):
        return None
    has, had, is_upstream = (set(body.statements) for body in (own, copied.body, now))
    gained = tuple(each for each in now.statements if each not in has and each not in had)
    dropped = tuple(
        each for each in copied.body.statements if each in has and each not in is_upstream
    )
    return StaleCopy(copied, candidate.original, gained, dropped) if gained or dropped else None


def possible_copy(site: Site, context: Context) -> OwnFunction | None:
    """The one function that a site puts in the place of a library's, and that does not call it."""
    if not isinstance(site, Patch | Override):
        return None
    functions = [site.function] if isinstance(site, Override) else _installed(site, context)
    own = [function for function in functions if not function.is_wrapper]
    return own[0] if len(own) == 1 else None


def _candidate(site: Site, context: Context) -> _Candidate | None:
    function = possible_copy(site, context)
    if function is None or not isinstance(site, Patch | Override):
        return None
    originals = context.now.functions(context.now.find(site.path))
    if not originals:
        return None
    has_baseline = context.has_baseline(site.path)
    before = context.then.functions(context.then.find(site.path)) if has_baseline else []
    candidate = _Candidate(function, originals[-1], before[-1] if before else None)
    # Like any use, an override is listed only for what has changed since the baseline.
    return None if isinstance(site, Override) and not _has_changed(candidate) else candidate


def _installed(patch: Patch, context: Context) -> list[OwnFunction]:
    replacements = (each.replacement for each in context.guards.alternatives(patch))
    return list(dict.fromkeys(each for each in replacements if isinstance(each, OwnFunction)))


def _has_changed(candidate: _Candidate) -> bool:
    """Whether the original has other statements than on the baseline."""
    if candidate.in_baseline is None:
        return False
    before, after = candidate.in_baseline.text, candidate.original.text
    return before != after and body_of(before) != body_of(after)


def _earlier_versions(candidate: _Candidate, context: Context) -> list[EarlierVersion]:
    """The original on the baseline and in `--history`, the newest first."""
    versions = list(context.shared(_History).of(candidate.original))
    before = candidate.in_baseline
    baseline = context.then.shelf.release(before.source.module) if before else None
    if before and baseline and _has_changed(candidate):
        versions.insert(0, EarlierVersion(baseline, body_of(before.text)))
    with suppress(InvalidVersion):  # An installed baseline may have any version.
        return sorted(versions, key=lambda each: Version(each.release.version), reverse=True)
    return versions


class _History:
    """The originals in the releases of `--history`. It opens each release once, for all of them."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._versions = functools.cache(self._read)

    def of(self, original: Function) -> list[EarlierVersion]:
        """Each version that a function had, with the last release in a row that had it."""
        judged = self._context.now.shelf.release(original.source.module)
        return self._versions(judged).get(original.target, []) if judged else []

    def _read(self, judged: ReleaseId) -> dict[Target, list[EarlierVersion]]:
        releases = self._context.releases
        history = releases.history(judged.name)
        targets = self._targets_in(judged) if history else []
        versions: dict[Target, list[EarlierVersion]] = {target: [] for target in targets}
        for release in history if targets else []:
            try:
                bodies = bodies_in(releases.shelf_with(release), targets)
            except UnavailableError as error:
                releases.remark(f"skipped {release}: {error}")
                continue
            for known, body in zip(versions.values(), bodies, strict=True):
                if not known or known[-1].body != body:
                    known.append(
                        EarlierVersion(ReleaseId(release.name, str(release.version)), body)
                    )
        return versions

    def _targets_in(self, judged: ReleaseId) -> list[Target]:
        context = self._context
        sites = [*context.sites.patches, *context.sites.uses]
        candidates = filter(None, (_candidate(site, context) for site in sites))
        targets = {candidate.original.target for candidate in candidates}
        own = (each for each in targets if context.now.shelf.release(each.module) == judged)
        return sorted(own, key=str)
