"""The lists within a line, as they are laid out: arguments, parameters, elements and operands."""

import ast
from dataclasses import dataclass
from inspect import Parameter as Kinds
from itertools import pairwise

from rewriter.derive import cutouts
from rewriter.derive.numbering import NumberedFunction
from rewriter.derive.piece import Piece
from rewriter.locate.parameters import parameters_of
from rewriter.patterns import Separator, Span, Tree, lexer, sequences
from rewriter.upgrade.merge.parts import Fragment, Part, comments_in

PARAMETER = "parameter"  # The kind of such a `Part`.
_ENTRY = "entry"
_STARS: dict[object, str] = {Kinds.VAR_POSITIONAL: "*", Kinds.VAR_KEYWORD: "**"}


@dataclass(frozen=True, eq=False)
class Cell:
    """An item with what stands around it."""

    part: Part
    span: Span  # With its own parentheses.
    # What identifies it, as a keyword's name does. None if only its place in the list does.
    key: str | None
    indent: str | None  # None unless it starts a line.
    above: tuple[str, ...]  # The comments on the lines before it.
    comment: str  # The one after it on its line, with the blanks before that.

    @property
    def number(self) -> int:
        return self.part.number

    @property
    def stars(self) -> int:
        """How many it starts with: 2 for `**options`."""
        text = self.part.text
        return len(text) - len(text.lstrip("*"))

    @property
    def fragment(self) -> Fragment:
        start, _ = self.span
        return Fragment(self.part.tree.text_at(self.span), cutouts.margin(self.part.tree, start))


@dataclass(frozen=True)
class ItemList:
    tree: Tree
    fields: tuple[str, ...]  # Those of its node that the items are from.
    span: Span  # Within its brackets, if it has some.
    is_bracketed: bool
    separator: Separator
    cells: list[Cell]

    @property
    def has_one_per_line(self) -> bool:
        return (
            bool(self.cells)
            and all(cell.indent is not None for cell in self.cells[1:])
            and (self.cells[0].indent is not None or len(self.cells) > 1)
        )

    @property
    def layout(self) -> tuple[bool, bool]:
        """Equal for two lists that are broken into lines in the same manner."""
        return any(cell.indent is not None for cell in self.cells), self.has_one_per_line

    @property
    def tail(self) -> str:
        """What follows the last item, without comments."""
        if not self.cells:
            return ""
        (_, start), (_, end) = self.cells[-1].span, self.span
        return cutouts.without_comments(self.tree.text[start:end])


def list_in(part: Part) -> ItemList | None:
    """The list of a call, a `def` line, a display or a chain of `and` or `or`. Else None."""
    function, node = part.function, part.node
    tree = function.tree
    start, end = part.span
    within_brackets = start + 1, end - 1
    arguments = part.fields.get("args")
    if node is None and isinstance(arguments, ast.arguments):
        return _read(
            function, ("args",), _within_parentheses(part), _parameters(function, arguments)
        )
    match node:
        case ast.Call(args=[ast.GeneratorExp() as generator]) if tree.end(generator) == end:
            return None  # The call's parentheses are the generator's too.
        case ast.Call():
            opening = _first_token(tree, (tree.end(node.func), end), "(")
            items = [Part.of(function, item) for item in [*node.args, *node.keywords]]
            return _read(function, ("args", "keywords"), (opening + 1, end - 1), items)
        case ast.Dict():
            items = [_entry(function, entry) for entry in sequences.entries(node)]
            return _read(function, ("keys", "values"), within_brackets, items)
        case ast.Tuple(elts) if not _has_parentheses(tree, node):
            items = [Part.of(function, item) for item in elts]
            return _read(function, ("elts",), part.span, items, is_bracketed=False)
        case ast.Tuple(elts) | ast.List(elts) | ast.Set(elts):
            items = [Part.of(function, item) for item in elts]
            return _read(function, ("elts",), within_brackets, items)
        case ast.BoolOp(values=values):
            items = [Part.of(function, item) for item in values]
            separator = sequences.separator(node)
            return _read(function, ("values",), part.span, items, separator, is_bracketed=False)
    return None


