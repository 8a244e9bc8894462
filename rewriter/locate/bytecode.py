"""Code objects and those nested in them."""

import inspect
from collections.abc import Callable, Iterator
from types import CodeType

from rewriter.model import Value


class ParameterNames(Value):
    """The names of a code object's parameters, in the order in which it stores them."""

    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    starred: tuple[str, ...]  # Those of `*args` and `**kwargs`, as far as it has them.

    @property
    def all(self) -> tuple[str, ...]:
        return self.positional + self.keyword_only + self.starred


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """A code object, and those of all functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def replace_in_code(code: CodeType, alter: Callable[[CodeType], CodeType]) -> CodeType:
    """Applies `alter` to a code object and all code objects nested in it, the innermost first."""
    constants = tuple(
        replace_in_code(constant, alter) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    )
    return alter(code.replace(co_consts=constants))


def parameter_names(code: CodeType) -> ParameterNames:
    """Reads the parameters' names from `co_varnames`, which lists them before the other locals."""
    star_flags = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    stars = star_flags.bit_count()  # One for `*args`, and one for `**kwargs`.
    end_of_positional = code.co_argcount
    end_of_keywords = end_of_positional + code.co_kwonlyargcount
    return ParameterNames(
        positional=code.co_varnames[:end_of_positional],
        keyword_only=code.co_varnames[end_of_positional:end_of_keywords],
        starred=code.co_varnames[end_of_keywords : end_of_keywords + stars],
    )


def runs_alike(one: CodeType, other: CodeType) -> bool:
    """Whether two code objects are equal, but for what differs between compilations of a source."""
    if one == other:
        return True
    return replace_in_code(one, _normalize) == replace_in_code(other, _normalize)


def _normalize(code: CodeType) -> CodeType:
    """The code without what can differ between two compilations of one source."""
    # The line table has columns, which depend on the interpreter's options and on the patch release
    # that wrote a .pyc. And `types.coroutine` sets this flag on the code that it decorates.
    flags = code.co_flags & ~inspect.CO_ITERABLE_COROUTINE
    return code.replace(co_linetable=b"", co_flags=flags)
