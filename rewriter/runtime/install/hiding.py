"""Whether a new class hides the changes on the methods of the class that it replaces."""

import sys
from collections.abc import Iterable
from types import FunctionType

from rewriter.model import Target
from rewriter.planning import conflicts
from rewriter.planning.subject import Change
from rewriter.runtime.install import unwrapping
from rewriter.runtime.install.calling import leads_to

# A function, its name, and the changes on it.
Edited = tuple[FunctionType, Target, list[Change]]


def check(bound: Target, rebinding: Change, functions: Iterable[Edited]) -> None:
    """`rebinding` is in force at `bound`."""
    namespace = unwrapping.namespace_of(sys.modules.get(bound.module))
    for live, target, changes in functions:
        if changes and namespace and target.lies_in(bound):
            owner = unwrapping.named(namespace, target.container, inherited=True)
            now = unwrapping.named(namespace, target.qualname, inherited=True)
            is_factory = now is None and not isinstance(owner, type)
            name = target.qualname.rpartition(".")[2]
            if not (
                leads_to(live, owner, None, name) if is_factory else leads_to(live, now, owner)
            ):
                names = rebinding.transform.name, changes[0].transform.name
                raise conflicts.hiding(*names, bound.qualname, "assigns")
