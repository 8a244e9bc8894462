"""Compiling a function inside as much of its module as affects its bytecode.

That much is the scaffold: the classes and functions around it, the `__future__` flags, and the
names that the module imports. Python itself then does the scoping and the name mangling.
"""

import ast
import dis
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType

from rewriter.errors import DriftError
from rewriter.locate import Function, nested_code
from rewriter.locate.syntax import FunctionNode, compile_module, indentation, parse
from rewriter.model import HOLDER, Draft, Value, holder_attribute


class CompiledDraft(Value):
    """The code of an edited function."""

    code: CodeType
    needs_class: bool  # An edit added `super()`, so the holder must supply `super` and `__class__`.


def compile_stock(function: Function, with_imports: bool = True) -> CodeType:
    """The code that a function's unedited source compiles to."""
    return _code_of(function, _scaffold(function, function.text, with_imports))


def compile_draft(function: Function, draft: Draft, stock: CodeType) -> CompiledDraft:
    """Compiles a function's edited text into code that can replace `stock`, its unedited code.

    A function's closure cannot be changed, so the new code must have exactly the free variables of
    `stock`. Raises `DriftError` if it cannot have those, or if the draft does not compile.
    """
    name = function.qualname
    try:
        compiled = _compile_for_closure(function, draft, stock.co_freevars)
    except SyntaxError as error:
        raise DriftError(f"the edited {name} does not compile: {error.msg}") from None
    except RecursionError:
        raise DriftError(f"the edited {name} does not compile: it is nested too deeply") from None
    # If the new code assigns to one of the closure's variables, that has become a local.
    if compiled.code.co_freevars != stock.co_freevars:
        names = ", ".join(sorted(set(compiled.code.co_freevars) ^ set(stock.co_freevars)))
        raise DriftError(f"the edit makes {names} local to {name}, whose closure holds that name")
    return compiled


def _compile_for_closure(
    function: Function, draft: Draft, closure: tuple[str, ...]
) -> CompiledDraft:
    """Compiles a draft, and tries to give it the free variables that are named in `closure`.

    The text is first compiled as it is, which shows its free variables. Then, if the edits have:

    - removed the last use of a variable of the closure, dead code is added that uses it;
    - added a `super()`, and with it the free variable `__class__`, that is read from the holder;
    - used any other variable of an enclosing function that the closure lacks, this raises
      `DriftError`;
    - used names from `imports=` or `bind=`, those are read from the holder.
    """
    scaffold = _scaffold(function, draft.text, with_imports=True)
    as_written = _code_of(function, scaffold)
    if as_written.co_freevars == closure and not draft.given_names:
        return CompiledDraft(code=as_written, needs_class=False)

    lost = set(closure) - set(as_written.co_freevars)
    gained = set(as_written.co_freevars) - set(closure)
    needs_class = "__class__" in gained
    unreachable = gained - {"__class__"}
    if unreachable:
        raise DriftError(
            f"the new code uses {min(unreachable)}, which the closure of {function.qualname} does "
            "not hold: rewrite the function around it, or give the value with bind="
        )
    # Adjust the tree and not the text, so that line and column numbers stay the draft's.
    module = parse(scaffold)
    node = _node_of(function, module)
    _read_from_holder(node, draft.given_names, needs_class)
    _keep_in_closure(node, lost)
    return CompiledDraft(code=_code_of(function, module), needs_class=needs_class)


def new_globals(code: CodeType, stock: CodeType) -> tuple[str, ...]:
    """The global names that the new code reads and the stock code does not."""
    return tuple(sorted(global_reads(code) - global_reads(stock) - {HOLDER}))


def global_reads(code: CodeType) -> set[str]:
    """The global names that `code` or any code nested in it reads, and none of them assigns."""
    loaded: set[str] = set()
    stored: set[str] = set()
    for nested in nested_code(code):
        names: defaultdict[str, set[str]] = defaultdict(set)  # By the instruction that uses them.
        for operation, argument in _instructions(nested):
            if operation == "LOAD_GLOBAL":
                names[operation].add(nested.co_names[argument >> 1])  # The lowest bit is a flag.
            elif operation in ("LOAD_NAME", "STORE_NAME", "STORE_GLOBAL"):
                names[operation].add(nested.co_names[argument])
        # Only a class's body has the `_NAME` instructions. What it stores is its own.
        loaded |= names["LOAD_GLOBAL"] | (names["LOAD_NAME"] - names["STORE_NAME"])
        stored |= names["STORE_GLOBAL"]
    return loaded - stored


def _instructions(code: CodeType) -> Iterator[tuple[str, int]]:
    """The name and the argument of each instruction, which takes two bytes.

    `dis.get_instructions` also describes each one, and would take a tenth of a cold start.
    """
    high_bits = 0
    for opcode, low_byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument = high_bits | low_byte
        high_bits = argument << 8 if opcode == dis.EXTENDED_ARG else 0
        yield dis.opname[opcode], argument


