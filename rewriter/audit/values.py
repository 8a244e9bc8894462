"""What the audit knows of an expression's value: each thing that it may be, and when."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from rewriter.audit import conditions as c
from rewriter.audit.conditions import Condition
from rewriter.audit.lowering import Code
from rewriter.locate import Source
from rewriter.locate.linearization import linearize

T = TypeVar("T")

MAX_OPTIONS = 64
# Steps of a path beside names and "[key]".
CALLED = "()"  # What calling it gives.
INSTANCE = "(?)"  # An instance of it or of a subclass.
WILD = "*"  # In a name, text that is computed at run time.

Path = tuple[str, ...]
Value = tuple[tuple[Any, Condition], ...]


@dataclass(frozen=True)
class Ref:
    """Something in another package."""

    path: Path
    is_soft: bool = False  # It was asked for with a default, and so may be absent.


@dataclass(frozen=True)
class Const:
    value: Any


@dataclass(frozen=True)
class Unknown:
    probes: bool = False  # It derives from a version, a signature or source text.


@dataclass(frozen=True)
class Pattern:
    """A string with `WILD` in it."""

    text: str
    form: str = ""  # What `str.format` was called on, if that made it.


@dataclass(frozen=True)
class Test:
    condition: Condition


@dataclass(frozen=True)
class Version:
    package: str


@dataclass(frozen=True)
class Parameters:
    """A function's signature, or the names in it."""

    path: Path


@dataclass(frozen=True)
class Text:
    """A function's source with what was done to it, or the function that `exec` made of that."""

    path: Path
    steps: tuple[tuple[Any, ...], ...] = ()


@dataclass(frozen=True, eq=False)
class Items:
    """A list or a dict. Each key has its condition, which a comprehension's `if` may give."""

    keys: tuple[Value, ...]
    values: tuple[Value, ...] | None = None


@dataclass(eq=False)
class Scope:
    source: Source
    outer: "Scope | None" = None
    names: dict[str, Value] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    foreign_stars: list[Ref] = field(default_factory=list)

    @property
    def module(self) -> "Scope":
        return self.outer.module if self.outer else self


@dataclass(frozen=True)
class Module:
    """One of the project's, or a name in it that has not been looked up yet."""

    name: str
    attribute: str = ""


@dataclass(frozen=True, eq=False)
class Function:
    code: Code
    scope: Scope
    style: str = ""  # "static", "class" or "property"; "object" for one that no instance binds.
    given: tuple[Value, ...] = ()  # Its first arguments, as of a bound method.
    keywords: tuple[str, ...] = ()  # Those that a partial supplies.
    is_bound: bool = False


@dataclass(frozen=True, eq=False)
class Class:
    name: str
    names: dict[str, Value]
    ancestors: "tuple[Class, ...]"  # Those in the project, in the order that Python searches.

    @classmethod
    def derived_from(cls, name: str, bases: Iterable[Value]) -> "Class":
        own = dict.fromkeys(each for base in bases for each in only(base, Class))
        orders = [[base, *base.ancestors] for base in own]
        # Alternatives for one base, as from the branches of an `if`, may allow no common order.
        ancestors = linearize(orders) or [each for order in orders for each in order]
        return cls(name, {}, tuple(ancestors[:MAX_OPTIONS]))


@dataclass(frozen=True)
class Own:
    """An instance of one of the project's classes."""

    kind: Class


def place_of(scope: Scope, code: Code) -> tuple[str, tuple[int, int], str]:
    return scope.source.path, code.lines, code.name


def is_instance(path: Path) -> bool:
    """Whether it leads to an object that was made at run time, or into one."""
    return (CALLED in path or INSTANCE in path) and "__class__" not in path


def just(atom: object) -> Value:
    return ((atom, c.TRUE),)


UNKNOWN, PROBING, NONE = just(Unknown()), just(Unknown(probes=True)), just(Const(None))
_PROBES = (Version, Parameters, Text)


def only(value: Value, kind: type[T]) -> list[T]:
    return [atom for atom, _ in value if isinstance(atom, kind)]


def strings(value: Value) -> Iterator[tuple[str, Condition]]:
    """What it may be as a name. Unknown text is `WILD`."""
    for atom, when in value:
        if isinstance(atom, Const):
            yield from [(atom.value, when)] if isinstance(atom.value, str) else []
        else:
            yield atom.text if isinstance(atom, Pattern) else WILD, when


def under(value: Value, condition: Condition) -> Value:
    if condition in (c.TRUE, c.MAYBE):
        return value
    options = ((atom, c.all_of([when, condition])) for atom, when in value)
    return tuple(option for option in options if option[1] != c.FALSE)


def union(values: Iterable[Value]) -> Value:
    whens: dict[Any, Condition] = {}
    for value in values:
        for atom, when in value:
            known = whens.get(atom)
            is_complete = known is not None and known == c.negated(when) and known != c.DOUBT
            whens[atom] = c.TRUE if is_complete else c.any_of([known, when]) if known else when
    options = tuple(whens.items())
    return options[:MAX_OPTIONS] + UNKNOWN * (len(options) > MAX_OPTIONS) or UNKNOWN


def derived(values: Iterable[Value]) -> Value:
    """What comes of these in a way that is not followed."""
    atoms = (atom for value in values for atom, _ in value)
    probes = any(isinstance(a, _PROBES) or getattr(a, "probes", False) for a in atoms)
    return PROBING if probes else UNKNOWN


def truth(value: Value, is_none: bool = False) -> Condition:
    """When it is true, or with `is_none` when it is not None."""
    tests = [_truth(atom, is_none) for atom, _ in value]
    if len(set(tests)) == 1:
        return tests[0]
    pairs = zip(tests, value, strict=True)
    # Options without conditions of their own come from branches on something else.
    return c.any_of(c.all_of([t, c.MAYBE if when == c.TRUE else when]) for t, (_, when) in pairs)


def _truth(atom: object, is_none: bool) -> Condition:
    match atom:
        case Const(value):
            return c.of(value is not None if is_none else value)
        case Ref(path, is_soft):
            return c.fact("set", path) if is_soft else c.MAYBE
        case Test(condition):
            return c.TRUE if is_none else condition
        case Unknown(probes):
            return c.DOUBT if probes else c.MAYBE
        case Items():
            return c.TRUE if is_none else c.MAYBE
    return c.TRUE
