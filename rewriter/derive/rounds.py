"""The edits that could make one difference, in rounds with ever more code around it.

For `1` that must become `2` in `x = f(a, 1)`, the first round has `1`, `f(a, 1)` and the whole
statement as patterns. Later rounds add the neighbouring statements, then the statement around
those, and so on out to the function. The solver stops at the first edit that matches only there.

An *anchor* is a pattern that only finds a place: the code that it matches stays as it is.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from rewriter.derive import cutouts
from rewriter.derive.clauses import TryNode, WithBody, clauses
from rewriter.derive.cutouts import Substitution
from rewriter.derive.difference import KeptBlock
from rewriter.derive.folds import Detail, Fold, FoldFinder
from rewriter.derive.hunk import Hunk
from rewriter.derive.proposal import Proposal, Verb
from rewriter.patterns import FIELD, INTERPOLATED, Span, Tree

_FUNCTION_START = "def $_($$$_):"  # To insert after this is to insert at the top of the body.
_ANCHOR_LENGTHS = (1, 2, 3)  # For each round of an insertion, how many statements mark its place.
_WHOLE_BLOCK = 1000  # More statements than a block has.
# For each later round, the numbers of neighbouring statements that it tries on either side.
_REACHES = ((0, 1), (0, 2, 3), (0, 6, _WHOLE_BLOCK))
# The levels of detail that matter for a header or an expression, since those have no blocks.
_WITHOUT_BLOCKS = (Detail.TARGETS, Detail.CALLS, Detail.SHORT_LISTS, Detail.STATEMENTS)


def rounds(hunk: Hunk) -> Iterator[list[Proposal]]:
    """Lists of proposals for a hunk, the narrowest first. Each list is made only on demand.

    The first rounds depend on the kind of difference. The later rounds are alike for all kinds:
    they replace the statements at the place together with more and more neighbours, then the
    compound statement around those, and so on out to the function's body.
    """
    difference, tree = hunk.difference, hunk.tree
    if not difference.is_of_statements:  # Something differs within a statement or header.
        yield [*_propose_around_match(hunk), *_propose_within_statement(hunk)]
        statements = [_statement_around(tree, difference.smallest_node)]
    elif difference.old:  # Statements are replaced or removed.
        # An edit that keeps the old statements is preferred to one that spells them out.
        keeping_the_old = [*_propose_around_match(hunk), *_propose_header_deletion(hunk)]
        yield keeping_the_old or list(_propose_spelled_out(hunk))
        statements = difference.old
    else:  # Statements are inserted.
        for length in _ANCHOR_LENGTHS:
            yield list(_propose_insertions(hunk, length))
        if not difference.siblings:  # The block has no statement to widen from.
            return
        # Widen from the statement above the new ones or, at the top, from the one below.
        statements = [difference.siblings[max(difference.index - 1, 0)]]
    while statements[0] is not tree.function:
        yield from _rounds_with_neighbours(hunk, statements)
        statements = [_statement_around(tree, tree.parents[statements[0]])]


def headers_around(tree: Tree, node: ast.AST) -> Iterator[str]:
    """The patterns that `inside=` could have for a node, from the innermost header outwards."""
    for child, parent in tree.ancestors(node):
        if parent is tree.function:
            return
        # Only the first block counts: what is under an `else` is not inside the `if` header.
        if isinstance(parent, WithBody) and child in parent.body:
            yield from _header_anchors(tree, parent)


# Edits that find the old code, and leave it as it is


def _propose_insertions(hunk: Hunk, length: int) -> Iterator[Proposal]:
    """Proposals that insert the hunk's statements, with `length` statements as the anchor.

    The anchor is the statements above the place, for `insert_after`, or those below it, for
    `insert_before`. With a `length` of 1, a header can be the anchor too. At the top of the
    function's body, the only anchor is the `def` line.
    """
    tree, parent = hunk.tree, hunk.difference.parent
    block, index = hunk.difference.siblings, hunk.difference.index
    if index == 0 and parent is tree.function:
        yield Proposal(Verb.INSERT_AFTER, _FUNCTION_START, hunk.code, [parent])
        return
    above = block[max(index - length, 0) : index]
    below = block[index : index + length]
    for verb, statements in ((Verb.INSERT_AFTER, above), (Verb.INSERT_BEFORE, below)):
        if len(statements) == length:
            for anchor in _anchors(tree, statements):
                yield Proposal(verb, anchor, hunk.code, statements)
    if length == 1 and below:
        yield from _propose_insertions_at_headers(hunk, next_statement=below[0])


def _propose_insertions_at_headers(hunk: Hunk, next_statement: ast.stmt) -> Iterator[Proposal]:
    """Proposals that insert the hunk's statements above `next_statement`, with a header as anchor.

    Two headers can mark the place:

        with lock:          <- `insert_after`, since the place is the top of this block
            NEW
            if ready:       <- `insert_before`, since this is the header of `next_statement`
    """
    tree, parent = hunk.tree, hunk.difference.parent
    for anchor in _header_anchors(tree, next_statement):
        yield Proposal(Verb.INSERT_BEFORE, anchor, hunk.code, [next_statement])
    is_at_top = hunk.difference.index == 0
    # An `else` block has the same `parent`, but is not in its `body`, nor right under its header.
    if is_at_top and isinstance(parent, WithBody) and next_statement in parent.body:
        for anchor in _header_anchors(tree, parent):
            yield Proposal(Verb.INSERT_AFTER, anchor, hunk.code, [parent])


def _propose_around_match(hunk: Hunk) -> Iterator[Proposal]:
    """Proposals whose template wraps new code around `$MATCH`.

    The pattern then only has to find the old code, and need not spell it out. There are none unless
    the new code contains all of the old code.
    """
    if hunk.code_with_match is None:
        return
    tree, old = hunk.tree, hunk.difference.old
    code = _tidied(hunk.code_with_match, old)
    for anchor in _anchors(tree, old):
        yield Proposal(Verb.REPLACE, anchor, code, old)
    if len(old) > 2:  # The first and the last statement can find it, with a hole between them.
        for first, last in product(_anchors(tree, [old[0]]), _anchors(tree, [old[-1]])):
            yield Proposal(Verb.REPLACE, f"{first}\n$$$_\n{last}", code, old)


def _anchors(tree: Tree, nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Patterns that find code which stays as it is, the least detailed first."""
    return _folded_patterns(tree, nodes, cutouts.extent(tree, nodes), Detail)


