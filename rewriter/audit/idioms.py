"""Calls: those of Python and its standard library by which patches are made, and the rest."""

import re
import sys
import textwrap
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rewriter.audit import conditions as c
from rewriter.audit import values as v
from rewriter.audit.lowering import Node
from rewriter.audit.values import UNKNOWN, Const, Function, Items, Ref, Text, Value, just

if TYPE_CHECKING:
    from rewriter.audit.machine import Machine

_SPELLINGS = {
    "importlib.import_module": "import_module",
    "importlib.util.find_spec": "find_spec",
    "importlib.metadata.version": "version",
    "inspect.getsource": "getsource",
    "inspect.getattr_static": "getattr",
    "inspect.signature": "signature",
    "inspect.getfullargspec": "signature",
    "inspect.unwrap": "same",
    "textwrap.dedent": "dedent",
    "types.MethodType": "method",
    "functools.partial": "partial",
    "functools.partialmethod": "partialmethod",
    "functools.update_wrapper": "same",
    "functools.wraps": "wraps",
    "functools.cached_property": "property",
    "typing.cast": "cast",
    "re.sub": "sub",
    "unittest.mock.patch": "patch",
    "unittest.mock.patch.object": "patch_object",
    "mock.patch": "patch",
    "mock.patch.object": "patch_object",
}
_FIELD = re.compile(r"([{}])\1|\{([^{}]*)\}")  # Of `str.format`, or a brace that is doubled.
_BUILTINS = {"getattr", "hasattr", "setattr", "exec", "eval", "next", "vars", "type", "property"}
_BUILTINS |= {"staticmethod", "classmethod", "zip", "any", "all", "callable", "bool", "dir"}
_SAME = {"tuple", "list", "set", "frozenset", "sorted", "reversed", "iter", "compile", "str"}
_GROWERS = {"append", "add", "extend", "insert"}
_VERSION = re.compile(r"[<>=]*\d+\.\d[\w.]*")


