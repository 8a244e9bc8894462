"""What stands for a part or a definition in a cache key: all that an edited text can depend on."""

import builtins
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import TypeVar

from rewriter import cache
from rewriter.locate import Definition, nested_code
from rewriter.model import Author, Draft, Edit, Part, fields, held_objects
from rewriter.model.edits import leave_alone

T = TypeVar("T")

_PLAIN = (str, bytes, int, float, bool, type(None))
_PURE_BUILTINS = frozenset(
    {"all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len", "list"}
    | {"map", "max", "min", "range", "repr", "reversed", "sorted", "str", "sum", "tuple", "zip"}
    | {"filter", "next", "set", "AssertionError"}
)
_PURE_MODULES = ("ast", "re")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_BEYOND = ("IMPORT_NAME", "STORE_GLOBAL", "LOAD_BUILD_CLASS")
_MOST_FUNCTIONS = 200  # That one part's template functions lead to.


class _UnkeyableError(Exception):
    pass


def definition(given: Definition, *drafts: Draft) -> tuple[object, ...]:
    texts = [(sha256(each.text.encode()).digest(), each.imports, each.bound) for each in drafts]
    return given.source.digest, given.source.name, given.line, texts


def remember(part: Part, key: tuple[object, ...], compute: Callable[[], T]) -> T:
    """`cache.remember`, unless the part runs code whose result may depend on anything else."""
    seen: dict[FunctionType, int] = {}
    try:
        edits = [_edit(edit, seen) for edit in part.edits]
    except (_UnkeyableError, RecursionError):
        edits = None  # Not computed here, where its errors would be chained to this one.
    if edits is None:
        return compute()
    # Bound objects stay out of the text, but equal ones share a name in it.
    shared = list(map(part.bound.index, part.bound))
    return cache.remember((*key, edits, shared, part.unless, part.where), compute)


def _edit(edit: Edit, seen: dict[FunctionType, int]) -> tuple[object, ...]:
    own = dict(fields(edit))
    names = [name for name, _ in own.pop("bind", ())]
    keyed = [_value(v.value, seen) if isinstance(v, Author) else v for v in own.values()]
    return type(edit).__name__, keyed, names


def _value(value: object, seen: dict[FunctionType, int]) -> object:
    """Plain immutable data, or a function that reads nothing but such data and functions."""
    if type(value) in _PLAIN or value is ...:
        return repr(value)
    if type(value) is tuple:
        return [_value(item, seen) for item in value]
    if type(value) is frozenset and all(type(item) in _PLAIN for item in value):
        return "frozenset", sorted(map(repr, value))
    if type(value) is frozenset:  # Its order is by chance, and so must not number a function.
        return "frozenset", sorted(repr(_value(item, dict(seen))) for item in value)
    if type(value) is slice:
        return "slice", _value((value.start, value.stop, value.step), seen)
    if type(value) is re.Pattern:
        return "pattern", value.pattern, value.flags
    if value is leave_alone:
        return "leave_alone", None
    if isinstance(value, CodeType):
        constants = _value(value.co_consts, seen)
        return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
    if not isinstance(value, FunctionType) or vars(value) or len(seen) > _MOST_FUNCTIONS:
        raise _UnkeyableError
    if value in seen:
        return "function", seen[value]
    seen[value] = len(seen)
    held = value.__code__, held_objects(value), tuple(value.__kwdefaults__ or ()), *_globals(value)
    return _value(held, seen)


def _globals(function: FunctionType) -> Iterator[tuple[str, object]]:
    """A module counts by the attributes that are read from it."""
    for name, attribute in _reads(function.__code__):
        if name not in function.__globals__:
            if name not in _PURE_BUILTINS or not hasattr(builtins, name):
                raise _UnkeyableError
        elif type(value := function.__globals__[name]) is not ModuleType:
            yield name, value
        elif value.__name__ in _PURE_MODULES:
            yield name, value.__name__
        else:
            yield name, vars(value).get(attribute, value)


@lru_cache(maxsize=2 * _MOST_FUNCTIONS)
def _reads(outer: CodeType) -> list[tuple[str, str]]:
    """Each global name that is read, with the attribute that is then taken from it, if any."""
    import dis

    found: dict[tuple[str, str], None] = {}
    for code in nested_code(outer):
        steps = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
        for step, following in pairwise(steps):
            attribute = following.argval if following.opname in _ATTRIBUTES else ""
            if attribute.startswith("__") or step.opname in _BEYOND:
                raise _UnkeyableError
            if step.opname == "LOAD_GLOBAL":
                found[step.argval, attribute] = None
    return list(found)
