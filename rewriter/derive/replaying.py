"""The text that a string patch would make of a function's source."""

import re
import textwrap
from difflib import SequenceMatcher
from typing import Any

from rewriter.audit import anchors
from rewriter.derive.formatted import Fields
from rewriter.derive.imitation import Copy, RefusalError
from rewriter.editing.workpiece import one_line
from rewriter.locate import Function, Source
from rewriter.locate.syntax import indentation
from rewriter.patterns import Tree
from rewriter.patterns.tree import FunctionNode

_UNFOLLOWED = (
    "the source also goes through code that is not followed, which is taken to only dedent it"
)


def replayed(steps: anchors.Steps, original: Function, patcher: Source) -> Copy | None:
    """None if text that it looks for is not there."""
    stock = original.text
    fields = Fields(original, patcher)
    steps = tuple(map(fields.filled, steps))
    searched = [step for step in steps if step[0] in ("replace", "sub") and not _tidies(step)]
    for _, old, new, more in searched:
        if what := _computed(old, new, more):
            raise RefusalError(
                f"{what} is only known at run time: write that edit by hand, and give it the "
                "values with bind="
            )
    if not searched:
        raise RefusalError("source does not show how the patch changes the function's text")
    is_unfollowed = any(step[0] == "blur" or _tidies(step) for step in steps)
    for dedents in (True, False)[: 1 + is_unfollowed]:
        if (edited := _edited(stock, steps, dedents)) is not None:
            _check(edited)
            return Copy(edited, patcher, None, (_UNFOLLOWED,) * is_unfollowed, fields.of(edited))
    return None


def _computed(old: object, new: object, more: Any) -> str | None:
    if not isinstance(old, str):
        return "the text that the patch looks for"
    if not isinstance(new, str):
        return f"the text that takes the place of `{one_line(old)}`"
    return f"a count or a flag for `{one_line(old)}`" if None in dict(more).values() else None


def _tidies(step: tuple[Any, ...]) -> bool:
    """Whether it removes text that is worked out at run time, as a margin is."""
    return step[0] in ("replace", "sub") and step[1] is None and step[2] == ""


def _edited(stock: str, steps: anchors.Steps, dedents: bool) -> str | None:
    text, plain = stock, stock  # With the changes, and with only the same indentation.
    met: dict[object, bool] = {}  # Several anchors for one new text are alternatives.
    for step in steps:
        if step[0] == "dedent":
            text, plain = map(textwrap.dedent, (text, plain))
        elif step[0] == "blur" or _tidies(step):
            text, plain = map(anchors.unindented, (text, plain)) if dedents else (text, plain)
        else:
            text, is_found = _replaced(text, *step)
            if anchors.sought((step,)):
                met[step[2] or step] = met.get(step[2] or step, False) or is_found
    return _restored(stock, plain, text) if all(met.values()) and text != plain else None


def _replaced(text: str, how: str, old: str, new: str, more: Any) -> tuple[str, bool]:
    given = dict(more)
    count = given.get(0, given.get("count", -1 if how == "replace" else 0))
    try:
        if how == "replace":
            return text.replace(old, new, count), old in text
        edited, times = re.subn(
            old, new, text, count=count, flags=given.get(1, given.get("flags", 0))
        )
    except (re.error, TypeError) as error:
        raise RefusalError(f"the patch's own replacement fails: {error}") from None
    return edited, bool(times)


def _restored(stock: str, plain: str, edited: str) -> str:
    """At the indentation of the stock text. Dedenting has also changed its strings."""
    margin = indentation(stock).removesuffix(indentation(plain))
    olds, plains, news = (each.split("\n") for each in (stock, plain, edited))
    lines = [margin + line if line.strip() else line for line in news]
    for i, j, size in SequenceMatcher(None, plains, news, autojunk=False).get_matching_blocks():
        lines[j : j + size] = olds[i : i + size]
    return "\n".join(lines)


def _check(text: str) -> None:
    try:
        body = Tree(text).body
    except SyntaxError as error:
        raise RefusalError(f"the text that the patch makes is not Python: {error.msg}") from None
    if len(body) != 1 or not isinstance(body[0], FunctionNode):
        raise RefusalError("the text that the patch makes is not one function")
