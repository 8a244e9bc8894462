"""The template functions of `static-masks`: which matches are rewritten, and which get a note.

A template function gets the text of each capture: `X` is the indexed object, `M` the index, `V` a
stored value, `Y` the object that a stored selection comes from, and `F` the name of a reduction.

It returns the new text for the match. `_UNCHANGED` keeps the match as it is, and `leave_alone(...)`
keeps it and lists it in the notes. An *idiom* is one of the patterns in this package's `__init__`.

Two things limit this module. rewriter caches a plan only while its template functions, and all
that they call, read nothing but immutable data, plain functions, `ast`, `re` and a few builtins.
And a pickled transform refers to the globals here by name, the private ones too.
"""

import ast
from collections.abc import Callable, Mapping
from typing import Any

from rewriter import leave_alone
from rewriter_transforms.masks import reasons, sites

_UNCHANGED = "$MATCH"
_Captures = Mapping[str, str]
Template = Callable[[_Captures], Any]


def if_pair(template: str) -> Template:
    """Use `template` for `x[m] = y[m]`, if the index selects the same on both sides."""
    return _if_index_can_be_static(template, _is_pair)


def if_store(template: str) -> Template:
    """Use `template` for `x[m] = v`, unless `v` is made from a selection, as `f(y[m])` is."""
    return _if_index_can_be_static(template, _is_store)


def if_reduction(template: str) -> Template:
    """Use `template` for `x[m].f()`, if `f` has a static form."""
    return _if_index_can_be_static(template, _is_reduction)


def if_selection(template: str) -> Template:
    """Use `template` for `x.masked_select(m).f()`, if `f` has a static form.

    An index is first tested for whether it can be a mask. The argument of `masked_select` is not,
    since it can be nothing else.
    """

    def choose(captures: _Captures) -> str:
        return template if _is_selection(captures) else _UNCHANGED

    return choose


def note_other_selections(captures: _Captures) -> Any:
    """List a `masked_select` in the notes, if no earlier edit has rewritten it."""
    if _is_done(captures):
        return _UNCHANGED
    return leave_alone(reasons.why_left_alone)


def note_the_rest(captures: _Captures) -> Any:
    """List an index in the notes, if it may be a mask and no earlier edit has rewritten it."""
    if not sites.is_worth_a_note(_index(captures)) or _is_done(captures):
        return _UNCHANGED
    return leave_alone(reasons.why_left_alone)


def _if_index_can_be_static(template: str, fits: Callable[[_Captures], bool]) -> Template:
    """Make a template function that gives `template` for some matches, and keeps the others.

    A match gets `template` if its index can be a single mask, no earlier edit has rewritten it, and
    `fits(captures)`, the test for the particular idiom, is true.
    """

    def choose(captures: _Captures) -> str:
        if not sites.can_be_static(_index(captures)) or _is_done(captures):
            return _UNCHANGED
        return template if fits(captures) else _UNCHANGED

    return choose


def _is_pair(captures: _Captures) -> bool:
    """Whether `X[M] = Y[M]` has no side effect, so that `M` is the same on both sides."""
    return sites.is_pure(_parse(captures["X"]), _parse(captures["Y"]), _index(captures))


def _is_store(captures: _Captures) -> bool:
    """Whether the `V` of `X[M] = V` can be computed without a selection."""
    return not sites.is_made_from_selection(_parse(captures["V"]), _index(captures))


def _is_reduction(captures: _Captures) -> bool:
    return captures["F"] in sites.REDUCTIONS


def _is_selection(captures: _Captures) -> bool:
    """Whether a reduction of a `masked_select` can be rewritten, and has not been yet."""
    has_starred_argument = captures["X"].startswith("*") or captures["M"].startswith("*")
    return _is_reduction(captures) and not has_starred_argument and not _is_done(captures)


def _is_done(captures: _Captures) -> bool:
    """Whether an earlier edit has wrapped `X` already, in `static_shape` or `static_pair`."""
    match _parse(captures["X"]):
        case ast.Call(func=ast.Name(id=name)):
            # A helper is imported as `static_shape_1` where the function uses the name itself.
            return name.startswith(("static_shape", "static_pair"))
    return False


def _index(captures: _Captures) -> ast.expr:
    """Parse the captured index. It needs brackets, since `:, mask` alone is no expression."""
    subscript = _parse(f"_[{captures['M']}\n]")
    assert isinstance(subscript, ast.Subscript)
    return subscript.slice


def _parse(text: str) -> ast.expr:
    """Parse a captured expression, which may span lines or end in a comment."""
    return ast.parse(f"({text}\n)", mode="eval").body
