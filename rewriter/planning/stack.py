"""The changes on one function. They are replayed from the stock source whenever the set changes."""

import builtins
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from rewriter.edit.draft import Draft
from rewriter.errors import DriftError
from rewriter.locate.function import Function
from rewriter.planning import step
from rewriter.planning.ordering import ordered
from rewriter.planning.step import Step
from rewriter.transform import Part, Transform

_MODULE_NAMES = {"__file__", "__path__", "__cached__", "__builtins__", "__annotations__"}
_numbers = itertools.count()


class Change:
    """One part of a transform on one function."""

    def __init__(self, transform: Transform, part: Part, unit: object) -> None:
        self.transform, self.part = transform, part
        self.unit = unit  # Changes of one unit are installed and removed together.
        self.number = next(_numbers)


class Layer(NamedTuple):
    change: Change
    step: Step


class Subject:
    """A function to plan for, known from its source alone."""

    def __init__(self, function: Function, layers: tuple[Layer, ...] = ()) -> None:
        self.function = function
        self.layers = layers

    def verify(self) -> None:
        """Raise `ForeignError` if the running code is not the source's."""

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raise `DriftError` if the code of these layers could not run."""
        last = last_edit(layers)
        for name in last.new_globals if last else ():
            if not self.defines(name) and not hasattr(builtins, name):
                raise DriftError(
                    f"the edited function would read the name {name}, which "
                    f"{self.function.source.module} does not define: give it with imports= or bind="
                )

    def defines(self, name: str) -> bool:
        names = self.function.source.outline.names
        return name in names or "*" in names or name in _MODULE_NAMES

    def draft(self, layers: tuple[Layer, ...]) -> Draft:
        return layers[-1].step.draft if layers else Draft(self.function.text)

    def replay(self, changes: Iterable[Change]) -> tuple[Layer, ...]:
        """These changes in their order, up to and with the first that drifts."""
        layers: tuple[Layer, ...] = ()
        shared = True
        in_order = ordered(sorted(changes, key=lambda c: c.number), lambda c: c.transform)
        for change, known in itertools.zip_longest(in_order, self.layers[: len(in_order)]):
            shared = shared and known is not None and known.change is change
            taken = (
                known.step if shared else step.take(self.function, self.draft(layers), change.part)
            )
            layers += (Layer(change, taken),)
            if taken.drifted:
                break
        return layers

    def culprit(self, layers: tuple[Layer, ...]) -> Change | None:
        """The earlier change because of which the last layer drifts, if it is not the library."""
        part = layers[-1].change.part
        for index in reversed(range(len(layers) - 1)):
            if not step.take(self.function, self.draft(layers[:index]), part).drifted:
                return layers[index].change
        return None


def last_edit(layers: tuple[Layer, ...]) -> Step | None:
    """The step whose code stands for all the layers."""
    return next((layer.step for layer in reversed(layers) if layer.step.code), None)
