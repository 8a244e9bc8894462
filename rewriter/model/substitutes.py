"""The edits that put something in a definition's place, or around it, and read none of its text."""

import re
from collections.abc import Callable
from typing import Any, Unpack

from rewriter.errors import RewriteError
from rewriter.model.edits import (
    Edit,
    NameOptions,
    Texts,
    WithNames,
    given_names,
    one_or_more,
    one_text,
    texts,
)
from rewriter.model.live import Live
from rewriter.model.target import Target

DIGEST_LENGTH = 10

# Each has a release, which may be empty, and a digest. None: upstream's changes do not matter.
Reviewed = tuple[tuple[str, str], ...] | None

_NO_VALUE: Any = object()
_PLAIN = (str, bytes, int, float, bool, type(None))
_BRACKETS: dict[type, str] = {
    tuple: "({})",
    list: "[{}]",
    set: "{{{}}}",
    dict: "{{{}}}",
    frozenset: "frozenset({{{}}})",
}


class Redirect(Edit):
    """Calls of the function go to another."""

    callee: Live | Target
    reviewed: Reviewed

    def _gist(self) -> object:
        return self.callee


class Wrap(Redirect):
    pass


class Override(Redirect):
    ignore_parameters: tuple[str, ...]


class Rebind(WithNames):
    """A name or a table's entry gets a value: `value`, or else what `code` gives."""

    value: Live | None
    code: str | None
    reviewed: Reviewed

    def _gist(self) -> object:
        return self.code or self.shown

    @property
    def shown(self) -> str:
        """The value as a diff has it, which is the same in every run."""
        return _shown(self.value and self.value.value, depth=6)


class Assign(Rebind):
    pass


class Define(Rebind):
    pass


def wrap(wrapper: Callable[..., Any] | str, *, reviewed: Texts = None) -> Edit:
    """Run `wrapper(original, *args, **kwargs)` in the function's place."""
    return Wrap(_callee("wrap", wrapper), _reviewed(reviewed))


def override(
    replacement: Callable[..., Any] | str, *, reviewed: Texts = None, ignore_parameters: Texts = ()
) -> Edit:
    """Run `replacement` in place of the function's body. A string is imported at the first call."""
    ignored = tuple(name.strip(" *") for name in texts("ignore_parameters=", ignore_parameters))
    if wrong := [name for name in ignored if not name.isidentifier()]:
        raise RewriteError(f"ignore_parameters= takes a list of names, and {wrong[0]!r} is none")
    return Override(_callee("override", replacement), _reviewed(reviewed), ignored)


def assign(
    value: object = _NO_VALUE,
    *,
    code: str | None = None,
    reviewed: Texts = None,
    **options: Unpack[NameOptions],
) -> Edit:
    """Give an existing name or entry a new value, or that of `code`, where `$MATCH` is the old."""
    return Assign(reviewed=_reviewed(reviewed), **_new_value("assign", value, code, options))


def define(
    value: object = _NO_VALUE, *, code: str | None = None, **options: Unpack[NameOptions]
) -> Edit:
    """Add a name or an entry that does not exist yet, with a value or that of `code`."""
    return Define(reviewed=None, **_new_value("define", value, code, options))


def _callee(function: str, given: object) -> Live | Target:
    if isinstance(given, staticmethod | classmethod):  # The library's own stays around it.
        given = given.__func__
    if callable(given):
        return Live(given)
    if isinstance(given, str) and ":" in given:
        target = Target.parse(given)
        if not target.is_glob and not target.key:
            return target
    raise RewriteError(f"{function}() takes a function or 'module:function', not {given!r}")


def _new_value(function: str, value: object, code: object, options: NameOptions) -> dict[str, Any]:
    names = given_names(function, options)
    if (value is _NO_VALUE) == (code is None):
        raise RewriteError(f"{function}() takes either a value or code=")
    if code is not None:
        return names | {"value": None, "code": one_text("code=", code)}
    if any(names.values()):
        raise RewriteError(f"{function}() takes imports= and bind= only with code=")
    return names | {"value": Live(value), "code": None}


def _reviewed(given: object) -> Reviewed:
    if given is None:
        return None
    pairs = []
    for each in one_or_more(given):
        if isinstance(each, str) and not each.strip():
            continue
        form = rf"\s*(?:([\w.+!-]+):)?([0-9a-fA-F]{{{DIGEST_LENGTH}}})\s*"
        if not (found := isinstance(each, str) and re.fullmatch(form, each)):
            raise RewriteError(
                f'reviewed= takes a fingerprint such as "2.4.0:3da17e62c1", not {each!r}: '
                'give reviewed="" to be told the right one'
            )
        pairs.append((found[1] or "", found[2].lower()))
    return tuple(pairs)


def _shown(value: Any, depth: int) -> str:
    kind = type(value)
    if kind in _PLAIN:
        return repr(value)
    if kind not in _BRACKETS or not depth:
        return repr(Live(value)) + "(...)" * (not hasattr(value, "__qualname__"))
    items = [_shown(item, depth - 1) for item in value]
    if kind is dict:
        items = [
            f"{key}: {_shown(each, depth - 1)}"
            for key, each in zip(items, value.values(), strict=True)
        ]
    text = ", ".join(sorted(items) if kind in (set, frozenset) else items)
    return (
        _BRACKETS[kind].format(text + "," * (kind is tuple and len(items) == 1))
        if items
        else repr(value)
    )
