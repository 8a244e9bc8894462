"""When a module, a function or a class of the project runs, by all that leads to it.

    if lib.__version__ < "2":
        from .legacy import apply

guards every site in `legacy`, unless something else imports that too. What nothing leads to is
taken to run always, since the project's users may call it.
"""

from collections.abc import Iterable

from rewriter.audit.reading import conditions
from rewriter.audit.reading.conditions import ALWAYS, NEVER, Condition
from rewriter.audit.reading.machine import Error
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.file_record import Edge, FileRecord, Nesting
from rewriter.locate import Source

_LONGEST_WAY = 60  # Units above a site. A guard further up is not seen.
_CALLERS_THAT_CATCH = 2  # An `except` further up is there for any failure, and not for this one.


class Entrances:
    def __init__(self, records: Iterable[FileRecord], sources: list[Source]) -> None:
        self._edges: dict[Place, list[Edge]] = {}
        self._nestings: dict[Place, Nesting] = {}
        for record in records:
            self._nestings.update(record.nestings)
            for edge in record.edges:
                self._edges.setdefault(edge.target, []).append(edge)
        by_module = {source.module: Place(source.path, 0) for source in sources}
        for source in sources:
            package = by_module.get(source.module.rpartition(".")[0])
            if package is not None:
                self._nestings[Place(source.path, 0)] = Nesting(package, ALWAYS)
            elif source.is_package:  # Users import a top-level package as they please.
                self._edges.pop(Place(source.path, 0), None)
        self._known: dict[Place, Condition] = {}
        # Within one question. An answer that has met a circle holds only for that question.
        self._provisional: dict[Place, Condition] = {}
        self._circles_met = 0

    def condition(self, unit: Place) -> Condition:
        """When a unit runs."""
        if unit not in self._known:
            self._provisional = {}
            found = self._condition(unit, 0)
            # Only a circle of units that lead to each other, and that nothing else does, is NEVER.
            self._known[unit] = ALWAYS if found is NEVER else found
        return self._known[unit]

    def _condition(self, unit: Place, depth: int) -> Condition:
        if unit in self._known:
            return self._known[unit]
        if unit in self._provisional:
            self._circles_met += 1
            return self._provisional[unit]
        if depth > _LONGEST_WAY:
            return ALWAYS
        self._provisional[unit] = NEVER  # A way from a unit back to itself adds nothing.
        circles_before = self._circles_met
        found = conditions.all_of([self._is_defined(unit, depth), self._is_entered(unit, depth)])
        is_final = found is ALWAYS or self._circles_met == circles_before
        (self._known if is_final else self._provisional)[unit] = found
        return found

    def _is_defined(self, unit: Place, depth: int) -> Condition:
        nesting = self._nestings.get(unit)
        if nesting is None:
            return ALWAYS
        return conditions.all_of([nesting.when, self._condition(nesting.parent, depth + 1)])

    def _is_entered(self, unit: Place, depth: int) -> Condition:
        ways = []
        for edge in self._edges.get(unit, ()):
            way = conditions.all_of([edge.when, self._condition(edge.source, depth + 1)])
            if way is ALWAYS:
                return ALWAYS
            ways.append(way)
        return conditions.any_way(ways) if ways else ALWAYS

    def caught(self, unit: Place, levels: int = _CALLERS_THAT_CATCH) -> Error:
        """The errors that an `except` takes on every way into a unit."""
        edges = self._edges.get(unit)
        if not edges or levels == 0:
            return Error.NONE
        caught = Error.ANY
        for edge in edges:
            further_up = self.caught(edge.source, levels - 1) if edge.is_call else Error.NONE
            caught &= edge.caught | further_up
            if not caught:
                break
        return caught
