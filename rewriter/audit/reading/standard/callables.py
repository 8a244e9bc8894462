"""Functions that are made of other functions: bound methods, partials and descriptors."""

from dataclasses import replace

from rewriter.audit.reading import member_access, values
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.values import (
    UNKNOWN,
    BoundMethod,
    Function,
    Option,
    Pending,
    Ref,
    SourceOf,
    Value,
    just,
)

_STYLES = {
    "staticmethod": Style.STATIC,
    "classmethod": Style.CLASS,
    "property": Style.PROPERTY,
    "cached_property": Style.PROPERTY,
}


@function_idiom("functools.update_wrapper", "inspect.unwrap", "copy.copy", "copy.deepcopy")
def first_argument(call: Invocation) -> Value:
    return call.given.at(0)


@function_idiom("functools.wraps")
def wraps(call: Invocation) -> Value:
    return just(Pending("functools.update_wrapper", ()))


@function_idiom("typing.cast", "typing_extensions.cast")
def cast(call: Invocation) -> Value:
    value, annotation = call.given.at(1), call.written(0)
    if annotation is not None and values.is_unknown(value):
        return call.machine.instances_of(annotation)
    return value


@function_idiom(
    "builtins.staticmethod",
    "builtins.classmethod",
    "builtins.property",
    "functools.cached_property",
)
def descriptor(call: Invocation) -> Value:
    style = _STYLES[call.name]
    return tuple(
        Option(replace(atom, style=style) if isinstance(atom, Function) else atom, when)
        for atom, when in call.given.at(0, "fget")
    )


@method_idiom("setter", "deleter")
def accessor(call: Invocation) -> Value | None:
    """`@size.setter` leaves the property, which is known by its getter."""
    return call.receiver if values.only(call.receiver, Function) else None


@function_idiom("types.MethodType")
def method_type(call: Invocation) -> Value:
    return _bound(call.given.at(0), call.given.at(1))


@method_idiom("__get__")
def bound_by_hand(call: Invocation) -> Value | None:
    if not values.only(call.receiver, Function):
        return None
    return _bound(call.receiver, call.given.at(0))


def _bound(function: Value, instance: Value) -> Value:
    found: list[Value] = []
    for atom, when in function:
        if isinstance(atom, Function):
            found.append((Option(member_access.bound(atom, instance), when),))
        else:
            found.append((Option(atom if isinstance(atom, SourceOf) else BoundMethod(), when),))
    return values.union(found)


@function_idiom("functools.partial", "functools.partialmethod")
def partial(call: Invocation) -> Value:
    given = call.given
    supplied = tuple(given.positional[1:])
    is_method = call.name == "partialmethod"
    if given.has_more_positional or (is_method and supplied):
        return UNKNOWN  # Those arguments would come after `self`.
    found: list[Value] = []
    for atom, when in given.at(0):
        if isinstance(atom, Function):
            filled = replace(
                atom,
                style=Style.PLAIN if is_method else Style.OBJECT,
                given=(*atom.given, *supplied),
                given_by_name=(*atom.given_by_name, *given.named.items()),
            )
            found.append((Option(filled, when),))
            continue
        if isinstance(atom, Ref):  # Its keywords must bind, whatever else the later call adds.
            shape = replace(given.shape, positional=len(supplied), has_more_positional=True)
            with call.machine.guarded(when):
                open_shape = replace(shape, has_more_keywords=True)
                call.machine.observer.called(atom, open_shape, call.machine.frame.first_line)
        found.append(UNKNOWN)
    return values.union(found)
