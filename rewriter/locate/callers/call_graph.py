"""The questions about who calls a function, for one release of a library."""

import ast
import functools
import itertools
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias, TypeVar

from rewriter.locate.callers.caller import Caller, Likelihood, Link, Reference, Unpacked
from rewriter.locate.callers.corpus import Corpus
from rewriter.locate.callers.dict_keys import DictKeys
from rewriter.locate.callers.flow import Arrival, Flow, Held
from rewriter.locate.callers.instance_calls import InstanceCalls
from rewriter.locate.callers.method_reads import (
    Method,
    MethodRead,
    MethodReads,
    Seat,
    may_be_pythons,
)
from rewriter.locate.callers.name_reads import NameReads
from rewriter.locate.callers.passed import is_tentative, passed_at
from rewriter.locate.meaning import member_of
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.surface import Surface
from rewriter.locate.syntax import has_decorator, imported_name
from rewriter.model import Target

T = TypeVar("T")
Called: TypeAlias = Target | Method  # A `Target` is a module's name, or an entry of its table.

# For one question, this many modules are parsed beside those of the function and its classes.
_MODULES_FOR_CALLS = 8
_MODULES_FOR_REFERENCES = 30
_KEYWORDS_THAT_TELL = 2  # A call with this many is known by them, however common the name is.
_MAX_HANDINGS = 2  # Functions that hand their `**kwargs` on to each other.
# The fixed part of a computed name, as in `f"visit_{kind}"` and `kind + "_hook"`.
_BEGINNING = re.compile(rb"""["'](\w\w+)(?:\{|%s|["'] *\+)""")
_ENDING = re.compile(rb"""(?:\}|%s|\+ *["'])(\w\w+)["']""")
_LOOKUP = rb"(?:getattr|globals|vars|attrgetter|methodcaller)\("


