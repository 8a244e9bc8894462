"""A function that runs in this process, as a subject to plan for."""

import inspect
import os
import sys
import weakref
from collections.abc import Callable, Collection, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from rewriter.errors import DriftError, ForeignError
from rewriter.loading import providers
from rewriter.locate import Function, Source, runs_alike
from rewriter.model import Live, Override
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.subject import Layer, last_build
from rewriter.runtime.install import decorators, registry, transaction
from rewriter.runtime.install.function_state import FunctionState
from rewriter.runtime.install.functions import assembly, placement
from rewriter.runtime.install.registry import Front, FunctionRecord, Swap, VariantRecord


class LiveFunction(FunctionSubject):
    """A function object together with the `def` that it was compiled from.

    `installed` are the layers in force. `layers` starts equal to that, and the planner stages more
    there. `swap` returns the `Swap` with which `registry.commit` puts `layers` in force.
    """

    is_live = True

    def __init__(self, live: FunctionType, function: Function, reached_by: object = None) -> None:
        """Start from what is in force on `live`.

        `function` is used only if `live` has no record. Otherwise the record's definition is kept,
        since the installed layers were made from its text, and the file may have changed since.

        `reached_by` is the object that led to the function, such as a decorator around it.
        """
        self.live = live
        self.reached_by = reached_by
        self.record, self.state = registry.record_and_state(live)
        super().__init__(self.record.function if self.record else function)
        self.stock = self.record.stock if self.record else self.state
        self.installed = self.record.layers if self.record else ()
        self.layers = self.installed
        # Notes on the instances and subclasses that share the method. `LivePlanner` sets them.
        self.sharing_notes: tuple[str, ...] = ()
        # The `Change.unit` tokens to remove from the variants too. `undo.swap_without` sets them.
        self.undone_units: Collection[object] = ()

    @property
    def has_staged_changes(self) -> bool:
        return self.layers != self.installed

    def is_current(self) -> bool:
        return registry.record_of(self.live) is self.record

    def verify(self) -> None:
        """Raise `ForeignError` if someone else has changed the function's code.

        A function that we have rewritten must still have the code that we gave it. Any other must
        have the code that its source compiles to.
        """
        running = self.state.code
        function = self.definition
        if self.record:
            if running is not self.record.state.code:
                raise ForeignError(_explain_other_file(function.qualname, running))
        elif not self._is_compiled_from_source(running):
            raise ForeignError(explain_foreign(function.source, function.qualname, running))

    def _is_compiled_from_source(self, running: CodeType) -> bool:
        """Whether code is what the unedited `def` compiles to, in a file or else in a notebook."""
        as_in_a_file = self.stock_code(with_imports=True)
        if runs_alike(running, as_in_a_file):
            return True
        # A notebook compiles each statement alone, so the imports do not affect the bytecode.
        as_in_a_notebook = self.stock_code(with_imports=False)
        return runs_alike(running, as_in_a_notebook)

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raise `DriftError` if these layers could not be installed on the running function."""
        super().admit(layers)
        all_layers = self.beneath + layers  # `beneath` is empty, except for an instance's method.
        assembly.given_objects(self.live, all_layers)  # Raises if one of `imports=` fails.
        build = last_build(all_layers)
        if build is not None and build.needs_class:  # An edit has added a `super()`.
            assembly.class_for_super(self.live, self.stock.code)  # Raises if there is no class.

        if any(replacement is self.live for replacement in _newest_replacements(layers)):
            raise DriftError(f"{self.definition.qualname} cannot be overridden with itself")
        self.check_variants(layers)

    def check_variants(self, layers: tuple[Layer, ...]) -> None:
        """Raise `DriftError` if an instance's own changes would not fit on top of these layers."""
        for variant in self._variants():
            self._replay_variant(variant, layers)

    def defines(self, name: str) -> bool:
        """Whether the function's module has this global, or may still bind it.

        An edit that reads a global is refused if this is false, since it would raise `NameError`.
        """
        namespace = self.live.__globals__
        if name in namespace:
            return True
        outline = self.definition.source.outline
        # A module that is still being run has yet to bind the names further down.
        is_being_imported = getattr(namespace.get("__spec__"), "_initializing", False)
        if is_being_imported or namespace.get("__name__") == "__main__":
            return name in outline.names
        return name in outline.late_names  # A function may still bind it, with `global`.

    def remarks(self) -> tuple[str, ...]:
        """Notes on who shares the function, on its replacements, and on others' wrappers."""
        class_name = self.definition.qualname.rpartition(".")[0]
        owner = decorators.value_named(self.live.__globals__, class_name)
        notes = self.sharing_notes + providers.shipped().remarks(self.live, owner)
        notes += self._notes_on_replacements()

        front = self._front_value()
        if front is not None and front is not self.live:
            from rewriter.runtime.install.functions import fronts

            notes += fronts.notes_on_wrappers(self.live, self.definition, front)
        return notes

    def _notes_on_replacements(self) -> tuple[str, ...]:
        """Notes if the newest `override` may recurse for ever, or is `async` for a plain `def`."""
        name = self.definition.qualname
        replacements = _newest_replacements(self.layers)
        notes = []
        if any(decorators.path_to(self.live, replacement) for replacement in replacements):
            notes.append(
                f"the replacement holds {name}, a call of which now runs the "
                "replacement again: to call the original, use wrap()"
            )
        is_async = self.stock.code.co_flags & inspect.CO_COROUTINE
        if not is_async and any(map(inspect.iscoroutinefunction, replacements)):
            notes.append(f"the replacement is `async`, and {name} is not")
        return tuple(notes)

    def swap(self) -> Swap:
        """A `Swap` that installs the staged layers. Nothing changes until it is committed.

        An instance's variant has the class's edits too. So each variant is rebuilt here on top of
        the new layers, and updated in the same commit.
        """
        variant_updates = []
        for variant in self._variants():
            own_layers = self._replay_variant(variant, self.layers)
            rebuilt = self.copy_with(self.layers + own_layers)
            variant_updates.append(partial(_update_variant, variant, own_layers, rebuilt))
        return self.swap_to(self.layers, also=variant_updates)

    def swap_to(
        self,
        layers: tuple[Layer, ...],
        also: Sequence[Callable[[], object]],
        new_variant: VariantRecord | None = None,
    ) -> Swap:
        """A `Swap` that gives the function these layers, once `registry.commit` carries it out.

        `also` are callbacks for `commit` to run with the swap, which update variants or instances.
        `new_variant` is a variant that an instance gets in the same commit.
        """
        variants = self._variants()
        if new_variant is not None:
            variants.append(new_variant)
        dispatches = bool(variants)  # Whether the new code has to look for a variant at each call.

        record = FunctionRecord(
            function=self.definition,
            stock=self.stock,
            state=self._state_with(layers, dispatches),
            layers=layers,
            caches=self._caches(),
            front=self.record.front if self.record else self._front(),
            variant_references=tuple(weakref.ref(variant) for variant in variants),
        )
        updates = (*also, *self._updates_of_class(dispatches))
        return Swap(live=self.live, expected=self.record, record=record, also=updates)

    def _updates_of_class(self, dispatches: bool) -> list[Callable[[], object]]:
        """What a commit must do to the method's class, as the first variant comes or the last goes.

        While any instance has a variant, the class has None under the variants' key, as the default
        for the other instances. `dispatches` says whether there are variants after the commit.
        """
        if dispatches == self._dispatches_now():
            return []
        owner = decorators.owner_of(self.live, self.stock.code.co_qualname)
        if not owner:
            return []
        key = registry.variant_key(self.definition.target)
        return [partial(_update_variant_default, owner, key, is_needed=dispatches)]

    def copy_with(self, layers: tuple[Layer, ...]) -> FunctionType:
        """A new function that runs these layers. The live one is not touched."""
        state = assembly.assemble(self.live, self.definition, self.stock, layers)
        return placement.copy_in_state(self.live, state)

    def _state_with(self, layers: tuple[Layer, ...], dispatches: bool) -> FunctionState:
        """The function's state with these layers. With `dispatches`, its code looks for a variant.

        If both are as installed, as when only a variant changes, the installed state is reused.
        """
        is_dispatch_unchanged = dispatches == self._dispatches_now()
        if self.record and layers is self.record.layers and is_dispatch_unchanged:
            return self.record.state
        key = registry.variant_key(self.definition.target) if dispatches else None
        return assembly.assemble(self.live, self.definition, self.stock, layers, key)

    def _dispatches_now(self) -> bool:
        """Whether the installed code looks for a variant on the instance."""
        return self.record is not None and bool(self.record.variant_references)

    def _variants(self) -> list[VariantRecord]:
        return self.record.variants() if self.record else []

    def _replay_variant(
        self, variant: VariantRecord, class_layers: tuple[Layer, ...]
    ) -> tuple[Layer, ...]:
        """An instance's own layers, made again on top of these layers of its class's method.

        Changes of `undone_units` are dropped. Raises `DriftError` if another no longer fits.
        """
        subject = FunctionSubject(self.definition)
        subject.beneath = class_layers
        changes = [layer.change for layer in variant.layers]
        layers = subject.replay(
            change for change in changes if change.unit not in self.undone_units
        )
        if layers and layers[-1].step.drifted:  # A replay stops at the first drift.
            name = layers[-1].change.transform.name
            reason = layers[-1].step.reason
            raise DriftError(f"it would make {name} drift, which one instance has: {reason}")
        self.check_overrides(class_layers + layers)
        return layers

    def _front_value(self) -> object:
        return decorators.value_named(self.live.__globals__, self.definition.qualname)

    def _front(self) -> Front:
        """What the function's name is bound to at present, for `status()` to compare later."""
        value = self._front_value()
        module = sys.modules.get(self.definition.source.module)
        return Front(
            value=value if decorators.path_to(self.live, value) else None,
            code=getattr(decorators.without_descriptors(value), "__code__", None),
            was_in_sys_modules=getattr(module, "__dict__", None) is self.live.__globals__,
        )

    def _caches(self) -> tuple["weakref.ref[Any]", ...]:
        """Weak references to the caching decorators around the function, such as `lru_cache`.

        They remember results of the old code, so each commit clears them. They are looked for
        behind the function's name, and behind the object that the caller has passed.
        """
        caches = set(self.record.caches) if self.record else set()
        for start in (self._front_value(), self.reached_by):
            for wrapper in decorators.path_to(self.live, start):
                if hasattr(type(wrapper), "cache_clear"):
                    caches.add(weakref.ref(wrapper))
        return tuple(caches)


