"""What is installed in this process, and the one place that swaps code and values."""

import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from rewriter.loading import providers
from rewriter.locate import Binding, Function
from rewriter.model import Transform, Value, replaced
from rewriter.planning.subject import Change, Layer
from rewriter.runtime.install import annotating

if TYPE_CHECKING:
    from rewriter.runtime.install.slots import Slot
    from rewriter.runtime.install.variants import Variant

# Nothing is imported while this is held, and no code of others runs but a table's or an object's
# setter. A thread that imports a scheduled module holds that module's lock and waits for this one.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )

_MARKS = ("__signature__", "__wrapped__")


class State(Value):
    """The attributes of a function that an edit of its source can reach."""

    code: CodeType
    doc: str | None
    added: dict[str, tuple[Any, ...]]  # A new parameter's default, then any annotation.
    marks: dict[str, Any]  # Those of `_MARKS` that it has.
    annotate: Any  # The stock function's `__annotate__`, if it has one.

    @property
    def annotations(self) -> dict[str, Any]:
        return {name: value[1] for name, value in self.added.items() if value[1:]}


class Record(Value):
    function: Function
    stock: State
    state: State
    layers: tuple[Layer, ...]
    caches: tuple["weakref.ref[Any]", ...]
    # What its name was bound to when it was last changed, if that led to it. This keeps the record
    # alive, so that a function whose place has been taken can be reported.
    front: object
    front_code: CodeType | None  # The code of that object.
    is_listed: bool  # Whether its module was the one in `sys.modules`.
    variants: tuple["weakref.ref[Variant]", ...] = ()  # Instances keep them alive.


class Swap(Value):
    live: Any  # A function, which mypy would take for a method of this class.
    expected: Record | None
    record: Record
    also: tuple[Callable[[], object], ...] = ()  # What changes with it, and cannot fail.


class Rebound(Value):
    """The changes on a name or an entry, since someone else last gave it a value."""

    binding: Binding
    module: Any
    slot: "Slot"
    stock: object
    layers: tuple[Layer, ...]
    values: tuple[object, ...]  # After each layer.
    seen: object = None  # The last of them as the slot gave it back.
    take_back: Any = None


class Write(Value):
    expected: list[Rebound]  # All that are about its slot.
    old: Rebound | None
    new: Rebound
    is_written: bool  # False where only the record changes.


_rebound: list[Rebound] = []
_records: "weakref.WeakKeyDictionary[FunctionType, Record]" = weakref.WeakKeyDictionary()
_claims: list[Collection[Transform]] = []


def count_in(transforms: Collection[Transform]) -> None:
    """From now on, what this collection holds is in force too, though it may not be installed."""
    _claims.append(transforms)


def look_up(live: FunctionType) -> tuple[Record | None, State]:
    """A function's record, and its state at that same moment."""
    with LOCK:
        marks = {name: vars(live)[name] for name in _MARKS if name in vars(live)}
        annotate = getattr(live, "__annotate__", None)
        return _records.get(live), State(live.__code__, live.__doc__, {}, marks, annotate)


def installed() -> list[tuple[FunctionType, Record]]:
    with LOCK:
        return list(_records.items())


def rebound(slot: "Slot | None" = None) -> list[Rebound]:
    with LOCK:
        return [each for each in _rebound if slot is None or each.slot == slot]


def variants(record: Record | None) -> list["Variant"]:
    return list(filter(None, (reference() for reference in record.variants))) if record else []


def changes() -> list[Change]:
    records = [record for _, record in installed()]
    stacks = (*records, *(each for record in records for each in variants(record)), *rebound())
    return [layer.change for stack in stacks for layer in stack.layers]  # type: ignore[attr-defined]


def claimed() -> list[Transform]:
    with LOCK:
        return [transform for transforms in _claims for transform in transforms]


def commit(swaps: list[Swap], writes: Sequence[Write] = ()) -> bool:
    """Make every swap and write, or none if another thread has changed one of them since."""
    with LOCK:
        if any(_records.get(swap.live) is not swap.expected for swap in swaps):
            return False
        if any([*map(id, w.expected)] != [*map(id, rebound(w.new.slot))] for w in writes):
            return False
        with ExitStack() as unless_all_succeed:
            written = [_write(write, unless_all_succeed) for write in writes]
            unless_all_succeed.pop_all()
        for write, new in zip(writes, written, strict=True):
            _rebound[:] = [each for each in _rebound if each is not write.old]
            _rebound.extend([new] if new.layers else [])
        for swap in swaps:
            live, expected, record = swap.live, swap.expected, swap.record
            for change in swap.also:
                change()
            _swap(live, expected.state if expected else record.stock, record.state)
            if record.layers or record.variants:
                _records[live] = record
            else:
                _records.pop(live, None)
    for swap in swaps:
        for cached in filter(None, (reference() for reference in swap.record.caches)):
            cached.cache_clear()
    if swaps or writes:
        providers.shipped().after_swap()
    return True


def _write(write: Write, on_failure: ExitStack) -> Rebound:
    old, new, slot = write.old, write.new, write.new.slot
    if old and not write.is_written:
        return replaced(new, seen=old.seen, take_back=old.take_back)
    if old and not any(layer.step.is_made for layer in new.layers):
        old.take_back()
        on_failure.callback(slot.write, old.values[-1])
        return replaced(new, layers=())
    on_failure.callback(take_back := slot.write(new.values[-1]))
    return replaced(new, seen=slot.read(), take_back=old.take_back if old else take_back)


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
    if old.annotations or new.annotations:
        annotating.change(live, new.annotate, old.annotations, new.annotations)
    if new.doc != old.doc:
        live.__doc__ = new.doc
    vars(live).update(new.marks)
    for name in old.marks.keys() - new.marks.keys():
        vars(live).pop(name, None)
