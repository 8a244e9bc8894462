"""From a function object to its `def`, and from a `def` to the function object that it made."""

import linecache
from types import CodeType, FunctionType

from rewriter.errors import DriftError, ForeignError, RewriteError
from rewriter.locate import Definition, Function, Source, functions_in, source_of
from rewriter.model import Draft, Part
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.step import Step
from rewriter.planning.subject import Subject
from rewriter.runtime.install import decorators, registry
from rewriter.runtime.install.functions.live_function import LiveFunction, explain_foreign


class NotRunning(Subject):
    """A definition for which this process has no object. Any change of it fails with `error`."""

    def __init__(self, definition: Definition, error: DriftError | ForeignError) -> None:
        super().__init__(definition)
        self.error = error

    def apply(self, draft: Draft, part: Part) -> Step:
        """Try the part on the source alone. The failure comes afterwards, from `verify`."""
        # The planner needs to know whether the edits match, to choose among a part's targets.
        if isinstance(self.definition, Function):
            return FunctionSubject(self.definition).apply(draft, part)
        return Step(draft)

    def verify(self) -> None:
        """Raise the reason why there is no object. The planner calls this for every attempt."""
        raise self.error


def definition_of(live: FunctionType) -> Function:
    """The `def` that made a function.

    Raises `ForeignError` if the module's source has no such `def`, and `RewriteError` for a lambda.
    """
    record, state = registry.record_and_state(live)
    if record:
        return record.function
    code = state.code
    if code.co_name == "<lambda>":
        raise RewriteError("a lambda has no `def` to edit: rewrite the function that holds it")
    source = _source_of(live, code)
    if source is None:
        raise ForeignError(
            f"{code.co_qualname} has no source to read: its code comes from {code.co_filename}, "
            "as when another patcher makes a function with exec"
        )
    for function in functions_in(source, lambda qualname: code.co_name in qualname):
        if _is_source_of(function, code):
            return function
    raise ForeignError(explain_foreign(source, live.__qualname__, code))


def _source_of(live: FunctionType, code: CodeType) -> Source | None:
    """The source of a function's module, or of its cell in a notebook. None without either."""
    module = str(live.__globals__.get("__name__"))
    if "__file__" not in live.__globals__:
        lines = linecache.getlines(code.co_filename)  # A notebook keeps its cells there.
        if lines:
            return Source(module, code.co_filename, "".join(lines).encode())
    return source_of(live.__globals__, module)


def _is_source_of(function: Function, code: CodeType) -> bool:
    """Whether code has a `def`'s name, and starts on its line or on that of a decorator."""
    starts_there = function.line <= code.co_firstlineno <= function.def_line
    return starts_there and function.name == code.co_name


def running_subject(namespace: dict[str, object], definitions: list[Function]) -> Subject:
    """The subject for the function that a loaded module has under a name.

    `namespace` is the module's. `definitions` are all the `def`s of that name, as in the branches
    of an `if`. The result is a `LiveFunction` if the name leads to a function that one of them
    made, and otherwise a `NotRunning` with the reason.
    """
    source = definitions[0].source
    qualname = definitions[0].qualname
    front = decorators.value_named(namespace, qualname)
    if front is None:
        reason = f"{source.module} did not define {qualname} when it ran, or has deleted it"
        return NotRunning(definitions[0], DriftError(reason))

    for live in decorators.functions_behind(front):
        is_from_this_module = live.__globals__.get("__name__") == namespace.get("__name__")
        if is_from_this_module:
            definition = _definition_among(definitions, live)
            if definition is not None:
                return LiveFunction(live, definition, reached_by=front)
    return NotRunning(definitions[-1], _replaced_error(source, qualname, front))


def _replaced_error(source: Source, qualname: str, front: object) -> ForeignError:
    """The error for a name whose value, `front`, does not lead to the function in its source."""
    other_function = next(decorators.functions_behind(front), None)
    if other_function is not None:
        return ForeignError(explain_foreign(source, qualname, other_function.__code__))
    return ForeignError(
        f"{qualname} is now {front!r}, and the function that {source.name} defines is gone"
    )


def _definition_among(definitions: list[Function], live: FunctionType) -> Function | None:
    """Which of these `def`s, all of one name, made this function. None if none of them did."""
    record, state = registry.record_and_state(live)
    # A rewritten function's code has other line numbers, so its record has to tell.
    if record and record.function.qualname == definitions[0].qualname:
        return record.function
    code = record.stock.code if record else state.code
    for definition in definitions:
        if _is_source_of(definition, code):
            return definition
    return None
