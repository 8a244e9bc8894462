"""Makes a module's `Outline` from its syntax tree. This runs only when the cache misses."""

import __future__

import ast
from collections import Counter
from typing import Any

from rewriter.locate.outline import Outline
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    dotted_name,
    first_line,
    import_origin,
    imported_name,
    indentation,
    is_type_checking,
    last_name,
    shared_tree,
    single_imports,
    stored_names,
)
from rewriter.model import Value, replaced

_PLAIN_BINDERS = ImportNode | FunctionNode | ast.ClassDef | ast.Assign | ast.AnnAssign
_BLOCK_FIELDS = ("body", "handlers", "cases", "orelse", "finalbody")  # Where statements nest.
# Common statements that, within a function, add nothing to an outline.
_WITHOUT_BLOCKS = (ast.Assign, ast.Expr, ast.Return, ast.AugAssign, ast.Raise)
_DEFINED = "<def or class>"  # Stands in for an import's origin, for a name that is defined here.


class _Surroundings(Value):
    """What a statement lies in. `Function` explains the fields that it shares."""

    prefix: str = ""  # Of qualified names, as in "Class.method.<locals>.".
    class_headers: tuple[str, ...] = ()
    outermost: tuple[int, int] | None = None  # None outside any function.
    context: tuple[int, int] | None = None  # None outside any class.
    runs: bool = True  # False under `if TYPE_CHECKING`.

    @property
    def is_in_function(self) -> bool:
        return self.outermost is not None


def outline_of(text: str) -> Outline:
    return _Outliner(text).read()


