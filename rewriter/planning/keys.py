"""What stands for a part or a definition in a cache key: all that an edited text can depend on.

Text in an edit stands for itself. A template function is harder, since what it writes depends on
its closure, its defaults and the globals that it reads. So its key holds its bytecode and all those
values, and the same for each function among them. If it reads anything whose state a key cannot
hold, such as a list or `os.environ`, the part is not cached.
"""

import builtins
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import TypeVar

from rewriter import cache
from rewriter.locate import Definition, nested_code
from rewriter.model import Author, Draft, Edit, Part, WithNames, fields, held_objects
from rewriter.model.edits import leave_alone

T = TypeVar("T")

_SCALARS = (str, bytes, int, float, bool, type(None))
# What these give depends on their arguments alone.
_PURE_BUILTINS = frozenset(
    {"all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len", "list"}
    | {"map", "max", "min", "range", "repr", "reversed", "sorted", "str", "sum", "tuple", "zip"}
    | {"filter", "next", "set", "AssertionError"}
)
_PURE_MODULES = ("ast", "re")
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")
_CELL_WRITES = ("STORE_DEREF", "DELETE_DEREF")
_IMPURE_INSTRUCTIONS = ("IMPORT_NAME", "STORE_GLOBAL", "LOAD_BUILD_CLASS")
_MOST_FUNCTIONS = 200  # That one part's template functions may lead to.

# The functions that a key holds so far, each with its number. A second mention is just that number,
# which also ends a recursion.
_Numbered = dict[FunctionType, int]


class _UnkeyableError(Exception):
    """A template function may depend on something that no key can hold."""


class _Memo(threading.local):
    """The digests that this thread has computed inside `each_part_once`."""

    # By the part's `id`, since hashing a part is slow. The part is held so that its id stays taken.
    digests: dict[int, tuple[Part, str | None]] | None = None


_memo = _Memo()


def definition_key(definition: Definition, *drafts: Draft) -> tuple[object, ...]:
    """The key of a definition, and of any drafts of it."""
    texts = [(sha256(draft.text.encode()).digest(), draft.imports, draft.bound) for draft in drafts]
    return definition.source.digest, definition.source.name, definition.line, texts


def remember(part: Part, key: tuple[object, ...], compute: Callable[[], T]) -> T:
    """`cache.remember` for a value that depends on `part` as well as on `key`."""
    digest = _memoized_digest(part)
    if digest is None:  # No key can hold what the part depends on, so it is never cached.
        return compute()
    return cache.remember((*key, digest), compute)


@contextmanager
def each_part_once() -> Iterator[None]:
    """Inside this block, a part's digest is computed once, however many functions the part meets.

    A digest holds the present values of globals, so the block must end before the user's program
    goes on. Blocks can nest, as when a plan imports a module for which a transform is scheduled.
    """
    outer = _memo.digests
    _memo.digests = {}
    try:
        yield
    finally:
        _memo.digests = outer


def _memoized_digest(part: Part) -> str | None:
    digests = _memo.digests
    if digests is None:  # Outside `each_part_once`.
        return part_digest(part)
    if id(part) not in digests:
        digests[id(part)] = part, part_digest(part)
    _, digest = digests[id(part)]
    return digest


def part_digest(part: Part) -> str | None:
    """A digest of all that decides what text a part writes. None if that cannot be known."""
    numbered: _Numbered = {}
    try:
        edits = [_edit_key(edit, numbered) for edit in part.edits]
    except (_UnkeyableError, RecursionError):
        return None
    # The objects of `bind=` stay out of the key, but which of them are equal shows in the text: two
    # edits that both bind `n` share one alias if their objects are equal, and else get one each. So
    # the key has, for each name and object, the index of the first equal pair: [0, 0] or [0, 1].
    bound = part.bound
    first_equal = [bound.index(pair) for pair in bound]
    return sha256(repr((edits, first_equal, part.unless, part.where)).encode()).hexdigest()


def _edit_key(edit: Edit, numbered: _Numbered) -> tuple[object, ...]:
    """An edit's kind and fields. Of `bind=`, only the names count."""
    key = dict(fields(edit))
    for name, value in fields(edit).items():
        if isinstance(value, Author):  # A template function or a transformer.
            key[name] = _value_key(value.value, numbered)
    if isinstance(edit, WithNames):
        key["bind"] = [name for name, _ in edit.bind]
    return type(edit).__name__, key


