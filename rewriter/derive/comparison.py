"""The places where two functions' bodies differ, each as small as it can be.

Two blocks are compared in three passes, each on what the one before has left:

1. Statements that are the same are set aside, as by `diff`.
2. Statements that went into a block or out of one are a move (`moves.py`).
3. Statements that are much alike are paired, and compared in their blocks and in their own
   expressions (`interior.py`). The rest are insertions, removals and replacements.
"""

import ast
from collections.abc import Iterator
from itertools import product

from rewriter.derive.clauses import Clause, DefinitionNode, clauses, is_compound
from rewriter.derive.correspondence import NO_PAIR, IndexPair, best_pairs, stretches
from rewriter.derive.difference import Difference, KeptBlock
from rewriter.derive.interior import Interior
from rewriter.derive.moves import best_move
from rewriter.derive.numbering import NumberedFunction
from rewriter.derive.sides import Sides


class Comparison:
    """Compares the bodies of two functions, as soon as it is made.

    `differences` are in the text's order. `distance` is their size: 0 for equal bodies.
    """

    def __init__(self, old: NumberedFunction, new: NumberedFunction) -> None:
        self.sides = Sides(old, new)
        self._interior = Interior(self.sides)
        self.differences = list(self._in_blocks(old.body, new.body))
        self.distance = sum(map(self.sides.cost, self.differences))

    def repeats_of(self, difference: Difference) -> list[Difference]:
        """The other places where the same old code becomes the same new code."""
        old, new = self.sides.old, self.sides.new
        return [
            other
            for other in self.differences
            if other is not difference
            and old.number(other.old) == old.number(difference.old)
            and new.number(other.new) == new.number(difference.new)
        ]

    def _in_blocks(self, old: Clause, new: Clause) -> Iterator[Difference]:
        """The differences in two blocks. They lie in the gaps between the unchanged statements."""
        if self.sides.old.block_number(old) == self.sides.new.block_number(new):
            return
        old_block, new_block = old.effective, new.effective
        for gap in self.sides.gaps(old_block, new_block):
            yield from self._in_gap(
                Difference(
                    old_block[gap.old],
                    new_block[gap.new],
                    parent=old.node,
                    siblings=old_block,
                    index=gap.old.start,
                )
            )

    def _in_gap(self, gap: Difference) -> Iterator[Difference]:
        """Split a gap between unchanged statements into smaller differences.

        If it has a move, that is one difference, and what lies before and behind it is split in
        turn. Otherwise statements that are alike are paired, and what is left over stays whole.
        """
        if move := best_move(self.sides, gap.old, gap.new):
            before = _narrowed(gap, slice(0, move.old.start), slice(0, move.new.start))
            yield from self._in_gap(before)
            moved = _narrowed(gap, move.old, move.new)
            moved.kept = [move.kept]
            yield moved
            behind = _narrowed(gap, slice(move.old.stop, None), slice(move.new.stop, None))
            yield from self._in_gap(behind)
            return
        for stretch in stretches(self._pairs_in(gap), len(gap.old), len(gap.new)):
            difference = _narrowed(gap, stretch.old, stretch.new)
            if stretch.is_pair:
                yield from self._in_pair(difference)
            else:
                yield difference

    def _pairs_in(self, gap: Difference) -> list[IndexPair]:
        """Which of a gap's old statements are versions of which of its new ones."""
        match gap.old, gap.new:
            case [old], [new] if type(old) is type(new) and not is_compound(old):
                return [IndexPair(0, 0)]  # In one place and of one type, they need not be alike.
        return best_pairs(gap.old, gap.new, self.sides.rate_statements)

    def _in_pair(self, whole: Difference) -> list[Difference]:
        """The differences between two versions of one statement, which `whole` has as its sides.

        The answer is `[whole]` if only replacing the entire statement will do. For that case
        `whole.kept` is filled in here, so that the edit need not spell out the blocks that stay.
        """
        old, new = whole.old[0], whole.new[0]
        if self.sides.are_same(old, new):
            return []
        old_clauses, new_clauses = list(clauses(old)), list(clauses(new))
        whole.kept = self._kept_blocks(old_clauses, new_clauses)
        if _keywords(old_clauses) != _keywords(new_clauses):  # As when an `else` is added.
            return [whole]
        found: list[Difference] = []
        # Code that is in no clause: a simple statement, or the `match x:` line above its cases.
        if not old_clauses or isinstance(old, ast.Match):
            if self._interior.is_editable_inside(old, new):
                found += self._interior.differences(old, new)
            else:
                found.append(whole)
        for old_clause, new_clause in zip(old_clauses, new_clauses, strict=True):
            if old_clause.has_own_header:
                found += self._in_header(old_clause.node, new_clause.node, whole)
            found += self._in_blocks(old_clause, new_clause)
        # The statements do differ, so finding nothing means that no smaller edit reaches it.
        if not found or whole in found:
            return [whole]
        for difference in found:
            difference.put_within(whole)
        return found

    def _in_header(self, old: ast.AST, new: ast.AST, whole: Difference) -> list[Difference]:
        """The differences in two headers, such as `if a:` and `if b:`.

        They are the smallest that will do: expressions within the header, or the header itself, or
        `whole`, which replaces the statement.
        """
        if not self.sides.are_same(_decorators(old), _decorators(new)):  # They are not in a header.
            return [whole]
        if self._interior.is_editable_inside(old, new):
            return self._interior.differences(old, new)
        if isinstance(old, ast.match_case):  # No pattern can be a `case` line.
            return [whole]
        return [Difference([old], [new], is_header=True)]

    def _kept_blocks(self, old: list[Clause], new: list[Clause]) -> list[KeptBlock]:
        """Pair the blocks of two statements, in any order. The best pairs are taken first."""
        ratings = {pair: self.sides.rate_clauses(*pair) for pair in product(old, new)}
        kept = []
        taken: set[Clause] = set()
        for old_clause, new_clause in sorted(ratings, key=lambda pair: -ratings[pair]):
            is_free = old_clause not in taken and new_clause not in taken
            if is_free and ratings[old_clause, new_clause] > NO_PAIR:
                taken |= {old_clause, new_clause}
                kept.append(KeptBlock(old_clause.block, new_clause.block))
        return kept


def _narrowed(gap: Difference, old: slice, new: slice) -> Difference:
    """The difference between some of a gap's old statements and some of its new ones."""
    index = gap.index + old.start
    return Difference(
        gap.old[old], gap.new[new], parent=gap.parent, siblings=gap.siblings, index=index
    )


def _keywords(statement_clauses: list[Clause]) -> list[tuple[type, str]]:
    """A value that is equal for two statements with the same keywords, as `if`, `elif`, `else`."""
    return [(type(clause.node), clause.field) for clause in statement_clauses]


def _decorators(node: ast.AST) -> list[ast.expr]:
    return node.decorator_list if isinstance(node, DefinitionNode) else []
