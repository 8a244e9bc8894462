"""What the walker knows an expression to be. `None` stands for all that it does not know."""

import ast
import copy
import types
from dataclasses import dataclass

Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, eq=False)
class Real:
    """A live object."""

    value: object


@dataclass(frozen=True)
class Instance:
    """Some instance of a real class: `self`, an annotated parameter, or a constructor's result."""

    cls: type


@dataclass(frozen=True)
class Super:
    """What `super()` gives in a method of this class."""

    cls: type


@dataclass(frozen=True)
class Unbound:
    """A name whose import or assignment failed, and was not guarded."""

    cause: str


@dataclass(frozen=True)
class Checked:
    """Something unknown that was computed from a version or a signature."""


Value = Real | Instance | Super | Unbound | Checked | None


def same(one: Value, other: Value) -> bool:
    if isinstance(one, Real) and isinstance(other, Real):
        return one.value is other.value
    return one == other


def class_in(value: Value) -> type | None:
    """The class, if that is what the value is."""
    if isinstance(value, Real) and issubclass(type(value.value), type):
        return value.value
    return None


def stand_in(node: Definition, filename: str) -> types.FunctionType:
    """A real function with the parameters and the place of a `def` that never ran, and no body."""
    arguments = copy.deepcopy(node.args)
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    arguments.defaults = [ast.Constant(None) for _ in arguments.defaults]
    arguments.kw_defaults = [each and ast.Constant(None) for each in arguments.kw_defaults]
    expression = ast.Expression(ast.Lambda(arguments, ast.Constant(None)))
    function = eval(compile(ast.fix_missing_locations(expression), filename, "eval"), {})
    function.__code__ = function.__code__.replace(co_firstlineno=first_line(node))
    return function


def first_line(node: Definition) -> int:
    """The line that a function's code object names: that of its first decorator."""
    return min(each.lineno for each in [node, *node.decorator_list])


def function_in(value: object) -> types.FunctionType | None:
    """The plain function in a class's attribute."""
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    return value if type(value) is types.FunctionType else None
