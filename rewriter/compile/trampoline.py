"""The code of a wrapped function: it hands each call to the wrapper, and is of the same kind."""

import inspect
from types import CodeType

from rewriter.locate import nested
from rewriter.locate.syntax import compile_module
from rewriter.model import HOLDER

_CALL = "holder.wrapper(holder.original, *args, **kwargs)"
_BODIES = {
    0: f"return {_CALL}",
    inspect.CO_GENERATOR: f"return (yield from {_CALL})",
    inspect.CO_COROUTINE: f"""
        result = {_CALL}
        return await result if holder.isawaitable(result) else result""",
    # What `yield from` does, which asynchronous generators lack.
    inspect.CO_ASYNC_GENERATOR: f"""
        inner = {_CALL}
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


def compile_trampoline(inner: CodeType) -> CodeType:
    """Code that a function can take in place of `inner`, and that shows as its first line."""
    kind = inner.co_flags & _KINDS
    cells = ", ".join(f"cell_{number}" for number in range(len(inner.co_freevars)))
    keyword = "async def" if kind & ~inspect.CO_GENERATOR else "def"
    text = f"""
def outer({cells}):
    {keyword} wrapped(*args, **kwargs):
        {f"nonlocal {cells}" if cells else ""}
        {_BODIES[kind]}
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
