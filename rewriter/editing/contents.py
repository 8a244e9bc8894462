"""What a module holds, in terms that tell where two versions of it differ."""

import ast
import copy
from collections import Counter

from rewriter.editing.workpiece import one_line
from rewriter.locate import split_lines
from rewriter.locate.syntax import first_line, parse, single_imports
from rewriter.patterns.tree import FunctionNode

Key = tuple[str, int]  # A qualified name, and how many functions have had it before.

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


class Contents:
    def __init__(self, text: str, wanted: str) -> None:
        """The functions around the one that is `wanted` count as statements."""
        self.functions: dict[Key, str] = {}
        self.imports: list[tuple[str, str]] = []  # A name, and a statement that binds it alone.
        self._statements: Counter[str] = Counter()
        self._keys: dict[int, Key] = {}
        self._named: Counter[str] = Counter()
        self._lines, self._wanted = split_lines(text.removesuffix("\n") + "\n"), wanted
        for node in parse(text).body:
            self._read(node, "")

    def key_at(self, line: int) -> Key:
        """That of the function whose `def` stands on a line."""
        return self._keys[line]

    def changed_functions(self, new: "Contents") -> list[Key]:
        return [key for key, text in self.functions.items() if new.functions.get(key, text) != text]

    def changed_statements(self, new: "Contents") -> list[str]:
        """Those that are changed or gone, or else those that are new. Imports do not count."""
        changed = (self._statements - new._statements) or (new._statements - self._statements)
        return [f"`{one_line(statement)}`" for statement in changed]

    def _read(self, node: ast.AST, prefix: str) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                alone = type(node)(**{**vars(node), "names": [alias]})
                self.imports += single_imports(alone).items()
                if alias.name == "*" or getattr(node, "module", None) == "__future__":
                    self._statements[ast.unparse(alone)] += 1  # These change what other code means.
            return
        if isinstance(node, FunctionNode):
            name, prefix = prefix + node.name, f"{prefix}{node.name}.<locals>."
            if not self._wanted.startswith(prefix):
                self._keys[node.lineno] = key = name, self._named[name]
                self._named[name] += 1
                self._statements[f"def {name}"] += 1
                lines = self._lines[first_line(node, self._lines) - 1 : node.end_lineno]
                self.functions[key] = "".join(lines)
                return
        header = copy.copy(node)
        for field in (each for each in _BLOCKS if hasattr(node, each)):
            setattr(header, field, [])
            for child in getattr(node, field):
                self._read(child, f"{prefix}{node.name}." if type(node) is ast.ClassDef else prefix)
        if not isinstance(node, ast.Pass):  # It takes the place of an import that is removed.
            self._statements[ast.unparse(header)] += 1
