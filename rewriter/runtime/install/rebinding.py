"""A name or a table's entry in this process, and how its changes are put in force."""

import sys
from collections.abc import Collection, Iterator
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from rewriter.errors import DriftError, UnreadyError
from rewriter.locate import Binding, Installed, source_of
from rewriter.model import Draft, Part, Rebind, Target
from rewriter.planning.binding_subject import BindingSubject, Expression
from rewriter.planning.step import Step
from rewriter.planning.subject import Change, Layer, changes_made
from rewriter.runtime.install import evaluating, registry, slots, unwrapping
from rewriter.runtime.install.registry import Rebound, Write

_LISTED = 8
_SHARED = (bool, int, float, str, bytes, tuple, frozenset, type(None))  # Equal ones may be one.


class Rebinding(BindingSubject):
    library: Installed
    is_live = True

    def __init__(self, binding: Binding, library: Installed, can_wait: bool = False) -> None:
        super().__init__(binding, library)
        self.can_wait = can_wait
        self.module: Any = library.loaded(self.target.module)
        self.slot: slots.Slot | None = None
        self.problem: DriftError | None = None
        self.record: Rebound | None = None
        self.installed: tuple[Layer, ...] = ()
        self.peers: list[Rebound] = []
        self.is_copy = False  # Whether its value came from another target of the same part.

    def look(self, record: Rebound | None = None) -> "Rebinding":
        """Find its place, and the changes that are in force there, or else take those given."""
        try:
            self.slot = slot = record.slot if record else slots.resolve(self.module, self.target)
            self.peers = registry.rebound(slot)
            # Over a value that someone else has put there, changes start afresh.
            self.record = record or next((r for r in self.peers[::-1] if slot.holds(r.seen)), None)
            self.stock = self.record.stock if self.record else slot.read()
        except DriftError as error:
            self.problem = error
        self.layers = self.installed = self.record.layers if self.record else ()
        return self

    def take(self, draft: Draft, part: Part) -> Step:
        if origin := self._origin(part):
            self.stock, self.is_copy = origin.stock, True
        return super().take(draft, part)

    def _origin(self, part: Part) -> Rebound | None:
        """Where this same part has made the value that was then imported or inherited here."""
        slot = self.slot
        if slot is None or self.problem or self.record:
            return None
        alike = (r for r in registry.rebound() if r.seen is self.stock and r.slot != slot)
        origin = next((r for r in alike if part in (x.change.part for x in r.layers)), None)
        if origin and isinstance(slot, slots.InClass):
            is_inherited = origin.slot.holder in slot.holder.__mro__ and slot.key == origin.slot.key
            return origin if is_inherited and slot.key not in vars(slot.holder) else None
        is_name = origin and origin.stock is not slots.ABSENT and slot.holder is self.module
        return (
            origin
            if is_name and _imports(vars(self.module), self.target.module, slot.key)
            else None
        )

    def exists(self) -> bool | None:
        if self.problem:
            raise self.problem
        if self.slot is None:
            return None
        self.slot.check()
        return self.stock is not slots.ABSENT

    def lacks(self, part: Part) -> bool:
        if self.slot is None or self.problem:
            return self.slot is None and self.problem is not None
        return self.stock is slots.ABSENT and not part.defines and not self.layers

    def siblings(self) -> Collection[str]:
        return list(self.slot.siblings()) if self.slot else ()

    def defines(self, name: str) -> bool:
        return name in vars(self.module)

    def admit(self, layers: tuple[Layer, ...]) -> None:
        layers = tuple(each for each in layers if each not in self.installed)
        for change in changes_made(layers):
            for edit, expression in self.values(change.part):
                if expression:
                    self._attempt(change, partial(self._names, edit, expression))
        super().admit(layers)

    def remarks(self) -> tuple[str, ...]:
        if self.slot is None:
            return ()
        spelled, newest = (
            self.target.spelled,
            max(changes_made(self.layers), key=lambda c: c.number),
        )
        notes = []
        if isinstance(self.slot, slots.InTable) and self.slot.is_indirect:
            kind = type(self.slot.holder).__name__
            notes.append(
                f"{self.target.container} is a {kind} and no plain dict: "
                "its own code decides who sees this entry, and as what"
            )
        given = (edit.value.value for edit, _ in self.values(newest.part) if edit.value)
        if type(self.stock) in (staticmethod, classmethod, property) and FunctionType in map(
            type, given
        ):
            notes.append(f"{spelled} was a {type(self.stock).__name__}, and is now a plain method")
        if self.slot.key in getattr(self.slot.holder, "__dataclass_fields__", ()) and isinstance(
            self.slot, slots.InClass
        ):
            notes.append(f"{spelled} is a dataclass's field: new instances keep the old default")
        if names := sorted(self._keepers(newest.transform.targets)):
            more = f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
            notes.append(f"still holding the old {spelled}: {', '.join(names[:_LISTED])}{more}")
        return tuple(notes)

    def write(self, layers: tuple[Layer, ...]) -> Write:
        """What puts these layers in force. Those that have not moved keep their values."""
        assert self.slot
        kept = zip(self.installed, self.record.values if self.record else (), strict=True)
        values: list[object] = []
        for layer in layers:
            same, value = next(kept, (None, None))
            if same is not layer:
                kept = zip((), (), strict=True)
                value = self._value(layer, values[-1] if values else self.stock)
            values.append(value)
        return self.note(layers, tuple(values), is_written=True)

    def note(self, layers: tuple[Layer, ...], values: tuple[Any, ...], is_written: bool) -> Write:
        assert self.slot
        record = Rebound(self.definition, self.module, self.slot, self.stock, layers, values)
        return Write(self.peers, self.record, record, is_written)

    def _value(self, layer: Layer, old: object) -> object:
        assert self.slot
        for edit, expression in self.values(layer.change.part) if layer.step.is_made else ():
            if expression:
                old = self._attempt(layer.change, partial(self._evaluate, edit, expression, old))
            elif edit.value:
                old = edit.value.value
            if isinstance(self.slot, slots.InClass):
                old = _as_in_body(old, self.slot)
        return old

    def _names(self, edit: Rebind, expression: Expression) -> dict[str, Any]:
        bound = {name: each.value for name, each in edit.bind}
        return bound | evaluating.imported(vars(self.module), expression.imports)

    def _evaluate(self, edit: Rebind, expression: Expression, old: object) -> object:
        names = self._names(edit, expression) | ({expression.old: old} if expression.old else {})
        try:
            return evaluating.value(expression.code, vars(self.module), names)
        except Exception as error:
            said = f"`{' '.join(str(edit.code).split())}` raised {type(error).__name__}: {error}"
            raise DriftError(f"the new value of {self.target} cannot be had: {said}") from error

    def _attempt(self, change: Change, run: "partial[Any]") -> object:
        try:
            return run()
        except DriftError as error:
            if self.can_wait:
                raise UnreadyError(change.transform.name) from error
            raise

    def _keepers(self, also_changed: list[Target]) -> Iterator[str]:
        """The loaded modules' names for the old object, as `from lib import name` makes them."""
        assert self.slot
        old, key = self.record.seen if self.record else self.stock, self.slot.key
        if old is slots.ABSENT or not isinstance(self.slot.holder, ModuleType):
            return
        for name, module in list(sys.modules.items()):
            names = unwrapping.namespace_of(module)
            if type(old) in _SHARED:
                is_copy = names.get(key, slots.ABSENT) is old and _imports(names, name, key)
                found = [key] * is_copy
            else:
                is_held = id(old) in map(id, names.values())
                found = [each for each in names if names[each] is old] if is_held else []
            for other in (Target(name, str(each)) for each in found):
                is_own = module is self.slot.holder and other.qualname == key
                if not is_own and not any(each.covers(other) for each in also_changed):
                    yield str(other)


