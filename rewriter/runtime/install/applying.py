"""Putting a plan in force: all of it or none."""

import logging
from collections.abc import Callable, Collection
from types import FunctionType

from rewriter.errors import DriftError, ForeignError, RewriteError, warn
from rewriter.model import AdHoc, Outcome, Transform, replaced
from rewriter.planning.ordering import ordered
from rewriter.planning.planner import Decision, Planner, out_of_range
from rewriter.runtime.install import registry
from rewriter.runtime.install.running import Running

_log = logging.getLogger("rewriter")
_EXPLAINED = 3


def install(
    transforms: list[Transform],
    make_planner: Callable[[], Planner],
    tolerated: Collection[str] = (),
) -> list[Decision]:
    """Install what fits. A decision that is `applied` has the change that this call installed.

    The transforms named in `tolerated` are warned of and left out if they do not fit.
    """
    while True:
        check_fit(transforms)
        planner = make_planner()
        decisions = planner.plan(transforms)
        failures = [decision for decision in decisions if decision.failed]
        if fatal := [each for each in failures if each.result.transform not in tolerated]:
            raise _error(planner, fatal)
        # Before the swap, since a filter may turn a warning into an error.
        for decision in (*failures, *out_of_range(decisions)):
            warn(planner.headline(decision))
        subjects = (s for s in planner.staged.values() if isinstance(s, Running))
        if registry.commit([s.swap() for s in subjects if s.layers != s.installed]):
            return list(map(_done, decisions))


def check_fit(new: list[Transform]) -> None:
    """Refuse a name that is taken, and a cycle in `after`, among all that this process has."""
    named = {each.name: each for each in new if not isinstance(each, AdHoc)}
    known = {transform.name: transform for transform in registry.claimed()}
    for live, record in registry.installed() if named else ():
        for other in (layer.change.transform for layer in record.layers):
            # What has been displaced, as by a reload, has given up its name.
            if named.get(other.name, other) is other or not _is_displaced(live, record):
                known[other.name] = other
    for transform in (each for each in new if not isinstance(each, AdHoc)):
        if known.setdefault(transform.name, transform) != transform:
            raise RewriteError(
                f"another transform named {transform.name} is in force, with a different "
                "definition: undo it first, or give this one its own name"
            )
    ordered(known.values())


def _is_displaced(live: FunctionType, record: registry.Record) -> bool:
    from rewriter.runtime.install.fronts import displacement

    return displacement(live, record) is not None


def _done(decision: Decision) -> Decision:
    result = decision.result
    if decision.change and isinstance(decision.subject, Running):
        _log.info("%s applied to %s", result.transform, result.target)
        return replaced(decision, result=replaced(result, outcome=Outcome.APPLIED))
    if result.outcome == Outcome.NOT_NEEDED:
        _log.info("%s is not needed: %s", result.transform, result.reason)
    return decision


def _error(planner: Planner, failures: list[Decision]) -> RewriteError:
    """The first few failures in full, and the rest by name."""
    lines = [planner.headline(decision) for decision in failures[:_EXPLAINED]]
    if rest := failures[_EXPLAINED:]:
        lines.append(f"and {len(rest)} more: {', '.join(each.result.target for each in rest)}")
    is_foreign = any(each.result.outcome == Outcome.FOREIGN for each in failures)
    error = (ForeignError if is_foreign else DriftError)("\n".join(lines))
    error.transforms = frozenset(failure.result.transform for failure in failures)
    return error
