"""A project's function, beside the original and the callers that it has in one release."""

import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks import flaws
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.flaws import Flaw
from rewriter.audit.checks.library_callers import LibraryCallers
from rewriter.audit.checks.lookup import Found, Lookup, What
from rewriter.audit.checks.stand_ins import StandIn, callees_of, stand_in, style_of
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.paths import Entry, is_vague
from rewriter.audit.sites.site import Borrowed, Override, OwnClass, Patch, Replacement
from rewriter.locate import Function
from rewriter.locate.callers.call_graph import where
from rewriter.locate.callers.caller import Caller, Unpacked
from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.parameters import Parameter
from rewriter.model import Target


@dataclass(frozen=True)
class Pairing:
    """The library is searched only once `calls` or `flaws` is read."""

    site: Patch | Override
    target: Target
    stand_in: StandIn
    owns: list[Callee]  # The ways in which the stand-in may be called. Any will do.
    originals: list[Callee]  # An `if` may hold several. Empty if the library only calls the name.
    definition: Function | None
    callers: LibraryCallers

    @property
    def own(self) -> Callee:
        return self.owns[-1]

    @property
    def original(self) -> Callee | None:
        return self.originals[-1] if self.originals else None

    @property
    def keywords(self) -> set[str]:
        """The parameters of the original that a call may name."""
        return {name for original in self.originals for name in original.keywords}

    @property
    def upstream(self) -> str:
        """Such as "step(batch, scale=...) at lib/core.py:15". Empty if there is no original."""
        if self.original is None or self.definition is None:
            return ""
        place = f"{self.definition.source.name}:{self.definition.def_line}"
        return f"{self.definition.name}{_shown(self.original.parameters)} at {place}"

    @property
    def surely_fits(self) -> bool:
        """Whether it takes every call of the original, and expects nothing else of them."""
        keys = self.stand_in.keys
        return any(
            flaws.takes_all_calls(own, original) and own.keywords | keys <= original.keywords
            for own in self.owns
            for original in self.originals
        )

    @property
    def is_conclusive(self) -> bool:
        """Whether this release alone can show a break.

        It cannot if the object may be of a subclass, whose function and callers may be others.
        """
        if isinstance(self.site, Override):
            return False
        holder = self.callers.lookup.find(self.site.path[:-1])
        if holder.is_exact or holder.home is None or isinstance(self.site.path[-1], Entry):
            return True
        return not self.callers.graph.has_subclasses(holder.home)

    @functools.cached_property
    def stock_calls(self) -> list[Caller]:
        """The calls in the library, first the sure ones, and of those the plainest."""
        calls = filter(self._is_plausible, self.callers.calls(self.site))
        return sorted(calls, key=lambda call: (not call.is_sure, not call.passed.keywords))

    @functools.cached_property
    def calls(self) -> list[Caller]:
        """Those that are still made once the project has patched, and that must fit."""
        made = (call for call in self.stock_calls if not self.callers.is_dropped(call, self.site))
        return [call for call in made if not call.is_tentative]

    def _is_plausible(self, call: Caller) -> bool:
        """A call that the original cannot take is most likely one of another function."""
        if any(flaws.fits(original, call.passed) for original in self.originals):
            return True
        return call.is_sure and not any(original.is_clear for original in self.originals)

    def unpacked_at(self, call: Caller) -> Iterator[Unpacked]:
        yield from call.passed.unpacked
        yield from self.callers.graph.handed_on(call)

    def may_pass(self, call: Caller, keyword: str) -> bool:
        if keyword in call.passed.keywords:
            return True
        return any(each.name == keyword for each in self.unpacked_at(call))

    @functools.cached_property
    def flaws(self) -> list[Flaw]:
        """Why calls would raise `TypeError`. Empty unless they would for every pair of `def`s."""
        originals: list[Callee | None] = [*self.originals] or [None]
        found: list[Flaw] = []
        for original in originals:
            for own in self.owns:
                found = self._flaws_of(own, original)
                if not found:
                    return []
        return found

    def _flaws_of(self, own: Callee, original: Callee | None) -> list[Flaw]:
        if original is not None and flaws.takes_all_calls(own, original):
            return []
        declared = self._declared_flaws(own, original) if original else []
        by_call = []
        for call in self.calls:
            unpacked = (
                [] if own.has(inspect.Parameter.VAR_KEYWORD) else list(self.unpacked_at(call))
            )
            at_call = list(flaws.flaws_at(call, unpacked, own, original))
            if not at_call or not self.callers.is_cut_off(call, self.site):
                by_call.append(at_call)
        if self._serves_some_callers and not all(by_call):
            return []
        return declared + [flaw for found in by_call for flaw in found]

    @property
    def _serves_some_callers(self) -> bool:
        """Whether it need not be meant for all of them.

        Only some callers of a table ever look up one entry. And a subclass is free to have another
        constructor than its base, so that only some of the base's factories can make it.
        """
        last_step = self.site.path[-1]
        is_constructor = isinstance(self.site, Override) and last_step == "__init__"
        return is_constructor or isinstance(last_step, Entry)

    def _declared_flaws(self, own: Callee, original: Callee) -> list[Flaw]:
        """The flaws that any call of the original would show, if one is still made."""
        lacked = flaws.lacked_requirements(own, original)
        # A project that calls it itself may pass more than the library does.
        surplus = None if self.site.is_used else flaws.surplus_requirements(own, original)
        declared = [flaw for flaw in (lacked, surplus) if flaw]
        if not declared:
            return []
        makers = [call for call in self.stock_calls if not call.passed.is_only_handed_on]
        made = (call for call in makers if call in self.calls)
        if makers and all(self.callers.is_cut_off(call, self.site) for call in made):
            return []
        # A decorator may supply arguments, so that the `def` line says little.
        spelled = (call for call in self.calls if call.is_sure and call.passed.is_spelled)
        if any(flaws.fits(own, call.passed) for call in spelled):
            return []
        if isinstance(self.site, Override) and not self.calls:
            # What only the library's users call is for them to call as the override wants.
            return declared if any(each.line for each in self.callers.references(self.site)) else []
        return declared


