"""One of the project's files as a mend sees it, and the edits that it can ask for.

The text is the compiler's: it has no byte order mark, and each line ends in a line feed. The file's
own encoding and line ends come back when the edits are made.
"""

import ast
import functools
from dataclasses import dataclass
from itertools import accumulate

from rewriter.audit.project import Project
from rewriter.locate import Source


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

    @functools.cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate(map(len, self.source.lines), initial=0))

    def start_of_line(self, line: int) -> int:
        return self._line_starts[line - 1]

    def replace_lines(self, first: int, last: int, text: str) -> TextEdit:
        """Lines count from 1, and include the last. `text` is indented, and ends in a line feed."""
        return TextEdit(self.path, self.start_of_line(first), self.start_of_line(last + 1), text)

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

    def __init__(self, project: Project) -> None:
        self._project = project
        self._opened: dict[str, UserFile] = {}

    def __getitem__(self, path: str) -> UserFile:
        if path not in self._opened:
            self._opened[path] = UserFile(self._project.sources[path])
        return self._opened[path]
