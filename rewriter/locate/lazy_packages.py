"""Packages that import their modules only when a name is first asked for."""

import re

from rewriter.locate.library import Library
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target


def is_named_nowhere(library: Library, target: Target) -> bool:
    """For a module's name that the resolver cannot rule out: whether nothing speaks for it.

    A lazy package puts an object in its own place, of which source cannot rule out any name.
    In practice it gives only what it spells itself, or what one of its modules defines.
    """
    source = library.source(target.module)
    name = re.escape(target.qualname)
    if source is None or name.startswith("__") or re.search(rf"\b{name}\b", source.text):
        return False
    outline = source.outline
    writes_globals = re.search(r"globals\(\)(?:\[[^\n]*\] *=[^=]|\.update)", source.text)
    if writes_globals or "__getattr__" in outline.names:
        return False
    if outline.binds_any and "sys.modules[__name__]" not in source.text:
        return False
    if not outline.stars:
        return True
    defines_it = rf"^\s*(?:class |def ){name}\b|^{name}\b"
    definers = modules_matching(library, target.package, defines_it, target.qualname)
    return not any(module.startswith(f"{target.module}.") for module in definers)
