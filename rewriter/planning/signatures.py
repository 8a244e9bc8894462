"""Whether one function can take every call that another takes."""

import inspect
import sys
from collections.abc import Collection, Iterator
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any

from rewriter.model import held_objects

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}

# What is wrong, and the parameters that it is about.
_Difference = tuple[str, set[str]]


def of_object(function: Any) -> Signature:
    """Not that of a function from which `functools.wraps` only took its name."""
    while type(function) is FunctionType:
        own, inner = stated(function, follow_wrapped=False), vars(function).get("__wrapped__")
        passes_on = _STARS.keys() <= {each.kind for each in own.parameters.values()}
        if (
            not passes_on
            or inner is None
            or not any(each is inner for each in held_objects(function))
        ):
            return own
        function = inner
    return stated(function)


def stated(function: Any, follow_wrapped: bool = True) -> Signature:
    """`inspect.signature`, which from Python 3.14 would raise for an annotation's missing name."""
    if sys.version_info >= (3, 14):
        import annotationlib

        form = annotationlib.Format.FORWARDREF
        return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=form)
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def differences(
    old: Signature, new: Signature, unnamed: int, ignored: Collection[str]
) -> list[str]:
    """Why `new` cannot stand for `old`, whose first `unnamed` arguments come by position."""
    olds, news = (list(each.parameters.values()) for each in (old, new))
    for index, each in enumerate(olds[:unnamed]):
        olds[index] = each.replace(kind=_POSITIONAL[0]) if each.kind in _POSITIONAL else each

    def unsettled(olds: list[Parameter], news: list[Parameter]) -> list[str]:
        return [said for said, names in _differences(olds, news) if names.isdisjoint(ignored)]

    # An ignored parameter may also be what has moved those behind it.
    rest = ([each for each in some if each.name not in ignored] for some in (olds, news))
    return min(unsettled(olds, news), unsettled(*rest), key=len)


def with_additions(old: Signature, new: Signature) -> Signature:
    """`old`, with the optional parameters that only `new` has."""
    olds, news = (list(each.parameters.values()) for each in (old, new))
    taken = sum(each.kind in _POSITIONAL for each in olds)  # Those in their places stand for them.
    others = (p for index, p in enumerate(news) if index >= taken or p.kind not in _POSITIONAL)
    added = [p for p in others if p.name not in old.parameters and p.default is not p.empty]
    if any(each.kind == Parameter.VAR_POSITIONAL for each in olds):
        added = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in added]
    return old.replace(parameters=sorted(olds + added, key=lambda each: each.kind))


def _differences(olds: list[Parameter], news: list[Parameter]) -> Iterator[_Difference]:
    old_slots, new_slots = ([p for p in some if p.kind in _POSITIONAL] for some in (olds, news))
    old_names = {each.name for each in olds if each.kind not in _STARS}
    by_name = {p.name: p for p in news if p.kind not in (*_STARS, Parameter.POSITIONAL_ONLY)}
    has_args, has_kwargs = (any(each.kind == star for each in news) for star in _STARS)
    lacked: list[_Difference] = []
    moved: list[_Difference] = []
    met = set()
    for index, old in enumerate(olds):
        name = old.name
        if old.kind in _STARS:
            if not any(each.kind == old.kind for each in news):
                lacked.append((f"lacks `{_STARS[old.kind]}{name}`", {name}))
            continue
        slot = new_slots[index] if old in old_slots and index < len(new_slots) else None
        named = None if old.kind == old.POSITIONAL_ONLY else by_name.get(name)
        taker = slot if old.kind == old.POSITIONAL_ONLY else named
        # By position, a star takes what has no slot. By name, it takes what has no namesake.
        fits_place = old not in old_slots or (slot is taker if slot else has_args)
        fits_name = old.kind == old.POSITIONAL_ONLY or named or has_kwargs
        if named in new_slots and named is not slot:
            is_free = new_slots.index(named) >= len(old_slots)
            fits_place = (
                fits_place and is_free and not any(p.kind == p.VAR_POSITIONAL for p in olds)
            )
        if fits_place and fits_name:
            is_sure = old.default is old.empty and (old not in old_slots or slot)
            if taker and taker.default is taker.empty and not is_sure:
                yield f"has no default for `{name}`", {name, taker.name}
        elif named or (slot and slot.name == name):
            moved.append((f"takes `{name}` in another place, or in another way", {name}))
        elif slot and slot.name not in old_names:
            yield f"has `{slot.name}` in the place of `{name}`", {name, slot.name}
        else:
            lacked.append((f"lacks `{name}`", {name}))
        met |= {each.name for each in (taker, slot) if each and (each is taker or not named)}
    surplus = (p for p in news if p.kind not in _STARS and p.default is p.empty)
    lacked += ((f"requires `{p.name}`", {p.name}) for p in surplus if p.name not in met)
    yield from lacked or moved  # A parameter that comes or goes moves all those behind it.
