"""What one instance runs in place of its class's method.

It lies in the instance's `__dict__` and is bound to nothing, so it goes with every kind of copy.
The class's function looks for it, which puts it beneath any wrapper that holds that function.
"""

import re
from typing import Any, Self

from rewriter.model import Target, replaced
from rewriter.planning.subject import Layer


class Variant:
    target: Target
    layers: tuple[Layer, ...] = ()  # Its own, which lie on those of the class.
    function: Any  # A function, which mypy would take for a method of this class.

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        changes = (layer.change for layer in self.layers)
        transforms = [replaced(each.transform, parts=(each.part,)) for each in changes]
        return Variant, (), (self.target, transforms)  # As state: an edit may hold the instance.

    def __setstate__(self, state: tuple[Target, list[Any]]) -> None:
        """The loading process makes the edits anew, and raises if they do not fit its library."""
        from rewriter.runtime.install import instances

        instances.revive(self, *state)


def key_for(target: Target) -> str:
    """Its name in the `__dict__`. `torch.compile` needs one that source could spell."""
    return "_rewritten_" + re.sub(r"\W", "_", str(target))


def mark(owner: type | None, key: str, has_any: bool) -> None:
    """Give the class None under that name, so that looking for it never runs a `__getattr__`."""
    if owner and has_any:
        type.__setattr__(owner, key, None)
    elif owner and key in vars(owner):
        type.__delattr__(owner, key)
