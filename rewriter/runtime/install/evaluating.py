"""Running the imports and expressions that edits bring, as if in the library's module."""

from collections.abc import Iterable
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import import_as


def imported(namespace: dict[str, Any], imports: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """What each name stands for. The module gains none of them."""
    objects = {}
    for alias, statement in imports:
        scope = {key: namespace.get(key) for key in ("__name__", "__package__", "__spec__")}
        try:
            exec(import_as(alias, statement), scope)
        except Exception as error:
            raise DriftError(f"`{statement}` fails: {type(error).__name__}: {error}") from error
        objects[alias] = scope[alias]
    return objects


def value(code: str, namespace: dict[str, Any], names: dict[str, Any]) -> Any:
    """The names are parameters, since a lambda in the code would not see the locals of `eval`."""
    return eval(f"lambda {', '.join(names)}: ({code})", namespace)(*names.values())
