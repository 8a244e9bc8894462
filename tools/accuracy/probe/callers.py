"""The library's calls of a function, bound against what the project puts in its place."""

import ast
import functools
import inspect
import re
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass

from accuracy.probe.files import Library
from accuracy.probe.observations import Fit
from accuracy.probe.trials import Shape
from accuracy.probe.values import function_in

SPREADS = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Call:
    filename: str
    cls: str  # The class around it, and its method.
    method: str
    receiver: str  # The text before the dot, if there is one.
    name: str
    shape: Shape


def shape_of(node: ast.Call) -> Shape:
    plain = [each for each in node.args if not isinstance(each, ast.Starred)]
    keywords = tuple(each.arg for each in node.keywords if each.arg)
    spreads = len(plain) < len(node.args) or len(keywords) < len(node.keywords)
    return Shape(len(plain), keywords, spreads)


class Callers:
    def __init__(self, library: Library) -> None:
        self.library = library
        self._named = functools.cache(self._find_named)
        self._names_called = functools.cache(self._find_names_called)
        self._calls_in = functools.cache(lambda filename: list(self._find_calls_in(filename)))

    def fit(
        self, owner: object, name: str, stock: object, own: object, reads: set[str]
    ) -> Fit | None:
        """How `own` fits in the place of `stock`, as the attribute of a class or a module."""
        original, replacement = function_in(stock), function_in(own)
        if original is None or replacement is None:
            return None
        theirs = inspect.signature(original)
        ours = inspect.signature(replacement)
        is_method = isinstance(owner, type)
        their_self = is_method and type(stock) is not staticmethod
        our_self = is_method and type(own) is not staticmethod
        sure, likely, on_others = [], [], []
        for call, is_sure in self._calls_of(owner, name):
            count, keywords, spreads = (
                call.shape.positional,
                call.shape.keywords,
                call.shape.spreads,
            )
            suits = not Shape(count + their_self, keywords, spreads).refusal(theirs)
            if suits and (is_sure or set(keywords) <= set(theirs.parameters)):
                shape = Shape(count + our_self, keywords, spreads)
                (sure if is_sure else likely).append(shape)
                if is_method and call.name == name and call.receiver not in ("", "self", "cls"):
                    on_others.append(shape)
        refusals = {shape.refusal(ours) for shape in sure + on_others}
        passed = {keyword for shape in sure + likely for keyword in shape.keywords}
        for shape in sure:
            if shape.spreads:
                passed.update(list(theirs.parameters)[shape.positional :])
        return Fit(
            original=original.__qualname__,
            parameters=list(theirs.parameters),
            taken=list(ours.parameters),
            read=sorted(reads & set(ours.parameters)),
            takes_all=_takes_all(ours, theirs, their_self, our_self),
            sure_calls=len(sure),
            calls=len(sure + likely),
            surely_rejected=sorted({shape.refusal(ours) for shape in sure} - {""}),
            rejected=sorted({shape.refusal(ours) for shape in sure + likely} - {""}),
            always_rejected=[] if "" in refusals else sorted(refusals),
            passed=sorted(passed),
        )

    def _calls_of(self, owner: object, name: str) -> Iterator[tuple[Call, bool]]:
        """The calls that may mean this function, each with whether it must."""
        if not isinstance(owner, type):
            for call in self._named(name):
                at_home = call.filename == vars(owner).get("__file__")
                if call.receiver:
                    yield call, False
                elif at_home:
                    yield call, True
            return
        bases = {(_file_of(base), base.__name__): base for base in owner.__mro__}
        for call in self._named(name):
            if call.receiver in ("self", "cls"):
                if base := bases.get((call.filename, call.cls)):
                    yield call, _runs_on(owner, base, call.method)
            elif call.receiver not in ("", "super()") and not name.startswith("__"):
                is_through_class = call.receiver.rpartition(".")[2].lstrip("_")[:1].isupper()
                if not is_through_class:
                    yield call, False
        if name == "__init__" and self.library.defines(owner):
            yield from ((call, False) for call in self._named(owner.__name__))
        if name == "forward" and self.library.defines(owner):
            yield from self._calls_of_instances(owner)
            for call in self._named("self"):
                base = bases.get((call.filename, call.cls))
                if base and not call.receiver and call.shape.spreads:
                    yield call, _runs_on(owner, base, call.method)

    def _calls_of_instances(self, cls: type) -> Iterator[tuple[Call, bool]]:
        """A torch module's `forward` is called as `self.attention(...)`, or as `layer(...)`."""
        filename = _file_of(cls)
        if filename not in self.library.texts:
            return
        classes = [each for each in self.library.tree(filename).body if type(each) is ast.ClassDef]
        holders = {each.name: _holders(each, cls.__name__) for each in classes}
        for call in self._calls_in(filename):
            if (call.receiver, call.name) in holders.get(call.cls, ()):
                yield call, True
            elif (
                not call.receiver and call.name.endswith("layer") and cls.__name__.endswith("Layer")
            ):
                yield call, False

    def _find_named(self, name: str) -> list[Call]:
        files = [each for each in self.library.searched if name in self._names_called(each)]
        return [call for each in files for call in self._calls_in(each) if call.name == name]

    def _find_names_called(self, filename: str) -> set[str]:
        """Found in the text, so that few files need to be parsed."""
        return set(re.findall(r"(?<!def )\b(\w+)\(", self.library.texts[filename]))

    def _find_calls_in(self, filename: str) -> Iterator[Call]:
        pending = [(self.library.tree(filename), "", "")]
        while pending:
            node, cls, method = pending.pop()
            match node:
                case ast.ClassDef(name):
                    cls, method = name, ""
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if not method:
                    method = name
                case ast.Call(ast.Name(name)):
                    yield Call(filename, cls, method, "", name, shape_of(node))
                case ast.Call(ast.Attribute(receiver, name)):
                    yield Call(filename, cls, method, ast.unparse(receiver), name, shape_of(node))
            pending += [(child, cls, method) for child in ast.iter_child_nodes(node)]


