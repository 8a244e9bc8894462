"""Putting a statement at the start of a function's body."""

import ast

from rewriter.patterns import Tree, insertion, splice

_ONE_LEVEL = "    "


def with_first_statement(text: str, statement: str) -> str:
    """The text of a function that runs `statement` before all else. `statement` is one line.

    A docstring stays first if it has its lines to itself, and a statement follows it.
    """
    tree = Tree(text)
    body = tree.function.body
    _, header_end = tree.header(tree.function)
    if not _starts_its_line(tree, body[0]):  # As in `def f(): return 1`.
        new_line = f"\n{tree.indent}{_ONE_LEVEL}"
        rest = text[tree.start(body[0]) :]
        return f"{text[:header_end]}{new_line}{statement}{new_line}{rest}"

    following = body[0]
    has_docstring = ast.get_docstring(tree.function) is not None
    if has_docstring and len(body) > 1 and _starts_its_line(tree, body[1]):
        following = body[1]
    new_text = f"{statement}\n{tree.line_before(following)}"
    return splice(text, [insertion(tree.start(following), new_text)])


def _starts_its_line(tree: Tree, statement: ast.stmt) -> bool:
    """Whether only indentation is before a statement, on a line that continues no other."""
    line_start = tree.line_start(tree.start(statement))
    is_continuation = tree.text.endswith("\\\n", 0, line_start)
    return not tree.line_before(statement).strip() and not is_continuation
