"""A function that runs in this process, tied to the source that it was compiled from."""

import inspect
import linecache
import os
import sys
import weakref
from collections.abc import Callable, Collection
from functools import partial
from types import CodeType, FunctionType

from rewriter.errors import DriftError, ForeignError, RewriteError
from rewriter.loading import providers
from rewriter.locate import Definition, Function, Source, functions_in, runs_alike, source_of
from rewriter.model import Draft, Override, Part
from rewriter.planning import conflicts
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.step import Step
from rewriter.planning.subject import Layer, Subject, last_build
from rewriter.runtime.install import assembly, registry, unwrapping
from rewriter.runtime.install.registry import Record, Swap
from rewriter.runtime.install.variants import Variant, key_for, mark


class Running(FunctionSubject):
    is_live = True

    def __init__(self, live: FunctionType, function: Function, reached_by: object = None) -> None:
        self.live, self.reached_by = live, reached_by
        self.sharers: tuple[str, ...] = ()  # Notes on what else the caller's object shares it with.
        self.record, self.state = registry.look_up(live)
        super().__init__(self.record.function if self.record else function)
        self.layers = self.installed = self.record.layers if self.record else ()
        self.stock = self.record.stock if self.record else self.state
        self.leaving: Collection[object] = ()  # The units that its variants are to lose.

    def verify(self) -> None:
        code, function = self.state.code, self.definition
        if self.record:
            if code is not self.record.state.code:
                raise ForeignError(_replaced(function.qualname, code))
        # A notebook compiles each statement apart from the imports around it.
        elif not any(runs_alike(code, self.stock_code(i)) for i in (True, False)):
            raise ForeignError(_mismatch(function.source, function.qualname, code))

    def admit(self, layers: tuple[Layer, ...]) -> None:
        super().admit(layers)
        assembly.given_objects(self.live, self.beneath + layers)
        if (last := last_build(self.beneath + layers)) and last.needs_class:
            assembly.class_for_super(self.live, self.stock.code)
        if any(each is self.live for each in _replacements(layers)):
            raise DriftError(f"{self.definition.qualname} cannot be overridden with itself")
        self.check_variants(layers)

    def check_variants(self, layers: tuple[Layer, ...]) -> None:
        for variant in registry.variants(self.record):
            self._moved(variant, layers)

    def _moved(self, variant: Variant, beneath: tuple[Layer, ...]) -> tuple[Layer, ...]:
        """An instance's layers, once those of its class are these."""
        over = FunctionSubject(self.definition)
        over.beneath = beneath
        own = over.replay(x.change for x in variant.layers if x.change.unit not in self.leaving)
        if own and own[-1].step.drifted:
            name, reason = own[-1].change.transform.name, own[-1].step.reason
            raise DriftError(f"it would make {name} drift, which one instance has: {reason}")
        conflicts.check_within(self.definition, beneath + own)
        return own

    def defines(self, name: str) -> bool:
        namespace, outline = self.live.__globals__, self.definition.source.outline
        # A module that is still being run has yet to bind the names further down.
        is_running = getattr(namespace.get("__spec__"), "_initializing", False)
        is_running = is_running or namespace.get("__name__") == "__main__"
        return name in namespace or name in (outline.names if is_running else outline.late_names)

    def remarks(self) -> tuple[str, ...]:
        owner = unwrapping.named(self.live.__globals__, self.definition.qualname.rpartition(".")[0])
        front, notes = self._front(), self.sharers + providers.shipped().remarks(self.live, owner)
        if any(unwrapping.path_to(self.live, each) for each in _replacements(self.layers)):
            notes += (
                f"the replacement holds {self.definition.qualname}, a call of which now runs the "
                "replacement again: to call the original, use wrap()",
            )
        is_async = self.stock.code.co_flags & inspect.CO_COROUTINE
        if not is_async and any(map(inspect.iscoroutinefunction, _replacements(self.layers))):
            notes += (f"the replacement is `async`, and {self.definition.qualname} is not",)
        if front is None or front is self.live:
            return notes
        from rewriter.runtime.install import fronts

        return notes + fronts.remarks(self.live, self.definition, front)

    def _front(self) -> object:
        return unwrapping.named(self.live.__globals__, self.definition.qualname)

    def swap(self) -> Swap:
        """What puts the staged layers in force."""
        moves = []
        for variant in registry.variants(self.record):
            own = self._moved(variant, self.layers)
            function = self.function_of(self.layers + own)
            moves.append(partial(vars(variant).update, layers=own, function=function))
        return self.swap_to(self.layers, [], *moves)

    def function_of(self, layers: tuple[Layer, ...]) -> FunctionType:
        """Another function, which runs these layers."""
        from rewriter.runtime.install.wrapping import like

        return like(self.live, assembly.assemble(self.live, self.definition, self.stock, layers))

    def swap_to(
        self, layers: tuple[Layer, ...], new: list[Variant], *also: Callable[[], object]
    ) -> Swap:
        """`layers` are for all instances, and `new` are variants that it has not had."""
        variants = tuple(map(weakref.ref, registry.variants(self.record) + new))
        key = key_for(self.definition.target) if variants else ""
        if self.record and layers is self.record.layers and bool(self.record.variants) == bool(key):
            state = self.record.state
        else:
            state = assembly.assemble(self.live, self.definition, self.stock, layers, key)
        if bool(key) != bool(self.record and self.record.variants):
            owner = unwrapping.owning_class(self.live, self.stock.code.co_qualname)
            also += (partial(mark, owner, key_for(self.definition.target), bool(key)),)
        front = self._front()
        paths = [unwrapping.path_to(self.live, start) for start in (front, self.reached_by)]
        found = (each for path in paths for each in path if hasattr(type(each), "cache_clear"))
        caches = tuple({*(self.record.caches if self.record else ()), *map(weakref.ref, found)})
        module = getattr(sys.modules.get(self.definition.source.module), "__dict__", None)
        code = getattr(unwrapping.first_function(front), "__code__", None)
        named = front if paths[0] else None, code, module is self.live.__globals__
        if self.record:
            named = self.record.front, self.record.front_code, self.record.is_listed
        record = Record(self.definition, self.stock, state, layers, caches, *named, variants)
        return Swap(self.live, self.record, record, also)