def put_in_force(planned: Rebinding, change: Change) -> bool:
    """One change, which meets all that was put in force before it. False if another came first."""
    subject = Rebinding(planned.definition, planned.library, planned.can_wait).look()
    present = [layer.change for layer in subject.layers]
    if any(other.part.edits == change.part.edits for other in present):
        return False
    layers = subject.replay([*present, change])
    if layers[-1].step.drifted:
        raise DriftError(layers[-1].step.reason)
    if subject.is_copy and subject.slot and not isinstance(subject.slot, slots.InClass):
        subject.slot.write(subject.stock)  # As if it had been imported before the change.
    return registry.commit([], [subject.write(layers)])


def displacement(record: Rebound) -> str | None:
    """Why its target no longer has the value that it was given."""
    target = record.binding.target
    try:
        slot = slots.resolve(sys.modules.get(target.module) or record.module, target)
        if slot.holds(record.seen):
            return None
        if slot.read() is slots.ABSENT and slot == record.slot:
            return f"{target} has been deleted"
    except DriftError as error:
        return str(error)
    if slot != record.slot:
        return (
            f"{target.container or target.module} has been replaced, by an assignment or a reload"
        )
    return f"{target} has been given another value since, by another patcher or by a reload"


def _as_in_body(value: Any, slot: slots.InClass) -> object:
    """Do for a value what Python does for one in a class's body."""
    from rewriter.runtime.install import inheriting

    value = inheriting.with_class(value, slot.holder, keeps_own=True)
    if set_name := getattr(type(value), "__set_name__", None):
        try:
            set_name(value, slot.holder, slot.key)
        except Exception as error:
            raise DriftError(f"{slot.target} cannot take its new value: {error}") from error
    return value


def _imports(namespace: dict[str, Any], module: str, name: str) -> bool:
    source = source_of(namespace, module)
    try:
        return source is None or name in source.outline.imported or source.outline.binds_any
    except DriftError:
        return True
