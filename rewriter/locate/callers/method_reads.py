"""The places that read a method, and whose method each of them means."""

import ast
import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from rewriter.locate.callers.caller import Link
from rewriter.locate.callers.census import census_of
from rewriter.locate.callers.corpus import Corpus, nearest_first
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver, stores_of
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import AClass, AnInstance, ASuper, Thing
from rewriter.model import Target

_RARE = 12  # Modules that define a method's name. With more, a call of that name tells little.
# On a receiver of unknown class, these are more likely Python's than the library's.
_PYTHONS_METHODS = frozenset(
    name for kind in (dict, list, set, str, bytes, io.TextIOWrapper) for name in dir(kind)
)


class Seat(Enum):
    """Where a function is put in the place of a method. That decides which calls reach it."""

    CLASS = "in the class, so that the library's subclasses and their `super()` reach it too"
    OBJECT = "on an instance that the library makes, or in a subclass that it makes instead"
    SUBCLASS = "in a new subclass, which a call on an object of the library's own making misses"


@dataclass(frozen=True)
class Method:
    """A method as one class has it, whether the class defines or inherits it."""

    cls: Target  # Where the class is defined.
    name: str
    seat: Seat = Seat.CLASS

    @property
    def is_overridden(self) -> bool:
        return self.seat is not Seat.CLASS


@dataclass(frozen=True)
class MethodRead:
    spot: Spot  # An attribute, or a string with the method's name.
    is_sure: bool
    is_on_class: bool = False  # As in `Class.method(instance)`.
    link: Link = Link.LIVE


class MethodReads:
    def __init__(self, corpus: Corpus, inference: Inference) -> None:
        self._corpus = corpus
        self._inference = inference
        self._census = functools.cache(functools.partial(census_of, corpus.library))
        self.is_shadowed = functools.cache(self._is_shadowed)

    def family_modules(self, cls: Target) -> list[str]:
        """The modules of a class and of its ancestors."""
        return list(dict.fromkeys(each.module for each in self._corpus.lineage(cls)))

    def other_modules(self, method: Method, *, only_naming: bool = False) -> Iterator[str]:
        """The further modules that may read a method, first those that name its class."""
        family = self.family_modules(method.cls)
        for package in self._packages(method):
            census = self._census(package, method.name)
            # In another class, `self` and `super()` lead to no override of the project's.
            readers = census.outside_readers if method.is_overridden else census.readers
            nearest = nearest_first((m for m in readers if m not in family), method.cls.module)
            if not nearest:
                continue
            naming = set(self._corpus.mentioning(package, _own_name(method.cls)))
            yield from (module for module in nearest if module in naming)
            if not only_naming:
                with_their_own = set(census.definers) - set(census.outside_readers)
                yield from (m for m in nearest if m not in naming and m not in with_their_own)

    def is_rare(self, method: Method) -> bool:
        """Whether so few modules define its name that a call of that name likely means it."""
        censuses = (self._census(package, method.name) for package in self._packages(method))
        return all(len(census.definers) <= _RARE for census in censuses)

    def _packages(self, method: Method) -> list[str]:
        """The top-level packages of a class, and of the ancestor that defines its method."""
        home = self._corpus.member(method.cls, method.name) or method.cls
        return list(dict.fromkeys([method.cls.package, home.package]))

    def in_module(self, module: str, method: Method) -> Iterator[MethodRead]:
        """The places in one module that read a method, or may."""
        for spot in self._corpus.search(module, method.name):
            match spot.node:
                case ast.Attribute(receiver, _, ast.Load()):
                    read = self._on_receiver(spot, spot.child(receiver), method)
                case ast.Constant():
                    read = self._by_string(spot, method)
                case ast.Name(_, ast.Load()) if self._is_in_class_body(spot, method):
                    read = MethodRead(spot, is_sure=True, is_on_class=True, link=Link.CAPTURED)
                case _:
                    read = None
            if read and not self.is_shadowed(spot.within, method.cls):
                yield read

    def _is_in_class_body(self, name: Spot, method: Method) -> bool:
        """Whether a plain name means the method, as in `alias = method` in its class."""
        return name.within in self._corpus.lineage(method.cls) and bool(stores_of(name))

    def _by_string(self, string: Spot, method: Method) -> MethodRead | None:
        assert string.parent is not None
        match string.parent.node:
            case ast.Call(ast.Name("getattr"), [receiver, name, *_]) if name is string.node:
                return self._on_receiver(string, string.parent.child(receiver), method)
            case ast.Call(ast.Name("hasattr" | "setattr")):
                return None
        return MethodRead(string, is_sure=False)

    def _on_receiver(self, spot: Spot, receiver: Spot, method: Method) -> MethodRead | None:
        """Whether the method is what `spot` takes from a receiver. None if it surely is not."""
        things = self._inference.of(receiver)
        if not things:
            return MethodRead(spot, is_sure=False)
        reached = [thing for thing in things if self._has_method(thing, method)]
        if not reached:
            is_open = not things.is_complete or self._may_be_mixed(receiver, method)
            return MethodRead(spot, is_sure=False) if is_open else None
        is_made_here = all(isinstance(each, AnInstance) and each.is_exact for each in reached)
        if method.seat is Seat.SUBCLASS and is_made_here:
            return None if things.is_complete else MethodRead(spot, is_sure=False)
        is_on_class = all(isinstance(thing, AClass) for thing in reached)
        return MethodRead(spot, is_sure=True, is_on_class=is_on_class)

    def _may_be_mixed(self, receiver: Spot, method: Method) -> bool:
        """Whether `self` is of a class that lacks the method, and so expects it of another base."""
        cls = Target(receiver.module.name, receiver.within.container)
        if method.is_overridden or not is_own_receiver(receiver):
            return False
        return self._corpus.member(cls, method.name) is None and not self._corpus.unread_bases(cls)

    def _has_method(self, thing: Thing, method: Method) -> bool:
        """Whether reading the method's name from something may give this very method."""
        match thing:
            case AClass(cls, is_exact=True):
                return not method.is_overridden and self.inherits(cls, method)
            case AnInstance(cls, is_exact) | AClass(cls, is_exact):
                if cls == method.cls or self.inherits(cls, method):
                    return True
                return not is_exact and cls in self._corpus.lineage(method.cls)
            case ASuper(cls) if not method.is_overridden:
                return self._finds(self._corpus.lineage(cls)[1:], method)
        return False

    def inherits(self, cls: Target, method: Method) -> bool:
        """Whether a class is the method's, or a subclass that does not override it."""
        if method.is_overridden:
            return cls == method.cls
        return self._finds(self._corpus.lineage(cls), method)

    def _finds(self, order: list[Target], method: Method) -> bool:
        """Whether a search through these classes comes to the method's before any other has it."""
        if method.cls not in order:
            return False
        return self._corpus.owner(order[: order.index(method.cls)], method.name) is None

    def _is_shadowed(self, function: Target, cls: Target) -> bool:
        """Whether a function is an ancestor's method that never runs on instances of `cls`.

        That is so if a nearer class overrides it, and does not call it.
        """
        owner = Target(function.module, function.container)
        if owner not in self._corpus.lineage(cls)[1:]:
            return False
        name = _own_name(function)
        override = self._corpus.member(cls, name)
        if override is None or override == function:
            return False
        return not any(spot.search(name) for spot in self._corpus.definitions(override))


def may_be_pythons(name: str) -> bool:
    """Whether strings, collections or files have a method of this name too."""
    return name in _PYTHONS_METHODS


def _own_name(target: Target) -> str:
    _, _, name = target.qualname.rpartition(".")
    return name
