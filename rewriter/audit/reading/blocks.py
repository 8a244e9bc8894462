"""Goes through a list of statements, with a function for each kind."""

import ast
from collections.abc import Callable
from typing import Any

from rewriter.audit.reading import conditions, control_flow, import_statements, try_blocks, values
from rewriter.audit.reading.conditions import ALWAYS, NEVER, SETTING, Condition
from rewriter.audit.reading.expressions import operated
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.narrowing import narrowed
from rewriter.audit.reading.own_definitions import define_class, define_function
from rewriter.audit.reading.stores import assign
from rewriter.audit.reading.values import UNKNOWN, Class


def execute(machine: Machine, statements: list[ast.stmt]) -> Condition:
    """Gives the condition under which the statements run to their end."""
    run, frame = machine.run, machine.frame
    guard_count = len(run.guards)
    so_far: list[Condition] = []
    try:
        for statement in statements:
            run.spend()
            frame.first_line, frame.last_line = statement.lineno, _end_of_header(statement)
            runner = _RUNNERS.get(type(statement))
            goes_on = runner(machine, statement) if runner else None
            if goes_on is NEVER:
                return NEVER
            if goes_on not in (None, ALWAYS, SETTING):  # It may have returned, by the release.
                assert goes_on is not None
                machine.guard(goes_on)
                so_far.append(goes_on)
        return conditions.all_of(so_far)
    finally:
        del run.guards[guard_count:]


def _end_of_header(statement: ast.stmt) -> int:
    """A statement's last line. For one with a body, the line before that."""
    body = getattr(statement, "body", None)
    if body:
        return max(statement.lineno, int(body[0].lineno) - 1)
    return statement.end_lineno or statement.lineno


def _expression(machine: Machine, node: ast.Expr) -> Condition | None:
    return NEVER if machine.evaluate(node.value) is values.NO_RETURN else None


def _assign(machine: Machine, node: ast.Assign) -> None:
    value = machine.evaluate(node.value)
    for target in node.targets:
        assign(machine, target, value, node.value)


def _annotated_assign(machine: Machine, node: ast.AnnAssign) -> None:
    frame = machine.frame
    is_local = frame.function is not None and frame.cls is None
    if not is_local and frame.scope.file.evaluates_annotations:
        machine.evaluate(node.annotation)
    if frame.cls is not None and isinstance(node.target, ast.Name):
        frame.cls.fields[node.target.id] = machine.instances_of(node.annotation)
    if node.value is None:
        return
    value = machine.evaluate(node.value)
    if values.is_unknown(value) and (declared := machine.instances_of(node.annotation)) != UNKNOWN:
        value = declared
    assign(machine, node.target, value, node.value)


def _augmented_assign(machine: Machine, node: ast.AugAssign) -> None:
    value = operated(machine.evaluate(node.target), node.op, machine.evaluate(node.value))
    assign(machine, node.target, value, None)


def _delete(machine: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        # A module often deletes its helpers, which its functions have run with by then.
        if not isinstance(target, ast.Name):
            assign(machine, target, (), None)


def _return(machine: Machine, node: ast.Return) -> Condition:
    value = machine.evaluate(node.value) if node.value else values.NONE
    run = machine.run
    own = [guard.condition for guard in run.guards if guard.depth == len(run.frames)]
    needs = [need for block in run.tries[machine.frame.outer_tries :] for need in block.needs]
    machine.frame.results.append(values.under(value, conditions.all_of([*own, *needs])))
    for cls in values.only(value, Class):
        machine.observer.handed_over(cls)
    return NEVER


def _raise(machine: Machine, node: ast.Raise) -> Condition:
    for operand in (node.exc, node.cause):
        if operand is not None:
            machine.evaluate(operand)
    return NEVER


def _assert(machine: Machine, node: ast.Assert) -> None:
    machine.evaluate(node.test)
    for name, value in narrowed(machine, node.test, is_true=True).items():
        machine.frame.scope.set(name, value)


def _global(machine: Machine, node: ast.Global) -> None:
    machine.frame.declared_global.update(node.names)


# Each gives the condition under which the next statement runs, or None if that is always.
_RUNNERS: dict[type[ast.stmt], Callable[[Machine, Any], Condition | None]] = {
    ast.Expr: _expression,
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.Delete: _delete,
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Global: _global,
    ast.Import: import_statements.run_import,
    ast.ImportFrom: import_statements.run_import_from,
    ast.FunctionDef: define_function,
    ast.AsyncFunctionDef: define_function,
    ast.ClassDef: define_class,
    ast.If: control_flow.run_if,
    ast.Match: control_flow.run_match,
    ast.For: control_flow.run_for,
    ast.AsyncFor: control_flow.run_for,
    ast.While: control_flow.run_while,
    ast.Break: control_flow.leave_loop,
    ast.Continue: control_flow.leave_loop,
    ast.Try: try_blocks.run_try,
    ast.TryStar: try_blocks.run_try,
    ast.With: try_blocks.run_with,
    ast.AsyncWith: try_blocks.run_with,
}
