"""The modules that took a value with `from lib import name`, and keep it after an `assign`."""

import sys
from collections.abc import Iterator
from typing import Any

from rewriter.errors import DriftError
from rewriter.locate import source_of
from rewriter.model import Target
from rewriter.runtime.install import decorators
from rewriter.runtime.install.registry import Slot

# Python may use one object for equal values of these types, so identity says little about them.
_INTERNED = (bool, int, float, str, bytes, tuple, frozenset, type(None))


def other_names_of(value: object, slot: Slot) -> Iterator[Target]:
    """The globals of all loaded modules that refer to `value`, except `slot` itself.

    `slot` is the module attribute that has `value`, or had it before an `assign`.
    """
    # Not `list(sys.modules.items())`: making its pairs can start the garbage collector, whose
    # callbacks let another thread run and import.
    for module_name, module in sys.modules.copy().items():
        for name in _names_of(value, slot.key, decorators.namespace_of(module), module_name):
            is_the_slot = module is slot.container and name == slot.key
            if not is_the_slot:
                yield Target(module_name, name)


def _names_of(
    value: object, original_name: str, namespace: dict[str, Any], module: str
) -> list[str]:
    """The names in one module's namespace that refer to a value defined as `original_name`.

    Any module may have a `1` or a `None` by chance. So a value of an `_INTERNED` type counts only
    under `original_name`, and only if the module may have imported that name.
    """
    if type(value) in _INTERNED:
        has_it = original_name in namespace and namespace[original_name] is value
        if has_it and may_import(namespace, module, original_name):
            return [original_name]
        return []
    if id(value) not in map(id, namespace.values()):  # A quick test, for thousands of modules.
        return []
    return [str(name) for name, other in namespace.items() if other is value]


def may_import(namespace: dict[str, Any], module: str, name: str) -> bool:
    """Whether a loaded module may have got `name` by an import. True if source cannot tell."""
    source = source_of(namespace, module)
    if source is None:
        return True
    try:
        # `binds_any` means a `from other import *`, which may bring any name.
        return name in source.outline.imported or source.outline.binds_any
    except DriftError:  # This Python cannot parse it.
        return True
