"""Keywords that a release has renamed, and that now vanish in a replacement's `**kwargs`.

def forward(self, x, past=None, **kwargs):    # The library now calls `forward(x, cache=...)`.
    if past is not None:                      # No error is raised, and this is never true.

The same goes for one that reads `kwargs.get("past")`.
"""

import difflib
import inspect
from collections.abc import Iterator

from rewriter.audit.checks.flaws import Flaw, Way
from rewriter.audit.checks.pairing import Pairing
from rewriter.audit.sites.site import OwnFunction
from rewriter.changes.change import Renaming
from rewriter.changes.release_pair import ReleasePair
from rewriter.locate.callers.caller import Caller
from rewriter.locate.objects.argument_fit import Callee

_STARS = inspect.Parameter.VAR_KEYWORD


def swallowed_keywords(now: Pairing, then: Pairing, pair: ReleasePair) -> Iterator[Flaw]:
    """The calls that pass under a new name what the project's function expects under the old."""
    orphans = (now.own.keywords | now.stand_in.keys) - now.keywords
    for renaming in _renamings(orphans, now, then, pair) if orphans else ():
        old, new = renaming.old, renaming.new
        if old not in orphans or new in now.own.keywords or not now.stand_in.confuses(old, new):
            continue
        way = Way.SWALLOWS if old in now.own.keywords else Way.OVERLOOKS
        # An argument that came by position, or not at all, never was among its keywords.
        if way is Way.OVERLOOKS and not any(then.may_pass(call, old) for call in then.calls):
            continue
        for caller in now.stock_calls:
            is_made = caller in now.calls or _is_deprived_too(caller, new, now, pair)
            if is_made and old not in caller.passed.keywords and now.may_pass(caller, new):
                yield Flaw(way, (new,), caller, instead=old)


def _is_deprived_too(caller: Caller, new: str, now: Pairing, pair: ReleasePair) -> bool:
    """Whether the project's replacement of a caller waits for the same argument in vain.

    Then it is no help that the two replacements agree on the old name.
    """
    functions = now.callers.replacements(caller.within)
    change = pair.parameters(caller.within) if functions else None
    old_names = {each.old for each in change.renamed if each.new == new} if change else set()
    for function in functions:
        rows = function.parameters if isinstance(function, OwnFunction) else None
        names = {name for name, _, _ in rows or ()}
        if new not in names and old_names & names:
            return True
    return False


def _renamings(
    orphans: set[str], now: Pairing, then: Pairing, pair: ReleasePair
) -> Iterator[Renaming]:
    """The keywords that have taken another's place, in the original or in its calls."""
    if now.original and then.original:
        change = pair.parameters(now.target)
        yield from change.renamed if change else ()
        yield from _exchanged(_names(then.original), _names(now.original))
    if not any(_may_have_left_calls(name, now, then) for name in orphans) or not now.calls:
        return
    before = {caller.within: caller for caller in then.calls}
    for caller in now.calls:
        if caller.within in before:
            yield from _exchanged(before[caller.within].passed.keywords, caller.passed.keywords)


def _may_have_left_calls(name: str, now: Pairing, then: Pairing) -> bool:
    """A quick test, which spares the search for calls in both releases."""
    if then.original is not None:
        if name in then.original.handled:
            return True
        if not then.original.has(_STARS) or name in then.original.keywords:
            return False  # The original's parameters tell what became of it.
    if then.target.key or not then.target.container:  # Only a method has a class to look at.
        return True
    keyword = f"{name}="
    was_passed = then.callers.is_known_to_class(then.site, keyword)
    return was_passed and not now.callers.is_known_to_class(now.site, keyword)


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
