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
    transform: ClassVar[Transform]

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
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
        """The file's own path if that tells which module it is, or else one from its name."""
        context = self.context
        path = Path(context.filename).absolute() if context.filename else None
        if path and self._checkouts(path, data):
            return path
        if context.full_module_name:
            is_package = context.full_module_name == context.full_package_name
            return _path_of_module(context.full_module_name, data, is_package=is_package)
        return path

    def _checkouts(self, path: Path, data: bytes) -> list[Checkout]:
        packages = {target.package for target in self.transform.targets}
        return list(possible_checkouts(path, data, packages))

    def _ported(self, transform: Transform, checkout: Checkout) -> libcst.Module:
        ported = port(transform, checkout)
        if isinstance(ported, NothingToPort):
            raise SkipFile("; ".join(ported.reasons))
        self.context.warnings.extend(ported.notes)
        return libcst.parse_module(ported.data)


def as_codemod(transform: Transform, module: str) -> type[CodemodCommand]:
    """Make the codemod's class. `module` is the one that asks for it, and so will hold it."""
    check_is_portable(transform)
    validate(transform)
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
                return name
    return as_codemod, (codemod.transform, codemod.__module__)


copyreg.pickle(_CodemodType, _reduce)


def _path_of_module(module: str, data: bytes, *, is_package: bool = False) -> Path:
    """The installed file if it has these very bytes, which tells the release. Else a bare path."""
    installed = Installed().source(module)
    if installed and installed.data == data:
        return Path(installed.path)
    stem = module.replace(".", "/")
    return Path(f"{stem}/__init__.py" if is_package else f"{stem}.py")


def _for_nameless_text(transform: Transform, data: bytes) -> tuple[Transform, Checkout]:
    """Take text without a name, as in a `CodemodTest`, for the module whose functions it has.

    If it fits targets in several modules, the transform that is given back has them all in one.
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