def pairing_of(
    site: Patch | Override, replacement: Replacement, callers: LibraryCallers, context: Context
) -> Pairing | None:
    """None if the site is no function that is called, or source does not show its parameters."""
    lookup = callers.lookup
    path = site.path
    own = None if is_vague(path) else stand_in(replacement, lookup, context)
    if own is None or own.style is Style.PROPERTY:
        return None
    is_class = _is_class(replacement, lookup)
    if is_class != (lookup.find(path).what is What.CLASS):
        return None
    if is_class:
        path = (*path, "__init__")
    found = lookup.find(path)
    called = callers.called(site)
    definitions = lookup.functions(found) if found.what is What.FUNCTION else []
    style = style_of(definitions[-1]) if definitions else Style.PLAIN
    if not called or style is Style.PROPERTY:
        return None
    originals = callees_of(found, lookup) if definitions else []
    if not originals and not _may_be_called(site, found):
        return None
    target = found.home if originals and found.home else where(called[0])
    is_on_class = (
        is_class or isinstance(site, Override) or lookup.find(path[:-1]).what is What.CLASS
    )
    owns = own.callees(target, is_on_class, style)
    definition = definitions[-1] if definitions else None
    return Pairing(site, target, own, owns, originals, definition, callers)


def _is_class(replacement: Replacement, lookup: Lookup) -> bool:
    if isinstance(replacement, Borrowed):
        return lookup.find(replacement.path).what is What.CLASS
    return isinstance(replacement, OwnClass)


def _may_be_called(site: Patch | Override, found: Found) -> bool:
    """Whether the library may call a name that has no `def` there.

    That is a table's entry, a function from a package that is not at hand, or a hook that a class
    leaves to its subclasses.
    """
    if isinstance(site, Override):
        return True
    return isinstance(site.path[-1], Entry) or found.what is What.VALUE


def _shown(parameters: tuple[Parameter, ...]) -> str:
    empty = inspect.Parameter.empty
    shown = [
        inspect.Parameter(each.name, each.kind, default=empty if each.default is None else ...)
        for each in parameters
    ]
    return str(inspect.Signature(shown)).replace("=Ellipsis", "=...")
