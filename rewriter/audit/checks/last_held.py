"""On which release of `--history` a broken site last held, and so whose changelog to read."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rewriter.audit.checks.context import Context, Judgement, Past
from rewriter.audit.checks.fixed_releases import FixedReleases
from rewriter.audit.checks.look_back import precedes
from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.project import Progress
from rewriter.audit.sites.site import Patch, Site, Use
from rewriter.locate import ReleaseId
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release

Judge = Callable[[Site, Context], Finding | None]


@dataclass
class _Search:
    """One broken site, on its way back through the releases."""

    position: int  # Of its judgement.
    site: Patch | Use
    baseline: ReleaseId | None
    needs_baseline: bool  # Its alarm says that it worked on the baseline, so the search ends there.
    broke_in: ReleaseId
    held_on: ReleaseId | None = None


def with_past(
    judgements: list[Judgement], context: Context, judge: Judge, progress: Progress
) -> list[Judgement]:
    """The judgements, with the `past` of each broken site in a release that has a history."""
    dated = list(judgements)
    for judged, searches in _searches(judgements, context).items():
        history = context.releases.history(judged.name)
        if not history:
            continue
        for release in progress(history, len(history), "Looking back"):
            try:
                _try_on(release, searches, context, judge)
            except UnavailableError as error:
                context.releases.remark(f"skipped {release}: {error}")
        for search in searches:
            held_on = search.held_on or (search.baseline if search.needs_baseline else None)
            past = Past(held_on, search.broke_in)
            dated[search.position] = replace(judgements[search.position], past=past)
    return dated


def _searches(judgements: list[Judgement], context: Context) -> dict[ReleaseId, list[_Search]]:
    by_release: dict[ReleaseId, list[_Search]] = {}
    for position, judgement in enumerate(judgements):
        site, verdict = judgement.site, judgement.finding.verdict
        # A blocked patch names the use that stops it, and that has a past of its own.
        if not verdict.is_alarm or verdict is Verdict.BLOCKED:
            continue
        assert isinstance(site, Patch | Use)
        name = context.now.find(site.path).name
        if judged := context.now.shelf.release(name.module) if name.module else None:
            baseline = context.releases.baseline(name.package)
            needs_baseline = isinstance(site, Use) or verdict is Verdict.UNREACHED
            search = _Search(position, site, baseline, needs_baseline, broke_in=judged)
            by_release.setdefault(judged, []).append(search)
    return by_release


def _try_on(release: Release, searches: list[_Search], context: Context, judge: Judge) -> None:
    baseline = searches[0].baseline
    is_after_baseline = baseline is not None and not precedes(release, baseline, or_equals=True)
    due = [
        search
        for search in searches
        if search.held_on is None and (is_after_baseline or not search.needs_baseline)
    ]
    if not due:
        return
    shelf = context.releases.shelf_with(release)
    releases = FixedReleases(shelf, context.releases if is_after_baseline else None)
    earlier = Context(context.project, context.sites, releases)
    release_id = ReleaseId(release.name, str(release.version))
    for search in due:
        verdict = _verdict_on(search.site, earlier, judge)
        if verdict.is_alarm:
            search.broke_in = release_id
        elif verdict in (Verdict.HOLDS, Verdict.STALE_COPY):
            search.held_on = release_id


def _verdict_on(site: Patch | Use, earlier: Context, judge: Judge) -> Verdict:
    found = earlier.now.find(site.path)
    # The checks would search the whole release for where the name went, which nobody asks here.
    if found.what is What.GONE:
        return Verdict.TARGET_MISSING
    finding = judge(site, earlier)
    if finding is not None and finding.verdict is not Verdict.HOLDS:
        return finding.verdict
    return Verdict.HOLDS if found.is_there else Verdict.UNKNOWN
