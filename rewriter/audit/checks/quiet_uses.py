"""Remembers from one audit to the next at which uses two releases do not differ.

A project has thousands of uses, and after an edit nearly all are the same as before. To find that
one of them still works, the library's files would have to be parsed again.
"""

import sys
from collections.abc import Callable
from typing import TypeVar, cast

from rewriter import cache
from rewriter.audit.checks.context import Context
from rewriter.audit.reading.paths import packages_of
from rewriter.audit.shelf import Shelf

T = TypeVar("T")
_Stamps = dict[str, tuple[str, ...]]  # For each package that was read, what it was on each shelf.


class QuietUses:
    """It keeps nothing if a compared package is read from installed files, which may be edited."""

    def __init__(self, context: Context) -> None:
        self._shelves = (context.then.shelf, context.now.shelf)
        used = {package for use in context.sites.uses for package in packages_of(use.path)}
        compared = sorted(filter(context.releases.baseline, used))
        identities = [shelf.identity(package) for package in compared for shelf in self._shelves]
        self._key = ("quiet uses", compared, identities) if compared and all(identities) else None
        self._packages: set[str] = set()
        self._quiet: set[str] = set()
        self._has_news = False
        if stored := self._key and cache.recall(self._key):
            stamps, quiet = cast(tuple[_Stamps, set[str]], stored)
            if stamps == self._stamps(set(stamps)):
                self._packages, self._quiet = set(stamps), quiet

    def difference(self, question: tuple[object, ...], find: Callable[[], T | None]) -> T | None:
        """What `find` gives. That may depend only on the releases and on `repr(question)`."""
        key = repr(question)
        if key in self._quiet:
            return None
        difference = find()
        if difference is None:
            self._quiet.add(key)
            self._has_news = True
        return difference

    def save(self) -> None:
        if self._key and self._has_news:
            # A class may inherit from any other package, so each that was asked for counts.
            packages = self._packages.union(*(shelf.packages_asked for shelf in self._shelves))
            cache.store(self._key, (self._stamps(packages - sys.stdlib_module_names), self._quiet))

    def _stamps(self, packages: set[str]) -> _Stamps:
        return {
            package: tuple(_stamp(shelf, package) for shelf in self._shelves)
            for package in packages
        }


def _stamp(shelf: Shelf, package: str) -> str:
    """Changes when a package is installed, removed or upgraded."""
    if not shelf.has(package):
        return ""
    release = shelf.release(package)
    return shelf.identity(package) or (release.pin if release else package)
