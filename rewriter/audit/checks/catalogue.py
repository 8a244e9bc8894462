"""The table in which each check registers itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.sites.site import Site

S = TypeVar("S", bound=Site)
Check = Callable[[S, Context], Finding | None]


@dataclass(frozen=True)
class _Registered:
    kind: type[Site]
    gravest: Verdict
    run: Check[Any]


_CHECKS: list[_Registered] = []


def check(kind: type[S], gravest: Verdict) -> Callable[[Check[S]], Check[S]]:
    """Register a function as a check of one kind of site, with the gravest verdict it can give.

    It returns None if it finds nothing. It need not look at the site's guard: the judge does.
    """

    def register(function: Check[S]) -> Check[S]:
        _CHECKS.append(_Registered(kind, gravest, function))
        _CHECKS.sort(key=lambda registered: registered.gravest.rank)
        return function

    return register


def checks_of(site: Site) -> list[Check[Any]]:
    """The checks for a site, the gravest first."""
    return [registered.run for registered in _CHECKS if isinstance(site, registered.kind)]
