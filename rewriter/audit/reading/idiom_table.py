"""The functions and methods whose effect the audit knows. Each registers itself here.

Those in `standard/` give values, as `getattr` does. Those in `sites/idioms/` make patches.
"""

import ast
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

from rewriter.audit.reading import paths
from rewriter.audit.reading.call_stack import Given
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.values import Value


@dataclass(frozen=True)
class Invocation:
    """One call, as an idiom gets it."""

    machine: Machine
    given: Given
    node: ast.Call | None = None  # None for a decorator.
    receiver: Value = ()  # For a method: the object before the dot.
    name: str = ""  # The method's, or the function's last name.

    def written(self, index: int) -> ast.expr | None:
        """A positional argument as the call spells it."""
        if self.node is None or index >= len(self.node.args):
            return None
        return self.node.args[index]


FunctionIdiom = Callable[[Invocation], Value]
# It gives None if the receiver is not of its kind, since many classes have a `get` or an `update`.
MethodIdiom = Callable[[Invocation], Value | None]

_FUNCTIONS: dict[str, FunctionIdiom] = {}
_METHODS: dict[str, list[MethodIdiom]] = {}


def function_idiom(*names: str) -> Callable[[FunctionIdiom], FunctionIdiom]:
    """Register for calls of these dotted names. "a.*.f" is `f` in any module of the package `a`."""

    def register(idiom: FunctionIdiom) -> FunctionIdiom:
        _FUNCTIONS.update(dict.fromkeys(names, idiom))
        return idiom

    return register


def method_idiom(*names: str) -> Callable[[MethodIdiom], MethodIdiom]:
    """Register for calls of methods with these names, on any object."""

    def register(idiom: MethodIdiom) -> MethodIdiom:
        for name in names:
            _METHODS.setdefault(name, []).append(idiom)
        return idiom

    return register


def register_all(package: ModuleType) -> None:
    """Import each module of a package, so that a new one needs no entry in a list."""
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)


def idiom_at(path: Path) -> FunctionIdiom | None:
    dotted = paths.dotted(path)
    if dotted is None:
        return None
    return _FUNCTIONS.get(dotted) or idiom_in_package(dotted)


def idiom_in_package(dotted: str) -> FunctionIdiom | None:
    """The idiom "a.*.f" for "a.b.f", and also for a vendored copy such as "mine.vendor.a.f"."""
    *modules, name = dotted.split(".")
    for module in modules:
        if idiom := _FUNCTIONS.get(f"{module}.*.{name}"):
            return idiom
    return None


def idiom_named(name: str) -> FunctionIdiom:
    return _FUNCTIONS[name]


def idioms_of_method(name: str) -> list[MethodIdiom]:
    return _METHODS.get(name, [])
