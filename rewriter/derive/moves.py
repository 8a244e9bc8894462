"""Noticing that statements were put into a block, or taken out of one.

    x = load()              if enabled:
    use(x)          ->          x = load()
                                use(x)

Compared line by line, two statements go and another comes. As a move, the edit only adds the `if`.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.derive.clauses import clauses
from rewriter.derive.correspondence import best_pairs
from rewriter.derive.difference import KeptBlock
from rewriter.derive.sides import Sides

_MOVED = 0.6  # The likeness above which statements are taken to have moved.


@dataclass(frozen=True)
class Move:
    """On one side a run of statements, and on the other the one statement that has them inside."""

    old: slice
    new: slice
    kept: KeptBlock


def best_move(sides: Sides, old: list[ast.stmt], new: list[ast.stmt]) -> Move | None:
    """The move between two runs of statements that keeps the most, if there is any."""
    if not old or not new:
        return None
    moves = [*_moves_into_block(sides, old, new), *_moves_out_of_block(sides, old, new)]
    return max(moves, key=lambda move: sides.worth(move.kept.old, move.kept.new), default=None)


def _moves_into_block(sides: Sides, old: list[ast.stmt], new: list[ast.stmt]) -> Iterator[Move]:
    """Each way to see some old statements as moved into a block of one new statement."""
    for index, outer in enumerate(new):
        # The rival reading, which a move has to beat: `outer` is an edit of one old statement.
        worth_as_edit = max(sides.worth([statement], [outer]) for statement in old)
        for block in _inner_blocks(outer):
            pairs = best_pairs(old, block, sides.rate_statements)
            if not pairs:
                continue
            first, last = pairs[0], pairs[-1]
            run = slice(first.old, last.old + 1)
            kept = KeptBlock(old[run], block[first.new : last.new + 1])
            if _is_convincing(sides, kept, worth_as_edit):
                yield Move(old=run, new=slice(index, index + 1), kept=kept)


def _moves_out_of_block(sides: Sides, old: list[ast.stmt], new: list[ast.stmt]) -> Iterator[Move]:
    """Each way to see a block of one old statement as moved out, to be some new statements."""
    for index, outer in enumerate(old):
        # The rival reading, which a move has to beat: one new statement is an edit of `outer`.
        worth_as_edit = max(sides.worth([outer], [statement]) for statement in new)
        for block in _inner_blocks(outer):
            pairs = best_pairs(block, new, sides.rate_statements)
            if not pairs:
                continue
            run = slice(pairs[0].new, pairs[-1].new + 1)
            # The whole block is kept. What the copy drops from it is a later difference.
            kept = KeptBlock(block, new[run])
            if _is_convincing(sides, kept, worth_as_edit):
                yield Move(old=slice(index, index + 1), new=run, kept=kept)


def _is_convincing(sides: Sides, kept: KeptBlock, worth_as_edit: float) -> bool:
    """Whether a move keeps more than taking the outer statement for an edit of another would."""
    is_alike = sides.likeness(kept.old, kept.new) > _MOVED
    return is_alike and sides.worth(kept.old, kept.new) > worth_as_edit


def _inner_blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    """A statement's blocks, and those of a statement that stands alone in one, and so on."""
    for clause in clauses(statement):
        yield clause.block
        if len(clause.block) == 1:
            yield from _inner_blocks(clause.block[0])