class _Outliner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.split("\n")
        self.definitions: list[tuple[str, str, dict[str, Any]]] = []
        self.future_flags = 0
        self.imported: set[str] = set()
        self.times_bound: Counter[str] = Counter()  # By name. An `import *` counts under "*".
        self.late_names: set[str] = set()
        self.deleted: set[str] = set()
        self.unindented: set[str] = set()  # The names that an unindented statement binds.
        self.unconditional_imports: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self.ways_to_bind: dict[str, set[str]] = {}  # For a name: its origins, and _DEFINED.
        self.stars: list[str] = []
        self.import_line = 0  # Where a new import could go, for the statement being visited.

    def read(self) -> Outline:
        """Visits every statement of the module, and makes the outline from what the visits note.

        Each definition records `import_line`, the line after which an import for it could be added.
        That is the end of the latest top-level import above it, or else of the file's opening text.
        """
        statements = shared_tree(self.text).body
        if statements:
            self.import_line = self._line_before_code(statements[0])
        for node in statements:
            if isinstance(node, ImportNode):
                self.unconditional_imports |= single_imports(node)
                self.import_line = node.end_lineno or 0
            self._visit(node, _Surroundings())
        # The imports whose name nothing else in the module binds.
        plain_imports = {
            name: statement
            for name, statement in self.unconditional_imports.items()
            if self.times_bound[name] == 1 and name not in self.late_names
        }
        bound_once = {name for name in self.unindented if self.times_bound[name] == 1}
        return Outline(
            definitions=self.definitions,
            future_flags=self.future_flags,
            imported=tuple(sorted(self.imported - {"*"})),
            names=frozenset(self.times_bound.keys() | self.late_names),
            late_names=frozenset(self.late_names),
            deleted=frozenset(self.deleted),
            settled=frozenset(bound_once - self.deleted - self.late_names),
            plain_imports=plain_imports,
            origins=self.origins,
            ambiguous=frozenset(name for name, ways in self.ways_to_bind.items() if len(ways) > 1),
            stars=self.stars,
            binds_any="*" in self.times_bound,
            exported=self._exported(statements),
        )

    def _line_before_code(self, first: ast.stmt) -> int:
        """The last line of the docstring, or else of the comments that open the file."""
        if isinstance(first, ast.Expr):  # The docstring.
            return first.end_lineno or 0
        return first_line(first, self.lines) - 1

    def _exported(self, statements: list[ast.stmt]) -> frozenset[str] | None:
        """The names in `__all__`, or None if the module has none or source does not show them all.

        They are known only if `__all__` is assigned a list or tuple of literals at the top level.
        """
        if self.text.count("__all__") != 1:  # Any further mention may add to it.
            return None
        for node in statements:
            match node:
                case ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items)):
                    names = [item.value for item in items if isinstance(item, ast.Constant)]
                    if len(names) == len(items):
                        return frozenset(map(str, names))
        return None

    def _visit(self, node: ast.AST, around: _Surroundings) -> None:
        """Records what a statement or a clause defines and binds, and visits the statements in it.

        `around` describes the classes and functions that the node lies in.
        """
        if not around.prefix:  # Outside any class or function.
            self._note_module_names(node, around.runs)
        if isinstance(node, ast.Global):
            self.late_names.update(node.names)
        elif isinstance(node, FunctionNode):
            around = self._enter_function(node, around)
        elif isinstance(node, ast.ClassDef):
            around = self._enter_class(node, around)
        elif not around.is_in_function and isinstance(node, ast.Assign | ast.AnnAssign):
            self._define_assigned(node, around)
        for field in _BLOCK_FIELDS:
            if field not in node._fields:
                continue
            never_runs = field == "body" and is_type_checking(node)
            inside = replaced(around, runs=False) if never_runs else around
            for child in getattr(node, field):
                # Most statements are such, so a cold start gains by passing them over.
                if not (isinstance(child, _WITHOUT_BLOCKS) and inside.is_in_function):
                    self._visit(child, inside)

    def _define(self, kind: str, qualname: str, node: ast.stmt, **fields: object) -> None:
        """Records a definition: its class's name in `definition.py`, and that class's fields."""
        fields |= {"lines": self._lines_of(node), "import_line": self.import_line}
        self.definitions.append((kind, qualname, fields))

    def _lines_of(self, node: ast.stmt) -> tuple[int, int]:
        return first_line(node, self.lines), node.end_lineno or 0

    def _define_assigned(self, node: ast.Assign | ast.AnnAssign, around: _Surroundings) -> None:
        """Records a definition for each plain name that an assignment binds."""
        if node.value is None:  # `x: int` binds nothing.
            return
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        for target in targets:
            for name in stored_names(target):
                self._define("Assignment", around.prefix + name, node, is_targetable=True)

    def _enter_function(self, node: FunctionNode, around: _Surroundings) -> _Surroundings:
        """Records a `def`, and gives the surroundings of the statements in its body.

        Two ranges of lines go with it. `outermost` is that of the outermost function around it, and
        `context` that of the innermost class. Where there is none, each is the `def`'s own range.
        """
        own_lines = self._lines_of(node)
        qualname = around.prefix + node.name
        decorators = [last_name(decorator) for decorator in node.decorator_list]
        # A property's setter has its getter's name, so `@size.setter` makes it "size.setter".
        accessor = "".join(f".{name}" for name in decorators if name in ("setter", "deleter"))
        outermost = around.outermost or own_lines
        self._define(
            "Function",
            qualname + accessor,
            node,
            is_targetable=not around.is_in_function and "overload" not in decorators,
            name=node.name,
            def_line=node.lineno,
            class_headers=around.class_headers,
            outermost=outermost,
            context=around.context or own_lines,
        )
        return replaced(around, prefix=f"{qualname}.<locals>.", outermost=outermost)

    def _enter_class(self, node: ast.ClassDef, around: _Surroundings) -> _Surroundings:
        """Records a `class`, and gives the surroundings of the statements in its body."""
        qualname = around.prefix + node.name
        bases = tuple(ast.unparse(base) for base in node.bases)
        self._define("Class", qualname, node, is_targetable=not around.is_in_function, bases=bases)
        # A method is compiled under the headers of its classes. A class inside a function needs no
        # header there, since that function's whole text is compiled.
        headers = around.class_headers
        if not around.is_in_function:
            headers += (self._bare_header(node),)
        context = self._lines_of(node)
        return replaced(around, prefix=f"{qualname}.", class_headers=headers, context=context)

    def _bare_header(self, node: ast.ClassDef) -> str:
        """A class's header with only what affects its methods' bytecode: name and type parameters.

        `class A[T: int](Base):` gives "class A[T]:", at the same indentation.
        """
        header = f"{indentation(self.lines[node.lineno - 1])}class {node.name}"
        type_parameters = [parameter.name for parameter in getattr(node, "type_params", ())]
        if type_parameters:
            header += f"[{', '.join(type_parameters)}]"
        return f"{header}:\n"

    def _note_module_names(self, node: ast.AST, runs: bool) -> None:
        """Records the names that a module-level statement binds, but not those that its blocks do.

        `runs` is False under `if TYPE_CHECKING`, where an import has an origin but binds nothing.
        """
        names = []
        if isinstance(node, ImportNode):
            names = list(single_imports(node))
            self.imported.update(names)
            self._note_origins(node)
        elif isinstance(node, FunctionNode | ast.ClassDef | ast.ExceptHandler) and node.name:
            names = [node.name]
        # The targets of `=`, `for`, `with` and `:=`. Nested statements get a visit of their own.
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case | ast.alias):
                names += stored_names(child)
        if not runs:
            return
        self.times_bound.update(names)
        if isinstance(node, ast.Delete):
            self.deleted.update(filter(None, map(dotted_name, node.targets)))
        if isinstance(node, _PLAIN_BINDERS) and node.col_offset == 0:
            self.unindented.update(names)
        if isinstance(node, ImportNode | FunctionNode | ast.ClassDef):
            for name in names:
                self._note_way_to_bind(name, node)

    def _note_way_to_bind(self, name: str, node: ast.stmt) -> None:
        """Records where an import, a `def` or a `class` gets a name's value from.

        A "way" is the dotted name that is imported, or `_DEFINED`. A name that has several ways at
        the module's end is ambiguous. An indented statement may not run, so it adds its way to the
        earlier ones. An unindented statement always runs, so its way replaces them:

            try: from fast import f         the ways of f are {"fast.f"}
            except ImportError:
                def f(): ...                {"fast.f", _DEFINED}
            from other import f             {"other.f"}
        """
        if not isinstance(node, ImportNode):
            way = _DEFINED
        elif name == "*":
            way = self.stars[-1]  # This statement's module, which `_note_origins` has just added.
        else:
            way = self.origins.get(name, "")
        is_unconditional = node.col_offset == 0
        if is_unconditional or name not in self.ways_to_bind:
            self.ways_to_bind[name] = set()
        self.ways_to_bind[name].add(way)

    def _note_origins(self, node: ImportNode) -> None:
        """Records each item of an import statement: a `__future__` flag, a star, or an origin."""
        for alias in node.names:
            origin = import_origin(node, alias)
            if origin.startswith("__future__."):
                feature = getattr(__future__, alias.name, None)
                self.future_flags |= getattr(feature, "compiler_flag", 0)
            elif isinstance(node, ast.ImportFrom) and alias.name == "*":
                self.stars.append("." * node.level + (node.module or ""))
            else:
                self.origins[imported_name(alias)] = origin
