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

    def _compute_ancestors(self, cls: Target) -> list[Ancestor]:
        """Works out a class's ancestors from the bases in its `class` statement.

        An `if` may hold several such statements with different bases. The result then starts with
        an unknown ancestor, so that no attribute is ruled out, and has the ancestors of them all.
        """
        source = self._library.source(cls.module)
        definitions = definitions_named(source, cls.qualname) if source else []
        alternatives = []  # A list of ancestors for each distinct list of bases.
        distinct_bases = dict.fromkeys(found.bases for found in definitions if type(found) is Class)
        for written_bases in distinct_bases:
            orders = [self._mro_of(base) for base in self._direct_bases(cls, written_bases)]
            alternatives.append(linearize(orders) or [_unknown_ancestor(cls)])
        if len(alternatives) == 1:
            return alternatives[0]
        possible = [ancestor for order in alternatives for ancestor in order]
        # Keep the last of any repeats, so that a shared base such as `object` stays at the end.
        without_repeats = reversed(dict.fromkeys(reversed(possible)))
        return [_unknown_ancestor(cls), *without_repeats]

    def _direct_bases(self, cls: Target, written_bases: tuple[str, ...]) -> Iterator[Ancestor]:
        """A class's `__bases__`, from the code of each base in its `class` statement.

        `Base[int]` counts as `Base`, and a class without bases has `object`.
        """
        bases = [self._resolve_base(cls, written.partition("[")[0]) for written in written_bases]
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

    def _resolve_base(self, cls: Target, code: str) -> Ancestor:
        """Finds the class that one base of `cls` refers to. `code` is the base, as in "nn.Module".

        If the base cannot be followed, the result has no source, and `code` serves as its name.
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
        leads_to_itself = place == cls  # As in `class Model(Model)`, after an import of `Model`.
        if place is None or leads_to_itself:
            return Ancestor(written, written)
        has_source = meaning.kind == Kind.CLASS
        return Ancestor(place, written, has_source, meaning.has_alternatives)

    def _mro_of(self, base: Ancestor) -> list[Ancestor]:
        """A base's own method resolution order, which includes the base itself."""
        if base.builtin is not None:
            return [_builtin_ancestor(kind) for kind in base.builtin.__mro__]
        if base.has_source and base.has_alternatives:
            # The base's name may mean another class at run time. A made-up ancestor without source
            # stands for that class, so that no attribute is ruled out.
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