class Call:
    def __init__(
        self, machine: "Machine", callee: Node, nodes: list[Node], keywords: list[tuple[str, Node]]
    ) -> None:
        self.machine, self.callee, self.nodes = machine, callee, nodes
        self.evaluate, self.record = machine.evaluate, machine.recorder.record
        self.name = callee[-1] if callee[0] in ("name", "attr") else ""
        self.receiver = self.evaluate(callee[1]) if callee[0] == "attr" else ()
        self.given = list(map(self.evaluate, nodes))
        self.named = {name: self.evaluate(node) for name, node in keywords}

    def at(self, index: int, keyword: str = "") -> Value:
        return self.given[index] if index < len(self.given) else self.named.get(keyword, UNKNOWN)

    def result(self) -> Value:
        if self.receiver and (value := self._of_method()):
            return value
        if self.callee[0] == "name" and not self.machine.is_bound(self.name):
            if self.name in _SAME:
                return self.at(0)
            if self.name in _BUILTINS or self.name == "__import__":
                return getattr(self, f"_{self.name.strip('_')}")()  # type: ignore[no-any-return]
        if self.receiver:
            callee = self.evaluate.attribute(self.receiver, self.name)
            self.machine.read(callee, "AttributeError", self.name)
        else:
            callee = self.evaluate(self.callee)
        results = []
        for atom, when in callee:
            with self.machine.guarded(when):
                results.append(v.under(self._of(atom), when))
        return v.union(results)

    def _of(self, callee: object) -> Value:
        dotted = ".".join(callee.path) if isinstance(callee, Ref) else ""
        if dotted in _SPELLINGS:
            return getattr(self, f"_{_SPELLINGS[dotted]}")()  # type: ignore[no-any-return]
        texts = [str(each.value) for value in self.given for each in v.only(value, Const)]
        is_versioned = bool(re.search("version|^parse$", self.name, re.IGNORECASE))
        is_version = v.only(self.at(0), v.Version) or any(t[:1].isdigit() for t in texts)
        if is_versioned and len(self.given) == 1 and is_version:
            return self.at(0)
        if isinstance(callee, Function):
            is_spread = any(node[0] == "star" for node in self.nodes) or None in self.named
            value = self.machine.call(callee, self.given, self.named, is_spread)
            if value is not None and not (is_versioned and value == UNKNOWN):
                return value
        if isinstance(callee, v.Class):
            return just(v.Own(callee))
        if is_versioned or any(map(_VERSION.fullmatch, texts)):
            return v.PROBING
        if sources := [each for value in self.given for each in v.only(value, Text)]:
            return blurred(sources[0])
        if isinstance(callee, Ref) and v.only(self.at(0), Function):
            return self.at(0)  # A decorator of a library's, which keeps the signature.
        if dotted in ("types.ModuleType", "types.SimpleNamespace"):
            return just(v.Own(v.Class(dotted, {}, ())))
        if (
            isinstance(callee, Ref)
            and callee.path[0] not in sys.stdlib_module_names
            and v.derived(self.given) == UNKNOWN
        ):
            return just(Ref((*callee.path, v.CALLED)))
        return v.derived([*self.given, just(callee)])

    def _of_method(self) -> Value | None:
        name, receiver = self.name, self.receiver
        if v.only(receiver, Text):
            return (
                self._edited("replace", receiver, self.at(0), self.at(1))
                if name == "replace"
                else v.union(map(blurred, v.only(receiver, Text)))
            )
        if name == "__get__" and v.only(receiver, Function):
            return self._bound(receiver, self.at(0))
        if name == "keys" and v.only(receiver, v.Parameters):
            return receiver
        if name in ("items", "values", "keys") and (tables := v.only(receiver, Items)):
            pairs = [pair for t in tables for pair in zip(t.keys, t.values or (), strict=False)]
            picked = (just(Items(p)) if name == "items" else p[name == "values"] for p in pairs)
            return just(Items(tuple(picked)))
        if name == "get" and (v.only(receiver, Ref) or v.only(receiver, Items)) and self.given:
            value = self.evaluate.entry(receiver, self.at(0), is_soft=True)
            return v.union(
                [
                    value,
                    *[UNKNOWN]
                    * bool(
                        v.only(receiver, Items)
                        and len(value) == 1
                        and not v.only(self.at(0), Const)
                    ),
                ]
            )
        if name in _GROWERS | {"update", "setdefault"} and v.only(receiver, Items):
            return self._grown()
        if name in ("setattr", "__setattr__") and len(self.given) == 3:
            return self._setattr()
        if name in ("format", "lower", "upper", "strip", "capitalize") and v.only(receiver, Const):
            return self._of_string()
        if name in _GROWERS | {"register", "update", "setdefault"}:
            self.machine.recorder.grow(receiver, name, self.given, self.named)
        return None

    def _grown(self) -> Value:
        """One of the project's own lists, if a name holds it."""
        holder, scope = self.callee[1], self.machine.frame.scope
        if holder[0] == "name" and holder[1] in scope.names:
            old = self.evaluate.items(self.receiver) or []
            is_one = self.name in ("append", "add")
            new = [self.at(0)] if is_one else self.evaluate.items(self.at(0)) or [UNKNOWN]
            scope.names[holder[1]] = just(Items((*old, *new))) if self.name in _GROWERS else UNKNOWN
        return UNKNOWN

    def _of_string(self) -> Value:
        options = []
        for text, when in v.strings(self.receiver):
            if self.name != "format":
                atom: Any = v.Unknown() if self.given else Const(getattr(text, self.name)())
            else:
                fields = (
                    {"": self.at(0)} | {str(n): e for n, e in enumerate(self.given)} | self.named
                )
                known = {
                    k: t for k in fields for t, _ in v.strings(fields[k]) if len(fields[k]) == 1
                }
                known |= {"{": "{", "}": "}"}
                filled = _FIELD.sub(lambda m, k=known: k.get(m[1] or m[2], v.WILD), text)  # type: ignore[misc]
                is_whole = filled.count(v.WILD) == text.count(v.WILD) and text.count("{}") < 2
                atom = Const(filled) if is_whole else v.Pattern(filled, text)
            options.append((atom, when))
        return tuple(options) or UNKNOWN

    def _edited(self, how: str, source: Value, old: Value, new: Value) -> Value:
        news = [each.value for each in v.only(new, Const)] if len(new) == 1 else []
        # Where none of several anchors was found, None stands for it, and is never used.
        olds = [a for a, _ in old if a != Const(None)]
        # The count and the flags, by position or by name. None where one is not a constant.
        rest = [*enumerate(self.given[2 + (how == "sub") :]), *self.named.items()]
        more = tuple((key, _constant(each)) for key, each in rest if key != "string")
        more += tuple(("form", a.form) for a in v.only(new, v.Pattern) if a.form and len(new) == 1)
        steps = [(how, _constant(just(a)), *(news or [None]), more) for a in olds]
        texts = v.only(source, Text)
        return v.union(just(replace(t, steps=(*t.steps, step))) for t in texts for step in steps)

    def _bound(self, function: Value, instance: Value) -> Value:
        options = (
            (bound(a, instance) if isinstance(a, Function) else _BOUND, w) for a, w in function
        )
        return v.union([tuple(options)])

    def _styled(self, style: str) -> Value:
        options = self.at(0, "fget")
        return tuple(
            (replace(a, style=style) if isinstance(a, Function) else a, w) for a, w in options
        )

    def _same(self) -> Value:
        return self.at(0)

    def _wraps(self) -> Value:
        return just(Ref(("functools", "update_wrapper")))

    def _cast(self) -> Value:
        return self.at(1)

    def _staticmethod(self) -> Value:
        return self._styled("static")

    def _classmethod(self) -> Value:
        return self._styled("class")

    def _property(self) -> Value:
        return self._styled("property")

    def _method(self) -> Value:
        return self._bound(self.at(0), self.at(1))

    def _partial(self, style: str = "object") -> Value:
        def filled(atom: Function) -> Function:
            given, keywords = (*atom.given, *self.given[1:]), (*atom.keywords, *self.named)
            return replace(atom, style=style, given=given, keywords=keywords)

        return tuple(
            (filled(a) if isinstance(a, Function) else v.Unknown(), w) for a, w in self.at(0)
        )

    def _partialmethod(self) -> Value:
        return self._partial("") if len(self.given) == 1 else UNKNOWN

    def _getattr(self) -> Value:
        is_soft, found = len(self.given) > 2, []
        for name, when in v.strings(self.at(1)):
            value = v.under(self.evaluate.attribute(self.at(0), name, is_soft), when)
            self.machine.read(() if is_soft else value, "AttributeError", name)
            found.append(value)
            # A default other than None or False is a value in its own right.
            if is_soft and v.truth(self.at(2)) != c.FALSE and v.only(value, Ref):
                there = v.truth(
                    tuple(
                        (v.Test(c.fact("exists", a.path)), w)
                        for a, w in value
                        if isinstance(a, Ref)
                    )
                )
                found[-1:] = [v.under(value, there), v.under(self.at(2), c.negated(there))]
        return v.union(found)

    def _hasattr(self) -> Value:
        names = v.strings(self.at(1))
        found = [v.under(self.evaluate.attribute(self.at(0), name, True), w) for name, w in names]
        refs = tuple(option for value in found for option in value if isinstance(option[0], Ref))
        tests = tuple((v.Test(c.fact("exists", atom.path)), when) for atom, when in refs)
        return just(v.Test(v.truth(tests) if tests else c.MAYBE))

    def _callable(self) -> Value:
        return just(v.Test(c.all_of([v.truth(self.at(0), is_none=True), c.MAYBE])))

    def _bool(self) -> Value:
        return just(v.Test(v.truth(self.at(0))))

    def _any(self, join: Any = c.any_of) -> Value:
        items = self.evaluate.items(self.at(0))
        return just(v.Test(join(map(v.truth, items)))) if items else v.derived(self.given)

    def _all(self) -> Value:
        return self._any(c.all_of)

    def _setattr(self) -> Value:
        if len(self.given) == 3:
            for name, when in v.strings(self.at(1)):
                with self._creating(self.at(0), name, "raising" in self.named):
                    self.record(
                        v.under(self.at(0), when),
                        name,
                        self.at(2),
                        self.nodes[2],
                        len(self.at(1)) > 1,
                    )
        return v.NONE

    def _patch(self) -> Value:
        for dotted, when in v.strings(self.at(0, "target")):
            holder, _, name = dotted.rpartition(".")
            self._mocked(v.under(module(self.machine, just(Const(holder))), when), name, 1)
        return UNKNOWN

    def _patch_object(self) -> Value:
        for name, when in v.strings(self.at(1, "attribute")):
            self._mocked(v.under(self.at(0, "target"), when), name, 2)
        return UNKNOWN

    def _mocked(self, holder: Value, name: str, index: int) -> None:
        if "create" not in self.named and holder:  # It raises for a name that is not there.
            self.machine.read(self.evaluate.attribute(holder, name), "AttributeError", name)
        with self._creating(holder, name, "create" in self.named):
            self.record(holder, name, self.at(index, "new"), ("other", []))

    def _creating(self, holder: Value, name: str, is_meant: bool) -> AbstractContextManager[None]:
        """To say that a name may be absent is as good as to test for it."""
        tests = [c.fact("exists", (*each.path, name)) for each in v.only(holder, Ref) if is_meant]
        return self.machine.guarded(c.all_of(c.any_of([each, c.negated(each)]) for each in tests))

    def _exec(self) -> Value:
        sources = tuple(option for option in self.at(0) if isinstance(option[0], Text))
        self.machine.executed = sources or self.machine.executed
        for home in (each.path for each in v.only(self.at(1), Ref) if len(self.given) == 2):
            for text in (
                v.only(sources, Text)[:1] if home[-1] in ("__dict__", "__globals__") else ()
            ):
                renames = [step for step in text.steps if str(step[1:2]).startswith("('def ")]
                if renames or text.path[-2:][0][:1].isupper():  # Or it is a method.
                    named = re.search(r"def (\w+)", str(renames[-1][2])) if renames else None
                    name = named[1] if named else text.path[-1]
                    self.machine.run.defined[(*home[:-1], name)] = sources
                else:
                    self.record(just(Ref(text.path[:-1])), text.path[-1], sources, ("other", []))
        for each in v.only(self.at(0), Const):
            self.machine.run_text(each.value)
        return v.NONE

    def _eval(self) -> Value:
        found = [
            self.machine.run_text(f"return {each.value}") for each in v.only(self.at(0), Const)
        ]
        return v.union(found) if found else self.machine.executed or UNKNOWN

    def _next(self) -> Value:
        items = self.evaluate.items(self.at(0))
        if not items:
            return v.derived(self.given)
        none = c.negated(c.any_of(c.MAYBE if w == c.TRUE else w for each in items for _, w in each))
        return v.union([*items, v.under(self.at(1), none) if self.given[1:] else ()])

    def _zip(self) -> Value:
        lists = [self.evaluate.items(each) or [] for each in self.given]
        return just(Items(tuple(just(Items(row)) for row in zip(*lists, strict=False))))

    def _vars(self) -> Value:
        return self.evaluate.attribute(self.at(0), "__dict__")

    _dir = _vars

    def _type(self) -> Value:
        return self.evaluate.attribute(self.at(0), "__class__") if len(self.given) == 1 else UNKNOWN

    def _import_module(self) -> Value:
        value = module(self.machine, self.at(0, "name"), package=self.at(1, "package"))
        self.machine.read(value, "ImportError")
        return value

    def _import(self) -> Value:
        value = self._import_module()
        if self.given[3:] or "fromlist" in self.named:
            return value
        return tuple((Ref(a.path[:1]) if isinstance(a, Ref) else v.Unknown(), w) for a, w in value)

    def _find_spec(self) -> Value:
        refs = tuple(o for o in module(self.machine, self.at(0), True) if isinstance(o[0], Ref))
        return tuple((replace(atom, is_soft=True), when) for atom, when in refs) or UNKNOWN

    def _version(self) -> Value:
        return v.union(just(v.Version(name)) for name, _ in v.strings(self.at(0)))

    def _getsource(self) -> Value:
        return tuple((Text(a.path), w) for a, w in self.at(0) if isinstance(a, Ref)) or v.PROBING

    def _signature(self) -> Value:
        return (
            tuple((v.Parameters(a.path), w) for a, w in self.at(0) if isinstance(a, Ref))
            or v.PROBING
        )

    def _dedent(self) -> Value:
        def dedented(atom: Any) -> object:
            if isinstance(atom, Text):
                return replace(atom, steps=(*atom.steps, ("dedent",)))
            return (
                Const(textwrap.dedent(str(atom.value))) if isinstance(atom, Const) else v.Unknown()
            )

        return tuple((dedented(atom), when) for atom, when in self.at(0))

    def _sub(self) -> Value:
        source = self.at(2, "string")
        return (
            self._edited("sub", source, self.at(0), self.at(1))
            if v.only(source, Text)
            else v.derived(self.given)
        )


