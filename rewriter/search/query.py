"""What a search for a pattern and a search for a preset have in common."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from rewriter.search.scopes import Scope


class Extent(NamedTuple):
    """Where a match lies in a text. A search can make very many, so it is a tuple."""

    start: int
    end: int
    handled: bool | None = None  # Whether a preset's transform handles it. None without one.


class Query(ABC):
    def may_hold(self, text: str) -> bool:
        """A quick test, which is False only for a text that surely holds no match."""
        if self._may_hold_as_spelled(text):
            return True
        # Python reads a name in its NFKC form, so beyond ASCII a name has several spellings.
        return not text.isascii() and self._may_hold_as_spelled(unicodedata.normalize("NFKC", text))

    @abstractmethod
    def _may_hold_as_spelled(self, text: str) -> bool:
        """The test of `may_hold`, without regard to other Unicode spellings of a name."""

    @abstractmethod
    def search(self, text: str, scopes: list[Scope]) -> Iterable[Extent]:
        """The matches in the file that has this text and these scopes, in any order."""
