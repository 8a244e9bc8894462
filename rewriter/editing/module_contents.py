"""A module's functions, imports and other statements, to compare it before and after a codemod."""

import ast
import copy
from collections import Counter
from dataclasses import dataclass

from rewriter.editing.new_names import Import, each_import
from rewriter.editing.workpiece import one_line
from rewriter.locate import split_lines
from rewriter.locate.syntax import FunctionNode, ImportNode, first_line, parse

_FIELDS_WITH_STATEMENTS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(frozen=True)
class FunctionKey:
    """Identifies a function in a module, even after the lines around it have moved."""

    qualname: str
    namesakes_before: int  # How many earlier functions have that name, as overloads do.


class ModuleContents:
    """A module as its functions, its imports, and all its other statements."""

    def __init__(self, text: str, edited: str) -> None:
        """Parse a module's text. `edited` is the qualified name of the function being edited.

        A function is normally kept whole, as text. A function that `edited` is nested in is split
        into its statements instead, as a class is, so that `edited` can be compared by itself.
        """
        self.functions: dict[FunctionKey, str] = {}  # The text of each.
        self.imports: list[Import] = []
        self._statements: Counter[str] = Counter()  # Unparsed, and without their blocks.
        self._keys_by_line: dict[int, FunctionKey] = {}
        self._namesakes: Counter[str] = Counter()
        self._lines = split_lines(text.removesuffix("\n") + "\n")
        self._edited = edited
        for statement in parse(text).body:
            self._add(statement, prefix="")

    def key_at(self, line: int) -> FunctionKey:
        """The key of the function whose `def` stands on a line."""
        return self._keys_by_line[line]

    def changed_functions(self, new: "ModuleContents") -> list[FunctionKey]:
        """The functions that both versions have, with different text."""
        shared = [key for key in self.functions if key in new.functions]
        return [key for key in shared if self.functions[key] != new.functions[key]]

    def changed_statements(self, new: "ModuleContents") -> list[str]:
        """The statements that `new` has changed or lost, each quoted for a message.

        If there are none, the statements that `new` has added. Ordinary imports do not count, nor
        does the code of the functions in `functions`, nor the order of statements.
        """
        gone = self._statements - new._statements
        added = new._statements - self._statements
        return [f"`{one_line(statement)}`" for statement in gone or added]

    def _add(self, node: ast.AST, prefix: str) -> None:
        """Record a statement as an import, as a function, or as one of the other statements.

        `prefix` starts the qualified name of a definition in this place, as "Model." does in a
        class.
        """
        if isinstance(node, ImportNode):
            self._add_imports(node)
        elif isinstance(node, FunctionNode):
            inner_prefix = f"{prefix}{node.name}.<locals>."
            encloses_edited_function = self._edited.startswith(inner_prefix)
            if encloses_edited_function:
                self._add_statement(node, inner_prefix)
            else:
                self._add_function(node, prefix + node.name)
        elif isinstance(node, ast.ClassDef):
            self._add_statement(node, f"{prefix}{node.name}.")
        # `pass` is ignored, since a codemod leaves a `pass` where it removes a block's only import.
        elif not isinstance(node, ast.Pass):
            self._add_statement(node, prefix)

    def _add_imports(self, node: ImportNode) -> None:
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        for single in each_import(node):
            self.imports.append(single)
            # These imports change what other code means, so they count as statements too.
            if is_future or single.name == "*":
                self._statements[single.statement] += 1

    def _add_function(self, node: FunctionNode, qualname: str) -> None:
        key = FunctionKey(qualname, namesakes_before=self._namesakes[qualname])
        self._namesakes[qualname] += 1
        self._keys_by_line[node.lineno] = key
        self._statements[f"def {qualname}"] += 1  # So that a new or a lost function shows.
        first = first_line(node, self._lines)
        self.functions[key] = "".join(self._lines[first - 1 : node.end_lineno])

    def _add_statement(self, node: ast.AST, inner_prefix: str) -> None:
        """Record the statements in a node's blocks, and then the node itself with empty blocks.

        `inner_prefix` starts the qualified names of the definitions in those blocks.
        """
        header = copy.copy(node)
        for field in _FIELDS_WITH_STATEMENTS:
            if field in node._fields:
                setattr(header, field, [])
                for child in getattr(node, field):
                    self._add(child, inner_prefix)
        self._statements[ast.unparse(header)] += 1
