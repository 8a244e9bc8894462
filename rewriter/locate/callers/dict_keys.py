"""The keys of a dict that a call unpacks, as far as the code that builds it shows them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from rewriter.locate.callers.caller import Likelihood
from rewriter.locate.callers.corpus import Corpus
from rewriter.locate.callers.flow import call_of
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver, returned, stores_of
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import AFunction, AnInstance
from rewriter.locate.syntax import FunctionNode, last_name
from rewriter.model import Target

_MAX_DEPTH = 6  # Variables and functions that the dict passes through.
# Python's own ways to learn which parameters a function has.
_INSPECTION = ("signature(", "argspec(", "co_varnames")


@dataclass
class Keys:
    present: dict[str, Likelihood] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)  # Those that are taken out on the way.
    # The function whose own `**kwargs` the dict includes, if it does.
    handed_on_by: ast.AST | None = None

    def add(self, other: "Keys", at_most: Likelihood = Likelihood.ALWAYS) -> None:
        for name, likelihood in other.present.items():
            known = self.present.get(name, Likelihood.IF_ACCEPTED)
            self.present[name] = max(min(likelihood, at_most), known)
        self.removed |= other.removed
        self.handed_on_by = self.handed_on_by or other.handed_on_by


class DictKeys:
    def __init__(self, corpus: Corpus, inference: Inference, own_class: Target | None) -> None:
        """`own_class` is the class that `self` has, where the call is known to be on one."""
        self._corpus = corpus
        self._inference = inference
        self._own_class = own_class

    def of(self, spot: Spot, depth: int = 0) -> Keys:
        """The keys that an expression for a dict has."""
        keys = Keys()
        if depth < _MAX_DEPTH:
            for part, likelihood in self._parts(spot, depth + 1):
                keys.add(part, likelihood)
        return keys

    def _parts(self, spot: Spot, depth: int) -> Iterator[tuple[Keys, Likelihood]]:
        match spot.node:
            case ast.Dict(names, values):
                for name, value in zip(names, values, strict=True):
                    part = self.of(spot.child(value), depth) if name is None else _key(name)
                    yield part, Likelihood.ALWAYS
            case ast.IfExp(_, body, orelse):
                for branch in (body, orelse):
                    yield self.of(spot.child(branch), depth), _conditional(spot)
            case ast.BinOp(left, ast.BitOr(), right):
                for side in (left, right):
                    yield self.of(spot.child(side), depth), Likelihood.ALWAYS
            case ast.Call(function) if last_name(function) == "dict":
                yield self._merged_by(spot, depth), Likelihood.ALWAYS
            case ast.Call(ast.Attribute(original, "copy") as method, []):
                yield self.of(spot.child(method).child(original), depth), Likelihood.ALWAYS
            case ast.Call(function):
                results = self._results(spot.child(function))
                likelihood = Likelihood.ALWAYS if len(results) == 1 else _conditional(spot)
                for result in results:
                    # That function's own `**kwargs` are not those of the function that calls it.
                    yield Keys(self.of(result, depth).present), likelihood
            case ast.Name():
                yield self._of_variable(spot, depth), Likelihood.ALWAYS

    def _merged_by(self, call: Spot, depth: int) -> Keys:
        """The keys that `dict(...)` or `.update(...)` gets."""
        assert isinstance(call.node, ast.Call)
        keys = Keys()
        for argument in call.node.args:
            keys.add(self.of(call.child(argument), depth))
        for keyword in call.node.keywords:
            if keyword.arg:
                keys.present[keyword.arg] = Likelihood.ALWAYS
            else:
                keys.add(self.of(call.child(keyword).child(keyword.value), depth))
        return keys

    def _results(self, function: Spot) -> list[Spot]:
        """The expressions that a function of the same package returns."""
        callees = self._inference.of(function)
        match function.node:
            case ast.Attribute(receiver, name) if self._own_class:
                cls = Target(function.module.name, function.within.container)
                is_inherited = cls in self._corpus.lineage(self._own_class)
                if is_inherited and is_own_receiver(function.child(receiver)):
                    callees = self._inference.attribute(AnInstance(self._own_class, True), name)
        homes = [callee.home for callee in callees if isinstance(callee, AFunction)]
        own = [home for home in homes if home.package == function.within.package]
        definitions = [spot for home in own for spot in self._corpus.definitions(home)]
        return [result for definition in definitions for result in returned(definition)]

    def _of_variable(self, read: Spot, depth: int) -> Keys:
        """The keys that a variable is assigned, and those that are put in before this read."""
        assert isinstance(read.node, ast.Name)
        keys = Keys()
        stores = stores_of(read)
        for store in stores:
            keys.add(self._assigned(store, depth), _likelihood(store, read))
        start = min((store.position for store in stores), default=read.position)
        for spot in read.scope.search(read.node.id):
            if start < spot.position < read.position and isinstance(spot.node, ast.Name):
                keys.add(self._changed(spot, depth), _likelihood(spot, read))
        for name in keys.removed:
            keys.present.pop(name, None)
        return keys

    def _assigned(self, store: Spot, depth: int) -> Keys:
        assert store.parent is not None
        match store.parent.node:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                return self.of(store.parent.child(value), depth)
            case ast.arguments(kwarg=parameter) if parameter is store.node:
                function = store.scope.node
                return Keys(handed_on_by=function if isinstance(function, FunctionNode) else None)
        return Keys()

    def _changed(self, variable: Spot, depth: int) -> Keys:
        """What the expression around a mention of a dict's variable puts in or takes out."""
        parent = variable.parent
        assert parent is not None
        match parent.node:
            case ast.Subscript(_, key, ast.Store()):
                return _key(key)
            case ast.Subscript(_, key, ast.Del()):
                return Keys(removed=set(_key(key).present))
        call = call_of(parent)
        match call:
            case Spot(node=ast.Call(ast.Attribute(_, "update"))):
                return self._merged_by(call, depth)
            case Spot(node=ast.Call(ast.Attribute(_, "setdefault"), [key, *_])):
                return _key(key)
            case Spot(node=ast.Call(ast.Attribute(_, "pop"), [key, *_])):
                return Keys(removed=set(_key(key).present))
        return Keys()


def _key(node: ast.expr) -> Keys:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return Keys({node.value: Likelihood.ALWAYS})
    return Keys()


def _likelihood(change: Spot, read: Spot) -> Likelihood:
    """How surely one place in a function has run, when a later one does."""
    around_read = {outer.node for outer in read.outwards()}
    for outer in change.outwards():
        if outer.node in around_read:
            break
        if isinstance(outer.node, ast.If | ast.Try | ast.Match | ast.For | ast.While):
            return _conditional(change)
    return Likelihood.ALWAYS


def _conditional(spot: Spot) -> Likelihood:
    inspects = any(map(spot.module.source.may_mention, _INSPECTION))
    return Likelihood.IF_ACCEPTED if inspects else Likelihood.SOMETIMES
