"""Trampolines: the code that `wrap` and `override` give a function, to hand each call to another.

Throughout, `inner` is the code that the trampoline replaces. The trampoline is of the same kind, so
a generator function or a coroutine function stays one. `call` is the expression that it evaluates,
with `{0}` in the place of the arguments, such as "holder.wrapper({0})".
"""

import inspect
from dataclasses import dataclass
from types import CodeType

from rewriter.locate import nested_code, parameter_names
from rewriter.locate.syntax import compile_module
from rewriter.model import HOLDER

_PLAIN_FUNCTION = 0  # It has none of the flags in `_KINDS`.
# The body for each kind of function, by its flag. They are indented to fit `_compile`.
_BODIES = {
    _PLAIN_FUNCTION: "return {call}",
    inspect.CO_GENERATOR: "return (yield from {call})",
    inspect.CO_COROUTINE: """
        result = {call}
        if result.__class__ is holder.coroutine or holder.isawaitable(result):
            return await result
        return result""",
    # What `yield from` does, which asynchronous generators lack.
    inspect.CO_ASYNC_GENERATOR: """
        inner = {call}
        step = inner.asend(None)
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                step = inner.athrow(error)""",
}
_KINDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_ASYNC_KINDS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# See Objects/locations.md in CPython. An entry starts with a byte that has the top bit, its kind
# and its length. One of kind 13 has no columns, and goes on with the change of the line number.
_STARTS_ENTRY = 0x80
_KIND_WITHOUT_COLUMNS = 13
_LENGTH_BITS = 3  # The lowest ones. They hold the number of code units, less one.
_ENTRY_WITHOUT_COLUMNS = _STARTS_ENTRY | (_KIND_WITHOUT_COLUMNS << _LENGTH_BITS)
_SAME_LINE = 0
_MOST_UNITS_IN_ENTRY = 8
_BYTES_IN_UNIT = 2


def compile_general(inner: CodeType, call: str) -> CodeType:
    """A trampoline for `inner` that takes `*args, **kwargs`, and passes them on to `call`."""
    names = parameter_names(inner)
    is_plain = (inner.co_flags & _KINDS) == _PLAIN_FUNCTION  # No generator, and no coroutine.
    prelude = ""
    has_only_positional = not names.keyword_only and not names.starred
    if is_plain and not has_only_positional:  # `torch.fx` calls such a function in its own way.
        prelude = _tracer_prelude(len(names.all))
    return _compile(inner, "*args, **kwargs", call.format("*args, **kwargs"), prelude)


def _tracer_prelude(parameter_count: int) -> str:
    """The first statements of a trampoline, which let `torch.fx` trace it.

    For a signature with stars or keyword-only parameters, the tracer calls a copy of the code in
    which the first `parameter_count` locals are all positional parameters. `f(a, b, *, c)` has 3,
    and its trampoline starts:

        def wrapped(*args, **kwargs):
            if 0: args = kwargs = parameter_2 = None
            if args.__class__ is not ().__class__:
                return holder.flattened(args, kwargs, parameter_2)

    The first statement never runs, and only makes sure that there are 3 locals. In the tracer's
    call they hold `a`, `b` and `c`. So `args` is no tuple, by which the second statement knows that
    call. `().__class__` is `tuple`, spelled so that no global of the library's module can hide it.
    """
    own_locals = ["args", "kwargs"]
    further = [f"parameter_{number}" for number in range(len(own_locals), parameter_count)]
    local_names = (own_locals + further)[:parameter_count]  # For `f(*values)`, only "args".
    return f"""if 0: {" = ".join(local_names)} = None
        if args.__class__ is not ().__class__: return holder.flattened({", ".join(local_names)})"""


def compile_exact(inner: CodeType, call: str) -> CodeType:
    """A trampoline with the same parameters as `inner`, for tools that read them from the code.

    For `f(a, *, b)`, it evaluates `call` with the arguments `a, b=b`. It is compiled with temporary
    names for the parameters, which then get their real ones. The bytecode reads locals by number,
    so it still fits.
    """
    lists = _forwarding_lists(inner)
    code = _compile(inner, lists.parameters, call.format(lists.arguments))
    real_names = parameter_names(inner).all
    other_locals = code.co_varnames[len(real_names) :]  # The parameters come first.
    return code.replace(
        co_varnames=real_names + other_locals, co_posonlyargcount=inner.co_posonlyargcount
    )


