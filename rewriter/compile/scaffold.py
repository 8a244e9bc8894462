"""Compiling a function inside as much of its module as affects its bytecode."""

import ast
import dis
from types import CodeType

from rewriter.errors import DriftError
from rewriter.locate import Function, nested_code
from rewriter.locate.syntax import compile_module, indentation, parse
from rewriter.model import HOLDER, Draft, holder_attribute

_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


def compile_stock(function: Function, with_imports: bool = True) -> CodeType:
    return _extract(function, _scaffold(function, function.text, with_imports))


def compile_draft(function: Function, draft: Draft, stock: CodeType) -> tuple[CodeType, bool]:
    """The draft's code, and whether an added `super()` needs `__class__` to be given.

    The code has the free variables of `stock`: a function's closure is fixed.
    """
    name = function.qualname
    text = _scaffold(function, draft.text, with_imports=True)
    try:
        code = _extract(function, text)
        gained = set(code.co_freevars) - set(stock.co_freevars)
        if outer := sorted(gained - {"__class__"}):
            raise DriftError(
                f"the new code uses {outer[0]}, which the closure of {name} does not hold: "
                "rewrite the function around it, or give the value with bind="
            )
        if draft.given_names or code.co_freevars != stock.co_freevars:
            lost = set(stock.co_freevars) - set(code.co_freevars)
            code = _extract(function, _adapt(function, text, draft, bool(gained), lost))
    except (SyntaxError, RecursionError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        raise DriftError(f"the edited {name} does not compile: {cause}") from None
    if code.co_freevars != stock.co_freevars:
        names = ", ".join(sorted({*code.co_freevars} ^ {*stock.co_freevars}))
        raise DriftError(f"the edit makes {names} local to {name}, whose closure holds that name")
    return code, bool(gained)


def new_globals(code: CodeType, stock: CodeType) -> tuple[str, ...]:
    """The global names that only the new code reads."""
    return tuple(sorted(global_reads(code) - global_reads(stock) - {HOLDER}))


def _scaffold(function: Function, text: str, with_imports: bool) -> str:
    """A module in which `text` has its file's line numbers and its enclosing scopes."""
    lines = function.source.lines
    (first, last), (start, end) = function.outermost, function.lines
    opening = list(function.class_headers)
    if indentation(opening[0] if opening else lines[first - 1]):
        opening.insert(0, "if 1:\n")
    opening += "\n" * (first - 1 - len(opening))
    # CPython calls `name.method()` with other bytecode when the module imports `name`.
    imported = function.source.outline.imported if with_imports else ()
    closing = [f"import {', '.join(imported)}\n"] if imported else []
    return "".join([*opening, *lines[first - 1 : start - 1], text, *lines[end:last], *closing])


def _extract(function: Function, module: str | ast.Module) -> CodeType:
    whole = compile_module(module, function.source.outline.future_flags)
    below = (code for code in nested_code(whole) if code.co_firstlineno >= function.line)
    return min((c for c in below if c.co_name == function.name), key=lambda c: c.co_firstlineno)


def _adapt(function: Function, text: str, draft: Draft, gained: bool, lost: set[str]) -> ast.Module:
    """The scaffold's tree with what the text cannot say. Every position stays as it is."""
    module = parse(text)
    functions = (each for each in ast.walk(module) if isinstance(each, _FunctionNode))
    named = (each for each in functions if each.name == function.name)
    node = min((n for n in named if n.lineno >= function.line), key=lambda n: n.lineno)
    binder = _Binder(draft.given_names, _first_parameter(node) if gained else None)
    node.body = [binder.visit(statement) for statement in node.body]
    # Dead code that names a variable keeps it in the closure, and compiles to nothing.
    names: list[ast.stmt] = [ast.Expr(ast.Name(name, ast.Load())) for name in sorted(lost)]
    dead = ast.If(ast.Constant(0), names, [], lineno=node.lineno, end_lineno=node.lineno)
    keep = [ast.fix_missing_locations(dead)] if lost else []
    at = int(ast.get_docstring(node) is not None)
    node.body[at:at] = keep
    return module


class _Binder(ast.NodeTransformer):
    """Reads bound names from the holder, and spells out a `super()` that has no class cell."""

    def __init__(self, names: frozenset[str], instance: str | None) -> None:
        self.names, self.instance = names, instance

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_class = self.instance is not None and node.id in ("super", "__class__")
        if node.id not in self.names and not is_class:
            return node
        if not isinstance(node.ctx, ast.Load):
            raise DriftError(f"the new code assigns to {node.id}, which an earlier change bound")
        holder = ast.copy_location(ast.Name(HOLDER, ast.Load()), node)
        return ast.copy_location(ast.Attribute(holder, holder_attribute(node.id), ast.Load()), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if self.instance is not None and getattr(node.func, "id", "") == "super" and not node.args:
            if not self.instance:
                raise DriftError("the new code calls super() in a function without parameters")
            names = ("__class__", self.instance)
            node.args = [ast.copy_location(ast.Name(name, ast.Load()), node) for name in names]
        return self.generic_visit(node)

    def _scope(self, node: _FunctionNode | ast.Lambda | ast.ClassDef) -> ast.AST:
        outer = self.instance
        if outer is not None:
            self.instance = None if isinstance(node, ast.ClassDef) else _first_parameter(node)
        self.generic_visit(node)
        self.instance = outer
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = _scope


def _first_parameter(node: _FunctionNode | ast.Lambda) -> str:
    return next((parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)), "")


def global_reads(code: CodeType) -> set[str]:
    """The global names that code reads and does not itself assign."""
    used: dict[str, set[str]] = {"LOAD": set(), "STORE": set()}
    for each in nested_code(code):
        for instruction in dis.get_instructions(each):
            action, _, scope = instruction.opname.partition("_")
            if scope in ("GLOBAL", "NAME") and action in used:
                used[action].add(instruction.argval)
    return used["LOAD"] - used["STORE"]