class Unreachable(Subject):
    """A definition that is not running here."""

    def __init__(self, definition: Definition, error: DriftError | ForeignError) -> None:
        super().__init__(definition)
        self.error = error

    def take(self, draft: Draft, part: Part) -> Step:
        """Whether the edits match still decides among alternative targets."""
        if isinstance(self.definition, Function):
            return FunctionSubject(self.definition).take(draft, part)
        return Step(draft)

    def verify(self) -> None:
        raise self.error


def _replacements(layers: tuple[Layer, ...]) -> list[object]:
    """Those that the last layer brings."""
    edits = (edit for layer in layers[-1:] for edit in layer.change.part.edits)
    return [getattr(edit.callee, "value", None) for edit in edits if isinstance(edit, Override)]


def locate(live: FunctionType) -> Function:
    """The `def` that a function was made by."""
    record, state = registry.look_up(live)
    if record:
        return record.function
    code, module = state.code, str(live.__globals__.get("__name__"))
    if code.co_name == "<lambda>":
        raise RewriteError("a lambda has no `def` to edit: rewrite the function that holds it")
    source = source_of(live.__globals__, module)
    if "__file__" not in live.__globals__ and (lines := linecache.getlines(code.co_filename)):
        source = Source(module, code.co_filename, "".join(lines).encode())
    if source is None:
        raise ForeignError(
            f"{code.co_qualname} has no source to read: its code comes from {code.co_filename}, "
            "as when another patcher makes a function with exec"
        )
    for function in functions_in(source, lambda qualname: code.co_name in qualname):
        if _made(function, code):
            return function
    raise ForeignError(_mismatch(source, live.__qualname__, code))


def _made(function: Function, code: CodeType) -> bool:
    starts_there = function.line <= code.co_firstlineno <= function.def_line
    return starts_there and function.name == code.co_name


def reach(namespace: dict[str, object], variants: list[Function]) -> Subject:
    """The one of a name's definitions that a loaded module runs."""
    source, qualname = variants[0].source, variants[0].qualname
    start = unwrapping.named(namespace, qualname)
    if start is None:
        reason = f"{source.module} did not define {qualname} when it ran, or has deleted it"
        return Unreachable(variants[0], DriftError(reason))
    first: FunctionType | None = None
    for *_, live in unwrapping.behind(start):
        if type(live) is not FunctionType:
            continue
        first = first or live
        record, state = registry.look_up(live)
        code = record.stock.code if record else state.code
        if live.__globals__.get("__name__") == namespace.get("__name__"):
            if record and record.function.qualname == qualname:
                return Running(live, record.function, start)
            for variant in variants:
                if _made(variant, code):
                    return Running(live, variant, start)
    reason = f"{qualname} is now {start!r}, and the function that {source.name} defines is gone"
    if first:
        reason = _mismatch(source, qualname, first.__code__)
    return Unreachable(variants[-1], ForeignError(reason))


def _mismatch(source: Source, qualname: str, code: CodeType) -> str:
    if os.path.basename(code.co_filename) != os.path.basename(source.path):
        return _replaced(qualname, code)
    return (
        f"the running {qualname} is not what {source.path} compiles to: the file has changed since "
        "it was imported (restart the process), or an import hook or a patcher altered the code"
    )


def _replaced(qualname: str, code: CodeType) -> str:
    return (
        f"{qualname} runs code from {code.co_filename}, not from its module's source: "
        "another patcher has replaced it, or it is generated, as a dataclass's methods are"
    )
