"""Code objects and those nested in them."""

import inspect
from collections.abc import Callable, Iterator
from types import CodeType


def nested(code: CodeType) -> Iterator[CodeType]:
    """A code object and all that it holds."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def mapped(code: CodeType, change: Callable[[CodeType], CodeType]) -> CodeType:
    """A code object with `change` made to it and to all that it holds."""
    constants = tuple(mapped(c, change) if isinstance(c, CodeType) else c for c in code.co_consts)
    return change(code.replace(co_consts=constants))


def runs_alike(one: CodeType, other: CodeType) -> bool:
    """Equality, less what differs between two honest compilations of one source."""

    def bare(code: CodeType) -> CodeType:
        # Columns depend on flags and on the patch release that wrote a .pyc, and
        # `types.coroutine` sets its flag on the code that it decorates.
        flags = code.co_flags & ~inspect.CO_ITERABLE_COROUTINE
        return code.replace(co_linetable=b"", co_flags=flags)

    return one == other or mapped(one, bare) == mapped(other, bare)
