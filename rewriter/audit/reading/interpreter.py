"""Puts the parts of the walk together, and starts a run for a module or a function."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rewriter.audit.reading import blocks, call_stack, expressions, idiom_table, narrowing, standard
from rewriter.audit.reading.call_stack import Given
from rewriter.audit.reading.conditions import Condition
from rewriter.audit.reading.machine import (
    NO_OBSERVER,
    Frame,
    Machine,
    Observer,
    Outcome,
    Run,
    TooLongError,
)
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.own_modules import OwnModules
from rewriter.audit.reading.places import Place
from rewriter.audit.reading.values import Function, Scope, Value
from rewriter.locate import Source

# A run may go through this many statements, and a few more for each line of its file.
_STATEMENTS = 100_000
_STATEMENTS_PER_LINE = 5

idiom_table.register_all(standard)


class Interpreter(Machine):
    def __init__(self, sources: list[Source], observer_of: Callable[[OwnFile], Observer]) -> None:
        """`observer_of` gives the observer of the runs that start in a file."""
        self.modules = OwnModules(sources, self._run_module)
        self.outcomes = {}
        self.futile_tries = {}
        self.functions_of = {}
        self.run = Run(Place("", 0), NO_OBSERVER, statements_left=0)
        self._observer_of = observer_of
        self.consulted_by_module: dict[str, set[str]] = {}
        self.cut_short: dict[str, list[str]] = {}  # For a file, what could not be gone through.

    def evaluate(self, node: ast.expr) -> Value:
        return expressions.evaluate(self, node)

    def execute(self, statements: list[ast.stmt]) -> Condition:
        return blocks.execute(self, statements)

    def instances_of(self, annotation: ast.expr) -> Value:
        return narrowing.annotated(self, annotation)

    def outcome_of(self, function: Function) -> Outcome:
        return call_stack.outcome_apart(self, function, call_stack.unknown_arguments(function))

    def run_function(
        self,
        function: Function,
        given: Given,
        *,
        unit: Place,
        when: Condition,
        started_in: OwnFile,
        looks_for_patches: bool,
    ) -> None:
        """Go through a function for its own sake, and tell the observer of `started_in`."""
        with self._running(started_in, unit, function.name), self.guarded(when):
            self.run.looks_for_patches = looks_for_patches
            call_stack.enter(self, function, given)

    def _run_module(self, scope: Scope) -> None:
        file = scope.file
        consulted_by_importer = self.modules.consulted
        self.modules.consulted = self.consulted_by_module[file.path] = set()
        try:
            if file.tree.body:
                with self._running(file, Place(file.path, 0), "<module>"):
                    self.run.frames.append(Frame(scope))
                    self.execute(file.tree.body)
        finally:
            self.modules.consulted = consulted_by_importer

    @contextmanager
    def _running(self, file: OwnFile, unit: Place, name: str) -> Iterator[None]:
        outer = self.run
        statements = _STATEMENTS + _STATEMENTS_PER_LINE * len(file.source.lines)
        self.run = Run(unit, self._observer_of(file), statements)
        try:
            yield
        except TooLongError:
            why = f"{name} takes more than {statements:,} steps to follow to its end"
            self.cut_short.setdefault(file.path, []).append(why)
        except RecursionError:
            why = f"{name} is nested or imported too deeply to follow to its end"
            self.cut_short.setdefault(file.path, []).append(why)
        finally:
            self.run = outer
