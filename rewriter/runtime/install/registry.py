"""What is in force in this process, and `commit`, which swaps code and values and records that.

Planning imports modules, so it runs outside the lock. It ends in `Swap`s for functions and `Write`s
for bindings, each of which says what it expects to find here. If another thread came first,
`commit` changes nothing, and its caller plans again.
"""

import re
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import Any, Protocol

from rewriter.loading import providers
from rewriter.locate import Binding, Function
from rewriter.model import Target, Transform, Value, replaced
from rewriter.planning.subject import Change, Layer
from rewriter.runtime.install import transaction
from rewriter.runtime.install.function_state import FunctionState, change_state, state_of


class VariantRecord:
    """One instance's own version of a method, which lies in that instance's `__dict__`.

    It is updated in place when the class's method changes, since copies of the instance share it.
    """

    target: Target
    layers: tuple[Layer, ...] = ()  # The instance's own, which lie on those of the class.
    function: Any  # A function, which mypy would take for a method of this class.
    instance_class: type | None = None  # None after unpickling, which does not show the instance.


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
    also: tuple[Callable[[], object], ...]  # Updates of its variants, which use the journal.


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

    def restorer(self) -> Callable[[], None]:
        """A function that makes the slot as it is now. It is safe to call at any time."""

    def write(self, value: object) -> None:
        """Put a value here, or raise `DriftError`."""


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
    # Whether the slot has imported its value from one that the same part has changed. What undoing
    # has to put back is then `new.stock`, and not the value that is found there.
    has_imported_value: bool


_functions: "weakref.WeakKeyDictionary[FunctionType, FunctionRecord]" = weakref.WeakKeyDictionary()
_bindings: list[BindingRecord] = []  # The oldest first.
_claims: list[Collection[Transform]] = []  # See `claim_names`.
_provisional: set[Change] = set()  # See `set_provisional`.


@transaction.atomic
def record_of(live: FunctionType) -> FunctionRecord | None:
    return _functions.get(live)


@transaction.atomic
def record_and_state(live: FunctionType) -> tuple[FunctionRecord | None, FunctionState]:
    """A function's record, and its state at that same moment."""
    return _functions.get(live), state_of(live)


@transaction.atomic
def installed() -> list[tuple[FunctionType, FunctionRecord]]:
    """Each function that has changes, with its record."""
    return list(_functions.items())


@transaction.atomic
def binding_records(slot: Slot | None = None) -> list[BindingRecord]:
    """The records of all bindings or of one slot, the oldest first."""
    return [record for record in _bindings if slot is None or record.slot == slot]


def has_records(slot: Slot, expected: list[BindingRecord]) -> bool:
    """Whether a slot still has exactly these records."""
    # By identity, since comparing records would compare users' values.
    return list(map(id, binding_records(slot))) == list(map(id, expected))


@transaction.atomic
def changes() -> list[Change]:
    """Every change that is installed on functions, instances and bindings, and not provisional."""
    layers: list[Layer] = []
    for _, function_record in installed():
        layers += function_record.all_layers()
    for binding_record in binding_records():
        layers += binding_record.layers
    return [layer.change for layer in layers if not is_provisional(layer.change)]


@transaction.atomic
def set_provisional(changes: Collection[Change], is_provisional: bool) -> None:
    """Mark changes as belonging to an installation that is not finished, or remove that mark.

    `status()` and `restore` pass marked changes over, so that nobody sees half of a transform.
    """
    mark = partial(_provisional.update, changes)
    unmark = partial(_provisional.difference_update, changes)
    if is_provisional:
        transaction.on_failure(unmark)
        mark()
    else:
        transaction.on_failure(mark)
        unmark()


@transaction.atomic
def is_provisional(change: Change) -> bool:
    return change in _provisional


def claim_names(transforms: Collection[Transform]) -> None:
    """Reserve the names of transforms that are scheduled, though not installed yet.

    The collection is kept and not copied, so transforms that the caller adds later are reserved
    too.
    """
    _claims.append(transforms)


@transaction.atomic
def claimed() -> list[Transform]:
    """The transforms that `claim_names` has made known."""
    return [transform for transforms in _claims for transform in transforms]


