"""Statements that one side has edited, and the other has moved unchanged to another depth.

    base        copy                 upstream
    x = f()     y = None             x = f(1)
    y = None    if slow:             y = None
                    x = f()

Lined up in order, the copy has removed `x = f()` and added an `if`, which clashes with the edit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.derive.correspondence import gaps
from rewriter.patterns import Replacement, splice
from rewriter.upgrade.merge.block_merge import BlockMerge, move_between
from rewriter.upgrade.merge.trio import Side, Trio
from rewriter.upgrade.merge.written_statements import Statement


@dataclass(frozen=True)
class _Run:
    """Adjacent statements."""

    statements: list[Statement]
    depth: int

    def replaced_by(self, text: str) -> Replacement:
        (start, _), (_, end) = self.statements[0].extent, self.statements[-1].extent
        return Replacement(start, end, text)


def with_edits_of_moved_runs(functions: Trio[Statement], editor: Side) -> Trio[str]:
    """Settle one side's edits of such runs, by making them in the base and in the other side."""
    base, mover = functions.base, functions[editor.other]
    in_base, in_mover = [], []
    for old, new in _edits(base, functions[editor], depth=0):
        if move_between(old.statements, new):
            continue  # If both sides have put it into a block, either could be the outer one.
        match list(_occurrences(old, base)), list(_occurrences(old, mover)):
            case [_], [moved] if moved.depth != old.depth:
                runs = Trio.of(old.statements, editor, new, moved.statements)
                merged = BlockMerge(functions, editor).run(runs, moved.statements[0].margin)
                in_mover.append(moved.replaced_by(merged))
                margin = old.statements[0].margin
                in_base.append(old.replaced_by("".join(each.fragment.at(margin) for each in new)))
    texts = functions.map(lambda function: function.part.tree.text)
    moved_text = splice(texts[editor.other], in_mover)
    return Trio.of(splice(texts.base, in_base), editor, texts[editor], moved_text)


def _edits(old: Statement, new: Statement, depth: int) -> Iterator[tuple[_Run, list[Statement]]]:
    """Each run in the blocks of a statement that its new version has replaced, with the new run."""
    for old_branch, new_branch in zip(old.branches, new.branches, strict=True):
        before, after = old_branch.block, new_branch.block
        for gap in gaps(_numbers(before), _numbers(after)):
            match before[gap.old], after[gap.new]:
                case [one], [other] if one.branches and _headers(one) == _headers(other):
                    yield from _edits(one, other, depth + 1)
                case [_, *_], [_, *_]:
                    yield _Run(before[gap.old], depth), after[gap.new]


def _occurrences(run: _Run, statement: Statement, depth: int = 0) -> Iterator[_Run]:
    wanted = _numbers(run.statements)
    for branch in statement.branches:
        for index, inner in enumerate(branch.block):
            candidate = branch.block[index : index + len(wanted)]
            if _numbers(candidate) == wanted:
                yield _Run(candidate, depth)
            yield from _occurrences(run, inner, depth + 1)


def _numbers(statements: list[Statement]) -> list[int]:
    return [statement.number for statement in statements]


def _headers(statement: Statement) -> list[int]:
    return [branch.header.number for branch in statement.branches]
