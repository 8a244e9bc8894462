"""What the audit knows of an expression's value: each thing that it may be, and when.

After `try: from lib import A` and `except ImportError: A = None`, the value of `A` has two options:
`Ref(("lib", "A"))` when that exists, and `Const(None)` when it does not.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

from rewriter.audit.reading import conditions
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.conditions import ALWAYS, DOUBT, NEVER, SETTING, Condition
from rewriter.audit.reading.namespace import Namespace
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.paths import WILD, Hop, Path
from rewriter.audit.reading.places import Place
from rewriter.audit.string_patch import Action, Operation
from rewriter.locate.syntax import FunctionNode

_ITEMS_SAMPLED = 3
MOST_OPTIONS = 64
MOST_ITEMS = 1_000  # Of a loop that is gone through item by item.

Scope: TypeAlias = "Namespace[Value]"


@dataclass(frozen=True, slots=True)
class Unknown:
    probes: bool = False  # It derives from a version, a signature or source text.
    is_parameter: bool = False  # It is an argument of a function whose caller is not known.


@dataclass(frozen=True, slots=True)
class Const:
    value: object


@dataclass(frozen=True, slots=True)
class Pattern:
    """A string of which a part is computed. `WILD` stands for that part."""

    text: str
    form: str = ""  # What `str.format` was called on, if that made it.


@dataclass(frozen=True, slots=True)
class Test:
    """True or false, by a condition."""

    condition: Condition


@dataclass(frozen=True, slots=True)
class Ref:
    """Something in another package."""

    path: Path
    is_soft: bool = False  # It was asked for with a default, and so may be absent.


@dataclass(frozen=True, slots=True)
class VersionOf:
    """A package's version in any form, or the numbers in it from `start` up to `stop`."""

    package: str
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True, slots=True)
class ParsedVersion:
    """What a function that is not followed makes of a text such as "4.2".

    If it is compared, the function has parsed it. If it is tested, the function was a predicate.
    """

    text: str


@dataclass(frozen=True, slots=True)
class SignatureOf:
    """The signature of another package's function, or the names in it."""

    path: Path


@dataclass(frozen=True, slots=True)
class SourceOf:
    """A function's source with what was done to it, or the function that `exec` made of that."""

    path: Path
    operations: tuple[Operation, ...] = ()

    def after(self, operation: Operation) -> "SourceOf":
        return SourceOf(self.path, (*self.operations, operation))

    def blurred(self) -> "SourceOf":
        """The same, after something that is not followed."""
        unfollowed = Operation(Action.UNFOLLOWED)
        return self if self.operations[-1:] == (unfollowed,) else self.after(unfollowed)


@dataclass(frozen=True, slots=True, eq=False)
class Items:
    """A list, a tuple or a set; with `values`, a dict."""

    keys: "tuple[Value, ...]"
    values: "tuple[Value, ...] | None" = None
    is_complete: bool = False  # It cannot have grown since it was written out, as a tuple cannot.

    @property
    def sample(self) -> "tuple[Value, ...]":
        """Its first keys and values, which show what kind of thing it holds."""
        return (*self.keys[:_ITEMS_SAMPLED], *(self.values or ())[:_ITEMS_SAMPLED])


@dataclass(frozen=True, slots=True)
class Module:
    """One of the project's modules."""

    name: str


@dataclass(frozen=True, slots=True)
class Imported:
    """A name from one of the project's modules, which is looked up only if it is used."""

    module: str
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """One of the project's functions, perhaps with some arguments supplied."""

    node: FunctionNode | ast.Lambda
    scope: Scope  # The one that it was defined in.
    defaults: "Mapping[str, Value]"
    owner: "Class | None" = None  # The class in whose body it stands.
    style: Style = Style.PLAIN
    given: "tuple[Value, ...]" = ()  # Its first arguments, as of a bound method.
    given_by_name: "tuple[tuple[str, Value], ...]" = ()
    is_bound: bool = False

    @property
    def name(self) -> str:
        return "<lambda>" if isinstance(self.node, ast.Lambda) else self.node.name

    @property
    def file(self) -> OwnFile:
        return self.scope.file

    @property
    def place(self) -> Place:
        return Place(self.file.path, self.node.lineno)


@dataclass(frozen=True, slots=True)
class Wrapped:
    """Code that calls whatever it replaces, and takes any arguments, as wrapt makes it."""

    wrapper: Function | None