def commit(
    swaps: Sequence[Swap] = (),
    writes: Sequence[Write] = (),
    also: Callable[[], object] | None = None,
) -> bool:
    """Put planned changes of functions (`swaps`) and of bindings (`writes`) in force.

    Returns False, with nothing changed, if another thread has changed one of their records since
    the planning. `also` is the caller's own bookkeeping, and is called first in the same
    transaction. If anything raises, be it a slot or an interrupt, all of it is made or none.
    """
    is_refused = False

    def make_all() -> bool:
        nonlocal is_refused
        is_refused = not _make_if_current(swaps, writes, also)
        return not is_refused

    # This runs after an error too: another thread may have called the new code before that was
    # taken out again. Only a refused commit is sure to have touched nothing.
    def clean_up() -> None:
        if (swaps or writes) and not is_refused:
            _forget_old_code(swaps)

    return transaction.run_with_clean_up(make_all, clean_up)


def _forget_old_code(swaps: Sequence[Swap]) -> None:
    """Drop what others have kept of the code that ran so far: cached results and compiled graphs.

    This runs other people's code, so it must not be called under the lock.
    """
    for swap in swaps:
        _clear_caches(swap.record)
    providers.shipped().after_swap()  # The provider tells torch.


@transaction.atomic
def _make_if_current(
    swaps: Sequence[Swap], writes: Sequence[Write], also: Callable[[], object] | None
) -> bool:
    """The part of `commit` that runs under the lock, with the same arguments and result."""
    if not all(map(_is_swap_current, swaps)) or not all(map(_is_write_current, writes)):
        return False
    if also is not None:
        also()
    # Only an undo has both. Its functions go first, since they may read a name that it deletes.
    for swap in swaps:
        _swap(swap)
    for write in writes:
        _replace_record(write.old, _write(write))
    return True


def _is_swap_current(swap: Swap) -> bool:
    """Whether the function still has the record from which the swap was planned."""
    return _functions.get(swap.live) is swap.expected


def _is_write_current(write: Write) -> bool:
    """Whether the slot still has the records from which the write was planned."""
    # An undo reads `old` first and `expected` later. Another thread may remove `old` in between.
    if write.old is not None and not any(record is write.old for record in write.expected):
        return False
    return has_records(write.new.slot, write.expected)


def _replace_record(old: BindingRecord | None, new: BindingRecord | None) -> None:
    """Take `old` out of `_bindings`, and append `new`. Either may be None, for no record."""
    before = list(_bindings)
    after = [record for record in before if record is not old]
    if new is not None:
        after.append(new)
    transaction.on_failure(partial(_set_bindings, before))
    _set_bindings(after)


def _set_bindings(records: list[BindingRecord]) -> None:
    _bindings[:] = records


def _write(write: Write) -> BindingRecord | None:
    """Carry out one write. Returns the slot's new record, or None if no change remains on it."""
    old, new = write.old, write.new
    if old is not None and not write.changes_slot:
        return _leave_foreign_value(old, new)

    transaction.on_failure(new.slot.restorer())
    has_made_change = any(layer.step.is_made for layer in new.layers)
    if old is not None and not has_made_change:  # An undo of the last change that gave a value.
        old.restore_stock()
        return None
    return _store_newest_value(write)


def _leave_foreign_value(old: BindingRecord, new: BindingRecord) -> BindingRecord | None:
    """The record to keep after an undo that leaves someone else's value in the slot.

    It is `new`, with what `commit` once noted in `old`. It is None if `new` has no changes left.
    """
    if not new.layers:
        return None
    return replaced(new, seen=old.seen, restore_stock=old.restore_stock)


def _store_newest_value(write: Write) -> BindingRecord:
    """Give a slot the value of its last layer. Returns the record, which can put stock back."""
    record = write.new
    slot = record.slot
    if write.has_imported_value:
        # The slot got a changed value by `from lib import name`. Undoing must not bring that back.
        slot.write(record.stock)
    # Only before the first write does the slot have the stock value, for `restorer` to note.
    restore_stock = slot.restorer() if write.old is None else write.old.restore_stock
    slot.write(record.values[-1])
    return replaced(record, seen=slot.read(), restore_stock=restore_stock)


def _swap(swap: Swap) -> None:
    """Carry out one swap: update the function's variants, the function itself, and its record."""
    for update_variants in swap.also:
        update_variants()

    function, record = swap.live, swap.record
    before = swap.expected.state if swap.expected else record.stock
    after = record.state
    transaction.on_failure(partial(change_state, function, old=after, new=before))
    change_state(function, old=before, new=after)

    transaction.keep_entry(_functions, function)
    if record.layers or record.variant_references:
        _functions[function] = record
    else:  # The function is stock again.
        _functions.pop(function, None)


def _clear_caches(record: FunctionRecord) -> None:
    """Empty the decorators around a function that remember what its old code returned."""
    for reference in record.caches:
        cache = reference()
        if cache:
            cache.cache_clear()
