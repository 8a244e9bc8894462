"""The two functions of a comparison, and how alike a piece of one is to a piece of the other."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.derive import correspondence
from rewriter.derive.clauses import Clause, is_compound
from rewriter.derive.correspondence import NO_PAIR, Stretch
from rewriter.derive.difference import Difference
from rewriter.derive.numbering import NumberedFunction
from rewriter.locate.likeness import likeness
from rewriter.patterns.sequences import Item

_EDITED = 0.5  # The likeness from which one piece of code is taken for an edit of another.
_RETESTED = 0.85  # The likeness from which an `if` block is the same branch with a new condition.


@dataclass(frozen=True)
class Sides:
    """Each method takes a piece of `old`, and then a piece of `new`.

    The `rate_` methods say how good a pair two pieces make: the higher the better, and `NO_PAIR`
    for two that are no versions of each other.
    """

    old: NumberedFunction
    new: NumberedFunction

    def are_same(self, old: Item, new: Item) -> bool:
        return self.old.number(old) == self.new.number(new)

    def gaps(self, old: list[Item], new: list[Item]) -> Iterator[Stretch]:
        """The stretches of two lists that lie between the items which are the same."""
        old_numbers = [self.old.number(item) for item in old]
        new_numbers = [self.new.number(item) for item in new]
        return correspondence.gaps(old_numbers, new_numbers)

    def cost(self, difference: Difference) -> int:
        """How much code a difference takes away and adds."""
        return self.old.size(difference.old) + self.new.size(difference.new)

    def likeness(self, old: list[Item], new: list[Item]) -> float:
        """How alike two pieces are by their words, from 0 to 1."""
        return likeness(self.old.words(old), self.new.words(new))

    def worth(self, old: list[Item], new: list[Item]) -> float:
        """How much is saved by taking one for a version of the other: more for longer code."""
        shared_words = self.old.words(old) & self.new.words(new)
        return self.likeness(old, new) * len(shared_words)

    def rate_statements(self, old: ast.stmt, new: ast.stmt) -> float:
        """Rate two statements by their likeness. A simple one never pairs with a compound one."""
        if is_compound(old) != is_compound(new):
            return NO_PAIR
        alike = self.likeness([old], [new])
        if self._have_one_topic(old, new):
            return _EDITED + alike / 2  # Always a pair, rated between `_EDITED` and 1.
        return alike if alike >= _EDITED else NO_PAIR

    def rate_clauses(self, old: Clause, new: Clause) -> float:
        """Rate two clauses by their blocks. Those whose headers have one topic always pair."""
        alike = self.likeness(old.block, new.block)
        least = _EDITED
        if old.has_own_header and new.has_own_header:
            if self._have_one_topic(old.node, new.node):
                return 1 + alike  # More than any likeness alone.
            if isinstance(old.node, ast.If):
                # The conditions differ, and even two different branches are often much alike.
                least = _RETESTED
        return alike if alike >= least else NO_PAIR

    def rate_items(self, old: Item, new: Item) -> float:
        """For arguments, elements and operands. Keyword arguments are paired by their name."""
        if isinstance(old, ast.keyword) and isinstance(new, ast.keyword):
            return 1 if old.arg == new.arg else NO_PAIR
        if isinstance(old, ast.keyword) or isinstance(new, ast.keyword):
            return NO_PAIR
        alike = self.likeness([old], [new])
        return alike if alike >= _EDITED else NO_PAIR

    def _have_one_topic(self, old: ast.AST, new: ast.AST) -> bool:
        """Whether both statements have a topic (see `topic_of`), and it is the same."""
        old_topic, new_topic = topic_of(old), topic_of(new)
        return bool(old_topic and new_topic) and self.are_same(old_topic, new_topic)


def topic_of(statement: ast.AST) -> Item:
    """What a statement is about, if anything: `x` in `x = 1`, in `if x:` and in `def x():`.

    Two statements with one topic are versions of each other, however else they differ.
    """
    match statement:
        case ast.AnnAssign():
            return [statement.target]
        case ast.Assign() | ast.Delete():
            return statement.targets
        case ast.If() | ast.While() | ast.Assert():
            return statement.test
        case ast.For() | ast.AsyncFor():
            return statement.iter
        case ast.With() | ast.AsyncWith():
            return statement.items
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return statement.name
    if sys.version_info >= (3, 12) and isinstance(statement, ast.TypeAlias):
        return statement.name
    return None
