"""A transform as a libcst codemod."""

import copyreg
import re
import sys
from abc import ABCMeta
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import libcst
from libcst import codemod

from rewriter.forks import porting
from rewriter.forks.checkout import Checkout, readings
from rewriter.locate import Installed, Source, functions_in
from rewriter.model import Target, Transform, fits_glob, replaced
from rewriter.planning.planner import validate


class _Made(ABCMeta):
    """`libcst.tool` pickles the class for its workers, and only its maker knows its name."""

    transform: Transform


class _Command(codemod.CodemodCommand):
    transform: ClassVar[Transform]

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
        for transform, checkout in self._readings(tree.bytes):
            if porting.parts_for(transform, checkout):
                data, said = porting.port(transform, checkout)
                if data is None:
                    raise codemod.SkipFile("; ".join(said))
                self.context.warnings.extend(said)
                return libcst.parse_module(data)
        raise codemod.SkipFile(f"{self.transform.name} has no target here")

    def _readings(self, data: bytes) -> Iterator[tuple[Transform, Checkout]]:
        """What the file may be, by its path, else by its module's name, else by what it defines."""
        transform, context = self.transform, self.context
        packages = {target.package for target in transform.targets}
        path = Path(context.filename).absolute() if context.filename else None
        if context.full_module_name and not (path and any(readings(path, data, packages))):
            path = _path(context.full_module_name, context.full_package_name, data)
        if path:
            yield from ((transform, each) for each in readings(path, data, packages))
        else:
            yield _by_contents(transform, data)


def as_codemod(transform: Transform, module: str) -> type[codemod.CodemodCommand]:
    """`module` is the one that asks for the class."""
    porting.check(transform)
    validate(transform)
    name = "".join(word.title() for word in re.findall(r"[^\W_]+", transform.name)) or "Command"
    said = f"Makes the edits of {transform.name}.".replace("%", "%%")
    made: Any = _Made(
        name, (_Command,), {"transform": transform, "DESCRIPTION": said, "__module__": module}
    )
    return made  # type: ignore[no-any-return]


def _reduced(made: _Made) -> Any:
    held = getattr(sys.modules.get(made.__module__), "__dict__", {})
    name = next((name for name, value in held.items() if value is made), None)
    return name or (as_codemod, (made.transform, made.__module__))


copyreg.pickle(_Made, _reduced)


def _path(module: str, package: str | None, data: bytes) -> Path:
    """The installed file, which tells its release, if that is what the codemod was given."""
    if (installed := Installed().source(module)) and installed.data == data:
        return Path(installed.path)
    return Path(module.replace(".", "/") + "/__init__" * (module == package) + ".py")


def _by_contents(transform: Transform, data: bytes) -> tuple[Transform, Checkout]:
    """Text without a name, as in a `CodemodTest`, stands for the module that it fits."""
    names = [each.qualname for each in functions_in(Source("", "", data))]
    fitting = [t for t in transform.targets if any(fits_glob(name, t.qualname) for name in names)]
    modules = {target.module for target in fitting or transform.targets}
    module = (fitting or transform.targets)[0].module.replace("*", "_")

    def moved(target: Target) -> Target:
        return replaced(target, module=module) if target.module in modules else target

    parts = tuple(replaced(p, targets=tuple(map(moved, p.targets))) for p in transform.parts)
    path = _path(module, None, data)
    return replaced(transform, parts=parts), next(readings(path, data, {module.partition(".")[0]}))
