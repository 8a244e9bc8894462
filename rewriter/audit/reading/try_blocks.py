"""`try` and `with`: which errors are caught, and when a handler runs."""

import ast
from dataclasses import dataclass

from rewriter.audit.reading import conditions, values
from rewriter.audit.reading.branches import Branch, branch, merge
from rewriter.audit.reading.conditions import ALWAYS, DOUBT, NEVER, SETTING, Condition
from rewriter.audit.reading.machine import Error, Machine, Try
from rewriter.audit.reading.stores import assign, set_name
from rewriter.audit.reading.values import UNKNOWN, Ref, Value
from rewriter.locate.syntax import last_name

_CAUGHT_BY = {
    "BaseException": Error.ANY,
    "Exception": Error.ANY,
    "ImportError": Error.IMPORT,
    "ModuleNotFoundError": Error.IMPORT,
    "AttributeError": Error.ATTRIBUTE,
    "LookupError": Error.KEY,
    "KeyError": Error.KEY,
    "TypeError": Error.TYPE,
    "NameError": Error.NAME,
}
_SWALLOWERS = {"suppress", "raises", "assertRaises"}  # Context managers that take an error.


@dataclass(frozen=True)
class _Handler:
    caught: Error
    body: list[ast.stmt]
    node: ast.ExceptHandler | None = None  # None for `with suppress(...)`.

    @property
    def raises(self) -> bool:
        """Then the program fails all the same, and so the handler is no guard."""
        match self.body[-1:]:
            case [ast.Expr(ast.Call(function))]:
                return last_name(function) in ("exit", "_exit")
        return bool(self.body) and isinstance(self.body[-1], ast.Raise)


def run_try(machine: Machine, node: ast.Try | ast.TryStar) -> Condition:
    handlers = [_Handler(_caught(machine, each.type), each.body, each) for each in node.handlers]
    goes_on = _run_guarded(machine, node.body, handlers, node.orelse)
    return conditions.all_of([goes_on, machine.execute(node.finalbody)])


def run_with(machine: Machine, node: ast.With | ast.AsyncWith) -> Condition:
    caught = Error.NONE
    for item in node.items:
        entered = item.context_expr
        value = machine.evaluate(entered)
        if isinstance(entered, ast.Call) and last_name(entered.func) in _SWALLOWERS:
            caught |= _caught(machine, ast.Tuple(entered.args))
        if item.optional_vars is not None:
            # Most objects that are made for a `with` give themselves.
            is_made_here = isinstance(entered, ast.Call) and values.only(value, Ref)
            assign(machine, item.optional_vars, value if is_made_here else UNKNOWN, None)
    if not caught:
        return machine.execute(node.body)
    return _run_guarded(machine, node.body, [_Handler(caught, [])], [])


def _run_guarded(
    machine: Machine, body: list[ast.stmt], handlers: list[_Handler], orelse: list[ast.stmt]
) -> Condition:
    block = Try(Error.NONE)
    for handler in reversed(handlers):  # The first handler that takes an error decides.
        if handler.raises:
            block.caught &= ~handler.caught
        else:
            block.caught |= handler.caught
            block.has_fallback_import |= any(map(_is_import, handler.body))
    with branch(machine, ALWAYS, last_line=None) as success:
        machine.run.tries.append(block)
        try:
            reaches_else = machine.execute(body)
        finally:
            machine.run.tries.pop()
        succeeds = conditions.all_of(block.needs)
        success.reaches_end = reaches_else
        if reaches_else is not NEVER:
            with machine.guarded(conditions.all_of([succeeds, reaches_else])):
                success.reaches_end = conditions.all_of([reaches_else, machine.execute(orelse)])
    success.when = succeeds
    branches = [success]
    for handler in handlers:
        when = _when_handled(handler, block)
        failure = _run_handler(machine, handler, _for_another_python(handler, block, body) or when)
        # If nothing that is read may be gone, what a handler assigns is only a last resort.
        is_alternative = when is not SETTING or success.reaches_end is NEVER
        if is_alternative:
            branches.append(failure)
    return merge(machine, branches)


def _when_handled(handler: _Handler, block: Try) -> Condition:
    caught = handler.caught & ~Error.NAME  # Source does not show when a plain name is missing.
    if caught & ~Error.TYPE and block.needs:
        return conditions.negated(conditions.all_of(block.needs))
    if caught is Error.TYPE and block.calls_other_packages:
        return DOUBT  # It may make the call in the way of another release.
    if caught & Error.IMPORT and block.imports_own and block.has_fallback_import:
        return DOUBT  # The project's own module may fail on this release.
    if caught is Error.ATTRIBUTE:
        return DOUBT  # It may be the way of another release, on an object that is not known.
    return SETTING


def _for_another_python(handler: _Handler, block: Try, body: list[ast.stmt]) -> Condition | None:
    """When a handler runs, if all that it waits for is a name that Python itself may lack."""
    if block.needs or block.imports_own:
        return None
    if block.standard_needs and all(map(_is_import, body)):
        return conditions.negated(conditions.all_of(block.standard_needs))
    match handler.node:
        case ast.ExceptHandler(ast.Name("NameError")):
            return DOUBT
    return None


def _run_handler(machine: Machine, handler: _Handler, when: Condition) -> Branch:
    node = handler.node
    if node is None:
        return Branch(when)
    frame = machine.frame
    if node.type is not None:
        frame.first_line, frame.last_line = node.lineno, node.type.end_lineno or node.lineno
        with branch(machine, SETTING, node.lineno):  # It is evaluated only after an error.
            machine.evaluate(node.type)
    with branch(machine, when, node.end_lineno) as failure:
        if node.name is not None:
            error = machine.instances_of(node.type) if node.type else UNKNOWN
            set_name(machine, node.name, error)
        failure.reaches_end = machine.execute(handler.body)
    return failure


def _caught(machine: Machine, kinds: ast.expr | None) -> Error:
    """The errors that `except kinds:` takes."""
    if kinds is None:
        return Error.ANY
    caught = Error.NONE
    for kind in kinds.elts if isinstance(kinds, ast.Tuple) else [kinds]:
        if isinstance(kind, ast.Starred):
            kind = kind.value
        name = last_name(kind) or ""
        if name in _CAUGHT_BY:
            caught |= _CAUGHT_BY[name]
        else:
            with machine.never_running():
                caught |= _caught_by_value(machine.evaluate(kind))
    return caught


def _caught_by_value(kinds: Value) -> Error:
    """The same for a variable, such as `ERRORS = (ImportError, AttributeError)`."""
    caught = Error.NONE
    for ref in values.only(kinds, Ref):
        caught |= _CAUGHT_BY.get(str(ref.path[-1]), Error.NONE)
    for item in values.items_of(kinds) or ():
        caught |= _caught_by_value(item)
    return caught


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)
