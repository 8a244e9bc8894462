"""The merge of statements: those of a block, a function's decorators, and an `if`'s branches.

All text here is as in `Statement`: each line has its line feed before it.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from rewriter.derive.clauses import DefinitionNode
from rewriter.derive.correspondence import NO_PAIR, IndexPair, Stretch, best_pairs, stretches
from rewriter.derive.moves import Move, best_move
from rewriter.derive.sides import Sides
from rewriter.locate.syntax import called_name
from rewriter.patterns import lexer
from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.part_merge import PartMerge
from rewriter.upgrade.merge.parts import Fragment, Part, comments_in
from rewriter.upgrade.merge.regions import GapCutter, Region, line_up, shifted
from rewriter.upgrade.merge.trio import Side, Trio
from rewriter.upgrade.merge.written_statements import Branch, Statement

_SAME_BRANCH = 0.5  # Two blocks in one place that are this alike are versions of each other.
_SAME_LINE = 0.8  # Two lines that are this alike are taken for one, wherever they stand.


class BlockMerge:
    """Makes one merge within three functions, and collects its `clashes`."""

    def __init__(self, functions: Trio[Statement], favoured: Side) -> None:
        """At a clash, it takes the favoured side's code."""
        self._functions = functions
        self._parts = PartMerge(favoured)
        self.clashes = self._parts.clashes
        comments = functions.map(lambda function: set(comments_in(function.fragment.text)))
        self._own_comments = comments.copy - comments.base
        self._dropped: list[Part] = []  # The lines that both sides have removed from their place.
        self._added: dict[Side, list[Part]] = {side: [] for side in Side}  # By that side alone.

    def function(self) -> str:
        """The whole merged function, as lines that each end in a line feed."""
        merged = self._statement(self._functions, self._functions.copy.margin)
        self.clashes += self._clashes_at_a_distance()
        return merged.removeprefix("\n") + "\n"

    def run(self, statements: Trio[Sequence[Statement]], margin: str) -> str:
        """The merge of some adjacent statements, at an indentation."""
        return self._block(statements, margin, _cut_statements)

    # Lists of statements

    def _block(
        self, blocks: Trio[Sequence[Statement]], margin: str, cut: GapCutter[Statement]
    ) -> str:
        texts = []
        for entry in line_up(blocks, cut):
            if isinstance(entry, Trio):
                text, own = self._statement(entry, margin), [entry.copy]
            else:
                text, own = self._region(entry, margin), entry.items.copy
            texts.append(self._with_own_comments(text, own, margin))
        return "".join(texts)

    def _region(self, region: Region[Statement], margin: str) -> str:
        moved = self._merge_moved(region, margin)
        if moved is not None:
            return moved
        settled = region.settled()
        if settled is None:
            self.clashes.append(_clash_in(region.items.map(_first_line), region.disputed))
            settled = region.items[self._parts.favoured]
        elif len(region.added) == 1:
            (side,) = region.added
            self._added[side] += [line for statement in settled for line in statement.lines()]
        self._dropped += [line for statement in region.dropped for line in statement.lines()]
        return "".join(statement.fragment.at(margin) for statement in settled)

    def _with_own_comments(self, text: str, own: Sequence[Statement], margin: str) -> str:
        """Put those of the copy's own comments above `text` whose place upstream has taken away."""
        had = [each for statement in own for each in comments_in(statement.fragment.text)]
        kept = comments_in(text)
        lost = [each for each in had if each in self._own_comments and each not in kept]
        from_first_line = text.lstrip("\n")
        if not lost:
            return text
        if not from_first_line:
            return "".join(f"\n{margin}{comment}" for comment in lost)
        above = "".join(f"{margin}{comment}\n" for comment in lost)
        return text.removesuffix(from_first_line) + above + from_first_line

    def _clashes_at_a_distance(self) -> Iterator[Clash]:
        """A line that was moved looks like one that was removed, and another that was added."""
        own, theirs = self._added[Side.COPY], self._added[Side.UPSTREAM]
        for dropped, added in product(self._dropped, own + theirs):
            if _is_same_line(dropped, added):
                yield Clash(Why.REVIVED, dropped.text)
        for one, other in product(own, theirs):
            if _is_same_line(one, other):
                yield Clash(Why.DOUBLED, other.text)
        for dropped in self._dropped:
            if self._is_inlined(dropped):
                yield Clash(Why.REVIVED, dropped.text)

    def _is_inlined(self, line: Part) -> bool:
        """Whether just one side still has a line's value, as when `x = f(); g(x)` is `g(f())`."""
        value = line.fields.get("value")
        if not isinstance(value, ast.expr) or isinstance(value, ast.Name | ast.Constant):
            return False
        number = line.function.number(value)

        def occurrences(function: Statement) -> int:
            nodes = (node for node in function.part.nodes() if isinstance(node, type(value)))
            return sum(function.part.function.number(node) == number for node in nodes)

        base, copy, upstream = self._functions.map(occurrences)
        return min(copy, upstream) < base <= max(copy, upstream)

    # Statements that one side has put into a block, or taken out of one

    def _merge_moved(self, region: Region[Statement], margin: str) -> str | None:
        """None unless the whole region is one side's move."""
        items = region.items
        moves = {
            side: move for side in region.added if (move := move_between(items.base, items[side]))
        }
        if len(moves) != 1:
            return None
        ((side, move),) = moves.items()
        base, moved, other = items.base, items[side], items[side.other]
        if not other or base[move.old] != base or moved[move.new] != moved:
            return None
        is_into_block = move.kept.old[0] is base[0].node
        if is_into_block:
            (outer,) = moved
            inner = [each for each in outer.walk() if each.node in move.kept.new]
            merged = self._block(
                Trio.of(base, side, inner, other), inner[0].margin, _cut_statements
            )
            return _with_other_lines(outer, inner, merged).at(margin)
        (outer,) = base
        inner = [each for each in outer.walk() if each.node in move.kept.old]
        version = _same_block(outer, inner, other[0]) if len(other) == 1 else None
        if version is None:
            return None
        return self._block(Trio.of(inner, side, moved, version), margin, _cut_statements)

    # Single statements

    def _statement(self, statements: Trio[Statement], margin: str) -> str:
        side = statements.prevailing(lambda each: each.fragment.flush)
        # Upstream's `def` is not taken whole, since its docstring has to be indented anew.
        if side is Side.COPY or (
            side and not isinstance(statements[side].part.node, DefinitionNode)
        ):
            return statements[side].fragment.at(margin)
        if not any(statement.branches for statement in statements):
            return self._line(statements, margin)
        lead = _lead(statements, margin)
        if all(statement.branches for statement in statements):
            decorators = statements.map(lambda each: each.decorators)
            code = self._block(decorators, margin, _cut_decorators)
            code += self._branches(statements, margin)
            return lead + code.removeprefix(f"\n{margin}")
        side = statements.prevailing(lambda each: each.number)
        if side is None:
            self.clashes.append(Clash(Why.BOTH_CHANGED, statements.base.part.text))
        return statements[side or self._parts.favoured].fragment.at(margin)

    def _line(self, lines: Trio[Statement], margin: str) -> str:
        code = self._parts.merge(lines.map(lambda line: line.part)).at(margin)
        comment = lines[lines.prevailing(lambda line: line.comment) or Side.COPY].comment
        return _lead(lines, margin) + code + comment

    def _branches(self, statements: Trio[Statement], margin: str) -> str:
        texts = []
        for entry in line_up(statements.map(lambda each: each.branches), _cut_branches):
            if isinstance(entry, Trio):
                texts.append(self._branch(entry, margin))
                continue
            settled = entry.settled()
            if settled is None:
                headers = entry.items.map(lambda each: _first_line([b.header for b in each]))
                self.clashes.append(_clash_in(headers, [each.header for each in entry.disputed]))
                settled = entry.items[self._parts.favoured]
            for branch in settled:
                statements_of_branch = [branch.header, *branch.block]
                text = "".join(statement.fragment.text for statement in statements_of_branch)
                texts.append(Fragment(text, branch.header.margin).at(margin))
        return "".join(_with_keyword(text, is_first=not index) for index, text in enumerate(texts))

    def _branch(self, branches: Trio[Branch], margin: str) -> str:
        header = self._line(branches.map(lambda branch: branch.header), margin)
        own = branches.copy
        inner = margin + own.block[0].margin.removeprefix(own.header.margin)
        docstrings = branches.map(_docstring)
        blocks = branches.map(lambda each: each.block[1:] if _docstring(each) else each.block)
        block = _merge_docstrings(docstrings, inner) + self._block(blocks, inner, _cut_statements)
        if not lexer.tokens(block):  # Each side has removed what the other has left.
            block += f"\n{inner}pass"
        return header + block


