"""Indentation, and which statements share a line.

Code of several lines is reindented with libcst, which knows which blanks are indentation and which
belong to a string. libcst is slow to import, so it is imported only when there is such code.
"""

import ast
import functools
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rewriter.locate.syntax import indentation
from rewriter.patterns import Replacement, Tree, blocks_of, snippet, splice, tokens

if TYPE_CHECKING:
    import libcst


def blanks_per_level(function: Tree) -> str:
    """The blanks by which a function's body is indented beyond its `def`, such as four spaces."""
    blanks = function.indent_of(function.function.body[0]).removeprefix(function.indent)
    if blanks:
        return blanks
    # The body stands on the line of the `def`, so guess.
    return "\t" if "\t" in function.indent else "    "


@functools.lru_cache(maxsize=256)
def reindent(code: str, indent: str, level_blanks: str | None = None) -> str:
    """The statements in `code`, indented by `indent` instead of by what they have.

    If `level_blanks` is given, each nested block is indented by those blanks beyond its header.
    Otherwise nested blocks keep their relative indentation.
    """
    if "\n" not in code:
        return indent + code.lstrip()
    first_line = next(line for line in code.split("\n") if _has_code(line))
    first_word = tokens(first_line)[0].group()
    if first_word in snippet.OPENINGS:
        # `elif` and `except` do not parse alone. Put a line before them, and cut it off afterwards.
        opened = f"{indentation(first_line)}{snippet.OPENINGS[first_word]}\n{code}"
        return _without_first_line(reindent(opened, indent, level_blanks))

    module, block = _parse_as_block(code, is_indented=first_line.startswith((" ", "\t", "\f")))
    moved = _tidied(block, level_blanks).with_changes(indent=indent)
    return code_of_block(module, moved).removesuffix("\n")


def code_of_block(module: "libcst.Module", block: "libcst.IndentedBlock") -> str:
    """The indented text of a block, printed with the settings of `module`.

    libcst indents a block only under a header, so this prints `if 1:` first and cuts that line off.
    """
    import libcst

    return _without_first_line(module.code_for_node(libcst.If(libcst.Integer("1"), block)))


def _parse_as_block(code: str, is_indented: bool) -> tuple["libcst.Module", "libcst.IndentedBlock"]:
    """Parse statements into one block, and return it with the module that can print it.

    Indented code parses only under a header, so it gets an `if 1:`. libcst attaches the comments
    before and after the code to the module. They are moved into the block, to be reindented with
    it.
    """
    import libcst

    if is_indented:
        module = libcst.parse_module(f"if 1:\n{code}\n")
        wrapper = libcst.ensure_type(module.body[0], libcst.If)
        block = libcst.ensure_type(wrapper.body, libcst.IndentedBlock)
        return module, block.with_changes(footer=[*block.footer, *module.footer])
    module = libcst.parse_module(f"{code}\n")
    first, *rest = module.body
    first = first.with_changes(leading_lines=[*module.header, *first.leading_lines])
    return module, libcst.IndentedBlock([first, *rest], footer=module.footer)


def _tidied(block: "libcst.IndentedBlock", level_blanks: str | None) -> "libcst.IndentedBlock":
    """The block without blanks on its empty lines.

    If `level_blanks` is given, each nested block is indented by those blanks, and each comment line
    is aligned with its block.
    """
    import libcst

    class Tidier(libcst.CSTTransformer):
        def on_leave(self, original_node: object, node: Any) -> Any:
            # To libcst, a line with only a comment is an `EmptyLine` too.
            if isinstance(node, libcst.EmptyLine) and node.comment is None:
                return libcst.EmptyLine(indent=False)
            if level_blanks and isinstance(node, libcst.EmptyLine):
                return libcst.EmptyLine(indent=True, comment=node.comment)
            if level_blanks and isinstance(node, libcst.IndentedBlock):
                return node.with_changes(indent=level_blanks)
            return node

    return libcst.ensure_type(block.visit(Tidier()), libcst.IndentedBlock)


def _without_first_line(text: str) -> str:
    _, _, rest = text.partition("\n")
    return rest


def _has_code(text: str) -> bool:
    """Whether a line, or the rest of a line, has anything but blanks and a comment."""
    stripped = text.strip()
    return bool(stripped) and not stripped.startswith("#")


def shares_line(tree: Tree, statement: ast.stmt) -> bool:
    """Whether a header or another statement stands on a line with this one."""
    end = tree.end(statement)
    after = tree.text[end : tree.line_end(end)].strip().removeprefix(";")
    return bool(tree.line_before(statement).strip()) or _has_code(after)


def put_on_own_lines(tree: Tree, statements: Iterable[ast.stmt], level_blanks: str) -> str:
    """The tree's text with each of these statements, and those on its line, on a line of its own.

    So `if a: b; c` becomes three lines. `level_blanks` indents a block that leaves its header.
    """
    line_breaks: set[Replacement] = set()
    for statement in statements:
        line_breaks.update(_line_breaks_around(tree, statement, level_blanks))
    return splice(tree.text, line_breaks)


def _line_breaks_around(
    tree: Tree, statement: ast.stmt, level_blanks: str
) -> Iterator[Replacement]:
    """The replacements that break up a statement's line: after a header's `:`, and at each `;`."""
    parent = tree.parents[statement]
    block = next(block for block in blocks_of(parent) if statement in block)
    indent = tree.indent_of(block[0])
    if tree.line_before(block[0]).strip():  # The block is on its header's line, as in `if a: b`.
        # A `case` has no position, but its pattern stands on the same line.
        header = parent.pattern if isinstance(parent, ast.match_case) else parent
        indent = tree.indent_of(header) + level_blanks
        block_start = tree.start(block[0])
        after_colon = len(tree.text[:block_start].rstrip())
        yield Replacement(after_colon, block_start, f"\n{indent}")
    for one, following in pairwise(_on_same_line(tree, statement, block)):
        yield Replacement(tree.end(one), tree.start(following), f"\n{indent}")


def _on_same_line(tree: Tree, statement: ast.stmt, block: list[ast.stmt]) -> list[ast.stmt]:
    """The statements of `block` that semicolons join to `statement`, including that statement."""
    first = last = block.index(statement)
    while first > 0 and _are_joined(tree, block[first - 1], block[first]):
        first -= 1
    while last + 1 < len(block) and _are_joined(tree, block[last], block[last + 1]):
        last += 1
    return block[first : last + 1]


def _are_joined(tree: Tree, one: ast.stmt, following: ast.stmt) -> bool:
    """Whether two statements are on one logical line, which a backslash may continue."""
    between = tree.text[tree.end(one) : tree.start(following)]
    return "\n" not in between.replace("\\\n", "")
