"""Packages that import their modules only when a name is first asked for."""

import re

from rewriter.locate.library import Library
from rewriter.locate.source import Source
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
    name = target.qualname
    is_special = name.startswith("__")  # Any module may have a name such as `__file__`.
    is_spelled = re.search(rf"\b{re.escape(name)}\b", source.text)
    if is_special or is_spelled or _may_make_unspelled_names(source):
        return False
    # An `import *`, usually under `if TYPE_CHECKING`, shows that it offers its submodules' names.
    offers_names_of_submodules = bool(source.outline.stars)
    return not (offers_names_of_submodules and _is_defined_in_a_submodule(library, target))


def _may_make_unspelled_names(source: Source) -> bool:
    """Whether a module's own code can give it names that its text does not have."""
    # As in `globals()[x] = ...` and `globals().update(...)`.
    writes_globals = re.search(r"globals\(\)(?:\[[^\n]*\] *=[^=]|\.update)", source.text)
    if writes_globals or "__getattr__" in source.outline.names:
        return True
    # A module keeps whatever `import *` brings, unless another object takes the module's place.
    runs_star_import = source.outline.binds_any
    replaces_itself = "sys.modules[__name__]" in source.text
    return runs_star_import and not replaces_itself


def _is_defined_in_a_submodule(library: Library, target: Target) -> bool:
    """Whether a module below the target's seems to define its name, judging by the text alone."""
    name = re.escape(target.qualname)
    def_or_class = rf"^\s*(?:class |def ){name}\b"
    assignment = rf"^{name}\b"
    regex = f"{def_or_class}|{assignment}"
    definers = modules_matching(library, target.package, regex, word=target.qualname)
    return any(module.startswith(f"{target.module}.") for module in definers)
