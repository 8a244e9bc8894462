"""Whether a replacement or an override takes the arguments that the library calls it with.

The evidence is the parameters that the original requires, and the calls in the library. With a
baseline, only what was right there and is wrong now is an alarm.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks import flaws
from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.flaws import Flaw, Way
from rewriter.audit.checks.library_callers import judged_callers, old_callers
from rewriter.audit.checks.pairing import Pairing, pairing_of
from rewriter.audit.checks.renamed_keywords import swallowed_keywords
from rewriter.audit.checks.unedited_sites import unedited
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.sites.site import Form, Override, Patch, Replacement
from rewriter.changes.change import ParameterChange, last_part
from rewriter.locate.callers.method_reads import Method
from rewriter.model import Target


@dataclass(frozen=True)
class Mismatch(Finding):
    verdict = Verdict.SIGNATURE
    name: str  # The project's function.
    flaw: Flaw
    target: Target
    upstream: str  # The original's parameters and place. Empty if the library only calls the name.
    change: ParameterChange | None = None  # Of the original, since the baseline.
    is_new: bool = False  # The baseline shows that it was right once.

    def reason(self) -> str:
        problem = f"{self.name} {_worded(self.flaw)}"
        return f"{problem}; upstream has {self.upstream}" if self.upstream else problem

    def cause(self) -> str | None:
        if self.change is not None:
            return self.change.cause
        return f"{self.target} is now called with other arguments" if self.is_new else None


@dataclass(frozen=True)
class OldMismatch(Mismatch):
    """The project is known to work on the baseline, so that call may never be made."""

    verdict = Verdict.UNKNOWN

    def reason(self) -> str:
        return f"{super().reason()}; but that was so on the baseline too"


@check(Patch, Verdict.SIGNATURE)
def replacement_fits(patch: Patch, context: Context) -> Finding | None:
    if patch.form is not Form.SET:
        return None
    old = context.shared(old_callers) if context.has_baseline(patch.path) else None
    findings = []
    for alternative in context.guards.alternatives(patch):
        ran_before = old is not None and old.may_run(patch.guard) and old.may_run(alternative.when)
        finding = _mismatch(patch, alternative.replacement, ran_before, context)
        if finding is None:  # Source does not show which of them is installed.
            return None
        findings.append(finding)
    return max(findings, key=lambda finding: finding.verdict.rank, default=None)


@check(Override, Verdict.SIGNATURE)
def override_fits(override: Override, context: Context) -> Finding | None:
    if not context.shared(judged_callers).is_known_to_class(override, str(override.path[-1])):
        return None
    if not context.shared(old_callers).may_run(override.guard):
        return None
    return _mismatch(override, override.function, True, context)


def _mismatch(
    site: Patch | Override, replacement: Replacement, ran_before: bool, context: Context
) -> Mismatch | None:
    """`ran_before` tells whether there is a baseline, on which this replacement is installed."""
    now = pairing_of(site, replacement, context.shared(judged_callers), context)
    if now is None or now.surely_fits:
        return None
    then = None
    if ran_before:
        then = pairing_of(
            site, unedited(replacement, context), context.shared(old_callers), context
        )
    if then is None or (then.original is None and now.original and isinstance(site, Patch)):
        certain = [flaw for flaw in now.flaws if not flaw.is_conditional]
        if not certain or not now.is_conclusive:
            return None
        return Mismatch(now.stand_in.name, certain[0], now.target, now.upstream)
    if isinstance(site, Override) and _only_shares_its_name(now, then, context):
        return None
    return _compared(now, then, context)


def _only_shares_its_name(now: Pairing, then: Pairing, context: Context) -> bool:
    """Whether a base has gained a method of the same name, which none of its older methods calls.

    Then the project's method still does its own job, and only the new feature is out of reach.
    """
    if now.original is None or then.original is not None or then.stock_calls:
        return False
    for call in now.calls:
        around = now.callers.graph.function_around(call)
        is_inherited = isinstance(around, Method) and around.cls == call.own_class
        inherited = (*now.site.path[:-1], last_part(call.within))
        if is_inherited and context.then.find(inherited).is_there:
            return False
    return True


def _compared(now: Pairing, then: Pairing, context: Context) -> Mismatch | None:
    """The first flaw that the release has brought, or else one that the baseline has too."""
    change = None
    if now.original and then.original:
        change = context.shared(Differences).pair.parameters(now.target)
    name = now.stand_in.name
    if flaw := next(_new_flaws(now, then, change, context), None):
        return Mismatch(name, flaw, now.target, now.upstream, change, is_new=True)
    certain = [flaw for flaw in now.flaws if not flaw.is_conditional]
    if certain and now.is_conclusive:
        return OldMismatch(name, certain[0], now.target, now.upstream)
    return None


def _new_flaws(
    now: Pairing, then: Pairing, change: ParameterChange | None, context: Context
) -> Iterator[Flaw]:
    old_names = {name for flaw in then.flaws for name in flaw.names} if now.flaws else set()
    gained = now.keywords - then.keywords
    for flaw in now.flaws:
        if _failed_before(flaw, then):
            continue
        # Weaker evidence counts only where the original's parameters have changed with it.
        is_weak = flaw.is_conditional or (flaw.caller is not None and not flaw.caller.is_sure)
        if is_weak and flaw.way is Way.LACKS:
            old_or_unproved = old_names | (set(flaw.names) - gained)
        elif is_weak and change is None:
            continue
        else:
            old_or_unproved = old_names
        if new := flaws.without_names(flaw, old_or_unproved):
            yield new
    yield from swallowed_keywords(now, then, context.shared(Differences).pair)
    yield from _mistaken(now, then)
    yield from _captured(now, then)


def _failed_before(flaw: Flaw, then: Pairing) -> bool:
    """Whether each call in the same function raised on the baseline too. The project worked there,
    so nothing leads to those calls.
    """
    if any(each.caller is None for each in then.flaws):
        return True  # It could take no call at all.
    if flaw.caller is None:
        return False
    failing = {each.caller for each in then.flaws if not each.is_conditional}
    calls = [call for call in then.calls if call.within == flaw.caller.within]
    return bool(calls) and failing.issuperset(calls)


def _mistaken(now: Pairing, then: Pairing) -> Iterator[Flaw]:
    # A wrapper may hand its arguments on by position, and never look at them.
    if now.original is None or then.original is None or now.stand_in.is_wrapper:
        return
    for caller in now.calls:
        if flaw := flaws.mistaken_at(caller, now.own, now.original, then.original):
            yield flaw


def _captured(now: Pairing, then: Pairing) -> Iterator[Flaw]:
    if now.original is None or then.original is None:
        return
    count = len(then.original.positional)
    if min(len(now.own.positional), len(now.original.positional)) <= count:
        return  # A quick test, which spares the search for calls.
    for caller in now.calls:
        flaw = flaws.captured_at(caller, now.own, now.original, then.original)
        if flaw and caller.is_sure and now.stand_in.uses_otherwise(flaw.instead, flaw.names[0]):
            was_passed = any(call.passed.positional > count for call in then.calls)
            if not was_passed and not now.callers.is_cut_off(caller, now.site):
                yield flaw


def _worded(flaw: Flaw) -> str:
    names = " and ".join(f"`{name}`" if name.isidentifier() else name for name in flaw.names)
    if flaw.caller is None:
        if flaw.way is Way.LACKS:
            return f"lacks {names}, which the original requires"
        return f"requires {names}, which no caller passes"
    place = flaw.caller.place
    match flaw.way:
        case Way.LACKS:
            return f"lacks {names}, which {place} passes"
        case Way.REQUIRES:
            return f"cannot take the call at {place}, which has nothing for {names}"
        case Way.CLASHES:
            return f"cannot take the call at {place}, which gives {names} two values"
        case Way.MISTAKES:
            return f"takes {names}, which {place} passes by position, for `{flaw.instead}`"
        case Way.SWALLOWS:
            return f"gets no `{flaw.instead}`, since {place} now passes that as {names}"
        case Way.OVERLOOKS:
            return f"looks for `{flaw.instead}` in its keywords, but {place} now passes {names}"
