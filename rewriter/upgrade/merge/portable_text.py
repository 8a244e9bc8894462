"""A library's function, spelled so that its lines can stand in another module."""

import __future__

import ast
from collections.abc import Callable, Iterator

from rewriter.derive import cutouts
from rewriter.derive.single_import import written_module
from rewriter.locate import Function, Source
from rewriter.patterns import Replacement, Tree, lexer, splice


def with_absolute_imports(function: Function) -> str:
    """The function's text, with `from lib.a import b` for each `from .a import b` in it."""
    tree = Tree(function.text)
    replacements = []
    for node in tree.parents:
        if isinstance(node, ast.ImportFrom) and node.level:
            module = function.source.absolute(written_module(node)) or written_module(node)
            first, *rest = lexer.tokens(tree.text, tree.span(node))
            keyword = next(token for token in rest if token.group() == "import")
            replacements.append(Replacement(first.end(), keyword.start(), f" {module} "))
    return splice(tree.text, replacements)


def without_unusable_types(text: str, base: str, is_usable: Callable[[ast.expr], bool]) -> str:
    """Upstream's text, without those of its new annotations that could not stand in the copy.

    A type changes nothing that runs, so it is not worth a conflict.
    """
    tree = Tree(text)
    known = {ast.dump(annotation) for annotation, _ in _annotations(Tree(base))}
    removals = []
    for annotation, sign in _annotations(tree):
        if ast.dump(annotation) not in known and not is_usable(annotation):
            start, end = cutouts.with_parentheses(tree, tree.span(annotation))
            before = tree.text[: tree.text.rindex(sign, 0, start)].rstrip(" ")
            rest = tree.text[end:]
            if isinstance(tree.parents[annotation], ast.arg) and rest.startswith(" = "):
                removals.append(Replacement(len(before), end + len(" = "), "="))
            else:
                removals.append(Replacement(len(before), end, ""))
    return splice(tree.text, removals)


def defers_types(source: Source) -> bool:
    """Whether a module has `from __future__ import annotations`, and so never evaluates them."""
    return bool(source.outline.future_flags & __future__.annotations.compiler_flag)


def _annotations(tree: Tree) -> Iterator[tuple[ast.expr, str]]:
    """The function's own annotations, each with the sign that stands before it."""
    function = tree.function
    for node in ast.iter_child_nodes(function.args):
        if isinstance(node, ast.arg) and node.annotation:
            yield node.annotation, ":"
    if function.returns:
        yield function.returns, "->"
    for statement, parent in tree.parents.items():
        is_variable = isinstance(statement, ast.AnnAssign) and not isinstance(parent, ast.ClassDef)
        if is_variable and isinstance(statement, ast.AnnAssign) and statement.value:
            yield statement.annotation, ":"
