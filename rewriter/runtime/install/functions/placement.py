"""Giving compiled code what it needs around it: a file to show, its objects, and a function."""

import linecache
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from rewriter import cache
from rewriter.locate import Function, nested_code, replace_in_code, split_lines
from rewriter.model import HOLDER, Draft
from rewriter.planning import keys
from rewriter.runtime.install import pickled_names, transaction
from rewriter.runtime.install.function_state import FunctionState, set_added_annotations

__name__ = pickled_names.adopt(__name__)


class Listing:
    """A module's text with one function edited, for tracebacks, `pdb` and `inspect.getsource`.

    The text stays in `linecache` for as long as this object lives.
    """

    def __init__(self, filename: str) -> None:
        self.filename = filename
        weakref.finalize(self, linecache.cache.pop, filename, None).atexit = False


_listings: "weakref.WeakValueDictionary[str, Listing]" = weakref.WeakValueDictionary()


class _LinecacheEntry:
    """Stands for the tuple that `linecache` has for a file, and makes its lines when first read.

    Most processes never show a rewritten function, and the lines of a large module take
    milliseconds to make. The lazy entries of `linecache` itself would not do: they prefer the file,
    which may be evicted or damaged by then, and they break lines at form feeds.
    """

    def __init__(
        self, filename: str, size: int, function: Function, new_text: str, footer: str
    ) -> None:
        self._filename = filename
        self._size = size
        self._function = function
        self._new_text = new_text
        self._footer = footer
        self._lines: list[str] | None = None

    def __len__(self) -> int:
        return 4  # Those of `_items`.

    def __getitem__(self, index: int) -> object:
        return self._items()[index]

    def __iter__(self) -> Iterator[object]:
        return iter(self._items())

    def _items(self) -> tuple[int, None, list[str], str]:
        """The size, the modification time, the lines and the path."""
        if self._lines is None:
            first, last = self._function.lines
            stock = self._function.source.lines
            edited = stock[: first - 1] + split_lines(self._new_text) + stock[last:]
            self._lines = edited + split_lines(self._footer)
        # Without a modification time, `checkcache` keeps the entry even when the file is gone.
        return self._size, None, self._lines, self._filename


def make_listing(function: Function, draft: Draft, line_map: str) -> Listing:
    """Put the edited module's text in `linecache`, and in a file in rewriter's cache.

    That text is the module's source with `draft` in the place of `function`, and a footer.
    `line_map` goes in the footer: it is comments that map the new line numbers to the library's.
    """
    source = function.source
    escaped_path = ascii(source.path)[1:-1]  # Without the quotes.
    footer = f"\n\n# rewriter made this file from {escaped_path}\n{line_map}"

    # The same text is made twice: as bytes for the file, and as lines for `linecache`.
    pieces = (
        source.bytes_of(1, function.line - 1),
        draft.text.encode(source.encoding, "backslashreplace"),
        source.bytes_of(function.last_line + 1),
        footer.encode(source.encoding, "backslashreplace"),
    )
    key = "listing", keys.definition_key(function, draft), footer
    filename = cache.keep_file(key, source.name, *pieces)
    # coverage.py would credit these lines to the library's file, but skips names that start with <.
    if "coverage" in sys.modules:
        filename = f"<rewritten>{filename}"
    listing = _listing_named(filename)
    size = sum(len(piece) for piece in pieces)
    entry = _LinecacheEntry(filename, size, function, draft.text, footer)
    linecache.cache[filename] = entry  # type: ignore[assignment]
    return listing


@transaction.atomic
def _listing_named(filename: str) -> Listing:
    """The one `Listing` for a file name, which is made if none is alive."""
    listing = _listings.get(filename)
    if listing is None:
        listing = _listings[filename] = Listing(filename)
    return listing


def place(code: CodeType, listing: Listing, objects: dict[str, Any]) -> CodeType:
    """A copy of `code` that has `listing` as its file, and can reach `objects`.

    If there are any objects, they become the attributes of a new holder in the builtins: see
    `holder.py`. Nested code, such as that of a lambda, gets the same treatment.
    """
    lease = None
    if objects:
        from rewriter.runtime.install.functions import holder

        lease = holder.new_lease(code, objects)

    def place_one(nested: CodeType) -> CodeType:
        if lease is None or HOLDER not in nested.co_names:
            return nested.replace(co_filename=listing.filename)
        # `HOLDER` is a placeholder, to be replaced by the holder's name in the builtins. The lease
        # is added as a constant, so that the holder stays there for as long as this code lives.
        return nested.replace(
            co_filename=listing.filename,
            co_names=tuple(lease.name if name == HOLDER else name for name in nested.co_names),
            co_consts=(*nested.co_consts, lease),
        )

    placed = replace_in_code(code, place_one)
    for nested in nested_code(placed):
        # `id(listing)` does nothing. The finalizer only keeps the listing alive with the code.
        weakref.finalize(nested, id, listing).atexit = False
    return placed


def with_code(live: FunctionType, code: CodeType) -> FunctionType:
    """A new function that runs `code` with the globals, closure and defaults of `live`."""
    return FunctionType(code, live.__globals__, live.__name__, live.__defaults__, live.__closure__)


def copy_in_state(live: FunctionType, state: FunctionState) -> FunctionType:
    """A new function that behaves and looks as `live` would in this state. `live` is unchanged."""
    copy = with_code(live, state.code)
    keyword_defaults = (live.__kwdefaults__ or {}) | state.added_defaults
    copy.__kwdefaults__ = keyword_defaults or None
    if not state.annotate:  # Otherwise the next call gives it an `__annotate__` (Python 3.14).
        copy.__annotations__ = dict(live.__annotations__)
    set_added_annotations(copy, state, removed={})
    copy.__qualname__ = live.__qualname__
    copy.__module__ = live.__module__
    copy.__doc__ = state.doc
    vars(copy).update(state.marks)
    return copy
