"""Follows a value from the place where it is read to the calls of it.

run = partial(step, scale=2)        `step` is read here,
self.stages = {"fit": run}          is then in a table,
self.stages[name](batch)            and is called here, with `batch` and `scale`.
"""

import ast
import builtins
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from rewriter.locate.callers.corpus import Corpus
from rewriter.locate.callers.name_reads import NameReads
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_global, reads_of, stores_of
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import AClass, AFunction, AnInstance, Foreign, Thing
from rewriter.locate.syntax import FunctionNode, has_decorator, last_name
from rewriter.model import Target

_MAX_STEPS = 1000  # Expressions that are visited from one set of starts.
_MAX_NESTING = 2  # Collections inside each other.
_MAX_ENTRIES = 3  # Functions that hand the value on to each other.
_MAX_MODULES = 6  # Into which a value is followed, and in which a table's readers are sought.
_PARTIAL = Foreign("functools.partial")
_ADDERS = frozenset({"append", "add", "insert", "setdefault"})
_MERGERS = frozenset({"extend", "update"})
_VIEWS = frozenset({"values", "items", "copy"})


@dataclass(frozen=True)
class Entered:
    """A call that has handed the value to a function of the library, with that function."""

    call: Spot
    function: Spot
    receivers: int  # 1 if the function's first parameter is no argument of the call, as `self`.


@dataclass(frozen=True)
class Held:
    """How an expression holds the value that is followed."""

    nesting: int = 0  # 0 if it is the value, 1 if it is a collection with the value in it...
    key: str | None = None  # Its key in the outermost collection as code, if that is known.
    is_name: bool = False  # The value is a string with a method's name, which `getattr` may get.
    is_function: bool = True  # In a class's body, a function becomes a method with other arguments.
    is_sure: bool = True
    partials: tuple[ast.Call, ...] = ()  # The calls of `partial` that have supplied arguments.
    entered: tuple[Entered, ...] = ()  # The last is the function that the expression stands in.

    def collected(self, key: ast.expr | None = None) -> "Held":
        """How a collection holds the value once this is put into it."""
        code = ast.unparse(key) if isinstance(key, ast.Constant) else None
        return replace(self, nesting=self.nesting + 1, key=code)

    def taken(self) -> "Held":
        """How an element of this collection holds the value."""
        return replace(self, nesting=self.nesting - 1, key=None)

    def may_be_at(self, key: ast.expr) -> bool:
        return self.key is None or type(key) is not ast.Constant or ast.unparse(key) == self.key


@dataclass(frozen=True)
class Arrival:
    """A call of the value that was followed."""

    call: Spot
    held: Held
    is_handed: bool = False  # As in `run(f, x)`, where `run` has no source: it may call `f(x)`.


Holder: TypeAlias = tuple[Spot, Held]


