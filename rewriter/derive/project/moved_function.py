"""A function of the project's, made to stand in the printed module.

A closure or a lambda has no name by which to import it, and a wrapper needs another parameter. So
their code is moved. It imports what it needs when it is called: loading the module runs nothing.
"""

import ast
import copy
from contextlib import suppress

from rewriter.derive.cutouts import reindented
from rewriter.derive.function_variables import Variables
from rewriter.derive.project.derived_transform import MovedFunction, UnfitError
from rewriter.derive.project.own_code import PLACE_BOUND, OwnCode
from rewriter.derive.project.patch_function import PatchFunction, is_of_a_function
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, first_line, indentation, parse
from rewriter.patterns import Tree


def outer_names(node: FunctionNode | ast.expr) -> list[str]:
    """The names that a function's body, or an expression, reads from outside itself."""
    if isinstance(node, FunctionNode | ast.Lambda):
        parameters = ", ".join(parameter.name for parameter in parameters_of(node.args))
    else:
        parameters = ""
    body = reindented(ast.unparse(ast.Module(_statements(node), [])), new=" ")
    return list(Variables(Tree(f"async def _({parameters}):\n {body}\n")).outer_reads)


def moved_function(function: PatchFunction, code: OwnCode, original: str = "") -> MovedFunction:
    """Raises `UnfitError` if the function might do something else in another place.

    `original` is the variable in which a wrapper finds the old function. It becomes a parameter.
    """
    _require_movable(function)
    imports: list[str] = []
    variables = []
    for name in outer_names(function.node):
        if name in PLACE_BOUND:
            raise UnfitError(f"the function uses `{name}`")
        if name == original or code.is_builtin(function.spot, name):
            continue
        stores = code.stores(function.spot, name)
        may_change = name in function.spot.module.source.outline.late_names
        if may_change and not is_of_a_function(stores, name):
            raise UnfitError(f"the global `{name}` may change during a call")
        if statements := code.imports_for(function.spot, name):
            imports += statements
        elif function.is_steady(stores):
            variables.append(name)
        else:
            raise UnfitError(f"`{name}` may get its value after the patch is made")
    imports.sort(key=lambda statement: (statement.startswith("from"), statement))
    paragraphs = ["\n".join(imports), _body_text(function)]
    return MovedFunction(
        is_async=isinstance(function.node, ast.AsyncFunctionDef),
        parameters=_parameters_text(function.node.args, original),
        body="\n\n".join(filter(None, paragraphs)),
        variables=tuple(variables),
    )


def _require_movable(function: PatchFunction) -> None:
    if function.has_other_decorators:
        raise UnfitError("the function has a decorator")
    for parameter in parameters_of(function.node.args):
        if parameter.default is not None and not _is_literal(parameter.default):
            raise UnfitError(f"the default of `{parameter.name}` is computed")
    is_in_class = any(isinstance(outer.node, ast.ClassDef) for outer in function.spot.outwards())
    for node in ast.walk(function.node):
        match node:
            case ast.Global([name, *_]) | ast.Nonlocal([name, *_]):
                raise UnfitError(f"the function assigns to `{name}`")
            case ast.ImportFrom(level=level) if level:
                raise UnfitError("the function has a relative import")
            case ast.Attribute(attr=name) | ast.Name(name) if is_in_class and _is_private(name):
                raise UnfitError(f"`{name}` is private to its class")


def _is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _is_literal(node: ast.expr) -> bool:
    with suppress(ValueError, TypeError):
        ast.literal_eval(node)
        return True
    return False


def _parameters_text(arguments: ast.arguments, original: str) -> str:
    """Without annotations, which would be evaluated when the module is loaded."""
    bare = copy.deepcopy(arguments)
    for node in ast.walk(bare):
        if isinstance(node, ast.arg):
            node.annotation = None
    if original:  # By position only, since `**kwargs` may bring a keyword of the same name.
        bare.posonlyargs.insert(0, ast.arg(original))
    return ast.unparse(bare)


def _statements(node: FunctionNode | ast.expr) -> list[ast.stmt]:
    """What a function runs, without its docstring. An expression is returned."""
    if isinstance(node, ast.expr):
        return [ast.Return(node.body if isinstance(node, ast.Lambda) else node)]
    if ast.get_docstring(node) is None:
        return node.body
    return node.body[1:] or [ast.Pass()]


def _body_text(function: PatchFunction) -> str:
    """The body as the project has it, with its comments, if it stands on lines of its own."""
    statements = _statements(function.node)
    plain = ast.unparse(ast.Module(statements, []))
    if not hasattr(statements[0], "lineno"):
        return plain
    lines = function.spot.module.source.lines
    start = first_line(statements[0], lines) - 1
    indent = indentation(lines[start])
    while lines[start - 1].startswith(f"{indent}#"):
        start -= 1
    written = "".join(lines[start : function.node.end_lineno]).strip()
    written = reindented(written, old=indent)
    with suppress(SyntaxError):
        if ast.unparse(parse(written)) == plain:
            return written
    return plain
