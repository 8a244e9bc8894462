"""A library's classes: their bodies, their order of lookup, their metaclasses."""

import abc
import functools
import re
import sys
import typing
from collections.abc import Iterator
from typing import Any

from rewriter.locate.definition import Class
from rewriter.locate.hierarchy import builtin_ancestor
from rewriter.locate.meaning import Ancestor, Kind, member_of
from rewriter.locate.objects.classes.class_body import ClassBody, class_body
from rewriter.locate.objects.code.mentions import Mentions, mentions_of
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.things import AClass
from rewriter.locate.syntax import is_dotted_name
from rewriter.model import Target

# Their classes are much the same on every Python, and this process has loaded them already.
_STANDARD_MODULES = {"typing", "collections", "_io"}
_ABSTRACT_DECORATORS = {
    "abc.abstractmethod",
    "abc.abstractproperty",
    "abc.abstractclassmethod",
    "abc.abstractstaticmethod",
}


class Classes:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self.body = functools.cache(self._body)
        self.order = functools.cache(self._order)
        self.mentions = functools.cache(self._read_mentions)

    def _body(self, home: Target) -> ClassBody:
        """What the `class` statement at `home` says. Do not change it."""
        definitions = self._scopes.definitions(home)
        return class_body([each.text for each in definitions if isinstance(each, Class)])

    def _order(self, cls: AClass) -> list[Ancestor]:
        """The method resolution order, with the class itself."""
        order = self._scopes.resolver.order_of(cls.homes)
        return [known for ancestor in order for known in _as_standard(ancestor)]

    def _read_mentions(self, home: Target) -> Mentions:
        """What a definition mentions, by itself or by way of its package's tables and helpers."""

        def compute() -> dict[str, Any]:
            return vars(mentions_of(self._scopes, home.module, self._scopes.statements(home)))

        stored = self._scopes.library.remember(home.package, ("mentions", home), compute)
        return Mentions(**stored)

    def added_by_module(self, home: Target) -> set[str]:
        """The `x` of each `Class.x = ...` in the module of a class."""
        source = self._scopes.library.source(home.module)
        return _assigned_attributes(source.text, home.qualname) if source else set()

    def bodies(self, cls: AClass) -> Iterator[tuple[Target, ClassBody]]:
        """The home and the body of a class and of each ancestor that has source, in order."""
        for ancestor in self.order(cls):
            if ancestor.has_source:
                yield ancestor.name, self.body(ancestor.name)

    def binds(self, ancestor: Ancestor, name: str) -> bool | None:
        """Whether a class has a name in its own namespace. None if it has no source."""
        if ancestor.builtin is not None:
            return name in vars(ancestor.builtin)
        return name in self.body(ancestor.name).bound if ancestor.has_source else None

    def metaclasses(self, cls: AClass) -> Iterator[AClass | str]:
        """Each metaclass that a class or an ancestor names: a class, or else its identity.

        "abc.ABCMeta" is always given as an identity. An identity is "" if it cannot be followed.
        """
        for ancestor in self.order(cls):
            if isinstance(ancestor.builtin, abc.ABCMeta):
                yield "abc.ABCMeta"
            written = self.body(ancestor.name).metaclass if ancestor.has_source else None
            if written is None:
                continue
            scope = Scope(ancestor.name.module)
            identity = self._scopes.identity(scope, written) if written else ""
            if identity in ("", "abc.ABCMeta", "builtins.type"):
                yield identity
                continue
            meaning = self._scopes.meaning(scope, written)
            is_class = meaning.kind is Kind.CLASS
            yield AClass(meaning.home) if meaning.home and is_class else identity

    def may_change_heirs(self, cls: AClass) -> bool:
        """Whether code may run for each new subclass: a metaclass, or an `__init_subclass__`."""
        if any(each not in ("abc.ABCMeta", "builtins.type") for each in self.metaclasses(cls)):
            return True
        others = (each for each in self.order(cls) if each.builtin is None)
        return any(self.binds(each, "__init_subclass__") is not False for each in others)

    def is_structural(self, cls: AClass) -> bool:
        """Whether a class is a protocol, which as an annotation admits any class."""
        definitions = self._scopes.definitions(cls.home)
        bases = (base for each in definitions if isinstance(each, Class) for base in each.bases)
        names = (base.partition("[")[0] for base in bases)
        scope = Scope(cls.home.module)
        identities = {self._scopes.identity(scope, name) for name in names if is_dotted_name(name)}
        return bool(identities & {"typing.Protocol", "typing.TypedDict"})

    def decorators(self, home: Target, method: str) -> set[str]:
        """The identities of the decorators of a method in the class at `home`."""
        written = filter(None, self.body(home).decorators.get(method, ()))
        return {self._scopes.identity(Scope(home.module), dotted) for dotted in written}

    def lacking(self, cls: AClass, own_names: frozenset[str]) -> list[Target]:
        """The abstract methods that keep a subclass, which defines these names, from being made."""
        abstract = self._abstract_methods(cls)
        lacking = [home for name, home in abstract.items() if name not in own_names]
        return lacking if lacking and self._refuses_abstract(cls) else []

    def _abstract_methods(self, cls: AClass) -> dict[str, Target]:
        """The names that are surely in a class's `__abstractmethods__`, each with its definition.

        `@abstractmethod` counts only in a class whose metaclass is `ABCMeta`, and only while no
        class before that one in the order defines the name.
        """
        found = {}
        for home, body in self.bodies(cls):
            marked = [name for name in body.decorators if self._is_marked_abstract(home, name)]
            if not marked or not self._is_abc(AClass(home)):
                continue
            for name in marked:
                first = next(
                    each for each in self.order(cls) if self.binds(each, name) is not False
                )
                if first.has_source and self._is_marked_abstract(first.name, name):
                    found[name] = member_of(first.name, name)
        return found

    def _refuses_abstract(self, cls: AClass) -> bool:
        """Whether an abstract method keeps a class from being instantiated.

        `object.__new__` tests for that. The `__new__` of `dict` or `Exception` does not.
        """
        builtins = (each.builtin for each in self.order(cls) if each.builtin not in (None, object))
        return not any("__new__" in vars(builtin) for builtin in builtins)

    def _is_marked_abstract(self, home: Target, name: str) -> bool:
        return bool(self.decorators(home, name) & _ABSTRACT_DECORATORS)

    def _is_abc(self, cls: AClass) -> bool:
        """Whether a class's metaclass is known to be `ABCMeta`, or to derive from that."""
        for metaclass in self.metaclasses(cls):
            if metaclass == "abc.ABCMeta":
                return True
            if isinstance(metaclass, AClass):
                names = (ancestor.name for ancestor in self.order(metaclass))
                if any(name.qualname == "ABCMeta" and "abc" in name.module for name in names):
                    return True
        return False


def _as_standard(ancestor: Ancestor) -> list[Ancestor]:
    """For a base such as `typing.Mapping`, which has no `class` statement: the real classes."""
    if ancestor.has_source or ancestor.name.module not in _STANDARD_MODULES:
        return [ancestor]
    named = getattr(sys.modules[ancestor.name.module], ancestor.name.qualname, None)
    cls = typing.get_origin(named) or named
    if ancestor.builtin is not None or not isinstance(cls, type):
        return [ancestor]
    return [builtin_ancestor(base) for base in cls.__mro__ if base is not object]


def is_named_tuple(ancestor: Ancestor) -> bool:
    """Whether a base is `typing.NamedTuple`, which is a function that stands in for a class."""
    is_of_typing = ancestor.name.module in ("typing", "typing_extensions")
    return is_of_typing and ancestor.name.qualname == "NamedTuple"


@functools.lru_cache(maxsize=64)
def _assigned_attributes(text: str, qualname: str) -> set[str]:
    return set(re.findall(rf"{re.escape(qualname)}\.(\w+) *=[^=]", text))
