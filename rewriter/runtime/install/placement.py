"""Giving compiled code what it needs around it: a file to show, and its bound objects."""

import builtins
import functools
import itertools
import linecache
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from rewriter import cache
from rewriter.locate import Function, Source, mapped, nested, split_lines
from rewriter.model import HOLDER, Draft
from rewriter.planning import keys
from rewriter.runtime.install import registry

_numbers = itertools.count(1)


class Listing:
    """The edited module's text, which tracebacks, debuggers and `inspect.getsource` read."""

    def __init__(self, filename: str) -> None:
        self.filename = filename
        weakref.finalize(self, linecache.cache.pop, filename, None).atexit = False


_listings: "weakref.WeakValueDictionary[str, Listing]" = weakref.WeakValueDictionary()


def listing(function: Function, draft: Draft, line_map: str) -> Listing:
    source, (first, last) = function.source, function.lines
    path = ascii(source.path)[1:-1]
    footer = f"\n\n# rewriter made this file from {path}\n{line_map}"
    lines = source.lines[: first - 1] + split_lines(draft.text) + source.lines[last:]
    lines += split_lines(footer)
    head, tail = _around(source, first, last)
    new, end = (text.encode(source.encoding, "backslashreplace") for text in (draft.text, footer))
    content = b"".join((head, new, tail, end))
    filename = cache.keep_file((keys.definition(function, draft), footer), source.name, content)
    with registry.LOCK:
        shown = _listings.get(filename) or _listings.setdefault(filename, Listing(filename))
    # Without a modification time, `linecache.checkcache` keeps it when the file is gone.
    linecache.cache[filename] = (len(content), None, lines, filename)
    return shown


@functools.lru_cache(maxsize=16)
def _around(source: Source, first: int, last: int) -> tuple[bytes, bytes]:
    lines = source.data.splitlines(keepends=True)
    return b"".join(lines[: first - 1]), b"".join(lines[last:])


def place(code: CodeType, shown: Listing, bound: dict[str, Any]) -> CodeType:
    """A copy of `code` that reads `bound` as attributes of its holder and points at `shown`.

    A function cannot gain a closure, its module must not gain a name, and `torch.compile` takes
    only literals as constants. That leaves the builtins, where an unspellable name is added for as
    long as any of the code is alive.
    """
    # Without the underscore, `torch.compile` takes the holder for one of Python's own builtins.
    name = f"_<bound {next(_numbers)}>"

    def moved(each: CodeType) -> dict[str, Any]:
        names = tuple(name if used == HOLDER else used for used in each.co_names if bound)
        return {"co_filename": shown.filename, "co_names": names or each.co_names}

    placed = mapped(code, moved)
    kept: list[object] = [shown]
    if bound:
        vars(builtins)[name] = holder = _holder()
        vars(holder).update(bound)
        kept.append(lease := _holder())
        weakref.finalize(lease, vars(builtins).pop, name, None).atexit = False
    for each in nested(placed):
        weakref.finalize(each, id, kept).atexit = False
    return placed


def with_code(live: FunctionType, code: CodeType) -> FunctionType:
    """Another function, which runs `code` where `live` runs its own."""
    return FunctionType(code, live.__globals__, live.__name__, live.__defaults__, live.__closure__)


def _holder() -> Callable[[], None]:
    # A function, since `torch.compile` follows only callables into the builtins.
    return lambda: None
