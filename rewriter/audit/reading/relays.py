"""The keywords that reach another package through the `**kwargs` of the project's functions.

def mine(url, **options):
    options["timeout"] = 9
    return lib.fetch(url, **options)    # It passes `timeout`.

mine("u", retries=2)                    # It passes `retries` to `lib.fetch`.
"""

import ast

from rewriter.audit.reading import values
from rewriter.audit.reading.call_shapes import Arguments
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.values import Atom, Class, Function, Instance, Ref, Value
from rewriter.locate.objects.code.star_keywords import changed_keywords, keywords_set, relaying_call
from rewriter.locate.syntax import FunctionNode, dotted_name

_MOST_RELAYS = 4  # Of the project's functions in a row.


def note_relayed(machine: Machine, callee: Value, node: ast.Call) -> None:
    """Tell the observer of the keywords that a call's own site does not show."""
    if any(keyword.arg is None for keyword in node.keywords):
        machine.run.unpacking_calls[node] = callee
    atom = _sure(callee)
    if atom is None or machine.run.followed_calls:
        return
    keywords = _set_before(machine, node)
    if not isinstance(atom, Ref):
        keywords += [keyword.arg for keyword in node.keywords if keyword.arg]
    receiver = None  # The class of `self`, which decides where `super()` leads.
    for _ in range(_MOST_RELAYS):
        if not keywords or not isinstance(atom, Function | Class):
            break
        receiver = atom if isinstance(atom, Class) else receiver or _class_of_self(atom)
        function = _initializer(atom) if isinstance(atom, Class) else atom
        if function is None or not _keeps_order(function, receiver):
            return
        atom, keywords = _handed_on(machine, function, keywords)
    if keywords and isinstance(atom, Ref):
        arguments = Arguments(0, tuple(keywords), has_more_positional=True, has_more_keywords=True)
        line = node.func.end_lineno or node.lineno
        machine.observer.called(atom, arguments, line, is_relayed=True)


def _sure(value: Value) -> Atom | None:
    return value[0].atom if len(value) == 1 and value[0].when is ALWAYS else None


def _set_before(machine: Machine, call: ast.Call) -> list[str]:
    """What the function around a call has put into its `**kwargs`, if the call unpacks those."""
    around = machine.frame.function.node if machine.frame.function else None
    if not isinstance(around, FunctionNode) or around.args.kwarg is None:
        return []
    unpacked = (dotted_name(keyword.value) for keyword in call.keywords if keyword.arg is None)
    return keywords_set(around, call.lineno) if around.args.kwarg.arg in unpacked else []


def _class_of_self(method: Function) -> Class | None:
    receiver = _sure(method.given[0]) if method.is_bound else None
    if isinstance(receiver, Instance):
        return receiver.cls
    return receiver if isinstance(receiver, Class) else None


def _initializer(cls: Class) -> Function | None:
    """The project's `__init__` that surely gets the arguments of a call of a class."""
    if any(each.is_decorated or "__new__" in each.names for each in cls.own_order):
        return None
    for ancestor in (cls, *cls.ancestors):
        if not isinstance(ancestor, Class) or ancestor.is_open:
            return None
        if "__init__" in ancestor.names:
            functions = values.only(ancestor.names["__init__"], Function)
            return functions[0] if len(functions) == 1 else None
    return None


def _keeps_order(method: Function, receiver: Class | None) -> bool:
    """False if a subclass has put other bases after a method's class. They may take a keyword."""
    if receiver is None or method.owner is None or method.owner not in receiver.ancestors:
        return True
    after = receiver.ancestors[receiver.ancestors.index(method.owner) + 1 :]
    return after == method.owner.ancestors


def _handed_on(
    machine: Machine, function: Function, keywords: list[str]
) -> tuple[Atom | None, list[str]]:
    """What a function always hands its `**kwargs` to, and those of the keywords that get there."""
    node = function.node
    if not isinstance(node, FunctionNode) or node.args.kwarg is None or node.decorator_list:
        return None, []
    named = {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
    rest = [keyword for keyword in keywords if keyword not in named]
    call = relaying_call(node) if rest else None
    changed = changed_keywords(node) if call else None
    if call is None or changed is None:
        return None, []
    callee = machine.outcome_of(function).unpacking_calls.get(call, ())
    return _sure(callee), [keyword for keyword in rest if keyword not in changed]
