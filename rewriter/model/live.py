"""The objects that an edit holds, and when two of them count as the same."""

import sys
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

_BY_VALUE = (str, bytes, int, float, complex, range, frozenset, MethodType, BuiltinMethodType)


class Live:
    """Two are equal when they hold the same object, or as good as."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Live) and _same(self.value, other.value, depth=5)

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __repr__(self) -> str:
        named = self.value if hasattr(self.value, "__qualname__") else type(self.value)
        return " ".join(str(named.__qualname__).rpartition("<locals>.")[2].split())


class Author(Live):
    """One that is run to write the new text, as a template function is."""


def is_transformer(value: object) -> bool:
    # Whoever holds a transformer has imported libcst.
    plain = getattr(sys.modules.get("libcst"), "CSTTransformer", ())
    return isinstance(value, (plain, getattr(sys.modules.get("libcst.codemod"), "Codemod", ())))


def held_objects(function: FunctionType) -> tuple[object, ...]:
    """The objects that a function holds beside its code. A cell stands for itself while empty."""
    held: list[object] = []
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:
            held.append(cell)
    return *held, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()


def _same(a: Any, b: Any, depth: int) -> bool:
    """Identity, but running the same line of a program twice gives the same value."""
    if a is b:
        return True
    if type(a) is not type(b) or not depth:
        return False
    if type(a) in _BY_VALUE:
        return bool(a == b)
    if type(a) is tuple:
        return len(a) == len(b) and all(_same(x, y, depth - 1) for x, y in zip(a, b, strict=True))
    if type(a) is FunctionType:
        alike = a.__code__ == b.__code__ and a.__globals__ is b.__globals__
        return alike and _same(held_objects(a), held_objects(b), depth - 1)
    return is_transformer(a) and _settings(a) == _settings(b)


def _settings(transformer: object) -> dict[str, object]:
    # With matcher decorators, libcst keeps tables of the instance's own bound methods.
    tables = "_extra_visit_funcs", "_extra_leave_funcs"
    return {name: value for name, value in vars(transformer).items() if name not in tables}
