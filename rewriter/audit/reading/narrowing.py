"""The class of a name's value, from an annotation or from a test such as `isinstance`."""

import ast
from contextlib import suppress

from rewriter.audit.reading import paths, values
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.name_lookup import look_up
from rewriter.audit.reading.paths import Hop
from rewriter.audit.reading.values import UNKNOWN, Class, Option, Ref, Unknown, Value
from rewriter.locate.syntax import last_name, parse

_LONGEST_ANNOTATION = 200  # Characters, of one that is written as a string.
_TRANSPARENT = {"Optional", "Final", "ClassVar", "Annotated"}


def annotated(machine: Machine, annotation: ast.expr) -> Value:
    """Any instance of the class that an annotation names. `Model | None` counts as `Model`.

    Of a union of several classes nothing is known, since the code may tell them apart in any way.
    """
    match annotation:
        case ast.Constant(str(text)) if len(text) <= _LONGEST_ANNOTATION:
            with suppress(SyntaxError, ValueError):
                match parse(text.strip()).body:
                    case [ast.Expr(inner)]:
                        return annotated(machine, inner)
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return annotated(machine, inner)
        case ast.BinOp(ast.Constant(None), ast.BitOr(), inner):
            return annotated(machine, inner)
        case ast.Subscript(generic, inner) if last_name(generic) in _TRANSPARENT:
            return annotated(machine, inner.elts[0] if isinstance(inner, ast.Tuple) else inner)
        case ast.Subscript(generic, ast.Tuple([inner, ast.Constant(None)])):
            if last_name(generic) == "Union":
                return annotated(machine, inner)
        case ast.Subscript(generic):
            return annotated(machine, generic)
        case ast.Name() | ast.Attribute():
            return _instances(machine, annotation)
    return UNKNOWN


def narrowed(machine: Machine, test: ast.expr, *, is_true: bool) -> dict[str, Value]:
    """The names whose class a test shows, if it comes out true, or false."""
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return narrowed(machine, inner, is_true=not is_true)
        case ast.BoolOp(operator, parts) if isinstance(operator, ast.And) == is_true:
            found: dict[str, Value] = {}
            for part in parts:
                found |= narrowed(machine, part, is_true=is_true)
            return found
        case ast.Call(ast.Name("isinstance"), [ast.Name(name), classes]):
            return _narrowed(machine, name, classes, is_true)
        case ast.Compare(left, [operator], [classes]) if name_of_object := _class_of_name(left):
            if isinstance(operator, ast.Is | ast.Eq | ast.In):
                return _narrowed(machine, name_of_object, classes, is_true)
            if isinstance(operator, ast.IsNot | ast.NotEq | ast.NotIn):
                return _narrowed(machine, name_of_object, classes, not is_true)
    return {}


def _class_of_name(node: ast.expr) -> str | None:
    """Gives "x" for `type(x)` and for `x.__class__`."""
    match node:
        case ast.Call(ast.Name("type"), [ast.Name(name)]) | ast.Attribute(
            ast.Name(name), "__class__"
        ):
            return name
    return None


def _narrowed(
    machine: Machine, name: str, classes: ast.expr, is_instance: bool
) -> dict[str, Value]:
    current = look_up(machine, name)
    is_open = all(
        isinstance(atom, Unknown) or (isinstance(atom, Ref) and paths.is_on_instance(atom.path))
        for atom, _ in current
        if not isinstance(atom, values.Const)
    )
    if not is_open or (not is_instance and values.is_unknown(current)):
        return {}
    instances = _instances(machine, classes)
    if is_instance:
        return {name: instances}
    ruled_out = values.only(instances, Ref)
    remaining = tuple(option for option in current if option.atom not in ruled_out)
    return {name: remaining or UNKNOWN}


def _instances(machine: Machine, classes: ast.expr) -> Value:
    """Any instance of a class, or of one in a tuple of classes."""
    with machine.never_running():
        value = machine.evaluate(classes)
    found = []
    for atom, when in values.union(values.items_of(value) or [value]):
        if isinstance(atom, Class):
            found.append(Option(atom.any_instance, when))
        elif isinstance(atom, Ref) and not paths.is_standard(atom.path):
            found.append(Option(Ref((*atom.path, Hop.INSTANCE)), when))
    return tuple(found) or UNKNOWN
