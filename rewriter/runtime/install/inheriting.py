"""Making `super()` in a function that was written elsewhere mean a given class."""

import copy
import opcode
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any

from rewriter.model import held_objects

_CLASS = "__class__"
_COPY_FREE_VARS = opcode.opmap["COPY_FREE_VARS"]
_NO_LOCATION = bytes([0x80 | 15 << 3])  # One unit, in CPython's locations.md.


def with_class(value: Any, owner: type, keeps_own: bool = False) -> Any:
    """The value, or a copy if it calls `super()`. `keeps_own` spares a method of another class."""
    again = partial(with_class, owner=owner, keeps_own=keeps_own)
    kind = type(value)
    if kind in (staticmethod, classmethod):
        return value if (inner := again(value.__func__)) is value.__func__ else kind(inner)
    if kind is partial:
        inner = again(value.func)
        return value if inner is value.func else partial(inner, *value.args, **value.keywords)
    if kind is property:
        old = [value.fget, value.fset, value.fdel]
        getter, setter, deleter = new = list(map(again, old))
        return value if new == old else property(getter, setter, deleter, value.__doc__)
    if kind is not FunctionType:
        return value
    code = value.__code__
    cells = dict(zip(code.co_freevars, value.__closure__ or (), strict=True))
    changed = {}
    if "super" in code.co_names and not (keeps_own and _CLASS in cells):
        changed[_CLASS] = CellType(owner)
    wrapped = vars(value).get("__wrapped__")
    # A decorator holds the function that was written.
    for name, held in zip(cells, held_objects(value), strict=False):
        if held is wrapped and (inner := again(held)) is not held:
            changed[name] = CellType(inner)
    if not changed:
        return value
    if _CLASS in changed and _CLASS not in cells:
        code = _with_class_cell(code)
    closure = tuple((cells | changed).values())
    other = FunctionType(code, value.__globals__, value.__name__, value.__defaults__, closure)
    for name in ("__kwdefaults__", "__qualname__", "__module__", "__doc__", "__dict__"):
        setattr(other, name, copy.copy(getattr(value, name)))
    lazy = getattr(value, "__annotate__", None)
    setattr(
        other, *(("__annotate__", lazy) if lazy else ("__annotations__", value.__annotations__))
    )
    return other


def _with_class_cell(code: CodeType) -> CodeType:
    """`super()` looks in its caller's frame for this free variable, which only methods get.

    The bytecode is changed, since the function may have no source that compiles to it.
    """
    names = (*code.co_freevars, _CLASS)  # Free variables come last, so no other index moves.
    copying = bytes([_COPY_FREE_VARS, len(names)])
    if code.co_freevars:
        return code.replace(co_freevars=names, co_code=copying + code.co_code[len(copying) :])
    return code.replace(
        co_freevars=names,
        co_code=copying + code.co_code,
        co_linetable=_NO_LOCATION + code.co_linetable,
        co_exceptiontable=_one_unit_later(code.co_exceptiontable),
    )


def _one_unit_later(table: bytes) -> bytes:
    """An entry has a start, a size, a handler and a depth (CPython's exception_handling.md).

    A number has six bits to a byte. 64 marks a byte that is not its last, and 128 an entry's first.
    """
    moved = bytearray()
    field = number = 0
    for byte in table:
        number = number << 6 | byte & 63
        if not byte & 64:
            number += field in (0, 2)
            shifts = range(max(number.bit_length() - 1, 0) // 6 * 6, -1, -6)
            start = len(moved)
            moved += bytes(number >> shift & 63 | 64 * bool(shift) for shift in shifts)
            moved[start] |= 128 * (field == 0)
            field, number = (field + 1) % 4, 0
    return bytes(moved)
