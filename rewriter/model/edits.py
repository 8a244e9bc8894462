"""The edits of a function's text. Making one parses nothing, so that a warm start never has to."""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, Unpack

from rewriter.errors import RewriteError
from rewriter.model.live import Author, Live, is_transformer
from rewriter.model.value import Value, fields

MAX_SNIPPET = 20_000  # Characters in a pattern or a template.


class LeftAlone(Value):
    reason: str | Callable[..., str]


Template = str | LeftAlone | Callable[[Mapping[str, str]], str | LeftAlone | None]
Count = int | range | Literal["all", "any"]
Texts = str | Iterable[str] | None


class Edit(Value):
    def __str__(self) -> str:
        """The short name that an edit goes by without a transform."""
        function = re.sub(r"\B(?=[A-Z])", "_", type(self).__name__).lower()
        text = " ".join(str(self._gist()).split())
        return f"{function}({text if len(text) <= 48 else text[:45] + '...'})"

    def _gist(self) -> object:
        """What tells one edit from another of its kind."""
        return [*fields(self).values()][-1]


class WithNames(Edit):
    """An edit whose new code can be given names of its own."""

    imports: tuple[str, ...]
    bind: tuple[tuple[str, Live], ...]


class ByPattern(WithNames):
    """An edit at the places that a pattern matches."""

    pattern: str
    count: Count
    optional: bool
    unless: tuple[str, ...]
    inside: str | None

    def _gist(self) -> object:
        return self.pattern


class Replace(ByPattern):
    template: str | Author


class InsertBefore(ByPattern):
    code: str | Author


class InsertAfter(ByPattern):
    code: str | Author


class Delete(ByPattern):
    pass


class AddParameter(WithNames):
    parameter: str


class Visit(Edit):
    transformer: Author  # A libcst transformer.

    def __str__(self) -> str:
        return repr(self.transformer)


class NameOptions(TypedDict, total=False):
    imports: Texts
    bind: Mapping[str, object] | None


class _Options(NameOptions, total=False):
    count: Count
    optional: bool
    unless: Texts
    inside: str | None


def replace(pattern: str, template: Template, **options: Unpack[_Options]) -> Edit:
    """Put `template` in the place of what `pattern` matches.

    The options are `count`, `optional`, `unless`, `inside`, `imports` and `bind`.
    """
    return Replace(template=_template(template), **_where("replace", pattern, options))


def insert_before(pattern: str, code: Template, **options: Unpack[_Options]) -> Edit:
    """Put `code` before the statements that `pattern` matches. Takes the options of `replace`."""
    return InsertBefore(code=_template(code), **_where("insert_before", pattern, options))


def insert_after(pattern: str, code: Template, **options: Unpack[_Options]) -> Edit:
    """Put `code` after the statements that `pattern` matches. Takes the options of `replace`."""
    return InsertAfter(code=_template(code), **_where("insert_after", pattern, options))


def delete(pattern: str, **options: Unpack[_Options]) -> Edit:
    """Remove the statements that `pattern` matches. Takes the options of `replace`."""
    return Delete(**_where("delete", pattern, options))


def add_parameter(parameter: str, **options: Unpack[NameOptions]) -> Edit:
    """Add a keyword-only parameter, as in `"scale=1.0"`. Its default is evaluated once."""
    names = given_names("add_parameter", options)
    return AddParameter(parameter=one_text("the parameter", parameter), **names)


def leave_alone(reason: str | Callable[..., str]) -> LeftAlone:
    """A template that edits nothing. The match is listed in the notes, with the reason.

    A function is given the match's `ast` node and all nodes around it, the innermost first.
    """
    return LeftAlone(reason if callable(reason) else one_text("the reason", reason))


def as_edit(change: object) -> Edit:
    if isinstance(change, Edit):
        return change
    if is_transformer(change):
        return Visit(Author(change))
    raise RewriteError(
        f"{change!r} is not an edit: give replace(...) or its like, or an instance of a libcst "
        "CSTTransformer or Codemod"
    )


def one_or_more(given: object) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def texts(what: str, given: object) -> tuple[str, ...]:
    """An argument that takes no string, one, or several."""
    return () if given is None else tuple(one_text(what, text) for text in one_or_more(given))


def one_text(what: str, text: object) -> str:
    if not isinstance(text, str):
        raise RewriteError(f"{what} must be a string, not {text!r}")
    if len(text) > MAX_SNIPPET:
        raise RewriteError(f"{what} has {len(text):,} characters; the limit is {MAX_SNIPPET:,}")
    if not text.strip():
        raise RewriteError(f"{what} is empty")
    return text


def _template(template: Template) -> str | Author:
    if isinstance(template, LeftAlone):
        reason = template.reason
        return Author(lambda captures: leave_alone(reason))
    if callable(template):
        return Author(template)
    is_blank = isinstance(template, str) and not template.strip()
    return template if is_blank else one_text("the template", template)


def given_names(function: str, options: NameOptions, known: type = NameOptions) -> dict[str, Any]:
    if unknown := options.keys() - known.__annotations__.keys():
        has = ", ".join(known.__annotations__)
        raise RewriteError(f"{function}() has no option {min(unknown)!r}; it has {has}")
    bind = options.get("bind") or {}
    names = bind if isinstance(bind, Mapping) else [None]
    if not all(isinstance(n, str) and n.isidentifier() and not keyword.iskeyword(n) for n in names):
        raise RewriteError(f"bind= maps Python names to objects, which {bind!r} does not")
    pairs = tuple((name, Live(bind[name])) for name in sorted(bind))
    return {"imports": texts("imports=", options.get("imports")), "bind": pairs}


def _where(function: str, pattern: str, options: _Options) -> dict[str, Any]:
    inside = options.get("inside")
    return given_names(function, options, _Options) | {
        "pattern": one_text("the pattern", pattern),
        "count": _count(options.get("count", 1)),
        "optional": bool(options.get("optional")),
        "unless": texts("unless=", options.get("unless")),
        "inside": None if inside is None else one_text("inside=", inside),
    }


def _count(count: Count) -> Count:
    if isinstance(count, range):
        valid = bool(count) and count.start >= 0 and count.step > 0 and count[-1] > 0
    else:
        valid = count in ("all", "any") or (type(count) is int and count > 0)
    if not valid:
        raise RewriteError(f"count= takes a number from 1, a range, 'all' or 'any', not {count!r}")
    return count
