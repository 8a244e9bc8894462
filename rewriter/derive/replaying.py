"""The text that a string patch would make of a function's source."""

import re
from difflib import SequenceMatcher

from rewriter.audit import anchors
from rewriter.audit.string_patch import Action, Operation, operations, replay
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
    patch = operations(map(fields.filled, steps))
    searches = [operation for operation in patch if operation.searches]
    for operation in searches:
        if what := _computed(operation):
            raise RefusalError(
                f"{what} is only known at run time: write that edit by hand, and give it the "
                "values with bind="
            )
    if not searches:
        raise RefusalError("source does not show how the patch changes the function's text")
    is_unfollowed = any(operation.action == Action.UNFOLLOWED for operation in patch)
    for dedents in (True, False)[: 1 + is_unfollowed]:
        if (edited := _edited(stock, patch, dedents)) is not None:
            _check(edited)
            return Copy(edited, patcher, None, (_UNFOLLOWED,) * is_unfollowed, fields.of(edited))
    return None


def _computed(operation: Operation) -> str | None:
    if operation.old is None:
        return "the text that the patch looks for"
    if operation.new is None:
        return f"the text that takes the place of `{one_line(operation.old)}`"
    if operation.has_computed_option:
        return f"a count or a flag for `{one_line(operation.old)}`"
    return None


def _edited(stock: str, patch: list[Operation], dedents: bool) -> str | None:
    try:
        result = replay(stock, patch, dedents)
    except (re.error, TypeError) as error:
        raise RefusalError(f"the patch's own replacement fails: {error}") from None
    met: dict[object, bool] = {}  # Several anchors for one new text are alternatives.
    for operation, is_found in zip(patch, result.found, strict=True):
        if operation.is_anchor:
            key = operation.new or operation
            met[key] = met.get(key, False) or is_found
    if not all(met.values()) or result.text == result.reindented:
        return None
    return _restored(stock, result.reindented, result.text)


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
