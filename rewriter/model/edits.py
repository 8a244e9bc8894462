"""The edits of a function's text. Making one parses nothing, so that a warm start never has to."""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, Unpack

from rewriter.errors import RewriteError
from rewriter.model.live import Author, Live, is_transformer
from rewriter.model.value import Value

MAX_SNIPPET = 20_000  # Characters in a pattern or a template.
_GIST_WIDTH = 48


class LeftAlone(Value):
    """What `leave_alone` gives: a template that keeps the match as it is."""

    reason: str | Callable[..., str]


class InContext(Value):
    """What `in_context` gives: a template that is chosen by the code around the match."""

    choose: Callable[..., "str | LeftAlone | None"]


_Answer = str | LeftAlone | InContext
Template = _Answer | Callable[[Mapping[str, str]], _Answer | None]
Count = int | range | Literal["all", "any"]
Texts = str | Iterable[str] | None


class Edit(Value):
    """One thing to do to a definition. Each function that users call has a subclass of its name."""

    def __str__(self) -> str:
        """The name that an edit goes by without a transform, such as `insert_before(return x)`."""
        from rewriter.wording import shortened  # A warm start with a transform does without.

        # The class `InsertBefore` belongs to the function `insert_before`.
        before_inner_capital = r"\B(?=[A-Z])"
        function = re.sub(before_inner_capital, "_", type(self).__name__).lower()
        gist = " ".join(self._gist().split())  # On one line.
        return f"{function}({shortened(gist, _GIST_WIDTH)})"

    def _gist(self) -> str:
        """The argument that best tells this edit from another of its kind."""
        raise NotImplementedError


class WithNames(Edit):
    """An edit whose new code can be given names of its own, by `imports=` and `bind=`."""

    imports: tuple[str, ...]
    bind: tuple[tuple[str, Live], ...]  # Sorted by name.


class ByPattern(WithNames):
    """An edit at the places that a pattern matches."""

    pattern: str
    count: Count
    optional: bool
    unless: tuple[str, ...]
    inside: str | None

    def _gist(self) -> str:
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

    def _gist(self) -> str:
        return self.parameter


class Visit(Edit):
    """Runs a user's libcst transformer on the function."""

    transformer: Author

    def __str__(self) -> str:
        return repr(self.transformer)


class NameOptions(TypedDict, total=False):
    imports: Texts
    bind: Mapping[str, object] | None


class _PatternOptions(NameOptions, total=False):
    count: Count
    optional: bool
    unless: Texts
    inside: str | None


def replace(pattern: str, template: Template, **options: Unpack[_PatternOptions]) -> Edit:
    """Put `template` in the place of what `pattern` matches.

    The options are `count`, `optional`, `unless`, `inside`, `imports` and `bind`.
    """
    return Replace(
        template=_checked_template(template), **_pattern_fields("replace", pattern, options)
    )


def insert_before(pattern: str, code: Template, **options: Unpack[_PatternOptions]) -> Edit:
    """Put `code` before the statements that `pattern` matches. Takes the options of `replace`."""
    return InsertBefore(
        code=_checked_template(code), **_pattern_fields("insert_before", pattern, options)
    )


def insert_after(pattern: str, code: Template, **options: Unpack[_PatternOptions]) -> Edit:
    """Put `code` after the statements that `pattern` matches. Takes the options of `replace`."""
    return InsertAfter(
        code=_checked_template(code), **_pattern_fields("insert_after", pattern, options)
    )


def delete(pattern: str, **options: Unpack[_PatternOptions]) -> Edit:
    """Remove the statements that `pattern` matches. Takes the options of `replace`.

    A header such as `with lock:` is removed alone, and its block stays.
    """
    return Delete(**_pattern_fields("delete", pattern, options))


def add_parameter(parameter: str, **options: Unpack[NameOptions]) -> Edit:
    """Add a keyword-only parameter, as in `"scale=1.0"`. Its default is evaluated once."""
    names = name_fields("add_parameter", options)
    return AddParameter(parameter=one_text("the parameter", parameter), **names)


def leave_alone(reason: str | Callable[..., str]) -> LeftAlone:
    """A template that edits nothing. The match is listed in the notes, with the reason.

    A function is given the match's `ast` node and all nodes around it, the innermost first.
    """
    if callable(reason):
        return LeftAlone(reason)
    return LeftAlone(one_text("the reason", reason))


