"""Edits as values. Making one parses nothing, so that a warm start never has to."""

import keyword
import sys
from collections.abc import Callable, Iterable, Mapping
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, cast

from rewriter.errors import RewriteError

MAX_SNIPPET = 20_000  # Characters in a pattern or a template.

Template = str | Callable[[Mapping[str, str]], str | None]
Count = int | range | Literal["all"]
Texts = str | Iterable[str] | None
Kind = Literal[
    "replace", "insert_before", "insert_after", "delete", "add_parameter", "wrap", "transformer"
]


class Live:
    """An object that an edit holds. Two are equal when they are the same object, or as good as."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Live) and _same(self.value, other.value, depth=5)

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __repr__(self) -> str:
        named = self.value if hasattr(self.value, "__qualname__") else type(self.value)
        return " ".join(str(named.__qualname__).rpartition("<locals>.")[2].split())


class Edit(NamedTuple):
    kind: Kind
    pattern: str = ""  # For `add_parameter`, the parameter.
    template: str | Live = ""  # Or a template function, a wrapper or a libcst transformer.
    times: Count = 1
    optional: bool = False
    unless: tuple[str, ...] = ()
    inside: str | None = None
    imports: tuple[str, ...] = ()
    bind: tuple[tuple[str, Live], ...] = ()

    def __str__(self) -> str:
        if self.kind == "transformer":
            return repr(self.template)
        text = " ".join(self.pattern.split()) or repr(self.template)
        return f"{self.kind}({text if len(text) <= 48 else text[:45] + '...'})"


class _Names(TypedDict, total=False):
    imports: Texts
    bind: Mapping[str, object] | None


class _Options(_Names, total=False):
    count: Count
    optional: bool
    unless: Texts
    inside: str | None


def replace(pattern: str, template: Template, **options: Unpack[_Options]) -> Edit:
    """Put `template` in the place of what `pattern` matches.

    The options are `count`, `optional`, `unless`, `inside`, `imports` and `bind`.
    """
    return _edit("replace", pattern, template, options)


def insert_before(pattern: str, code: Template, **options: Unpack[_Options]) -> Edit:
    """Put `code` before the statements that `pattern` matches. Takes the options of `replace`."""
    return _edit("insert_before", pattern, code, options)


def insert_after(pattern: str, code: Template, **options: Unpack[_Options]) -> Edit:
    """Put `code` after the statements that `pattern` matches. Takes the options of `replace`."""
    return _edit("insert_after", pattern, code, options)


def delete(pattern: str, **options: Unpack[_Options]) -> Edit:
    """Remove the statements that `pattern` matches. Takes the options of `replace`."""
    return _edit("delete", pattern, "", options)


def add_parameter(parameter: str, **options: Unpack[_Names]) -> Edit:
    """Add a keyword-only parameter, as in `"scale=1.0"`. Its default is evaluated once."""
    return _edit("add_parameter", parameter, "", cast(_Options, options))


def wrap(wrapper: Callable[..., Any]) -> Edit:
    """Run `wrapper(original, *args, **kwargs)` in the function's place."""
    if not callable(wrapper):
        raise RewriteError(f"wrap() takes a function, not {wrapper!r}")
    return Edit("wrap", template=Live(wrapper))


def as_edit(change: object) -> Edit:
    if isinstance(change, Edit):
        return change
    if _is_transformer(change):
        return Edit("transformer", template=Live(change))
    raise RewriteError(
        f"{change!r} is not an edit: give replace(...) or its like, or a CSTTransformer instance"
    )


def texts(what: str, given: object) -> tuple[str, ...]:
    """An argument that takes no string, one, or several."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return tuple(_text(what, text) for text in (given if several else [given]))  # type: ignore[attr-defined]


def _text(what: str, text: object) -> str:
    if not isinstance(text, str):
        raise RewriteError(f"{what} must be a string, not {text!r}")
    if len(text) > MAX_SNIPPET:
        raise RewriteError(f"{what} has {len(text):,} characters; the limit is {MAX_SNIPPET:,}")
    if not text.strip():
        raise RewriteError(f"{what} is empty")
    return text


def _edit(kind: Kind, pattern: str, template: Template, options: _Options) -> Edit:
    known = (_Names if kind == "add_parameter" else _Options).__annotations__
    if unknown := options.keys() - known.keys():
        raise RewriteError(f"{kind}() has no option {min(unknown)!r}; it has {', '.join(known)}")
    bind = options.get("bind") or {}
    if not isinstance(bind, Mapping) or not all(
        isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
        for name in bind
    ):
        raise RewriteError(f"bind= maps Python names to objects, which {bind!r} does not")
    if not callable(template) and (not isinstance(template, str) or template.strip()):
        _text("the template", template)
    inside = options.get("inside")
    return Edit(
        kind,
        _text("the parameter" if kind == "add_parameter" else "the pattern", pattern),
        template if isinstance(template, str) else Live(template),
        _count(options.get("count", 1)),
        bool(options.get("optional")),
        texts("unless=", options.get("unless")),
        None if inside is None else _text("inside=", inside),
        texts("imports=", options.get("imports")),
        tuple((name, Live(bind[name])) for name in sorted(bind)),
    )


def _count(count: Count) -> Count:
    if isinstance(count, range):
        valid = bool(count) and count.start >= 0 and count.step > 0 and count[-1] > 0
    else:
        valid = count == "all" or (type(count) is int and count > 0)
    if not valid:
        raise RewriteError(f"count= takes a number from 1, a range or 'all', not {count!r}")
    return count


def _is_transformer(value: object) -> bool:
    # Whoever holds a transformer has imported libcst.
    return isinstance(value, getattr(sys.modules.get("libcst"), "CSTTransformer", ()))


def _same(a: Any, b: Any, depth: int) -> bool:
    """Identity, but running the same line of a program twice gives the same value."""
    if a is b:
        return True
    if type(a) is not type(b) or not depth:
        return False
    if type(a) in (
        str,
        bytes,
        int,
        float,
        complex,
        range,
        frozenset,
        MethodType,
        BuiltinMethodType,
    ):
        return bool(a == b)
    if type(a) is tuple:
        return len(a) == len(b) and all(_same(x, y, depth - 1) for x, y in zip(a, b, strict=True))
    if type(a) is FunctionType:
        alike = a.__code__ == b.__code__ and a.__globals__ is b.__globals__
        return alike and _same(_held(a), _held(b), depth - 1)
    return _is_transformer(a) and vars(a) == vars(b)


def _held(function: FunctionType) -> tuple[object, ...]:
    """The objects that a function carries beside its code."""
    held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:  # Not assigned yet.
            held.append(cell)
    return tuple(held)
