"""Noticing that statements were put into a block, or taken out of one.

    x = load()              if enabled:
    use(x)          ->          x = load()
                                use(x)

A plain comparison sees two statements removed and one added. Seen as a move, only the `if` is new.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.derive.clauses import clauses
from rewriter.derive.correspondence import best_pairs
from rewriter.derive.difference import KeptBlock
from rewriter.derive.sides import Sides

_MOVED = 0.6  # Statements count as moved only if their old and new text are more alike than this.


@dataclass(frozen=True)
class Move:
    """Statements that have moved into a block, or out of one.

    `old` and `new` are slices of the two lists that were compared. One slice has the moved
    statements, and the other has the single compound statement that contains them.
    """

    old: slice
    new: slice
    kept: KeptBlock


def best_move(sides: Sides, old: list[ast.stmt], new: list[ast.stmt]) -> Move | None:
    """The move between old and new statements that keeps the most code. None if there is none."""
    if not old or not new:
        return None
    moves = [*_moves_into_block(sides, old, new), *_moves_out_of_block(sides, old, new)]
    return max(moves, key=lambda move: sides.worth(move.kept.old, move.kept.new), default=None)


def _moves_into_block(sides: Sides, old: list[ast.stmt], new: list[ast.stmt]) -> Iterator[Move]:
    """The possible moves of some `old` statements into a block of one of the `new` statements.

    With `old` as `a; b; c` and `new` as just `if x: log(); b; c`, the move has `old[1:3]` and
    `new[0:1]`, and it keeps `b; c`.
    """
    for index, outer in enumerate(new):
        # A move has to keep more code than taking `outer` for an edit of one old statement.
        worth_as_edit = max(sides.worth([statement], [outer]) for statement in old)
        for block in _inner_blocks(outer):
            pairs = best_pairs(old, block, sides.rate_statements)
            if not pairs:
                continue
            first, last = pairs[0], pairs[-1]
            # The move reaches from the first statement that has a partner to the last.
            run = slice(first.old, last.old + 1)
            kept = KeptBlock(old[run], block[first.new : last.new + 1])
            if _is_convincing(sides, kept, worth_as_edit):
                yield Move(old=run, new=slice(index, index + 1), kept=kept)


def _moves_out_of_block(sides: Sides, old: list[ast.stmt], new: list[ast.stmt]) -> Iterator[Move]:
    """The possible moves in which a block of one `old` statement becomes some `new` statements.

    With `old` as just `if x: log(); b; c` and `new` as `a; b; c`, the move has `old[0:1]` and
    `new[1:3]`. It keeps all of `log(); b; c`, so that one edit can delete the header alone. The
    next comparison then finds that `log()` has to go.
    """
    for index, outer in enumerate(old):
        # A move has to keep more code than taking one new statement for an edit of `outer`.
        worth_as_edit = max(sides.worth([outer], [statement]) for statement in new)
        for block in _inner_blocks(outer):
            pairs = best_pairs(block, new, sides.rate_statements)
            if not pairs:
                continue
            run = slice(pairs[0].new, pairs[-1].new + 1)
            kept = KeptBlock(block, new[run])
            if _is_convincing(sides, kept, worth_as_edit):
                yield Move(old=slice(index, index + 1), new=run, kept=kept)


def _is_convincing(sides: Sides, kept: KeptBlock, worth_as_edit: float) -> bool:
    """Whether to take a block's old and new statements for a move.

    They must be much alike, and their `Sides.worth` must exceed `worth_as_edit`, which is the worth
    of the best plain pairing of the compound statement with a statement on the other side.
    """
    is_alike = sides.likeness(kept.old, kept.new) > _MOVED
    return is_alike and sides.worth(kept.old, kept.new) > worth_as_edit


def _inner_blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    """A statement's blocks. If a block is a single statement, its blocks follow, recursively."""
    for clause in clauses(statement):
        yield clause.block
        if len(clause.block) == 1:
            yield from _inner_blocks(clause.block[0])
