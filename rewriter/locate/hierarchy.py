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
    """A part of the `Resolver`, which is the one to ask."""

    def __init__(self, library: Library, meaning_of_base: Callable[[Target, str], Meaning]) -> None:
        """`meaning_of_base` takes a class, and one of its bases as that is written."""
        self._library = library
        self._meaning_of_base = meaning_of_base
        self._ancestors: dict[Target, list[Ancestor]] = {}

    def ancestors(self, cls: Target) -> list[Ancestor]:
        """All ancestors of the class that is defined at `cls`, the nearest first."""
        if cls not in self._ancestors:
            # A stand-in while the answer is worked out, which ends the recursion if the class is
            # among its own ancestors. It must not outlast an error.
            self._ancestors[cls] = [_unknown_ancestor(cls)]
            try:
                self._ancestors[cls] = self._linearized(cls)
            except RecursionError:  # Hundreds of subclasses in a row: the rest stays unknown.
                pass
            except BaseException:
                del self._ancestors[cls]
                raise
        return self._ancestors[cls]

    def _linearized(self, cls: Target) -> list[Ancestor]:
        """Works out a class's ancestors from the bases in its `class` statement, or statements."""
        source = self._library.source(cls.module)
        definitions = definitions_named(source, cls.qualname) if source else []
        alternatives = []
        distinct_bases = dict.fromkeys(found.bases for found in definitions if type(found) is Class)
        for written_bases in distinct_bases:
            orders = [self._order_of(base) for base in self._bases(cls, written_bases)]
            alternatives.append(linearize(orders) or [_unknown_ancestor(cls)])
        if len(alternatives) == 1:
            return alternatives[0]
        # Source does not show which of several `class` statements runs, so any base may count.
        possible = [ancestor for order in alternatives for ancestor in order]
        # Each is kept where it comes last, so that a shared base such as `object` stays behind.
        last_places = reversed(dict.fromkeys(reversed(possible)))
        return [_unknown_ancestor(cls), *last_places]

    def _bases(self, cls: Target, written_bases: tuple[str, ...]) -> Iterator[Ancestor]:
        """The direct bases of a class. `Base[int]` counts as `Base`."""
        bases = [self._base(cls, written.partition("[")[0]) for written in written_bases]
        if not bases:
            yield _builtin_ancestor(object)
        is_protocol = any(base.builtin is _PROTOCOL for base in bases)
        for index, base in enumerate(bases):
            # `typing` drops `Generic[T]` from the bases if `Protocol` is among them, or if a later
            # base is subscripted, since those inherit from `Generic` themselves.
            is_generic_later = any("[" in later for later in written_bases[index + 1 :])
            is_dropped = base.builtin is _GENERIC and (is_protocol or is_generic_later)
            if not is_dropped:
                yield base

    def _base(self, cls: Target, code: str) -> Ancestor:
        """The class that `code` means among the bases of `cls`.

        Where that cannot be followed, the ancestor has no source, and is known only as written.
        """
        written = Target(cls.module, code)
        if not is_dotted_name(code):  # It is computed, as in `class A(make_base())`.
            return Ancestor(written, written)
        meaning = self._meaning_of_base(cls, code)
        place = meaning.home or meaning.last_import
        if place in _WELL_KNOWN_BASES:
            return _builtin_ancestor(_WELL_KNOWN_BASES[place])
        # The module neither defines nor imports it, so it may be a builtin such as `dict`.
        if place is None and isinstance(builtin := vars(builtins).get(code), type):
            return _builtin_ancestor(builtin)
        if place is None or place == cls:  # The latter as in `class Model(Model)`, after an import.
            return Ancestor(written, written)
        has_source = meaning.kind == Kind.CLASS
        return Ancestor(place, written, has_source, meaning.has_alternatives)

    def _order_of(self, base: Ancestor) -> list[Ancestor]:
        """A base's own method resolution order."""
        if base.builtin is not None:
            return [_builtin_ancestor(kind) for kind in base.builtin.__mro__]
        if base.has_source and base.has_alternatives:
            # The name may mean another class at run time. An ancestor without source stands for
            # that one, so that no attribute is ruled out.
            other = Ancestor(
                Target(base.name.module, f"another {base.name.qualname}"), base.written
            )
            return [other, base, *self.ancestors(base.name)]
        if base.has_source:
            return [base, *self.ancestors(base.name)]
        # Without source, all that is known of its bases is `object`.
        return [base, _builtin_ancestor(object)]


def _builtin_ancestor(kind: type) -> Ancestor:
    name = Target(kind.__module__, kind.__qualname__)
    return Ancestor(name, written=name, builtin=kind)


def _unknown_ancestor(cls: Target) -> Ancestor:
    """Stands for the bases of a class whose order source does not show."""
    bases = Target(cls.module, f"the bases of {cls.qualname}")
    return Ancestor(bases, written=bases)