class CallGraph:
    """Finds callers, and remembers them: on disk too, for a published release.

    A list of calls is evidence, and may miss some. A list of references errs the other way: if it
    is empty, nothing in the library uses the function.
    """

    def __init__(self, surface: Surface) -> None:
        self._corpus = corpus = Corpus(surface)
        self._inference = inference = surface.local_inference
        self._names = NameReads(corpus, inference)
        self._methods = MethodReads(corpus, inference)
        self._flow = Flow(corpus, inference, self._names)
        self._instances = InstanceCalls(corpus, inference, self._flow, self._names, self._methods)
        self.calls = functools.cache(self._calls)
        self.references = functools.cache(self._references)
        self.sure_references = functools.cache(self._sure_references)

    def _calls(self, callee: Called) -> list[Caller]:
        """The calls of a module-level name, of a table's entry, or of a method."""
        if isinstance(callee, Method):
            return self._remembered("calls", callee, lambda: self._calls_of_method(callee))
        if callee.key:
            return self._remembered("calls", callee, lambda: self._calls_of_entry(callee))
        return self._remembered("calls", callee, lambda: self._calls_of_name(callee))

    def _references(self, callee: Called) -> list[Reference]:
        """The places that call a module's name or a method, hand it on, or may do so.

        The list ends with the first one that reads the name anew at each use.
        """
        return self._remembered("uses", callee, lambda: _until_live(self._all_references(callee)))

    def _sure_references(self, callee: Called) -> list[Reference]:
        """The same, of those that surely mean this function."""

        def find() -> Iterator[Reference]:
            return _until_live(each for each in self._all_references(callee) if each.is_sure)

        return self._remembered("sure uses", callee, find)

    def readers(self, name: Target) -> list[Reference]:
        """The places that surely read what a module's name has, each with its binding."""
        sure = (each for each in self._references_to_name(name) if each.is_sure and each.binding)
        return self._remembered("readers", name, lambda: sure)

    def _all_references(self, callee: Called) -> Iterator[Reference]:
        if isinstance(callee, Method):
            return self._references_to_method(callee)
        return self._references_to_name(callee)

    def first_holder(self, callee: Called) -> Reference | None:
        """A place that may keep a module's function or a method from the time of its import.

        A new value for the name does not reach such a place. None if the library has none.
        """

        def find() -> Iterator[Reference]:
            if isinstance(callee, Method):
                return itertools.islice(self._holders_of_method(callee), 1)
            return itertools.islice(self._holders_of_name(callee), 1)

        return next(iter(self._remembered("holder", callee, find)), None)

    def is_spelled_by(self, cls: Target, text: str) -> bool:
        """Whether the module of a class or of one of its ancestors has a text."""
        return any(text.encode() in self._corpus.text(m) for m in self._methods.family_modules(cls))

    def has_subclasses(self, cls: Target) -> bool:
        """Whether a `class` statement in a class's package has that one's name among its bases."""
        _, _, name = cls.qualname.rpartition(".")
        regex = rf"class \w+\([^)]*\b{re.escape(name)}\b"
        return bool(self._corpus.matching(cls.package, regex, name))

    def handed_on(self, caller: Caller, depth: int = _MAX_HANDINGS) -> list[Unpacked]:
        """The keywords that a call gets from its own function's callers, through `**kwargs`."""
        withheld = caller.passed.withheld
        if withheld is None or depth == 0:
            return []
        around = self.function_around(caller)
        if isinstance(around, Method) and caller.passed.is_only_handed_on:
            is_relay = around.name == "__call__" or self._instances.may_reach(around)
            if is_relay:  # The calls of the instance are listed themselves.
                return []
        keywords = []
        for outer in self.calls(around):
            if outer.is_sure and not outer.is_tentative:
                keywords += [Unpacked(name, Likelihood.ALWAYS) for name in outer.passed.keywords]
                keywords += [*outer.passed.unpacked, *self.handed_on(outer, depth - 1)]
        return [each for each in dict.fromkeys(keywords) if each.name not in withheld]

    def function_around(self, caller: Caller) -> Called:
        """A base class's method counts as the subclass has it, so that siblings' calls stay out."""
        function = caller.within
        if not function.container:
            return function
        cls = Target(function.module, function.container)
        if caller.own_class and cls in self._corpus.lineage(caller.own_class):
            cls = caller.own_class
        _, _, name = function.qualname.rpartition(".")
        return Method(cls, name)

    def _remembered(
        self, question: str, callee: Called, find: Callable[[], Iterable[T]]
    ) -> list[T]:
        """The answer to a question, without repeats. Bases in other packages bear on it too."""
        library = self._corpus.library
        classes = self._corpus.lineage(callee.cls) if isinstance(callee, Method) else [callee]
        package, *others = dict.fromkeys(each.package for each in classes)
        releases = [library.identity(other) or library.release(other) for other in others]

        def compute() -> bytes:
            return pickle.dumps(list(dict.fromkeys(find())))

        answer: list[T] = pickle.loads(
            library.remember(package, (question, callee, releases), compute)
        )
        return answer

    # Module-level names and tables

    def _calls_of_name(self, name: Target) -> Iterator[Caller]:
        modules = self._corpus.without_strays(self._names.modules(name), name.module)
        for module in itertools.islice(modules, 1 + _MODULES_FOR_CALLS):
            for read in self._names.in_module(module, name):
                if read.is_sure:
                    for arrival in self._flow.arrivals([(read.spot, Held())]):
                        yield replace(self._caller(arrival, name.qualname), link=read.link)

    def _calls_of_entry(self, entry: Target) -> Iterator[Caller]:
        assert entry.key is not None
        held = Held(nesting=1, key=None if entry.key.is_name else entry.key.code)
        table = Target(entry.module, entry.qualname)
        for arrival in self._flow.arrivals(self._flow.in_global(table, held)):
            yield self._caller(arrival, entry.qualname)

    def _references_to_name(self, name: Target) -> Iterator[Reference]:
        modules = self._corpus.without_strays(self._names.modules(name), name.module)
        for count, module in enumerate(modules):
            if count > _MODULES_FOR_REFERENCES or self._corpus.parsed(module) is None:
                yield _somewhere_in(module)
                return
            for read in self._names.in_module(module, name):
                if read.spot.within != name:
                    found = _reference(read.spot)
                    yield replace(found, link=read.link, binding=read.binding, is_sure=read.is_sure)
        if _builds_name(self._corpus.text(name.module), name.qualname):
            yield _somewhere_in(name.module)

    def _holders_of_name(self, name: Target) -> Iterator[Reference]:
        package = name.module
        while package := package.rpartition(".")[0]:  # A star or a lazy package may not spell it.
            if self._corpus.meaning(Target(package, name.qualname)).home == name:
                yield _somewhere_in(package)
        for module in self._corpus.without_strays(self._names.modules(name), name.module):
            for spot in self._corpus.search(module, name.qualname):
                if isinstance(spot.node, ast.alias) and spot.runs_on_import:
                    bound = Target(module, imported_name(spot.node))
                    if self._corpus.meaning(bound).home == name:
                        yield _reference(spot)
            for read in self._names.in_module(module, name):
                if read.link in (Link.IMPORTED, Link.BYPASS) or _keeps_on_import(read.spot):
                    yield _reference(read.spot)

    # Methods

    def _holders_of_method(self, method: Method) -> Iterator[Reference]:
        others = self._methods.other_modules(method, only_naming=True)
        for module in (method.cls.module, *self._corpus.without_strays(others, method.cls.module)):
            # Most modules have no such read, and need no inference.
            if any(map(_keeps_on_import, self._corpus.search(module, method.name))):
                reads = self._methods.in_module(module, method)
                yield from (_reference(each.spot) for each in reads if _keeps_on_import(each.spot))

    def _calls_of_method(self, method: Method) -> Iterator[Caller]:
        modules = self._methods.family_modules(method.cls)
        is_special = method.name.startswith("__")
        # Only a class's own code calls a special method of a subclass, or a hook that it lacks.
        is_defined = self._corpus.member(method.cls, method.name) is not None
        is_rare = is_defined and not is_special and self._methods.is_rare(method)
        if is_defined and not (is_special and method.is_overridden):
            readers = self._methods.other_modules(method, only_naming=not is_rare)
            others = self._corpus.without_strays(readers, method.cls.module)
            modules += itertools.islice(others, _MODULES_FOR_CALLS)
        for module in modules:
            for read in self._methods.in_module(module, method):
                # A string with a common name is most likely a label, which may travel far.
                is_label = isinstance(read.spot.node, ast.Constant) and not is_rare
                if read.is_sure or not (is_special or is_label or self._is_relay(read, method)):
                    calls = self._calls_from(read, method)
                    yield from (call for call in calls if _tells(call, method.name, is_rare))
        yield from self._calls_through_class(method)

    def _is_relay(self, read: MethodRead, method: Method) -> bool:
        """Whether a read stands in another subclass's override of the same method.

        Such an override hands its call on to a part of its own, which is seldom of a user's class.
        """
        owner, home = read.spot.within.container, self._corpus.member(method.cls, method.name)
        if method.seat is not Seat.SUBCLASS or home is None or not owner:
            return False
        cls = Target(read.spot.within.module, owner)
        is_sibling = cls not in self._corpus.lineage(method.cls)
        is_override = read.spot.within == member_of(cls, method.name)
        definer = Target(home.module, home.container)
        return is_sibling and is_override and definer in self._corpus.lineage(cls)

    def _calls_from(self, read: MethodRead, method: Method) -> Iterator[Caller]:
        """The calls that one read of a method leads to."""
        is_string = isinstance(read.spot.node, ast.Constant)
        held = Held(is_name=is_string, is_sure=read.is_sure)
        for arrival in self._flow.arrivals([(read.spot, held)]):
            caller = self._caller(arrival, method.name, method.cls)
            caller = replace(caller, link=read.link)
            if read.is_on_class and self._takes_instance(method):
                if caller.passed.positional == 0:
                    continue
                passed = replace(caller.passed, positional=caller.passed.positional - 1)
                caller = replace(caller, passed=passed)
            yield caller

    def _takes_instance(self, method: Method) -> bool:
        home = self._corpus.member(method.cls, method.name)
        definitions = self._corpus.definitions(home) if home else []
        return not any(has_decorator(d.node, "staticmethod", "classmethod") for d in definitions)

    def _calls_through_class(self, method: Method) -> Iterator[Caller]:
        """The calls that do not spell the method's name: of the class, or of an instance."""
        if method.name == "__init__":
            for arrival in self._instances.constructions(method):
                yield self._caller(arrival, method.name)
        elif self._instances.may_reach(method):
            for arrival in self._instances.calls(method):
                yield self._caller(arrival, method.name, method.cls)

    def _references_to_method(self, method: Method) -> Iterator[Reference]:
        home = self._corpus.member(method.cls, method.name)
        family = self._methods.family_modules(method.cls)
        if self._may_be_called_unseen(method):
            yield _somewhere_in(method.cls.module)
        others = self._corpus.without_strays(self._methods.other_modules(method), method.cls.module)
        modules = itertools.chain(family, others)
        for count, module in enumerate(modules):
            is_past_limit = count > len(family) + _MODULES_FOR_REFERENCES
            if is_past_limit or (module not in family and self._corpus.parsed(module) is None):
                yield _somewhere_in(module)
                return
            for read in self._methods.in_module(module, method):
                if read.spot.within != home:
                    yield replace(_reference(read.spot), link=read.link, is_sure=read.is_sure)
        for module in family:
            if _builds_name(self._corpus.text(module), method.name):
                yield _somewhere_in(module)

    def _may_be_called_unseen(self, method: Method) -> bool:
        """Whether Python itself, or a base class without source, may call a method."""
        if method.name.startswith("__"):
            return True
        builtins = (each.builtin for each in self._corpus.ancestors(method.cls) if each.builtin)
        if any(hasattr(builtin, method.name) for builtin in builtins):
            return True
        return self._instances.may_reach(method)

    def _caller(self, arrival: Arrival, name: str, own_class: Target | None = None) -> Caller:
        """`name` is that of the function that is called, and `own_class` the class of a method."""
        call = arrival.call
        return Caller(
            within=call.within,
            file=call.module.source.name,
            line=call.line,
            is_sure=arrival.held.is_sure,
            own_class=own_class,
            passed=passed_at(arrival, DictKeys(self._corpus, self._inference, own_class)),
            is_tentative=is_tentative(call, name),
        )


