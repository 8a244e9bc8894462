"""A candidate edit for one difference. The solver still has to check where its pattern matches."""

import ast
import keyword
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from rewriter.model import edits
from rewriter.patterns import Match, lexer

_LINE_COST = 20  # In a proposal's `length`, a line break counts as this many more characters.
_FEWEST_NAMES = 2  # An expression's pattern with fewer names than this is vague.


class Verb(StrEnum):
    """The name of the rewriter function that declares an edit."""

    REPLACE = "replace"
    INSERT_BEFORE = "insert_before"
    INSERT_AFTER = "insert_after"
    DELETE = "delete"


@dataclass(frozen=True)
class Proposal:
    """The arguments of one edit, and the nodes at which it is meant to be made."""

    verb: Verb
    pattern: str
    code: str  # Empty for `delete`.
    nodes: Sequence[ast.AST]  # What the pattern is meant to match.
    inside: str | None = None
    count: int = 1

    @property
    def length(self) -> int:
        """How much there is to read: the characters of its texts, and a charge for each line."""
        text = f"{self.pattern}\n{self.code}\n{self.inside or ''}".strip()
        return len(text) + _LINE_COST * text.count("\n")

    @property
    def is_vague(self) -> bool:
        """Whether the pattern is an expression with hardly a name in it, such as `1` or `x + 1`.

        In another release, such a pattern could match something unrelated.
        """
        if not isinstance(self.nodes[0], ast.expr):
            return False
        words = [token.group() for token in lexer.tokens(self.pattern)]
        names = [word for word in words if word.isidentifier() and not keyword.iskeyword(word)]
        return len(names) < _FEWEST_NAMES

    def is_meant_for(self, match: Match) -> bool:
        """Whether a match is at the very nodes that the pattern was written for."""
        match self.nodes:
            case [ast.Expr(value=expression)]:
                # The pattern for a statement such as `f()` matches the expression in it.
                return match.nodes == [expression]
        return match.nodes == list(self.nodes)

    def as_edit(self) -> edits.Edit:
        pattern, code, inside, count = self.pattern, self.code, self.inside, self.count
        match self.verb:
            case Verb.REPLACE:
                return edits.replace(pattern, code, inside=inside, count=count)
            case Verb.INSERT_BEFORE:
                return edits.insert_before(pattern, code, inside=inside, count=count)
            case Verb.INSERT_AFTER:
                return edits.insert_after(pattern, code, inside=inside, count=count)
            case Verb.DELETE:
                return edits.delete(pattern, inside=inside, count=count)
