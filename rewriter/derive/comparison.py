"""The places where two functions' bodies differ, each as small as it can be.

Two blocks are compared in three passes. Each pass gets the statements that are still unexplained:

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
    """Compares the bodies of two functions. The constructor does all the work.

    `differences` are in the text's order. `distance` is how much code they remove and add in all,
    and is 0 for equal bodies.
    """

    def __init__(self, old: NumberedFunction, new: NumberedFunction) -> None:
        self.sides = Sides(old, new)
        self._interior = Interior(self.sides)
        self.differences = list(self._compare_blocks(old.body, new.body))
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

    def _compare_blocks(self, old: Clause, new: Clause) -> Iterator[Difference]:
        """The differences between two blocks: all that lies between their unchanged statements."""
        if self.sides.old.block_number(old) == self.sides.new.block_number(new):
            return
        old_block, new_block = old.effective, new.effective
        for gap in self.sides.gaps(old_block, new_block):
            yield from self._split_gap(
                Difference(
                    old_block[gap.old],
                    new_block[gap.new],
                    parent=old.node,
                    siblings=old_block,
                    index=gap.old.start,
                )
            )

    def _split_gap(self, gap: Difference) -> Iterator[Difference]:
        """Split a gap between unchanged statements into smaller differences.

        `gap` has all the old and all the new statements that lie between two unchanged ones. There
        are two cases:

        - Some statements have moved into a block or out of one. The move is one difference, and the
          statements before it and after it are split recursively.
        - Nothing has moved. Statements that are alike are paired and compared in depth. Each run of
          unpaired statements is one difference.
        """
        if move := best_move(self.sides, gap.old, gap.new):
            before = _narrowed(gap, slice(0, move.old.start), slice(0, move.new.start))
            yield from self._split_gap(before)
            moved = _narrowed(gap, move.old, move.new)
            moved.kept = [move.kept]
            yield moved
            after = _narrowed(gap, slice(move.old.stop, None), slice(move.new.stop, None))
            yield from self._split_gap(after)
            return
        for stretch in stretches(self._pair_statements(gap), len(gap.old), len(gap.new)):
            difference = _narrowed(gap, stretch.old, stretch.new)
            if stretch.is_pair:
                yield from self._compare_statements(difference)
            else:
                yield difference

    def _pair_statements(self, gap: Difference) -> list[IndexPair]:
        """Which of a gap's old statements are versions of which of its new ones."""
        match gap.old, gap.new:
            case [old], [new] if type(old) is type(new) and not is_compound(old):
                # One simple statement has replaced another of its type, as a `return` a `return`.
                # They are paired even if they share no word.
                return [IndexPair(0, 0)]
        return best_pairs(gap.old, gap.new, self.sides.rate_statements)

    def _compare_statements(self, whole: Difference) -> list[Difference]:
        """The differences between two versions of one statement.

        `whole` is the difference that replaces the entire old statement with the new one. The
        answer is a list of smaller differences, each linked to `whole`, or else `[whole]` if
        smaller edits cannot do the job. `whole.kept` is set here in both cases, so that an edit for
        `whole` need not spell out the blocks that stay.
        """
        old, new = whole.old[0], whole.new[0]
        if self.sides.are_same(old, new):
            return []
        old_clauses, new_clauses = list(clauses(old)), list(clauses(new))
        whole.kept = self._kept_blocks(old_clauses, new_clauses)
        if _keywords(old_clauses) != _keywords(new_clauses):  # As when an `else` is added.
            return [whole]
        found = self._compare_outside_clauses(whole)
        for old_clause, new_clause in zip(old_clauses, new_clauses, strict=True):
            if old_clause.has_own_header:
                found += self._compare_headers(old_clause.node, new_clause.node, whole)
            found += self._compare_blocks(old_clause, new_clause)
        # The statements do differ, so an empty `found` means that no smaller edit can make the
        # difference. And if one place needs `whole`, that edit covers the other places too.
        if not found or whole in found:
            return [whole]
        for difference in found:
            difference.put_within(whole)
        return found

    def _compare_outside_clauses(self, whole: Difference) -> list[Difference]:
        """The differences in the code of a statement that belongs to none of its clauses.

        That is all of a simple statement, and the line `match x:` of a `match`, whose clauses are
        its cases. Other statements have no such code. `whole` replaces the entire statement, and is
        the answer if no smaller edit will do.
        """
        old, new = whole.old[0], whole.new[0]
        if is_compound(old) and not isinstance(old, ast.Match):
            return []
        if self._interior.is_editable_inside(old, new):
            return self._interior.differences_inside(old, new)
        return [whole]

    def _compare_headers(self, old: ast.AST, new: ast.AST, whole: Difference) -> list[Difference]:
        """The differences between the headers of two nodes, such as `if a:` and `if b:`.

        The answer is the smallest that will do: differences within the header's expressions (none
        for equal headers), or the header as a whole, or else `whole`, the difference that replaces
        the entire statement.
        """
        if not self.sides.are_same(_decorators(old), _decorators(new)):
            return [whole]  # Decorators stand above the header, so an edit of it cannot reach them.
        if self._interior.is_editable_inside(old, new):
            return self._interior.differences_inside(old, new)
        if isinstance(old, ast.match_case):  # No pattern can be a `case` line.
            return [whole]
        return [Difference([old], [new], is_header=True)]

    def _kept_blocks(self, old: list[Clause], new: list[Clause]) -> list[KeptBlock]:
        """Which blocks of an old statement live on as blocks of its new version.

        `old` and `new` are the clauses of the two statements. The best-rated pairs are taken first,
        and each clause is in one pair at most. Pairs may cross, as when two branches are swapped.
        """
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
    """The difference between a slice of a gap's old statements and a slice of its new ones."""
    index = gap.index + old.start
    return Difference(
        gap.old[old], gap.new[new], parent=gap.parent, siblings=gap.siblings, index=index
    )


def _keywords(statement_clauses: list[Clause]) -> list[tuple[type, str]]:
    """A value that is equal for two statements with the same keywords, as `if`, `elif`, `else`."""
    return [(type(clause.node), clause.field) for clause in statement_clauses]


def _decorators(node: ast.AST) -> list[ast.expr]:
    return node.decorator_list if isinstance(node, DefinitionNode) else []