def _read(
    function: NumberedFunction,
    fields: tuple[str, ...],
    span: Span,
    items: list[Part],
    separator: Separator = Separator.COMMA,
    *,
    is_bracketed: bool = True,
) -> ItemList:
    tree = function.tree
    spans = _cell_spans(tree, span, items, separator)
    start, end = span
    # The text before, between and after the cells.
    edges = [start, *(edge for cell_span in spans for edge in cell_span), end]
    gaps = [tree.text[one:other] for one, other in zip(edges[::2], edges[1::2], strict=True)]
    cells: list[Cell] = []
    for cell_span, (before, after) in zip(spans, pairwise(gaps), strict=True):
        part = _item_at(function, cell_span, items)
        cell_start, _ = cell_span
        indent = cutouts.margin(tree, cell_start) if "\n" in before else None
        _, _, lines_above = before.partition("\n")
        above = tuple(comments_in(lines_above if cells else before))
        cells.append(
            Cell(part, cell_span, _key(part), indent, above, _comment_on_first_line(after))
        )
    return ItemList(tree, fields, span, is_bracketed, separator, cells)


def _cell_spans(tree: Tree, span: Span, items: list[Part], separator: Separator) -> list[Span]:
    """Cut a list's text at its separators. One within an item, as in `lambda a, b: c`, is none."""
    runs: list[list[lexer.Token]] = [[]]
    for token in lexer.tokens(tree.text, span):
        if token.group() == "\\":
            continue
        is_separator = token.group() == separator and not any(
            cutouts.contains(item.span, token.span()) for item in items
        )
        if is_separator:
            runs.append([])
        else:
            runs[-1].append(token)
    return [(run[0].start(), run[-1].end()) for run in runs if run]


def _item_at(function: NumberedFunction, span: Span, items: list[Part]) -> Part:
    for item in items:
        if cutouts.contains(span, item.span):
            return item
    # A lone `*` or `/` among parameters has no node.
    return Part(function, span, PARAMETER, {"name": function.tree.text_at(span)})


def _comment_on_first_line(gap: str) -> str:
    line, _, _ = gap.partition("\n")
    code, sign, comment = line.partition("#")
    return code.removeprefix(code.rstrip()) + sign + comment if sign else ""


def _key(part: Part) -> str | None:
    if part.kind == PARAMETER:
        return str(part.fields["name"])
    if isinstance(part.node, ast.keyword):
        return part.node.arg or f"**{ast.unparse(part.node.value)}"
    key = part.fields.get("key")
    if part.kind == _ENTRY and isinstance(key, ast.Constant):
        return ast.unparse(key)
    return None


def _entry(function: NumberedFunction, entry: sequences.DictItem) -> Part:
    tree = function.tree
    _, end = cutouts.with_parentheses(tree, tree.span(entry.value))
    start, _ = sequences.span(tree, entry)
    if entry.key is not None:
        start, _ = cutouts.with_parentheses(tree, tree.span(entry.key))
    return Part(function, (start, end), _ENTRY, {"key": entry.key, "value": entry.value})


def _parameters(function: NumberedFunction, arguments: ast.arguments) -> list[Part]:
    tree = function.tree
    nodes = {
        node.arg: node for node in ast.iter_child_nodes(arguments) if isinstance(node, ast.arg)
    }
    parts = []
    for parameter in parameters_of(arguments):
        node = nodes[parameter.name]
        stars = _STARS.get(parameter.kind, "")
        start, end = tree.span(node)
        if stars:
            start = tree.text.rindex(stars, 0, start)
        if parameter.default is not None:
            _, end = cutouts.with_parentheses(tree, tree.span(parameter.default))
        fields: dict[str, Piece] = {
            "name": stars + parameter.name,
            "annotation": node.annotation,
            "default": parameter.default,
        }
        parts.append(Part(function, (start, end), PARAMETER, fields))
    return parts


def _within_parentheses(header: Part) -> Span:
    """What lies between the parentheses of a `def` line."""
    tokens = lexer.depths(lexer.tokens(header.tree.text, header.span))
    start = next(token.end() for token, depth in tokens if (token.group(), depth) == ("(", 1))
    return start, next(token.start() for token, depth in tokens if depth == 0)


def _first_token(tree: Tree, span: Span, wanted: str) -> int:
    return next(token.start() for token in lexer.tokens(tree.text, span) if token.group() == wanted)


def _has_parentheses(tree: Tree, node: ast.Tuple) -> bool:
    """True for `(a, b)`, and False for `(a), (b)`."""
    *inner, (last, _) = lexer.depths(lexer.tokens(tree.text, tree.span(node)))
    return last.group() == ")" and all(depth > 0 for _, depth in inner)
