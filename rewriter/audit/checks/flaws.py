"""The ways in which a function fails to take the arguments that are meant for another.

Throughout, `original` is the library's function, and `own` what the project puts in its place.
Neither has the parameter that gets the instance.
"""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from rewriter.locate.callers.caller import Caller, Likelihood, Unpacked
from rewriter.locate.objects.argument_fit import Callee, Fault, Passed, misfit_of
from rewriter.locate.parameters import Parameter

_STAR = inspect.Parameter.VAR_POSITIONAL
_STARS = inspect.Parameter.VAR_KEYWORD


class Way(Enum):
    LACKS = "it has no place for an argument"
    REQUIRES = "a parameter of its own gets no argument, and has no default"
    CLASHES = "a parameter gets an argument by position, and another by keyword"
    # These three raise no `TypeError`.
    MISTAKES = "an argument lands in a parameter that is meant for another"
    SWALLOWS = "an argument lands in `**kwargs`, and the parameter for it keeps its default"
    OVERLOOKS = "an argument lands in `**kwargs`, where it is looked for under another name"


@dataclass(frozen=True)
class Flaw:
    way: Way
    names: tuple[str, ...]  # The arguments or parameters at fault.
    caller: Caller | None = None  # None if the original's parameters show it for every call.
    instead: str = ""  # For the last three ways: the project's parameter or key.
    is_conditional: bool = False  # The caller passes it only under an `if`.


def takes_all_calls(own: Callee, original: Callee) -> bool:
    """Whether each call of the original surely fits, so that its callers need not be sought."""
    if any(original.has(star) and not own.has(star) for star in (_STAR, _STARS)):
        return False
    if not own.has(_STARS) and not original.keywords | original.handled <= own.keywords:
        return False
    if not own.has(_STAR) and len(own.positional) < len(original.positional):
        return False
    pairs = zip(own.positional, original.positional, strict=False)
    if any(mine.name != theirs.name for mine, theirs in pairs):
        return False
    return {each.name for each in _required(own)} <= {each.name for each in _required(original)}


def lacked_requirements(own: Callee, original: Callee) -> Flaw | None:
    """What the original requires and `own` cannot take, whether by position or by keyword."""
    required = _required(original)
    places = sum(each in original.positional for each in required)
    least = sum(each.kind == inspect.Parameter.POSITIONAL_ONLY for each in required)
    flaws = []
    for count in range(places, least - 1, -1):
        keywords = tuple(each.name for each in required[count:])
        lacked = _lacked(own, original, Passed(count, keywords))
        if not lacked:
            return None
        flaws.append(Flaw(Way.LACKS, lacked))
    return flaws[0]


def surplus_requirements(own: Callee, original: Callee) -> Flaw | None:
    """What `own` requires and no call of the original can have."""
    if original.has(_STAR) or original.has(_STARS):
        return None
    in_reach = own.positional[: len(original.positional)]
    known = original.keywords | original.handled
    names = [each.name for each in _required(own) if each not in in_reach]
    surplus = tuple(name for name in names if name not in known)
    return Flaw(Way.REQUIRES, surplus) if surplus else None


def flaws_at(
    caller: Caller, unpacked: list[Unpacked], own: Callee, original: Callee | None
) -> Iterator[Flaw]:
    """Why one call would raise `TypeError`. `unpacked` is what arrives through its `**`."""
    passed: Passed = caller.passed
    if lacked := _lacked(own, original, passed):
        yield Flaw(Way.LACKS, lacked, caller)
    elif misfit := misfit_of(own, passed):
        way = Way.CLASHES if misfit.fault is Fault.TWICE else Way.REQUIRES
        yield Flaw(way, misfit.names, caller)
    if own.has(_STARS):
        return
    for likelihood in (Likelihood.ALWAYS, Likelihood.SOMETIMES):
        names = (each.name for each in unpacked if each.likelihood is likelihood)
        lacked = tuple(name for name in dict.fromkeys(names) if name not in own.keywords)
        # A key that the original could not take is taken out in a way that was not followed.
        if original is not None and not original.has(_STARS):
            lacked = tuple(name for name in lacked if name in original.keywords)
        if lacked:
            is_conditional = likelihood is Likelihood.SOMETIMES
            yield Flaw(Way.LACKS, lacked, caller, is_conditional=is_conditional)


def mistaken_at(caller: Caller, own: Callee, original: Callee, before: Callee) -> Flaw | None:
    """An argument whose position has changed since `before`, while `own` has the old order."""
    now_names = [each.name for each in original.positional]
    own_names = [each.name for each in own.positional]
    old_names = [each.name for each in before.positional]
    places = zip(now_names[: caller.passed.positional], own_names, old_names, strict=False)
    for name, own_name, old_name in places:
        # If both names are gone from the other side, the parameter was merely renamed.
        has_moved = own_name in original.keywords or name in own.keywords
        if name != own_name == old_name and has_moved:
            return Flaw(Way.MISTAKES, (name,), caller, instead=own_name)
    return None


def captured_at(caller: Caller, own: Callee, original: Callee, before: Callee) -> Flaw | None:
    """A new argument that lands in a parameter which `own` has added after those of `before`."""
    if before.has(_STAR):
        return None
    places = list(zip(original.positional, own.positional, strict=False))
    for theirs, mine in places[len(before.positional) : caller.passed.positional]:
        if theirs.name != mine.name and mine.default is not None:
            return Flaw(Way.MISTAKES, (theirs.name,), caller, instead=mine.name)
    return None


def fits(callee: Callee, passed: Passed) -> bool:
    return misfit_of(callee, passed) is None


def without_names(flaw: Flaw, names: set[str]) -> Flaw | None:
    """What is left of a flaw without some of its names."""
    left = tuple(name for name in flaw.names if name not in names)
    return replace(flaw, names=left) if left else None


def _required(callee: Callee) -> list[Parameter]:
    named = (each for each in callee.parameters if each.kind not in (_STAR, _STARS))
    return [each for each in named if each.default is None and each.name not in callee.handled]


def _lacked(own: Callee, original: Callee | None, passed: Passed) -> tuple[str, ...]:
    """The arguments of a call that `own` has no place for, by their names in the original."""
    known = [each.name for each in original.positional] if original else []
    numbered = [f"argument {index + 1}" for index in range(len(known), passed.positional)]
    given = [*known, *numbered][: passed.positional]
    surplus = [] if own.has(_STAR) else given[len(own.positional) :]
    # Where upstream has put one in the middle, that is the one to name.
    own_names = {each.name for each in own.parameters}
    unknown = [name for name in given if name not in own_names]
    if surplus and len(unknown) == len(surplus):
        surplus = unknown
    keywords = [] if own.has(_STARS) else passed.keywords
    return (*surplus, *(name for name in keywords if name not in own.keywords))
