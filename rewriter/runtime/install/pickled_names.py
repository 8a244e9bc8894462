"""The module names under which rewriter's own objects are pickled. They can never change.

A rewritten function holds objects of ours, and its pickle names their modules. Users keep such
pickles, and `datasets` finds its cached results by a hash of one. So each module in the table goes
by its pickled name as well as by its path. It says so in its first statement:

    __name__ = pickled_names.adopt(__name__)

The classes and functions of these modules keep their names too, as does `variants.Variant`.
tests/released/6d67038/pickles/ has the pickles and hashes that hold us to it.
"""

import importlib
import os
import sys
from collections.abc import MutableSequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType

_PACKAGE = "rewriter.runtime.install"
_PICKLED_NAMES = {
    f"{_PACKAGE}.functions.holder": f"{_PACKAGE}.holding",
    f"{_PACKAGE}.functions.late_import": f"{_PACKAGE}.late",
    f"{_PACKAGE}.functions.placement": f"{_PACKAGE}.placement",
    f"{_PACKAGE}.functions.redirects": f"{_PACKAGE}.wrapping",
}
_REAL_NAMES = {pickled: real for real, pickled in _PICKLED_NAMES.items()}
_PATH_ENTRY = "<rewriter's pickled names>"


def adopt(real_name: str) -> str:
    """List a module under its pickled name too, and return that name."""
    module = sys.modules[real_name]
    pickled_name = _PICKLED_NAMES[real_name]
    # cloudpickle looks for a module in `sys.modules`, and dill among its package's attributes.
    sys.modules[pickled_name] = module
    setattr(sys.modules[_PACKAGE], pickled_name.rpartition(".")[2], module)
    return pickled_name


def name_closure(closure: FunctionType, made_by: str) -> None:
    """Rename a closure in place, as if the function named `made_by` had defined it.

    A closure is pickled by value, with its qualified name and the name of its file, so both have to
    stay as released. The file's name is made from the pickled name of the closure's module.
    """
    code = closure.__code__
    file = closure.__module__.rpartition(".")[2] + ".py"
    closure.__qualname__ = f"{made_by}.<locals>.{closure.__name__}"
    closure.__code__ = code.replace(
        co_qualname=closure.__qualname__,
        co_filename=os.path.join(os.path.dirname(code.co_filename), file),
    )


def make_importable(package_path: MutableSequence[str]) -> None:
    """Let a process that loads a pickle import the pickled names.

    `package_path` is the `__path__` of this package. It gets a made-up entry that only
    `_PickledNameImporter` accepts, so imports from other packages are not affected.
    """
    package_path.append(_PATH_ENTRY)
    sys.path_hooks.append(_PickledNameImporter)


class _PickledNameImporter:
    """Finds a pickled name, and loads the real module in its place."""

    def __init__(self, path_entry: str) -> None:
        # Python offers each path entry to every hook, and an `ImportError` declines it.
        if path_entry != _PATH_ENTRY:
            raise ImportError("not rewriter's entry", path=path_entry)

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _REAL_NAMES:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # `importlib.abc` is slow to import.

    def create_module(self, spec: ModuleSpec) -> None:
        """Have the import system make an empty module, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_REAL_NAMES[module.__name__])
