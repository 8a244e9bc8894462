"""The template functions of `static-masks`: which matches get a template, and which a note."""

import ast
from collections.abc import Callable, Mapping

from rewriter_transforms.masks import sites

_UNCHANGED = "$MATCH"
_Captures = Mapping[str, str]
Template = Callable[[_Captures], str | None]


def pairs(template: str) -> Template:
    """`template` where the index selects the same on both sides."""
    return _where(template, _is_pair)


def stores(template: str) -> Template:
    """`template` unless the value is seen to have one entry for each selected element."""
    return _where(template, _is_store)


def reductions(template: str) -> Template:
    """`template` where `$F` has a static form."""
    return _where(template, _is_reduction)


def note_the_rest(captures: _Captures) -> str | None:
    """Lists what may be a mask and was not rewritten."""
    is_left = sites.is_worth_a_note(_index(captures)) and not _is_done(captures)
    return None if is_left else _UNCHANGED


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


def _is_done(captures: _Captures) -> bool:
    called = getattr(_parse(captures["X"]), "func", None)
    return isinstance(called, ast.Name) and called.id.startswith(("static_shape", "static_pair"))


def _index(captures: _Captures) -> ast.expr:
    subscript = _parse(f"_[{captures['M']}\n]")
    assert isinstance(subscript, ast.Subscript)
    return subscript.slice


def _parse(text: str) -> ast.expr:
    return ast.parse(f"({text}\n)", mode="eval").body
