"""Keeps what an audit has learned of the libraries, for the next audit of the same project.

After an edit, nearly all of a project's questions are the same as before. To answer them again,
the libraries' files would have to be parsed. Verdicts are not kept: each depends on the whole
project, and is quickly made from these answers.
"""

import functools
import pickle
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar, cast

from rewriter import cache
from rewriter.audit.project import Project
from rewriter.audit.shelf import Shelf
from rewriter.locate.memo import Memo

T = TypeVar("T")
Question = tuple[Hashable, ...]
_Identities = dict[str, list[str | None]]  # For each package that was read, one for each shelf.


class Answers:
    """All are forgotten once any package that was read is installed, removed or changed."""

    def __init__(self, project: Project, shelves: Sequence[Shelf]) -> None:
        self._shelves = shelves
        own_packages = {source.module.partition(".")[0] for source in project.sources.values()}
        releases = [list(map(str, shelf.releases)) for shelf in shelves]
        self._key = ("answers", sorted(own_packages), releases)
        self._earlier: dict[Question, object] = {}
        self._earlier_packages: list[str] = []
        self._used: dict[Question, object] = {}  # Only these are kept again.
        if stored := cache.recall(self._key):
            identities, pickled = cast(tuple[_Identities, bytes], stored)
            if identities == self._identities(identities):
                self._earlier = pickle.loads(pickled)
                self._earlier_packages = list(identities)

    def to(self, question: Question, find: Callable[[], T]) -> T:
        """What `find` gives, which may depend only on the releases and on `question`."""
        if question not in self._used:
            is_known = question in self._earlier
            self._used[question] = self._earlier[question] if is_known else find()
        return cast(T, self._used[question])

    def memo(self, topic: str) -> Memo:
        """A decorator like `functools.cache`, for functions of the releases and their arguments."""

        def decorate(ask: Callable[..., T]) -> Callable[..., T]:
            @functools.cache
            def answer(*arguments: Hashable) -> T:
                return self.to((topic, ask.__name__, *arguments), lambda: ask(*arguments))

            return answer

        return decorate

    def save(self) -> None:
        if self._used.keys() <= self._earlier.keys():
            return
        # A class may inherit from any other package, so each that was asked for counts.
        asked = [package for shelf in self._shelves for package in shelf.packages_asked]
        identities = self._identities([*self._earlier_packages, *asked])
        if all(map(all, identities.values())):
            cache.store(self._key, (identities, pickle.dumps(self._used)))

    def _identities(self, packages: Iterable[str]) -> _Identities:
        return {name: [shelf.identity(name) for shelf in self._shelves] for name in packages}
