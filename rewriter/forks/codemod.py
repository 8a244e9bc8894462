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
    """The metaclass of what `as_codemod` makes, so that `_reduce` can say how to pickle that."""

    transform: Transform


class _TransformCommand(CodemodCommand):
    """The base of each class that `as_codemod` makes, which sets `transform`."""

    transform: ClassVar[Transform]

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
        """Edit one file, for libcst. Raising `SkipFile` tells libcst to leave the file alone.

        A path may stand for several modules. The first in which the transform has a target is
        taken.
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
                return self._ported(transform, checkout)
        raise SkipFile(f"{transform.name} has no target here")

    def _path(self, data: bytes) -> Path | None:
        """A path that tells which module the file is. None if libcst gave neither path nor name.

        The file's own path is best, if it lies in a package of the transform's targets. Otherwise
        one is made from the module's name, if libcst knows that.
        """
        context = self.context
        path = Path(context.filename).absolute() if context.filename else None
        if path and self._checkouts(path, data):
            return path
        if context.full_module_name:
            is_package = context.full_module_name == context.full_package_name
            return _path_of_module(context.full_module_name, data, is_package=is_package)
        return path  # It lies in no package of the targets, so the file will be skipped.

    def _checkouts(self, path: Path, data: bytes) -> list[Checkout]:
        packages = {target.package for target in self.transform.targets}
        return list(possible_checkouts(path, data, packages))

    def _ported(self, transform: Transform, checkout: Checkout) -> libcst.Module:
        """The edited file, with the port's notes passed on as libcst's warnings."""
        ported = port(transform, checkout)
        if isinstance(ported, NothingToPort):
            raise SkipFile("; ".join(ported.reasons))
        self.context.warnings.extend(ported.notes)
        return libcst.parse_module(ported.data)


def as_codemod(transform: Transform, module: str) -> type[CodemodCommand]:
    """Make the codemod's class. `module` is the one that asks for it, and so will hold it."""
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
    """Tell pickle the variable that holds a codemod's class, or else how to make it again.

    `libcst.tool` pickles the class for its workers. Pickle would look for it under the class's own
    name, but the user chooses the variable: `Up = as_codemod(...)`.
    """
    if module := sys.modules.get(codemod.__module__):
        for name, value in vars(module).items():
            if value is codemod:
                return name  # To pickle, a string means the global of that name.
    return as_codemod, (codemod.transform, codemod.__module__)


copyreg.pickle(_CodemodType, _reduce)


def _path_of_module(module: str, data: bytes, *, is_package: bool = False) -> Path:
    """A path for a module of which only the name and the bytes are known.

    It is the installed file if that has these very bytes, since its place tells the release.
    Otherwise it is a relative path such as `shop/till.py`, which need not exist.
    """
    installed = Installed().source(module)
    if installed and installed.data == data:
        return Path(installed.path)
    stem = module.replace(".", "/")
    return Path(f"{stem}/__init__.py" if is_package else f"{stem}.py")


def _for_nameless_text(transform: Transform, data: bytes) -> tuple[Transform, Checkout]:
    """Guess which module a text is that has no path or name, as in a `CodemodTest`.

    It is taken for the module of the first target whose function it defines, or else of the first
    target. Since it may define functions of several modules, the transform that is given back has
    the targets in all of those moved to that one.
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
