"""The ancestors of a library's classes, in Python's own method resolution order."""

import abc
import builtins
import typing
from collections.abc import Callable, Iterator
from typing import Any

from rewriter.locate.definition import Class, definitions_named
from rewriter.locate.library import Library
from rewriter.locate.linearization import linearize
from rewriter.locate.meaning import Ancestor, Kind, Meaning
from rewriter.locate.syntax import is_dotted_name
from rewriter.model import Target

# Common bases that need no source, which a published release would not have at hand.
_GENERIC: Any = typing.Generic
_PROTOCOL: Any = typing.Protocol
_WELL_KNOWN_BASES: dict[Target, type] = {
    Target("abc", "ABC"): abc.ABC,
    Target("typing", "Generic"): _GENERIC,
    Target("_typing", "Generic"): _GENERIC,
    Target("typing_extensions", "Generic"): _GENERIC,
    Target("typing", "Protocol"): _PROTOCOL,
    Target("typing_extensions", "Protocol"): _PROTOCOL,
}


class Hierarchy:
    """Works out and remembers classes' ancestors. Other code asks through `Resolver.ancestors`."""

    def __init__(self, library: Library, meaning_of_base: Callable[[Target, str], Meaning]) -> None:
        """`meaning_of_base(cls, "nn.Module")` resolves a base as `cls`'s statement spells it."""
        self._library = library
        self._meaning_of_base = meaning_of_base
        self._ancestors: dict[Target, list[Ancestor]] = {}

    def ancestors(self, cls: Target) -> list[Ancestor]:
        """The method resolution order of the class defined at `cls`, without the class itself."""
        if cls not in self._ancestors:
            # A stand-in while the answer is worked out, which ends the recursion if the class is
            # among its own ancestors. An error removes it, so that it is not taken for the answer.
            self._ancestors[cls] = [_unknown_ancestor(cls)]
            try:
                self._ancestors[cls] = self._compute_ancestors(cls)
            except RecursionError:  # Hundreds of classes in a chain: the stand-in is the answer.
                pass
            except BaseException:
                del self._ancestors[cls]
                raise
        return self._ancestors[cls]

    def order_of(self, bases: tuple[Target, ...]) -> list[Ancestor]:
        """The ancestors of a class outside the library, given where its bases are defined."""
        ancestors = [self._ancestor_at(base) for base in bases]
        if len(ancestors) > 1:  # `typing` may drop it, and it has no attribute that matters.
            ancestors = [base for base in ancestors if base.builtin is not _GENERIC]
        orders = [self._mro_of(base) for base in ancestors]
        # A base that another one derives from comes after that one, wherever it was listed.
        inherited = [ancestor for _, *rest in orders for ancestor in rest]
        own_orders = [order for order in orders if order[0] not in inherited]
        return linearize(own_orders) or [_unknown_ancestor(bases[0])]

    def _ancestor_at(self, home: Target) -> Ancestor:
        if home in _WELL_KNOWN_BASES:
            return builtin_ancestor(_WELL_KNOWN_BASES[home])
        source = self._library.source(home.module)
        definitions = definitions_named(source, home.qualname) if source else []
        has_source = any(type(definition) is Class for definition in definitions)
        return Ancestor(name=home, written=home, has_source=has_source)

    def _compute_ancestors(self, cls: Target) -> list[Ancestor]:
        """Works out a class's ancestors from the bases in its `class` statement.

        An `if` may hold several such statements with different bases. Source does not show which
        runs, so their ancestors are merged.
        """
        source = self._library.source(cls.module)
        definitions = definitions_named(source, cls.qualname) if source else []
        distinct_bases = dict.fromkeys(found.bases for found in definitions if type(found) is Class)
        alternatives = []  # A list of ancestors for each distinct list of bases.
        for written_bases in distinct_bases:
            orders = [self._mro_of(base) for base in self._direct_bases(cls, written_bases)]
            ancestors = linearize(orders)  # None if no order suits all the bases.
            alternatives.append(ancestors or [_unknown_ancestor(cls)])
        if len(alternatives) == 1:
            return alternatives[0]
        return _merge_alternatives(cls, alternatives)

    def _direct_bases(self, cls: Target, written_bases: tuple[str, ...]) -> Iterator[Ancestor]:
        """A class's `__bases__`, from the code of each base in its `class` statement.

        They are the bases as written, with three exceptions:

            class A:                          object
            class A(Base[int]):               Base
            class A(Generic[T], Base[T]):     Base, since `typing` drops a redundant `Generic`

        `Generic` is redundant if another base brings it: `Protocol`, or a later subscripted base.
        """
        if not written_bases:
            yield builtin_ancestor(object)
        without_subscripts = [written.partition("[")[0] for written in written_bases]
        bases = [self._resolve_base(cls, code) for code in without_subscripts]
        has_protocol = any(base.builtin is _PROTOCOL for base in bases)
        for index, base in enumerate(bases):
            has_later_subscript = any("[" in later for later in written_bases[index + 1 :])
            is_redundant = base.builtin is _GENERIC and (has_protocol or has_later_subscript)
            if not is_redundant:
                yield base

    def _resolve_base(self, cls: Target, code: str) -> Ancestor:
        """Finds the class that one base of `cls` refers to. `code` is the base, as in "nn.Module".

        If the base cannot be followed, the result has no source, and `code` serves as its name.
        """
        written = Target(cls.module, code)
        not_followed = Ancestor(name=written, written=written)
        if not is_dotted_name(code):  # It is computed, as in `class A(make_base())`.
            return not_followed
        meaning = self._meaning_of_base(cls, code)
        place = meaning.home or meaning.last_import  # Its definition, or where its imports end.
        if place is None:  # The module neither defines nor imports it. It may be `dict`, say.
            builtin = vars(builtins).get(code)
            return builtin_ancestor(builtin) if isinstance(builtin, type) else not_followed
        if place in _WELL_KNOWN_BASES:
            return builtin_ancestor(_WELL_KNOWN_BASES[place])
        if place == cls:  # As in `class Model(Model)`, after an import of another `Model`.
            return not_followed
        return Ancestor(
            name=place,
            written=written,
            has_source=meaning.kind == Kind.CLASS,
            has_alternatives=meaning.has_alternatives,
        )

    def _mro_of(self, base: Ancestor) -> list[Ancestor]:
        """A base's own method resolution order, which includes the base itself."""
        if base.builtin is not None:
            return [builtin_ancestor(kind) for kind in base.builtin.__mro__]
        if not base.has_source:  # All that is known of its bases is `object`.
            return [base, builtin_ancestor(object)]
        order = [base, *self.ancestors(base.name)]
        if not base.has_alternatives:
            return order
        # The base's name may mean another class at run time, as when a `try` imports it and the
        # `except` defines a fallback. A made-up ancestor without source stands for that class, so
        # that no attribute is ruled out.
        made_up_name = Target(base.name.module, f"another {base.name.qualname}")
        return [Ancestor(made_up_name, base.written), *order]


def _merge_alternatives(cls: Target, alternatives: list[list[Ancestor]]) -> list[Ancestor]:
    """One list of ancestors for a class that may have any of these lists.

    [A, object] and [B, object] give [unknown, A, B, object]. The unknown ancestor may have any
    attribute, so that none is ruled out. A repeated ancestor keeps its last place.
    """
    possible = [ancestor for ancestors in alternatives for ancestor in ancestors]
    merged = [
        ancestor for index, ancestor in enumerate(possible) if ancestor not in possible[index + 1 :]
    ]
    return [_unknown_ancestor(cls), *merged]


def builtin_ancestor(kind: type) -> Ancestor:
    name = Target(kind.__module__, kind.__qualname__)
    return Ancestor(name, written=name, builtin=kind)


def _unknown_ancestor(cls: Target) -> Ancestor:
    """Stands for the bases of a class whose order source does not show."""
    bases = Target(cls.module, f"the bases of {cls.qualname}")
    return Ancestor(bases, written=bases)
