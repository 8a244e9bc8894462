"""`exec` and `eval`: of a library's edited source, and of code that is written out in a string."""

import ast
import re

from rewriter.audit.reading import values
from rewriter.audit.reading.idiom_table import Invocation, function_idiom
from rewriter.audit.reading.machine import Intent, Machine
from rewriter.audit.reading.paths import Hop, Path
from rewriter.audit.reading.stores import set_attribute
from rewriter.audit.reading.values import NONE, UNKNOWN, Const, Ref, SourceOf, Value, just
from rewriter.locate.syntax import parse

_HEADER = re.compile(r"def (\w+)")


@function_idiom("builtins.exec")
def run_text(call: Invocation) -> Value:
    machine, text = call.machine, call.given.at(0)
    edited = tuple(option for option in text if isinstance(option.atom, SourceOf))
    if edited:
        machine.run.executed = edited
        # With separate locals, the new function lands in those.
        namespaces = call.given.at(1) if len(call.given.positional) == 2 else ()
        for namespace in values.only(namespaces, Ref):
            if namespace.path[-1] is Hop.NAMESPACE:
                _define_in_module(machine, namespace.path[:-1], edited)
    for code, when in values.options_of(text, Const):
        with machine.guarded(when):
            machine.execute(_statements(machine, code))
    return NONE


@function_idiom("builtins.eval")
def value_of_text(call: Invocation) -> Value:
    found = []
    for code, when in values.options_of(call.given.at(0), Const):
        match _statements(call.machine, code):
            case [ast.Expr(expression)]:
                found.append(values.under(call.machine.evaluate(expression), when))
    return values.union(found) if found else call.machine.run.executed or UNKNOWN


def _define_in_module(machine: Machine, module: Path, edited: Value) -> None:
    """`exec(source, vars(module))` gives that module the function, under the name in its `def`."""
    source = values.only(edited, SourceOf)[0]
    holder, name = source.path[:-1], source.path[-1]
    new_name = _name_after_edits(source)
    if new_name is not None and new_name != name:
        machine.run.defined_by_exec[(*module, new_name)] = edited
    elif isinstance(name, str) and holder:
        # If it comes from elsewhere it may be a method, which the project has yet to put in place.
        intent = Intent.NONE if holder == module else Intent.IMPLIED
        set_attribute(machine, just(Ref(holder)), just(Const(name)), edited, intent=intent)
        machine.run.defined_by_exec[(*module, name)] = edited


def _name_after_edits(source: SourceOf) -> str | None:
    """The name that the last edit of the `def` line gives the function, if there is one."""
    for operation in reversed(source.operations):
        if _HEADER.match((operation.old or "").lstrip()):
            header = _HEADER.search(operation.new or "")
            return header[1] if header else None
    return None


def _statements(machine: Machine, code: Const) -> list[ast.stmt]:
    """The statements in a string, each placed at the statement that runs it."""
    if not isinstance(code.value, str):
        return []
    try:
        tree = parse(code.value.strip())
    except (SyntaxError, ValueError):
        return []
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.expr | ast.ExceptHandler):
            node.lineno, node.end_lineno = machine.frame.first_line, machine.frame.last_line
    return tree.body
