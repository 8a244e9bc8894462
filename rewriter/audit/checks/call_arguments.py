"""Check: the arguments with which the project calls a library no longer bind."""

from dataclasses import asdict, dataclass

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.own_supply import is_supplied
from rewriter.audit.checks.unedited_sites import first_finding
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.sites.site import Call
from rewriter.changes.change import BrokenCall
from rewriter.errors import DriftError
from rewriter.locate.objects.argument_fit import Passed
from rewriter.locate.objects.things import AClass


@dataclass(frozen=True)
class CallRefused(Finding):
    verdict = Verdict.SIGNATURE
    broken: BrokenCall

    def reason(self) -> str:
        return str(self.broken)

    def cause(self) -> str:
        return self.broken.cause


@check(Call, Verdict.SIGNATURE)
def call_does_not_bind(site: Call, context: Context) -> CallRefused | None:
    question = ("call", site.path, context.then.spelled(site.path), site.arguments)
    broken = context.answers.to(question, lambda: _broken_call(site, context))
    broken = broken or _still_broken(site, context)
    if broken is None or is_supplied(site, context) or _may_take_fields(site, context):
        return None
    return CallRefused(broken)


def _may_take_fields(site: Call, context: Context) -> bool:
    """Whether a base may write an `__init__` from the annotations of the project's class."""
    if not site.has_fields:
        return False
    bases = context.now.thing(site.path)
    return not isinstance(bases, AClass) or context.now.surface.classes.may_change_heirs(bases)


def _still_broken(site: Call, context: Context) -> BrokenCall | None:
    """For a call to which a mend has added arguments, so that the baseline refuses it too."""
    first = first_finding(site, context)
    called = context.now.thing(site.path) if first else None
    if not isinstance(first, CallRefused) or called is None:
        return None
    fit = context.now.surface.callees.fit(called, Passed(**asdict(site.arguments)))
    return BrokenCall(fit.misfit, first.broken.change) if fit and fit.misfit else None


def _broken_call(site: Call, context: Context) -> BrokenCall | None:
    after = context.now.thing(site.path)
    passed = Passed(**asdict(site.arguments))
    try:
        # Most calls still bind, and then the baseline need not be read at all.
        if after is None or not context.now.surface.callees.surely_refuses(after, passed):
            return None
        before = context.then.thing(site.path)
        if before is None:
            return None
        return context.shared(Differences).pair.broken_call(before, after, passed)
    except DriftError:
        return None
