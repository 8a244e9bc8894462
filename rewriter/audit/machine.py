"""Follows a project's names and calls as Python would, with values that may be unknown."""

import builtins
import marshal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from rewriter.audit import conditions as c
from rewriter.audit import values as v
from rewriter.audit.conditions import Condition
from rewriter.audit.expressions import Evaluator
from rewriter.audit.lowering import Code, Lowered, Node, lower
from rewriter.audit.modules import Modules
from rewriter.audit.recording import Recorder
from rewriter.audit.values import UNKNOWN, Function, Ref, Scope, Value, just, place_of
from rewriter.locate import Source

_MAX_DEPTH = 6  # Calls within calls.
_MAX_STEPS = 200_000  # Expressions, from one function.
_MAX_ASIDE = 1_500  # Expressions, to learn what a function returns.
_NAMESAKES = 3
CATCH_ALL = {"Exception", "BaseException"}
_KINDRED = {"ImportError": {"ModuleNotFoundError"}, "KeyError": {"LookupError"}}

Names = dict[str, Value]
_Place = tuple[str, tuple[int, int], str]


class _SpentError(Exception):
    pass


@dataclass
class Frame:
    scope: Scope
    code: Code
    given: list[Value] = field(default_factory=list)
    lines: tuple[int, int] = (0, 0)  # Of the statement that it is at.
    results: list[Value] = field(default_factory=list)
    left: list[Names] = field(default_factory=list)  # Its names at a `break` or a `continue`.
    shared: set[str] = field(default_factory=set)  # Declared `global`.
    loaded: set[str] = field(default_factory=set)  # The attributes that it has read.
    is_text: bool = False  # It is in a string that `exec` was given.


@dataclass
class _Run:
    """What holds from one function that nobody is known to call, down to the current statement."""

    frames: list[Frame] = field(default_factory=list)
    guards: list[tuple[Condition, int]] = field(
        default_factory=list
    )  # Each with its frame's depth.
    tries: list[tuple[set[str], list[Condition]]] = field(default_factory=list)
    reads: set[v.Path] = field(default_factory=set)  # What must exist, or else it raises.
    executed: Value = ()
    defined: dict[v.Path, Value] = field(default_factory=dict)  # By `exec`, in a library's module.
    steps: int = 0
    is_aside: bool = False  # It is only after what a function returns.


