"""The state of a walk through a project: where it is, and under which conditions.

Statements, expressions and calls need each other. Each is written against this class, whose
abstract methods `interpreter.py` supplies, so that no modules import each other in a circle.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Flag, auto

from rewriter.audit.reading import conditions, paths
from rewriter.audit.reading.call_shapes import Arguments
from rewriter.audit.reading.conditions import ALWAYS, SETTING, Condition
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.own_modules import OwnModules
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place, Reach
from rewriter.audit.reading.values import Class, Function, Ref, Scope, Value, options_of

_MOST_NEEDS = 40  # Of one `try`. Its first statements show what it is there for.


class TooLongError(Exception):
    """A run has used up its statements."""


class Error(Flag):
    """The errors that a missing name or a wrong call raises. An `except` takes some of them."""

    NONE = 0
    IMPORT = auto()
    ATTRIBUTE = auto()
    KEY = auto()
    TYPE = auto()
    NAME = auto()
    ANY = IMPORT | ATTRIBUTE | KEY | TYPE | NAME


@dataclass
class Try:
    """A `try` block that the run is in."""

    caught: Error
    needs: list[Condition] = field(default_factory=list)  # For it not to have failed so far.
    standard_needs: list[Condition] = field(default_factory=list)  # Those of Python's library.
    calls_other_packages: bool = False
    imports_own: bool = False  # It imports one of the project's modules.
    has_fallback_import: bool = False  # A handler imports something in place of what failed.


@dataclass(frozen=True)
class Guard:
    condition: Condition
    depth: int  # How many frames there were when it was met.


@dataclass
class Loop:
    open_branches: int  # Of its scope, outside the loop.
    is_unrolled: bool  # Its items are known, and its body is gone through for each.
    outer_guards: int  # How many of the run's guards stand outside it.
    # For each `break` or `continue`: when it is taken, and what has been set by then.
    exits: list[tuple[Condition, dict[str, Value]]] = field(default_factory=list)


@dataclass
class Frame:
    """One module, class body or call that the run is in."""

    scope: Scope
    function: Function | None = None
    cls: Class | None = None  # If it is a class's body.
    arguments: list[Value] = field(default_factory=list)
    first_line: int = 0  # Of the statement that it is at. Of a compound one, only the header.
    last_line: int = 0
    end_of_branch: int | None = None  # The last line of the innermost branch or loop.
    outer_tries: int = 0  # How many of the run's `try` blocks are its callers'.
    results: list[Value] = field(default_factory=list)
    yielded: list[Value] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    declared_global: set[str] = field(default_factory=set)
    attributes_read: set[str] = field(default_factory=set)
    attributes_tested: set[str] = field(default_factory=set)  # By `hasattr`, on unknown objects.

    @property
    def place(self) -> Place:
        return Place(self.scope.file.path, self.first_line)

    @property
    def is_ignored(self) -> bool:
        ignored = self.scope.file.ignored_lines
        return bool(ignored) and not ignored.isdisjoint(range(self.first_line, self.last_line + 1))

    @property
    def reach(self) -> Reach:
        """What cannot run if the current statement raises."""
        if self.end_of_branch is not None:
            return Reach(self.place, self.end_of_branch, is_whole_module=False)
        if self.function is not None:
            return Reach(self.place, self.function.node.end_lineno or 0, is_whole_module=False)
        return Reach(self.place, len(self.scope.file.source.lines), is_whole_module=True)


@dataclass
class Run:
    """The walk through one module or function, with the calls that are followed from it."""

    unit: Place  # The function, or line 0 of the module.
    observer: "Observer"
    statements_left: int
    frames: list[Frame] = field(default_factory=list)
    looks_for_patches: bool = True  # Otherwise it follows no call.
    followed_calls: int = 0  # How many of the frames are calls.
    effects: int = 0  # How often it has put code somewhere, or changed another package.
    # Since it last changed another package, or began to follow a call from its own unit.
    idle_statements: int = 0
    guards: list[Guard] = field(default_factory=list)
    tries: list[Try] = field(default_factory=list)
    # What was read in a way that raises if it is gone, and was not set by the project before.
    required: dict[Path, Error] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)
    # What was assigned to globals and to fields of any instance, by the holder and the name.
    stores: dict[tuple[object, str], Value] = field(default_factory=dict)
    executed: Value = ()  # The edited source that `exec` was last given. It may define any name.
    defined_by_exec: dict[Path, Value] = field(default_factory=dict)  # In another package's module.
    unpacking_calls: dict[ast.Call, Value] = field(default_factory=dict)  # What `f(**x)` calls.

    def spend(self) -> None:
        """Count one statement."""
        self.idle_statements += 1
        self.statements_left -= 1
        if self.statements_left < 0:
            raise TooLongError


@dataclass(frozen=True)
class Outcome:
    """What a function gives and does, when it is gone through apart from any caller."""

    result: Value
    required: dict[Path, Error] = field(default_factory=dict)
    stores: dict[tuple[object, str], Value] = field(default_factory=dict)
    consulted: frozenset[str] = frozenset()  # The files on which all this depends.
    unpacking_calls: dict[ast.Call, Value] = field(default_factory=dict)


class Intent(Flag):
    """What a write says of the name that it sets. An assignment says nothing."""

    NONE = 0
    REPLACES = auto()  # It must be there, or the write raises.
    MAY_CREATE = auto()  # It may be absent.
    TEMPORARY = auto()  # It is put back after a block or a test.
    IMPLIED = auto()  # `exec` replaces it if it is a module's function, but not if it is a method.
    BY_METHOD = auto()  # A method such as `update` sets it, if the object is a table.


class Observer:
    """What is told of a run. This one does nothing with it, and `sites/` has one that does."""

    def imported(self, module: Ref, when: Condition, *, takes_name: bool) -> None:
        """Another package's module is imported, or with `takes_name` a name from one."""

    def imported_own(self, file: OwnFile) -> None:
        """One of the project's modules is imported."""

    def read_attribute(self, name: str, value: Value, line: int) -> None:
        """An attribute of any object is read, and has this value."""

    def read_starred(self, name: str, modules: tuple[Path, ...], line: int) -> None:
        """A plain name is read that `import *` may have taken from any of these modules."""

    def called(
        self,
        callee: Ref,
        arguments: Arguments,
        line: int,
        *,
        is_relayed: bool = False,
        has_fields: bool = False,
    ) -> None:
        """Something of another package is called. See `Call.is_relayed`."""

    def called_with(self, callee: Ref, argument: Ref) -> None:
        """Something of another package is called with something of another package."""

    def called_own(self, callee: Function | Class) -> None:
        """One of the project's functions or classes is called."""

    def referred_to(self, definition: Function | Class, when: Condition) -> None:
        """One of those is mentioned other than in a call."""

    def handed_over(self, cls: Class) -> None:
        """A class is passed or returned to code that may instantiate it."""

    def defined_function(self, function: Function) -> None:
        """A `def` or a lambda has run."""

    def defined_class(self, cls: Class) -> None:
        """A `class` statement has run, with its decorators."""

    def set_attribute(
        self,
        holder: Value,
        name: Value,
        new: Value,
        written: ast.expr | None = None,
        intent: Intent = Intent.NONE,
    ) -> None:
        """`new` is empty for a deletion. `written` is the expression that it comes from."""

    def set_entry(self, table: Value, key: Value, new: Value, intent: Intent = Intent.NONE) -> None:
        """`table[key] = new`. `new` is empty for a deletion."""


