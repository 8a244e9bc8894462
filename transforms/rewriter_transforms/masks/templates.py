"""The template functions of `static-masks`: which matches get a template, and which a note."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

from rewriter import leave_alone
from rewriter_transforms.masks import reasons, sites

_UNCHANGED = "$MATCH"
_Captures = Mapping[str, str]
Template = Callable[[_Captures], Any]


def pairs(template: str) -> Template:
    """`template` where the index selects the same on both sides."""
    return _where(template, _is_pair)


def stores(template: str) -> Template:
    """`template` unless the value is seen to have one entry for each selected element."""
    return _where(template, _is_store)


def reductions(template: str) -> Template:
    """`template` where `$F` has a static form."""
    return _where(template, _is_reduction)


def selections(template: str) -> Template:
    """The same for `masked_select`, whose argument can only be a mask."""
    return lambda captures: template if _is_selection(captures) else _UNCHANGED


def note_other_selections(captures: _Captures) -> Any:
    return _UNCHANGED if _is_done(captures) else leave_alone(reasons.of_site)


def note_the_rest(captures: _Captures) -> Any:
    """Lists what may be a mask and was not rewritten."""
    is_left = sites.is_worth_a_note(_index(captures)) and not _is_done(captures)
    return leave_alone(reasons.of_site) if is_left else _UNCHANGED


def _where(template: str, fits: Callable[[_Captures], bool]) -> Template:
    def choose(captures: _Captures) -> str:
        can_be = sites.can_be_static(_index(captures)) and not _is_done(captures)
        return template if can_be and fits(captures) else _UNCHANGED

    return choose


def _is_pair(captures: _Captures) -> bool:
    return sites.is_pure(_parse(captures["X"]), _parse(captures["Y"]), _index(captures))


def _is_store(captures: _Captures) -> bool:
    return not sites.varies(_parse(captures["V"]), _index(captures))


def _is_reduction(captures: _Captures) -> bool:
    return captures["F"] in sites.REDUCTIONS


def _is_selection(captures: _Captures) -> bool:
    is_unpacked = any(captures[name].startswith("*") for name in "XM")
    return _is_reduction(captures) and not is_unpacked and not _is_done(captures)


def _is_done(captures: _Captures) -> bool:
    match _parse(captures["X"]):
        case ast.Call(ast.Name(name)):
            return name.startswith(("static_shape", "static_pair"))
    return False


def _index(captures: _Captures) -> ast.expr:
    subscript = _parse(f"_[{captures['M']}\n]")
    assert isinstance(subscript, ast.Subscript)
    return subscript.slice


def _parse(text: str) -> ast.expr:
    return ast.parse(f"({text}\n)", mode="eval").body
