"""A function's statements without their layout, by which a copy is told from other code."""

import ast
import functools
import re
from dataclasses import dataclass

from rewriter import cache
from rewriter.locate import Library, likeness
from rewriter.locate.syntax import FunctionNode, indentation, parse_statement
from rewriter.model import Target

_LEAST_RUNS = 10  # Of tokens. A shorter function looks like many others.
_LEAST_SHARE = 0.5  # Of the original's runs, what a copy has kept.
_LEAST_STATEMENTS = 3
_SAME_STATEMENT = 0.7  # A statement that is this like the original's is that one, edited.
_BARE_HEADERS = {"else:", "try:", "finally:", ""}
_BODIES_KEPT = 2048


@dataclass(frozen=True)
class Body:
    """It has no comments, docstrings or annotations."""

    lines: tuple[str, ...]  # One for each statement, or for the header of its block.

    @functools.cached_property
    def runs(self) -> likeness.Fragments:
        return likeness.runs("\n".join(self.lines))

    @functools.cached_property
    def statements(self) -> list[str]:
        return [line.strip() for line in self.lines if line.strip() not in _BARE_HEADERS]

    def likeness_to(self, original: "Body") -> float:
        """Up to 1 if this is a copy of the original, and else 0."""
        shared = len(self.runs & original.runs)
        if shared < _LEAST_RUNS or shared < _LEAST_SHARE * len(original.runs):
            return 0
        if not self._shares_statements_with(original):
            return 0
        return likeness.likeness(self.runs, original.runs)

    def _shares_statements_with(self, original: "Body") -> bool:
        own, theirs = set(self.statements), set(original.statements)
        shared = sum(statement in own for statement in original.statements)
        if shared >= _LEAST_STATEMENTS:
            return True
        rewritten = [likeness.words(statement) for statement in own - theirs]
        for words in map(likeness.words, theirs - own):
            if any(likeness.likeness(words, other) >= _SAME_STATEMENT for other in rewritten):
                shared += 1
        return shared >= _LEAST_STATEMENTS


@functools.lru_cache(_BODIES_KEPT)
def body_of(text: str) -> Body:
    """The body of the `def` in a text. It is empty for anything else, such as a lambda's line."""
    try:
        function = parse_statement(text)
        if not isinstance(function, FunctionNode):
            return Body(())
        statements = _WithoutTypes().visit(function).body
        return Body(tuple("\n".join(map(ast.unparse, statements)).split("\n")))
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return Body(())


def bodies_in(library: Library, targets: list[Target]) -> list[Body]:
    """The bodies of some functions of one distribution. One that a release lacks is empty."""

    def compute() -> list[tuple[str, ...]]:
        found = []
        for target in targets:
            source = library.source(target.module)
            found.append(body_of(_cut_out(source.text, target.qualname) if source else "").lines)
        return found

    identity = library.identity(targets[0].package)
    rows = cache.remember(("bodies", identity, targets), compute) if identity else compute()
    return [Body(lines) for lines in rows]


def _cut_out(text: str, qualname: str) -> str:
    """A definition, by indentation alone: a history has thousands of files, too many to parse."""
    for name in qualname.split("."):
        headers = re.finditer(rf"(?:class|def) {re.escape(name)}[(:\[]", text)
        depths = {}  # By the offset of the header's line.
        for header in headers:
            line_start = text.rfind("\n", 0, header.start()) + 1
            depths[line_start] = len(indentation(text[line_start : header.end()]))
        if not depths:
            return ""
        # The outermost of that name, and of those the last, which overloads come before.
        start = min(reversed(depths), key=depths.__getitem__)
        next_statement = (
            rf"\n[ \t]{{0,{depths[start]}}}(?:@|(?:async )?def |class |\w+ = |if |try:)"
        )
        end = re.compile(next_statement).search(text, start)
        text = text[start : end.start() + 1 if end else None]
    return text


class _WithoutTypes(ast.NodeTransformer):
    """It takes out docstrings too."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value is None:
            return None
        return ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)