@dataclass(frozen=True)
class _ForwardingLists:
    """The text between the parentheses of a `def`, and of a call that passes all of that on."""

    parameters: str
    arguments: str


def _forwarding_lists(inner: CodeType) -> _ForwardingLists:
    """The parameters of `inner` under temporary names, and the arguments that pass them on.

    For `f(a, *, b, **rest)`:

        parameters   parameter_a, *, parameter_b, **parameter_rest
        arguments    parameter_a, b=parameter_b, **parameter_rest
    """
    names = parameter_names(inner)
    parameters = [_temporary_name(name) for name in names.positional]
    arguments = list(parameters)
    # `names.starred` has the name of `*args` and then that of `**kwargs`, as far as they exist.
    if inner.co_flags & inspect.CO_VARARGS:
        star = f"*{_temporary_name(names.starred[0])}"
        parameters.append(star)
        arguments.append(star)
    elif names.keyword_only:  # Without `*args`, a bare star must come before them.
        parameters.append("*")
    for name in names.keyword_only:
        parameters.append(_temporary_name(name))
        arguments.append(f"{name}={_temporary_name(name)}")
    if inner.co_flags & inspect.CO_VARKEYWORDS:
        double_star = f"**{_temporary_name(names.starred[-1])}"
        parameters.append(double_star)
        arguments.append(double_star)
    return _ForwardingLists(parameters=", ".join(parameters), arguments=", ".join(arguments))


def _temporary_name(parameter: str) -> str:
    """A parameter's name while it is compiled. Its real name could clash, say with `holder`."""
    return f"parameter_{parameter}"


def _compile(inner: CodeType, parameters: str, call: str, prelude: str = "") -> CodeType:
    """Compiles a trampoline: `def wrapped(parameters)`, which runs `prelude` and then `call`.

    Here `call` has its arguments filled in. The code is of the same kind as `inner`, and takes its
    name and free variables, so a function can use it in place of `inner`. Tracebacks show all of it
    at the first line of `inner`. The name `holder` in the text becomes the placeholder `HOLDER`.
    """
    kind = inner.co_flags & _KINDS
    keyword = "async def" if kind & _ASYNC_KINDS else "def"
    # A function only takes code with as many free variables as its closure has cells. `nonlocal`
    # turns the parameters of `outer` into that many free variables, though none is used.
    cells = ", ".join(f"cell_{number}" for number in range(len(inner.co_freevars)))
    declaration = f"nonlocal {cells}" if cells else ""
    text = f"""
def outer({cells}):
    {keyword} wrapped({parameters}):
        {declaration}
        {prelude}
        {_BODIES[kind].format(call=call)}
"""
    module = compile_module(text, 0)
    wrapped = next(code for code in nested_code(module) if code.co_name == "wrapped")
    return wrapped.replace(
        co_name=inner.co_name,
        co_qualname=inner.co_qualname,
        co_firstlineno=inner.co_firstlineno,
        co_linetable=_first_line_only(wrapped),
        co_names=tuple(HOLDER if name == "holder" else name for name in wrapped.co_names),
        co_freevars=inner.co_freevars,
    )


def _first_line_only(code: CodeType) -> bytes:
    """A `co_linetable` that puts all the instructions of `code` on its first line.

    One entry covers at most 8 code units. Its first byte says how many, and its second that the
    line number does not change. Code of 22 bytes has 11 units, and so gets two entries:

        0b1_1101_111, 0     starts an entry, has no columns, covers 8 units; same line
        0b1_1101_010, 0     the same for the other 3 units
    """
    table = bytearray()
    units_left = len(code.co_code) // _BYTES_IN_UNIT
    while units_left > 0:
        units = min(units_left, _MOST_UNITS_IN_ENTRY)
        table.extend([_ENTRY_WITHOUT_COLUMNS | (units - 1), _SAME_LINE])
        units_left -= units
    return bytes(table)
