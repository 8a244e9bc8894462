"""Compiling a function inside as much of its module as affects its bytecode.

That much is the scaffold: the classes and functions around it, the `__future__` flags, and the
names that the module imports. Python itself then does the scoping and the name mangling.
"""

import ast
import dis
from types import CodeType

from rewriter.errors import DriftError
from rewriter.locate import Function, nested_code
from rewriter.locate.syntax import FunctionNode, compile_module, indentation, parse
from rewriter.model import HOLDER, Draft, holder_attribute


def compile_stock(function: Function, with_imports: bool = True) -> CodeType:
    """The code that a function's unedited source compiles to."""
    return _code_of(function, _scaffold(function, function.text, with_imports))


def compile_draft(function: Function, draft: Draft, stock: CodeType) -> tuple[CodeType, bool]:
    """The draft's code, and whether an added `super()` needs `__class__` to be given.

    The code has the free variables of `stock`, since a function's closure cannot be changed.
    Raises `DriftError` where that cannot be had, or the draft does not compile.
    """
    name = function.qualname
    scaffold = _scaffold(function, draft.text, with_imports=True)
    try:
        code = _code_of(function, scaffold)
        gained = set(code.co_freevars) - set(stock.co_freevars)
        lost = set(stock.co_freevars) - set(code.co_freevars)
        # `super()` makes the compiler add the free variable `__class__`. That gain alone can be
        # made up for, since the holder can give the class.
        needs_class = "__class__" in gained
        gained.discard("__class__")
        if gained:
            raise DriftError(
                f"the new code uses {min(gained)}, which the closure of {name} does not hold: "
                "rewrite the function around it, or give the value with bind="
            )
        if draft.given_names or code.co_freevars != stock.co_freevars:
            # These changes are made in the tree, so that every position stays as the text has it.
            module = parse(scaffold)
            node = _node_of(function, module)
            _read_from_holder(node, draft.given_names, needs_class)
            _keep_in_closure(node, lost)
            code = _code_of(function, module)
    except SyntaxError as error:
        raise DriftError(f"the edited {name} does not compile: {error.msg}") from None
    except RecursionError:
        raise DriftError(f"the edited {name} does not compile: it is nested too deeply") from None
    # A lost variable cannot be kept if the new code assigns to it, since that makes it a local.
    if code.co_freevars != stock.co_freevars:
        names = ", ".join(sorted(set(code.co_freevars) ^ set(stock.co_freevars)))
        raise DriftError(f"the edit makes {names} local to {name}, whose closure holds that name")
    return code, needs_class


def new_globals(code: CodeType, stock: CodeType) -> tuple[str, ...]:
    """The global names that the new code reads and the stock code does not."""
    return tuple(sorted(global_reads(code) - global_reads(stock) - {HOLDER}))


def global_reads(code: CodeType) -> set[str]:
    """The global names that code reads and does not itself assign."""
    loaded = set()
    stored = set()
    for nested in nested_code(code):
        for instruction in dis.get_instructions(nested):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                loaded.add(instruction.argval)
            elif instruction.opname in ("STORE_GLOBAL", "STORE_NAME"):
                stored.add(instruction.argval)
    return loaded - stored


def _scaffold(function: Function, text: str, with_imports: bool) -> str:
    """A module in which `text` stands in the function's place, on the lines that its file has."""
    source = function.source
    outermost_first, outermost_last = function.outermost
    headers = list(function.class_headers)
    first_line = headers[0] if headers else source.lines[outermost_first - 1]
    if indentation(first_line):  # In the file it stands in a block, such as `try:`.
        headers.insert(0, "if 1:\n")
    # Blank lines bring the function down to its own line number.
    padding = "\n" * (outermost_first - 1 - len(headers))
    # For a nested function, these are the rest of the functions around it.
    above = source.excerpt(outermost_first, function.line - 1)
    below = source.excerpt(function.last_line + 1, outermost_last)
    module = "".join(headers) + padding + above + text + below
    # CPython calls `name.method()` with other bytecode when the module imports `name`.
    if with_imports and source.outline.imported:
        module += f"import {', '.join(source.outline.imported)}\n"
    return module