def _update_variant(
    variant: VariantRecord, layers: tuple[Layer, ...], function: FunctionType
) -> None:
    """Within a commit, give a variant these layers and the function that runs them."""
    fields = vars(variant)
    transaction.on_failure(partial(fields.update, fields.copy()))
    fields.update(layers=layers, function=function)


def _update_variant_default(owner: type, key: str, is_needed: bool) -> None:
    """Give a class the attribute `key`, as None, or delete it. A failed commit reverses that."""
    was_there = key in vars(owner)
    transaction.on_failure(partial(_set_or_delete_variant_default, owner, key, was_there))
    _set_or_delete_variant_default(owner, key, is_needed)


def _set_or_delete_variant_default(owner: type, key: str, is_needed: bool) -> None:
    """Set the class attribute `key` to None if `is_needed`, and else delete it.

    `key` is the name under which instances keep a variant. With None on the class, looking it up on
    an instance that has no variant runs no `__getattr__`.
    """
    # By way of `type`, so that no metaclass can refuse it or act on it.
    if is_needed:
        type.__setattr__(owner, key, None)
    elif key in vars(owner):
        type.__delattr__(owner, key)


def _newest_replacements(layers: tuple[Layer, ...]) -> list[object]:
    """The replacements in the last layer's `override` edits, except those named by a string."""
    if not layers:
        return []
    return [
        edit.callee.value
        for edit in layers[-1].change.part.edits
        if isinstance(edit, Override) and isinstance(edit.callee, Live)
    ]


def explain_foreign(source: Source, qualname: str, code: CodeType) -> str:
    """The message for running code that is not what its source compiles to."""
    if os.path.basename(code.co_filename) != os.path.basename(source.path):
        return _explain_other_file(qualname, code)
    return (
        f"the running {qualname} is not what {source.path} compiles to: the file has changed since "
        "it was imported (restart the process), or an import hook or a patcher altered the code"
    )


def _explain_other_file(qualname: str, code: CodeType) -> str:
    return (
        f"{qualname} runs code from {code.co_filename}, not from its module's source: "
        "another patcher has replaced it, or it is generated, as a dataclass's methods are"
    )
