"""Which of the project's functions may turn a string into an object, or ask about one by its name.

A call with a string is followed only into those. `log("started")` is passed over, and
`wrap("Runner.step")` is followed.
"""

from collections.abc import Iterable

from rewriter.audit.reading import values
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.values import Function, Ref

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


def takes_names(machine: Machine, function: Function) -> bool:
    """Whether it does so itself, through an alias, or through another of the project's helpers."""
    if looks_up_names(function):
        return True
    words = function.file.words(function.node)
    if len(words) > _MOST_WORDS:
        return False
    module = function.scope.module
    members = function.owner.names if function.owner else {}
    for word in words:
        value = machine.modules.settled(module.names.get(word) or members.get(word) or ())
        if any(ref.path[-1] in _WORDS for ref in values.only(value, Ref)):
            return True
        for helper in values.only(value, Function):
            if helper.name in _WORDS or looks_up_names(helper):
                return True
    return False