# Which items are versions of each other


def _sides(old: Statement, new: Statement) -> Sides:
    return Sides(old.part.function, new.part.function)


def move_between(old: Sequence[Statement], new: Sequence[Statement]) -> Move | None:
    """`best_move`, for lists of statements alone: decorators have no blocks."""
    if not old or not new or old[0].part.node is None:
        return None
    move = best_move(
        _sides(old[0], new[0]), [each.node for each in old], [each.node for each in new]
    )
    if move is None:
        return None
    # A `match` is read as one line, so the statements in it cannot be reached.
    reached = {each.node for statement in [*old, *new] for each in statement.walk()}
    return move if reached >= {*move.kept.old, *move.kept.new} else None


def _cut_statements(old: Sequence[Statement], new: Sequence[Statement]) -> Iterator[Stretch]:
    if move := move_between(old, new):
        yield from _cut_statements(old[: move.old.start], new[: move.new.start])
        yield Stretch(move.old, move.new)
        for stretch in _cut_statements(old[move.old.stop :], new[move.new.stop :]):
            yield shifted(stretch, move.old.stop, move.new.stop)
        return
    match old, new:
        case [one], [other] if one.part.kind == other.part.kind and not one.branches:
            pairs = [IndexPair(0, 0)]
        case _:
            pairs = best_pairs(list(old), list(new), _rate_statements)
    yield from stretches(pairs, len(old), len(new))


