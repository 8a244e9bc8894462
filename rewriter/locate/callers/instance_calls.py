"""Calls of a class and of its instances, and the methods that get their arguments."""

import ast
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from rewriter.locate.callers.corpus import Corpus
from rewriter.locate.callers.flow import Arrival, Flow, Held, Holder
from rewriter.locate.callers.method_reads import Method, MethodReads, Seat
from rewriter.locate.callers.name_reads import NameReads
from rewriter.locate.callers.passed import spelled
from rewriter.locate.meaning import Kind
from rewriter.locate.objects.argument_fit import misfit_of
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver, stores_of
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import AClass, AFunction, AnInstance, Thing
from rewriter.locate.syntax import FunctionNode, has_decorator
from rewriter.model import Target

_MAX_MODULES = 4  # In which a class's name is followed.
_CALL = "__call__"
_INSTANCE = Held(is_function=False)


class InstanceCalls:
    def __init__(
        self,
        corpus: Corpus,
        inference: Inference,
        flow: Flow,
        name_reads: NameReads,
        method_reads: MethodReads,
    ) -> None:
        self._corpus = corpus
        self._inference = inference
        self._flow = flow
        self._name_reads = name_reads
        self._method_reads = method_reads
        self._handed_to = functools.cache(self._find_handed_to)
        self._likeliest = functools.cache(self._find_likeliest)

    def constructions(self, method: Method) -> Iterator[Arrival]:
        """The calls of a class, or of a subclass with the same method, as in `cls(...)`."""
        spots = [] if method.seat is Seat.SUBCLASS else self._class_names(method)
        spots += [spot for spot in self._own_receivers(method.cls) if self._is_class(spot)]
        return self._flow.arrivals((spot, _INSTANCE) for spot in spots)

    def calls(self, method: Method) -> list[Arrival]:
        """The calls of a class's instances, if they reach a method. Ask `may_reach` first."""
        names = self._class_names(method)
        holders: list[Holder] = []
        if method.seat is not Seat.SUBCLASS:
            made = self._flow.arrivals((name, _INSTANCE) for name in names)
            holders += [(each.call, _INSTANCE) for each in made]
        holders += [holder for name in names for holder in self._flow.annotated(name)]
        own = self._own_receivers(method.cls)
        holders += [(spot, _INSTANCE) for spot in own if not self._is_class(spot)]
        arrivals = list(self._flow.arrivals(holders))
        return arrivals if self._reaches(method, arrivals) else []

    def _class_names(self, method: Method) -> list[Spot]:
        """The reads of a class's name, and of those of its subclasses that have the same method."""
        spots = []
        classes = [method.cls]
        for cls in classes:  # It grows, as subclasses are met.
            modules = self._name_reads.modules(cls) if cls == method.cls else [cls.module]
            modules = self._corpus.without_strays(modules, cls.module)
            for module in itertools.islice(modules, _MAX_MODULES):
                reads = self._name_reads.in_module(module, cls)
                spots += [read.spot for read in reads if read.is_sure]
            subclasses = [spot.parent.target for spot in spots if spot.parent]
            for subclass in dict.fromkeys(filter(None, subclasses)):
                is_new = subclass not in classes and subclass.module == method.cls.module
                if is_new and self._method_reads.inherits(subclass, method):
                    classes.append(subclass)
        return spots

    def _own_receivers(self, cls: Target) -> Iterator[Spot]:
        """The reads of `self` and `cls` in a class and its ancestors, where they may be called."""
        for owner in self._corpus.lineage(cls):
            if owner.package == cls.package:
                for top in self._corpus.definitions(owner):
                    for spot in _bare_receivers(top):
                        if not self._method_reads.is_shadowed(spot.within, cls):
                            yield spot

    def _is_class(self, receiver: Spot) -> bool:
        return any(isinstance(thing, AClass) for thing in self._inference.of(receiver))

    # Which method gets the arguments

    def may_reach(self, method: Method) -> bool:
        """Whether calling an instance may hand its arguments to a method. This is a quick test."""
        handed_to = self._handed_to(method.cls)
        if handed_to is not None:
            return method.name in handed_to
        return method.name in self._likeliest(method.cls)

    def _reaches(self, method: Method, arrivals: list[Arrival]) -> bool:
        """Whether these calls of an instance reach a method.

        If `__call__` comes from a base without source, the method must be the only likely one
        that can take the calls.
        """
        if self._handed_to(method.cls) is not None:
            return True
        likeliest = self._likeliest(method.cls)
        if likeliest == [method.name]:
            return True
        nodes = [each.call.node for each in arrivals if not each.is_handed]
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        instance = AnInstance(method.cls, is_exact=True)
        fitting = [name for name in likeliest if self._takes_all(instance, name, calls)]
        return fitting == [method.name]

    def _find_handed_to(self, cls: Target) -> frozenset[str] | None:
        """The methods that get the arguments of `instance(...)`, `__call__` itself included.

        None if they go to a base class without source.
        """
        names = {_CALL}
        waiting = self._functions(cls, _CALL)
        leaves_source = not waiting
        for home in waiting:  # It grows, as each method hands on to others.
            for callee in self._given_all_arguments(home):
                assert isinstance(callee.node, ast.Attribute)
                if is_own_receiver(callee.child(callee.node.value)):
                    names.add(callee.node.attr)
                    homes = self._functions(cls, callee.node.attr)
                else:  # As in `super().__call__(*args, **kwargs)`.
                    homes = _homes(self._inference.of(callee))
                    leaves_source = leaves_source or (callee.node.attr == _CALL and not homes)
                waiting += [each for each in homes if each not in waiting]
        return None if leaves_source and self._corpus.unread_bases(cls) else frozenset(names)

    def _functions(self, cls: Target, name: str) -> list[Target]:
        """The `def` behind a method, also after `__call__: Callable = other_method`."""
        member = self._corpus.member(cls, name)
        meaning = self._corpus.meaning(member) if member else None
        return [meaning.home] if meaning and meaning.home and meaning.kind is Kind.FUNCTION else []

    def _given_all_arguments(self, method: Target) -> Iterator[Spot]:
        """The attributes that a method calls with its own `*args` or `**kwargs`."""
        for definition in self._corpus.definitions(method):
            if not isinstance(definition.node, FunctionNode):
                continue
            star = definition.node.args.vararg or definition.node.args.kwarg
            for read in definition.search(star.arg) if star else []:
                unpacking = read.parent
                call = unpacking.parent if unpacking else None
                is_unpacked = unpacking and isinstance(unpacking.node, ast.Starred | ast.keyword)
                if is_unpacked and call and isinstance(call.node, ast.Call):
                    yield from _attributes_behind(call.child(call.node.func))

    def _find_likeliest(self, cls: Target) -> list[str]:
        """The methods of a class to which a `__call__` without source most likely hands on.

        Such a base has its subclasses define one agreed method. So those are the public methods
        that the most classes with that base define, in this module and in the ancestors'.
        """
        lineage = self._corpus.lineage(cls)
        unread = self._corpus.unread_bases(cls)
        votes: Counter[str] = Counter()
        own: set[str] = set()
        for module in dict.fromkeys(each.module for each in lineage):
            parsed = self._corpus.parsed(module)
            for node in ast.iter_child_nodes(parsed.top.node) if parsed else []:
                if not isinstance(node, ast.ClassDef):
                    continue
                other = Target(module, node.name)
                if unread & self._corpus.unread_bases(other):
                    names = _public_methods(node)
                    votes.update(names)
                    own.update(names if other in lineage else [])
        most = max(votes.values(), default=0)
        return sorted(name for name in own if votes[name] == most)

    def _takes_all(self, instance: AnInstance, name: str, calls: list[ast.Call]) -> bool:
        methods = self._inference.attribute(instance, name)
        callees = [each for method in methods for each in self._corpus.callees(method)]
        return any(not any(misfit_of(each, spelled(call)) for call in calls) for each in callees)


