"""Planning, unpickling and removing variants: what one instance runs in place of a method.

A variant lies in the instance's `__dict__` and is bound to nothing, so it goes with every kind of
copy. The class's function looks for it at each call, so wrappers around that function still run.

Pickles name `Variant` and this module, so both keep their names.
"""

from functools import partial
from types import FunctionType
from typing import Self

from rewriter.errors import DriftError
from rewriter.locate import Definition, Function, find_functions
from rewriter.model import Part, Target, Transform, replaced
from rewriter.planning.subject import Subject
from rewriter.runtime.install import installer, registry, transaction, undo
from rewriter.runtime.install.functions import source_lookup
from rewriter.runtime.install.functions.live_function import LiveFunction
from rewriter.runtime.install.instances import eligibility
from rewriter.runtime.install.instances.eligibility import BoundMethod
from rewriter.runtime.install.instances.instance_method import InstanceMethod
from rewriter.runtime.install.live_planner import AimedParts, LivePlanner


class _CopyableVariant(registry.VariantRecord):
    """How a `Variant` is copied and pickled. Copies share it, and a pickle holds its transforms."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        changes = [layer.change for layer in self.layers]
        # Layers hold compiled code for one release, so each is saved as a transform of one part.
        transforms = [replaced(change.transform, parts=(change.part,)) for change in changes]
        # They are pickled as state, not as arguments: an edit may refer back to the instance, and
        # pickle can only restore such a cycle through state.
        return Variant, (), (self.target, transforms)

    def __setstate__(self, state: tuple[Target, list[Transform]]) -> None:
        """Make the edits anew in the loading process, and raise if they do not fit its library."""
        assert isinstance(self, Variant)
        target, transforms = state
        method = _running_method(target)
        installer.install(transforms, partial(_UnpicklingPlanner, method.live, self))
        # Installing fills in this variant's fields, unless no edit is needed on this release.
        is_filled = hasattr(self, "function")
        if not is_filled:
            _fill_without_edits(self, method)


def _fill_without_edits(variant: registry.VariantRecord, method: LiveFunction) -> None:
    """Have an unpickled variant run a copy of the class's method, since its instance calls it."""
    while True:  # Until no other thread comes first.
        subject = InstanceMethod(method.live, method.definition, {}, variant, is_unpickled=True)
        if registry.commit([subject.swap()]):
            return


class Variant(_CopyableVariant):
    """A variant as instances hold it.

    It must define no methods itself. TorchScript sees an attribute only if it can compile the
    methods of its class, and it has to see this one to meet the tripwire: see `tripwire.py`.
    """


def _running_method(target: Target) -> LiveFunction:
    """Import the module of the method that a pickle names, and return its subject, or raise."""
    planner = LivePlanner()
    definitions: list[Definition] = [*find_functions(planner.library, target)]
    if definitions:
        subject = planner.subject_among(definitions)
        if isinstance(subject, LiveFunction):
            return subject
    raise DriftError(f"the pickled object has changes on {target}, which is not running here")


class InstancePlanner(LivePlanner):
    """Plans every part for the method of one instance."""

    def __init__(self, method: BoundMethod, aimed: AimedParts) -> None:
        super().__init__(aimed=aimed)
        self.method = method

    def find(self, target: Target, part: Part) -> list[Subject]:
        """Stage and return the instance's method. `check_parts` has refused parts for others."""
        live = self.method.live
        subject = _subject_for(self.method, source_lookup.definition_of(live))
        subject.class_notes = eligibility.notes_on_class(type(self.method.instance))
        return [self.staged.setdefault(live, subject)]


def _subject_for(method: BoundMethod, function: Function) -> InstanceMethod:
    """The subject for an instance's method, whose `def` is `function`."""
    blank = Variant()
    blank.instance_class = type(method.instance)
    return InstanceMethod(method.live, function, vars(method.instance), blank)


class _UnpicklingPlanner(LivePlanner):
    """Plans every part for a variant that is being unpickled, and whose instance is not at hand."""

    def __init__(self, live: FunctionType, variant: Variant) -> None:
        super().__init__()
        self.live = live
        self.variant = variant

    def find(self, target: Target, part: Part) -> list[Subject]:
        """Stage and return the variant's method, on which all pickled parts were made."""
        definition = source_lookup.definition_of(self.live)
        # The empty dict stands in for the instance's `__dict__`, which pickle fills by itself.
        subject = InstanceMethod(self.live, definition, {}, self.variant, is_unpickled=True)
        return [self.staged.setdefault(self.live, subject)]


def remove(passed: object, units: set[object] | None = None) -> None:
    """Remove an object's own changes from its method `passed`. Copies of the object keep theirs.

    `units` are the `Change.unit` tokens of the changes to remove. None means all of them.
    """
    method = eligibility.bound_method(passed)
    # Two commits: only after the first does it show whether a copy still has the variant.
    transaction.run_with_clean_up(
        work=partial(_remove_from_instance, method, units),
        clean_up=partial(_stop_dispatching_if_unused, method.live),
    )


def _remove_from_instance(method: BoundMethod, units: set[object] | None) -> None:
    """Remove these units, or all if None, from an instance's variant of a method."""
    while True:  # Until no other thread comes first.
        record = registry.record_of(method.live)
        if record is None:
            return
        subject = _subject_for(method, record.function)
        if not subject.has_variant:
            return
        all_units = {layer.change.unit for layer in subject.layers}
        swap = undo.swap_without(subject, all_units if units is None else units)
        if registry.commit([swap]):
            return


def _stop_dispatching_if_unused(live: FunctionType) -> None:
    """If a method has no variants left, remove the trampoline that looks for them."""
    while True:  # Until no other thread comes first.
        record = registry.record_of(live)
        if record is None or not record.variant_references:
            return  # The method has no such trampoline.
        if record.variants():
            return  # Some instance still has a variant.
        # A swap drops the references to dead variants, and with them the trampoline.
        if registry.commit([LiveFunction(live, record.function).swap()]):
            return
