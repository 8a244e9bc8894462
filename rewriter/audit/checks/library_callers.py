"""Which of a library's callers reach a patch or an override, once the project has made its changes.

`locate/callers/` knows who calls a function in the stock library. But a caller that the project
replaces too never runs, and a call on an object that the library makes itself reaches no subclass.
"""

import functools
from collections import defaultdict
from typing import TypeVar

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.guards import Guards, Truth
from rewriter.audit.checks.lookup import Found, Lookup, What
from rewriter.audit.reading.conditions import Condition
from rewriter.audit.reading.paths import Bases, Entry, Hop, Path, is_vague
from rewriter.audit.sites.site import (
    Borrowed,
    Form,
    Override,
    OwnClass,
    OwnFunction,
    Patch,
    Replacement,
)
from rewriter.locate.callers.call_graph import Called, CallGraph
from rewriter.locate.callers.caller import Caller, Link, Reference
from rewriter.locate.callers.method_reads import Method
from rewriter.model import Target, replaced

R = TypeVar("R", bound=Reference)


class LibraryCallers:
    """The callers in the releases of one shelf. Get one from `judged_callers` or `old_callers`."""

    def __init__(self, context: Context, lookup: Lookup, guards: Guards) -> None:
        self.lookup = lookup
        self.graph = CallGraph(lookup.shelf)
        self._sites = context.sites
        self._guards = guards

    def may_run(self, condition: Condition) -> bool:
        return self._guards.decide(condition, ignores_text=True).truth is not Truth.NO

    def called(self, path: Path) -> list[Called]:
        """What to ask the graph for, given a site's path. An override has a method in each base."""
        match path:
            case (Bases(bases), str(name)):
                classes = (self.lookup.find(base) for base in bases)
                homes = (cls.home for cls in classes if cls.what is What.CLASS)
                return [Method(home, name, is_overridden=True) for home in homes if home]
            case (_, *_, str(name)):
                return _named(self.lookup.find(path[:-1]), name)
            case (_, *_, Entry(str())):
                return self._entry(path)
        return []

    def _entry(self, path: Path) -> list[Called]:
        table = self.lookup.find(path[:-1])
        key = self.lookup.find(path).name.key
        if key is None or table.what not in (What.VALUE, What.INSTANCE) or table.name.container:
            return []
        home = self.lookup.resolver.resolve(table.name).home
        return [replaced(home, key=key)] if home else []

    def calls(self, site: Patch | Override) -> list[Caller]:
        """The calls that would reach a site in the stock library."""
        calls = dict.fromkeys(c for one in self.called(site.path) for c in self.graph.calls(one))
        return [call for call in calls if call.link is Link.LIVE and self.is_on_object(site, call)]

    def references(self, site: Patch | Override) -> list[Reference]:
        """The places that may keep a site's name in use. See `CallGraph.references`."""
        return [each for one in self.called(site.path) for each in self.graph.references(one)]

    def is_known_to_bases(self, override: Override) -> bool:
        """A quick test. Most methods of a subclass are its own, and mean nothing to the library."""
        methods = (each for each in self.called(override.path) if isinstance(each, Method))
        return any(map(self.graph.is_known_to_class, methods))

    def is_on_object(self, site: Patch | Override, reference: Reference) -> bool:
        """Whether a method is read from an object that may have the project's function."""
        if reference.exact_class is None:
            return True
        if isinstance(site, Override):
            return site.class_name in self._swapped_in.get(reference.exact_class, ())
        return Hop.RESULT not in site.path  # The project has made that instance itself.

    def remaining(self, site: Patch | Override, references: list[R]) -> list[R]:
        """Those that do not stand in a function which the project replaces or overrides too."""
        if not references:
            return []
        gone = self._replaced
        if isinstance(site, Override):
            gone = gone | self._overridden(site.class_name)
        else:  # The class that is put in another's place may replace any of its methods.
            references = [each for each in references if _class_of(each) not in self._swapped_in]
        return [reference for reference in references if reference.within not in gone]

    def is_patched(self, binding: Target) -> bool:
        """Whether the project sets this name of a module."""
        return any(binding in self.called(patch.path) for patch in self._patches)

    @functools.cached_property
    def _patches(self) -> list[Patch]:
        sets = (patch for patch in self._sites.patches if patch.form is Form.SET)
        return [patch for patch in sets if not is_vague(patch.path) and self.may_run(patch.guard)]

    @functools.cached_property
    def _replaced(self) -> set[Target]:
        """The library's functions whose code no longer runs."""
        homes = set()
        for patch in self._patches:
            if all(_drops_original(each.replacement) for each in patch.alternatives):
                found = self.lookup.find(patch.path)
                if found.what is What.FUNCTION and found.home:
                    homes.add(found.home)
        return homes

    @functools.cached_property
    def _swapped_in(self) -> dict[Target, set[str]]:
        """For a library's class, the names of the project's classes that are put in its place."""
        names = defaultdict(set)
        for patch in self._patches:
            for alternative in patch.alternatives:
                if isinstance(alternative.replacement, OwnClass):
                    found = self.lookup.find(patch.path)
                    if found.what is What.CLASS and found.home:
                        names[found.home].add(alternative.replacement.name)
        return dict(names)

    def _overridden(self, class_name: str) -> set[Target]:
        """The library's methods that one of the project's classes overrides, and does not call."""
        found = (self.lookup.find(path) for path in self._overrides.get(class_name, ()))
        return {each.home for each in found if each.what is What.FUNCTION and each.home}

    @functools.cached_property
    def _overrides(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for use in self._sites.uses:
            if isinstance(use, Override) and not use.function.is_wrapper:
                paths[use.class_name].append(use.path)
        return dict(paths)


def judged_callers(context: Context) -> LibraryCallers:
    """For `Context.shared`."""
    return LibraryCallers(context, context.now, context.guards)


def old_callers(context: Context) -> LibraryCallers:
    """For `Context.shared`: the callers on the baselines."""
    return LibraryCallers(context, context.then, Guards(context.then))


def _named(holder: Found, name: str) -> list[Called]:
    if holder.home is None:
        return []
    if holder.what is What.MODULE:
        return [Target(holder.home.module, name)]
    if holder.what in (What.CLASS, What.INSTANCE):
        # Like an override, a function on an instance is not reached through `super()`.
        return [Method(holder.home, name, is_overridden=holder.what is What.INSTANCE)]
    return []


def _class_of(reference: Reference) -> Target:
    return Target(reference.within.module, reference.within.container)


def _drops_original(replacement: Replacement) -> bool:
    if isinstance(replacement, OwnFunction):
        return not replacement.is_wrapper
    return isinstance(replacement, Borrowed)
