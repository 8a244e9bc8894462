"""Whether a function began as a copy of one release of another."""

import ast
import functools
import re
from typing import NamedTuple

from rewriter import cache
from rewriter.locate import Library
from rewriter.locate import likeness as measure
from rewriter.locate.syntax import indentation, parse_statement
from rewriter.model import Target

_LEAST_RUNS = 10  # A shorter function looks like many others.
_SHARE = 0.5  # Of the original's runs, what a copy has kept.


class Body(NamedTuple):
    """A function's statements without their layout, comments, docstrings and annotations."""

    lines: tuple[str, ...]
    runs: measure.Fragments


def body(text: str) -> Body:
    return _body(_lines(text))


def bodies(library: Library, targets: list[Target]) -> dict[Target, Body]:
    """Those of many functions in one release. Only what is new in it is parsed."""

    def compute() -> list[tuple[str, ...]]:
        sources = (library.source(target.module) for target in targets)
        return [
            _lines(_cut(s.text, t.qualname)) if s else ()
            for s, t in zip(sources, targets, strict=True)
        ]

    identity = library.identity(targets[0].package) if targets else None
    found = cache.remember(("bodies", identity, targets), compute) if identity else compute()
    return dict(zip(targets, map(_body, found), strict=True))


def _cut(text: str, qualname: str) -> str:
    """A definition, by indentation alone: a history has thousands of files, too many to parse."""
    for name in qualname.split("."):
        starts = list(re.finditer(rf"(?:class|def) {re.escape(name)}[(:\[]", text))
        lines = [text.rfind("\n", 0, each.start()) + 1 for each in starts]
        if not lines:
            return ""
        # The outermost of that name, and of those the last, which overloads come before.
        start = min(lines[::-1], key=lambda at: len(indentation(text[at : at + 80])))
        depth = len(indentation(text[start : start + 80]))
        end = re.compile(
            rf"\n[ \t]{{0,{depth}}}(?:@|(?:async )?def |class |\w+ = |if |try:)"
        ).search(text, start)
        text = text[start : end.start() + 1 if end else None]
    return text


@functools.lru_cache(maxsize=2048)
def _body(lines: tuple[str, ...]) -> Body:
    return Body(lines, measure.runs("\n".join(lines)))


def likeness(copy: Body, original: Body) -> float:
    """0 unless it is a copy."""
    shared = len(copy.runs & original.runs)
    is_copy = shared >= _LEAST_RUNS and shared >= _SHARE * len(original.runs)
    return measure.likeness(copy.runs, original.runs) if is_copy else 0


def lost(copy: Body, then: Body, now: Body) -> str:
    """One of upstream's changes that the copy has not followed, in words, or nothing."""
    own, old, new = ({line.strip() for line in each.lines} for each in (copy, then, now))
    gained = [line.strip() for line in now.lines if line.strip() not in own | old]
    dropped = [line.strip() for line in then.lines if line.strip() in own - new]
    more = len(gained or dropped) - 1
    rest = f" and {more} more {'line' if more == 1 else 'lines'}" * (more > 0)
    if gained:
        return f"it lacks upstream's `{gained[0][:120]}`{rest}"
    return f"upstream has dropped `{dropped[0][:120]}`{rest}" if dropped else ""


@functools.lru_cache(maxsize=2048)
def _lines(text: str) -> tuple[str, ...]:
    try:
        function = _Bare().visit(parse_statement(text))
        return tuple("\n".join(map(ast.unparse, function.body)).split("\n"))
    except (SyntaxError, ValueError, IndexError, AttributeError, RecursionError):
        return ()  # A lambda's line, say.


class _Bare(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return (
            ast.copy_location(ast.Assign([node.target], node.value), node) if node.value else None
        )

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)