def _rate_statements(old: Statement, new: Statement) -> float:
    return _sides(old, new).rate_statements(old.node, new.node)


def _cut_decorators(old: Sequence[Statement], new: Sequence[Statement]) -> Iterable[Stretch]:
    def name(decorator: Statement) -> str:
        value = decorator.part.fields["value"]
        assert isinstance(value, ast.expr)
        return called_name(value)

    pairs = best_pairs(list(old), list(new), lambda one, other: name(one) == name(other))
    return stretches(pairs, len(old), len(new))


def _cut_branches(old: Sequence[Branch], new: Sequence[Branch]) -> Iterable[Stretch]:
    """If no branch has come or gone, each keeps its place, even with another condition."""
    pairs = best_pairs(list(old), list(new), _rate_branches)
    match old, new:
        case [one], [other] if _have_same_keyword(one, other):
            pairs = [IndexPair(0, 0)]
        case _ if len(old) == len(new) and all(map(_are_alike, old, new)):
            in_place = [IndexPair(index, index) for index in range(len(old))]
            if set(pairs) <= set(in_place):  # Or else two branches have changed places.
                pairs = in_place
    return stretches(pairs, len(old), len(new))


def _have_same_keyword(old: Branch, new: Branch) -> bool:
    are_definitions = all(isinstance(each.clause.node, DefinitionNode) for each in (old, new))
    return old.header.part.kind == new.header.part.kind or are_definitions


def _are_alike(old: Branch, new: Branch) -> bool:
    """An `elif` may have become an `else`."""
    are_of_an_if = all(isinstance(each.clause.node, ast.If) for each in (old, new))
    likeness = _sides(old.header, new.header).likeness(old.clause.block, new.clause.block)
    return (are_of_an_if or _have_same_keyword(old, new)) and likeness >= _SAME_BRANCH


def _rate_branches(old: Branch, new: Branch) -> float:
    if not _have_same_keyword(old, new):
        return NO_PAIR
    if not old.header.part.fields:  # A statement has only one `try:`, `else:` or `finally:`.
        return 1
    return _sides(old.header, new.header).rate_clauses(old.clause, new.clause)


def _is_same_line(one: Part, other: Part) -> bool:
    """Headers are left out: two sides may well each add an `else:`, or test the same thing."""
    is_header = one.node is None and one.kind != "@"
    if is_header or isinstance(one.node, ast.Pass | ast.Break | ast.Continue):
        return False
    return one.number == other.number or one.likeness_to(other) >= _SAME_LINE


def _same_block(
    outer: Statement, inner: list[Statement], version: Statement
) -> list[Statement] | None:
    """What a version of `outer` has for its block `inner`. None if anything else has changed."""
    headers = [[branch.header.number for branch in each.branches] for each in (outer, version)]
    if headers[0] != headers[1]:
        return None
    found = None
    for branch, its_version in zip(outer.branches, version.branches, strict=True):
        if branch.block == inner:
            found = its_version.block
        elif branch.number != its_version.number:
            return None
    return found


# Text


def _lead(statements: Trio[Statement], margin: str) -> str:
    side = statements.prevailing(lambda each: each.lead.flush) or Side.COPY
    return statements[side].lead.at(margin)


def _with_other_lines(outer: Statement, inner: list[Statement], text: str) -> Fragment:
    """A statement, with `text` in the place of a run of statements within it."""
    (start, end), (inner_start, _), (_, inner_end) = outer.extent, inner[0].extent, inner[-1].extent
    whole = outer.part.tree.text
    return Fragment(whole[start:inner_start] + text + whole[inner_end:end], outer.margin)


def _with_keyword(branch: str, is_first: bool) -> str:
    """An `if` becomes an `elif` when a branch is put before it, and the other way round."""
    keyword, *_ = lexer.tokens(branch)
    if keyword.group() not in ("if", "elif"):
        return branch
    return branch[: keyword.start()] + ("if" if is_first else "elif") + branch[keyword.end() :]


def _docstring(branch: Branch) -> Statement | None:
    node = branch.clause.node
    if isinstance(node, DefinitionNode) and ast.get_docstring(node, clean=False) is not None:
        return branch.block[0]
    return None


def _merge_docstrings(docstrings: Trio[Statement | None], margin: str) -> str:
    """The copy's own docstring stays. One that was copied follows upstream."""
    side = docstrings.prevailing(lambda each: each and each.fragment.text.split()) or Side.COPY
    docstring = docstrings[side]
    if docstring is None:
        return ""
    # Unlike other strings, a docstring is indented with its function.
    return docstring.fragment.text.replace(f"\n{docstring.margin}", f"\n{margin}")


def _first_line(statements: Sequence[Statement]) -> str:
    lines = (line for statement in statements for line in statement.lines())
    return next((line.text for line in lines), "")


def _clash_in(first_lines: Trio[str], disputed: list[Statement]) -> Clash:
    if changed := _first_line(disputed) or first_lines.base:
        return Clash(Why.BOTH_CHANGED, changed)
    return Clash(Why.BOTH_INSERTED, first_lines.upstream)
