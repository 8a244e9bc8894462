"""The values of lowered expressions."""

import re
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from rewriter.audit import conditions as c
from rewriter.audit import idioms
from rewriter.audit import values as v
from rewriter.audit.lowering import Code, Node
from rewriter.audit.values import UNKNOWN, Const, Items, Ref, Value, just

if TYPE_CHECKING:
    from rewriter.audit.machine import Machine

_ORDERS = {"Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Eq": "==", "NotEq": "!="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_SAME_FUNCTION = {"__func__", "__wrapped__", "fget", "__code__"}
_MAX_TEXT = 100_000
_MAX_PATTERN = 300  # It serves only as a name.


class Evaluator:
    def __init__(self, machine: "Machine") -> None:
        self.machine = machine

    def __call__(self, node: Node) -> Value:
        self.machine.spend()
        value: Value = getattr(self, f"_{node[0]}")(*node[1:])
        return value or UNKNOWN

    def attribute(self, holder: Value, name: str, is_soft: bool = False) -> Value:
        if len(holder) == 1:
            return v.under(self._of(holder[0][0], name, is_soft), holder[0][1])
        # Nobody means to read an attribute of a fallback such as None.
        real = [option for option in holder if not isinstance(option[0], Const)]
        return v.union(v.under(self._of(atom, name, is_soft), when) for atom, when in real)

    def items(self, value: Value) -> list[Value] | None:
        """What a loop over it gives, if that is known."""
        tables = v.only(value, Items)
        found = [key for table in tables for key in table.keys]
        return found[: v.MAX_OPTIONS] if found else None

    def _of(self, atom: Any, name: str, is_soft: bool) -> Value:
        match atom:
            case Ref(("sys",), _) if name == "version_info":
                return v.PROBING
            case Ref((package,), _) if name == "__version__":
                return just(v.Version(package))
            case Ref(path, _) if v.is_instance(path[:-1]) and path[-1] != "__class__":
                return UNKNOWN  # What an object holds is no part of the library's source.
            case Ref() | v.Function() | v.Text() if name in _SAME_FUNCTION:
                return just(atom)
            case Ref(path, _) if name in (
                "co_varnames",
                "co_argcount",
                "__defaults__",
                "__signature__",
            ):
                return just(v.Parameters(path))
            case Ref(path, _) if (*path, name) in self.machine.run.defined:
                return self.machine.run.defined[(*path, name)]
            case Ref(path, _):
                return just(Ref((*path, name), is_soft)) if len(path) < 20 else UNKNOWN
            case v.Module(module, _):
                return self.machine.modules.attribute(module, name)
            case v.Class():
                return self._member(atom, name, just(atom))
            case v.Own(kind):
                return self._member(kind, name, just(atom))
            case v.Parameters() if name in ("parameters", "args"):
                return just(atom)
            case v.Version() if name in ("base_version", "public", "release"):
                return just(atom)
        return v.derived([just(atom)])

    def _member(self, kind: v.Class, name: str, receiver: Value) -> Value:
        owners = [each for each in (kind, *kind.ancestors) if name in each.names]
        if not owners:
            return UNKNOWN
        kind = owners[0]
        is_instance = isinstance(receiver[0][0], v.Own)
        options = []
        for atom, when in self.machine.modules.settled(kind.names[name]):
            if isinstance(atom, v.Function) and atom.style == "property" and is_instance:
                atom = v.Unknown()
            elif isinstance(atom, v.Function) and atom.style == "class":
                atom = idioms.bound(atom, just(kind))
            elif isinstance(atom, v.Function) and is_instance and not atom.style:
                atom = idioms.bound(atom, receiver)
            elif isinstance(atom, v.Function) and atom.style == "static":
                atom = v.Function(atom.code, atom.scope)
            elif is_instance and isinstance(atom, Const):  # An instance may have its own.
                atom = v.Unknown()
            options.append((atom, when))
        return tuple(options)

    def _name(self, name: str) -> Value:
        value = self.machine.look_up(name)
        return v.PROBING if value == UNKNOWN and "version" in name.lower() else value

    def _const(self, value: object) -> Value:
        return just(Const(value))

    def _other(self, children: list[Node]) -> Value:
        found = list(map(self, children))
        texts = [each for value in found for each in v.only(value, v.Text)]
        return idioms.blurred(texts[0]) if texts else v.derived(found)

    def _star(self, node: Node) -> Value:
        return v.derived([self(node)])

    def _attr(self, holder: Node, name: str) -> Value:
        value = self.attribute(self(holder), name)
        self.machine.read(value, "AttributeError", name)
        return v.PROBING if value == UNKNOWN and "version" in name.lower() else value

    def _item(self, holder: Node, index: Node) -> Value:
        table, key = self(holder), self(index)
        value = self.entry(table, key)
        self.machine.read(value, "KeyError")
        is_made = value == UNKNOWN and self.machine.executed and not v.only(table, Ref)
        is_named = any(isinstance(each.value, str) for each in v.only(key, Const)) or key == UNKNOWN
        return self.machine.executed if is_made and is_named else value

    def entry(self, table: Value, key: Value, is_soft: bool = False) -> Value:
        found = []
        for atom, when in table:
            if atom == Ref(("sys", "modules")):
                found.append(v.under(idioms.module(self.machine, key, is_soft=True), when))
            elif isinstance(atom, Ref) and atom.path[-1] == "__dict__":
                holder = just(Ref(atom.path[:-1]))
                found += (self.attribute(holder, name, is_soft) for name, _ in v.strings(key))
            elif isinstance(atom, Ref):
                refs = (Ref((*atom.path, step), is_soft) for step in key_steps(key))
                found.append(tuple((each, when) for each in refs))
            elif isinstance(atom, Items):
                by_version = c.DOUBT if v.derived([key]) == v.PROBING else c.TRUE
                found.append(v.under(_picked(atom, key), c.all_of([when, by_version])))
            else:
                found.append(
                    self._other([]) if not isinstance(atom, v.Text) else idioms.blurred(atom)
                )
        return v.derived([table]) if (value := v.union(found)) == UNKNOWN else value

    def _seq(self, nodes: list[Node]) -> Value:
        keys: list[Value] = []
        for node in nodes:
            keys += (self.items(self(node[1])) or [UNKNOWN]) if node[0] == "star" else [self(node)]
        return just(Items(tuple(keys)))

    def _dict(self, pairs: list[tuple[Node, Node]]) -> Value:
        return just(Items(tuple(self(k) for k, _ in pairs), tuple(self(each) for _, each in pairs)))

    def _text(self, parts: list[Node]) -> Value:
        return joined(list(map(self, parts)))

    def _add(self, left: Node, right: Node) -> Value:
        one, other = self(left), self(right)
        lists = [self.items(each) for each in (one, other)]
        if lists[0] and lists[1]:
            return just(Items((*lists[0], *lists[1])))
        return joined([one, other])

    def _not(self, node: Node) -> Value:
        return just(v.Test(c.negated(v.truth(self(node)))))

    def _join(self, is_and: bool, nodes: list[Node]) -> Value:
        """Each operand is evaluated only if those before it have not settled the matter."""
        found, reached = [], c.TRUE
        with self.machine.guarded(c.TRUE):
            for index, node in enumerate(nodes, 1):
                value = self(node)
                if len(nodes) == 1:
                    return value
                goes_on = v.truth(value) if is_and else c.negated(v.truth(value))
                found.append(
                    (value, reached, c.TRUE if index == len(nodes) else c.negated(goes_on))
                )
                reached = c.all_of([reached, goes_on])
                if reached == c.FALSE:
                    break
                self.machine.guard(goes_on)
        if is_and or any(v.only(value, v.Test) for value, _, _ in found):
            return just(v.Test(reached if is_and else c.negated(reached)))
        return v.union(v.under(value, c.all_of(when)) for value, *when in found)

    def _choice(self, test: Node, yes: Node, no: Node) -> Value:
        holds, found = v.truth(self(test)), []
        for node, when in ((yes, holds), (no, c.negated(holds))):
            if when != c.FALSE:
                with self.machine.guarded(when):
                    found.append(v.under(self(node), when))
        return v.union(found)

    def _compare(self, operator: str, left: Node, right: Node) -> Value:
        one, other = self(left), self(right)
        if operator in ("Is", "IsNot") and other == v.NONE:
            test = v.truth(one, is_none=True)
            return just(v.Test(c.negated(test) if operator == "Is" else test))
        is_negated = operator in ("NotIn", "IsNot")
        pairs = islice(product(one, other), v.MAX_OPTIONS)
        options = [(_compared(operator, a, b), c.all_of([p, q])) for (a, p), (b, q) in pairs]
        test = v.truth(tuple((v.Test(each), when) for each, when in options))
        return just(v.Test(c.negated(test) if is_negated else test))

    def _bind(self, name: str, node: Node) -> Value:
        value = self.machine.frame.scope.names[name] = self(node)
        return value

    def _lambda(self, code: Node) -> Value:
        return just(v.Function(Code(*code), self.machine.frame.scope))

    def _each(self, target: Node, source: Node, test: Node, item: Node) -> Value:
        scope, found = self.machine.frame.scope, []
        before, given = dict(scope.names), self(source)
        for each in (known := self.items(given)) or [v.derived([given])]:
            self.machine.bind(target, each, ("other", []))
            if (when := v.truth(self(test))) != c.FALSE:
                with self.machine.guarded(when):
                    found.append(v.under(self(item), when))
        scope.names = before
        return just(Items(tuple(filter(None, found)))) if known else v.derived([given, *found])

    def _call(self, callee: Node, arguments: list[Node], keywords: list[tuple[str, Node]]) -> Value:
        return idioms.Call(self.machine, callee, arguments, keywords).result()


def key_steps(key: Value) -> list[str]:
    """How each key that it may be stands in a path."""
    spelled = (repr(atom.value) if isinstance(atom, Const) else v.WILD for atom, _ in key)
    return [f"[{each}]" for each in dict.fromkeys(spelled)]


def joined(parts: list[Value]) -> Value:
    """Pieces of a string."""
    if texts := [each for value in parts for each in v.only(value, v.Text)]:
        return idioms.blurred(texts[0])
    if not any(
        isinstance(getattr(a, "value", getattr(a, "text", 0)), str) for p in parts for a, _ in p
    ):
        return v.derived(parts)
    pieces = [[*v.strings(part)] or [(v.WILD, c.TRUE)] for part in parts]
    options = []
    for chosen in islice(product(*pieces), v.MAX_OPTIONS):
        text = "".join(piece for piece, _ in chosen)
        is_known = all(v.only(part, Const) for part in parts) and all(
            p != v.WILD for p, _ in chosen
        )
        if len(text) > (_MAX_TEXT if is_known else _MAX_PATTERN):
            return UNKNOWN
        atom = Const(text) if is_known else v.Pattern(re.sub(r"\*+", v.WILD, text))
        options.append((atom, c.all_of(when for _, when in chosen)))
    return v.union([tuple(options)])


def _picked(table: Items, key: Value) -> Value:
    wanted = [each.value for each in v.only(key, Const)]
    if table.values is None:
        places = [n for n in wanted if type(n) is int and -len(table.keys) <= n < len(table.keys)]
        return v.union(table.keys[n] for n in places) if wanted else v.union(table.keys)
    pairs = zip(table.keys, table.values, strict=True)
    return v.union(
        each for k, each in pairs if not wanted or any(o.value in wanted for o in v.only(k, Const))
    )


def _literal(atom: object) -> Any:
    """A constant, or a tuple of them. Else `...`."""
    if isinstance(atom, Items):
        inner = tuple(_literal(key[0][0]) if len(key) == 1 else ... for key in atom.keys)
        return ... if ... in inner or not inner else inner
    return atom.value if isinstance(atom, Const) else ...


def _compared(operator: str, left: Any, right: Any) -> c.Condition:
    """For `not in` and `is not`, the opposite."""
    a, b, sign = _literal(left), _literal(right), _ORDERS.get(operator)
    if operator in ("In", "NotIn"):
        if isinstance(right, v.Text) and isinstance(a, str):
            return c.fact("contains", right.path, right.steps, a)
        if isinstance(right, v.Parameters) and isinstance(a, str):
            return c.fact("takes", right.path, a)
        if right == Ref(("sys", "modules")) and isinstance(a, str):
            return c.all_of([c.fact("exists", tuple(a.split("."))), c.MAYBE])
        if isinstance(right, Ref) and isinstance(a, str):
            step = (
                (*right.path[:-1], a) if right.path[-1] == "__dict__" else (*right.path, f"[{a!r}]")
            )
            return c.fact("exists", step)
        if a is not ... and isinstance(b, tuple) and not getattr(right, "values", None):
            return c.MAYBE  # A list may have grown since it was written out.
    elif sign and isinstance(right, v.Version) and not isinstance(left, v.Version):
        return _compared(next(k for k in _ORDERS if _ORDERS[k] == _MIRRORED[sign]), right, left)
    elif sign and isinstance(left, v.Version) and b is not ...:
        text = ".".join(map(str, b)) if isinstance(b, tuple) else str(b)
        return c.fact("version", left.package, sign, text)
    elif sign in ("==", "!=") and isinstance(left, v.Parameters) and isinstance(b, tuple):
        test = c.fact("parameters", left.path, b)
        return test if sign == "==" else c.negated(test)
    elif sign in ("==", "!=") and isinstance(left, Const) and isinstance(right, Const):
        return c.of((a == b) == (sign == "=="))
    return v.truth(v.derived([just(left), just(right)]))