def _scaffold(function: Function, text: str, with_imports: bool) -> str:
    """The source of a small module in which `text` stands in the function's place.

    It has the header of each enclosing class and the whole of each enclosing function, and `text`
    starts on the same line as in the real file. If `with_imports`, it ends with an `import` of each
    name that the real module imports. For a method on line 4 of a module that imports `os`:

        1  class A:
        2
        3
        4      def f(self): ...
        5  import os
    """
    source = function.source
    # The lines of the outermost `def` around the function, or of the function itself.
    outermost_first, outermost_last = function.outermost
    headers = _block_headers(function, outermost_first)
    lines_before_outermost = outermost_first - 1
    blank_lines = "\n" * (lines_before_outermost - len(headers))
    # For a nested function, these are the rest of the functions around it. Otherwise they are "".
    above = source.excerpt(outermost_first, function.line - 1)
    below = source.excerpt(function.last_line + 1, outermost_last)
    module = "".join(headers) + blank_lines + above + text + below
    # CPython calls `name.method()` with other bytecode when the module imports `name`.
    if with_imports and source.outline.imported:
        module += f"import {', '.join(source.outline.imported)}\n"
    return module


def _block_headers(function: Function, outermost_line: int) -> list[str]:
    """The lines that must open a scaffold, for the `def` on `outermost_line` to keep its indent.

    They are the headers of the classes around that `def`, such as "class A:". If the first class,
    or a `def` without one, is itself indented, as under a `try:`, then "if 1:" comes before them.
    """
    headers = list(function.class_headers)
    first_line = headers[0] if headers else function.source.lines[outermost_line - 1]
    if indentation(first_line):
        return ["if 1:\n", *headers]
    return headers


def _code_of(function: Function, scaffold: str | ast.Module) -> CodeType:
    """Compiles a scaffold, and returns the code object of the function in it.

    An enclosing or nested function may have the same name. So this takes the first of that name
    that starts at or below the function's line.
    """
    module = compile_module(scaffold, function.source.outline.future_flags)
    namesakes = [
        code
        for code in nested_code(module)
        if code.co_name == function.name and code.co_firstlineno >= function.line
    ]
    return min(namesakes, key=lambda code: code.co_firstlineno)


def _node_of(function: Function, scaffold: ast.Module) -> FunctionNode:
    """The function's `def` in a scaffold's tree: the first of its name at or below its line."""
    namesakes = [
        node
        for node in ast.walk(scaffold)
        if isinstance(node, FunctionNode)
        and node.name == function.name
        and node.lineno >= function.line
    ]
    return min(namesakes, key=lambda node: node.lineno)


def _keep_in_closure(node: FunctionNode, names: set[str]) -> None:
    """Keeps these names as free variables of a function that no longer uses them.

    It inserts `if 0: name` into the body, which never runs, but counts as a use of the name.
    """
    if not names:
        return
    reads: list[ast.stmt] = [ast.Expr(ast.Name(name, ast.Load())) for name in sorted(names)]
    dead_code = ast.If(ast.Constant(0), reads, [], lineno=node.lineno, end_lineno=node.lineno)
    after_docstring = 0 if ast.get_docstring(node) is None else 1
    node.body.insert(after_docstring, ast.fix_missing_locations(dead_code))


def _read_from_holder(node: FunctionNode, given_names: frozenset[str], needs_class: bool) -> None:
    """Rewrites a function's body in place, so that it reads `given_names` from the holder.

    If `needs_class`, `super()` is also rewritten to get its class from there.
    """
    reader = _HolderReader(given_names, needs_class, _first_parameter(node))
    node.body = [reader.visit(statement) for statement in node.body]


class _HolderReader(ast.NodeTransformer):
    """Turns each given name into an attribute of the holder.

    A function that had no `super()` has no `__class__` cell, and cannot gain one. If `needs_class`,
    `super()` becomes `super(__class__, self)`, with `super` and `__class__` read from the holder.
    """

    def __init__(self, names: frozenset[str], needs_class: bool, instance: str | None) -> None:
        self.names = names
        self.needs_class = needs_class
        self.instance = instance  # The first parameter of the innermost function, usually "self".

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Turns a given name `n` into `HOLDER.bound_n`. Any other name stays as it is."""
        is_for_super = self.needs_class and node.id in ("super", "__class__")
        comes_from_holder = node.id in self.names or is_for_super
        if not comes_from_holder:
            return node
        if not isinstance(node.ctx, ast.Load):
            raise DriftError(f"the new code assigns to {node.id}, which an earlier change bound")
        attribute = ast.Attribute(_name_at(HOLDER, node), holder_attribute(node.id), ast.Load())
        return ast.copy_location(attribute, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Turns `super()` into `super(__class__, self)`, if `needs_class`.

        Visiting the call's children then turns `super` and `__class__` into reads of the holder.
        """
        calls_super = isinstance(node.func, ast.Name) and node.func.id == "super"
        if self.needs_class and calls_super and not node.args:
            if self.instance is None:
                raise DriftError("the new code calls super() in a function without parameters")
            node.args = [_name_at("__class__", node), _name_at(self.instance, node)]
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """Leaves `super()` alone in a nested class, whose methods get their own `__class__`."""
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
