"""A name or a table's entry in this process, as a subject to plan for and to write."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from rewriter.errors import DriftError, UnreadyError
from rewriter.locate import Binding, Installed
from rewriter.model import Draft, Part, Rebind
from rewriter.planning.binding_subject import BindingSubject, Expression
from rewriter.planning.step import Step
from rewriter.planning.subject import Change, Layer, changes_made
from rewriter.runtime.install import evaluation, registry, transaction
from rewriter.runtime.install.bindings import importers, slots
from rewriter.runtime.install.registry import BindingRecord, Slot, Write
from rewriter.wording import listed

_MOST_NAMES_SHOWN = 8


class LiveBinding(BindingSubject):
    """A binding together with its slot: the attribute or table entry of a live object.

    `slot` is None until `find_slot` or `resume` is called, and stays None if `find_slot` cannot
    find the container. `problem` is the error that `find_slot` met, if any.
    """

    library: Installed
    is_live = True

    def __init__(self, binding: Binding, library: Installed, can_wait: bool = False) -> None:
        """`can_wait` says that an import is under way, after which the scheduler can try again.

        Then a failing `code=` or `imports=` raises `UnreadyError` in place of `DriftError`.
        """
        super().__init__(binding, library)
        self.can_wait = can_wait
        self.module: Any = library.loaded(self.target.module)
        self.slot: Slot | None = None
        self.problem: DriftError | None = None
        self.stock: object = slots.ABSENT
        self.record: BindingRecord | None = None  # None unless the slot has a value of ours.
        # All records of the slot, also those whose values someone else has overwritten since.
        self.slot_records: list[BindingRecord] = []
        self.installed: tuple[Layer, ...] = ()
        # Whether the slot has inherited or imported a value that the same part gave to another
        # target. `apply` sets it.
        self.has_borrowed_value = False

    def find_slot(self) -> None:
        """Set `slot`, and load the changes that are in force there.

        A `DriftError` is not raised but kept in `problem`, for `exists` to raise.
        """
        try:
            slot = self.slot = slots.resolve(self.module, self.target)
            transaction.at_one_moment(partial(self._load_slot, slot))
        except DriftError as error:
            self.problem = error

    def _load_slot(self, slot: Slot) -> None:
        """Load the slot's records, and the changes of the newest whose value is still there."""
        self.slot_records = registry.binding_records(slot)
        for record in reversed(self.slot_records):
            if record.is_in_place:
                self._load_record(record)
                return
        # No value of ours is in the slot, so whatever is there counts as stock. The other fields
        # are reset, since `at_one_moment` may call this twice.
        self.stock = slot.read()
        self.record = None
        self.layers = self.installed = ()

    def is_current(self) -> bool:
        """Whether the slot, if one was found, still has the records that were loaded."""
        return self.slot is None or registry.has_records(self.slot, self.slot_records)

    def resume(self, record: BindingRecord) -> None:
        """Load a record's slot and changes, even if someone else has overwritten the slot since."""
        self.slot = record.slot
        self.slot_records = registry.binding_records(record.slot)
        self._load_record(record)

    def _load_record(self, record: BindingRecord) -> None:
        self.record = record
        self.stock = record.stock
        self.layers = self.installed = record.layers

    def apply(self, draft: Draft, part: Part) -> Step:
        """Apply a part to the draft, after correcting `stock` if the slot's value is borrowed.

        Say a glob doubles `LIMIT` in modules `a` and `b`, and `b` has `from a import LIMIT`. If `b`
        is imported after `a` was changed, it *borrows* the doubled value from `a`, the *lender*.
        Doubling that again would be wrong, so `b` starts from the stock value of `a`.
        """
        lender = self._lender_of_value(part)
        if lender is not None:
            self.stock = lender.stock
            self.has_borrowed_value = True
        return super().apply(draft, part)

    def _lender_of_value(self, part: Part) -> BindingRecord | None:
        """The record of the slot from which this slot has got a value that `part` made, or None.

        A glob may select a name both where it is defined and where it is imported or inherited.
        Both slots have to start from the stock value, or the part would be applied twice.
        """
        slot = self.slot
        if slot is None or self.problem is not None or self.record is not None:
            return None  # There is no value to look at, or we have written it to this very slot.
        for record in registry.binding_records():
            is_same_value_elsewhere = record.seen is self.stock and record.slot != slot
            if is_same_value_elsewhere and _has_part(record, part):
                return record if self._borrows_from(record, slot) else None
        return None

    def _borrows_from(self, lender: BindingRecord, slot: Slot) -> bool:
        """Whether `slot` may have inherited or imported its value from the slot of `lender`.

        Both hold the same object, but that can be chance: any two names may be bound to `2`.
        """
        if isinstance(slot, slots.ClassAttribute):
            cls = slot.container
            is_in_base = lender.slot.container in cls.__mro__ and slot.key == lender.slot.key
            return is_in_base and slot.key not in vars(cls)
        if lender.stock is slots.ABSENT:
            return False  # `define` added the lender's name, so no import in the library names it.
        if slot.container is not self.module:
            return False  # An import binds only a module's globals.
        return importers.may_import(vars(self.module), self.target.module, slot.key)

    def exists(self) -> bool | None:
        """Whether the slot had a value before our changes. Raises `DriftError` if it is unusable.

        None means that nobody can tell yet: the plan replaces the container, so no slot was looked
        for.
        """
        if self.problem is not None:
            raise self.problem
        if self.slot is None:
            return None
        self.slot.check()
        return self.stock is not slots.ABSENT

    def lacks(self, part: Part) -> bool:
        """Whether the live objects lack this name, which a glob has selected from source.

        The planner then leaves the name out. A name that `part` is to `define` need not exist, but
        its container must.
        """
        if self.problem is not None:
            return self.slot is None  # No slot was found if the container is missing.
        if self.slot is None:
            return False  # The plan replaces the container, and the new one may have the name.
        return self.stock is slots.ABSENT and not part.defines and not self.layers

    def siblings(self) -> Collection[str]:
        return list(self.slot.siblings()) if self.slot else ()

    def defines(self, name: str) -> bool:
        return name in vars(self.module)

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raise `DriftError` if a new layer's `code=` has a failing import or an undefined name."""
        new_layers = tuple(layer for layer in layers if layer not in self.installed)
        for change in changes_made(new_layers):
            for edit, expression in self.edits_and_expressions(change.part):
                if expression is not None:
                    with self._drift_as_retry(change):
                        self._given_objects(edit, expression)  # Raises if an import fails.
        super().admit(new_layers)

    def remarks(self) -> tuple[str, ...]:
        """Notes on the ways in which the newest value may not act as the user expects."""
        slot = self.slot
        if slot is None:
            return ()
        name = self.target.spelled
        newest = max(changes_made(self.layers), key=lambda change: change.number)
        notes = []
        if isinstance(slot, slots.TableEntry) and slot.has_own_code:
            notes.append(
                f"{self.target.container} is a {type(slot.container).__name__} and no plain dict: "
                "its own code decides who sees this entry, and as what"
            )
        was_descriptor = type(self.stock) in (staticmethod, classmethod, property)
        if was_descriptor and self._gives_plain_function(newest.part):
            notes.append(f"{name} was a {type(self.stock).__name__}, and is now a plain method")
        if _is_dataclass_field(slot):
            notes.append(f"{name} is a dataclass's field: new instances keep the old default")
        left_behind = self._names_left_behind(slot, newest)
        if left_behind:
            notes.append(f"still holding the old {name}: {listed(left_behind, _MOST_NAMES_SHOWN)}")
        return tuple(notes)

    def _gives_plain_function(self, part: Part) -> bool:
        """Whether an edit of the part was given a plain function as the new value."""
        return any(
            edit.value is not None and type(edit.value.value) is FunctionType
            for edit, _ in self.edits_and_expressions(part)
        )

    def _names_left_behind(self, slot: Slot, change: Change) -> list[str]:
        """The module globals that will keep the slot's old value, as after `from lib import name`.

        Names that the change's transform targets too are left out.
        """
        old = self.record.seen if self.record else self.stock
        if old is slots.ABSENT or not isinstance(slot.container, ModuleType):
            return []
        targets = change.transform.targets
        return sorted(
            str(name)
            for name in importers.other_names_of(old, slot)
            if not any(target.covers(name) for target in targets)
        )

    def write(self, layers: tuple[Layer, ...]) -> Write:
        """Compute each layer's value, and return the `Write` that `registry.commit` will carry out.

        Leading layers that are installed already keep their values, so their `code=` is not run
        again.
        """
        values = self._unchanged_values(layers)
        for layer in layers[len(values) :]:
            previous = values[-1] if values else self.stock
            values.append(self._value_after(layer, previous))
        return self._make_write(layers, values, changes_slot=True)

    def write_record_only(self, layers: list[Layer], values: list[object]) -> Write:
        """A `Write` that records these layers, and leaves someone else's value in the slot."""
        return self._make_write(tuple(layers), values, changes_slot=False)

    def _make_write(
        self, layers: tuple[Layer, ...], values: list[object], changes_slot: bool
    ) -> Write:
        """The `Write` from the present record to one with these layers, and a value for each layer.

        With `changes_slot`, committing it also gives the slot the last value.
        """
        assert self.slot is not None
        record = BindingRecord(
            binding=self.definition,
            module=self.module,
            slot=self.slot,
            stock=self.stock,
            layers=layers,
            values=tuple(values),
        )
        # If the slot has imported a changed value, `commit` must first give it the stock one, for
        # undoing to return to. If it has inherited one, undoing just deletes its own attribute.
        is_imported = self.has_borrowed_value and not isinstance(self.slot, slots.ClassAttribute)
        return Write(
            expected=self.slot_records,
            old=self.record,
            new=record,
            changes_slot=changes_slot,
            has_imported_value=is_imported,
        )

    def _unchanged_values(self, layers: tuple[Layer, ...]) -> list[object]:
        """The recorded values of those leading `layers` that are installed already.

        With A, B and C installed, and `layers` being A and C, only the value after A is given: C
        was computed from the value after B.
        """
        if self.record is None:
            return []
        values = []
        for new, old, value in zip(layers, self.record.layers, self.record.values, strict=False):
            if new is not old:
                break
            values.append(value)
        return values

    def _value_after(self, layer: Layer, previous: object) -> object:
        """The binding's value after a layer's edits, given the value before them.

        Each edit has either a `code=`, which is run here, or a ready object.
        """
        if not layer.step.is_made:
            return previous
        value = previous
        for edit, expression in self.edits_and_expressions(layer.change.part):
            if expression is not None:
                with self._drift_as_retry(layer.change):
                    value = self._evaluate(edit, expression, old=value)
            elif edit.value is not None:
                value = edit.value.value  # The user's object, out of its `Live`.
            if isinstance(self.slot, slots.ClassAttribute):
                value = _adapt_to_class(value, self.slot)
        return value

    def _given_objects(self, edit: Rebind, expression: Expression) -> dict[str, Any]:
        """Run an edit's `imports=`, and return their objects and those of `bind=`, by name."""
        bound = {name: live.value for name, live in edit.bind}
        return bound | evaluation.run_imports(vars(self.module), expression.imports)

    def _evaluate(self, edit: Rebind, expression: Expression, old: object) -> object:
        """Run an edit's `code=`, in which `$MATCH` is the old value."""
        names = self._given_objects(edit, expression)
        if expression.old is not None:  # The name that stands for `$MATCH` in the code.
            names[expression.old] = old
        try:
            return evaluation.evaluate(expression.code, vars(self.module), names)
        except Exception as error:
            code = " ".join(str(edit.code).split())
            raise DriftError(
                f"the new value of {self.target} cannot be had: "
                f"`{code}` raised {type(error).__name__}: {error}"
            ) from error

    @contextmanager
    def _drift_as_retry(self, change: Change) -> Iterator[None]:
        """If `can_wait` is set, turn a `DriftError` from the block into an `UnreadyError`.

        A half-imported module may be the cause. So the scheduler catches `UnreadyError`, and tries
        the transform again when the import has returned.
        """
        try:
            yield
        except DriftError as error:
            if self.can_wait:
                raise UnreadyError(change.transform.name) from error
            raise


