"""Trampolines: the code that `wrap` and `override` give a function, to hand each call to another.

A trampoline is of the same kind as the code that it stands for, so a generator function stays one
and so does a coroutine function. It reaches its callee through the holder. Callers describe the
call as an expression with `{0}` in the place of the arguments, such as "holder.wrapper({0})".
"""

import inspect
from types import CodeType

from rewriter.locate import nested_code, parameter_names
from rewriter.locate.syntax import compile_module
from rewriter.model import HOLDER

_PLAIN_FUNCTION = 0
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
    """A trampoline for `inner` that takes any arguments, and passes them on as they came."""
    names = parameter_names(inner)
    is_plain = (inner.co_flags & _KINDS) == _PLAIN_FUNCTION  # No generator, and no coroutine.
    prelude = ""
    if is_plain and (names.keyword_only or names.starred):
        prelude = _tracer_prelude(len(names.all))
    return _compile(inner, "*args, **kwargs", call.format("*args, **kwargs"), prelude)


def _tracer_prelude(parameter_count: int) -> str:
    """Statements that let `torch.fx` trace a function that has stars or keyword-only parameters.

    The tracer calls a copy of the code in which the first locals are positional parameters, one for
    each parameter in the signature. Dead code declares that many locals. Such a call shows itself
    by an `args` that is not a tuple, and goes to the holder's `flattened`.
    """
    # `args` and `kwargs` are the first two locals. `().__class__` is `tuple`, under a spelling that
    # no global of the library's module can hide.
    further = [f"parameter_{number}" for number in range(2, parameter_count)]
    local_names = ["args", "kwargs", *further][:parameter_count]
    return f"""if 0: {" = ".join(local_names)} = None
        if args.__class__ is not ().__class__: return holder.flattened({", ".join(local_names)})"""


def compile_exact(inner: CodeType, call: str) -> CodeType:
    """A trampoline with the very parameters of `inner`, for tools that read them from the code."""
    names = parameter_names(inner)
    parameters = [_temporary(name) for name in names.positional]
    arguments = list(parameters)
    if inner.co_flags & inspect.CO_VARARGS:
        star = f"*{_temporary(names.starred[0])}"
        parameters.append(star)
        arguments.append(star)
    elif names.keyword_only:  # Without `*args`, a bare star must come before them.
        parameters.append("*")
    for name in names.keyword_only:
        parameters.append(_temporary(name))
        arguments.append(f"{name}={_temporary(name)}")
    if inner.co_flags & inspect.CO_VARKEYWORDS:
        double_star = f"**{_temporary(names.starred[-1])}"
        parameters.append(double_star)
        arguments.append(double_star)
    code = _compile(inner, ", ".join(parameters), call.format(", ".join(arguments)))
    # Give the parameters their real names. The bytecode reads locals by number, so it still fits.
    other_locals = code.co_varnames[len(names.all) :]
    return code.replace(
        co_varnames=names.all + other_locals, co_posonlyargcount=inner.co_posonlyargcount
    )


def _temporary(parameter: str) -> str:
    """A parameter's name until the code is compiled. Its real name could be `holder`."""
    return f"parameter_{parameter}"


def _compile(inner: CodeType, parameters: str, call: str, prelude: str = "") -> CodeType:
    """Code that a function can take in place of `inner`. Tracebacks show it at the first line.

    It compiles a `def` of the same kind, with these parameters, that runs `prelude` and then
    `call`. The result takes the names of `inner`, and reads the real holder where the text has
    `holder`.
    """
    kind = inner.co_flags & _KINDS
    keyword = "async def" if kind & _ASYNC_KINDS else "def"
    # A function only takes code with as many free variables as its closure has cells. `nonlocal`
    # makes that many of the parameters of `outer` free variables, though none is used.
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
    """A location table that puts all the instructions of `code` on its first line."""
    table = bytearray()
    units_left = len(code.co_code) // _BYTES_IN_UNIT
    while units_left:
        units = min(units_left, _MOST_UNITS_IN_ENTRY)
        table.extend([_ENTRY_WITHOUT_COLUMNS | (units - 1), _SAME_LINE])
        units_left -= units
    return bytes(table)
