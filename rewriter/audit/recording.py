"""Which of the writes that the machine meets are patches, and what is kept of each."""

import re
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from rewriter.audit import conditions as c
from rewriter.audit import idioms
from rewriter.audit import values as v
from rewriter.audit.conditions import Condition
from rewriter.audit.expressions import key_steps
from rewriter.audit.lowering import OTHER, Node
from rewriter.audit.values import Function, Path, Ref, Value

if TYPE_CHECKING:
    from rewriter.audit.machine import Machine

_LABELS = {"__doc__", "__name__", "__qualname__", "__module__", "__signature__", "__wrapped__"}
_LABELS |= {"__annotations__", "__class__", "__version__", "__spec__", "__path__", "__file__"}
_SAVED = re.compile(r"(?<![a-z])(?:orig|old|prev|saved|stock)", re.IGNORECASE)
_MARKER = re.compile(r"patched|(?:^|_)orig(?:in|inal)?(?:_|$)|^_old_", re.IGNORECASE)


class New(NamedTuple):
    """One thing that a patch may install."""

    kind: str  # "function", "wrapper", "class", "source", "other's", "data" or "unknown".
    when: Condition = c.TRUE
    name: str = ""
    rows: Any = None  # A function's parameters, or those of a class's `__init__`.
    style: str = ""
    supplied: tuple[int, tuple[str, ...]] = (0, ())  # By binding or by a partial.
    text: str = ""  # A function's own.
    path: Path = ()  # What the source was read from, or what of a library's is installed.
    steps: tuple[tuple[Any, ...], ...] = ()
    place: tuple[str, int] = ("", 0)  # A function's file and first line.


class Patch(NamedTuple):
    """One way in which a statement reaches one target."""

    file: str
    line: int
    path: Path  # It starts with an empty name where the object is not known.
    news: tuple[New, ...]
    guard: Condition
    is_read: bool  # Whether the project reads the old value in a way that raises.
    is_one_of: bool  # Whether the statement has one of several targets, and source shows not which.
    is_used: bool = False  # Whether the project reads an attribute of that name elsewhere.


