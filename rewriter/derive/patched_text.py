"""The copy that a string patch makes of a function.

A string patch reads a function's source, replaces text in it, and runs the result with `exec`.
Replaying its replacements gives a copy like any other.
"""

import re
from difflib import SequenceMatcher

from rewriter.audit.string_patch import Action, Operation, Replay, replay
from rewriter.derive.pair import Copy, RefusalError
from rewriter.derive.placeholders import Placeholders
from rewriter.editing.workpiece import one_line
from rewriter.locate import Function, Source
from rewriter.locate.syntax import FunctionNode, indentation
from rewriter.patterns import Tree

_UNFOLLOWED_NOTE = (
    "the source also goes through code that is not followed, which is taken to only dedent it"
)


def patched_copy(patch: list[Operation], original: Function, users_file: Source) -> Copy | None:
    """Replay a string patch on a function, and give the result as a copy.

    None means that the patch does not fit this function: it changes nothing, or misses a text that
    it looks for. `RefusalError` is raised if source does not show what the patch does, or if the
    result is not one function.
    """
    placeholders = Placeholders(original, users_file)
    filled = []
    for operation in patch:
        filled.append(placeholders.fill_in(operation))
    _check_is_known(filled)
    has_unfollowed = any(operation.action == Action.UNFOLLOWED for operation in filled)
    # Code that the audit could not follow has most often dedented the text. If the patch does not
    # fit that way, assume that the code left the text alone.
    text = _patched(original.text, filled, unfollowed_dedents=True)
    if text is None and has_unfollowed:
        text = _patched(original.text, filled, unfollowed_dedents=False)
    if text is None:
        return None
    _check_is_function(text)
    notes = (_UNFOLLOWED_NOTE,) if has_unfollowed else ()
    return Copy(text, users_file, notes=notes, placeholders=placeholders.check_uses(text))


def _check_is_known(patch: list[Operation]) -> None:
    """Refuse a patch that has no known replacement, or one that is computed at run time."""
    replacements = [operation for operation in patch if operation.searches]
    if not replacements:
        raise RefusalError("source does not show how the patch changes the function's text")
    for operation in replacements:
        if unknown := _what_is_computed(operation):
            raise RefusalError(
                f"{unknown} is only known at run time: write that edit by hand, and give it the "
                "values with bind="
            )


def _what_is_computed(operation: Operation) -> str | None:
    """Words for the piece of a replacement that is only known at run time, or None."""
    if operation.old is None:
        return "the text that the patch looks for"
    if operation.new is None:
        return f"the text that takes the place of `{one_line(operation.old)}`"
    if operation.has_computed_option:
        return f"a count or a flag for `{one_line(operation.old)}`"
    return None


def _patched(stock: str, patch: list[Operation], *, unfollowed_dedents: bool) -> str | None:
    """The text that a patch makes of a function's stock text, at the stock indentation.

    The answer is None if the patch misses a text that it needs, or changes nothing but indentation.
    `unfollowed_dedents` says whether code that the audit could not follow is assumed to dedent the
    text, or to leave it alone.
    """
    try:
        replayed = replay(stock, patch, unfollowed_dedents)
    except (re.error, TypeError) as error:
        raise RefusalError(f"the patch's own replacement fails: {error}") from None
    only_indentation_changed = replayed.text == replayed.reindented
    if only_indentation_changed or not _found_its_anchors(patch, replayed):
        return None
    return _at_stock_indentation(stock, replayed)


def _found_its_anchors(patch: list[Operation], replayed: Replay) -> bool:
    """Whether the patch found its anchors: the texts that it looks for in order to edit the code.

    Several anchors with the same new text are alternatives, as for different releases, so one of
    them is enough.
    """
    wanted, found = set(), set()
    for operation, is_found in zip(patch, replayed.found, strict=True):
        if operation.is_anchor:
            # Alternatives share a purpose, which is their new text. All removals have the new text
            # "" without being alternatives, so a removal's purpose is the operation itself.
            purpose = operation.new or operation
            wanted.add(purpose)
            if is_found:
                found.add(purpose)
    return found == wanted


def _at_stock_indentation(stock: str, replayed: Replay) -> str:
    """The patched text, indented like the stock text again.

    A patch usually dedents a method before it edits it. Adding the margin back to each line would
    not undo that, since a line inside a multi-line string may have lost less than the margin. So
    only the edited lines get the margin, and each other line is taken from the stock text.
    """
    stock_lines = stock.split("\n")
    # The stock text after the patch's dedenting alone. Its line n comes from `stock_lines[n]`.
    dedented_lines = replayed.reindented.split("\n")
    patched_lines = replayed.text.split("\n")
    margin = indentation(stock).removesuffix(indentation(replayed.reindented))
    lines: list[str] = []
    matcher = SequenceMatcher(None, dedented_lines, patched_lines, autojunk=False)
    for tag, stock_start, stock_end, patched_start, patched_end in matcher.get_opcodes():
        if tag == "equal":
            lines += stock_lines[stock_start:stock_end]
        else:
            edited = patched_lines[patched_start:patched_end]
            lines += [margin + line if line.strip() else line for line in edited]
    return "\n".join(lines)


def _check_is_function(text: str) -> None:
    try:
        statements = Tree(text).body
    except SyntaxError as error:
        raise RefusalError(f"the text that the patch makes is not Python: {error.msg}") from None
    if len(statements) != 1 or not isinstance(statements[0], FunctionNode):
        raise RefusalError("the text that the patch makes is not one function")
