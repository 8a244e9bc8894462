"""Indentation. libcst knows which blanks are indentation and which belong to a string."""

import ast
import functools
from collections.abc import Iterable
from typing import Any

from rewriter.locate.syntax import indentation
from rewriter.patterns import BLOCKS, Span, Tree, snippet, splice


def step_of(function: Tree) -> str:
    """One level of indentation, as a function's file has it."""
    inner = function.indent_of(function.function.body[0]).removeprefix(function.indent)
    return inner or ("\t" if "\t" in function.indent else "    ")


@functools.lru_cache(maxsize=256)
def reindent(code: str, indent: str, step: str | None = None) -> str:
    """Whole statements moved to `indent`, and their inner blocks stepped by `step` if given."""
    if "\n" not in code:
        return indent + code.lstrip()
    import libcst

    first = next(line for line in code.split("\n") if line.strip()[:1] not in ("", "#"))
    if lead := snippet.OPENINGS.get(snippet.tokens(first)[0][0]):  # A clause cannot stand alone.
        return reindent(f"{indentation(first)}{lead}\n{code}", indent, step).partition("\n")[2]
    if first[0] in " \t\f":
        module = libcst.parse_module(f"if 1:\n{code}\n")
        block = libcst.ensure_type(module.body[0], libcst.If).body
        assert isinstance(block, libcst.IndentedBlock)
        block = block.with_changes(footer=[*block.footer, *module.footer])
    else:
        module = libcst.parse_module(f"{code}\n")
        opening, *rest = module.body
        opening = opening.with_changes(leading_lines=[*module.header, *opening.leading_lines])
        block = libcst.IndentedBlock([opening, *rest], footer=module.footer)

    class Tidy(libcst.CSTTransformer):
        def on_leave(self, original_node: object, node: Any) -> Any:
            if isinstance(node, libcst.EmptyLine) and (step or node.comment is None):
                return libcst.EmptyLine(indent=bool(node.comment), comment=node.comment)
            is_stepped = step and isinstance(node, libcst.IndentedBlock)
            return node.with_changes(indent=step) if is_stepped else node

    tidy = libcst.ensure_type(block.visit(Tidy()), libcst.IndentedBlock)
    placed = libcst.If(libcst.Integer("1"), tidy.with_changes(indent=indent))
    return module.code_for_node(placed).partition("\n")[2].removesuffix("\n")


def shares_line(tree: Tree, statement: ast.stmt) -> bool:
    """Whether a header or another statement stands on a line with this one."""
    start, end = tree.span(statement)
    after = tree.text[end : tree.line_end(end)].strip().removeprefix(";").lstrip()
    return bool(tree.text[tree.line_start(start) : start].strip()) or after[:1] not in ("", "#")


def spread(tree: Tree, statements: Iterable[ast.stmt], step: str) -> str:
    """The text with a line of its own for each statement, and for those that share its line."""
    changes: dict[Span, str] = {}
    for statement in statements:
        holder = tree.parents[statement]
        lists: list[list[ast.stmt]] = [getattr(holder, field, []) for field in BLOCKS]
        block = next(each for each in lists if statement in each)
        start = tree.span(block[0])[0]
        indent = tree.indent_of(block[0])
        first = last = block.index(statement)
        if tree.text[tree.line_start(start) : start].strip():  # The block follows its colon.
            is_case = isinstance(holder, ast.match_case)
            indent = tree.indent_of(holder.pattern if is_case else holder) + step
            changes[len(tree.text[:start].rstrip()), start] = f"\n{indent}"
        while first and _joined(tree, block[first - 1], block[first]):
            first -= 1
        while last + 1 < len(block) and _joined(tree, block[last], block[last + 1]):
            last += 1
        for index in range(first, last):
            changes[tree.span(block[index])[1], tree.span(block[index + 1])[0]] = f"\n{indent}"
    return splice(tree.text, ((*span, new) for span, new in changes.items()))


def _joined(tree: Tree, one: ast.stmt, other: ast.stmt) -> bool:
    return "\n" not in tree.text[tree.span(one)[1] : tree.span(other)[0]].replace("\\\n", "")
