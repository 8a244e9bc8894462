"""The user's objects that an edit holds, and when two of them count as the same."""

import sys
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

# Objects of exactly these types are compared with `==`.
_BY_VALUE = (str, bytes, int, float, complex, range, frozenset, MethodType, BuiltinMethodType)
_DEEPEST = 5  # How far nested tuples and closures are compared. A closure may hold itself.
# With matcher decorators, libcst keeps these tables of a transformer's own bound methods.
_LIBCST_TABLES = ("_extra_visit_funcs", "_extra_leave_funcs")


class Live:
    """Holds any object, such as a wrapper or a value of `bind=`, so that edits can be compared.

    Two are equal if their objects are identical, or are equal immutable data, or are functions
    with the same code and closure. So running `rewrite(f, wrap(lambda ...))` again, which makes a
    new lambda, does not wrap twice. `_are_same` has the exact rules.
    """

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Live) and _are_same(self.value, other.value, _DEEPEST)

    def __hash__(self) -> int:
        # The object may be unhashable, and two equal ones need only share their type.
        return hash(type(self.value))

    def __repr__(self) -> str:
        """The object's name, or else that of its class, on one line.

        A nested function goes without the functions around it: "g" for "f.<locals>.g".
        """
        is_function_or_class = hasattr(self.value, "__qualname__")
        named = self.value if is_function_or_class else type(self.value)
        _, _, name = str(named.__qualname__).rpartition("<locals>.")
        return " ".join(name.split())


class Author(Live):
    """Holds what is run to write an edit's new text: a template function or a transformer."""


def is_transformer(value: object) -> bool:
    """Whether this is a libcst `CSTTransformer` or `Codemod`."""
    # libcst is slow to import, and if it is not loaded, no value can be a transformer. A class
    # that is not loaded is replaced by the empty tuple, for which `isinstance` is always False.
    transformer = getattr(sys.modules.get("libcst"), "CSTTransformer", ())
    codemod = getattr(sys.modules.get("libcst.codemod"), "Codemod", ())
    return isinstance(value, (transformer, codemod))


def held_objects(function: FunctionType) -> tuple[object, ...]:
    """The values in a function's closure, followed by its parameters' default values.

    For a closure variable that has no value yet, the empty cell itself is listed.
    """
    held: list[object] = []
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:
            held.append(cell)
    if function.__defaults__:
        held.extend(function.__defaults__)
    if function.__kwdefaults__:
        held.extend(function.__kwdefaults__.values())
    return tuple(held)


def _are_same(one: Any, other: Any, depth: int) -> bool:
    """Whether two of a user's objects count as the same, when edits are compared.

    They do if they are identical, or if they have the same type and are:

    - equal, for a type in `_BY_VALUE` such as `str`;
    - tuples whose items count as the same;
    - functions with equal code and the same globals, whose closures and defaults count as the same;
    - libcst transformers with equal attributes.

    `depth` is how many more levels of tuples and functions are looked into. At 0, only identity
    counts.
    """
    if one is other:
        return True
    kind = type(one)
    if kind is not type(other) or depth == 0:
        return False
    if kind in _BY_VALUE:
        return bool(one == other)
    if kind is tuple:
        return _have_same_items(one, other, depth - 1)
    if kind is FunctionType:
        return _are_same_functions(one, other, depth - 1)
    return is_transformer(one) and _settings(one) == _settings(other)


def _have_same_items(one: tuple[object, ...], other: tuple[object, ...], depth: int) -> bool:
    """Whether two tuples are equally long, and `_are_same` holds for their items pair by pair."""
    if len(one) != len(other):
        return False
    return all(_are_same(a, b, depth) for a, b in zip(one, other, strict=True))


def _are_same_functions(one: FunctionType, other: FunctionType, depth: int) -> bool:
    """Whether two functions would do the same, as when one `lambda` is evaluated twice.

    They need equal code and the same module. Their closures and defaults are compared by
    `_are_same`, which looks into `depth` more levels.
    """
    if one.__code__ != other.__code__ or one.__globals__ is not other.__globals__:
        return False
    return _are_same(held_objects(one), held_objects(other), depth)


def _settings(transformer: object) -> dict[str, object]:
    """A transformer's attributes, without those that differ for every instance."""
    return {name: value for name, value in vars(transformer).items() if name not in _LIBCST_TABLES}