def put_in_force(planned: LiveBinding, change: Change) -> bool:
    """Commit one change on top of the slot's present changes. False if another thread came first.

    `planned` is the plan's subject for the binding. Its slot is looked up again, since an earlier
    change of the plan may have replaced the container. Raises `DriftError` if the change no longer
    fits, its `code=` fails, or the slot refuses the value.
    """
    subject = LiveBinding(planned.definition, planned.library, planned.can_wait)
    subject.find_slot()
    present = [layer.change for layer in subject.layers]
    if any(other.part.edits == change.part.edits for other in present):
        return False  # Another thread has installed the same edits since the plan was made.
    layers = subject.replay([*present, change])
    if layers[-1].step.drifted:
        raise DriftError(layers[-1].step.reason)
    return registry.commit(writes=[subject.write(layers)])


def why_displaced(record: BindingRecord) -> str | None:
    """Why a binding no longer has the value that we gave it, or None if it still has that value."""
    target = record.binding.target
    module = sys.modules.get(target.module) or record.module
    try:
        # The name is looked up anew, since it may lead to another container by now.
        slot = slots.resolve(module, target)
        if slot.holds(record.seen):
            return None
        is_absent = slot.read() is slots.ABSENT
    except DriftError as error:
        return str(error)
    if slot != record.slot:
        container = target.container or target.module
        return f"{container} has been replaced, by an assignment or a reload"
    if is_absent:
        return f"{target} has been deleted"
    return f"{target} has been given another value since, by another patcher or by a reload"


def _has_part(record: BindingRecord, part: Part) -> bool:
    return any(layer.change.part == part for layer in record.layers)


def _is_dataclass_field(slot: Slot) -> bool:
    if not isinstance(slot, slots.ClassAttribute):
        return False
    return slot.key in getattr(slot.container, "__dataclass_fields__", ())


def _adapt_to_class(value: Any, slot: slots.ClassAttribute) -> object:
    """Treat a value as if it had been written in the body of the slot's class, and return it.

    A function that calls `super()` is replaced by a copy in which that works. If the value has a
    `__set_name__`, that is called.
    """
    from rewriter.runtime.install import class_cell

    value = class_cell.with_class(value, slot.container, keeps_own=True)
    set_name = getattr(type(value), "__set_name__", None)
    if set_name:
        try:
            set_name(value, slot.container, slot.key)
        except Exception as error:
            raise DriftError(f"{slot.target} cannot take its new value: {error}") from error
    return value