class Flow:
    def __init__(self, corpus: Corpus, inference: Inference, name_reads: NameReads) -> None:
        self._corpus = corpus
        self._inference = inference
        self._name_reads = name_reads

    def arrivals(self, starts: Iterable[Holder]) -> Iterator[Arrival]:
        """The calls of a value that some expressions hold, the most direct first."""
        waiting = deque(starts)
        modules = {spot.module.name for spot, _ in waiting}
        most_modules = len(modules) + _MAX_MODULES
        seen: set[object] = set()
        while waiting and len(seen) < _MAX_STEPS:
            spot, held = waiting.popleft()
            last_call = held.entered[-1].call.position if held.entered else None
            partial = held.partials[-1].lineno if held.partials else None
            state = _identity(spot), held.nesting, held.is_name, partial, last_call
            if len(modules) < most_modules:
                modules.add(spot.module.name)
            if state in seen or held.nesting > _MAX_NESTING or spot.module.name not in modules:
                continue
            seen.add(state)
            for step in self._steps(spot, held):
                if isinstance(step, Arrival):
                    yield step
                else:
                    waiting.append(step)

    def _steps(self, spot: Spot, held: Held) -> Iterable[Holder | Arrival]:
        """Where the value goes next, by what the node around its expression does with it."""
        parent = spot.parent
        if parent is None:
            return []
        node = spot.node
        match parent.node:
            case ast.Call(function) if function is node:
                return [Arrival(parent, held)] if not held.nesting and not held.is_name else []
            case ast.Call():
                return self._handed(parent, spot, held)
            case ast.keyword(str()) if parent.parent and isinstance(parent.parent.node, ast.Call):
                return self._handed(parent.parent, spot, held)
            case ast.IfExp(test) if test is node:
                return []
            case ast.IfExp() | ast.BoolOp() | ast.Await():
                return [(parent, held)]
            case ast.BinOp() if held.nesting:
                return [(parent, held)]
            case ast.Attribute(_, name):
                return _through_attribute(parent, name, held)
            case ast.Subscript(value, index, ast.Load()) if value is node and held.nesting:
                if isinstance(index, ast.Slice):
                    return [(parent, held)]
                return [(parent, held.taken())] if held.may_be_at(index) else []
            case ast.List() | ast.Tuple() | ast.Set() | ast.ListComp() | ast.GeneratorExp():
                return [(parent, held.collected())]
            case ast.DictComp(value=value) if value is node:
                return [(parent, held.collected())]
            case ast.Dict(keys, values) if node in values:
                key = keys[values.index(node)]
                return [(parent, held.collected(key) if key else held)]
            case ast.For(target) | ast.comprehension(target) if held.nesting:
                return self.stored(parent.child(target), held.taken())
            case ast.Assign(targets):
                return [step for each in targets for step in self.stored(parent.child(each), held)]
            case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value) if value is node:
                return [(parent, held), *self.stored(parent.child(target), held)]
            case ast.arguments():
                return self._default(parent, node, held)
            case ast.Return():
                return self._returned(parent.scope, held)
        return []

    # Variables and attributes

    def stored(self, place: Spot, held: Held) -> Iterator[Holder]:
        """The expressions that read what is put in a variable, an attribute or a table's entry."""
        match place.node:
            case ast.Name(name) | ast.arg(name):
                yield from self._in_variable(place, name, held)
            case ast.Attribute(receiver, name):
                for thing in self._inference.of(place.child(receiver)):
                    if isinstance(thing, AnInstance):
                        yield from self._in_attribute(thing.cls, name, held)
                    elif isinstance(thing, AClass):
                        yield from self._in_attribute(thing.home, name, held)
            case ast.Subscript(table, key):
                yield from self.stored(place.child(table), held.collected(key))
            case ast.Tuple([*_, last]) if not held.nesting:  # As in `for i, x in enumerate(xs)`.
                yield from self.stored(place.child(last), held)
            case ast.Tuple(items):  # Any item may get it. It is called only through the right one.
                for item in items:
                    yield from self.stored(place.child(item), replace(held.taken(), is_sure=False))

    def _in_variable(self, place: Spot, name: str, held: Held) -> Iterator[Holder]:
        """`place` binds the variable, or else reads a collection that the value is added to."""
        stores = stores_of(place) if place.is_read else [place]
        if all(is_global(store, name) for store in stores):
            yield from self.in_global(Target(place.module.name, name), held)
            return
        for store in stores:
            cls = store.scope.target if isinstance(store.scope.node, ast.ClassDef) else None
            if cls is None:
                yield from ((read, held) for read in reads_of(store, name))
            elif held.nesting or not held.is_function or held.is_name:
                yield from self._in_attribute(cls, name, held)

    def in_global(self, name: Target, held: Held) -> Iterator[Holder]:
        """The expressions that read a module's variable, in the nearest modules that have any."""
        modules = self._corpus.without_strays(self._name_reads.modules(name), name.module)
        for module in itertools.islice(modules, _MAX_MODULES):
            for read in self._name_reads.in_module(module, name):
                if read.is_sure:
                    yield read.spot, replace(held, entered=())

    def _in_attribute(self, cls: Target, name: str, held: Held) -> Iterator[Holder]:
        """The reads of an attribute of a class's instances, in its and its ancestors' modules."""
        lineage = self._corpus.lineage(cls)
        modules = dict.fromkeys(each.module for each in lineage if each.package == cls.package)
        for module in modules:
            for spot in self._corpus.search(module, name):
                if not isinstance(spot.node, ast.Attribute) or not spot.is_read:
                    continue
                receivers = self._inference.of(spot.child(spot.node.value))
                if any(self._may_be(receiver, cls) for receiver in receivers):
                    yield spot, replace(held, entered=())

    def _may_be(self, thing: Thing, cls: Target) -> bool:
        """Whether something may be a class, a subclass, or an instance of either."""
        match thing:
            case AnInstance(other, is_exact) | AClass(other, is_exact):
                is_ancestor = not is_exact and other in self._corpus.lineage(cls)
                return is_ancestor or cls in self._corpus.lineage(other)
        return False

    def annotated(self, class_name: Spot) -> Iterator[Holder]:
        """The expressions that hold an instance, if a class is named here in an annotation."""
        for outer in class_name.outwards():
            match outer.node:
                case ast.arg():
                    yield from self.stored(outer, Held(is_function=False))
                case ast.AnnAssign(target, annotation) if _lies_in(class_name, annotation):
                    yield from self.stored(outer.child(target), Held(is_function=False))
                case ast.Subscript(generic) if last_name(generic) not in ("type", "Type"):
                    continue
                case ast.BinOp() | ast.Tuple():
                    continue
            return

    # Into and out of functions

    def _default(self, arguments: Spot, default: ast.AST, held: Held) -> Iterator[Holder]:
        """The reads of the parameter whose default is the value."""
        assert isinstance(arguments.node, ast.arguments)
        node = arguments.node
        pairs = [
            *zip(reversed(node.posonlyargs + node.args), reversed(node.defaults), strict=False),
            *zip(node.kwonlyargs, node.kw_defaults, strict=True),
        ]
        for parameter, value in pairs:
            if value is default:
                yield from self.stored(arguments.child(parameter), held)

    def _returned(self, function: Spot, held: Held) -> Iterator[Holder]:
        """The calls of a function that returns the value, or the reads of such a property."""
        if held.entered:
            if held.entered[-1].function.node is function.node:
                yield held.entered[-1].call, replace(held, entered=held.entered[:-1])
            return
        home = function.target
        if home is None or not isinstance(function.node, FunctionNode):
            return
        if home.container:
            cls = Target(home.module, home.container)
            reads = self._in_attribute(cls, function.node.name, held)
        else:
            reads = self.in_global(home, held)
        is_property = has_decorator(function.node, "property", "cached_property")
        for read, _ in reads:
            if is_property:
                yield read, held
            elif call := call_of(read):
                yield call, held

    def _handed(self, call: Spot, argument: Spot, held: Held) -> Iterator[Holder | Arrival]:
        """Where the value goes from a call of which it is an argument."""
        assert isinstance(call.node, ast.Call)
        node = call.node
        function = call.child(node.func)
        is_first = argument.node in node.args[:1]
        is_second = argument.node in node.args[1:2]
        name = last_name(node.func)
        if name == "getattr":
            if is_second and held.is_name and not held.nesting:
                yield call, replace(held, is_name=False)
            elif not is_first and not is_second:
                yield call, held
            return
        callees = self._inference.of(function)
        if _PARTIAL in callees:
            if is_first:
                yield call, replace(held, partials=(*held.partials, node))
            return
        entries = [entry for callee in callees for entry in self._entries(call, callee)]
        for entry in entries if len(held.entered) < _MAX_ENTRIES else []:
            if parameter := _parameter_for(entry, argument):
                yield from self.stored(parameter, replace(held, entered=(*held.entered, entry)))
        if not entries:
            yield from self._handed_out(call, argument, held)

    def _handed_out(self, call: Spot, argument: Spot, held: Held) -> Iterator[Holder | Arrival]:
        """Where the value may go from a call of something without source, by common habits."""
        assert isinstance(call.node, ast.Call)
        node = call.node
        name = last_name(node.func)
        is_first = argument.node in node.args[:1]
        if isinstance(node.func, ast.Attribute) and name in _ADDERS | _MERGERS:
            collection = call.child(node.func).child(node.func.value)
            yield from self.stored(collection, held.collected() if name in _ADDERS else held)
        elif held.nesting or (name in ("get", "pop") and not is_first):
            yield call, held  # As in `sorted(functions)` and `table.get(key, function)`.
        elif is_first and not held.is_name and not hasattr(builtins, name or ""):
            guess = replace(held, is_sure=False)
            # As in `checkpoint(f, x, y)`, or else in `compiled = jit(f)`.
            yield Arrival(call, guess, is_handed=True) if len(node.args) > 1 else (call, guess)

    def _entries(self, call: Spot, callee: Thing) -> Iterator[Entered]:
        """The `def`s in the caller's own package that a call of `callee` runs."""
        if isinstance(callee, AClass):
            for initializer in self._inference.attribute(AnInstance(callee.home, True), "__init__"):
                yield from self._entries(call, initializer)
        if isinstance(callee, AFunction) and callee.home.package == call.within.package:
            for function in self._corpus.definitions(callee.home):
                yield Entered(call, function, receivers_of(callee, function.node))


