"""Code objects and those nested in them."""

import inspect
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any


def nested(code: CodeType) -> Iterator[CodeType]:
    """A code object and all that it holds."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def mapped(code: CodeType, change: Callable[[CodeType], dict[str, Any]]) -> CodeType:
    """A code object with the fields that `change` gives, in it and in all that it holds.

    `more_constants` go after those that it has.
    """
    constants = tuple(mapped(c, change) if isinstance(c, CodeType) else c for c in code.co_consts)
    changes = change(code)
    return code.replace(co_consts=constants + changes.pop("more_constants", ()), **changes)


def parameter_groups(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The names of the positional parameters, the keyword-only ones, and those with a star."""
    stars = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    names, named = code.co_varnames, code.co_argcount + code.co_kwonlyargcount
    return names[: code.co_argcount], names[code.co_argcount : named], names[named : named + stars]


def runs_alike(one: CodeType, other: CodeType) -> bool:
    """Equality, less what differs between two honest compilations of one source."""

    def bare(code: CodeType) -> dict[str, Any]:
        # Columns depend on flags and on the patch release that wrote a .pyc, and
        # `types.coroutine` sets its flag on the code that it decorates.
        return {"co_linetable": b"", "co_flags": code.co_flags & ~inspect.CO_ITERABLE_COROUTINE}

    return one == other or mapped(one, bare) == mapped(other, bare)
