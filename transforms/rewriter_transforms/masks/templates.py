"""The template functions of `static-masks`: which matches are rewritten, and which get a note.

A template function gets the text of each capture: `X` is the indexed object, `M` the index, `V` a
stored value, `Y` the object that a stored selection comes from, and `F` the name of a reduction.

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
    """Use `template` for `x[m] = v`, unless `v` is seen to have an entry for each selected one."""
    return _if_index_can_be_static(template, _is_store)


def if_reduction(template: str) -> Template:
    """Use `template` for `x[m].f()`, if `f` has a static form."""
    return _if_index_can_be_static(template, _is_reduction)


def if_selection(template: str) -> Template:
    """Use `template` for `x.masked_select(m).f()`, if `f` has a static form.

    Unlike an index, this `m` needs no test, since it can only be a mask.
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
    """Use `template` where the index can be a single mask, and the match `fits` its idiom."""

    def choose(captures: _Captures) -> str:
        if not sites.can_be_static(_index(captures)) or _is_done(captures):
            return _UNCHANGED
        return template if fits(captures) else _UNCHANGED

    return choose


def _is_pair(captures: _Captures) -> bool:
    return sites.is_pure(_parse(captures["X"]), _parse(captures["Y"]), _index(captures))


def _is_store(captures: _Captures) -> bool:
    return not sites.is_made_from_selection(_parse(captures["V"]), _index(captures))


def _is_reduction(captures: _Captures) -> bool:
    return captures["F"] in sites.REDUCTIONS


def _is_selection(captures: _Captures) -> bool:
    has_starred_argument = captures["X"].startswith("*") or captures["M"].startswith("*")
    return _is_reduction(captures) and not has_starred_argument and not _is_done(captures)


def _is_done(captures: _Captures) -> bool:
    """Whether an earlier edit has wrapped the indexed object already."""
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
