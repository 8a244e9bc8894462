"""Nodes that know their parents, found by a word without walking a module's whole tree."""

import ast
import bisect
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.locate.source import Source
from rewriter.locate.syntax import FunctionNode, imported_name, shared_tree
from rewriter.model import Target

ScopeNode = FunctionNode | ast.Lambda | ast.ClassDef | ast.Module


@dataclass(frozen=True, eq=False, slots=True)
class Spot:
    """A node of a module's tree, with the way to it from the top."""

    module: "ParsedModule"
    node: ast.AST
    parent: "Spot | None"

    def child(self, node: ast.AST) -> "Spot":
        return Spot(self.module, node, self)

    def descendant(self, node: ast.expr) -> "Spot":
        """The spot of a node that lies in this one, at any depth."""
        return next(spot for spot in _spanning(self, [node.lineno]) if spot.node is node)

    def outwards(self) -> Iterator["Spot"]:
        """The spots around this one, the innermost first."""
        spot = self.parent
        while spot is not None:
            yield spot
            spot = spot.parent

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 0)

    @property
    def position(self) -> tuple[int, int]:
        return self.line, getattr(self.node, "col_offset", 0)

    @property
    def scope(self) -> "Spot":
        """The function, class or module that evaluates this node, or in which it binds a name.

        A function's decorators, defaults and annotations are evaluated outside the function.
        """
        inner = self
        for outer in self.outwards():
            if isinstance(outer.node, ast.Module):
                return outer
            if isinstance(outer.node, ScopeNode):
                is_parameter = isinstance(self.node, ast.arg)
                is_lambda_body = isinstance(outer.node, ast.Lambda) and (
                    inner.node is outer.node.body
                )
                if is_parameter or is_lambda_body or isinstance(inner.node, ast.stmt):
                    return outer
            inner = outer
        return self

    def scopes(self) -> Iterator["Spot"]:
        """This node's scope and those around it. The last is the module."""
        spot = self
        while spot.parent is not None:
            spot = spot.scope
            yield spot

    @property
    def runs_on_import(self) -> bool:
        return not any(isinstance(each.node, FunctionNode | ast.Lambda) for each in self.scopes())

    @property
    def within(self) -> Target:
        """The outermost function around this node, or else its class or its module."""
        names = []
        for scope in reversed(list(self.scopes())):
            if isinstance(scope.node, FunctionNode | ast.ClassDef):
                names.append(scope.node.name)
            if isinstance(scope.node, FunctionNode):
                break
        return Target(self.module.name, ".".join(names))

    @property
    def target(self) -> Target | None:
        """The name of the `def` or `class` that this is. None for one inside a function."""
        if not isinstance(self.node, FunctionNode | ast.ClassDef) or not self.runs_on_import:
            return None
        qualname = f"{self.within.qualname}.{self.node.name}".removeprefix(".")
        return Target(self.module.name, qualname)

    @property
    def is_read(self) -> bool:
        """Whether it is a name or an attribute whose value is taken."""
        return isinstance(self.node, ast.Name | ast.Attribute) and type(self.node.ctx) is ast.Load

    def search(self, word: str) -> list["Spot"]:
        """The names, attributes, strings, parameters, imports and `def`s in here that spell it."""
        return self.module.search(word, self)

    def search_lines(self, word: str, regex: re.Pattern[str]) -> list["Spot"]:
        """Like `search`, but only on the lines where `regex` is found: `self` is on most others."""
        lines = self.module.source.lines
        numbers = [number for number in self.line_numbers() if regex.search(lines[number - 1])]
        return _spelling(self, numbers, word)

    def line_numbers(self) -> range:
        first, last = _span(self.node) or (1, len(self.module.source.lines))
        return range(first, last + 1)


class ParsedModule:
    """It keeps no `Spot`, as those refer to it. In a circle, a large tree would be freed late."""

    def __init__(self, source: Source) -> None:
        """Parses the module. That raises what `ast.parse` does."""
        self.source = source
        self.name = source.module
        self._tree = shared_tree(source.text)
        self._found: dict[tuple[str, ast.AST], list[list[ast.AST]]] = {}

    @property
    def top(self) -> Spot:
        return Spot(self, self._tree, None)

    def search(self, word: str, around: Spot) -> list[Spot]:
        """See `Spot.search`. Only the nodes that span a line with that text are entered."""
        key = word, around.node
        if key not in self._found:
            lines = self.source.lines
            numbers = [number for number in around.line_numbers() if word in lines[number - 1]]
            self._found[key] = [_way(around, spot) for spot in _spelling(around, numbers, word)]
        return [functools.reduce(Spot.child, way, around) for way in self._found[key]]

    def definitions(self, qualname: str) -> list[Spot]:
        """The `def` and `class` statements with a qualified name."""
        spots = [self.top]
        for name in qualname.split("."):
            spots = [each for spot in spots for each in _defined_in(spot, name)]
        return spots


def _way(around: Spot, spot: Spot) -> list[ast.AST]:
    """The nodes that lead from one spot down to another."""
    upwards = itertools.takewhile(lambda each: each is not around, (spot, *spot.outwards()))
    return [each.node for each in upwards][::-1]


def _defined_in(spot: Spot, name: str) -> Iterator[Spot]:
    """The `def` and `class` statements of one name in a block, also under its `if` and `try`."""
    for node in ast.iter_child_nodes(spot.node):
        if isinstance(node, FunctionNode | ast.ClassDef):
            if node.name == name:
                yield spot.child(node)
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _defined_in(spot.child(node), name)


def _spelling(around: Spot, numbers: list[int], word: str) -> list[Spot]:
    """The nodes below `around` that spell a word on one of these lines, in the file's order."""
    found = [spot for spot in _spanning(around, numbers) if _spells(spot.node, word)]
    return sorted(found, key=lambda spot: spot.position)


def _spanning(around: Spot, numbers: list[int]) -> Iterator[Spot]:
    """The nodes below `around` that span one of these lines, which are sorted."""
    waiting = [around] if numbers else []
    while waiting:
        spot = waiting.pop()
        for node in ast.iter_child_nodes(spot.node):
            if span := _span(node):
                first, last = span
                if bisect.bisect_left(numbers, first) == bisect.bisect_right(numbers, last):
                    continue
            elif not node._fields:  # An operator, or a mark such as `Load`.
                continue
            child = spot.child(node)
            waiting.append(child)
            yield child


def _span(node: ast.AST) -> tuple[int, int] | None:
    """A node's first and last line, with its decorators. Some kinds of node have none."""
    last = getattr(node, "end_lineno", None)
    if last is None:
        return None
    decorators = getattr(node, "decorator_list", None)
    return getattr(decorators[0] if decorators else node, "lineno", last), last


def _spells(node: ast.AST, word: str) -> bool:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.arg(name) | ast.Constant(str(name)):
            return name == word
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name == word
        case ast.alias():
            return word in (node.name, imported_name(node))
        case ast.Global(names) | ast.Nonlocal(names):
            return word in names
    return False
