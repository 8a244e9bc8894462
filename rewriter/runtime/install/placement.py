"""Giving compiled code what it needs around it: a file to show, and its bound objects."""

import builtins
import itertools
import linecache
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from rewriter import cache
from rewriter.locate.bytecode import mapped, nested
from rewriter.locate.definition import Function
from rewriter.locate.source import split_lines
from rewriter.model.draft import HOLDER
from rewriter.runtime.install import registry

_numbers = itertools.count(1)


class Listing:
    """The edited module's text, which tracebacks, debuggers and `inspect.getsource` read."""

    def __init__(self, filename: str) -> None:
        self.filename = filename
        weakref.finalize(self, linecache.cache.pop, filename, None).atexit = False


_listings: "weakref.WeakValueDictionary[str, Listing]" = weakref.WeakValueDictionary()


def listing(function: Function, text: str, line_map: str) -> Listing:
    source, (first, last) = function.source, function.lines
    path = ascii(source.path)[1:-1]
    footer = f"\n\n# rewriter made this file from {path}\n{line_map}"
    edited, closing = split_lines(text), split_lines(footer)
    lines = [*source.lines[: first - 1], *edited, *source.lines[last:], *closing]
    key = ("listing", source.digest, first, text, footer)
    content = "".join(lines).encode(source.encoding, "backslashreplace")
    filename = cache.keep_file(key, source.name, content)
    with registry.LOCK:
        shown = _listings.get(filename) or _listings.setdefault(filename, Listing(filename))
    # Without a modification time, `linecache.checkcache` keeps it when the file is gone.
    linecache.cache[filename] = (len(content), None, lines, filename)
    return shown


def place(code: CodeType, shown: Listing, bound: dict[str, Any]) -> CodeType:
    """A copy of `code` that reads `bound` as attributes of its holder and points at `shown`.

    A function cannot gain a closure, its module must not gain a name, and `torch.compile` takes
    only literals as constants. That leaves the builtins, where an unspellable name is added for as
    long as any of the code is alive.
    """
    # Without the underscore, `torch.compile` takes the holder for one of Python's own builtins.
    name = f"_<bound {next(_numbers)}>"

    def move(each: CodeType) -> CodeType:
        names = tuple(name if used == HOLDER else used for used in each.co_names)
        return each.replace(co_filename=shown.filename, co_names=names)

    placed = mapped(code, move)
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
