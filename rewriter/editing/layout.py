"""Indentation, and which statements share a line.

libcst moves code of several lines, since it knows which blanks are indentation and which belong to
a string. It is slow to import, so that happens only when there is such code.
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


def one_level_of(function: Tree) -> str:
    """One level of indentation, as a function's file has it."""
    level = function.indent_of(function.function.body[0]).removeprefix(function.indent)
    if level:
        return level
    # The body stands on the line of the `def`.
    return "\t" if "\t" in function.indent else "    "


@functools.lru_cache(maxsize=256)
def reindent(code: str, indent: str, level: str | None = None) -> str:
    """Whole statements moved to `indent`.

    `level` is the blanks for one level of indentation. If given, inner blocks get that too.
    """
    if "\n" not in code:
        return indent + code.lstrip()
    first_line = next(line for line in code.split("\n") if _holds_code(line))
    first_word = tokens(first_line)[0].group()
    if first_word in snippet.OPENINGS:  # A clause does not parse without a statement before it.
        opened = f"{indentation(first_line)}{snippet.OPENINGS[first_word]}\n{code}"
        return _without_first_line(reindent(opened, indent, level))

    module, block = _parse_as_block(code, is_indented=first_line.startswith((" ", "\t", "\f")))
    moved = _tidied(block, level).with_changes(indent=indent)
    return code_of_block(module, moved).removesuffix("\n")


def code_of_block(module: "libcst.Module", block: "libcst.IndentedBlock") -> str:
    """The text of a block. libcst indents one only under a header, which is then cut off."""
    import libcst

    return _without_first_line(module.code_for_node(libcst.If(libcst.Integer("1"), block)))


def _parse_as_block(code: str, is_indented: bool) -> tuple["libcst.Module", "libcst.IndentedBlock"]:
    """Parse statements into one block, and return it with the module that can print it.

    libcst gives the comments before and after the code to the module. They are moved into the
    block, so that they move with it.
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


def _tidied(block: "libcst.IndentedBlock", level: str | None) -> "libcst.IndentedBlock":
    """The block without blanks on empty lines.

    With `level`, each inner block is indented by that, and comments line up with their block.
    """
    import libcst

    class Tidier(libcst.CSTTransformer):
        def on_leave(self, original_node: object, node: Any) -> Any:
            if isinstance(node, libcst.EmptyLine) and node.comment is None:
                return libcst.EmptyLine(indent=False)
            if level and isinstance(node, libcst.EmptyLine):
                return libcst.EmptyLine(indent=True, comment=node.comment)
            if level and isinstance(node, libcst.IndentedBlock):
                return node.with_changes(indent=level)
            return node

    return libcst.ensure_type(block.visit(Tidier()), libcst.IndentedBlock)


def _without_first_line(text: str) -> str:
    _, _, rest = text.partition("\n")
    return rest


def _holds_code(text: str) -> bool:
    """False for a line, or the rest of one, that is blank or only a comment."""
    stripped = text.strip()
    return bool(stripped) and not stripped.startswith("#")


def shares_line(tree: Tree, statement: ast.stmt) -> bool:
    """Whether a header or another statement stands on a line with this one."""
    end = tree.end(statement)
    after = tree.text[end : tree.line_end(end)].strip().removeprefix(";")
    return bool(tree.line_before(statement).strip()) or _holds_code(after)


def spread(tree: Tree, statements: Iterable[ast.stmt], level: str) -> str:
    """The text with a line of its own for each statement, and for those that share its line.

    So `if a: b; c` becomes three lines.
    """
    line_breaks: set[Replacement] = set()
    for statement in statements:
        line_breaks.update(_line_breaks_around(tree, statement, level))
    return splice(tree.text, line_breaks)


def _line_breaks_around(tree: Tree, statement: ast.stmt, level: str) -> Iterator[Replacement]:
    """The line breaks that part a statement from its header, and from those joined to it by `;`."""
    parent = tree.parents[statement]
    block = next(block for block in blocks_of(parent) if statement in block)
    indent = tree.indent_of(block[0])
    if tree.line_before(block[0]).strip():  # The block follows its colon.
        # A `case` has no position, but its pattern stands on the same line.
        header = parent.pattern if isinstance(parent, ast.match_case) else parent
        indent = tree.indent_of(header) + level
        block_start = tree.start(block[0])
        after_colon = len(tree.text[:block_start].rstrip())
        yield Replacement(after_colon, block_start, f"\n{indent}")
    for one, following in pairwise(_on_same_line(tree, statement, block)):
        yield Replacement(tree.end(one), tree.start(following), f"\n{indent}")


def _on_same_line(tree: Tree, statement: ast.stmt, block: list[ast.stmt]) -> list[ast.stmt]:
    """A statement with those that semicolons join to it."""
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
