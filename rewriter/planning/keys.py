"""What stands for a part or a definition in a cache key: all that an edited text can depend on."""

import builtins
from collections.abc import Callable
from hashlib import sha256
from types import CodeType, FunctionType
from typing import TypeVar

from rewriter import cache
from rewriter.locate import Definition, nested
from rewriter.model import Author, Draft, Edit, Part, carried, fields

T = TypeVar("T")

_PLAIN = (str, bytes, int, float, bool, type(None))
_PURE_BUILTINS = frozenset(
    {"all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len", "list"}
    | {"map", "max", "min", "range", "repr", "reversed", "sorted", "str", "sum", "tuple", "zip"}
)


class _UnkeyableError(Exception):
    pass


def definition(given: Definition, *drafts: Draft) -> tuple[object, ...]:
    texts = [(sha256(each.text.encode()).digest(), each.imports, each.bound) for each in drafts]
    return given.source.digest, given.source.name, given.line, texts


def remember(part: Part, key: tuple[object, ...], compute: Callable[[], T]) -> T:
    """`cache.remember`, unless the part runs code whose result may depend on anything else."""
    try:
        edits = [_edit(edit) for edit in part.edits]
    except _UnkeyableError:
        edits = None  # Not computed here, where its errors would be chained to this one.
    if edits is None:
        return compute()
    # Bound objects stay out of the text, but equal ones share a name in it.
    shared = list(map(part.bound.index, part.bound))
    return cache.remember((*key, edits, shared, part.unless, part.where), compute)


def _edit(edit: Edit) -> tuple[object, ...]:
    own = dict(fields(edit))
    names = [name for name, _ in own.pop("bind", ())]
    keyed = [_value(v.value, depth=4) if isinstance(v, Author) else v for v in own.values()]
    return type(edit).__name__, keyed, names


def _value(value: object, depth: int) -> object:
    """Plain immutable data, or a function that reads nothing but such data and functions."""
    if type(value) in _PLAIN or value is ...:
        return repr(value)
    if type(value) is tuple:
        return [_value(item, depth) for item in value]
    if type(value) is frozenset:
        return "frozenset", sorted(repr(_value(item, depth)) for item in value)
    if isinstance(value, CodeType):
        constants = _value(value.co_consts, depth)
        return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
    if not isinstance(value, FunctionType) or not depth or vars(value):
        raise _UnkeyableError
    held = value.__code__, carried(value), tuple(value.__kwdefaults__ or ()), _globals(value)
    return _value(held, depth - 1)


def _globals(function: FunctionType) -> tuple[object, ...]:
    import dis

    found: list[object] = []
    for code in nested(function.__code__):
        for instruction in dis.get_instructions(code):
            action, name = instruction.opname, instruction.argval
            is_reflection = action in ("LOAD_ATTR", "LOAD_METHOD") and name.startswith("__")
            if is_reflection or action in ("IMPORT_NAME", "STORE_GLOBAL", "LOAD_BUILD_CLASS"):
                raise _UnkeyableError
            if action != "LOAD_GLOBAL":
                continue
            if name in function.__globals__:
                found.append((name, function.__globals__[name]))
            elif name not in _PURE_BUILTINS or not hasattr(builtins, name):
                raise _UnkeyableError
    return tuple(found)
