"""What can be sought: a pattern, or one of the provider's presets."""

import ast
import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol, cast
from unicodedata import normalize

from rewriter.loading import providers
from rewriter.patterns import Span, Tree, pattern
from rewriter.search.lines import parse_line
from rewriter.search.scopes import Scope
from rewriter.search.skeleton import Skeletons

# What the source of each kind of node must spell. Brackets that layout can add or drop, and
# `and` and `or`, which a run of operands can do without, are not here.
_SIGNS: dict[type[ast.AST], str] = {
    ast.Call: "(", ast.Subscript: "[", ast.Attribute: ".", ast.List: "[", ast.Slice: ":",
    ast.Dict: "{", ast.Set: "{", ast.NamedExpr: ":=", ast.Assign: "=", ast.AugAssign: "=",
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.Invert: "~", ast.USub: "-", ast.Not: "not", ast.Eq: "==", ast.NotEq: "!=",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.LShift: "<<", ast.RShift: ">>",
    ast.Is: "is", ast.IsNot: "not", ast.In: "in", ast.NotIn: "not", ast.IfExp: "else",
    ast.Lambda: "lambda", ast.comprehension: "for", ast.Await: "await", ast.Yield: "yield",
    ast.Return: "return", ast.Raise: "raise", ast.Assert: "assert", ast.Delete: "del",
    ast.If: "if", ast.For: "for", ast.While: "while", ast.With: "with", ast.Try: "try",
}  # fmt: skip


class Preset(Protocol):
    """A search that needs to know a library. `providers.shipped().PRESETS` names them."""

    SUMMARY: str  # What it finds, for `--help`.

    def may_hold(self, text: str, /) -> bool:
        """False for source that holds no site. Asked of a file, then of each logical line."""

    def sites(
        self, parents: Mapping[ast.AST, ast.AST], mentions: Callable[[str], Iterable[ast.AST]], /
    ) -> Iterable[tuple[ast.AST, bool | None]]:
        """The sites in one logical line, and whether a transform handles each (None: no such).

        `parents` has the line's nodes, each with the node that holds it. `mentions(regex)` gives
        the statements of the lines in the same function in which the regex is found.
        """


class Sought(NamedTuple):
    """A query as it is sent to other processes."""

    text: str
    is_preset: bool = False


class Extent(NamedTuple):
    start: int
    end: int
    handled: bool | None = None


class Query(ABC):
    def may_hold(self, text: str) -> bool:
        # Python reads a name in its NFKC form.
        return self._fits(text) or (not text.isascii() and self._fits(normalize("NFKC", text)))

    @abstractmethod
    def _fits(self, text: str) -> bool: ...

    @abstractmethod
    def search(self, text: str, scopes: list[Scope]) -> Iterable[Extent]:
        """What the file with this text holds."""


def preset(name: str) -> Preset:
    return cast(Preset, providers.resolved(providers.shipped().PRESETS[name]))


@functools.lru_cache(maxsize=1)
def query(sought: Sought) -> Query:
    if sought.is_preset:
        return _ByPreset(preset(sought.text))
    wanted = pattern.read("the pattern", sought.text)
    first, *more = wanted.snippet.nodes
    has_blocks = more or hasattr(first, "body") or hasattr(first, "cases")
    return _Blocks(wanted) if wanted.kind == "statements" and has_blocks else _OneLine(wanted)


class _ByPattern(Query):
    def __init__(self, wanted: pattern.Pattern) -> None:
        self.pattern = wanted
        self.kinds = {type(node) for top in wanted.snippet.nodes for node in ast.walk(top)}
        signs = {_SIGNS[kind] for kind in self.kinds & _SIGNS.keys()}
        self.needles = sorted(wanted.words | signs, key=len, reverse=True)
        self.known: dict[str, list[Span]] = {}  # Libraries repeat themselves.

    def _fits(self, text: str) -> bool:
        return all(map(text.__contains__, self.needles))


class _OneLine(_ByPattern):
    """An expression, a simple statement or a header."""

    def __init__(self, wanted: pattern.Pattern) -> None:
        super().__init__(wanted)
        self.spans: Callable[[str], list[Span]] = self._spans
        text = wanted.snippet.tree.text
        if not wanted.repeated and wanted.snippet.written.isascii() and set(text).isdisjoint("'\""):
            self.spans = Skeletons(re.findall(r"\w+", text), self._spans).search

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        longest = next(iter(self.needles), "")
        for scope in scopes:
            for start, code, _ in scope.lines:
                if longest not in code and code.isascii():
                    continue
                if (spans := self.known.get(code)) is None:
                    spans = self.known[code] = self.spans(code) if self.may_hold(code) else []
                for first, last in spans:
                    yield Extent(start + first, start + last)

    def _spans(self, code: str) -> list[Span]:
        tree, shift = parse_line(code)
        spans = ((m.span[0] - shift, m.span[1] - shift) for m in self.pattern.search(tree))
        return [(first, last) for first, last in spans if first >= 0 and last <= len(code)]


class _Blocks(_ByPattern):
    """Several statements, or one with its block."""

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        outside = " ".join(line.text for s in scopes if s.body is None for line in s.lines)
        defines = not self.kinds.isdisjoint({ast.FunctionDef, ast.AsyncFunctionDef})
        parts = [(0, len(text))]
        if not defines and not self.may_hold(outside):  # Then every match is in a function.
            ends = ((s.lines[0], s.lines[-1]) for s in scopes if s.body is not None)
            parts = [(a.start - a.indent, z.start + len(z.text)) for a, z in ends]
        for start, end in parts:
            code = text[start:end]
            if code not in self.known and self.may_hold(code):
                self.known[code] = [match.span for match in self.pattern.search(_statements(code))]
            for first, last in self.known.get(code, ()):
                yield Extent(start + first, start + last)


def _statements(code: str) -> Tree:
    """A tree that lists no expressions: a search for statements starts at none."""
    tree = Tree(code + "\n")
    tree.parents = dict(pattern.statements(tree))
    return tree


class _ByPreset(Query):
    def __init__(self, chosen: Preset) -> None:
        self.preset = chosen
        self.known: dict[str, list[Extent]] = {}  # For lines whose sites depend on no other line.

    def _fits(self, text: str) -> bool:
        return self.preset.may_hold(text)

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        for scope in scopes:
            for start, code, _ in scope.lines:
                sites = self.known.get(code)
                for first, last, handled in self._sites(code, scope) if sites is None else sites:
                    can_edit = scope.body is not None and start + first >= scope.body
                    yield Extent(start + first, start + last, handled and can_edit)

    def _sites(self, code: str, scope: Scope) -> list[Extent]:
        asked = []

        def mentions(regex: str) -> Iterator[ast.AST]:
            asked.append(regex)
            search = re.compile(regex).search
            return (n for line in scope.lines if search(line.text) for n in _parsed(line.text))

        found = []
        if self.may_hold(code):
            tree, shift = parse_line(code)
            for node, handled in self.preset.sites(tree.parents, mentions):
                first, last = tree.span(node)
                found.append(Extent(first - shift, last - shift, handled))
        if not asked:
            self.known[code] = found
        return found


@functools.lru_cache(maxsize=1024)
def _parsed(code: str) -> list[ast.stmt]:
    return parse_line(code)[0].body
