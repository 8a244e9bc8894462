"""An import statement that binds one name, as a value."""

import ast
from dataclasses import dataclass

from rewriter.locate.syntax import ImportNode


@dataclass(frozen=True)
class SingleImport:
    """`from module import name` or, with an empty module, `import name`. Either may have `as`."""

    module: str  # With its leading dots, if it is relative.
    name: str
    as_name: str | None = None

    @classmethod
    def of_item(cls, node: ImportNode, item: ast.alias) -> "SingleImport":
        """The import of one of a statement's items."""
        module = written_module(node) if isinstance(node, ast.ImportFrom) else ""
        return cls(module, item.name, item.asname)

    @classmethod
    def of_dotted(cls, dotted: str, bound_to: str) -> "SingleImport":
        """An import that binds the name `bound_to` to a dotted name, which may be relative.

        For "a.b.c" and "x", it is `from a.b import c as x`.
        """
        without_dots = dotted.lstrip(".")
        dots = dotted.removesuffix(without_dots)
        module, _, name = without_dots.rpartition(".")
        return cls(dots + module, name, as_name=None if bound_to == name else bound_to)

    @property
    def dotted(self) -> str:
        """The dotted name of what is bound: "a" for `import a.b`, "a.b" for `import a.b as c`."""
        if self.module:
            joint = "" if self.module.endswith(".") else "."  # None in `from . import a`.
            return f"{self.module}{joint}{self.name}"
        return self.name if self.as_name else self.package

    @property
    def package(self) -> str:
        """The top-level package that it imports from."""
        top, _, _ = (self.module or self.name).partition(".")
        return top

    def __str__(self) -> str:
        statement = f"import {self.name}"
        if self.module:
            statement = f"from {self.module} {statement}"
        if self.as_name:
            statement += f" as {self.as_name}"
        return statement


def written_module(node: ast.ImportFrom) -> str:
    """The module as the statement spells it: "..a" in `from ..a import b`."""
    return "." * node.level + (node.module or "")