class Recorder:
    def __init__(self, machine: "Machine") -> None:
        self.machine = machine
        # With the statement that writes, the functions that led to it, and the words of its value.
        self.found: list[tuple[Patch, tuple[str, int], tuple[Any, ...], list[str]]] = []
        tops = {source.module.partition(".")[0] for source in machine.files if source.is_package}
        self.signs = {word for top in tops for word in top.lower().split("_")[:1] if len(word) > 3}

    def record(
        self, holder: Value, name: str, value: Value, origin: Node, is_one_of: bool = False
    ) -> None:
        if (
            name in _LABELS
            or _MARKER.search(name)
            or not self.signs.isdisjoint(name.lower().split("_"))
        ):
            return
        is_one_of = is_one_of or len(v.only(holder, Ref)) > 1
        for atom, when in holder:
            is_held = isinstance(atom, Ref) and v.is_instance(atom.path[:-1])  # By some object.
            if isinstance(atom, Ref) and not is_held:
                self.machine.read(((atom, when),), "AttributeError")
                path = atom.path if name == "__code__" else (*atom.path, name)
                self._add(path, when, value, origin, is_one_of)
            elif (
                (is_held or isinstance(atom, v.Unknown))
                and v.WILD not in name
                and self._is_method(name, value)
            ):
                self._add(("", name), when, value, origin)

    def record_entry(self, table: Value, key: Value, value: Value, origin: Node) -> None:
        for atom, when in table:
            if isinstance(atom, Ref) and atom.path[-1] in ("__dict__", "__globals__"):
                holder = Ref((*atom.path[:-1], *["__module__"] * (atom.path[-1] == "__globals__")))
                for name, also in v.strings(key):
                    self.record(((holder, c.all_of([when, also])),), name, value, origin)
            elif atom == Ref(("sys", "modules")):
                for module in v.only(idioms.module(self.machine, key), Ref):
                    self._add((*module.path, "[module]"), when, value, origin)
            elif isinstance(atom, Ref) and not v.is_instance(atom.path):
                for step in key_steps(key):
                    self._add((*atom.path, step), when, value, origin)

    def grow(self, table: Value, how: str, given: list[Value], named: dict[str, Value]) -> None:
        """A method that adds to a table. Only the name tells a table from any other object."""
        table = tuple(
            o
            for o in table
            if isinstance(o[0], Ref) and (o[0].path[-1].isupper() or o[0].path[-1] == "__dict__")
        )
        pairs = [(v.UNKNOWN, v.UNKNOWN)]
        if how in ("register", "setdefault") and len(given) == 2:
            pairs = [(given[0], given[1])]
        elif how == "update":
            tables = [each for value in given for each in v.only(value, v.Items) if each.values]
            pairs = [pair for t in tables for pair in zip(t.keys, t.values or (), strict=True)]
            pairs += ((v.just(v.Const(name)), each) for name, each in named.items() if name)
        for key, value in pairs or [(v.UNKNOWN, v.UNKNOWN)]:
            self.record_entry(table, key, value, OTHER)

    def patches(self, loads: dict[str, int]) -> list[Patch]:
        """`loads` says how often the project reads an attribute of each name."""
        known = {
            statement
            for patch, statement, _, _ in self.found
            if patch.path[0] and v.WILD not in "".join(patch.path)
        }
        # A function that has a caller counts only as that calls it, under the caller's guards.
        called = {
            (s, p.path, chain[n:]) for p, s, chain, _ in self.found for n in range(1, len(chain))
        }
        # A site's own words are no use of its name.
        spelled = {(statement, word) for _, statement, _, words in self.found for word in words}
        own = Counter(word for _, word in spelled)
        own_in_file = Counter((statement[0], word) for statement, word in spelled)
        kept = {}
        for patch, statement, chain, words in self.found:
            is_vague = not patch.path[0] or v.WILD in "".join(patch.path)
            if (statement, patch.path, chain) not in called and not (
                is_vague and statement in known
            ):
                name, file = patch.path[-1], self.machine.modules.by_path[statement[0]]
                # Code that is copied into a library's module needs its globals there.
                is_global = f"={name}" in words and not patch.path[-2][:1].isupper()
                uses = (
                    self.machine.files[file].loads.get(f"={name}", 0)
                    - own_in_file[file.path, f"={name}"]
                )
                patch = patch._replace(
                    is_used=loads.get(name, 0) > own[name] or (is_global and uses > 0)
                )
                entered = c.any_of(self.machine.entrances.get(file.module, [c.TRUE]))
                patch = patch._replace(guard=c.all_of([patch.guard, entered]))
                kept[repr(patch)] = patch
        return list(kept.values())

    def _is_method(self, name: str, value: Value) -> bool:
        """On an object that is not known, whether this is more than its data."""
        functions = v.only(value, Function)
        takes_self = any(
            f.code.rows[:1] and f.code.rows[0][0] in ("self", "cls") and not f.given
            for f in functions
        )
        is_made = any(
            idioms.is_bound(a) and not v.only(getattr(a, "given", [()])[-1], v.Own)
            for a, _ in value
        )
        return is_made or takes_self or bool(functions and name in self.machine.frame.loaded)

    def _add(
        self, path: Path, when: Condition, value: Value, origin: Node, is_one_of: bool = False
    ) -> None:
        run = self.machine.run
        is_code = bool(v.only(value, Function) or v.only(value, v.Class) or v.only(value, v.Text))
        is_code = is_code or any(idioms.is_bound(atom) for atom, _ in value)
        olds = [each.path for each in v.only(value, Ref)]
        is_undo = not is_code and (path in olds or _SAVED.search(_spelling(origin)))
        is_data = not is_code and (path[0] in sys.stdlib_module_names or v.is_instance(path))
        if is_undo or is_data or (path[-1] == v.WILD and not is_code):
            return
        depth = self._depth(path[-1], value)
        frame, ignored = run.frames[depth - 1], False
        for each in run.frames[depth - 1 :]:
            lines = self.machine.files[each.scope.source].ignored
            ignored |= any(each.lines[0] <= line <= each.lines[1] for line in lines)
        # What a helper makes of a signature or a version does not excuse its caller's patch.
        guards = [g for g, at in run.guards if at <= depth or "doubt" not in repr(g)]
        guard = c.all_of([when, *guards, *(need for _, needs in run.tries for need in needs)])
        news = tuple(self._new(atom, also, path) for atom, also in value)
        patch = Patch(
            frame.scope.source.path, frame.lines[0], path, news, guard, path in run.reads, is_one_of
        )
        statement = self.machine.frame.scope.source.path, self.machine.frame.lines[0]
        chain = tuple(v.place_of(each.scope, each.code) for each in run.frames)
        if not ignored:
            self.found.append((patch, statement, chain, _spelling(origin).split()))

    def _depth(self, name: str, value: Value) -> int:
        """That of the frame that makes the patch: a helper that is handed it only passes it on."""
        frames = self.machine.run.frames
        own = {
            id(a.code.body) if isinstance(a, Function) else a
            for a, _ in value
            if not isinstance(a, v.Unknown)
        }
        own.add(v.Const(name))
        depth = len(frames)
        while depth > 1:
            atoms = [atom for given in frames[depth - 1].given for atom, _ in given]
            atoms += (
                a for t in atoms[:] if isinstance(t, v.Items) for key in t.keys for a, _ in key
            )
            if own.isdisjoint(id(a.code.body) if isinstance(a, Function) else a for a in atoms):
                break
            depth -= 1
        return depth

    def _new(self, atom: object, when: Condition, path: Path) -> New:
        match atom:
            case Function(code, scope, style, given, keywords):
                text = scope.source.excerpt(*code.lines)
                kind = "wrapper" if self._wraps(atom, path) else "function"
                new = New(kind, when, code.name, code.rows, style, (len(given), keywords), text)
                return new._replace(place=(scope.source.path, code.lines[0]))
            case v.Class(name, names, _):
                made = v.only(names.get("__init__", ()), Function)
                return New(
                    "class",
                    when,
                    name,
                    made[0].code.rows if len(made) == 1 else None,
                    "object",
                    (1, ()),
                )
            case v.Text(source, steps):
                return New("source", when, path=source, steps=steps)
            case Ref(other, False) if not v.is_instance((*other, "")):
                return New("other's", when, path=other)
        is_data = isinstance(atom, v.Const | v.Items | v.Pattern) and not idioms.is_bound(atom)
        return New("data" if is_data else "unknown", when, "None" * (atom == v.Const(None)))

    def _wraps(self, function: Function, path: Path) -> bool:
        scopes = (function.scope, function.scope.outer, function.scope.module)
        held = (s.names.get(name, ()) for s in filter(None, scopes) for name in function.code.names)
        is_saved = any(_SAVED.search(name) for name in function.code.calls)
        return is_saved or any(each.path == path for value in held for each in v.only(value, Ref))


def _spelling(node: Node) -> str:
    """The names along an expression such as `a.b["c"]`: "=a b"."""
    if node[0] in ("attr", "item"):
        return f"{_spelling(node[1])} {node[2] if node[0] == 'attr' else ''}"
    if node[0] == "call" and node[1][0] == "name" and node[1][1].endswith("method") and node[2]:
        return _spelling(node[2][0])
    return f"={node[1]}" if node[0] == "name" else ""
