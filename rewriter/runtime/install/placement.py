"""Giving compiled code what it needs around it: a file to show, and its bound objects."""

import functools
import linecache
import sys
import weakref
from types import CodeType, FunctionType
from typing import Any

from rewriter import cache
from rewriter.locate import Function, Source, nested_code, replace_in_code, split_lines
from rewriter.model import HOLDER, Draft
from rewriter.planning import keys
from rewriter.runtime.install import registry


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
    lines += footer.splitlines(keepends=True)  # It is ASCII, with no other line ends.
    head, tail = _around(source, first, last)
    new, end = (text.encode(source.encoding, "backslashreplace") for text in (draft.text, footer))
    content = b"".join((head, new, tail, end))
    filename = cache.keep_file((keys.definition(function, draft), footer), source.name, content)
    if "coverage" in sys.modules:  # It would credit these lines to the file of the same name.
        filename = f"<rewritten>{filename}"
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
    """A copy of `code` that reads `bound` as attributes of its holder and points at `shown`."""
    if bound:
        from rewriter.runtime.install import holding

        lease = holding.lease(code, bound)

    def moved(each: CodeType) -> CodeType:
        if not bound or HOLDER not in each.co_names:
            return each.replace(co_filename=shown.filename)
        names = tuple(lease.name if used == HOLDER else used for used in each.co_names)
        return each.replace(
            co_filename=shown.filename, co_names=names, co_consts=(*each.co_consts, lease)
        )

    placed = replace_in_code(code, moved)
    for each in nested_code(placed):
        weakref.finalize(each, id, shown).atexit = False
    return placed


def with_code(live: FunctionType, code: CodeType) -> FunctionType:
    """Another function, which runs `code` where `live` runs its own."""
    return FunctionType(code, live.__globals__, live.__name__, live.__defaults__, live.__closure__)
