"""Packages that import their modules only when a name is first asked for."""

import re

from rewriter.locate.library import Library
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target


def is_named_nowhere(library: Library, target: Target) -> bool:
    """Whether a lazy package most likely lacks a name, which the resolver cannot rule out.

    A lazy package replaces itself in `sys.modules` with an object, which could have any attribute.
    In practice it has only the names that its `__init__.py` spells, or that its submodules define.
    So this is True if the name is in neither place, and nothing else in the file could make it.
    """
    source = library.source(target.module)
    if source is None:
        return False
    name = re.escape(target.qualname)
    is_special = name.startswith("__")  # Any module may have a name such as `__file__`.
    if is_special or re.search(rf"\b{name}\b", source.text):
        return False
    outline = source.outline
    # The file can make names that it does not spell: by `globals()[x] = ...`, `globals().update` or
    # `__getattr__`.
    writes_globals = re.search(r"globals\(\)(?:\[[^\n]*\] *=[^=]|\.update)", source.text)
    if writes_globals or "__getattr__" in outline.names:
        return False
    runs_star_import = outline.binds_any
    replaces_itself = "sys.modules[__name__]" in source.text
    if runs_star_import and not replaces_itself:  # The module keeps whatever `import *` brings.
        return False
    if not outline.stars:  # The package offers only the names that its file spells.
        return True
    # An `import *`, usually under `if TYPE_CHECKING`, shows that it offers its submodules' names.
    definition_regex = rf"^\s*(?:class |def ){name}\b|^{name}\b"
    definers = modules_matching(library, target.package, definition_regex, target.qualname)
    return not any(module.startswith(f"{target.module}.") for module in definers)