def receivers_of(callee: AFunction, definition: ast.AST) -> int:
    """1 if Python fills a function's first parameter with an instance or a class, and else 0."""
    if callee.read_from is None or has_decorator(definition, "staticmethod"):
        return 0
    return int(isinstance(callee.read_from, AnInstance) or has_decorator(definition, "classmethod"))


def call_of(spot: Spot) -> Spot | None:
    """The call in which an expression is what is called, if there is one."""
    parent = spot.parent
    is_called = parent and isinstance(parent.node, ast.Call) and parent.node.func is spot.node
    return parent if is_called else None


def _through_attribute(attribute: Spot, name: str, held: Held) -> list[Holder]:
    """Where the value goes from `holder.name`."""
    if not held.nesting:
        return [(attribute, held)] if name == "__call__" else []
    call = call_of(attribute)
    if call is None or not isinstance(call.node, ast.Call):
        return []
    if name in _VIEWS:
        return [(call, held)]
    # If the result of any other method of a collection is called, it is one of the elements.
    return [(call, held.taken())] if all(map(held.may_be_at, call.node.args[:1])) else []


def _parameter_for(entry: Entered, argument: Spot) -> Spot | None:
    """The named parameter that gets an argument of a call."""
    call, function = entry.call.node, entry.function.node
    if not isinstance(call, ast.Call) or not isinstance(function, FunctionNode):
        return None
    positional = (function.args.posonlyargs + function.args.args)[entry.receivers :]
    pairs = list(zip(call.args, positional, strict=False))
    by_name = {each.arg: each for each in function.args.args + function.args.kwonlyargs}
    pairs += [(each.value, by_name[each.arg]) for each in call.keywords if each.arg in by_name]
    for value, parameter in pairs:
        if value is argument.node:
            return entry.function.child(function.args).child(parameter)
    return None


def _identity(spot: Spot) -> object:
    """A module may be parsed anew during a search, so its nodes cannot stand for their places."""
    return spot.module.name, spot.position, getattr(spot.node, "end_col_offset", None)


def _lies_in(spot: Spot, node: ast.AST) -> bool:
    return any(each.node is node for each in (spot, *spot.outwards()))
