"""What stands for a part or a definition in a cache key: all that an edited text can depend on.

Text in an edit stands for itself. A template function is harder, since what it writes depends on
its closure, its defaults and the globals that it reads. So its key has its bytecode and all those
values, and the same for each function among them. If it reads anything mutable, such as a list or
`os.environ`, no key can describe it, and the part is not cached.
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
from rewriter.model.edits import in_context, leave_alone

T = TypeVar("T")

_SCALARS = (str, bytes, int, float, bool, type(None))
# A template function may use these builtins and modules: their results depend only on arguments.
_PURE_BUILTINS = frozenset(
    {"all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len", "list"}
    | {"map", "max", "min", "range", "repr", "reversed", "sorted", "str", "sum", "tuple", "zip"}
    | {"filter", "next", "set", "AssertionError"}
)
_PURE_MODULES = ("ast", "re")
# Bytecode instructions: `x.name`; a write to a closure variable; `import`, a write to a global and
# `class`.
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")
_CELL_WRITES = ("STORE_DEREF", "DELETE_DEREF")
_IMPURE_INSTRUCTIONS = ("IMPORT_NAME", "STORE_GLOBAL", "LOAD_BUILD_CLASS")
_MOST_FUNCTIONS = 200  # A part whose template functions lead to more than these is not cached.
_SCANS_KEPT = 400  # Code objects for which `_global_reads` remembers its answer.

# The functions that are in a key so far, numbered in the order in which they were met. A function
# that is met again is keyed by its number alone, so a recursive function has a finite key.
_Numbered = dict[FunctionType, int]


class _UnkeyableError(Exception):
    """A template function may depend on something that a key cannot describe."""


class _Memo(threading.local):
    """The digests that this thread has computed inside `each_part_once`."""

    # By the part's `id`, since hashing a part is slow. The part is stored too, so that it stays
    # alive and no other object gets its id. None outside `each_part_once`.
    digests: dict[int, tuple[Part, str | None]] | None = None


_memo = _Memo()


def definition_key(definition: Definition, *drafts: Draft) -> tuple[object, ...]:
    """The key of a definition, and of any drafts of it."""
    texts = [(sha256(draft.text.encode()).digest(), draft.imports, draft.bound) for draft in drafts]
    return definition.source.digest, definition.source.name, definition.line, texts


def remember(part: Part, key: tuple[object, ...], compute: Callable[[], T]) -> T:
    """`cache.remember` for a value that depends on `part` as well as on `key`."""
    digest = _memoized_digest(part)
    if digest is None:  # No key can describe what the part depends on, so skip the cache.
        return compute()
    return cache.remember((*key, digest), compute)


@contextmanager
def each_part_once() -> Iterator[None]:
    """Inside this block, a part's digest is computed once, however many functions the part meets.

    A digest depends on the current values of globals, so the block must end before the user's
    program goes on and changes them. Blocks can nest, as when a plan imports a module for which a
    transform is scheduled.
    """
    outer = _memo.digests
    _memo.digests = {}
    try:
        yield
    finally:
        _memo.digests = outer


def _memoized_digest(part: Part) -> str | None:
    """`part_digest(part)`, computed only once inside an `each_part_once` block."""
    digests = _memo.digests
    if digests is None:  # Outside `each_part_once`.
        return part_digest(part)
    if id(part) not in digests:
        digests[id(part)] = part, part_digest(part)
    _, digest = digests[id(part)]
    return digest


def part_digest(part: Part) -> str | None:
    """A digest of everything that decides what text a part writes.

    None if the part has a transformer, or a template function that may read mutable state.
    """
    numbered: _Numbered = {}
    try:
        edits = [_edit_key(edit, numbered) for edit in part.edits]
    except (_UnkeyableError, RecursionError):
        return None
    # The objects of `bind=` stay out of the key, but the text shows which of them are equal: two
    # edits that both bind `n` use one name if their objects are equal, and else two names. So the
    # key has, for each (name, object) pair, the index of the first equal pair: [0, 0] or [0, 1].
    bound = part.bound
    first_equal = [bound.index(pair) for pair in bound]
    return sha256(repr((edits, first_equal, part.unless, part.where)).encode()).hexdigest()


def _edit_key(edit: Edit, numbered: _Numbered) -> tuple[object, ...]:
    """The key of an edit: its class name and its fields. Of `bind=`, only the names count.

    `numbered` has the functions that are in the part's key so far, and gains this edit's.
    """
    key = dict(fields(edit))
    for name, value in fields(edit).items():
        if isinstance(value, Author):  # A template function or a transformer.
            key[name] = _value_key(value.value, numbered)
    if isinstance(edit, WithNames):
        key["bind"] = [name for name, _ in edit.bind]
    return type(edit).__name__, key


def _value_key(value: object, numbered: _Numbered) -> object:
    """Turns a value into plain data whose `repr` describes it fully, for use in a cache key.

    The value must be immutable data, code, or a function that reads only such values. Anything else
    raises `_UnkeyableError`. The types of data are compared exactly, since a subclass may have
    state. `numbered` has the functions that are in the key so far, and gains those met here.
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
    # Templates call these two, which are pure, so their code need not be read.
    if value is leave_alone:
        return "leave_alone", None
    if value is in_context:
        return "in_context", None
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
    """The key of a function: its code, its closure, its defaults and the globals that it reads.

    The function is added to `numbered`. If it is there already, its key is only its number.
    """
    has_attributes = bool(vars(function))  # Such as `f.count = 0`, which is state that can change.
    if has_attributes or len(numbered) > _MOST_FUNCTIONS:
        raise _UnkeyableError
    if function in numbered:  # It was met before, as when it calls itself.
        return "function", numbered[function]
    numbered[function] = len(numbered)
    # `held_objects` has the keyword-only defaults, but not which parameter each belongs to.
    names_with_defaults = tuple(function.__kwdefaults__ or ())
    read_globals = _global_values(function)
    inputs = function.__code__, held_objects(function), names_with_defaults, *read_globals
    return _value_key(inputs, numbered)


