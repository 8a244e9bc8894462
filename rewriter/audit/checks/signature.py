"""Whether a replacement or an override takes the arguments that the library calls it with.

The evidence is the parameters that the original requires, and the calls in the library. With a
baseline, only what was right there and is wrong now is an alarm.
"""

import difflib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks import flaws
from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.flaws import Flaw, Way
from rewriter.audit.checks.library_callers import judged_callers, old_callers
from rewriter.audit.checks.pairing import Pairing, pairing_of
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.sites.site import Form, Override, Patch, Replacement
from rewriter.changes.change import ParameterChange, Renaming
from rewriter.locate.objects.argument_fit import Callee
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
    if not context.shared(judged_callers).is_known_to_bases(override):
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
        then = pairing_of(site, replacement, context.shared(old_callers), context)
    if then is None or (then.original is None and now.original and isinstance(site, Patch)):
        certain = [flaw for flaw in now.flaws if not flaw.is_conditional]
        if not certain or not now.is_conclusive:
            return None
        return Mismatch(now.stand_in.name, certain[0], now.target, now.upstream)
    return _compared(now, then, context)


def _compared(now: Pairing, then: Pairing, context: Context) -> Mismatch | None:
    """The first flaw that the release has brought, or else one that the baseline has too."""
    change = None
    if now.original and then.original:
        change = context.shared(Differences).pair.parameters(now.target)
    name = now.stand_in.name
    if flaw := next(_new_flaws(now, then, change), None):
        return Mismatch(name, flaw, now.target, now.upstream, change, is_new=True)
    certain = [flaw for flaw in now.flaws if not flaw.is_conditional]
    if certain and now.is_conclusive:
        return OldMismatch(name, certain[0], now.target, now.upstream)
    return None


def _new_flaws(now: Pairing, then: Pairing, change: ParameterChange | None) -> Iterator[Flaw]:
    old_names = {name for flaw in then.flaws for name in flaw.names} if now.flaws else set()
    gained = now.keywords - then.keywords
    for flaw in now.flaws:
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
    yield from _swallowed(now, then, change)
    yield from _mistaken(now, then)


def _mistaken(now: Pairing, then: Pairing) -> Iterator[Flaw]:
    # A wrapper may hand its arguments on by position, and never look at them.
    if now.original is None or then.original is None or now.stand_in.is_wrapper:
        return
    for caller in now.calls:
        if flaw := flaws.mistaken_at(caller, now.own, now.original, then.original):
            yield flaw


def _swallowed(now: Pairing, then: Pairing, change: ParameterChange | None) -> Iterator[Flaw]:
    """The arguments that have a new name, under which they vanish in the project's `**kwargs`."""
    orphans = now.own.keywords - now.keywords
    if not orphans or not now.own.has(inspect.Parameter.VAR_KEYWORD):
        return
    for renaming in _renamings(now, then, change):
        if renaming.old not in orphans or renaming.new in now.own.keywords:
            continue
        if now.stand_in.confuses(renaming.old, renaming.new):
            for caller in now.calls:
                names = now.keywords_at(caller)
                if renaming.new in names and renaming.old not in names:
                    yield Flaw(Way.SWALLOWS, (renaming.new,), caller, instead=renaming.old)


def _renamings(now: Pairing, then: Pairing, change: ParameterChange | None) -> Iterator[Renaming]:
    """The keywords that have taken another's place, in the original or in its calls."""
    if change is not None:
        yield from change.renamed
    if now.original and then.original:
        yield from _exchanged(_names(then.original), _names(now.original))
    before = {caller.within: caller for caller in then.calls}
    for caller in now.calls:
        if caller.within in before:
            yield from _exchanged(before[caller.within].passed.keywords, caller.passed.keywords)


def _exchanged(before: tuple[str, ...], after: tuple[str, ...]) -> Iterator[Renaming]:
    """Each single name that stands where a single other one stood."""
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation == "replace" and old_end - old_start == new_end - new_start == 1:
            old, new = before[old_start], after[new_start]
            if old not in after and new not in before:
                yield Renaming(old, new)


def _names(callee: Callee) -> tuple[str, ...]:
    return tuple(each.name for each in callee.parameters if each.name in callee.keywords)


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
