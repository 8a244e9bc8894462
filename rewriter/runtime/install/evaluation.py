"""Running the imports and expressions that edits bring, as if in the library's module."""

from collections.abc import Iterable
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import import_as

_READ_BY_RELATIVE_IMPORTS = ("__name__", "__package__", "__spec__")


def run_imports(namespace: dict[str, Any], imports: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Run imports as if in a module with this namespace, and return their objects by alias.

    `imports` are pairs of an alias and an import statement. The namespace is not changed. Raises
    `DriftError` if an import fails.
    """
    objects = {}
    for alias, statement in imports:
        scope = {name: namespace.get(name) for name in _READ_BY_RELATIVE_IMPORTS}
        try:
            exec(import_as(alias, statement), scope)
        except Exception as error:
            raise DriftError(f"`{statement}` fails: {type(error).__name__}: {error}") from error
        objects[alias] = scope[alias]
    return objects


def evaluate(expression: str, namespace: dict[str, Any], names: dict[str, Any]) -> Any:
    """Evaluate an expression with a module's namespace as its globals, and `names` as locals."""
    # The names are parameters, since a lambda in the expression would not see the locals of `eval`.
    function = eval(f"lambda {', '.join(names)}: ({expression})", namespace)
    return function(*names.values())
