"""What a name means where the copy stands: in the user's file, and in the functions around it."""

import ast
import builtins
from dataclasses import replace
from functools import cached_property

from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.single_import import SingleImport
from rewriter.editing import new_names
from rewriter.locate import definitions_named
from rewriter.locate.syntax import FunctionNode, ImportNode, parse_statement
from rewriter.patterns import Tree

# A user's file counts as a fork of the library's module if it has at least this many of the
# module's distinct lines, and at least this share of them. The copied function does not count.
_FORK_LINES = 10
_FORK_SHARE = 1 / 3

_OwnScope = FunctionNode | ast.ClassDef | ast.Lambda | ast.comprehension
# The variables of a function by name. The value is the import that binds the variable, or None if
# anything but an import binds it.
_Variables = dict[str, SingleImport | None]


class CopyScope:
    """Looks up the names that a copy reads from outside itself, and says how to import each."""

    def __init__(self, copy: Copy, original: Original) -> None:
        self._copy = copy
        self._original = original.function
        self._library_file = original.function.source

    def import_of(self, name: str) -> SingleImport | None:
        """An import by which other code can get the object that a name means in the copy.

        For a name that the user's code imports, the answer is that import. For a name that the
        user's file defines, it is an import from that file. It is None if the user's code does not
        bind the name, as for a builtin. A variable of a function around the copy is refused, unless
        an import binds it.
        """
        source = self._copy.source
        outline = source.outline
        from_the_file = SingleImport(source.module, name)
        if name in self._copy.placeholders:  # The user will be told to define it in the file.
            return from_the_file
        if name in self._enclosing_variables:
            return self._import_of_variable(name)
        # One unconditional import binds it, so that statement can be repeated.
        if name in outline.plain_imports and not definitions_named(source, name):
            statement = parse_statement(outline.plain_imports[name])
            assert isinstance(statement, ImportNode)
            return self._made_absolute(SingleImport.all_in(statement)[name])
        # Imports bind it in a less plain way, as under `try`. The outline has its dotted name.
        if name in outline.names and self.is_imported(name):
            return self._made_absolute(SingleImport.of_dotted(outline.origins[name], name))
        if name in outline.names:  # The file defines it.
            return from_the_file
        is_known_elsewhere = name in self._library_file.outline.names or name in vars(builtins)
        if outline.binds_any and not is_known_elsewhere:  # It must come from an `import *`.
            return from_the_file
        return None

    def is_imported(self, name: str) -> bool:
        """Whether the user's code gets a name only by importing it, and does not define it.

        Call this only after `import_of(name)`, which refuses an enclosing function's variable
        unless an import binds it. So any such variable that gets here counts as imported.
        """
        source = self._copy.source
        if name in source.outline.origins and not definitions_named(source, name):
            return True
        return name in self._enclosing_variables

    def absolute(self, module: str) -> str:
        """The full name of a module such as "..a", which an import in the user's file names.

        Normally the dots are relative to the user's package. But in a fork, or in a file outside
        any package, the import can only have been copied from the library, so there the dots are
        relative to the library's module.
        """
        if not module.startswith("."):
            return module
        source = self._copy.source
        if self.is_fork or not source.package:
            source = self._library_file
        return source.absolute(module) or module

    @cached_property
    def is_fork(self) -> bool:
        """Whether the user's file is a copy of the library's whole module.

        The copy must have the original's qualified name. Its file must also have the module's name,
        or many of the module's other lines. The names that a fork defines are taken to mean the
        library's own.
        """
        function = self._copy.function
        if function is None or function.qualname != self._original.qualname:
            return False
        if function.source.module == self._library_file.module:
            return True
        other_lines = {line.strip() for line in self._library_file.lines}
        other_lines -= {line.strip() for line in self._original.text.split("\n")}
        shared = other_lines & {line.strip() for line in function.source.lines}
        return len(shared) >= max(_FORK_LINES, _FORK_SHARE * len(other_lines))

    def _import_of_variable(self, name: str) -> SingleImport:
        """The import that binds a variable of an enclosing function. Refuses if there is none."""
        imported = self._enclosing_variables[name]
        if imported is None:
            raise RefusalError(
                f"the copy reads `{name}`, a variable of the function around it: make that a "
                "name of its module, or write the edit by hand and give the value with bind="
            )
        return self._made_absolute(imported)

    def _made_absolute(self, imported: SingleImport) -> SingleImport:
        return replace(imported, module=self.absolute(imported.module))

    @cached_property
    def _enclosing_variables(self) -> _Variables:
        """The variables of all the functions that the copy is nested in.

        Where two of those functions use one name, the inner function's variable counts.
        """
        function = self._copy.function
        if function is None:  # The copy is a string patch's text, which has no `def` in the file.
            return {}
        # `outermost` is the line range of the outermost function around the copy, or else its own.
        is_nested = function.outermost != function.lines
        if not is_nested:
            return {}
        first_line, last_line = function.outermost
        tree = Tree(function.source.excerpt(first_line, last_line))
        # Find the copy's own `def` by its line. The tree counts lines from 0 at `first_line`.
        copy_node = next(
            node
            for node in tree.parents
            if isinstance(node, FunctionNode) and first_line + tree.line(node) == function.def_line
        )
        variables: _Variables = {}
        for _, around in tree.ancestors(copy_node):  # From the inside out.
            if isinstance(around, FunctionNode):
                variables = _variables_of(around) | variables
        return variables


def _variables_of(function: FunctionNode) -> _Variables:
    """A function's parameters and local variables, without those of the scopes nested in it.

    Each name maps to the import that binds it, or to None if anything but an import binds it.
    """
    variables: _Variables = {}
    declared_global: set[str] = set()
    pending: list[ast.AST] = [function.args, *function.body]
    for node in pending:  # The list grows as children are added.
        if isinstance(node, ImportNode):
            for name, imported in SingleImport.all_in(node).items():
                variables.setdefault(name, imported)
            continue
        if isinstance(node, ast.Global):
            declared_global.update(node.names)
        for name in new_names.binds(node):
            variables[name] = None
        if not isinstance(node, _OwnScope):
            pending += ast.iter_child_nodes(node)
    return {name: imported for name, imported in variables.items() if name not in declared_global}
