"""The places that read a method, and whose method each of them means."""

import ast
import functools
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.locate.callers.caller import Link
from rewriter.locate.callers.corpus import Corpus, nearest_first
from rewriter.locate.meaning import member_of
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver, stores_of
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import AClass, AnInstance, ASuper, Thing
from rewriter.model import Target

# On a receiver of unknown class, these are more likely Python's than the library's.
_PYTHONS_METHODS = frozenset(
    name for kind in (dict, list, set, str, bytes, io.TextIOWrapper) for name in dir(kind)
)


@dataclass(frozen=True)
class Method:
    """A method as one class has it, whether the class defines or inherits it."""

    cls: Target  # Where the class is defined.
    name: str
    # It is overridden in a new subclass, and not replaced in the class. The library's own
    # subclasses and `super()` in the class itself do not reach an override.
    is_overridden: bool = False


@dataclass(frozen=True)
class MethodRead:
    spot: Spot  # An attribute, or a string with the method's name.
    is_sure: bool
    is_on_class: bool = False  # As in `Class.method(instance)`.
    exact_class: Target | None = None
    link: Link = Link.LIVE


class MethodReads:
    def __init__(self, corpus: Corpus, inference: Inference) -> None:
        self._corpus = corpus
        self._inference = inference
        self.is_shadowed = functools.cache(self._is_shadowed)

    def family_modules(self, cls: Target) -> list[str]:
        """The modules of a class and of its ancestors."""
        return list(dict.fromkeys(each.module for each in self._corpus.lineage(cls)))

    def other_modules(self, method: Method) -> tuple[list[str], list[str]]:
        """The further modules that may read a method: those that name its class, and the rest."""
        word = re.escape(method.name)
        owner = self._corpus.meaning(member_of(method.cls, method.name)).home or method.cls
        packages = dict.fromkeys([method.cls.package, owner.package])
        family = self.family_modules(method.cls)
        naming: list[str] = []
        rest: list[str] = []
        for package in packages:
            reading = self._corpus.matching(package, rf"{word}(?<=[.\"']{word})\b", method.name)
            by_self = self._only_by_self(package, method.name)
            if not reading:
                continue
            with_class = set(self._corpus.mentioning(package, _own_name(method.cls)))
            for module in nearest_first(reading, method.cls.module):
                if module in family:
                    continue
                if module in with_class:
                    naming.append(module)
                elif module not in by_self:
                    rest.append(module)
        return naming, rest

    def _only_by_self(self, package: str, name: str) -> set[str]:
        """The modules that define a method of this name, and read it only from `self`."""
        word = re.escape(name)
        otherwise = rf"{word}(?<=[.\"']{word})(?<!self\.{word})(?<!super\(\)\.{word})\b"
        return set(self.definers(package, name)) - set(
            self._corpus.matching(package, otherwise, name)
        )

    def definers(self, package: str, name: str) -> list[str]:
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
        exact = [each.cls for each in reached if isinstance(each, AnInstance) and each.is_exact]
        return MethodRead(
            spot,
            is_sure=True,
            is_on_class=all(isinstance(thing, AClass) for thing in reached),
            exact_class=exact[0] if len(exact) == len(reached) and things.is_complete else None,
        )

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


def _own_name(target: Target) -> str:
    _, _, name = target.qualname.rpartition(".")
    return name
