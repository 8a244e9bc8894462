"""One file of the project, parsed when it is first needed."""

import ast
import io
import re
import tokenize
from functools import cached_property

from rewriter.locate import Source
from rewriter.locate.syntax import parse

_IGNORE = re.compile(r"#.*\brewriter:\s*ignore\b", re.IGNORECASE)
_GLOBAL = re.compile(r"^[ \t]+global[ \t]+([\w, \t]+)", re.MULTILINE)
_WORD = re.compile(r"\w+")
_ASSIGNMENT = re.compile(r"(?<!\bself)\.\w+ ?=(?!=)")
_FIELD = re.compile(r"\b(?:self|cls)\.(\w+)[ \t]*(?::[^=\n]+)?=(?!=)|\bself\.(\w+)(?=,[^=\n]* = )")
# As in `setattr(self, "name", value)` and `self.register("name", value)`.
_NAMED_FIELD = re.compile(r"""(?:\bsetattr\(\s*self,|\bself\.\w+\()\s*["'](\w+)["'],""")


class OwnFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.problem = ""  # Why it cannot be read, once `tree` has found that out.
        self._words: dict[ast.AST, frozenset[str]] = {}
        self._sets_attributes: dict[ast.AST, bool] = {}

    @cached_property
    def tree(self) -> ast.Module:
        """The file's syntax. That of a file with a `problem` is empty."""
        try:
            return parse(self.source.text)
        except SyntaxError as error:
            where = f" at line {error.lineno}" if error.lineno else ""
            self.problem = f"does not parse{where}: {error.msg}"
        except (ValueError, LookupError) as error:  # A null byte, or a wrong encoding.
            self.problem = f"does not parse: {error}"
        except (RecursionError, MemoryError):
            self.problem = "is nested more deeply than Python's parser allows"
        return ast.Module([], [])

    @cached_property
    def ignored_lines(self) -> frozenset[int]:
        """The lines with the comment that silences a site."""
        if not _IGNORE.search(self.source.text):
            return frozenset()
        tokens = tokenize.generate_tokens(io.StringIO(self.source.text).readline)
        comments = (token for token in tokens if token.type == tokenize.COMMENT)
        return frozenset(token.start[0] for token in comments if _IGNORE.search(token.string))

    @cached_property
    def declared_global(self) -> frozenset[str]:
        """The names that some function here declares `global`."""
        if not self.tree.body:
            return frozenset()
        return frozenset(_WORD.findall(" ".join(_GLOBAL.findall(self.source.text))))

    @cached_property
    def names_called(self) -> frozenset[str]:
        """The plain names that the file calls."""
        calls = (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))
        return frozenset(call.func.id for call in calls if isinstance(call.func, ast.Name))

    @cached_property
    def evaluates_annotations(self) -> bool:
        futures = (
            node
            for node in self.tree.body
            if isinstance(node, ast.ImportFrom) and node.module == "__future__"
        )
        return not any(alias.name == "annotations" for node in futures for alias in node.names)

    def words(self, node: ast.stmt | ast.expr) -> frozenset[str]:
        """The words in a node's lines. Finding those is far quicker than walking its tree."""
        if node not in self._words:
            self._words[node] = frozenset(_WORD.findall(self._text(node)))
        return self._words[node]

    def sets_attributes(self, node: ast.stmt | ast.expr) -> bool:
        """Whether a node's lines assign to an attribute, other than one of `self`."""
        if node not in self._sets_attributes:
            self._sets_attributes[node] = _ASSIGNMENT.search(self._text(node)) is not None
        return self._sets_attributes[node]

    def fields_set_in(self, node: ast.stmt | ast.expr) -> set[str]:
        """The names that a method's lines assign to as `self.name`, or may set by a string."""
        text = self._text(node)
        assigned = {first or second for first, second in _FIELD.findall(text)}
        return assigned.union(_NAMED_FIELD.findall(text))

    def _text(self, node: ast.stmt | ast.expr) -> str:
        return self.source.excerpt(node.lineno, node.end_lineno or node.lineno)
