"""Runs every check on every site, and lets each site's guard decide what remains of a finding."""

from rewriter.audit import checks
from rewriter.audit.checks.catalogue import checks_of
from rewriter.audit.checks.context import Context, Judgement
from rewriter.audit.checks.last_held import with_past
from rewriter.audit.checks.listed_sites import is_listed, without_repeats
from rewriter.audit.checks.verdicts import Finding, Holds, NoSite, Verdict
from rewriter.audit.project import Progress
from rewriter.audit.reading.idiom_table import register_all
from rewriter.audit.sites.site import Site

register_all(checks)


def judge(context: Context, progress: Progress) -> list[Judgement]:
    """A judgement for each patch, and for each use in which a check has found something."""
    judgements = []
    uses = [use for use in context.sites.uses if context.has_baseline(use.path)]
    for use in progress(uses, len(uses), "Judging uses"):
        finding = gravest_finding(use, context)
        if finding is not None and (finding.verdict.needs_mending or finding.is_always_listed):
            judgements.append(Judgement(use, context.guards.applied(use, finding)))
    context.broken_uses = [each for each in judgements if each.finding.verdict.is_alarm]

    patches = context.sites.patches
    for patch in progress(patches, len(patches), "Judging patches"):
        finding = gravest_finding(patch, context) or Holds()
        if is_listed(patch, finding, context):
            judgements.append(Judgement(patch, context.guards.applied(patch, finding)))
    return with_past(without_repeats(judgements), context, gravest_finding, progress)


def gravest_finding(site: Site, context: Context) -> Finding | None:
    """What the checks find at a site if it runs, whatever its guard."""
    findings = []
    for run in checks_of(site):
        finding = run(site, context)
        if finding is None:
            continue
        leaves_nothing_to_check = (
            isinstance(finding, NoSite) or finding.verdict is Verdict.UNAVAILABLE
        )
        # The checks come in the order of their verdicts, so no later one has a graver alarm.
        if finding.verdict.is_alarm or leaves_nothing_to_check:
            return finding
        findings.append(finding)
    return min(findings, key=lambda finding: finding.verdict.rank, default=None)
