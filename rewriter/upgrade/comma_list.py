"""A function's parameters or a call's arguments, to which items are added in the same layout."""

import ast
from dataclasses import dataclass

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

from rewriter.locate import split_lines
from rewriter.locate.syntax import FunctionNode, first_line
from rewriter.upgrade.outcomes import CannotMendError
from rewriter.upgrade.user_file import TextEdit, UserFile


@dataclass(frozen=True)
class Item:
    start: int
    end: int
    is_bare_generator: bool = False  # As in `f(x for x in xs)`, which must be the only argument.


class CommaList:
    def __init__(self, file: UserFile, items: list[Item], opening: int) -> None:
        """`opening` is the offset at which a first item would go."""
        self._file = file
        self.items = items
        self._opening = opening

    def texts(self) -> list[str]:
        return [self._file.text[item.start : item.end] for item in self.items]

    def insert(self, index: int, texts: list[str]) -> list[TextEdit]:
        """Before the item with this index, or at the end. Items with a line each get one too."""
        return [*self._parentheses(), *self._inserted(index, texts)]

    def _parentheses(self) -> list[TextEdit]:
        if not self.items or not self.items[0].is_bare_generator:
            return []
        file, (item,) = self._file, self.items
        # It takes in a character, so that it comes after an item that is inserted before it.
        opening = TextEdit(file.path, item.start, item.start + 1, f"({file.text[item.start]}")
        return [opening, file.insert(item.end, ")")]

    def _inserted(self, index: int, texts: list[str]) -> list[TextEdit]:
        file = self._file
        if not self.items:
            is_lambda = file.text[self._opening - 1] != "(" and file.text[self._opening] == ":"
            return [file.insert(self._opening, (" " if is_lambda else "") + ", ".join(texts))]
        indents = [file.indent_before(item.start) for item in self.items]
        is_vertical = len(self.items) > 1 and None not in indents[1:]
        if index < len(self.items):
            indent = indents[index] if is_vertical else None
            separator = ", " if indent is None else f",\n{indent}"
            return [file.insert(self.items[index].start, "".join(t + separator for t in texts))]
        end = self.items[-1].end
        next_line = file.start_of_line(file.line_of(end) + 1)
        rest = file.text[end:next_line].partition("#")[0].strip()
        if not is_vertical or rest not in ("", ","):
            return [file.insert(end, "".join(f", {text}" for text in texts))]
        lines = ",\n".join(f"{indents[-1]}{text}" for text in texts)
        comma = [] if rest else [file.insert(end, ",")]
        return [*comma, file.insert(next_line, f"{lines}{rest}\n")]


def parameter_list(file: UserFile, function: FunctionNode | ast.Lambda) -> CommaList:
    """A bare `*` and a `/` are items too."""
    start = file.start(function)
    if isinstance(function, ast.Lambda):
        parsed = _Parsed(f"({file.code(function)})", start - 1)
        parameters = cst.ensure_type(parsed.expression(), cst.Lambda).params
        opening = start + len("lambda")
    else:
        body_line = first_line(function.body[0], file.source.lines)
        has_block = file.indent_before(file.start(function.body[0])) is not None
        end = file.start_of_line(body_line) if has_block else file.start(function.body[0])
        parsed = _Parsed(f"{file.text[start:end]} pass", start)
        parameters = cst.ensure_type(parsed.module.body[0], cst.FunctionDef).params
        opening = parsed.item(parameters).start
    return CommaList(file, list(map(parsed.item, parameters.children)), opening)


def argument_list(file: UserFile, call: ast.Call) -> CommaList:
    parsed = _Parsed(f"({file.code(call)})", file.start(call) - 1)
    node = parsed.expression()
    if not isinstance(node, cst.Call):  # Python 3.11 gives wrong places within some f-strings.
        raise CannotMendError(f"the call at line {call.lineno} cannot be edited: change it by hand")
    return CommaList(file, list(map(parsed.item, node.args)), file.end(call) - 1)


class _Parsed:
    """A piece of a file. Unlike `ast`, libcst knows where an item's parentheses end."""

    def __init__(self, code: str, start: int) -> None:
        try:
            wrapper = MetadataWrapper(cst.parse_module(code))
        except cst.ParserSyntaxError as error:
            raise CannotMendError(f"libcst cannot read it: {error.message}") from error
        self.module = wrapper.module
        self._positions = wrapper.resolve(PositionProvider)
        self._lines = split_lines(code)
        self._start = start

    def expression(self) -> cst.BaseExpression:
        line = cst.ensure_type(self.module.body[0], cst.SimpleStatementLine)
        return cst.ensure_type(line.body[0], cst.Expr).value

    def item(self, node: cst.CSTNode) -> Item:
        position = self._positions[node]
        start = self._offset(position.start)
        if isinstance(node, cst.Param):  # Its position covers only its name.
            nothing = cst.SimpleWhitespace("")
            bare = node.with_changes(
                comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=nothing
            )
            return Item(start, start + len(self.module.code_for_node(bare)))
        is_marker = isinstance(node, cst.ParamStar | cst.ParamSlash)
        value = node.value if isinstance(node, cst.Arg) else None
        is_bare = isinstance(value, cst.GeneratorExp) and not value.lpar
        return Item(start, start + 1 if is_marker else self._offset(position.end), is_bare)

    def _offset(self, position: CodePosition) -> int:
        return self._start + sum(map(len, self._lines[: position.line - 1])) + position.column