_BOUND = Const(NotImplemented)  # A bound method of a function that is not known.


def _constant(value: Value) -> Any:
    return value[0][0].value if len(value) == 1 and isinstance(value[0][0], Const) else None


def is_bound(atom: object) -> bool:
    return atom == _BOUND or (isinstance(atom, Function) and atom.is_bound)


def bound(function: Function, receiver: Value) -> Function:
    return replace(function, style="object", given=(*function.given, receiver), is_bound=True)


def blurred(text: Text) -> Value:
    """Source that has been through something that is not followed."""
    is_so = text.steps[-1:] == (("blur",),)
    return just(text if is_so else replace(text, steps=(*text.steps, ("blur",))))


def module(machine: "Machine", name: Value, is_soft: bool = False, package: Value = ()) -> Value:
    """The module of a name, which may be a class's `__module__`."""
    found: list[Value] = []
    for atom, when in name:
        if isinstance(atom, Ref) and atom.path[-1] in ("__module__", "__name__"):
            found.append(
                ((Ref(atom.path[: len(atom.path) - (atom.path[-1] == "__name__")]), when),)
            )
        for text, _ in () if isinstance(atom, Ref) else v.strings(just(atom)):
            for above, _ in v.strings(package) if text.startswith(".") else [("", c.TRUE)]:
                parts = (above + text).split(".")
                if parts[0].isidentifier():
                    value = machine.modules.named(".".join(parts), machine.frame.scope.source)
                    found.append(v.under(value, when))
    value = v.union(found)
    return tuple(
        (replace(a, is_soft=True) if is_soft and isinstance(a, Ref) else a, w) for a, w in value
    )
