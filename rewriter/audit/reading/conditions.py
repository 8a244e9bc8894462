"""What must be true for a statement to run, as far as that depends on a library's release.

Conditions are recorded without any release at hand. `checks/guards.py` decides them for one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from rewriter.audit.reading.paths import Path
from rewriter.audit.string_patch import Operation

_MOST_FACTS = 200  # A larger condition is given up as `DOUBT`, so that none grows without bound.
_MOST_FACTS_IN_A_TEST = 12
UNKNOWN_BOUND = "?"  # In a `VersionIs` for `lib.BUILD >= 300`, which is no release's number.
PYTHON = "python"  # The package in a `VersionIs` that tests `sys.version_info`.


class Fixed(Enum):
    """A condition that is the same on every release."""

    ALWAYS = "always"
    NEVER = "never"
    SETTING = "it depends on something else, such as a setting"  # That is no guard.
    DOUBT = "it looks at a version or at code, in a way that is not followed"

    __hash__ = object.__hash__  # `Enum` has one in Python, which is many times slower.


ALWAYS, NEVER, SETTING, DOUBT = Fixed.ALWAYS, Fixed.NEVER, Fixed.SETTING, Fixed.DOUBT


class Sign(Enum):
    LESS = "<"
    AT_MOST = "<="
    EQUAL = "=="
    UNEQUAL = "!="
    AT_LEAST = ">="
    GREATER = ">"


_OPPOSITE_SIGNS = {
    Sign.LESS: Sign.AT_LEAST,
    Sign.AT_MOST: Sign.GREATER,
    Sign.EQUAL: Sign.UNEQUAL,
    Sign.UNEQUAL: Sign.EQUAL,
    Sign.AT_LEAST: Sign.LESS,
    Sign.GREATER: Sign.AT_MOST,
}


@dataclass(frozen=True, slots=True)
class Exists:
    """As `hasattr` tests it, or an `except` around an import."""

    path: Path


@dataclass(frozen=True, slots=True)
class IsSet:
    """It exists and is true, as in `if getattr(lib, "name", None):`."""

    path: Path


@dataclass(frozen=True, slots=True)
class VersionIs:
    """A comparison of a release's version with a bound.

    Only the numbers from `start` up to `stop` count: `VERSION[:2] == (4, 2)` has a `stop` of 2.
    """

    package: str  # A top-level package, a distribution, or `PYTHON`.
    sign: Sign
    bound: str
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True, slots=True)
class Contains:
    """A text is in a function's source, after the project has made these edits to it."""

    path: Path
    operations: tuple[Operation, ...]
    text: str


@dataclass(frozen=True, slots=True)
class Takes:
    """A function has a parameter of this name."""

    path: Path
    name: str


@dataclass(frozen=True, slots=True)
class HasParameters:
    """A function has exactly these parameters."""

    path: Path
    names: tuple[str, ...]


Fact: TypeAlias = Exists | IsSet | VersionIs | Contains | Takes | HasParameters


@dataclass(frozen=True, slots=True)
class Not:
    fact: Fact


@dataclass(frozen=True, eq=False)
class _Joined:
    """An `and` or an `or`. They are joined and compared often, so each keeps what that needs."""

    parts: "tuple[Condition, ...]"

    @cached_property
    def size(self) -> int:
        return sum(part.size if isinstance(part, _Joined) else 1 for part in self.parts)

    @cached_property
    def opposite(self) -> "Condition":
        kind = AnyOf if isinstance(self, AllOf) else AllOf
        return kind(tuple(map(negated, self.parts)))

    @cached_property
    def _hash(self) -> int:
        return hash(self.parts)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.parts == other.parts

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.parts,)  # A string has another hash in another process.


class AllOf(_Joined):
    pass


class AnyOf(_Joined):
    pass


class AnyWay(AnyOf):
    """An `or` of separate ways to some code. A doubt about one says nothing of the others."""


Condition: TypeAlias = Fixed | Fact | Not | AllOf | AnyOf


def fixed(is_true: bool) -> Fixed:
    return ALWAYS if is_true else NEVER


def negated(condition: Condition) -> Condition:
    """The opposite. That of a setting is a setting, and that of a doubt is a doubt."""
    match condition:
        case Fixed.ALWAYS:
            return NEVER
        case Fixed.NEVER:
            return ALWAYS
        case Fixed():
            return condition
        case Not(fact):
            return fact
        case VersionIs():
            return replace(condition, sign=_OPPOSITE_SIGNS[condition.sign])
        case AllOf() | AnyOf():
            return condition.opposite
    return Not(condition)


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(AllOf, conditions, neutral=ALWAYS, decisive=NEVER)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(AnyOf, conditions, neutral=NEVER, decisive=ALWAYS)


def any_way(conditions: Iterable[Condition]) -> Condition:
    return _joined(AnyWay, conditions, neutral=NEVER, decisive=ALWAYS)


def has_doubt(condition: Condition) -> bool:
    """Whether a part of it tests the release in a way that no release decides."""
    return any(
        leaf is DOUBT or (isinstance(leaf, VersionIs) and leaf.bound == UNKNOWN_BOUND)
        for leaf in leaves(condition)
    )


def leaves(condition: Condition) -> Iterator[Fixed | Fact]:
    """All that a condition is made of, whether it is negated there or not."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from leaves(part)
        case Not(fact):
            yield fact
        case _:
            yield condition


def _joined(
    kind: type[AllOf] | type[AnyOf],
    conditions: Iterable[Condition],
    *,
    neutral: Fixed,
    decisive: Fixed,
) -> Condition:
    """An `and` or an `or`. A `neutral` part changes nothing, and a `decisive` one settles it."""
    given = [condition for condition in conditions if condition is not neutral]
    if len(given) <= 1:
        return given[0] if given else neutral
    parts: dict[Condition, None] = {}  # A set that keeps its order.
    for condition in given:
        if isinstance(condition, AllOf | AnyOf) and type(condition) is kind:
            parts.update(dict.fromkeys(condition.parts))
        else:
            parts[condition] = None
    if decisive in parts:
        return decisive
    if len(parts) == 1:
        return next(iter(parts))
    if any(not isinstance(part, Fixed) and negated(part) in parts for part in [*given, *parts]):
        return decisive  # As in `x or not x`.
    joined = kind(tuple(parts))
    if joined.size > _MOST_FACTS and kind is AllOf:
        joined = AllOf(tuple(dict.fromkeys(map(_untangled, parts))))
    return joined if joined.size <= _MOST_FACTS else DOUBT


def _untangled(part: Condition) -> Condition:
    """A long chain of `if`s about options leaves a large part, which is no test of a release."""
    if not isinstance(part, _Joined) or part.size <= _MOST_FACTS_IN_A_TEST:
        return part
    facts = set(leaves(part))
    tests_version = DOUBT in facts or any(isinstance(fact, VersionIs) for fact in facts)
    return SETTING if SETTING in facts and not tests_version else part
