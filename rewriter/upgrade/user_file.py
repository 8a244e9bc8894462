"""One of the project's files as a mend sees it, and the edits that it can ask for.

The text is the compiler's: it has no byte order mark, and each line ends in a line feed. The file's
own encoding and line ends come back when the edits are made.
"""

import ast
import bisect
import functools
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

from rewriter.audit.project import Project
from rewriter.audit.reading.own_files import OwnFile
from rewriter.locate import Source
from rewriter.locate.objects.code.spot import ParsedModule, Spot
from rewriter.locate.objects.code.variables import binds, is_global

Placed: TypeAlias = ast.stmt | ast.expr | ast.arg | ast.keyword | ast.alias

_BLOCK = ast.stmt | ast.ExceptHandler | ast.match_case


@dataclass(frozen=True, order=True)
class TextEdit:
    """New text for the characters from `start` up to `end`. If those are equal, it is inserted."""

    file: str  # As in `Project.sources`.
    start: int
    end: int
    text: str


class UserFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.text = source.text
        self.expressions_at = functools.cache(self._expressions_at)
        self.global_stores = functools.cache(self._global_stores)

    @functools.cached_property
    def top(self) -> Spot:
        """The module, from which its nodes are found by a word that they spell."""
        return ParsedModule(self.source).top

    @property
    def tree(self) -> ast.Module:
        """Do not change it."""
        assert isinstance(self.top.node, ast.Module)
        return self.top.node

    @functools.cached_property
    def ignored_lines(self) -> frozenset[int]:
        return OwnFile(self.source).ignored_lines

    def is_ignored(self, line: int) -> bool:
        """Whether a statement with this line has the comment that silences a site."""
        statements = [spot.node for spot in self.statements_at(line)]
        lines = (n for spot in self.statements_at(line) for n in spot.line_numbers())
        marked = (n for n in lines if n in self.ignored_lines) if self.ignored_lines else ()
        return any(spot.node in statements for n in marked for spot in self.statements_at(n))

    def statements_at(self, line: int) -> list[Spot]:
        """The statements that have a line. Of one with a block, only its header counts."""
        return self._statements.get(line, [])

    @functools.cached_property
    def _statements(self) -> dict[int, list[Spot]]:
        by_line: dict[int, list[Spot]] = {}
        spots = [self.top]
        for spot in spots:  # The list grows as it is read.
            inner = [each for each in ast.iter_child_nodes(spot.node) if isinstance(each, _BLOCK)]
            spots += map(spot.child, inner)
            if isinstance(spot.node, ast.stmt | ast.ExceptHandler):
                lines = spot.line_numbers()
                block_start = getattr(inner[0], "lineno", lines.stop) if inner else lines.stop
                for line in range(lines.start, max(block_start, spot.line + 1)):
                    by_line.setdefault(line, []).append(spot)
        return by_line

    def _expressions_at(self, line: int) -> list[Spot]:
        """The expressions of `statements_at`, the outermost first."""
        spots = list(self.statements_at(line))
        for spot in spots:
            children = ast.iter_child_nodes(spot.node)
            spots += (spot.child(each) for each in children if not isinstance(each, _BLOCK))
        return [spot for spot in spots if isinstance(spot.node, ast.expr)]

    def _global_stores(self, name: str) -> list[Spot]:
        """The nodes that bind a name in the module."""
        stores = (spot for spot in self.top.search(name) if binds(spot.node, name))
        return [spot for spot in stores if is_global(spot, name)]

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate(map(len, self.source.lines), initial=0))

    def start_of_line(self, line: int) -> int:
        return self._line_starts[line - 1]

    def line_of(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)

    def start(self, node: Placed) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Placed) -> int:
        return self._offset(node.end_lineno or 0, node.end_col_offset or 0)

    def _offset(self, line: int, column: int) -> int:
        """A tree counts its columns in bytes."""
        before = self.source.lines[line - 1].encode()[:column]
        return self.start_of_line(line) + len(before.decode(errors="ignore"))

    def code(self, node: Placed) -> str:
        return self.text[self.start(node) : self.end(node)]

    def replace(self, node: Placed, text: str) -> TextEdit:
        return TextEdit(self.path, self.start(node), self.end(node), text)

    def replace_lines(self, first: int, last: int, text: str) -> TextEdit:
        """Lines count from 1, and include the last. `text` is indented, and ends in a line feed."""
        return TextEdit(self.path, self.start_of_line(first), self.start_of_line(last + 1), text)

    def insert(self, offset: int, text: str) -> TextEdit:
        return TextEdit(self.path, offset, offset, text)

    def indent_before(self, offset: int) -> str | None:
        """The blanks before a place. None unless it is the first thing on its line."""
        before = self.text[self.start_of_line(self.line_of(offset)) : offset]
        return None if before.strip() else before

    def add_after(self, statement: ast.stmt, additions: list[str]) -> TextEdit:
        """Put simple statements after another one, in the same block."""
        indent, end = self.indent_before(self.start(statement)), self.end(statement)
        next_line = self.start_of_line(self.line_of(end) + 1)
        if indent is None or self.text[end:next_line].lstrip().startswith((";", "\\")):
            return self.insert(end, "".join(f"; {each}" for each in additions))
        return self.insert(next_line, "".join(f"{indent}{each}\n" for each in additions))

    def add_import(self, statement: str) -> TextEdit:
        """Put a statement such as "from a import b" after the imports that the file starts with."""
        line = 0
        for index, node in enumerate(self.tree.body):
            is_docstring = index == 0 and ast.get_docstring(self.tree) is not None
            shares_a_line = node.lineno == line
            if not (isinstance(node, ast.Import | ast.ImportFrom) or is_docstring or shares_a_line):
                break
            line = node.end_lineno or node.lineno
        if not line and self.tree.body:  # After the comments, which may name the encoding.
            first = self.tree.body[0]
            line = min(each.lineno for each in [first, *getattr(first, "decorator_list", [])]) - 1
        return self.replace_lines(line + 1, line, f"{statement}\n")


class UserFiles:
    """The files of one round: `files["pkg/patches.py"]`. Each is parsed once."""

    def __init__(self, project: Project, earlier: "UserFiles | None" = None) -> None:
        """Those that have not changed are taken from the `earlier` round."""
        self._project = project
        opened = earlier._opened if earlier else {}
        self._opened: dict[str, UserFile] = {
            path: file for path, file in opened.items() if file.source is project.sources.get(path)
        }
        self.mentioning = functools.cache(self._mentioning)

    def __getitem__(self, path: str) -> UserFile:
        if path not in self._opened:
            self._opened[path] = UserFile(self._project.sources[path])
        return self._opened[path]

    def _mentioning(self, *words: str) -> list[UserFile]:
        """The files that parse, and may have all these words."""
        found = []
        for member in self._project.members:
            if member.is_surveyed and all(map(member.source.may_mention, words)):
                with suppress(SyntaxError, ValueError, LookupError, RecursionError):
                    file = self[member.source.path]
                    found += [file] if file.tree.body else []
        return found
