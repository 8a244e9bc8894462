"""The places that read a method, and whose method each of them means."""

import ast
import functools
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from rewriter.locate.callers.caller import Link
from rewriter.locate.callers.corpus import Corpus, nearest_first
from rewriter.locate.meaning import member_of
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
        self.is_shadowed = functools.cache(self._is_shadowed)

    def family_modules(self, cls: Target) -> list[str]:
        """The modules of a class and of its ancestors."""
        return list(dict.fromkeys(each.module for each in self._corpus.lineage(cls)))

    def naming_modules(self, method: Method) -> Iterator[str]:
        """The modules outside its family that may read a method, and that name its class."""
        family = self.family_modules(method.cls)
        read = re.compile(_read_of(method.name).encode())
        for package in self._packages(method):
            naming = self._corpus.mentioning(package, _own_name(method.cls))
            for module in nearest_first(naming, method.cls.module):
                if module not in family and read.search(self._corpus.text(module)):
                    yield module

    def other_modules(self, method: Method) -> Iterator[str]:
        """All that may read a method outside its family, first those that name its class."""
        seen = set(self.family_modules(method.cls))
        for package in self._packages(method):
            reading = self._corpus.matching(package, _read_of(method.name), method.name)
            others = [module for module in reading if module not in seen]
            if not others:
                continue
            naming = set(self._corpus.mentioning(package, _own_name(method.cls)))
            nearest = nearest_first(others, method.cls.module)
            yield from (module for module in nearest if module in naming)
            passed_over = naming | self._only_by_self(package, method.name)
            yield from (module for module in nearest if module not in passed_over)

    def _packages(self, method: Method) -> list[str]:
        """The top-level packages of a class, and of the ancestor that defines its method."""
        owner = self._corpus.meaning(member_of(method.cls, method.name)).home or method.cls
        return list(dict.fromkeys([method.cls.package, owner.package]))

    def is_rare(self, method: Method) -> bool:
        """Whether so few modules define its name that a call of that name likely means it."""
        counts = (len(self._definers(package, method.name)) for package in self._packages(method))
        return all(count <= _RARE for count in counts)

    def _only_by_self(self, package: str, name: str) -> set[str]:
        """The modules that define a method of this name, and read it only from `self`."""
        word = re.escape(name)
        otherwise = rf"{word}(?<=[.\"']{word})(?<!self\.{word})(?<!super\(\)\.{word})\b"
        return set(self._definers(package, name)) - set(
            self._corpus.matching(package, otherwise, name)
        )

    def _definers(self, package: str, name: str) -> list[str]:
        """The modules with a `def` of this name."""
        return self._corpus.matching(package, rf"def {re.escape(name)}\b", name)

    def in_module(self, module: str, method: Method) -> Iterator[MethodRead]:
        """The places in one module that read a method, or may."""
        for spot in self._corpus.search(module, method.name):
            if self.is_shadowed(spot.within, method.cls):
                continue
            match spot.node:
                case ast.Attribute(receiver, _, ast.Load()):
                    read = self._on_receiver(spot, spot.child(receiver), method)
                case ast.Constant():
                    read = self._by_string(spot, method)
                case ast.Name(_, ast.Load()) if self._is_in_class_body(spot, method):
                    read = MethodRead(spot, is_sure=True, is_on_class=True, link=Link.CAPTURED)
                case _:
                    read = None
            if read:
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
        return self._corpus.meaning(member_of(cls, method.name)).exists is False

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
        earlier = [member_of(cls, method.name) for cls in order[: order.index(method.cls)]]
        return not any(self._corpus.meaning(member).home == member for member in earlier)

    def _is_shadowed(self, function: Target, cls: Target) -> bool:
        """Whether a function is an ancestor's method that never runs on instances of `cls`.

        That is so if a nearer class overrides it, and does not call it.
        """
        owner = Target(function.module, function.container)
        if owner not in self._corpus.lineage(cls)[1:]:
            return False
        name = _own_name(function)
        override = self._corpus.meaning(member_of(cls, name)).home
        if override is None or override == function:
            return False
        return not any(spot.search(name) for spot in self._corpus.definitions(override))


def may_be_pythons(name: str) -> bool:
    """Whether strings, collections or files have a method of this name too."""
    return name in _PYTHONS_METHODS


def _read_of(name: str) -> str:
    """A regular expression for `.name` and for the string "name"."""
    word = re.escape(name)
    return rf"{word}(?<=[.\"']{word})\b"


def _own_name(target: Target) -> str:
    _, _, name = target.qualname.rpartition(".")
    return name
