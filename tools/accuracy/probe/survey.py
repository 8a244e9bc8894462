"""All that the probe observes of a project: its uses, its subclasses and its patches."""

import inspect
import types
from collections import defaultdict
from dataclasses import dataclass, replace

from accuracy.probe import sandbox
from accuracy.probe.callers import Callers, names_read
from accuracy.probe.changes import ABSENT, Changes
from accuracy.probe.files import Library, Project
from accuracy.probe.guards import Guards
from accuracy.probe.observations import Observation, Outcome, Raised, Report
from accuracy.probe.trials import Trial, gone
from accuracy.probe.values import Definition, Real, function_in
from accuracy.probe.walker import Function, Place, Reference, Subclass, Walker

SECONDS = 600
# Each class has its own rules for these, and the library seldom calls a subclass's.
CONSTRUCTORS = ("__init__", "__new__", "__init_subclass__")
# What a site of each kind raises when it is broken. A patch or an override raises nothing
# where it is installed.
ERRORS = {
    "import": ImportError,
    "attribute": AttributeError,
    "patch": None,
    "call": TypeError,
    "override": None,
    "abstract": TypeError,
}


@dataclass(frozen=True)
class Shelter:
    """The modules, and the functions and classes, that the project uses under guards only."""

    error: type[Exception] | None  # What an `except` must take to be such a guard.
    modules: set[str]
    names: set[str]

    def covers(self, place: Place) -> bool:
        return place.source.module in self.modules or not self.names.isdisjoint(place.within)

    def only_guarded(self, references: list[Reference]) -> set[str]:
        guarded, bare = set(), set()
        for each in references:
            if each.place.guards.for_type_checkers:
                continue
            if each.place.guards.shelters(self.error) or self.covers(each.place):
                guarded.add(each.name)
            else:
                bare.add(each.name)
        return guarded - bare


class Survey:
    def __init__(self, project: Project, library: Library, changes: Changes) -> None:
        self.project, self.library, self.changes = project, library, changes
        self.walker = Walker(project, library)
        self.callers = Callers(library)

    def try_uses(self) -> None:
        for source in self.project.files.values():
            with sandbox.time_limit(SECONDS):
                self.walker.walk_module(source)
        for subclass in self.walker.subclasses:
            self._abstract_methods(subclass)
            for node in subclass.node.body:
                if isinstance(node, Definition) and node.name not in CONSTRUCTORS:
                    self._override(subclass, node)
        for each in list(self.walker.assignments):
            if each.puts_back:
                continue
            value = each.value.value if isinstance(each.value, Real) else None
            self._patch(each.place, each.owner, each.name, value)

    def try_patches(self) -> None:
        """Add what the import and the patchers really changed."""
        for index, change in enumerate(list(self.changes.made)):
            span, *callers = change.stack
            if place := self.walker.places.get((span.path, span.first)):
                ran = replace(place, guards=Guards(conditional=place.guards.conditional))
                observation = self._patch(ran, change.owner, change.name, self.changes.value(index))
                observation.ran, observation.callers = True, callers[:2]
        self._doubt_reads_of_patches()

    def _doubt_reads_of_patches(self) -> None:
        """A read that failed before the patchers ran may work once one has set the name."""
        observations = [observation for observation, _ in self.walker.observed.values()]
        setters = defaultdict(set)
        for each in observations:
            if each.ran:
                setters[each.name].add((each.span.path, each.function))
        for each in observations:
            is_late_read = each.kind == "attribute" and each.function and not each.on_instance
            if is_late_read and each.outcome is Outcome.FAILS and each.name in setters:
                each.doubtful |= (each.span.path, each.function) not in setters[each.name]

    def report(self, raised: list[Raised], called: list[str]) -> Report:
        shelters = {error: self._shelter(error) for error in set(ERRORS.values())}
        for observation, place in self.walker.observed.values():
            observation.doubtful |= shelters[ERRORS[observation.kind]].covers(place)
        imports = defaultdict(set)
        for each in self.walker.imports:
            if not each.place.function and not each.place.guards.shelters(ImportError):
                imports[each.place.source.path].add(self.project.modules[each.name].path)
        observations = [observation for observation, _ in self.walker.observed.values()]
        always = {path: sorted(paths) for path, paths in imports.items()}
        return Report(observations, raised, called, len(self.project.files), always)

    def _shelter(self, error: type[Exception] | None) -> Shelter:
        shelter = Shelter(error, set(), set())
        for _ in range(4):  # What only sheltered code uses is sheltered too.
            modules = shelter.only_guarded(self.walker.imports)
            shelter = Shelter(error, modules, shelter.only_guarded(self.walker.references))
        return shelter

    def _abstract_methods(self, subclass: Subclass) -> None:
        cls = subclass.cls
        declared = vars(cls).get("__annotations__", {})
        lacking = sorted(set(getattr(cls, "__abstractmethods__", ())) - set(declared))
        trial = Trial(Outcome.WORKS)
        if lacking:
            is_made = cls.__name__ in self.project.called_names
            outcome = Outcome.FAILS if is_made else Outcome.UNSURE
            trial = Trial(outcome, None, TypeError, f"{', '.join(lacking)} became abstract")
        self.walker.observe(subclass.place, "", "abstract", cls.__name__, trial)

    def _override(self, subclass: Subclass, node: Definition) -> None:
        cls, name = subclass.cls, node.name
        stock = ABSENT
        for base in filter(self.library.defines, reversed(cls.__mro__)):
            if self.changes.own_stock(base, name) is not ABSENT:
                stock = self.changes.own_stock(base, name)
        trial = Trial(Outcome.WORKS)
        if stock is ABSENT:
            others = [base for base in cls.__mro__ if base.__module__ not in self.project.modules]
            is_inherited = any(name in vars(base) for base in others)
            outcome = Outcome.UNSURE if is_inherited else Outcome.FAILS
            trial = Trial(outcome, cause=gone(name), of_library=False)
        place = replace(
            subclass.place, statement=node, within=(*subclass.place.within, cls.__name__)
        )
        place = replace(place, guards=place.guards.in_function())
        observation = self.walker.observe(place, "", "override", name, trial)
        own = vars(cls).get(name)
        observation.fit = self.callers.fit(cls, name, stock, own, names_read(node))
        self._add_mentions(observation)

    def _patch(self, place: Place, owner: object, name: str, value: object) -> Observation:
        stock = self.changes.stock(owner, name)
        trial = Trial(Outcome.FAILS, cause=gone(name)) if stock is ABSENT else Trial(Outcome.WORKS)
        # To set a name that is gone raises nothing, so no handler guards that.
        bare = replace(place, guards=replace(place.guards, caught=(), raised_anew=()))
        observation = self.walker.observe(bare, owner.__name__, "patch", name, trial)
        function = self._definition_of(value)
        reads = names_read(function.node) if function else set()
        observation.fit = self.callers.fit(owner, name, stock, value, reads)
        self._add_mentions(observation)
        is_method = isinstance(owner, type) and type(value) is types.FunctionType
        if function and is_method and function.first_argument is None:
            self.walker.walk_replacement(function, owner)
        return observation

    def _definition_of(self, value: object) -> Function | None:
        function = function_in(value)
        for each in (function, inspect.unwrap(function)):
            if type(each) is types.FunctionType:
                key = (each.__code__.co_filename, each.__code__.co_firstlineno)
                if key in self.walker.functions:
                    return self.walker.functions[key]
        return None

    def _add_mentions(self, observation: Observation) -> None:
        observation.library_mentions = self.library.mentions(observation.name)
        observation.project_mentions = observation.name in self.project.mentions
