"""Planning for a `def`. All editing and compiling is behind the cache, and imported on a miss."""

from types import CodeType
from typing import Any

from rewriter import cache
from rewriter.errors import DriftError, EditError
from rewriter.locate import Function, parameter_names
from rewriter.model import Draft, Override, Part, fields
from rewriter.planning import keys
from rewriter.planning.step import Build, Misfit, Step
from rewriter.planning.subject import Layer, Subject, last_build


class FunctionSubject(Subject):
    """A function with its changes, as far as its source can tell."""

    definition: Function

    def apply(self, draft: Draft, part: Part) -> Step:
        """Edits the draft as the part says and compiles it, or takes that step from the cache."""

        def compute() -> dict[str, Any]:
            from rewriter.planning.builder import build_step

            return _as_plain_data(build_step(self.definition, draft, part, self.stock_code))

        key = "step", keys.definition_key(self.definition, draft)
        try:
            return _from_plain_data(keys.remember(part, key, compute))
        except EditError as error:
            return self.handle_breakdown(draft, error)

    def handle_breakdown(self, draft: Draft, error: EditError) -> Step:
        """Raises for an edit that has broken down on a draft. A dry run returns a step instead."""
        raise error.passed_on or error

    def stock_code(self, with_imports: bool = True) -> CodeType:
        """The code object that the function's unedited source compiles to. It is cached.

        CPython compiles `os.getcwd()` to other bytecode if the same file has `import os`. So by
        default the function is compiled together with its module's imports. `with_imports=False` is
        for a function from a notebook, which compiles each statement alone, without seeing them.
        """

        def compute() -> CodeType:
            from rewriter.compile.scaffold import compile_stock

            try:
                return compile_stock(self.definition, with_imports)
            except (SyntaxError, RecursionError) as error:
                target = self.definition.target
                raise DriftError(f"this Python cannot compile {target}: {error}") from error

        return cache.remember(
            ("stock", keys.definition_key(self.definition), with_imports), compute
        )

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raises `DriftError` if an `override` hides an edit, or a global is missing."""
        all_layers = self.beneath + layers
        self.check_overrides(all_layers)
        if build := last_build(all_layers):
            self.check_names(build.new_globals, reader="the edited function")

    def check_overrides(self, layers: tuple[Layer, ...]) -> None:
        """Raises `DriftError` if an `override` in these layers would hide another edit."""
        edits = (edit for layer in layers for edit in layer.change.part.edits)
        if any(isinstance(edit, Override) for edit in edits):
            from rewriter.planning import conflicts

            conflicts.check_within(self.definition, layers)


def _as_plain_data(step: Step) -> dict[str, Any]:
    """Turns a step into nested dicts, since the cache takes only what `marshal` accepts."""
    build = fields(step.build) if step.build is not None else None
    misfits = [fields(misfit) for misfit in step.misfits]
    return {**fields(step), "draft": fields(step.draft), "build": build, "misfits": misfits}


def _from_plain_data(data: dict[str, Any]) -> Step:
    """Rebuilds the step that `_as_plain_data` took apart. It removes items from `data`."""
    draft = Draft(**data.pop("draft"))
    build = data.pop("build")
    misfits = tuple(Misfit(**misfit) for misfit in data.pop("misfits"))
    return Step(draft, Build(**build) if build is not None else None, misfits=misfits, **data)


def starting_with(statement: str, text: str) -> str:
    """A function's text, with a statement of one line at the start of its body. It is cached."""

    def compute() -> str:
        from rewriter.editing.first_statement import with_first_statement

        return with_first_statement(text, statement)

    return cache.remember(("first statement", statement, text), compute)


def trampolines(inner: CodeType, call: str) -> tuple[CodeType, CodeType]:
    """Two code objects that can replace `inner` in a function, and that only evaluate `call`.

    `call` is an expression with `{0}` for the arguments, such as "holder.wrapper({0})". The first
    code object takes `*args, **kwargs`, and the second has the parameters of `inner`. Both are
    cached. See `compile/trampoline.py`.
    """

    def compute() -> tuple[CodeType, CodeType]:
        from rewriter.compile.trampoline import compile_exact, compile_general

        return compile_general(inner, call), compile_exact(inner, call)

    # The key has only what a trampoline copies from `inner`. The body of `inner` does not matter.
    key = (
        "trampolines",
        call,
        inner.co_name,
        inner.co_qualname,
        inner.co_firstlineno,
        inner.co_flags,
        inner.co_freevars,
        inner.co_posonlyargcount,
        parameter_names(inner),
    )
    return cache.remember(key, compute)
