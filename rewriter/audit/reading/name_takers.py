"""Which of the project's functions may turn a string into an object, or ask about one by its name.

A call with a string is followed only into those. `log("started")` is passed over, and
`wrap("Runner.step")` is followed.
"""

import ast
from collections.abc import Iterable, Iterator

from rewriter.audit.reading import values
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.values import Class, Function, Ref, Scope, Value

_WORDS = {"getattr", "setattr", "hasattr", "import_module", "__import__", "modules", "find_spec"}
_WORDS |= {"exec", "eval", "getsource", "signature", "dedent"}
_WORDS |= {"__version__", "metadata", "get_distribution"}
_MOST_WORDS = 60  # In a helper that only hands the name on. A longer function is not looked into.


def add_words(words: Iterable[str]) -> None:
    """For an idiom that takes its target as a string."""
    _WORDS.update(words)


def looks_up_names(function: Function) -> bool:
    """Whether it does so itself, by the words in it."""
    return not _WORDS.isdisjoint(function.file.words(function.node))


def takes_names(
    machine: Machine, code: ast.stmt | ast.expr, scope: Scope, owner: Class | None = None
) -> bool:
    """Whether code does so itself, through an alias, or through one of the project's helpers."""
    words = scope.file.words(code)
    if not _WORDS.isdisjoint(words):
        return True
    if len(words) > _MOST_WORDS:
        return False
    for value in _values_of(machine, words, scope, owner):
        if any(ref.path[-1] in _WORDS for ref in values.only(value, Ref)):
            return True
        for helper in values.only(value, Function):
            if helper.name in _WORDS or looks_up_names(helper):
                return True
    return False


def _values_of(
    machine: Machine, words: frozenset[str], scope: Scope, owner: Class | None
) -> Iterator[Value]:
    """What those of these words mean that are locals, globals, or members of the class."""
    for names in (scope.names, scope.module.names, owner.names if owner else {}):
        for word in sorted(word for word in words if word in names):
            yield machine.modules.settled(names[word])
