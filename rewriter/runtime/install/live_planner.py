"""Planning for the objects that run in this process.

What only bindings need is imported where it is used, for the sake of a warm start.
"""

import importlib
import inspect
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Binding, Definition, Function, Installed
from rewriter.model import Part, Target, Transform, Value
from rewriter.planning.planner import Planner
from rewriter.planning.subject import Change, Subject, changes_made
from rewriter.runtime.install import decorators, registry, transaction
from rewriter.runtime.install.functions import source_lookup
from rewriter.runtime.install.functions.live_function import LiveFunction

_MOST_HEIRS_SHOWN = 3

# For each transform, its parts with the target that the caller has chosen in place of their own.
AimedParts = dict[Transform, tuple[Part, ...]]


class PassedFunction(Value):
    """A function that the caller passed as an object, and so need not be looked up by name."""

    target: Target
    live: Any  # A function, which mypy would take for a method of this class.
    passed: object  # What the caller passed, such as a bound method or a decorator around it.


class LivePlanner(Planner):
    """A planner whose subjects are live objects. It imports the targets' modules if need be."""

    library: Installed
    # Whether new code that fails may be tried again later. The scheduler sets it during an import.
    can_wait = False

    def __init__(
        self, passed_function: PassedFunction | None = None, aimed: AimedParts | None = None
    ) -> None:
        super().__init__(Installed())
        self.passed_function = passed_function
        self.aimed = aimed or {}

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        return self.aimed.get(transform, transform.parts)

    def find(self, target: Target, part: Part) -> list[Subject]:
        """The subjects that a target selects: one for each name, even if it has several `def`s.

        Raises `DriftError` if the target selects nothing.
        """
        passed = self.passed_function
        if passed is not None and passed.target == target and not part.rebinds:
            return [self._passed_subject(passed)]

        by_name: dict[Target, list[Definition]] = {}
        for definition in self.candidates(target, part):
            by_name.setdefault(definition.target, []).append(definition)
        found = [self.subject_among(definitions) for definitions in by_name.values()]
        subjects = [subject for subject in found if subject is not None]

        if subjects and part.rebinds and target.is_glob:
            # The glob was matched against source. Drop the names that the live objects lack.
            subjects = [subject for subject in subjects if not subject.lacks(part)]
            if not subjects:
                raise DriftError(f"nothing fits {target}")
        return subjects

    def subject_among(self, definitions: list[Definition]) -> Subject | None:
        """Import the module of these definitions of one name, and return the subject for what ran.

        If the import fails, the subject is a `NotRunning` with the reason. Only the override in
        `ScheduledPlanner` returns None, which leaves the name out of the plan.
        """
        first = definitions[0]
        if not isinstance(first, Function | Binding):
            return self.subject(first)  # Its module does not parse, so only source can be judged.
        name = first.source.module
        try:
            # `unlisted` has the modules that were run without being put in `sys.modules`.
            module = self.library.unlisted.get(name) or importlib.import_module(name)
        except RewriteError:
            raise  # From a scheduled transform that this import has set off.
        except (Exception, SystemExit) as error:
            reason = f"{name} cannot be imported: {type(error).__name__}: {error}"
            return source_lookup.NotRunning(first, DriftError(reason))
        if isinstance(first, Binding):
            return self._binding_subject(first)
        functions = [definition for definition in definitions if isinstance(definition, Function)]
        namespace = transaction.at_one_moment(lambda: _namespace_with_stock_classes(module))
        return self._stage_once(source_lookup.running_subject(namespace, functions))

    def standing(self, rebinding: bool) -> Iterator[tuple[Target, Change]]:
        """The staged and installed changes that a new one could conflict with, and their targets.

        They are the changes to bindings if `rebinding`, and else those to functions.
        """
        yield from super().standing(rebinding)
        if rebinding:
            yield from _assignments_in_force()
            return
        from rewriter.runtime.install.hidden_methods import edited_functions

        for function in edited_functions(self.staged.values()):
            for change in function.changes:
                yield function.target, change

    def check_conflicts(self, subject: Subject, change: Change) -> None:
        """Raise `DriftError` if `change`, the new change on `subject`, conflicts with another.

        Live objects show one conflict more than source does. If an installed `assign` has replaced
        `Model` by a class that never calls `Model.forward`, an edit of that method would not run.
        """
        super().check_conflicts(subject, change)
        if not isinstance(subject, LiveFunction):
            return
        for assigned, assignment in _assignments_in_force():
            from rewriter.runtime.install import hidden_methods

            edited = hidden_methods.EditedFunction(
                subject.live, subject.definition.target, [change]
            )
            hidden_methods.check(assigned, assignment, [edited])

    def _passed_subject(self, passed_function: PassedFunction) -> Subject:
        """Stage and return the subject for the function that the caller passed as an object."""
        definition = source_lookup.definition_of(passed_function.live)
        subject = LiveFunction(passed_function.live, definition, reached_by=passed_function.passed)
        subject.sharing_notes = _sharing_notes(
            passed_function.live, subject.definition.qualname, passed_function.passed
        )
        return self._stage_once(subject)

    def _binding_subject(self, binding: Binding) -> Subject:
        """Stage and return the subject for a binding. Names that lead to one slot share it."""
        from rewriter.runtime.install.bindings.live_binding import LiveBinding

        subject = LiveBinding(binding, self.library, self.can_wait)
        is_container_replaced = self.is_obscured(binding.target)  # By this same plan.
        if not is_container_replaced:  # Otherwise the slot does not exist yet.
            subject.find_slot()
        return self.staged.setdefault(subject.slot or binding.target, subject)

    def _stage_once(self, subject: Subject) -> Subject:
        """Add a subject to `staged`, unless its function has one there. Returns the staged one."""
        key = subject.live if isinstance(subject, LiveFunction) else subject
        return self.staged.setdefault(key, subject)