def names_read(node: ast.AST) -> set[str]:
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Load)}


def _holders(node: ast.ClassDef, name: str) -> set[tuple[str, str]]:
    """How a class spells the instances that it makes of another, as `(receiver, name)`."""
    holders, lists = set(), set()
    for each in ast.walk(node):
        match each:
            case ast.Assign([ast.Attribute(attr=holder)], ast.Call(ast.Name(made))) if made == name:
                holders.add(("self", holder))
            case ast.Assign([ast.Attribute(attr=holder)], value) if name in names_read(value):
                lists.add(holder)
    for loop in (each for each in ast.walk(node) if type(each) is ast.For):
        if any(getattr(each, "attr", None) in lists for each in ast.walk(loop.iter)):
            holders |= {("", each.id) for each in ast.walk(loop.target) if type(each) is ast.Name}
    return holders


def _file_of(cls: type) -> str | None:
    return getattr(sys.modules.get(cls.__module__), "__file__", None)


def _runs_on(cls: type, base: type, method: str) -> bool:
    """Whether a base's method runs for this class: each override on the way calls `super()`."""
    for each in cls.__mro__[: cls.__mro__.index(base)]:
        if method in vars(each):
            function = inspect.unwrap(function_in(vars(each)[method]))
            names = (
                set(function.__code__.co_names) if type(function) is types.FunctionType else set()
            )
            above = {"super", *(parent.__name__ for parent in each.__mro__[1:])}
            if method not in names or not above & names:
                return False
    return True


def _takes_all(
    ours: inspect.Signature, theirs: inspect.Signature, their_self: bool, our_self: bool
) -> bool:
    """Whether the longest and the shortest calls of the original bind, by position and by name."""
    parameters = [each for each in theirs.parameters.values() if each.kind not in SPREADS]
    parameters = parameters[their_self:]
    required = [each for each in parameters if each.default is each.empty]
    for given in (parameters, required):
        names = tuple(each.name for each in given)
        only_named = tuple(each.name for each in given if each.kind is each.KEYWORD_ONLY)
        by_position = Shape(our_self + len(names) - len(only_named), only_named, False)
        if by_position.refusal(ours) or Shape(int(our_self), names, False).refusal(ours):
            return False
    their_kinds = {each.kind for each in theirs.parameters.values()}
    our_kinds = {each.kind for each in ours.parameters.values()}
    return their_kinds & set(SPREADS) <= our_kinds
