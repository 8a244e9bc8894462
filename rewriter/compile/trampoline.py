"""The code of a function that hands each call to another, and stays of the same kind."""

import inspect
from types import CodeType

from rewriter.locate import nested_code, parameter_names
from rewriter.locate.syntax import compile_module
from rewriter.model import HOLDER

_BODIES = {
    0: "return {call}",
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


def compile_general(inner: CodeType, call: str) -> CodeType:
    """Code that takes any arguments. `call` is an expression with `{0}` in their place."""
    names = parameter_names(inner)
    prelude = ""
    if (names.keyword_only or names.starred) and not inner.co_flags & _KINDS:
        # torch.fx calls a copy of such code in which the first locals are positional parameters.
        count = len(names.all)
        spare = ["args", "kwargs", *(f"parameter_{number}" for number in range(2, count))][:count]
        prelude = (
            f"if 0: {' = '.join(spare)} = None\n        if args.__class__ is not ().__class__:"
        )
        prelude += f" return holder.flattened({', '.join(spare)})"
    return _compile(inner, "*args, **kwargs", call.format("*args, **kwargs"), prelude)


def compile_exact(inner: CodeType, call: str) -> CodeType:
    """Code that has the parameters of `inner`."""
    own = parameter_names(inner)
    groups = own.positional, own.keyword_only, own.starred
    # Under names of its own until it is compiled, since a parameter may be called `holder`.
    positional, named, starred = ([f"parameter_{name}" for name in group] for group in groups)
    star = [f"*{starred.pop(0)}"] if inner.co_flags & inspect.CO_VARARGS else []
    stars = [f"**{name}" for name in starred]
    parameters = [*positional, *(star or ["*"] * bool(named)), *named, *stars]
    passed = [*positional, *star, *map("{}={}".format, groups[1], named), *stars]
    exact = _compile(inner, ", ".join(parameters), call.format(", ".join(passed)))
    names = sum(groups, ())
    locals_ = names + exact.co_varnames[len(names) :]
    return exact.replace(co_varnames=locals_, co_posonlyargcount=inner.co_posonlyargcount)


def _compile(inner: CodeType, parameters: str, call: str, prelude: str = "") -> CodeType:
    """Code that a function can take in place of `inner`, and that shows as its first line."""
    kind = inner.co_flags & _KINDS
    cells = ", ".join(f"cell_{number}" for number in range(len(inner.co_freevars)))
    keyword = "async def" if kind & ~inspect.CO_GENERATOR else "def"
    text = f"""
def outer({cells}):
    {keyword} wrapped({parameters}):
        {f"nonlocal {cells}" if cells else ""}
        {prelude}
        {_BODIES[kind].format(call=call)}
"""
    code = next(c for c in nested_code(compile_module(text, 0)) if c.co_name == "wrapped")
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
