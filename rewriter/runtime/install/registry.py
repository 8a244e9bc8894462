"""What is in force in this process, and `commit`, which swaps code and values and records that.

Planning imports modules, so it runs outside the lock. It ends in `Swap`s for functions and `Write`s
for bindings, each of which says what it expects to find here. If another thread came first,
`commit` changes nothing, and its caller plans again.

One write goes past `commit`: `live_binding.put_in_force` first resets a name to the stock value, if
it was imported after the same part had changed it in its home module.
"""

import os
import re
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from types import CodeType, FunctionType
from typing import Any, Protocol

from rewriter.loading import providers
from rewriter.locate import Binding, Function
from rewriter.model import Target, Transform, Value, replaced
from rewriter.planning.subject import Change, Layer
from rewriter.runtime.install.function_state import FunctionState, change_state, state_of

# Import nothing while holding this lock: a thread that imports a scheduled module has that module's
# lock and waits for this one, which would deadlock. For that reason, the only outside code that
# runs under it is what reads and writes a slot.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


class VariantRecord:
    """One instance's own version of a method, which lies in that instance's `__dict__`.

    It is updated in place when the class's method changes, since copies of the instance share it.
    """

    target: Target
    layers: tuple[Layer, ...] = ()  # The instance's own, which lie on those of the class.
    function: Any  # A function, which mypy would take for a method of this class.


def variant_key(method: Target) -> str:
    """A variant's key in an instance's `__dict__`. `torch.compile` needs it to be an identifier."""
    return "_rewritten_" + re.sub(r"\W", "_", str(method))


class Front(Value):
    """What a function's name was bound to when the function was first changed."""

    # The object under the name, or None if that did not lead to the function. This reference keeps
    # the function and its record alive, so that `status()` can report it after it is displaced.
    value: object
    code: CodeType | None  # The code of that object, if it is a function.
    was_in_sys_modules: bool  # Whether the function's module was the one in `sys.modules`.


class FunctionRecord(Value):
    """The changes that are in force on one function."""

    function: Function
    stock: FunctionState
    state: FunctionState
    layers: tuple[Layer, ...]
    caches: tuple["weakref.ref[Any]", ...]  # Decorators like `lru_cache`, cleared at each change.
    front: Front
    variant_references: tuple["weakref.ref[VariantRecord]", ...]  # Instances keep them alive.

    def variants(self) -> list[VariantRecord]:
        """The variants that some instance still has."""
        found = [reference() for reference in self.variant_references]
        return [variant for variant in found if variant is not None]

    def all_layers(self) -> list[Layer]:
        """The function's own layers, and those of its variants."""
        layers = list(self.layers)
        for variant in self.variants():
            layers += variant.layers
        return layers


class Swap(Value):
    """A planned change of one function."""

    live: Any  # A function, which mypy would take for a method of this class.
    expected: FunctionRecord | None  # The record that the plan started from.
    record: FunctionRecord
    also: tuple[Callable[[], object], ...]  # Updates of its variants, none of which can fail.


class Slot(Protocol):
    """The place in a live object that a binding stands for. `bindings/slots.py` has the kinds."""

    container: Any
    key: Any

    def read(self) -> Any:
        """The value that is here, or `slots.ABSENT`."""

    def holds(self, value: object) -> bool:
        """Whether the slot still has this value. True also where that cannot be told."""

    def siblings(self) -> Iterable[str]:
        """The names or keys in the same container."""

    def check(self) -> None:
        """Raise `DriftError` if it is plain beforehand that nothing can be put here."""

    def write(self, value: object) -> Callable[[], None]:
        """Put a value here and return a function that takes it back, or raise `DriftError`."""


class BindingRecord(Value):
    """The changes on a name or a table's entry, since someone else last gave it a value."""

    binding: Binding
    module: Any
    slot: Slot
    stock: object
    layers: tuple[Layer, ...]
    values: tuple[object, ...]  # The value after each layer.
    # These two are filled in by `commit`.
    seen: object = None  # The last value as the slot gave it back, which may be another object.
    restore_stock: Any = None  # A function that puts the stock value back.

    @property
    def is_in_place(self) -> bool:
        """Whether the slot still has the value that we wrote."""
        return self.slot.holds(self.seen)


class Write(Value):
    """A planned change of one binding."""

    expected: list[BindingRecord]  # All records of the slot, as the plan found them.
    old: BindingRecord | None  # The record that `new` replaces. None for the first change.
    new: BindingRecord
    changes_slot: bool  # False where someone else's value stays, and only the record changes.


_functions: "weakref.WeakKeyDictionary[FunctionType, FunctionRecord]" = weakref.WeakKeyDictionary()
_bindings: list[BindingRecord] = []  # The oldest first.
_claims: list[Collection[Transform]] = []  # See `claim_names`.


