"""A transform as a libcst codemod, which writes its edits into a fork of the library."""

import copyreg
import re
import sys
from abc import ABCMeta
from pathlib import Path
from typing import Any, ClassVar, cast

import libcst
from libcst.codemod import CodemodCommand, SkipFile

from rewriter.forks.checkout import Checkout, possible_checkouts
from rewriter.forks.port import NothingToPort, check_is_portable, parts_for, port
from rewriter.locate import Installed, Source, functions_in
from rewriter.model import Target, Transform, fits_glob, replaced
from rewriter.planning.planner import validate


class _CodemodType(ABCMeta):
    """The metaclass of the classes that `as_codemod` makes. `_reduce` is registered for it."""

    transform: Transform


class _TransformCommand(CodemodCommand):
    """The base of each class that `as_codemod` makes, which sets `transform`."""

    transform: ClassVar[Transform]

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
        """Edit one file. libcst calls this, and leaves the file alone if `SkipFile` is raised.

        A path may stand for several module names, each with a checkout of its own. The first
        checkout in which the transform has a target is edited.
        """
        data = tree.bytes
        transform = self.transform
        path = self._path(data)
        if path is None:
            transform, checkout = _for_nameless_text(transform, data)
            checkouts = [checkout]
        else:
            checkouts = self._checkouts(path, data)
        for checkout in checkouts:
            if parts_for(transform, checkout):
                return self._edit_file(transform, checkout)
        raise SkipFile(f"{transform.name} has no target here")

    def _path(self, data: bytes) -> Path | None:
        """A path that tells which module the file is. None if libcst gave neither path nor name.

        The file's own path is best, if it lies in a package that the transform has targets in.
        Otherwise a path is made from the module's name, if libcst knows that. `data` is the file's
        content.
        """
        context = self.context
        path = Path(context.filename).absolute() if context.filename else None
        if path and self._checkouts(path, data):
            return path
        if context.full_module_name:
            is_package = context.full_module_name == context.full_package_name
            return _path_of_module(context.full_module_name, data, is_package=is_package)
        return path  # None, or a path outside the targets' packages, which is then skipped.

    def _checkouts(self, path: Path, data: bytes) -> list[Checkout]:
        packages = {target.package for target in self.transform.targets}
        return list(possible_checkouts(path, data, packages))

    def _edit_file(self, transform: Transform, checkout: Checkout) -> libcst.Module:
        """Return the edited file, and add the port's notes to libcst's warnings."""
        ported = port(transform, checkout)
        if isinstance(ported, NothingToPort):
            raise SkipFile("; ".join(ported.reasons))
        self.context.warnings.extend(ported.notes)
        return libcst.parse_module(ported.data)


def as_codemod(transform: Transform, module: str) -> type[CodemodCommand]:
    """Make a libcst codemod class that writes a transform's edits into files.

    `module` is the name of the caller's module. It becomes the class's `__module__`, where pickle
    looks for the class.
    """
    check_is_portable(transform)
    validate(transform)
    # The transform "static-masks" gives the class `StaticMasks`.
    words = re.findall(r"[^\W_]+", transform.name)
    name = "".join(word.title() for word in words) or "Command"
    # argparse reads the description as a format string.
    description = f"Makes the edits of {transform.name}.".replace("%", "%%")
    attributes = {"transform": transform, "DESCRIPTION": description, "__module__": module}
    return cast(type[CodemodCommand], _CodemodType(name, (_TransformCommand,), attributes))


def _reduce(codemod: _CodemodType) -> Any:
    """Tell pickle which global variable has a codemod's class, or else how to make it again.

    `libcst.tool` pickles the class for its workers. Pickle would look for the class under its
    `__name__`, but the user chooses the variable's name: `Up = as_codemod(...)`.
    """
    if module := sys.modules.get(codemod.__module__):
        for name, value in vars(module).items():
            if value is codemod:
                return name  # To pickle, a string means the global of that name.
    return as_codemod, (codemod.transform, codemod.__module__)


copyreg.pickle(_CodemodType, _reduce)


def _path_of_module(module: str, data: bytes, *, is_package: bool = False) -> Path:
    """A path for a module of which only the name and the content (`data`) are known.

    If the installed module has exactly this content, the answer is its path, so that the release
    can be read from the files around it. Otherwise it is a relative path such as `shop/till.py`,
    which need not exist.
    """
    installed = Installed().source(module)
    if installed and installed.data == data:
        return Path(installed.path)
    stem = module.replace(".", "/")
    return Path(f"{stem}/__init__.py" if is_package else f"{stem}.py")


def _for_nameless_text(transform: Transform, data: bytes) -> tuple[Transform, Checkout]:
    """Guess the module of a text that has no path or name, as in a `CodemodTest`.

    The targets that fit are those whose function the text defines, or all targets if it defines
    none. The text is taken for the module of the first of them. It may mix functions from several
    modules, so every target in a fitting target's module is pointed at the guessed module.

    With the targets `shop.a:f`, `shop.b:g` and `shop.c:h`, a text that defines `f` and `g` is taken
    for `shop.a`. The targets become `shop.a:f`, `shop.a:g` and `shop.c:h`.

    Returns the transform with its targets changed so, and a checkout with the text as that module.
    """
    defined = [function.qualname for function in functions_in(Source("", "", data))]
    fitting = [
        target
        for target in transform.targets
        if any(fits_glob(qualname, target.qualname) for qualname in defined)
    ]
    targets = fitting or transform.targets
    fitting_modules = {target.module for target in targets}
    module = targets[0].module.replace("*", "_")  # For a glob, any name that fits it will do.

    def moved(target: Target) -> Target:
        return replaced(target, module=module) if target.module in fitting_modules else target

    parts = [replaced(part, targets=tuple(map(moved, part.targets))) for part in transform.parts]
    package, _, _ = module.partition(".")
    checkout = next(possible_checkouts(_path_of_module(module, data), data, {package}))
    return replaced(transform, parts=tuple(parts)), checkout
