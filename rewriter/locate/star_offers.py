"""A quick test, by text alone, of whether `from module import *` could bind a name.

A lazy package may star-import thousands of modules, and a name such as that of a base class is in
most of them. But nearly all have a written-out `__all__`, so none of those needs to be parsed.
"""

import functools
import re

from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.model import Value

_PLAIN_ALL = re.compile(
    rb"""__all__ = [\[(]((?:\s*["']\w+["']\s*,)*(?:\s*["']\w+["'])?)\s*[\])]\r?\n"""
)
_STAR = re.compile(rb"import[\s\\]*\*")
_PLAIN_STAR = re.compile(rb"from +([\w.]+) +import +\*")


class _Offer(Value):
    """What some modules may bring."""

    listed: frozenset[str] = frozenset()  # By their `__all__`.
    unlisted: tuple[Source, ...] = ()  # Those without one, which may bring any word that they have.
    stars: tuple[str, ...] = ()  # What those star-import in turn.


class StarOffers:
    def __init__(self, library: Library, *, heeds_all: bool) -> None:
        self._library = library
        self._heeds_all = heeds_all
        self._own = functools.cache(self._read)
        self._with_inner = functools.cache(self._gather)

    def may_bind(self, module: str, name: str, package: str) -> bool:
        """False only if a star import of the module surely brings no such name.

        `package` is the top-level package for which the answer is cached. Another package's files
        are not in that key, so they are not read, and may bring anything.
        """
        offer = self._with_inner(module, package)
        if offer is None or name in offer.listed:
            return True
        return any(source.may_mention(name) for source in offer.unlisted)

    def _gather(self, module: str, package: str) -> _Offer | None:
        """The offer of a module and of all that it star-imports. None if one is another's."""
        listed: set[str] = set()
        unlisted: list[Source] = []
        waiting, seen = [module], {module}
        while waiting:
            current = waiting.pop()
            if current.partition(".")[0] != package:
                return None
            offer = self._own(current)
            listed |= offer.listed
            unlisted += offer.unlisted
            waiting += set(offer.stars) - seen
            seen.update(offer.stars)
        return _Offer(frozenset(listed), tuple(unlisted))

    def _read(self, module: str) -> _Offer:
        source = self._library.source(module)
        if source is None:
            return _Offer()
        if self._heeds_all and (listed := _written_all(source.data)) is not None:
            return _Offer(listed)
        stars = (source.absolute(written) for written in _written_stars(source))
        return _Offer(unlisted=(source,), stars=tuple(filter(None, stars)))


def _written_all(data: bytes) -> frozenset[str] | None:
    """The names in a file's only `__all__`, if that is a plain list on unindented lines."""
    start = data.find(b"__all__")
    if start < 0 or data.find(b"__all__", start + 1) >= 0:
        return None
    match = _PLAIN_ALL.match(data, start)
    # An odd number of triple quotes after it shows that it stands in a string.
    is_in_string = (data.count(b'"""', start) + data.count(b"'''", start)) % 2 == 1
    if match is None or is_in_string or data[start - 1 : start] not in (b"", b"\n"):
        return None
    return frozenset(re.findall(r"\w+", match[1].decode()))


def _written_stars(source: Source) -> list[str]:
    """The module of each `import *` in a file, as written. There may be too many."""
    count = len(_STAR.findall(source.data))
    plain = _PLAIN_STAR.findall(source.data) if count else []
    if len(plain) != count:  # One is spread over lines, or stands in a comment.
        return source.outline.stars
    return [module.decode() for module in plain]
