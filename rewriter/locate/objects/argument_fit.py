"""What a call must fit, and whether it does."""

import inspect
from dataclasses import dataclass, field
from enum import Enum

from rewriter.locate.objects.things import Thing
from rewriter.locate.parameters import Parameter
from rewriter.model import Target

_ONLY_BY_POSITION = inspect.Parameter.POSITIONAL_ONLY
_ONLY_BY_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_EITHER_WAY = inspect.Parameter.POSITIONAL_OR_KEYWORD


@dataclass(frozen=True)
class Passed:
    """The arguments of a call."""

    positional: int = 0  # Those before any `*args`.
    keywords: tuple[str, ...] = ()
    has_more_positional: bool = False  # `*args`, which may hold anything.
    has_more_keywords: bool = False  # `**kwargs`


@dataclass(frozen=True)
class Relay:
    """The one call to which a function hands its `**kwargs`, as `super().__init__(**kwargs)`."""

    called: Thing
    passed: Passed  # Without the function's own `*args` and `**kwargs`.
    takes_positional: bool  # Whether the function's `*args` go there too.
    changed: frozenset[str]  # The keywords that the function may take out first, or put in.


@dataclass(frozen=True)
class Callee:
    """One `def`, or the constructor that a class gets from its fields."""

    home: Target
    parameters: tuple[Parameter, ...]  # Without the one that gets the instance or the class.
    is_clear: bool = True  # False if a decorator or a metaclass may change which calls work.
    handled: frozenset[str] = frozenset()  # Keywords that its decorators may take out or put in.
    owners: dict[str, Target] = field(default_factory=dict)  # The class that declares each field.

    def has(self, kind: object) -> bool:
        return any(parameter.kind == kind for parameter in self.parameters)

    @property
    def positional(self) -> list[Parameter]:
        return [each for each in self.parameters if each.kind in (_ONLY_BY_POSITION, _EITHER_WAY)]

    @property
    def keywords(self) -> set[str]:
        """The parameters that a call may name."""
        return {
            each.name for each in self.parameters if each.kind in (_EITHER_WAY, _ONLY_BY_KEYWORD)
        }


class Fault(Enum):
    UNEXPECTED = "it has no such parameter"
    TOO_MANY = "it takes fewer positional arguments"
    TWICE = "a parameter gets a value by position and by keyword"
    MISSING = "a required parameter gets no value"


@dataclass(frozen=True)
class Misfit:
    """Why a call would raise `TypeError`."""

    callee: Callee  # The one that refuses, which may be one that `**kwargs` are handed on to.
    fault: Fault
    names: tuple[str, ...] = ()  # The keywords or parameters at fault.


def misfit_of(callee: Callee, passed: Passed) -> Misfit | None:
    """Binds a call to one callee as Python would. What `*args` and `**kwargs` hold always fits."""
    keywords = [name for name in passed.keywords if name not in callee.handled]
    named = callee.keywords
    unexpected = [name for name in keywords if name not in named]
    if unexpected and not callee.has(inspect.Parameter.VAR_KEYWORD):
        return Misfit(callee, Fault.UNEXPECTED, tuple(unexpected))
    is_too_many = passed.positional > len(callee.positional)
    if is_too_many and not callee.has(inspect.Parameter.VAR_POSITIONAL):
        return Misfit(callee, Fault.TOO_MANY)
    filled = {parameter.name for parameter in callee.positional[: passed.positional]}
    if twice := [name for name in keywords if name in filled and name in named]:
        return Misfit(callee, Fault.TWICE, tuple(twice))
    required = (each for each in callee.parameters if each.default is None)
    given = filled | callee.handled
    missing = [each.name for each in required if each.name not in given and _lacks(each, passed)]
    return Misfit(callee, Fault.MISSING, tuple(missing)) if missing else None


def _lacks(parameter: Parameter, passed: Passed) -> bool:
    """Whether a parameter that no plain positional argument fills surely gets no value."""
    may_be_named = parameter.name in passed.keywords or passed.has_more_keywords
    if parameter.kind == _ONLY_BY_POSITION:
        return not passed.has_more_positional
    if parameter.kind == _ONLY_BY_KEYWORD:
        return not may_be_named
    return parameter.kind == _EITHER_WAY and not (may_be_named or passed.has_more_positional)


def relayed(callee: Callee, relay: Relay, passed: Passed) -> Passed:
    """The arguments that a callee hands on, when it is called with `passed`."""
    kept = callee.keywords | callee.handled | relay.changed
    rest = [name for name in passed.keywords if name not in kept]
    positional = relay.passed.positional
    has_more_positional = relay.passed.has_more_positional
    if relay.takes_positional:
        positional += max(passed.positional - len(callee.positional), 0)
        has_more_positional |= passed.has_more_positional
    may_add_keywords = bool(relay.changed or callee.handled) or relay.passed.has_more_keywords
    return Passed(
        positional,
        (*relay.passed.keywords, *rest),
        has_more_positional,
        has_more_keywords=passed.has_more_keywords or may_add_keywords,
    )