def _header_anchors(tree: Tree, node: ast.AST) -> Iterator[str]:
    """Anchors for a statement's header alone. There are none if `_has_header` is False."""
    if isinstance(node, ast.FunctionDef):
        yield f"def {node.name}($$$_):"
    elif isinstance(node, ast.AsyncFunctionDef):
        yield f"async def {node.name}($$$_):"
    elif _has_header(node):
        yield from _folded_patterns(tree, [node], tree.header(node), _WITHOUT_BLOCKS)


def _folded_patterns(
    tree: Tree, nodes: Sequence[ast.AST], span: Span, details: Iterable[Detail]
) -> Iterator[str]:
    """The code in `span` as a pattern with unnamed holes, once for each level in `details`.

    `nodes` are the nodes that the span covers or, for a header, lies in. A pattern that an earlier
    level has given is not repeated.
    """
    texts = []
    for detail in details:
        holes = [fold.unnamed() for fold in FoldFinder(tree, detail).find(nodes, span)]
        texts.append(cutouts.without_comments(cutouts.cut(tree, span, holes)))
    for text in dict.fromkeys(texts):
        yield _tidied(text, nodes)


# Edits that replace the old code


def _propose_header_deletion(hunk: Hunk) -> Iterator[Proposal]:
    """The proposal that deletes a header such as `with lock:` and keeps its block, if that fits.

    It fits if the old statement has just one clause, whose block becomes all of the new code.
    """
    difference, tree = hunk.difference, hunk.tree
    statement = difference.old[0]
    if not isinstance(statement, WithBody) or len(list(clauses(statement))) > 1:
        return
    if difference.kept == [KeptBlock(statement.body, difference.new)]:
        header = cutouts.without_comments(cutouts.cut(tree, tree.header(statement)))
        yield Proposal(Verb.DELETE, cutouts.compact(header), "", difference.old)


def _propose_spelled_out(hunk: Hunk) -> Iterator[Proposal]:
    """Proposals that replace or delete exactly the old statements, at full detail."""
    old = hunk.difference.old
    for proposal in _propose_replacements(hunk, old, cutouts.extent(hunk.tree, old), [Detail.ALL]):
        is_removal = not hunk.code
        yield replace(proposal, verb=Verb.DELETE) if is_removal else proposal


def _propose_within_statement(hunk: Hunk) -> Iterator[Proposal]:
    """Proposals for a difference that lies within a statement or header.

    They replace each expression around the difference, from the inside out, and at last the
    statement or its header.
    """
    tree = hunk.tree
    node = hunk.difference.smallest_node
    while not isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
        if _can_be_pattern(tree, node):
            yield from _propose_replacements(hunk, [node], tree.span(node), _WITHOUT_BLOCKS)
        node = tree.parents[node]
    if _has_header(node):
        yield from _propose_replacements(hunk, [node], tree.header(node), _WITHOUT_BLOCKS)
        return
    if isinstance(node, WithBody):  # A `try` or a `case`, whose first line cannot be a pattern.
        return
    if isinstance(node, ast.Expr):  # It is only an expression, which the loop has covered.
        return
    yield from _propose_replacements(hunk, [node], tree.span(node), _WITHOUT_BLOCKS)


