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
    name_fields,
    one_or_more,
    one_text,
    texts,
)
from rewriter.model.live import Live
from rewriter.model.target import Target

DIGEST_LENGTH = 10  # Hexadecimal digits of a digest in `reviewed=`.

# What `reviewed=` gave, as pairs of a release, which may be empty, and a digest of the code in it.
# None means that upstream's changes do not matter.
Reviewed = tuple[tuple[str, str], ...] | None

_FINGERPRINT = rf"(?:(?P<release>[\w.+!-]+):)?(?P<digest>[0-9a-fA-F]{{{DIGEST_LENGTH}}})"
_NO_VALUE: Any = object()  # The default of `value`, since None is a value that can be assigned.
_SCALARS = (str, bytes, int, float, bool, type(None))
_COLLECTIONS = (tuple, list, set, frozenset, dict)
_DEEPEST_SHOWN = 6  # Levels of nested collections. A collection may contain itself.


class Redirect(Edit):
    """Sends the calls of a function to `callee`, which is an object or is imported by its name."""

    callee: Live | Target
    reviewed: Reviewed

    def _gist(self) -> str:
        return str(self.callee)


class Wrap(Redirect):
    pass


class Override(Redirect):
    ignore_parameters: tuple[str, ...]


class Rebind(WithNames):
    """Gives a name or a table's entry a value: `value`, or else what `code` evaluates to."""

    # Exactly one of these two is None. `assign(None)` has `Live(None)` as its value.
    value: Live | None
    code: str | None
    reviewed: Reviewed

    def _gist(self) -> str:
        return self.code or self.shown_value

    @property
    def shown_value(self) -> str:
        """The value as a diff shows it."""
        value = self.value.value if self.value is not None else None
        return _stable_repr(value, _DEEPEST_SHOWN)


class Assign(Rebind):
    pass


class Define(Rebind):
    pass


def wrap(wrapper: Callable[..., Any] | str, *, reviewed: Texts = None) -> Edit:
    """Run `wrapper(original, *args, **kwargs)` in the function's place."""
    return Wrap(callee=_checked_callee("wrap", wrapper), reviewed=_parse_reviewed(reviewed))


def override(
    replacement: Callable[..., Any] | str, *, reviewed: Texts = None, ignore_parameters: Texts = ()
) -> Edit:
    """Run `replacement` in place of the function's body. A string is imported at the first call."""
    # A user may write "**kwargs" for the parameter `kwargs`.
    ignored = tuple(name.strip(" *") for name in texts("ignore_parameters=", ignore_parameters))
    for name in ignored:
        if not name.isidentifier():
            raise RewriteError(f"ignore_parameters= takes a list of names, and {name!r} is none")
    return Override(
        callee=_checked_callee("override", replacement),
        reviewed=_parse_reviewed(reviewed),
        ignore_parameters=ignored,
    )


def assign(
    value: object = _NO_VALUE,
    *,
    code: str | None = None,
    reviewed: Texts = None,
    **options: Unpack[NameOptions],
) -> Edit:
    """Give an existing name or entry a new value, or that of `code`, where `$MATCH` is the old."""
    return Assign(
        reviewed=_parse_reviewed(reviewed), **_value_fields("assign", value, code, options)
    )


def define(
    value: object = _NO_VALUE, *, code: str | None = None, **options: Unpack[NameOptions]
) -> Edit:
    """Add a name or an entry that does not exist yet, with a value or that of `code`."""
    return Define(reviewed=None, **_value_fields("define", value, code, options))


def _checked_callee(function: str, argument: object) -> Live | Target:
    """Checks the first argument of `wrap` or `override`, whose name is `function`.

    Returns a callable in a `Live`, and a "module:function" string as a `Target`.
    """
    if isinstance(argument, staticmethod | classmethod):
        # Drop the user's decorator: the library's own stays around the function.
        argument = argument.__func__
    if callable(argument):
        return Live(argument)
    if isinstance(argument, str) and ":" in argument:
        target = Target.parse(argument)
        if not target.is_glob and not target.key:
            return target
    raise RewriteError(f"{function}() takes a function or 'module:function', not {argument!r}")


def _value_fields(
    function: str, value: object, code: object, options: NameOptions
) -> dict[str, Any]:
    """Checks the arguments of `assign` or `define`, whose name is `function`.

    Returns all the fields of `Rebind` except `reviewed`. Exactly one of `value` and `code` must
    have been given. A missing `value` is `_NO_VALUE`, since None can be assigned.
    """
    names = name_fields(function, options)
    has_value = value is not _NO_VALUE
    has_code = code is not None
    if has_value == has_code:  # Both, or neither.
        raise RewriteError(f"{function}() takes either a value or code=")
    if has_code:
        return {**names, "value": None, "code": one_text("code=", code)}
    if names["imports"] or names["bind"]:
        raise RewriteError(f"{function}() takes imports= and bind= only with code=")
    return {**names, "value": Live(value), "code": None}


def _parse_reviewed(argument: object) -> Reviewed:
    """Takes `reviewed=` apart, into pairs of a release and a digest.

    None stays None, and turns the check off. A blank string gives no pair, which means that nothing
    is reviewed yet: the check then fails, and tells the user the right fingerprint.
    """
    if argument is None:
        return None
    pairs = []
    for text in one_or_more(argument):
        is_blank = isinstance(text, str) and not text.strip()
        if not is_blank:
            pairs.append(_parse_fingerprint(text))
    return tuple(pairs)


def _parse_fingerprint(text: object) -> tuple[str, str]:
    """Splits "2.4.0:3da17e62c1" into release and digest. The release is "" if it is left out."""
    found = None
    if isinstance(text, str):
        found = re.fullmatch(_FINGERPRINT, text.strip())
    if found is None:
        raise RewriteError(
            f'reviewed= takes a fingerprint such as "2.4.0:3da17e62c1", not {text!r}: '
            'give reviewed="" to be told the right one'
        )
    return found["release"] or "", found["digest"].lower()


def _stable_repr(value: Any, depth: int) -> str:
    """Like `repr`, but the same in every run: it has no addresses, and sets are sorted.

    `depth` is how many more levels of collections are spelled out. A deeper list shows as
    "list(...)".
    """
    kind = type(value)
    if kind in _SCALARS:
        return repr(value)
    if kind in _COLLECTIONS and depth > 0:
        return _collection_repr(value, depth - 1)
    name = repr(Live(value))  # A function's or a class's own name, or else its class's.
    if hasattr(value, "__qualname__"):
        return name
    return f"{name}(...)"  # As in "Config(...)".


def _collection_repr(collection: Any, depth: int) -> str:
    """Like `repr` of a built-in collection, but with each item shown by `_stable_repr`."""
    if not collection:
        return repr(collection)
    if isinstance(collection, dict):
        entries = [
            f"{_stable_repr(key, depth)}: {_stable_repr(value, depth)}"
            for key, value in collection.items()
        ]
        return "{" + ", ".join(entries) + "}"
    items = [_stable_repr(item, depth) for item in collection]
    if isinstance(collection, list):
        return "[" + ", ".join(items) + "]"
    if isinstance(collection, tuple):
        closing = ",)" if len(items) == 1 else ")"
        return "(" + ", ".join(items) + closing
    as_set = "{" + ", ".join(sorted(items)) + "}"
    return f"frozenset({as_set})" if isinstance(collection, frozenset) else as_set
