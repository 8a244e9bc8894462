"""Goes through a project's lowered statements as Python would, but with values that are unknown.

Nothing is run. Both branches of an `if` are followed, each under its condition.
"""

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
from rewriter.audit.idioms import Call
from rewriter.audit.lowering import OTHER, Code, Lowered, Node, lower
from rewriter.audit.modules import Modules
from rewriter.audit.recording import Recorder
from rewriter.audit.values import UNKNOWN, Function, Ref, Scope, Value, just, place_of
from rewriter.locate import Source

_MAX_DEPTH = 6  # Calls within calls.
_MAX_STEPS = 200_000  # Expressions, from one function.
_MAX_ASIDE = 1_500  # Expressions, to learn what a function returns.
_NAMESAKES = 3
_CALLERS = 2  # How far above a patch a guard is looked for.
_CATCH_ALL = {"Exception", "BaseException"}
_KINDRED = {"ImportError": {"ModuleNotFoundError"}, "KeyError": {"LookupError"}}

_Names = dict[str, Value]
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
    left: list[_Names] = field(default_factory=list)  # Its names at a `break` or a `continue`.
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
    steps: int = 0
    is_aside: bool = False  # It is only after what a function returns.


class Machine:
    def __init__(self, files: dict[Source, Lowered]) -> None:
        self.files = files
        self.modules = Modules(list(files), self._run_module)
        self.evaluate, self.recorder = Evaluator(self), Recorder(self)
        self.run = _Run()
        self.cut_short: list[str] = []
        self._waiting: dict[_Place, tuple[Function, v.Class | None]] = {}
        self._others: dict[_Place, tuple[Function, v.Class | None]] = {}
        self._begun: set[_Place] = set()
        self._results: dict[tuple[object, ...], Value] = {}
        self._helpers = {n for each in files.values() for n, helps, _ in each.functions if helps}
        self._patchers: set[_Place] = set()  # The functions that have led to a patch.

    def go_through(self, source: Source) -> None:
        """A module's statements, and then each of its functions that may make a patch."""
        if self._may_patch(Code(*self.files[source].code)):
            self.modules.scope(source)
        while self._waiting:
            self._begin(*self._waiting.pop(next(iter(self._waiting))))

    def go_through_callers(self) -> None:
        """Once more, from the callers of what has made a patch, since they may guard it."""
        # A call of a name that many functions have is seldom one of the patcher.
        defined = Counter(name for each in self.files.values() for name, _, _ in each.functions)
        common = {name for name, count in defined.items() if count > _NAMESAKES} | {"<module>"}
        for _ in range(_CALLERS):
            found = {place for *_, chain, _ in self.recorder.found for place in chain}
            new = {name for *_, name in found - self._patchers} - common
            self._patchers = found
            for source, lowered in self.files.items():
                if not new.isdisjoint((code := Code(*lowered.code)).calls):
                    self.modules.scope(source)
                    with self._apart(source, code):
                        self.run.frames.append(Frame(Scope(source), code))
                        self.block(marshal.loads(code.body))
            for function, owner in list(self._others.values()):
                if not new.isdisjoint(function.code.calls):
                    self._begin(function, owner)

    def _begin(self, function: Function, owner: v.Class | None) -> None:
        self._begun.add(place_of(function.scope, function.code))
        first = [just(owner if function.style == "class" else v.Own(owner))] if owner else []
        with self._apart(function.scope.source, function.code):
            self._enter(function, first * (function.style != "static"), {}, is_spread=True)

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
                catchers = _CATCH_ALL | {error} | _KINDRED.get(error, set())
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
        return found or UNKNOWN

    def call(
        self, function: Function, given: list[Value], named: _Names, is_spread: bool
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
        if (is_handed and self._may_patch(code)) or (
            place in self._patchers and not self.run.is_aside
        ):
            return self._enter(function, given, named, is_spread)
        # Without code or a name among its arguments, only a few functions tell anything.
        is_named = any(isinstance(getattr(atom, "value", None), str) for atom in atoms)
        if not (code.gives and (is_handed or is_named or not atoms or code.nests)):
            return None
        key = function.scope, code.lines, tuple(given), tuple(named.items()), is_spread
        if key not in self._results:
            self._results[key] = UNKNOWN
            # Apart, since its result must serve every caller.
            with self._apart(function.scope.source, code, depth=len(frames)):
                self._results[key] = self._enter(function, given, named, is_spread)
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
        """When it runs to its end."""
        reached = []
        with self.guarded(c.TRUE):
            for kind, *operands, first, last in statements:
                if not self.frame.is_text:
                    self.frame.lines = first, last
                goes_on = getattr(self, f"_{kind}")(*operands) or c.TRUE
                if goes_on == c.FALSE:
                    return c.FALSE
                self.guard(goes_on)
                reached += [goes_on] * (goes_on != c.MAYBE)
        return c.all_of(reached)

    def bind(self, target: Node, value: Value, origin: Node) -> None:
        match target:
            case ("name", name):
                self._set(name, value)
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
                    self._set(holder[1], UNKNOWN)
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

    def _may_patch(self, code: Code) -> bool:
        return code.writes or not code.calls.isdisjoint(self._helpers)

    def _find(self, name: str) -> Value | None:
        scope: Scope | None = self.frame.scope
        while scope:
            if value := self.modules.in_scope(scope, name):
                return value
            scope = scope.outer
        return None

    def _set(self, name: str, value: Value) -> None:
        self.frame.scope.names[name] = value
        if name in self.frame.shared:
            names = self.frame.scope.module.names
            names[name] = v.union([names.get(name, ()), value])

    @contextmanager
    def _apart(self, source: Source, code: Code, depth: int = 0) -> Iterator[None]:
        outer = self.run
        self.run = _Run(outer.frames[:depth], is_aside=bool(depth))
        self.run.steps = _MAX_STEPS - min(_MAX_ASIDE, _MAX_STEPS - outer.steps) if depth else 0
        start = self.run.steps
        try:
            yield
        except (_SpentError, RecursionError):
            if not depth:
                self.cut_short.append(
                    f"{source.path}: {code.name} is too long to follow to its end"
                )
        finally:
            outer.steps += (self.run.steps - start) * outer.is_aside
            self.run = outer

    def _run_module(self, scope: Scope) -> None:
        code = Code(*self.files[scope.source].code)
        with self._apart(scope.source, code):
            self.run.frames.append(Frame(scope, code))
            self.block(marshal.loads(code.body))

    def _enter(
        self, function: Function, given: list[Value], named: _Names, is_spread: bool
    ) -> Value:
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
                    value = self._instances(code.hints[name])
                scope.names[name] = value or UNKNOWN
            ends = self.block(marshal.loads(code.body))
            return v.union([*frame.results, v.under(v.NONE, ends)])
        finally:
            self.run.frames.pop()

    def _instances(self, kinds: Node) -> Value:
        """An instance of a class or of a tuple of them. An annotation need not be importable."""
        self.run.tries.append((_CATCH_ALL, []))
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

    def _branch(self, names: _Names, when: Condition, body: list[Node]) -> tuple[_Names, Condition]:
        self.frame.scope.names = dict(names)
        with self.guarded(when):
            ends = c.FALSE if when == c.FALSE else self.block(body)
        return self.frame.scope.names, ends

    def _merge(self, branches: list[tuple[_Names, Condition, Condition]]) -> Condition:
        """Each has its names at its end, when it is taken, and when it then reaches its end."""
        going = [(names, when) for names, when, ends in branches if ends != c.FALSE]
        merged = dict(going[0][0] if going else branches[0][0])
        for name in {
            name for names, _ in going[1:] for name in names if names[name] is not merged.get(name)
        }:
            merged[name] = v.union(v.under(n[name], when) for n, when in going if name in n)
        self.frame.scope.names = merged
        if all(ends == c.TRUE or when == c.FALSE for _, when, ends in branches):
            return c.TRUE
        return c.any_of(c.all_of([when, ends]) for _, when, ends in branches)

    def _narrowed(self, test: Node, is_true: bool) -> _Names:
        """The names whose class an `isinstance` has shown."""
        match test:
            case ("not", inner):
                return self._narrowed(inner, not is_true)
            case ("join", is_and, parts) if is_and == is_true or len(parts) == 1:
                return {
                    k: each for part in parts for k, each in self._narrowed(part, is_true).items()
                }
            case ("call", ("name", "isinstance"), [("name", name), kinds], _) if is_true:
                is_open = all(
                    type(a) is v.Unknown or v.INSTANCE in getattr(a, "path", ())
                    for a, _ in self.look_up(name)
                )
                return (
                    {name: found}
                    if is_open and (found := self._instances(kinds)) != UNKNOWN
                    else {}
                )
        return {}

    def _do(self, node: Node) -> None:
        self.evaluate(node)

    def _assign(self, targets: list[Node], node: Node) -> None:
        value = self.evaluate(node)
        for target in targets:
            self.bind(target, value, node)

    def _import(self, dotted: str, alias: str | None) -> None:
        source, top = self.frame.scope.source, dotted.partition(".")[0]
        self.read(value := self.modules.named(dotted, source), "ImportError")
        first = self.modules.named(top, source)
        # A namespace package that the project shares with others.
        is_shared = bool(v.only(value, v.Module)) and not v.only(first, v.Module)
        self._set(alias or top, value if alias else just(v.Module(top)) if is_shared else first)

    def _from(self, module: str, level: int, name: str, alias: str | None) -> None:
        source = self.frame.scope.source
        home = (
            self.modules.relative(module, level, source)
            if level
            else self.modules.named(module, source)
        )
        if not level and v.only(self.modules.named(f"{module}.{name}", source), v.Module):
            home = just(v.Module(module)) if v.only(home, Ref) else home
        own = v.only(home, v.Module)
        if name == "*":
            self.frame.scope.stars += (each.name for each in own)
        elif own:
            self._set(alias or name, just(v.Module(own[0].name, name)))
        else:
            self.read(value := self.evaluate.attribute(home, name), "ImportError")
            self._set(alias or name, value)

    def _def(self, fields: Node, decorators: list[Node]) -> None:
        code, scope = Code(*fields), self.frame.scope
        is_method = self.frame.code.name == "<class>"
        value = just(
            function := Function(code, scope.outer if is_method and scope.outer else scope)
        )
        for decorator in reversed(decorators):
            scope.names["<decorated>"] = value
            result = Call(self, decorator, [("name", "<decorated>")], []).result()
            value = result if v.only(result, Function) else value
        self._set(code.name, value)
        style = next((each.style for each in v.only(value, Function)), "")
        owner = v.only(self.frame.given[0], v.Class)[0] if is_method else None
        entry, place = (Function(code, function.scope, style), owner), place_of(scope, code)
        self._others.setdefault(place, entry)
        if place not in self._begun and self._may_patch(code):
            self._waiting.setdefault(place, entry)

    def _class(self, name: str, bases: list[Node], body: list[Node]) -> None:
        outer = self.frame
        scope = Scope(outer.scope.source, outer.scope)
        made = just(kind := v.Class(name, {}, tuple(map(self.evaluate, bases))))
        self.run.frames.append(Frame(scope, outer.code._replace(name="<class>"), [made]))
        try:
            self.block(body)
        finally:
            self.run.frames.pop()
        kind.names.update(scope.names)
        self._set(name, made)

    def _if(self, test: Node, body: list[Node], orelse: list[Node]) -> Condition:
        is_typing = test[0] in ("name", "attr") and test[-1] == "TYPE_CHECKING"
        holds = c.MAYBE if is_typing else v.truth(self.evaluate(test))
        names, branches = self.frame.scope.names, []
        narrowed = [self._narrowed(test, is_true) for is_true in (True, False)]
        for when, block, known in zip(
            (holds, c.negated(holds)), (body, orelse), narrowed, strict=True
        ):
            after, ends = self._branch(names | known, when, block)
            branches.append((after, when, ends))
        return self._merge(branches)

    def _for(self, target: Node, source: Node, body: list[Node], orelse: list[Node]) -> None:
        frame, given = self.frame, self.evaluate(source)
        outer, items = frame.left, self.evaluate.items(given)
        for item in items or [v.derived([given])]:
            frame.left, before = [], frame.scope.names
            frame.scope.names = dict(before)
            self.bind(target, item, OTHER)
            with self.guarded(c.any_of(when for _, when in item)):
                ends = self.block(body)
            others = [*frame.left, *[before] * (not items or ends == c.FALSE)]
            self._merge(
                [(frame.scope.names, c.MAYBE, ends), *((n, c.MAYBE, c.TRUE) for n in others)]
            )
        frame.left = outer
        self._merge(
            [
                (frame.scope.names, c.MAYBE, c.TRUE),
                (*self._branch(frame.scope.names, c.MAYBE, orelse)[:1], c.MAYBE, c.TRUE),
            ]
        )

    def _try(
        self, body: list[Node], handlers: list[Node], orelse: list[Node], final: list[Node]
    ) -> Condition:
        before, needs = self.frame.scope.names, list[Condition]()
        caught = {
            kind
            for kinds, block in handlers
            if block[-1:] == [] or block[-1][0] != "raise"
            for kind in kinds
        }
        self.run.tries.append((caught, needs))
        try:
            after, ends = self._branch(before, c.TRUE, body)
        finally:
            self.run.tries.pop()
        succeeds = c.all_of(needs)
        after, more = self._branch(after, c.all_of([succeeds, ends]), orelse)
        branches = [(after, succeeds, c.all_of([ends, more]))]
        for _, block in handlers:
            fails = c.negated(succeeds)
            names, ends = self._branch(before, fails if needs else c.MAYBE, block)
            # Without a name that may be gone, what the handler assigns is only a fallback.
            branches.append((names, fails, ends if needs else c.FALSE))
        return c.all_of([self._merge(branches), self.block(final)])

    def _return(self, node: Node) -> Condition:
        depth = len(self.run.frames)
        own = [condition for condition, at in self.run.guards if at == depth]
        value = self.evaluate(node)
        own += (need for _, needs in self.run.tries[-1:] for need in needs)
        self.frame.results.append(v.under(value, c.all_of(own)))
        return c.FALSE

    def _raise(self) -> Condition:
        return c.FALSE

    def _leave(self) -> Condition:
        self.frame.left.append(self.frame.scope.names)
        return c.FALSE

    def _global(self, names: list[str]) -> None:
        self.frame.shared.update(names)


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