def _rounds_with_neighbours(hunk: Hunk, statements: list[ast.stmt]) -> Iterator[list[Proposal]]:
    """Rounds that replace these adjacent statements, with more and more of their block.

    A round has each combination of its `_REACHES` above and below, as far as the block goes. For
    the statement at index 5, the first round replaces `block[4:6]`, `block[4:7]`, `block[5:6]` and
    `block[5:7]`. The runs of the second round start at 2, 3 or 5, and end at 6, 8 or 9.
    """
    block = _block_of(hunk.tree, statements[0])
    start, end = block.index(statements[0]), block.index(statements[-1]) + 1
    for reaches in _REACHES:
        starts = {max(start - reach, 0) for reach in reaches}
        ends = {min(end + reach, len(block)) for reach in reaches}
        proposals: list[Proposal] = []
        for wider_start, wider_end in sorted(product(starts, ends)):
            run = block[wider_start:wider_end]
            proposals += _propose_replacements(hunk, run, cutouts.extent(hunk.tree, run), Detail)
        yield proposals
        if 0 in starts and len(block) in ends:  # This round has reached both ends of the block.
            return


def _propose_replacements(
    hunk: Hunk, nodes: Sequence[ast.AST], span: Span, details: Iterable[Detail]
) -> Iterator[Proposal]:
    """Proposals that replace `span` in order to make the hunk, one for each level in `details`.

    `nodes` are what the pattern is meant to match, and `span` is their code or their header. The
    template repeats all that lies around the hunk: a new argument gives the pattern `f($$$BEFORE)`
    and the template `f($$$BEFORE, fast=True)`. There are no proposals unless the span contains the
    hunk.
    """
    if not cutouts.contains(span, hunk.span):
        return
    tree = hunk.tree
    seen: list[list[Fold]] = []
    for detail in details:
        folds = FoldFinder(tree, detail, hunk.span, hunk.neighbour).find(nodes, span)
        if folds in seen:  # This level of detail gives the same pattern as an earlier one.
            continue
        seen.append(folds)
        names = hunk.hole_names.clone()  # Each proposal numbers its holes by itself.
        holes = [fold.named(names) for fold in sorted(folds, key=lambda fold: fold.span)]
        # Both texts are the old code with the same holes. They differ only in the hunk's span.
        before = cutouts.cut(tree, span, [*holes, Substitution(hunk.span, hunk.before)])
        if span == hunk.span:  # There is nothing around the hunk to repeat.
            after = hunk.code
        else:
            after = cutouts.cut(tree, span, [*holes, Substitution(hunk.span, hunk.after)]).strip()
        pattern = _tidied(cutouts.without_comments(before), nodes)
        yield Proposal(Verb.REPLACE, pattern, _tidied(after, nodes), nodes)


def _tidied(text: str, nodes: Sequence[ast.AST]) -> str:
    """A pattern or template, with its lines joined where they fit.

    `nodes` are what the pattern matches. If that is an expression, a text that still has several
    lines gets the parentheses that it needs.
    """
    if not isinstance(nodes[0], ast.expr):
        return cutouts.compact(text)
    enclosed = cutouts.enclosed(text)
    shorter = cutouts.compact(enclosed)
    got_parentheses = enclosed != text
    if got_parentheses and "\n" not in shorter:  # On one line it does not need them after all.
        return shorter[1:-1]
    return shorter


# Questions about the tree


def _has_header(node: ast.AST) -> bool:
    """Whether a node has a header that can be a pattern by itself, such as `if x:`.

    The first lines of `try`, `match` and `case` cannot be patterns.
    """
    return isinstance(node, WithBody) and not isinstance(node, TryNode | ast.match_case)


def _can_be_pattern(tree: Tree, node: ast.AST) -> bool:
    """Whether a node is an expression that means the same when it is written by itself."""
    if not isinstance(node, ast.expr) or isinstance(node, (ast.Starred, ast.Slice, *FIELD)):
        return False
    parent = tree.parents[node]
    is_index = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript)  # `x[a, 1:]`
    return not is_index and not isinstance(parent, INTERPOLATED)


def _statement_around(tree: Tree, node: ast.AST) -> ast.stmt:
    """The statement that a node is or lies in. For an `elif`, that is its `if`."""
    while not isinstance(node, ast.stmt) or tree.is_elif(node):
        node = tree.parents[node]
    return node


def _block_of(tree: Tree, statement: ast.stmt) -> list[ast.stmt]:
    """The list of statements that this one stands in."""
    fields = ast.iter_fields(tree.parents[statement])
    return next(value for _, value in fields if isinstance(value, list) and statement in value)
