"""The code of a wrapped function: it hands each call to the wrapper, and is of the same kind."""

import inspect
from types import CodeType

from rewriter.locate import nested, parameter_names
from rewriter.locate.syntax import compile_module
from rewriter.model import HOLDER

_BODIES = {
    0: "return {call}",
    inspect.CO_GENERATOR: "return (yield from {call})",
    inspect.CO_COROUTINE: """
        result = {call}
        return await result if holder.isawaitable(result) else result""",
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


def compile_trampolines(inner: CodeType) -> tuple[CodeType, CodeType]:
    """Code that takes any arguments, and code that has the parameters of `inner`."""
    names, count = parameter_names(inner), inner.co_argcount
    keywords = names[count : count + inner.co_kwonlyargcount]
    own = [f"parameter_{number}" for number in range(len(names))]
    prelude = ""
    if names[count:]:
        # torch.fx calls a copy of such code in which the first locals are positional parameters.
        spare = ["args", "kwargs", *own[2:]][: len(names)]
        prelude = (
            f"if 0: {' = '.join(spare)} = None\n        if args.__class__ is not ().__class__:"
        )
        prelude += f" return holder.flattened({', '.join(spare)})"
    is_plain = not inner.co_flags & _KINDS
    general = _compile(inner, "*args, **kwargs", "*args, **kwargs", prelude * is_plain)

    starred = iter(own[count + len(keywords) :])
    star = [f"*{next(starred)}"] if inner.co_flags & inspect.CO_VARARGS else []
    named, stars = own[count : count + len(keywords)], [f"**{name}" for name in starred]
    parameters = [*own[:count], *(star or ["*"] * bool(named)), *named, *stars]
    passed = [*own[:count], *star, *map("{}={}".format, keywords, named), *stars]
    exact = _compile(inner, ", ".join(parameters), ", ".join(passed))
    locals_ = names + exact.co_varnames[len(names) :]
    return general, exact.replace(co_varnames=locals_, co_posonlyargcount=inner.co_posonlyargcount)


def _compile(inner: CodeType, parameters: str, arguments: str, prelude: str = "") -> CodeType:
    """Code that a function can take in place of `inner`, and that shows as its first line."""
    kind = inner.co_flags & _KINDS
    cells = ", ".join(f"cell_{number}" for number in range(len(inner.co_freevars)))
    keyword = "async def" if kind & ~inspect.CO_GENERATOR else "def"
    text = f"""
def outer({cells}):
    {keyword} wrapped({parameters}):
        {f"nonlocal {cells}" if cells else ""}
        {prelude}
        {_BODIES[kind].format(call=f"holder.wrapper(holder.original, {arguments})")}
"""
    code = next(c for c in nested(compile_module(text, 0)) if c.co_name == "wrapped")
    return code.replace(
        co_name=inner.co_name,
        co_qualname=inner.co_qualname,
        co_firstlineno=inner.co_firstlineno,
        co_linetable=_first_line_only(len(code.co_code) // 2),
        co_names=tuple(HOLDER if name == "holder" else name for name in code.co_names),
        co_freevars=inner.co_freevars,
    )


def _first_line_only(units: int) -> bytes:
    """A location table (CPython's locations.md): entries of kind 13, up to eight units each."""
    sizes = (min(8, units - done) for done in range(0, units, 8))
    return b"".join(bytes([0x80 | 13 << 3 | size - 1, 0]) for size in sizes)