def _value_key(value: object, numbered: _Numbered) -> object:
    """The key of immutable data, or of a function that reads nothing but such data and functions.

    Types are compared exactly, since a subclass may have state. Raises `_UnkeyableError`.
    """
    if type(value) in _SCALARS or value is ...:
        return repr(value)
    if type(value) is tuple:
        return [_value_key(item, numbered) for item in value]
    if type(value) is frozenset:
        return "frozenset", _set_key(value, numbered)
    if type(value) is slice:
        return "slice", _value_key((value.start, value.stop, value.step), numbered)
    if type(value) is re.Pattern:
        return "pattern", value.pattern, value.flags
    if value is leave_alone:  # Templates call it, and it is pure, so its code need not be read.
        return "leave_alone", None
    if isinstance(value, CodeType):
        constants = _value_key(value.co_consts, numbered)
        return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
    if isinstance(value, FunctionType):
        return _function_key(value, numbered)
    raise _UnkeyableError


def _set_key(items: frozenset[object], numbered: _Numbered) -> list[str]:
    """The keys of a set's items, sorted, since its own order differs from run to run."""
    if all(type(item) in _SCALARS for item in items):
        return sorted(repr(item) for item in items)
    # Functions are numbered as they are met, which would bring the set's order into the key. So
    # each item gets its own copy of `numbered`.
    return sorted(repr(_value_key(item, dict(numbered))) for item in items)


def _function_key(function: FunctionType, numbered: _Numbered) -> object:
    """The key of a function's code, its closure, its defaults and the globals that it reads."""
    has_attributes = bool(vars(function))  # Such as `f.count = 0`, which is state that can change.
    if has_attributes or len(numbered) > _MOST_FUNCTIONS:
        raise _UnkeyableError
    if function in numbered:  # The key holds it already, as when it calls itself.
        return "function", numbered[function]
    numbered[function] = len(numbered)
    # `held_objects` has the keyword-only defaults, but not which parameter each belongs to.
    names_with_defaults = tuple(function.__kwdefaults__ or ())
    inputs = function.__code__, held_objects(function), names_with_defaults, *_globals(function)
    return _value_key(inputs, numbered)


def _globals(function: FunctionType) -> Iterator[tuple[str, object]]:
    """Each global that a function reads, with what stands for it in the key.

    - A pure builtin is left out.
    - A pure module, such as `re`, stands by its name.
    - Any other module stands by the attribute that is read: for `config.SIZE`, that value.
    - Anything else stands by its present value.

    Raises `_UnkeyableError` for any other builtin, a missing name, or a module that is used whole.
    """
    for name, attribute in _global_reads(function.__code__):
        if name not in function.__globals__:
            if name not in _PURE_BUILTINS or not hasattr(builtins, name):
                raise _UnkeyableError
            continue
        value = function.__globals__[name]
        if type(value) is not ModuleType:
            yield name, value
        elif value.__name__ in _PURE_MODULES:
            yield name, value.__name__
        elif attribute in vars(value):
            yield name, vars(value)[attribute]
        else:
            raise _UnkeyableError


@lru_cache(maxsize=2 * _MOST_FUNCTIONS)
def _global_reads(outer: CodeType) -> list[tuple[str, str]]:
    """Each global name that code reads, with the attribute that it then takes, or else "".

    Raises `_UnkeyableError` if it could reach other state, as by an import or `f.__globals__`.
    """
    import dis

    reads = []
    for code in nested_code(outer):
        # `EXTENDED_ARG` only widens the next argument, and would part a name from its attribute.
        instructions = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
        for instruction, following in pairwise(instructions):
            attribute = following.argval if following.opname in _ATTRIBUTE_READS else ""
            if attribute.startswith("__") or instruction.opname in _IMPURE_INSTRUCTIONS:
                raise _UnkeyableError
            # After `nonlocal count; count += 1`, what it writes depends on the calls before.
            if instruction.opname in _CELL_WRITES and instruction.argval in outer.co_freevars:
                raise _UnkeyableError
            if instruction.opname == "LOAD_GLOBAL":
                reads.append((instruction.argval, attribute))
    return list(dict.fromkeys(reads))