def _code_of(function: Function, scaffold: str | ast.Module) -> CodeType:
    """Compiles a scaffold, and picks out the first function of that name from its line on."""
    module = compile_module(scaffold, function.source.outline.future_flags)
    namesakes = [
        code
        for code in nested_code(module)
        if code.co_name == function.name and code.co_firstlineno >= function.line
    ]
    return min(namesakes, key=lambda code: code.co_firstlineno)


def _node_of(function: Function, scaffold: ast.Module) -> FunctionNode:
    """The `def` in a scaffold's tree: the first of that name from the function's line on."""
    namesakes = [
        node
        for node in ast.walk(scaffold)
        if isinstance(node, FunctionNode)
        and node.name == function.name
        and node.lineno >= function.line
    ]
    return min(namesakes, key=lambda node: node.lineno)


def _keep_in_closure(node: FunctionNode, names: set[str]) -> None:
    """Adds `if 0: name` to a function. That compiles to nothing, but keeps a free variable."""
    if not names:
        return
    reads: list[ast.stmt] = [ast.Expr(ast.Name(name, ast.Load())) for name in sorted(names)]
    dead_code = ast.If(ast.Constant(0), reads, [], lineno=node.lineno, end_lineno=node.lineno)
    after_docstring = 0 if ast.get_docstring(node) is None else 1
    node.body.insert(after_docstring, ast.fix_missing_locations(dead_code))


def _read_from_holder(node: FunctionNode, given_names: frozenset[str], needs_class: bool) -> None:
    """Makes a function's body read its given names from the holder, and its class if need be."""
    reader = _HolderReader(given_names, needs_class, _first_parameter(node))
    node.body = [reader.visit(statement) for statement in node.body]


class _HolderReader(ast.NodeTransformer):
    """Turns each given name into an attribute of the holder.

    A function that had no `super()` has no `__class__` cell, and cannot gain one. If `needs_class`,
    `super()` becomes `super(__class__, self)`, and the first two names come from the holder too.
    """

    def __init__(self, names: frozenset[str], needs_class: bool, instance: str | None) -> None:
        self.names = names
        self.needs_class = needs_class
        self.instance = instance  # The first parameter of the innermost function, usually "self".

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Turns a given name `n` into `HOLDER.bound_n`, and leaves any other name."""
        is_for_super = self.needs_class and node.id in ("super", "__class__")
        if node.id not in self.names and not is_for_super:
            return node
        if not isinstance(node.ctx, ast.Load):
            raise DriftError(f"the new code assigns to {node.id}, which an earlier change bound")
        attribute = ast.Attribute(_name_at(HOLDER, node), holder_attribute(node.id), ast.Load())
        return ast.copy_location(attribute, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Gives `super()` its two arguments. `visit_Name` then meets `super` and `__class__`."""
        calls_super = isinstance(node.func, ast.Name) and node.func.id == "super"
        if self.needs_class and calls_super and not node.args:
            if self.instance is None:
                raise DriftError("the new code calls super() in a function without parameters")
            node.args = [_name_at("__class__", node), _name_at(self.instance, node)]
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """A nested class gives its methods a `__class__` cell of their own."""
        return _HolderReader(self.names, needs_class=False, instance=None).generic_visit(node)

    def _visit_function(self, node: FunctionNode | ast.Lambda) -> ast.AST:
        """In a nested function, `super()` takes that function's own first parameter."""
        inner = _HolderReader(self.names, self.needs_class, _first_parameter(node))
        return inner.generic_visit(node)

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _visit_function


def _name_at(name: str, place: ast.expr) -> ast.expr:
    """A node that reads `name`, with the position of another node."""
    return ast.copy_location(ast.Name(name, ast.Load()), place)


def _first_parameter(node: FunctionNode | ast.Lambda) -> str | None:
    positional = node.args.posonlyargs + node.args.args
    return positional[0].arg if positional else None