@dataclass(frozen=True, slots=True)
class BoundMethod:
    """A method that was bound by hand, of a function that is not known."""


@dataclass(eq=False)
class Class:
    """One of the project's classes."""

    name: str
    file: OwnFile
    line: int
    ancestors: "tuple[Class | Path, ...]"  # In the order that Python searches them.
    is_open: bool  # Whether it has a base that is not known.
    is_decorated: bool = False
    has_metaclass: bool = False  # Its own statement names one, other than `ABCMeta`.
    names: "dict[str, Value]" = field(default_factory=dict)
    fields: "dict[str, Value]" = field(default_factory=dict)  # Annotated names, with their classes.
    methods: list[Function] = field(default_factory=list)  # Without their decorators.

    @cached_property
    def place(self) -> Place:
        return Place(self.file.path, self.line)

    @cached_property
    def own_order(self) -> "list[Class]":
        """The class and its ancestors in the project."""
        return [self, *(ancestor for ancestor in self.ancestors if isinstance(ancestor, Class))]

    @cached_property
    def foreign_bases(self) -> tuple[Path, ...]:
        return tuple(ancestor for ancestor in self.ancestors if not isinstance(ancestor, Class))

    @cached_property
    def any_instance(self) -> "Instance":
        return Instance(self)

    @cached_property
    def setters(self) -> dict[str, list[Function]]:
        """For each attribute, the methods of the class and its ancestors that assign to it."""
        found: dict[str, list[Function]] = {}
        for cls in self.own_order:
            for method in cls.methods:
                for name in method.file.fields_set_in(method.node):
                    found.setdefault(name, []).append(method)
        return found


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """An instance of one of the project's classes."""

    cls: Class
    # What its constructor has stored, if that call was followed. Otherwise it is any instance.
    fields: "dict[str, Value] | None" = None


@dataclass(frozen=True, slots=True)
class Super:
    """What `super()` gives in a method of `cls`."""

    cls: Class
    receiver: Class | Instance


@dataclass(frozen=True, slots=True, eq=False)
class Pending:
    """A decorator that an idiom has made, such as `when_imported("lib")`. It waits for a call."""

    name: str  # The idiom that takes the call, with these arguments before the call's own.
    given: "tuple[Value, ...]"


Atom: TypeAlias = (
    Unknown | Const | Pattern | Test | Ref | VersionOf | ParsedVersion | SignatureOf | SourceOf
    | Items | Module | Imported | Function | Wrapped | BoundMethod | Class | Instance | Super
    | Pending
)  # fmt: skip
A = TypeVar("A", bound=Atom)


class Option(NamedTuple):
    atom: Atom
    when: Condition


Value: TypeAlias = tuple[Option, ...]


def just(atom: Atom) -> Value:
    return (Option(atom, ALWAYS),)


UNKNOWN = just(Unknown())
PROBING = just(Unknown(probes=True))
PARAMETER = just(Unknown(is_parameter=True))
NONE = just(Const(None))
NO_RETURN = just(Unknown())  # Told by its identity: what `sys.exit()` gives.


def only(value: Value, kind: type[A]) -> list[A]:
    """The things of one kind that a value may be."""
    return [atom for atom, _ in value if isinstance(atom, kind)]


def options_of(value: Value, kind: type[A]) -> list[tuple[A, Condition]]:
    """The same, each with its condition."""
    return [(atom, when) for atom, when in value if isinstance(atom, kind)]


def is_unknown(value: Value) -> bool:
    return value is UNKNOWN or all(isinstance(atom, Unknown) for atom, _ in value)


def is_code(atom: Atom) -> bool:
    """Whether it is code or another package's object, or carries or names some."""
    match atom:
        case Ref(path):
            is_made_here = Hop.RESULT in path or Hop.INSTANCE in path[:-1]
            return not is_made_here and path[0] != "builtins"
        case Items():
            return any(is_code(inner) for value in atom.sample for inner, _ in value)
        case Instance(fields=fields):
            return fields is not None
        case Const(str(text)):
            return "." in text and all(part.isidentifier() for part in text.split("."))
    return isinstance(atom, Function | Class | SourceOf | VersionOf | Wrapped)


