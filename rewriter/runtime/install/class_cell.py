"""Making `super()` work in a function that was written outside the class which it is put in.

`super()` without arguments reads the closure variable `__class__`, and Python gives that cell only
to functions in a class's body. So such a function is copied, and the copy gets the cell.
"""

import copy
import opcode
from collections.abc import Iterator
from functools import partial
from types import CellType, CodeType, FunctionType
from typing import Any

from rewriter.model import held_objects

_CLASS_CELL = "__class__"
# `COPY_FREE_VARS n` is the first instruction of every closure. It copies the function's n cells
# into the frame, where `super()` looks for `__class__`.
_COPY_FREE_VARS = opcode.opmap["COPY_FREE_VARS"]

# A line table's entry starts with a byte of three fields: a mark, four bits for its kind, and three
# for the number of instructions that it covers, less one (CPython's locations.md).
_STARTS_LOCATION = 0b1000_0000
_KIND_WITHOUT_LINE = 0b0111_1000
_NO_LOCATION = bytes([_STARTS_LOCATION | _KIND_WITHOUT_LINE])  # Covers one instruction.

# An exception table is a sequence of numbers, four to an entry (CPython's exception_handling.md).
_NUMBERS_IN_ENTRY = 4
_DIGIT_BITS = 6  # A number is written six bits to a byte, the highest first.
_DIGIT_MASK = 0b0011_1111
_CONTINUES = 0b0100_0000  # Marks a byte that is not the last of its number.
_STARTS_ENTRY = 0b1000_0000


def with_class(value: Any, owner: type, keeps_own: bool = False) -> Any:
    """A copy of a function, descriptor or `partial` in which `super()` works as in class `owner`.

    The value itself is returned if it calls no `super()`, or is of another kind. With `keeps_own`,
    a function that was written in some class's body keeps that class for its `super()`.
    """
    convert = partial(with_class, owner=owner, keeps_own=keeps_own)
    kind = type(value)
    if kind is FunctionType:
        return _function_with_class(value, owner, keeps_own)
    if kind in (staticmethod, classmethod):
        function = convert(value.__func__)
        if function is not value.__func__:
            return kind(function)
    elif kind is partial:
        function = convert(value.func)
        if function is not value.func:
            return partial(function, *value.args, **value.keywords)
    elif kind is property:
        getter, setter, deleter = convert(value.fget), convert(value.fset), convert(value.fdel)
        if (getter, setter, deleter) != (value.fget, value.fset, value.fdel):
            return property(getter, setter, deleter, value.__doc__)
    return value


def _function_with_class(function: FunctionType, owner: type, keeps_own: bool) -> FunctionType:
    """`with_class` for a plain function: a copy with a new closure, or else the function itself.

    The closure gets `owner` in its `__class__` cell if the function calls `super()`. If the
    function is a decorator's wrapper, the function that it wraps is converted too.
    """
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    has_class_cell = _CLASS_CELL in cells
    calls_super = "super" in code.co_names
    keeps_its_class = keeps_own and has_class_cell

    new_cells = _cells_with_converted_function(function, owner, keeps_own)
    if calls_super and not keeps_its_class:
        new_cells[_CLASS_CELL] = CellType(owner)
        if not has_class_cell:
            code = _code_with_class_cell(code)
    if not new_cells:
        return function
    # A new `__class__` comes last in the merged dict, as it does among the code's free variables.
    return _copy_of(function, code, closure=tuple((cells | new_cells).values()))


def _cells_with_converted_function(
    wrapper: FunctionType, owner: type, keeps_own: bool
) -> dict[str, CellType]:
    """New closure cells for a decorator's wrapper, if the function that it wraps calls `super()`.

    The wrapper has that function in a cell. The result maps that cell's name to a cell with the
    function's copy from `with_class`. For any other function it is empty.
    """
    wrapped = vars(wrapper).get("__wrapped__")
    names = wrapper.__code__.co_freevars
    contents = held_objects(wrapper)[: len(names)]  # Cut off the defaults that follow.
    new_cells = {}
    for name, content in zip(names, contents, strict=True):
        if content is wrapped:
            converted = with_class(content, owner, keeps_own)
            if converted is not content:
                new_cells[name] = CellType(converted)
    return new_cells


def _copy_of(function: FunctionType, code: CodeType, closure: tuple[CellType, ...]) -> FunctionType:
    """A new function with this code and closure, and all other attributes of `function`."""
    other = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, closure
    )
    for name in ("__kwdefaults__", "__qualname__", "__module__", "__doc__", "__dict__"):
        setattr(other, name, copy.copy(getattr(function, name)))
    # From Python 3.14, reading `__annotations__` would evaluate them.
    annotate = getattr(function, "__annotate__", None)
    if annotate:
        other.__annotate__ = annotate  # type: ignore[attr-defined]
    else:
        other.__annotations__ = function.__annotations__
    return other


def _code_with_class_cell(code: CodeType) -> CodeType:
    """Code with `__class__` as one more free variable.

    The bytecode is changed, since the function may have no source that compiles to it.
    """
    names = (*code.co_freevars, _CLASS_CELL)  # Free variables come last, so no other index moves.
    instruction = bytes([_COPY_FREE_VARS, len(names)])
    if code.co_freevars:  # A closure starts with `COPY_FREE_VARS` already: replace that.
        rest = code.co_code[len(instruction) :]
        return code.replace(co_freevars=names, co_code=instruction + rest)
    # A new first instruction moves all others by one, so both tables of offsets have to follow.
    return code.replace(
        co_freevars=names,
        co_code=instruction + code.co_code,
        co_linetable=_NO_LOCATION + code.co_linetable,
        co_exceptiontable=_shift_by_one_instruction(code.co_exceptiontable),
    )


def _shift_by_one_instruction(exception_table: bytes) -> bytes:
    """The exception table for the same code with one more instruction at its start.

    An entry says where a `try` block starts, how long it is, where its handler is, and how deep the
    stack is there. So the entry (4, 10, 20, 0) becomes (5, 10, 21, 0).
    """
    numbers = list(_decode_numbers(exception_table))
    moved = bytearray()
    for index in range(0, len(numbers), _NUMBERS_IN_ENTRY):
        start, size, handler, depth = numbers[index : index + _NUMBERS_IN_ENTRY]
        # `start` and `handler` are positions, counted in instructions. The other two are not.
        entry = _encode_number(start + 1) + _encode_number(size)
        entry += _encode_number(handler + 1) + _encode_number(depth)
        entry[0] |= _STARTS_ENTRY
        moved += entry
    return bytes(moved)


def _decode_numbers(exception_table: bytes) -> Iterator[int]:
    """The numbers in an exception table, each of which takes one byte or several.

    A byte is a digit in base 64, with a flag if more follow: the digits 1 and 6 give 70.
    """
    number = 0
    for byte in exception_table:
        number = (number << _DIGIT_BITS) | (byte & _DIGIT_MASK)
        if not byte & _CONTINUES:
            yield number
            number = 0


def _encode_number(number: int) -> bytearray:
    """A number as an exception table writes it: six bits to a byte, the highest first.

    70 is 1 * 64 + 6, and gives two bytes: 1 with the flag `_CONTINUES`, and 6.
    """
    digits = bytearray([number & _DIGIT_MASK])
    number >>= _DIGIT_BITS
    while number:
        digits.insert(0, (number & _DIGIT_MASK) | _CONTINUES)
        number >>= _DIGIT_BITS
    return digits
