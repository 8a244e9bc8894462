"""The two functions of a comparison, and how alike a piece of one is to a piece of the other."""

import ast
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rewriter.derive import correspondence
from rewriter.derive.clauses import Clause, is_compound
from rewriter.derive.correspondence import NO_PAIR, Stretch
from rewriter.derive.difference import Difference
from rewriter.derive.numbering import NumberedFunction
from rewriter.derive.piece import Code, Piece
from rewriter.locate.likeness import likeness

_EDITED = 0.5  # With at least this likeness, one piece of code is taken for an edit of another.
# With at least this likeness, two `if` blocks are taken for one branch whose condition has changed.
_RETESTED = 0.85


@dataclass(frozen=True)
class Sides:
    """The old and the new function, with measures of how their pieces compare.

    A method that compares takes a piece of the old function, and then a piece of the new one. The
    `rate_` methods say how good a pair two pieces make: the higher the better, and `NO_PAIR` if
    neither is a version of the other.
    """

    old: NumberedFunction
    new: NumberedFunction

    def are_same(self, old: Piece, new: Piece) -> bool:
        return self.old.number(old) == self.new.number(new)

    def gaps(self, old: Sequence[Code], new: Sequence[Code]) -> Iterator[Stretch]:
        """The stretches of two lists that lie between the items which are the same."""
        old_numbers = [self.old.number(item) for item in old]
        new_numbers = [self.new.number(item) for item in new]
        return correspondence.gaps(old_numbers, new_numbers)

    def cost(self, difference: Difference) -> int:
        """How many nodes and values a difference removes and adds, in all."""
        return self.old.size(difference.old) + self.new.size(difference.new)

    def likeness(self, old: Sequence[Code], new: Sequence[Code]) -> float:
        """How alike two pieces are by their words, from 0 to 1."""
        return likeness(self.old.words(old), self.new.words(new))

    def worth(self, old: Sequence[Code], new: Sequence[Code]) -> float:
        """A score for taking `new` as an edit of `old`: their shared words times their likeness.

        Likeness alone would prefer one short statement that is unchanged (likeness 1, 3 words) to a
        long block that is a little changed (likeness 0.8, 50 words). Their worths are 3 and 40.
        """
        shared_words = self.old.words(old) & self.new.words(new)
        return self.likeness(old, new) * len(shared_words)

    def rate_statements(self, old: ast.stmt, new: ast.stmt) -> float:
        """Rate two statements as a pair: by their likeness, or `NO_PAIR` if that is too low.

        A simple statement never pairs with a compound one. Otherwise, statements about the same
        thing (see `_topic_of`), such as two assignments to `x`, always pair.
        """
        if is_compound(old) != is_compound(new):
            return NO_PAIR
        word_likeness = self.likeness([old], [new])
        if self._have_same_topic(old, new):
            return _EDITED + word_likeness / 2  # Always a pair, rated between `_EDITED` and 1.
        return word_likeness if word_likeness >= _EDITED else NO_PAIR

    def rate_clauses(self, old: Clause, new: Clause) -> float:
        """Rate two clauses as a pair: by the likeness of their blocks, or `NO_PAIR` if too low.

        Clauses whose headers are about the same thing (see `_topic_of`), such as two `if` clauses
        with the same condition, always pair, and outrank the other pairs.
        """
        word_likeness = self.likeness(old.block, new.block)
        required_likeness = _EDITED
        if old.has_own_header and new.has_own_header:
            if self._have_same_topic(old.node, new.node):
                return 1 + word_likeness  # A likeness alone is at most 1.
            if isinstance(old.node, ast.If):
                # The conditions differ, and even two different branches are often much alike.
                required_likeness = _RETESTED
        return word_likeness if word_likeness >= required_likeness else NO_PAIR

    def rate_items(self, old: Code, new: Code) -> float:
        """Rate two arguments, elements or operands as a pair: by their likeness, or `NO_PAIR`.

        A keyword argument pairs only with a keyword argument of the same name.
        """
        if isinstance(old, ast.keyword) and isinstance(new, ast.keyword):
            return 1 if old.arg == new.arg else NO_PAIR
        if isinstance(old, ast.keyword) or isinstance(new, ast.keyword):
            return NO_PAIR
        word_likeness = self.likeness([old], [new])
        return word_likeness if word_likeness >= _EDITED else NO_PAIR

    def _have_same_topic(self, old: ast.AST, new: ast.AST) -> bool:
        """Whether both statements have a topic (see `_topic_of`), and it is the same."""
        old_topic, new_topic = _topic_of(old), _topic_of(new)
        return bool(old_topic and new_topic) and self.are_same(old_topic, new_topic)


def _topic_of(statement: ast.AST) -> Piece:
    """What a statement is about: `x` in `x = 1`, in `if x:` and in `def x():`. Otherwise None.

    Statements with the same topic are likely to be versions of each other, however else they
    differ. The topic is a node, a list of nodes or a name, whichever the statement's field has.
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
