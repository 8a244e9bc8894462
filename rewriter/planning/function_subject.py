"""Planning for a `def`, behind the cache."""

from types import CodeType
from typing import Any

from rewriter import cache
from rewriter.errors import DriftError
from rewriter.locate import Function, parameter_names
from rewriter.model import Draft, Part, fields
from rewriter.planning import conflicts, keys
from rewriter.planning.step import Build, Step
from rewriter.planning.subject import Layer, Subject, last_build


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
        conflicts.check_within(self.definition, layers := self.beneath + layers)
        if last := last_build(layers):
            self.check_names(last.new_globals, "the edited function")


def trampolines(inner: CodeType, call: str) -> tuple[CodeType, CodeType]:
    """Code to stand for `inner`, which takes any arguments, and the like with its parameters."""

    def compute() -> tuple[CodeType, CodeType]:
        from rewriter.compile.trampoline import compile_exact, compile_general

        return compile_general(inner, call), compile_exact(inner, call)

    counts = inner.co_posonlyargcount, inner.co_firstlineno
    names = inner.co_name, inner.co_qualname, inner.co_freevars, parameter_names(inner)
    return cache.remember(("trampolines", inner.co_flags, counts, names, call), compute)