def _homes(things: Iterable[Thing]) -> list[Target]:
    return [thing.home for thing in things if isinstance(thing, AFunction)]


def _attributes_behind(callee: Spot) -> Iterator[Spot]:
    """The attributes that an expression stands for: `x.a` and `x.b` after `f = x.a or x.b`."""
    match callee.node:
        case ast.Attribute():
            yield callee
        case ast.IfExp(_, body, orelse):
            yield from _attributes_behind(callee.child(body))
            yield from _attributes_behind(callee.child(orelse))
        case ast.BoolOp(_, values):
            for value in values:
                yield from _attributes_behind(callee.child(value))
        case ast.Name():
            for statement in (store.parent for store in stores_of(callee)):
                is_earlier = statement is not None and statement.line < callee.line
                if statement and is_earlier and isinstance(statement.node, ast.Assign):
                    yield from _attributes_behind(statement.child(statement.node.value))


def _bare_receivers(cls: Spot) -> Iterator[Spot]:
    """The reads of `self` and `cls` in a class, on lines where one is called or assigned whole."""
    methods = [node for node in ast.iter_child_nodes(cls.node) if isinstance(node, FunctionNode)]
    names = {first.arg for method in methods for first in method.args.args[:1]}
    for name in sorted(names):
        regex = re.compile(rf"{name}(?:\(|\.__call__)|= {name}\s*$")
        for spot in cls.search_lines(name, regex):
            if spot.is_read and is_own_receiver(spot):
                yield spot


def _public_methods(cls: ast.ClassDef) -> set[str]:
    return {
        node.name
        for node in cls.body
        if isinstance(node, FunctionNode)
        and not node.name.startswith("_")
        and not has_decorator(node, "property", "staticmethod", "classmethod")
    }