def in_context(choose: Callable[..., str | LeftAlone | None]) -> InContext:
    """A template that depends on the code around the match.

    `choose` is given the match's `ast` node and all nodes around it, the innermost first. It
    answers as a template function does.
    """
    if not callable(choose):
        raise RewriteError(f"in_context takes a function, not {choose!r}")
    return InContext(choose)


def as_edit(argument: object) -> Edit:
    """Checks what a user has passed as an edit, and wraps it if it is a libcst transformer."""
    if isinstance(argument, Edit):
        return argument
    if is_transformer(argument):
        return Visit(Author(argument))
    raise RewriteError(
        f"{argument!r} is not an edit: give replace(...) or its like, or an instance of a libcst "
        "CSTTransformer or Codemod"
    )


def one_or_more(argument: object) -> Iterable[object]:
    """The items of an argument that takes either one item or several. A string is one item."""
    if isinstance(argument, Iterable) and not isinstance(argument, str | bytes):
        return argument
    return [argument]


def texts(what: str, argument: object) -> tuple[str, ...]:
    """Checks an argument that is None, a string or several strings. `what` names it in errors."""
    if argument is None:
        return ()
    return tuple(one_text(what, text) for text in one_or_more(argument))


def one_text(what: str, text: object) -> str:
    """Returns `text` if it is a string, not blank and not too long. `what` names it in errors."""
    if not isinstance(text, str):
        raise RewriteError(f"{what} must be a string, not {text!r}")
    if len(text) > MAX_SNIPPET:
        raise RewriteError(f"{what} has {len(text):,} characters; the limit is {MAX_SNIPPET:,}")
    if not text.strip():
        raise RewriteError(f"{what} is empty")
    return text


def name_fields(function: str, options: NameOptions, known: type = NameOptions) -> dict[str, Any]:
    """Checks an edit's options, and returns the `imports` and `bind` fields of `WithNames`.

    `function` is the name of what the user called, such as "replace", for errors. `known` is the
    `TypedDict` of all the options that it takes. Any other option is an error.
    """
    option_names = list(known.__annotations__)
    unknown = [name for name in options if name not in option_names]
    if unknown:
        choices = ", ".join(option_names)
        raise RewriteError(f"{function}() has no option {min(unknown)!r}; it has {choices}")
    bind = _checked_bind(options.get("bind") or {})
    return {"imports": texts("imports=", options.get("imports")), "bind": bind}


def _checked_bind(bind: object) -> tuple[tuple[str, Live], ...]:
    """Checks `bind=`, and returns it as sorted pairs: `{"n": 5}` gives `(("n", Live(5)),)`."""
    if not isinstance(bind, Mapping) or not all(_is_python_name(name) for name in bind):
        raise RewriteError(f"bind= maps Python names to objects, which {bind!r} does not")
    return tuple((name, Live(bind[name])) for name in sorted(bind))


def _is_python_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _pattern_fields(function: str, pattern: str, options: _PatternOptions) -> dict[str, Any]:
    """Checks a pattern edit's arguments, and returns them as the fields of `ByPattern`.

    `function` is the name of what the user called, such as "replace", for errors.
    """
    inside = options.get("inside")
    return {
        **name_fields(function, options, known=_PatternOptions),
        "pattern": one_text("the pattern", pattern),
        "count": _checked_count(options.get("count", 1)),
        "optional": bool(options.get("optional")),
        "unless": texts("unless=", options.get("unless")),
        "inside": None if inside is None else one_text("inside=", inside),
    }


def _checked_template(template: Template) -> str | Author:
    """Checks a template, and returns it as text or as a function in an `Author`.

    A bare `leave_alone(...)` or `in_context(...)` becomes a function that returns the same for
    every match.
    """
    if isinstance(template, LeftAlone):
        reason = template.reason
        return Author(lambda captures: leave_alone(reason))
    if isinstance(template, InContext):
        choose = template.choose
        return Author(lambda captures: in_context(choose))
    if callable(template):
        return Author(template)
    if isinstance(template, str) and not template.strip():
        return template  # Unlike other texts, a template may be blank.
    return one_text("the template", template)


def _checked_count(count: Count) -> Count:
    """Checks `count=`. A range must ascend, start at 0 or more, and allow at least one match."""
    if isinstance(count, range):
        is_ascending = count.step > 0 and count.start < count.stop
        is_valid = is_ascending and count.start >= 0 and count[-1] > 0
    elif type(count) is int:  # Not `isinstance`, which would let True pass.
        is_valid = count > 0
    else:
        is_valid = count in ("all", "any")
    if not is_valid:
        raise RewriteError(f"count= takes a number from 1, a range, 'all' or 'any', not {count!r}")
    return count