class Machine:
    def __init__(self, files: dict[Source, Lowered]) -> None:
        self.files = files
        self.modules = Modules(list(files), self._run_module)
        self.evaluate, self.recorder = Evaluator(self), Recorder(self)
        self.run = _Run()
        self.cut_short: list[tuple[str, str]] = []  # A file, and what to say of it.
        self.entrances: dict[str, list[Condition]] = {}  # When packages import each module.
        self.waiting: dict[_Place, tuple[Function, v.Class | None]] = {}
        self.others: dict[_Place, tuple[Function, v.Class | None]] = {}
        self.begun: set[_Place] = set()
        self._results: dict[tuple[object, ...], Value] = {}
        self._helpers = {n for each in files.values() for n, helps, _ in each.functions if helps}
        functions = [each for lowered in files.values() for each in lowered.functions]
        # A call of a name that many functions have is seldom one of a patcher.
        namesakes = Counter(name for name, _, _ in functions)
        self.common = {name for name in namesakes if namesakes[name] > _NAMESAKES} | {"<module>"}
        setters = {name for name, helps, calls in functions if helps and "setattr" in calls}
        self._helpers |= {
            n for n, _, calls in functions if calls & setters - self.common
        } - self.common
        self.patchers: set[_Place] = set()  # The functions that have led to a patch.

    @property
    def frame(self) -> Frame:
        return self.run.frames[-1]

    @property
    def executed(self) -> Value:
        """The edited source that `exec` was last given, which may have defined any name."""
        return self.run.executed

    @executed.setter
    def executed(self, value: Value) -> None:
        self.run.executed = value

    def spend(self) -> None:
        self.run.steps += 1
        if self.run.steps > _MAX_STEPS:
            raise _SpentError

    def guard(self, condition: Condition) -> None:
        if condition not in (c.TRUE, c.MAYBE):
            self.run.guards.append((condition, len(self.run.frames)))

    @contextmanager
    def guarded(self, condition: Condition) -> Iterator[None]:
        guards, count = self.run.guards, len(self.run.guards)
        self.guard(condition)
        try:
            yield
        finally:
            del guards[count:]

    def read(self, value: Value, error: str, name: str = "") -> None:
        """The program reads these, and so raises `error` if they are gone."""
        self.frame.loaded.add(name)
        for atom, when in value:
            if type(atom) is Ref and not atom.is_soft and v.CALLED not in atom.path:
                if atom.path[0] in sys.stdlib_module_names:
                    self.run.reads.add(atom.path)
                    continue
                catchers = CATCH_ALL | {error} | _KINDRED.get(error, set())
                needs = next((n for kinds, n in self.run.tries[::-1] if kinds & catchers), None)
                if needs is None:
                    self.run.reads.add(atom.path)
                elif (
                    need := c.any_of([c.negated(when), c.fact("exists", atom.path)])
                ) not in needs:
                    needs.append(need)

    def is_bound(self, name: str) -> bool:
        return self._find(name) is not None

    def look_up(self, name: str) -> Value:
        if name == "__name__":
            return just(v.Const(self.frame.scope.source.module))
        found = self._find(name)
        if self.executed and found is None and not hasattr(builtins, name):
            return self.executed
        stars = self.frame.scope.module.foreign_stars
        if found is None and len(stars) == 1 and not hasattr(builtins, name):
            return just(Ref((*stars[0].path, name)))
        return found or UNKNOWN

    def call(
        self, function: Function, given: list[Value], named: Names, is_spread: bool
    ) -> Value | None:
        """None if it is not followed."""
        code, frames, place = (
            function.code,
            self.run.frames,
            place_of(function.scope, function.code),
        )
        if len(frames) > _MAX_DEPTH or any(place_of(f.scope, f.code) == place for f in frames):
            return None
        atoms = [atom for value in (*given, *named.values()) for atom, _ in value]
        is_handed = any(_is_code(atom) for atom in atoms)
        given = [*function.given, *given]
        if (is_handed and self.may_patch(code)) or (
            place in self.patchers and not self.run.is_aside
        ):
            return self.enter(function, given, named, is_spread)
        # Without code or a name among its arguments, only a few functions tell anything.
        is_named = any(isinstance(getattr(atom, "value", None), str) for atom in atoms)
        if not (code.gives and (is_handed or is_named or not atoms or code.nests)):
            return None
        key = function.scope, code.lines, tuple(given), tuple(named.items()), is_spread
        if key not in self._results:
            self._results[key] = UNKNOWN
            # Apart, since its result must serve every caller.
            with self.apart(function.scope.source, code, depth=len(frames)):
                self._results[key] = self.enter(function, given, named, is_spread)
        return self._results[key]

    def run_text(self, text: object) -> Value:
        """Code in a string. It counts as the statement that holds it."""
        with suppress(SyntaxError, ValueError, RecursionError):
            if isinstance(text, str) and not self.frame.is_text:
                frame, results = self.frame, self.frame.results
                frame.is_text, frame.results = True, []
                try:
                    self.block(marshal.loads(Code(*lower(text.strip())[0]).body))
                    return v.union(frame.results)
                finally:
                    frame.is_text, frame.results = False, results
        return UNKNOWN

    def block(self, statements: list[Node]) -> Condition:
        """Go through statements. Gives the condition under which they run to their end."""
        raise NotImplementedError

    def bind(self, target: Node, value: Value, origin: Node) -> None:
        match target:
            case ("name", name):
                self.set_name(name, value)
            case ("attr", holder, name):
                self.recorder.record(self.evaluate(holder), name, value, origin)
            case ("item", holder, key):
                table = self.evaluate(holder)
                self.recorder.record_entry(table, self.evaluate(key), value, origin)
                if (
                    holder[0] == "name"
                    and v.only(table, v.Items)
                    and holder[1] in self.frame.scope.names
                ):
                    self.set_name(holder[1], UNKNOWN)
            case ("seq", targets):
                rows = [
                    (a.keys, w)
                    for a, w in value
                    if type(a) is v.Items and len(a.keys) == len(targets)
                ]
                for index, each in enumerate(targets):
                    parts = [v.under(keys[index], when) for keys, when in rows]
                    texts = tuple(o for o in value if type(o[0]) is v.Text and not index)
                    self.bind(each, v.union(parts) if rows else texts or v.derived([value]), origin)

    def may_patch(self, code: Code) -> bool:
        return code.writes or not code.calls.isdisjoint(self._helpers)

    def _find(self, name: str) -> Value | None:
        scope: Scope | None = self.frame.scope
        while scope:
            if value := self.modules.in_scope(scope, name):
                return value
            scope = scope.outer
        return None

    def set_name(self, name: str, value: Value) -> None:
        self.frame.scope.names[name] = value
        if name in self.frame.shared:
            names = self.frame.scope.module.names
            names[name] = v.union([names.get(name, ()), value])

    @contextmanager
    def apart(self, source: Source, code: Code, depth: int = 0) -> Iterator[None]:
        outer = self.run
        self.run = _Run(outer.frames[:depth], is_aside=bool(depth))
        self.run.steps = _MAX_STEPS - min(_MAX_ASIDE, _MAX_STEPS - outer.steps) if depth else 0
        start = self.run.steps
        try:
            yield
        except (_SpentError, RecursionError):
            if not depth:
                said = f"{source.path}: {code.name} is too long to follow to its end"
                self.cut_short.append((source.path, said))
        finally:
            outer.steps += (self.run.steps - start) * outer.is_aside
            self.run = outer

    def _run_module(self, scope: Scope) -> None:
        code = Code(*self.files[scope.source].code)
        with self.apart(scope.source, code):
            self.run.frames.append(Frame(scope, code))
            self.block(marshal.loads(code.body))

    def enter(self, function: Function, given: list[Value], named: Names, is_spread: bool) -> Value:
        code, scope = function.code, Scope(function.scope.source, function.scope)
        frame, positions = Frame(scope, code, [*given, *named.values()]), iter(given)
        self.run.frames.append(frame)
        try:
            for name, kind, default in code.rows:
                value = (next(positions, None) if kind < 2 else None) or named.get(name)
                if kind == 2:
                    value = UNKNOWN if is_spread else just(v.Items(tuple(positions)))
                if (
                    not value
                    and default
                    and not is_spread
                    and isinstance(default[0], str | int | None)
                ):
                    value = just(v.Const(default[0]))
                if (value or UNKNOWN) == UNKNOWN and name in code.hints:
                    value = self.instances(code.hints[name])
                scope.names[name] = value or UNKNOWN
            ends = self.block(marshal.loads(code.body))
            return v.union([*frame.results, v.under(v.NONE, ends)])
        finally:
            self.run.frames.pop()

    def instances(self, kinds: Node) -> Value:
        """An instance of a class or of a tuple of them. An annotation need not be importable."""
        self.run.tries.append((CATCH_ALL, []))
        try:
            value = self.evaluate(kinds)
        finally:
            self.run.tries.pop()
        value = v.union(self.evaluate.items(value) or [value])
        found = [
            Ref((*a.path, v.INSTANCE))
            for a in v.only(value, Ref)
            if a.path[0] not in sys.stdlib_module_names
        ]
        return v.union(just(each) for each in (*found, *map(v.Own, v.only(value, v.Class))))


def _is_code(atom: object) -> bool:
    """Whether a helper that is given this may patch it, or patch with it."""
    if type(atom) is Ref:
        return (
            atom.path[-1] != v.CALLED
            and v.INSTANCE not in atom.path[:-1]
            and v.CALLED not in atom.path
        )
    if type(atom) is v.Items:
        return any(_is_code(inner) for key in atom.keys[:3] for inner, _ in key)
    return type(atom) in (Function, v.Text, v.Class, v.Version)
