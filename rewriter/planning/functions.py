"""Planning for a `def`, behind the cache."""

import builtins
from types import CodeType
from typing import Any

from rewriter import cache
from rewriter.errors import DriftError
from rewriter.locate import Function, parameter_names
from rewriter.model import Draft, Part, fields
from rewriter.planning import keys
from rewriter.planning.stack import Layer, Subject, last_build
from rewriter.planning.step import Build, Step

_MODULE_NAMES = {"__file__", "__path__", "__cached__", "__builtins__", "__annotations__"}


class FunctionSubject(Subject):
    definition: Function

    def take(self, draft: Draft, part: Part) -> Step:
        def compute() -> tuple[Any, ...]:
            from rewriter.planning.building import build

            step = build(self.definition, draft, part, self.stock_code)
            _, _, *rest = fields(step).values()
            return fields(step.draft), step.build and fields(step.build), rest

        key = "step", keys.definition(self.definition, draft)
        after, built, rest = keys.remember(part, key, compute)
        return Step(Draft(**after), built and Build(**built), *rest)

    def stock_code(self, with_imports: bool = True) -> CodeType:
        """What the function's own source compiles to."""

        def compute() -> CodeType:
            from rewriter.compile.scaffold import compile_stock

            try:
                return compile_stock(self.definition, with_imports)
            except (SyntaxError, RecursionError) as error:
                target = self.definition.target
                raise DriftError(f"this Python cannot compile {target}: {error}") from error

        return cache.remember(("stock", keys.definition(self.definition), with_imports), compute)

    def admit(self, layers: tuple[Layer, ...]) -> None:
        last = last_build(layers)
        for name in last.new_globals if last else ():
            if not self.defines(name) and not hasattr(builtins, name):
                raise DriftError(
                    f"the edited function would read the name {name}, which "
                    f"{self.definition.source.module} does not define: "
                    "give it with imports= or bind="
                )

    def defines(self, name: str) -> bool:
        outline = self.definition.source.outline
        return name in outline.names or outline.binds_any or name in _MODULE_NAMES


def trampolines(inner: CodeType) -> tuple[CodeType, CodeType]:
    """Code that hands each call to a wrapper, for a function whose code is `inner`."""

    def compute() -> tuple[CodeType, CodeType]:
        from rewriter.compile.trampoline import compile_trampolines

        return compile_trampolines(inner)

    counts = inner.co_argcount, inner.co_posonlyargcount, inner.co_firstlineno
    names = inner.co_name, inner.co_qualname, inner.co_freevars, parameter_names(inner)
    return cache.remember(("trampolines", inner.co_flags, counts, names), compute)