def _assignments_in_force() -> Iterator[tuple[Target, Change]]:
    """Each change on a binding that still has the value which we gave it, with its target."""
    records = transaction.at_one_moment(_records_in_place)
    for record in records:
        for change in changes_made(record.layers):
            yield record.binding.target, change


def _records_in_place() -> list[registry.BindingRecord]:
    return [record for record in registry.binding_records() if record.is_in_place]


def _namespace_with_stock_classes(module: ModuleType) -> dict[str, object]:
    """A copy of a module's namespace, as if `assign` had replaced none of its classes.

    A target such as `module:Class.method` names a `def` in the source, even after `Class` has been
    given another value.
    """
    stock_classes = {}
    for record in registry.binding_records():
        is_class_here = record.slot.container is module and isinstance(record.stock, type)
        if is_class_here and record.is_in_place:
            stock_classes[record.slot.key] = record.stock
    return vars(module) | stock_classes


def _sharing_notes(live: FunctionType, qualname: str, passed: object) -> tuple[str, ...]:
    """Notes that a change to the method `live` also reaches other instances and subclasses.

    `passed` is what the caller gave to `rewrite`, such as `model.forward`.
    """
    notes = []
    if callable(passed):  # Hooks put a wrapper of the bound method on the instance.
        passed = inspect.unwrap(passed, stop=inspect.ismethod)
    if isinstance(passed, MethodType) and not isinstance(passed.__self__, type):
        notes.append(f"a bound method was given, and {qualname} changes for all instances")

    heirs = _heirs(live, qualname)
    if heirs:
        from rewriter.wording import listed

        shown = listed(heirs, _MOST_HEIRS_SHOWN)
        notes.append(f"{qualname} changes for all classes that inherit it: {shown}")
    return tuple(notes)


def _heirs(live: FunctionType, qualname: str) -> list[str]:
    """The names of the direct subclasses of a method's owner that do not override it."""
    class_name, _, name = qualname.rpartition(".")
    owner = decorators.value_named(live.__globals__, class_name)
    if not isinstance(owner, type):
        return []
    subclasses: list[type] = type.__subclasses__(owner)
    return sorted(subclass.__qualname__ for subclass in subclasses if name not in vars(subclass))
