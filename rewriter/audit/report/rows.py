"""One row for each site and target, with all that any format says about it."""

from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks.context import Context, Judgement
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.lookup import Lookup, What
from rewriter.audit.checks.verdicts import Unavailable, Verdict
from rewriter.audit.reading.paths import Path, packages_of
from rewriter.audit.reading.places import Place
from rewriter.audit.report.site_kinds import SiteKind, kind_of
from rewriter.audit.report.target_names import target_name
from rewriter.audit.sites.site import Patch, Use
from rewriter.errors import DriftError
from rewriter.locate import ReleaseId
from rewriter.model import Target

# Of two ways to one site, one that is taken says more than one that is not. So here, unlike in
# `Verdict`, `holds` comes before `guarded`.
_LEAST_TELLING = (Verdict.HOLDS, Verdict.GUARDED, Verdict.UNAVAILABLE)
_VERDICTS_OF_A_PRESENT_TARGET = (
    Verdict.HOLDS,
    Verdict.SIGNATURE,
    Verdict.BLOCKED,
    Verdict.UNREACHED,
    Verdict.STALE_COPY,
)


@dataclass(frozen=True, eq=False)
class Row:
    """What costs time and only JSON shows is worked out when it is asked for."""

    judgement: Judgement
    context: Context
    library_path: Path
    naming: Lookup  # The release by which its target is named.
    target: str

    @property
    def place(self) -> Place:
        return self.judgement.site.place

    @property
    def is_patch(self) -> bool:
        return isinstance(self.judgement.site, Patch)

    @property
    def verdict(self) -> Verdict:
        return self.judgement.finding.verdict

    @property
    def reason(self) -> str:
        return self.judgement.reason()

    @property
    def cause(self) -> str | None:
        return self.judgement.finding.cause()

    @property
    def kind(self) -> SiteKind:
        return kind_of(self.judgement.site, self.judgement.finding, self.context)

    @property
    def missing_package(self) -> str:
        """The package for want of which it is `unavailable`, if any."""
        finding = self.judgement.finding
        return finding.missing_package if isinstance(finding, Unavailable) else ""

    @property
    def has_known_target(self) -> bool:
        """Whether source shows which package the target belongs to."""
        return bool(self._name.module)

    @property
    def release(self) -> ReleaseId | None:
        module = self._name.module
        if not module or self.verdict is Verdict.UNAVAILABLE:
            return None
        return self.context.releases.shelf.release(module)

    @property
    def baseline(self) -> ReleaseId | None:
        """That of the package which has the target, or else of the one that the project names."""
        releases, name = self.context.releases, self._name
        if baseline := releases.baseline(name.package):
            # Several distributions may share a namespace package.
            return releases.baseline_shelf.release(name.module) or baseline
        return next(filter(None, map(releases.baseline, packages_of(self.library_path))), None)

    @property
    def upstream_changed(self) -> bool | None:
        """Whether the target's code differs from the baseline's. None if source cannot tell."""
        if self.baseline is None:
            return None
        now = self.context.now.find(self.library_path)
        then = self.context.then.find(self.library_path)
        if now.is_there and then.is_there:
            try:
                return self.context.shared(Differences).pair.code_differs(now.name)
            except DriftError:  # A file that this Python cannot parse.
                return None
        answers = {found.what for found in (now, then) if not found.is_there}
        if answers == {What.GONE}:
            return now.is_there != then.is_there
        return None

    @property
    def _name(self) -> Target:
        return self.naming.find(self.library_path).name

    def as_json(self) -> dict[str, object]:
        release, baseline = self.release, self.baseline
        return {
            "path": self.place.file,
            "line": self.place.line,
            "target": self.target,
            "kind": self.kind.value,
            "verdict": self.verdict.value,
            "release": release.pin if release else None,
            "reason": self.reason,
            "baseline": baseline.pin if baseline else None,
            "cause": self.cause,
            "upstream_changed": self.upstream_changed,
        }


def rows_of(judgements: list[Judgement], context: Context) -> list[Row]:
    """The rows for the audited files, in the order of their places."""
    gravest: dict[tuple[Place, str], Row] = {}
    for row in _without_unmeant_pairs(list(_audited_rows(judgements, context))):
        # A statement whose target is open gets one row, whatever the ways to it.
        key = (row.place, "" if row.verdict is Verdict.UNKNOWN else row.target)
        gravest[key] = min(gravest.get(key, row), row, key=_gravity)
    return sorted(gravest.values(), key=lambda row: (row.place, row.target))


def _audited_rows(judgements: list[Judgement], context: Context) -> Iterator[Row]:
    audited = {member.source.path for member in context.project.members if member.is_audited}
    for judgement in judgements:
        site = judgement.site
        assert isinstance(site, Patch | Use)
        if site.place.file in audited:
            naming = _naming(site.path, context)
            yield Row(judgement, context, site.path, naming, target_name(site, site.path, naming))


def _naming(path: Path, context: Context) -> Lookup:
    """A name that is gone keeps the name that it had on the baseline."""
    is_gone = context.now.find(path).what is What.GONE
    if is_gone and context.has_baseline(path) and context.then.find(path).is_there:
        return context.then
    return context.now


def _without_unmeant_pairs(rows: list[Row]) -> Iterator[Row]:
    """Where source does not show which of several targets a statement has, keep those that exist.

    If a module is `a` or `b`, and a name is `x` or `y`, the author may mean only `a.x` and `b.y`.
    """
    holding = {row.place for row in rows if row.is_patch and row.verdict is Verdict.HOLDS}
    for row in rows:
        site = row.judgement.site
        is_one_of = isinstance(site, Patch) and site.is_one_of and row.place in holding
        if not is_one_of or row.verdict in _VERDICTS_OF_A_PRESENT_TARGET:
            yield row


def _gravity(row: Row) -> tuple[int, bool]:
    """The sort key, by which the gravest row comes first, and of equally grave ones a patch."""
    rank = row.verdict.rank
    if row.verdict in _LEAST_TELLING:
        rank = len(Verdict) + _LEAST_TELLING.index(row.verdict)
    return rank, not row.is_patch
