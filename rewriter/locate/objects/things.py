"""The things that source can show an expression to be, and sets of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from rewriter.model import Target


@dataclass(frozen=True)
class AModule:
    name: str


@dataclass(frozen=True)
class AClass:
    """A library's class. With `mixins`, a class that only inherits from `home` and from those."""

    home: Target
    is_exact: bool = True  # Otherwise it may be a subclass, as `cls` may.
    mixins: tuple[Target, ...] = ()

    @property
    def homes(self) -> tuple[Target, ...]:
        return (self.home, *self.mixins)


@dataclass(frozen=True)
class AnInstance:
    """Its fields are those of its class."""

    cls: Target
    is_exact: bool
    mixins: tuple[Target, ...] = ()


Receiver: TypeAlias = AClass | AnInstance


@dataclass(frozen=True)
class ASuper:
    """What `super()` gives in a method of `cls`."""

    cls: Target
    receiver: Receiver | None = None  # What the method was read from, if that is known.


@dataclass(frozen=True)
class AFunction:
    home: Target
    read_from: Receiver | None = None


@dataclass(frozen=True)
class ACollection:
    """A list, a table or the like."""

    element: "Thing"


@dataclass(frozen=True)
class Foreign:
    """A literal, or a name that is imported from a package which is not read."""

    dotted: str = ""  # As in "functools.partial".


Thing: TypeAlias = AModule | AClass | AnInstance | ASuper | AFunction | ACollection | Foreign
Holder: TypeAlias = AModule | AClass | AnInstance  # Source can show which attributes these have.


def class_of(receiver: Receiver) -> AClass:
    if isinstance(receiver, AClass):
        return receiver
    return AClass(receiver.cls, receiver.is_exact, receiver.mixins)


def instance_of(cls: AClass) -> AnInstance:
    return AnInstance(cls.home, cls.is_exact, cls.mixins)


def place_of(holder: Holder) -> Target:
    """Where a module or a class is. For an instance, where its class is."""
    return Target(holder.name, "") if isinstance(holder, AModule) else class_of(holder).home


@dataclass(frozen=True)
class Options:
    """What an expression may be, leaving `None` aside.

    A search for callers goes through all the options, since any of them may lead to a call. A
    claim that something is broken rests on `only`.
    """

    known: tuple[Thing, ...] = ()
    is_complete: bool = True  # False if it may also be something else.

    def __iter__(self) -> Iterator[Thing]:
        return iter(self.known)

    def __bool__(self) -> bool:
        return bool(self.known)

    def __or__(self, other: "Options") -> "Options":
        return union([self, other])

    @property
    def only(self) -> Thing | None:
        """The one thing that it surely is. Instances of one class count as one."""
        if not self.is_complete or not self.known:
            return None
        first, *others = self.known
        if not others:
            return first
        if isinstance(first, AnInstance):
            loose = replace(first, is_exact=False)
            if set(self.known) == {loose, replace(first, is_exact=True)}:
                return loose
        return None


NOTHING = Options()  # As for the expression `None`.
UNSEEN = Options(is_complete=False)


def surely(thing: Thing) -> Options:
    return Options((thing,))


def perhaps(things: Iterable[Thing]) -> Options:
    return Options(tuple(dict.fromkeys(things)), is_complete=False)


def union(parts: Iterable[Options]) -> Options:
    known: dict[Thing, None] = {}  # A set that keeps its order.
    is_complete = True
    for part in parts:
        known.update(dict.fromkeys(part.known))
        is_complete = is_complete and part.is_complete
    return Options(tuple(known), is_complete)
