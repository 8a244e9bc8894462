"""What is installed in this process, and the one place where a function's code is swapped."""

import inspect
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from rewriter.errors import RewriteError
from rewriter.locate.function import Function
from rewriter.planning.stack import Change, Layer
from rewriter.transform import Transform

# Nothing is imported and no user's code runs while this is held. A thread that imports a
# scheduled module holds that module's lock and waits for this one.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


class State(NamedTuple):
    """The attributes of a function that an edit of its source can reach."""

    code: CodeType
    doc: str | None
    added: dict[str, tuple[Any, ...]]  # A new parameter's default, then any annotation.
    signature: inspect.Signature | None  # `__signature__`


class Record(NamedTuple):
    function: Function
    stock: State
    state: State
    layers: tuple[Layer, ...]
    caches: tuple["weakref.ref[Any]", ...]


class Swap(NamedTuple):
    live: Any  # A function, which mypy would take for a method of this class.
    expected: Record | None
    record: Record


_records: "weakref.WeakKeyDictionary[FunctionType, Record]" = weakref.WeakKeyDictionary()


def look_up(live: FunctionType) -> tuple[Record | None, State]:
    """A function's record, and its state at that same moment."""
    with LOCK:
        return _records.get(live), State(
            live.__code__, live.__doc__, {}, vars(live).get("__signature__")
        )


def installed() -> list[tuple[FunctionType, Record]]:
    with LOCK:
        return list(_records.items())


def changes() -> list[Change]:
    return [layer.change for _, record in installed() for layer in record.layers]


def check_names(new: Iterable[Transform], others: Iterable[Transform]) -> None:
    """A name stands for one definition in a process."""
    known = {transform.name: transform for transform in others}
    for transform in new:
        if not transform._is_ad_hoc and known.setdefault(transform.name, transform) != transform:
            raise RewriteError(
                f"another transform named {transform.name} is in force, with a different "
                "definition: undo it first, or give this one its own name"
            )


def commit(swaps: list[Swap]) -> bool:
    """Make every swap, or none if another thread has changed one of the functions since."""
    with LOCK:
        if any(_records.get(swap.live) is not swap.expected for swap in swaps):
            return False
        for live, expected, record in swaps:
            _swap(live, expected.state if expected else record.stock, record.state)
            if record.layers:
                _records[live] = record
            else:
                _records.pop(live, None)
    for swap in swaps:
        for cached in filter(None, (reference() for reference in swap.record.caches)):
            cached.cache_clear()
    return True


def _swap(live: FunctionType, old: State, new: State) -> None:
    # A thread may call at any moment, so a parameter has its default for as long as it exists.
    defaults = (live.__kwdefaults__ or {}) | {name: value[0] for name, value in new.added.items()}
    if new.added:
        live.__kwdefaults__ = defaults
    if sys.version_info >= (3, 13) and live.__code__.co_flags != new.code.co_flags:
        # An edit that adds a `yield` changes the function's kind, as it would in the file.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            live.__code__ = new.code
    else:
        live.__code__ = new.code
    if gone := old.added.keys() - new.added.keys():
        live.__kwdefaults__ = {k: v for k, v in defaults.items() if k not in gone} or None
    for name in old.added:
        live.__annotations__.pop(name, None)
    for name, value in new.added.items():
        if value[1:]:
            live.__annotations__[name] = value[1]
    if new.doc != old.doc:
        live.__doc__ = new.doc
    if new.signature is not None:
        vars(live)["__signature__"] = new.signature
    elif old.signature is not None:
        vars(live).pop("__signature__", None)