# For code that is gone through only to learn a value, or that never runs.
NO_OBSERVER = Observer()


class Machine(ABC):
    modules: OwnModules
    run: Run
    outcomes: dict[tuple[object, ...], Outcome]  # By function and arguments.
    # By function and the code that it is given. None once such a call has been of use.
    futile_tries: dict[tuple[object, ...], int | None]
    functions_of: dict[OwnFile, list[Function]]  # Those that each module has defined so far.

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, statements: list[ast.stmt]) -> Condition:
        """Go through statements. Gives the condition under which they run to their end."""

    @abstractmethod
    def outcome_of(self, function: Function) -> Outcome:
        """What a function does with arguments that are not known."""

    @abstractmethod
    def instances_of(self, annotation: ast.expr) -> Value:
        """What a name with this annotation holds. Nothing in it counts as read."""

    @property
    def frame(self) -> Frame:
        return self.run.frames[-1]

    @property
    def observer(self) -> Observer:
        return self.run.observer

    @property
    def condition(self) -> Condition:
        """When the current statement runs, given that the run has begun."""
        if not self.run.guards and not self.run.tries:
            return ALWAYS
        guards = [guard.condition for guard in self.run.guards]
        needs = [need for block in self.run.tries for need in block.needs]
        return conditions.all_of([*guards, *needs])

    @property
    def caught(self) -> Error:
        caught = Error.NONE
        for block in self.run.tries:
            caught |= block.caught
        return caught

    def guard(self, condition: Condition) -> None:
        """What follows runs only under this condition, up to the end of the enclosing `guarded`."""
        if condition is not ALWAYS and condition is not SETTING:
            self.run.guards.append(Guard(condition, len(self.run.frames)))

    @contextmanager
    def guarded(self, condition: Condition) -> Iterator[None]:
        guards = self.run.guards
        count = len(guards)
        self.guard(condition)
        try:
            yield
        finally:
            del guards[count:]

    @contextmanager
    def never_running(self) -> Iterator[None]:
        """For code that only says what names mean, as an annotation or `if TYPE_CHECKING:` does."""
        run = self.run
        observer, run.observer = run.observer, NO_OBSERVER
        run.tries.append(Try(Error.ANY))
        try:
            yield
        finally:
            run.tries.pop()
            run.observer = observer

    def require(self, value: Value, error: Error) -> None:
        """The program reads these, and so raises `error` if they are gone."""
        run = self.run
        for ref, when in options_of(value, Ref):
            if ref.is_soft or ref.path in run.written:
                continue
            catcher = next((block for block in reversed(run.tries) if error & block.caught), None)
            if catcher is None or paths.is_standard(ref.path):
                run.required[ref.path] = error
                if catcher is not None and error is Error.IMPORT:
                    catcher.standard_needs.append(conditions.Exists(ref.path))
                continue
            need = conditions.any_of([conditions.negated(when), conditions.Exists(ref.path)])
            is_of_result = paths.Hop.RESULT in ref.path
            if not is_of_result and need not in catcher.needs and len(catcher.needs) < _MOST_NEEDS:
                catcher.needs.append(need)