def record_of(live: FunctionType) -> FunctionRecord | None:
    with LOCK:
        return _functions.get(live)


def record_and_state(live: FunctionType) -> tuple[FunctionRecord | None, FunctionState]:
    """A function's record, and its state at that same moment."""
    with LOCK:
        return _functions.get(live), state_of(live)


def installed() -> list[tuple[FunctionType, FunctionRecord]]:
    """Each function that has changes, with its record."""
    with LOCK:
        return list(_functions.items())


def binding_records(slot: Slot | None = None) -> list[BindingRecord]:
    """The records of all bindings or of one slot, the oldest first."""
    with LOCK:
        return [record for record in _bindings if slot is None or record.slot == slot]


def changes() -> list[Change]:
    """Every change that is installed, on functions, instances and bindings."""
    layers: list[Layer] = []
    for _, function_record in installed():
        layers += function_record.all_layers()
    for binding_record in binding_records():
        layers += binding_record.layers
    return [layer.change for layer in layers]


def claim_names(transforms: Collection[Transform]) -> None:
    """Reserve the names of transforms that are scheduled, though not installed yet.

    The collection is kept and not copied, so transforms that the caller adds later are reserved
    too.
    """
    _claims.append(transforms)


def claimed() -> list[Transform]:
    """The transforms that `claim_names` has made known."""
    with LOCK:
        return [transform for transforms in _claims for transform in transforms]


def commit(swaps: Sequence[Swap] = (), writes: Sequence[Write] = ()) -> bool:
    """Make every swap and write. False, with nothing changed, if another thread came first.

    A slot that refuses a write raises `DriftError`, also with nothing changed. Swaps cannot fail,
    so they come after the writes.
    """
    with LOCK:
        if not all(map(_is_swap_current, swaps)) or not all(map(_is_write_current, writes)):
            return False
        _write_all(writes)
        for swap in swaps:
            _swap(swap)
    # The rest runs other people's code, which must not happen under the lock.
    for swap in swaps:
        _clear_caches(swap.record)
    if swaps or writes:
        # The provider lets torch know, which may have compiled the old code.
        providers.shipped().after_swap()
    return True


def _is_swap_current(swap: Swap) -> bool:
    """Whether the function still has the record from which the swap was planned."""
    return _functions.get(swap.live) is swap.expected


def _is_write_current(write: Write) -> bool:
    """Whether the slot still has the records from which the write was planned."""
    # By identity, since comparing records would compare users' values.
    present = binding_records(write.new.slot)
    return list(map(id, present)) == list(map(id, write.expected))


def _write_all(writes: Sequence[Write]) -> None:
    """Carry out the writes and update `_bindings`. If one raises, the earlier ones are reversed."""
    with ExitStack() as rollback:
        records = [_write(write, rollback) for write in writes]
        rollback.pop_all()  # All have succeeded, so discard the callbacks that would reverse them.
    for write, record in zip(writes, records, strict=True):
        _bindings[:] = [other for other in _bindings if other is not write.old]
        if record is not None:
            _bindings.append(record)


def _write(write: Write, rollback: ExitStack) -> BindingRecord | None:
    """Carry out one write, and add a callback to `rollback` if the slot's value has changed.

    Returns the record to keep, with `seen` and `restore_stock` filled in, or None if no change
    remains on the slot. There are three cases, which the comments name.
    """
    old, new = write.old, write.new
    slot = new.slot
    # An undo, after someone else has given the slot a value. That value stays.
    if old is not None and not write.changes_slot:
        if not new.layers:
            return None
        return replaced(new, seen=old.seen, restore_stock=old.restore_stock)

    # An undo of the last change that gave the slot a value.
    returns_to_stock = not any(layer.step.is_made for layer in new.layers)
    if old is not None and returns_to_stock:
        old.restore_stock()
        rollback.callback(slot.write, old.values[-1])
        return None

    # The slot gets the value of the last layer.
    restore_previous = slot.write(new.values[-1])
    rollback.callback(restore_previous)
    # Only before the first write was the previous value the stock one.
    restore_stock = restore_previous if old is None else old.restore_stock
    return replaced(new, seen=slot.read(), restore_stock=restore_stock)


def _swap(swap: Swap) -> None:
    """Run a swap's callbacks, and put its function in the new state. Then update `_functions`."""
    record = swap.record
    for update in swap.also:
        update()
    old_state = swap.expected.state if swap.expected else record.stock
    change_state(swap.live, old_state, record.state)
    if record.layers or record.variant_references:
        _functions[swap.live] = record
    else:  # The function is stock again.
        _functions.pop(swap.live, None)


def _clear_caches(record: FunctionRecord) -> None:
    """Empty the decorators around a function that remember what its old code returned."""
    for reference in record.caches:
        cache = reference()
        if cache:
            cache.cache_clear()