def where(called: Called) -> Target:
    """The name of what a `CallGraph` is asked for."""
    return member_of(called.cls, called.name) if isinstance(called, Method) else called


def _until_live(references: Iterable[Reference]) -> Iterator[Reference]:
    """A search need not go on once it has a place that a patch reaches."""
    for reference in references:
        yield reference
        if reference.link is Link.LIVE:
            return


def _tells(call: Caller, name: str, is_rare: bool) -> bool:
    """Whether a call of a method's name is likely enough to be one of that method."""
    if call.is_sure or len(call.passed.keywords) >= _KEYWORDS_THAT_TELL:
        return True
    return is_rare and not may_be_pythons(name)


def _builds_name(text: bytes, name: str) -> bool:
    """Whether a module may look a name up that it computes, as `getattr(x, f"visit_{kind}")`."""
    pieces = [(each, name.startswith) for each in _BEGINNING.finditer(text)]
    pieces += [(each, name.endswith) for each in _ENDING.finditer(text)]
    for piece, fits in pieces:
        if fits(piece[1].decode()) and _is_looked_up(text, piece.start()):
            return True
    return False


def _is_looked_up(text: bytes, position: int) -> bool:
    """Whether the string at a position goes to `getattr` or `globals()`, or its variable does."""
    before = text[text.rfind(b"\n", 0, position) + 1 : position]
    if not before.strip(b" \tf") or re.search(_LOOKUP, before):  # The line may continue a call.
        return True
    variable = re.match(rb"\s*(\w+) =", before)
    return bool(variable and re.search(_LOOKUP + rb".*\b" + variable[1] + rb"\b", text))


def _keeps_on_import(spot: Spot) -> bool:
    """Whether a node reads a value while its module is imported, for more than to call it."""
    parent = spot.parent.node if spot.parent else None
    is_called = isinstance(parent, ast.Call) and parent.func is spot.node
    return spot.is_read and spot.runs_on_import and not is_called


def _reference(spot: Spot) -> Reference:
    return Reference(within=spot.within, file=spot.module.source.name, line=spot.line)


def _somewhere_in(module: str) -> Reference:
    """Stands for whatever a module may do, which was not or cannot be read."""
    return Reference(within=Target(module, ""), file=module, line=0, is_sure=False)