def constant(value: Value) -> object:
    """The constant that a value surely is. None if it is no single constant."""
    if len(value) == 1 and isinstance(value[0].atom, Const):
        return value[0].atom.value
    return None


def strings(value: Value) -> Iterator[tuple[str, Condition]]:
    """What a value may be as a name. Text that is not known is `WILD`."""
    for atom, when in value:
        if isinstance(atom, Pattern):
            yield atom.text, when
        elif not isinstance(atom, Const):
            yield WILD, when
        elif isinstance(atom.value, str):
            yield atom.value, when


def items_of(value: Value) -> list[Value] | None:
    """What a loop over it gives. None if that is not known, as of a list that starts empty.

    It gives at most one more than `MOST_ITEMS`, so that no list can double again and again.
    """
    tables = options_of(value, Items)
    found = [under(key, when) for table, when in tables for key in table.keys[: MOST_ITEMS + 1]]
    if len(tables) > 1:  # Mostly one list, before and after an `append` in a branch.
        found = list(dict.fromkeys(found))
    return [item for item in found if item][: MOST_ITEMS + 1] or None


def under(value: Value, condition: Condition) -> Value:
    """The value, but only when a condition holds. It is empty if that is never."""
    if condition is ALWAYS or condition is SETTING:
        return value
    options = (Option(atom, conditions.all_of([when, condition])) for atom, when in value)
    return tuple(option for option in options if option.when is not NEVER)


def union(values: Iterable[Value]) -> Value:
    """A value that may be any of these."""
    given = [value for value in values if value]
    if not given:
        return UNKNOWN
    if all(value is given[0] for value in given):
        return given[0]
    whens: dict[Atom, Condition] = {}
    for value in given:
        for atom, when in value:
            earlier = whens.get(atom)
            if earlier is None:
                whens[atom] = when
            elif earlier is not when and earlier is not ALWAYS:
                whens[atom] = conditions.any_of([earlier, when])
    options = tuple(Option(atom, when) for atom, when in whens.items())
    if len(options) > MOST_OPTIONS:
        return options[:MOST_OPTIONS] + UNKNOWN
    return options


def derived(values: Iterable[Value]) -> Value:
    """What comes of these in a way that is not followed."""
    for value in values:
        if value is not UNKNOWN and any(_probes(atom) for atom, _ in value):
            return PROBING
    return UNKNOWN


def _probes(atom: Atom) -> bool:
    if isinstance(atom, Unknown):
        return atom.probes
    if isinstance(atom, Test):
        facts = conditions.leaves(atom.condition)
        return any(isinstance(fact, conditions.VersionIs) for fact in facts)
    return isinstance(atom, VersionOf | ParsedVersion | SignatureOf | SourceOf)


def as_test(condition: Condition) -> Value:
    return UNKNOWN if condition is SETTING else just(Test(condition))


def truth(value: Value, *, none_only: bool = False) -> Condition:
    """When a value is true. With `none_only`, when it is not None."""
    if value is UNKNOWN:
        return SETTING
    tests = [_truth(option, none_only) for option in value]
    if all(test == tests[0] for test in tests):
        return tests[0] if tests else NEVER
    # Options without conditions of their own come from branches on a setting.
    whens = [SETTING if when is ALWAYS else when for _, when in value]
    return conditions.any_of(map(conditions.all_of, zip(tests, whens, strict=True)))


def _truth(option: Option, none_only: bool) -> Condition:
    match option.atom:
        case Unknown(probes):
            return DOUBT if probes else SETTING
        case ParsedVersion() | VersionOf() if not none_only:
            return DOUBT
        case Const(value):
            return conditions.fixed(value is not None if none_only else bool(value))
        case Ref((_, *_, "PY2" | "PY3" as flag)):  # As six has them, and its many copies.
            sign = conditions.Sign.LESS if flag == "PY2" else conditions.Sign.AT_LEAST
            return ALWAYS if none_only else conditions.VersionIs(conditions.PYTHON, sign, "3")
        case Ref(path, is_soft=True):
            return conditions.IsSet(path)
        case Ref():
            # With a condition, it is what a fallback such as None stands in for. Else it is a flag.
            return SETTING if option.when is ALWAYS else ALWAYS
        case Test(condition):
            return ALWAYS if none_only else condition
        case Items(keys, is_complete=is_complete) if not none_only:
            return conditions.fixed(bool(keys)) if is_complete else SETTING
    return ALWAYS