def _global_values(function: FunctionType) -> Iterator[tuple[str, object]]:
    """Yields the name of each global that a function reads, with a value to put in its key.

    - A pure builtin, such as `len`, is left out.
    - For a pure module, such as `re`, the value is the module's name.
    - For any other module, it is the attribute that is read: the value of `config.SIZE`.
    - For anything else, it is the global's current value.

    Raises `_UnkeyableError` for any other builtin, for an undefined name or attribute, and for a
    module that is used whole, as in `f(config)`.
    """
    for name, attribute in _global_reads(function.__code__):
        if name not in function.__globals__:
            is_pure_builtin = name in _PURE_BUILTINS and hasattr(builtins, name)
            if is_pure_builtin:
                continue
            raise _UnkeyableError
        value = function.__globals__[name]
        if type(value) is not ModuleType:
            yield name, value
        elif value.__name__ in _PURE_MODULES:
            yield name, value.__name__
        elif attribute in vars(value):
            yield name, vars(value)[attribute]
        else:
            raise _UnkeyableError


@lru_cache(maxsize=_SCANS_KEPT)
def _global_reads(outer: CodeType) -> list[tuple[str, str]]:
    """Lists the globals that `outer` and the code nested in it read, as (name, attribute) pairs.

    `config.SIZE` gives ("config", "SIZE"), and a bare `LIMIT` gives ("LIMIT", ""). Raises
    `_UnkeyableError` if the code could reach state that this list does not show: if it reads an
    attribute such as `__globals__`, imports, defines a class, or assigns to a global or to a
    variable of its closure.
    """
    import dis

    reads = []
    for code in nested_code(outer):
        # `EXTENDED_ARG` only widens the next instruction's argument. Drop it, so that it cannot
        # stand between the load of a name and the load of its attribute.
        instructions = [
            instruction
            for instruction in dis.get_instructions(code)
            if instruction.opname != "EXTENDED_ARG"
        ]
        for instruction, following in pairwise(instructions):
            attribute = following.argval if following.opname in _ATTRIBUTE_READS else ""
            if attribute.startswith("__") or instruction.opname in _IMPURE_INSTRUCTIONS:
                raise _UnkeyableError
            # With `nonlocal count; count += 1`, a template's text depends on its earlier calls.
            if instruction.opname in _CELL_WRITES and instruction.argval in outer.co_freevars:
                raise _UnkeyableError
            if instruction.opname == "LOAD_GLOBAL":
                reads.append((instruction.argval, attribute))
    return list(dict.fromkeys(reads))
