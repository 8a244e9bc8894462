"""A patch as the project writes it: its statement, its target, and its value's expression."""

import ast
from dataclasses import dataclass

from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.paths import Entry
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import OwnFunction, Patch
from rewriter.derive.project.own_code import OwnCode, is_called, is_in_a_loop, shown
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.syntax import FunctionNode, last_name, string_of
from rewriter.model import Target
from rewriter.wording import shortened

_LONGEST_SHOWN = 120


@dataclass(frozen=True, eq=False)
class PatchStatement:
    row: Row
    patch: Patch
    target: Target  # The binding that it sets.
    spot: Spot
    value: Spot | None  # None if no one expression in the statement is the new value.
    holder: Spot | None  # The `Runner` in `Runner.step = mine`.
    is_direct: bool  # Whether it sets the target to `value` by itself, and not through a helper.
    runs_again: bool  # Whether source suggests that it sets this target more than once.
    deviations: tuple[str, ...]  # What else the statement does, which no transform will.

    @property
    def is_conditional(self) -> bool:
        """Whether it may not run when its file does. In a function, it waits for a call."""
        is_at_top = self.spot.parent is not None and isinstance(self.spot.parent.node, ast.Module)
        return not is_at_top or self.patch.guard is not ALWAYS or self.patch.is_one_of

    @property
    def text(self) -> str:
        """The statement on one line, or the header of its block."""
        lines = ast.unparse(self.spot.node).split("\n")
        return shortened(lines[0], _LONGEST_SHOWN)


@dataclass(frozen=True)
class _Operands:
    holder: ast.expr | None
    value: ast.expr | None


def read_statement(
    row: Row, patch: Patch, target: Target, code: OwnCode, *, has_other_targets: bool
) -> PatchStatement:
    statements = code.statements_at(patch.place)
    readings = [(spot, _operands(spot, patch, code)) for spot in statements]
    fitting = [(spot, operands) for spot, operands in readings if operands is not None]
    is_direct = len(fitting) == 1
    if is_direct:
        ((spot, operands),) = fitting
    else:
        spot = statements[0]
        operands = _Operands(None, _handed_function(spot, patch, code))
    return PatchStatement(
        row,
        patch,
        target,
        spot,
        value=spot.descendant(operands.value) if operands.value else None,
        holder=spot.descendant(operands.holder) if operands.holder else None,
        is_direct=is_direct,
        runs_again=not has_other_targets and _is_repeated(spot),
        deviations=tuple(_other_effects(spot, patch, code, is_direct)),
    )


def sets_code_object(patch: Patch, code: OwnCode) -> bool:
    """For `f.__code__ = mine.__code__`, which the audit lists as a patch of `f`."""
    spots = (
        each for spot in code.statements_at(patch.stack[-1]) for each in spot.search("__code__")
    )
    return any(not spot.is_read for spot in spots)


def _is_repeated(statement: Spot) -> bool:
    """Whether it is in a loop, or in a function that its file calls in a loop or several times."""
    if is_in_a_loop(statement):
        return True
    function = statement.scope.node
    if not isinstance(function, FunctionNode):
        return False
    reads = [spot for spot in statement.module.top.search(function.name) if spot.is_read]
    calls = [read for read in reads if is_called(read)]
    return len(calls) > 1 or any(map(is_in_a_loop, calls))


def _operands(statement: Spot, patch: Patch, code: OwnCode) -> _Operands | None:
    """The parts of a statement that makes the patch by itself. None for any other statement."""
    if len(patch.stack) > 1:
        return None
    match statement.node:
        case (
            ast.Assign([target], value)
            | ast.AnnAssign(target, _, value)
            | ast.AugAssign(target, _, value)
        ):
            if isinstance(target, ast.Attribute) and target.attr == patch.path[-1]:
                return _Operands(target.value, value)
            if isinstance(target, ast.Subscript):
                return _Operands(None, value)
        case ast.Expr(ast.Call(function, arguments, keywords)):
            is_plain = not keywords and not any(isinstance(a, ast.Starred) for a in arguments)
            callee = code.dotted(statement.descendant(function))
            if callee == "builtins.exec":
                return _Operands(None, None)
            if callee == "builtins.setattr" and is_plain and len(arguments) == 3:
                holder, _name, value = arguments
                return _Operands(holder, value)
            if patch.is_by_method and is_plain and len(arguments) == 2:
                return _Operands(None, arguments[-1])
            if patch.is_by_method:
                return _Operands(None, _entry_in(arguments, keywords, patch))
    return None


def _handed_function(statement: Spot, patch: Patch, code: OwnCode) -> ast.expr | None:
    """The `mine` of `put(Runner, "step", mine)`: the one argument that is the patch's function."""
    if not isinstance(statement.node, ast.Expr) or not isinstance(statement.node.value, ast.Call):
        return None
    replacements = (each.replacement for each in patch.alternatives)
    lines = [each.def_line for each in replacements if isinstance(each, OwnFunction)]
    call = statement.node.value
    found = []
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        definition = code.definition(statement.descendant(argument))
        if definition is not None and [definition.line] == lines:
            found.append(argument)
    return found[0] if len(found) == 1 else None


def _entry_in(
    arguments: list[ast.expr], keywords: list[ast.keyword], patch: Patch
) -> ast.expr | None:
    """The patched entry's value in `table.update({"a": 1}, b=2)`."""
    entries = [(keyword.arg, keyword.value) for keyword in keywords]
    for table in arguments:
        if not isinstance(table, ast.Dict):
            return None
        entries += zip(map(string_of, table.keys), table.values, strict=True)
    if any(key is None for key, _ in entries):  # It could be the same key.
        return None
    values = [value for key, value in entries if Entry(repr(key)) == patch.path[-1]]
    return values[0] if len(values) == 1 else None


def _other_effects(statement: Spot, patch: Patch, code: OwnCode, is_direct: bool) -> list[str]:
    if patch.is_temporary:
        return ["the patch is taken back by itself, and the transform only by `with` or `undo()`"]
    if len(patch.stack) > 1:
        helper = patch.stack[1]
        if len(patch.stack) == 2 and all(map(_is_whole_body, code.statements_at(helper))):
            return []
        return [f"it does not run the rest of the helper around {shown(helper)}"]
    if not is_direct:
        return ["it does nothing else that the statement does"]
    match statement.node:
        case ast.Expr(ast.Call(function)) if patch.is_by_method and last_name(function) != "update":
            return [f"it sets the entry, and `{last_name(function)}` may do something else"]
    return []


def _is_whole_body(statement: Spot) -> bool:
    function = statement.parent.node if statement.parent else None
    if not isinstance(function, FunctionNode):
        return False
    body = function.body[1:] if ast.get_docstring(function) else function.body
    return body == [statement.node]
