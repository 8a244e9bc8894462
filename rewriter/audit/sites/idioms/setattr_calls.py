"""`setattr`, `delattr`, and `__setattr__` called by hand."""

from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.stores import set_attribute
from rewriter.audit.reading.values import NONE, Value


@function_idiom("builtins.setattr")
def set_by_name(call: Invocation) -> Value:
    if len(call.given.positional) == 3:
        holder, name, new = call.given.positional
        set_attribute(call.machine, holder, name, new, call.written(2))
    return NONE


@function_idiom("builtins.delattr")
def delete_by_name(call: Invocation) -> Value:
    if len(call.given.positional) == 2:
        holder, name = call.given.positional
        set_attribute(call.machine, holder, name, ())
    return NONE


@method_idiom("__setattr__")
def set_by_special_method(call: Invocation) -> Value | None:
    """`object.__setattr__(holder, name, new)`, or `holder.__setattr__(name, new)`."""
    if len(call.given.positional) == 3:
        return set_by_name(call)
    if len(call.given.positional) != 2:
        return None
    name, new = call.given.positional
    set_attribute(call.machine, call.receiver, name, new, call.written(1))
    return NONE
