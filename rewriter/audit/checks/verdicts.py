"""What a check can find: the verdicts, and the findings that any check may give.

A finding is a value with fields, and words itself only when the report asks.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar


class Verdict(StrEnum):
    """In the order in which they win, where several apply to one site."""

    TARGET_MISSING = "target-missing"
    ANCHOR_MISSING = "anchor-missing"
    SIGNATURE = "signature"
    BLOCKED = "blocked"
    UNREACHED = "unreached"
    STALE_COPY = "stale-copy"
    UNKNOWN = "unknown"
    GUARDED = "guarded"
    HOLDS = "holds"
    UNAVAILABLE = "unavailable"

    @property
    def rank(self) -> int:
        """0 for the gravest."""
        return _RANKS[self]

    @property
    def is_alarm(self) -> bool:
        """Whether the site is broken, which makes the exit status 1."""
        return self.rank < Verdict.STALE_COPY.rank

    @property
    def needs_mending(self) -> bool:
        return self.is_alarm or self is Verdict.STALE_COPY


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class Finding(ABC):
    """What one check has found at one site. Each check defines its own kinds."""

    verdict: ClassVar[Verdict]
    # Most doubts about a use are not listed, since a project has thousands of uses.
    is_always_listed: ClassVar[bool] = False

    @abstractmethod
    def reason(self) -> str:
        """What is the matter at this site. Clauses are joined with "; "."""

    def cause(self) -> str | None:
        """The upstream change behind it, in the same words for every site that it breaks."""
        return None

    def details(self) -> list[str]:
        """Further lines about the cause, such as where a name went. Text shows them once."""
        return []


@dataclass(frozen=True)
class Holds(Finding):
    """No check has found anything."""

    verdict = Verdict.HOLDS

    def reason(self) -> str:
        return ""


@dataclass(frozen=True)
class Addition(Finding):
    """The patch adds a name on purpose, so its kind is `new`."""

    verdict = Verdict.HOLDS


@dataclass(frozen=True)
class NoSite(Holds):
    """The release shows that the statement is no patch after all, so it is not listed."""


@dataclass(frozen=True)
class Undecided(Finding):
    verdict = Verdict.UNKNOWN
    why: str

    def reason(self) -> str:
        return self.why


@dataclass(frozen=True)
class Unavailable(Finding):
    verdict = Verdict.UNAVAILABLE
    why: str
    missing_package: str = ""  # Empty if the package is at hand, but cannot be read.

    def reason(self) -> str:
        return self.why
