"""Putting a plan in force: all of it or none."""

import logging
from collections.abc import Callable, Collection, Iterator
from functools import partial
from types import FunctionType

from rewriter.errors import DriftError, ForeignError, RewriteError, warn
from rewriter.model import AdHoc, Outcome, Part, Target, Transform, replaced
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.order import ordered
from rewriter.planning.planner import Planner
from rewriter.planning.subject import Change
from rewriter.runtime.install import reaching, registry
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
    refusals: dict[tuple[Part, Target], str] = {}
    while True:
        check_fit(transforms)
        planner = make_planner()
        planner.refusals = refusals
        decisions = planner.plan(transforms)
        failures = [decision for decision in decisions if decision.failed]
        if fatal := [each for each in failures if each.result.transform not in tolerated]:
            raise _error(planner, fatal)
        rebound: list[Change] = []
        try:
            if not _rebind(planner, decisions, rebound):
                continue
            # Before the swap, since a filter may turn a warning into an error.
            for decision in (*failures, *out_of_range(decisions)):
                warn(planner.headline(decision))
            subjects = (s for s in planner.staged.values() if isinstance(s, Running))
            if registry.commit([s.swap() for s in subjects if s.layers != s.installed]):
                rebound = []
                return list(map(_done, decisions))
        finally:
            if rebound:
                from rewriter.runtime.install import undoing

                undoing.remove(rebound)


def _rebind(planner: Planner, decisions: list[Decision], done: list[Change]) -> bool:
    """Give names their values, one after the other, since each `code=` may read the one before.

    False if the plan has to be made anew. The planner then knows of any that has failed.
    """
    due = [(d.subject, d.change) for d in decisions if d.change and d.change.part.rebinds]
    if not due:
        return True
    from rewriter.runtime.install import hiding, rebinding

    functions = list(reaching.edited(planner))
    for subject, change in due:
        try:
            if isinstance(subject, rebinding.Rebinding):
                if not rebinding.put_in_force(subject, change):
                    return False
                done.append(change)
                hiding.check(subject.target, change, functions)
        except DriftError as error:
            planner.refusals[change.part, subject.definition.target] = str(error)  # type: ignore[union-attr]
            return False
    return True


def check_fit(new: list[Transform]) -> None:
    """Refuse a name that is taken, and a cycle in `after`, among all that this process has."""
    named = [each for each in new if not isinstance(each, AdHoc)]
    known = {transform.name: transform for transform in registry.claimed()}
    for other, is_displaced in _in_force() if named else ():
        # What has been displaced, as by a reload, has given up its name.
        is_rival = any(each.name == other.name and each is not other for each in named)
        if not is_rival or not is_displaced():
            known[other.name] = other
    for transform in named:
        if known.setdefault(transform.name, transform) != transform:
            raise RewriteError(
                f"another transform named {transform.name} is in force, with a different "
                "definition: undo it first, or give this one its own name"
            )
    ordered(known.values())


def _in_force() -> Iterator[tuple[Transform, Callable[[], bool]]]:
    for live, record in registry.installed():
        is_displaced = partial(_is_displaced, live, record)
        yield from ((layer.change.transform, is_displaced) for layer in record.layers)
    for bound in registry.rebound():
        is_changed = partial(_is_changed, bound)
        yield from ((layer.change.transform, is_changed) for layer in bound.layers)


def _is_changed(record: registry.Rebound) -> bool:
    from rewriter.runtime.install.rebinding import displacement

    return displacement(record) is not None


def _is_displaced(live: FunctionType, record: registry.Record) -> bool:
    from rewriter.runtime.install.fronts import displacement

    return displacement(live, record) is not None


def _done(decision: Decision) -> Decision:
    result = decision.result
    if decision.change and decision.subject and decision.subject.is_live:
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
