"""A method as one instance has it, as a subject to plan for."""

from functools import partial
from types import FunctionType
from typing import Any

from rewriter.locate import Function
from rewriter.planning.subject import Layer
from rewriter.runtime.install import registry
from rewriter.runtime.install.functions.live_function import LiveFunction
from rewriter.runtime.install.registry import Swap, VariantRecord


class InstanceMethod(LiveFunction):
    """Its `layers` are the instance's own. Those of the class lie `beneath` them, and stay."""

    def __init__(
        self,
        live: FunctionType,
        function: Function,
        instance_dict: dict[str, Any],
        blank: VariantRecord,
        is_unpickled: bool = False,
    ) -> None:
        """`blank` is an empty variant for `swap` to fill.

        The instance's present variant is never altered, since copies of the instance may share it.
        With `is_unpickled`, `blank` is in an instance already, and is filled even without any
        layers.
        """
        super().__init__(live, function)
        self.instance_dict = instance_dict
        self.blank = blank
        self.is_unpickled = is_unpickled
        self.key = registry.variant_key(function.target)
        self.class_notes: tuple[str, ...] = ()  # `InstancePlanner` sets these.
        self.beneath = self.layers  # The base class has filled `layers` with those of the class.
        self.installed = instance_dict[self.key].layers if self.key in instance_dict else ()
        self.layers = self.installed

    def check_variants(self, layers: tuple[Layer, ...]) -> None:
        """Check nothing, since the variants of other instances stay as they are."""

    def remarks(self) -> tuple[str, ...]:
        return "for one instance alone", *self.class_notes, *super().remarks()

    def swap(self) -> Swap:
        """What gives the instance a variant with the staged layers, or takes its variant away."""
        if not self.layers and not self.is_unpickled:
            remove_variant = partial(self.instance_dict.pop, self.key, None)
            return self.swap_to(self.beneath, also=[remove_variant])
        variant = self.blank
        variant.target = self.definition.target
        variant.layers = self.layers
        variant.function = self.copy_with(self.beneath + self.layers)
        store_variant = partial(self.instance_dict.update, {self.key: variant})
        return self.swap_to(self.beneath, also=[store_variant], new_variant=variant)
