"""A method as one instance has it, as a subject to plan for."""

from types import FunctionType
from typing import Any

from rewriter.locate import Function
from rewriter.planning.subject import Layer
from rewriter.runtime.install import registry, transaction
from rewriter.runtime.install.functions.live_function import LiveFunction
from rewriter.runtime.install.registry import Swap, VariantRecord


class InstanceMethod(LiveFunction):
    """A method of one instance.

    `layers` are the instance's own. The layers of the class's method lie `beneath` them, and are
    not changed.
    """

    @transaction.atomic  # The class's record and the instance's variant are read at one moment.
    def __init__(
        self,
        live: FunctionType,
        function: Function,
        instance_dict: dict[str, Any],
        blank: VariantRecord,
        is_unpickled: bool = False,
    ) -> None:
        """`instance_dict` is the instance's `__dict__`, and `blank` a variant for `swap` to fill.

        The instance's present variant is replaced and never altered, since copies of the instance
        may share it. With `is_unpickled`, pickle puts `blank` in an instance itself, so `blank` has
        to be filled even if there are no layers.
        """
        super().__init__(live, function)
        self.instance_dict = instance_dict
        self.blank = blank
        self.is_unpickled = is_unpickled
        self.key = registry.variant_key(function.target)
        self.class_notes: tuple[str, ...] = ()  # `InstancePlanner` sets these.
        self.beneath = self.layers  # The base class has filled `layers` with those of the class.
        self.has_variant = self.key in instance_dict
        self.installed = instance_dict[self.key].layers if self.has_variant else ()
        self.layers = self.installed

    def check_variants(self, layers: tuple[Layer, ...]) -> None:
        """Check nothing, since the variants of other instances stay as they are."""

    def remarks(self) -> tuple[str, ...]:
        return "for one instance alone", *self.class_notes, *super().remarks()

    def swap(self) -> Swap:
        """Fill `blank` with the staged layers, and return a `Swap` that stores it in the instance.

        If no layers are staged, the `Swap` removes the instance's variant instead, except during
        unpickling. Either way the class's method keeps its own layers.
        """
        if not self.layers and not self.is_unpickled:
            return self.swap_to(self.beneath, also=[self._remove_variant])
        variant = self.blank
        variant.target = self.definition.target
        variant.layers = self.layers
        variant.function = self.copy_with(self.beneath + self.layers)
        return self.swap_to(self.beneath, also=[self._store_variant], new_variant=variant)

    def _store_variant(self) -> None:
        transaction.keep_entry(self.instance_dict, self.key)
        self.instance_dict[self.key] = self.blank

    def _remove_variant(self) -> None:
        transaction.keep_entry(self.instance_dict, self.key)
        self.instance_dict.pop(self.key, None)
