"""Packages that import their modules only when a name is first asked for."""

import re

from rewriter.locate.library import Library
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target


def is_named_nowhere(library: Library, target: Target) -> bool:
    """Whether a lazy package most likely lacks a name, which the resolver cannot rule out.

    A lazy package puts an object in its own place in `sys.modules`, and that could have any name.
    In practice it gives only what its file spells, or what one of its modules defines. So this is
    True if the name is in neither place, and nothing else in the file could make it.
    """
    source = library.source(target.module)
    name = re.escape(target.qualname)
    # Nothing to read, or a dunder that any module may have, or the file spells the name.
    if source is None or name.startswith("__") or re.search(rf"\b{name}\b", source.text):
        return False
    outline = source.outline
    # The file can make names that it does not spell: by `globals()[x] = ...`, `globals().update` or
    # `__getattr__`.
    writes_globals = re.search(r"globals\(\)(?:\[[^\n]*\] *=[^=]|\.update)", source.text)
    if writes_globals or "__getattr__" in outline.names:
        return False
    # An `import *` really runs, and the module stays in place to keep what that brings.
    if outline.binds_any and "sys.modules[__name__]" not in source.text:
        return False
    # Only an `import *`, usually under `if TYPE_CHECKING`, offers the names of its modules.
    if not outline.stars:
        return True
    defines_it = rf"^\s*(?:class |def ){name}\b|^{name}\b"
    definers = modules_matching(library, target.package, defines_it, target.qualname)
    return not any(module.startswith(f"{target.module}.") for module in definers)
