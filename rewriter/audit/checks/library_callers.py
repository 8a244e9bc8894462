"""Which of a library's callers reach a patch or an override, once the project has made its changes.

`locate/callers/` knows who calls a function in the stock library. But a caller that the project
replaces too never runs, and a call on an object that the library makes itself reaches no subclass.
"""

import functools
from collections import defaultdict

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.guards import Guards, Truth
from rewriter.audit.checks.lookup import Found, Lookup, What
from rewriter.audit.reading.conditions import Condition
from rewriter.audit.reading.paths import Bases, Entry, Path, Step, is_vague
from rewriter.audit.sites.site import (
    Borrowed,
    Form,
    Override,
    OwnClass,
    OwnFunction,
    Patch,
    Replacement,
)
from rewriter.changes.change import last_part
from rewriter.locate.callers.call_graph import Called, CallGraph
from rewriter.locate.callers.caller import Caller, Link, Reference
from rewriter.locate.callers.method_reads import Method, Seat
from rewriter.locate.objects.things import AClass
from rewriter.model import Target, replaced

_MOST_HELPERS = 3  # Private functions in a row, between a dropped function and a call.


class LibraryCallers:
    """The callers in the releases of one shelf. Get one from `judged_callers` or `old_callers`."""

    def __init__(self, context: Context, lookup: Lookup, guards: Guards) -> None:
        self.lookup = lookup
        self.graph = CallGraph(lookup.surface)
        self._project = context.project
        self._sites = context.sites
        self._guards = guards

    def may_run(self, condition: Condition) -> bool:
        return self._guards.decide(condition, ignores_text=True).truth is not Truth.NO

    def called(self, site: Patch | Override) -> list[Called]:
        """What to ask the graph for. An override has a method in each base."""
        path = self.lookup.spelled(site.path)
        match site, path:
            case Override(class_name=class_name), (Bases(bases), str(name)):
                found = (self.lookup.find(base) for base in bases)
                homes = [cls.home for cls in found if cls.what is What.CLASS and cls.home]
                return [Method(home, name, self._seat_of(class_name, home)) for home in homes]
            case Patch(), (_, *_, str(name)):
                return _named(self.lookup.find(path[:-1]), name)
            case Patch(), (_, *_, Entry(str())):
                return self._entry(path)
        return []

    def _seat_of(self, class_name: str, base: Target) -> Seat:
        return Seat.OBJECT if class_name in self._put_in_place_of(base) else Seat.SUBCLASS

    def _entry(self, path: Path) -> list[Called]:
        table = self.lookup.find(path[:-1])
        key = self.lookup.find(path).name.key
        if key is None or table.what not in (What.VALUE, What.INSTANCE) or table.name.container:
            return []
        home = self.lookup.resolver.resolve(table.name).home
        return [replaced(home, key=key)] if home else []

    def calls(self, site: Patch | Override) -> list[Caller]:
        """The calls that would reach a site in the stock library."""
        calls = dict.fromkeys(call for one in self.called(site) for call in self.graph.calls(one))
        return [call for call in calls if call.link is Link.LIVE]

    def references(self, site: Patch | Override) -> list[Reference]:
        """The places that may keep a site's name in use. See `CallGraph.references`."""
        return [each for one in self.called(site) for each in self.graph.references(one)]

    def is_known_to_class(self, site: Patch | Override, word: str) -> bool:
        """A quick test: False only for a method, if its class and its bases never spell a word."""
        return any(
            self.graph.is_spelled_by(one.cls, word) if isinstance(one, Method) else True
            for one in self.called(site)
        )

    def is_dropped(self, reference: Reference, site: Patch | Override) -> bool:
        """Whether a place stands in a function which the project replaces or overrides too."""
        function = reference.within
        if self.replacements(function):
            return True
        if isinstance(site, Patch):
            # The class that is put in another's place may replace any of its methods.
            return bool(self._put_in_place_of(Target(function.module, function.container)))
        overrides = self._overrides.get(last_part(function), [])
        if self._comes_before(
            site, function
        ):  # It runs on the same object, so other classes do not count.
            classes = (site.class_name, *site.own_bases)
            overrides = [each for each in overrides if each.class_name in classes]
        return any(self._comes_before(each, function) for each in overrides)

    def _comes_before(self, override: Override, function: Target) -> bool:
        """Whether a function is a method of one of the bases of an override's class."""
        owner = Target(function.module, function.container)
        bases = self.lookup.find(override.path[:-1]).thing
        order = self.lookup.surface.classes.order(bases) if isinstance(bases, AClass) else []
        return any(ancestor.name == owner for ancestor in order)

    def is_cut_off(self, call: Caller, site: Patch | Override, depth: int = _MOST_HELPERS) -> bool:
        """Whether a call stands in a private helper, to which only dropped functions lead.

        It searches the library, so ask it only of a call that would raise an alarm.
        """
        name = last_part(call.within)
        is_private = name.startswith("_") and not name.endswith("__")
        if depth == 0 or not is_private:
            return False
        if any(source.may_mention(name) for source in self._project.sources.values()):
            return False
        helper = self.graph.function_around(call)
        outer_calls = self.graph.calls(helper)
        if not outer_calls:
            return self._is_left_behind(helper, call.within)
        return all(
            self.is_dropped(outer, site) or self.is_cut_off(outer, site, depth - 1)
            for outer in outer_calls
        )

    def _is_left_behind(self, helper: Called, home: Target) -> bool:
        """Whether a class inherits a helper from a base, and overrides all that uses it there."""
        if not isinstance(helper, Method) or self.graph.references(helper):
            return False
        return bool(self.graph.references(Method(Target(home.module, home.container), helper.name)))

    def replacements(self, function: Target) -> list[Replacement]:
        """What the project puts in the place of a library's function, without calling that."""
        found: list[Replacement] = []
        for patch in self._patches_of(function):
            installed = [alternative.replacement for alternative in patch.alternatives]
            if all(map(_drops_original, installed)):
                found += installed
        return found

    def is_patched(self, binding: Target) -> bool:
        """Whether the project sets this name of a module."""
        patches = self._patches.get(binding.qualname, [])
        return any(binding in self.called(each) and self.may_run(each.guard) for each in patches)

    def _put_in_place_of(self, cls: Target) -> set[str]:
        """The names of the project's classes that replace one of the library's."""
        installed = (each for patch in self._patches_of(cls) for each in patch.alternatives)
        return {each.replacement.name for each in installed if type(each.replacement) is OwnClass}

    def _patches_of(self, home: Target) -> list[Patch]:
        """The patches that replace a definition. Only those that spell its name are looked up."""
        named = self._patches.get(last_part(home), []) if home.qualname else []
        return [p for p in named if self.lookup.find(p.path).home == home and self.may_run(p.guard)]

    @functools.cached_property
    def _patches(self) -> dict[Step, list[Patch]]:
        """By the last step of their paths."""
        patches = defaultdict(list)
        for patch in self._sites.patches:
            if patch.form is Form.SET and not is_vague(patch.path):
                patches[patch.path[-1]].append(patch)
        return dict(patches)

    @functools.cached_property
    def _overrides(self) -> dict[Step, list[Override]]:
        """Those that do not call what they override, by their names."""
        overrides = defaultdict(list)
        for use in self._sites.uses:
            if isinstance(use, Override) and not use.function.is_wrapper:
                overrides[use.path[-1]].append(use)
        return dict(overrides)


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
    if holder.what is What.CLASS:
        return [Method(holder.home, name)]
    if holder.what is What.INSTANCE:
        # One that is known to be of exactly that class, the project has made itself.
        return [Method(holder.home, name, Seat.SUBCLASS if holder.is_exact else Seat.OBJECT)]
    return []


def _drops_original(replacement: Replacement) -> bool:
    if isinstance(replacement, OwnFunction):
        return not replacement.is_wrapper
    return isinstance(replacement, Borrowed)
