"""Putting a plan in force: all of it or none.

Bindings come first, one by one, since only a write shows whether a table takes a value. Then all
functions are swapped in one commit. If anything fails in between, the bindings are taken back.

What a plain text edit does not need is imported where it is used, for the sake of a warm start.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from types import FunctionType

from rewriter.errors import DriftError, ForeignError, RewriteError, warn
from rewriter.model import AdHoc, Outcome, Part, Target, Transform, replaced
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.order import ordered
from rewriter.planning.planner import Planner
from rewriter.planning.subject import Change
from rewriter.runtime.install import registry
from rewriter.runtime.install.functions.live_function import LiveFunction

_log = logging.getLogger("rewriter")
_MOST_FAILURES_EXPLAINED = 3


def install(
    transforms: list[Transform],
    make_planner: Callable[[], Planner],
    tolerated: Collection[str] = (),
) -> list[Decision]:
    """Install the transforms and return the decisions, or raise and install nothing.

    A transform whose name is in `tolerated` does not raise if it does not fit: it is left out with
    a warning. `make_planner` is called once for each try, since a plan can be out of date before it
    is committed. Each decision with the outcome `applied` has the installed change as its `change`.
    """
    # Why writing a binding failed in an earlier round. The next plan reports that as drift.
    refusals: dict[tuple[Part, Target], str] = {}
    while True:
        check_names_and_order(transforms)
        planner = make_planner()
        planner.refusals = refusals
        decisions = planner.plan(transforms)
        failures = [decision for decision in decisions if decision.failed]
        fatal = [failure for failure in failures if failure.result.transform not in tolerated]
        if fatal:
            raise _error_for(fatal, planner)
        # If this fails, another thread came first or `refusals` has grown. Then plan again.
        if _try_to_commit(planner, decisions):
            return [_mark_and_log(decision) for decision in decisions]


def _try_to_commit(planner: Planner, decisions: list[Decision]) -> bool:
    """Put a plan in force, and warn of what it leaves out.

    Returns False, with nothing changed, if the plan has to be made again.
    """
    written: list[Change] = []  # `_write_bindings` adds to it, so it is right even after an error.
    is_committed = False
    try:
        if _write_bindings(planner, decisions, written):
            # Before the swap, since a filter may turn a warning into an error.
            _warn_of_left_out(planner, decisions)
            is_committed = registry.commit(_swaps(planner))
    finally:
        if written and not is_committed:
            from rewriter.runtime.install import undo

            undo.remove(written)
    return is_committed


def _write_bindings(planner: Planner, decisions: list[Decision], written: list[Change]) -> bool:
    """Commit the plan's changes to bindings one by one, since a `code=` may read an earlier value.

    Each committed change is appended to `written`, for the caller to undo if need be. Returns True
    if all were committed. Returns False if another thread came first, or if a binding failed; the
    reason for a failure is added to `planner.refusals`.
    """
    if not any(decision.change and decision.change.part.rebinds for decision in decisions):
        return True
    from rewriter.runtime.install import hidden_methods
    from rewriter.runtime.install.bindings.live_binding import LiveBinding, put_in_force

    functions = hidden_methods.edited_functions(planner.staged.values())
    for decision in decisions:
        subject, change = decision.subject, decision.change
        if change is None or not isinstance(subject, LiveBinding):
            continue
        try:
            if not put_in_force(subject, change):
                return False
            written.append(change)
            hidden_methods.check(subject.target, change, functions)
        except DriftError as error:
            planner.refusals[change.part, subject.target] = str(error)
            return False
    return True


def _warn_of_left_out(planner: Planner, decisions: list[Decision]) -> None:
    """Warn of the tolerated failures, and of the parts that are out of range."""
    failures = [decision for decision in decisions if decision.failed]
    for decision in (*failures, *out_of_range(decisions)):
        warn(planner.headline(decision))


def _swaps(planner: Planner) -> list[registry.Swap]:
    """A swap for each live function on which the plan has staged a change."""
    return [
        subject.swap()
        for subject in planner.staged.values()
        if isinstance(subject, LiveFunction) and subject.has_staged_changes
    ]


def _mark_and_log(decision: Decision) -> Decision:
    """Log a decision of a committed plan, and return it with "applies" changed to "applied".

    A scheduled change on a module that is not loaded was only checked, and stays "applies".
    """
    result = decision.result
    if decision.change and decision.subject and decision.subject.is_live:
        _log.info("%s applied to %s", result.transform, result.target)
        return replaced(decision, result=replaced(result, outcome=Outcome.APPLIED))
    if result.outcome == Outcome.NOT_NEEDED:
        _log.info("%s is not needed: %s", result.transform, result.reason)
    return decision


def _error_for(failures: list[Decision], planner: Planner) -> RewriteError:
    """An error that explains the first few failures in full, and names the rest."""
    lines = [planner.headline(failure) for failure in failures[:_MOST_FAILURES_EXPLAINED]]
    others = [failure.result.target for failure in failures[_MOST_FAILURES_EXPLAINED:]]
    if others:
        lines.append(f"and {len(others)} more: {', '.join(others)}")
    is_foreign = any(failure.result.outcome == Outcome.FOREIGN for failure in failures)
    error_type = ForeignError if is_foreign else DriftError
    error = error_type("\n".join(lines))
    error.transforms = frozenset(failure.result.transform for failure in failures)
    return error


def check_names_and_order(new: list[Transform]) -> None:
    """Raise if a different transform has a new one's name, or if their `after=` make a cycle."""
    # An `AdHoc` transform is the bare edits of one call. Its name need not be unique.
    named = [transform for transform in new if not isinstance(transform, AdHoc)]
    scheduled = registry.claimed()
    by_name = {transform.name: transform for transform in scheduled}
    if named:
        by_name |= {transform.name: transform for transform in _transforms_in_force(named)}
    for transform in named:
        if by_name.setdefault(transform.name, transform) != transform:
            raise RewriteError(
                f"another transform named {transform.name} is in force, with a different "
                "definition: undo it first, or give this one its own name"
            )
    ordered(by_name.values())  # Raises for a cycle.


def _transforms_in_force(new: list[Transform]) -> Iterator[Transform]:
    """The installed transforms, against whose names the `new` transforms are checked.

    A displaced transform gives up its name: it is left out if a new transform has that name. So
    after a reload, a transform can be installed again with another definition.
    """

    def has_new_namesake(old: Transform) -> bool:
        return any(transform.name == old.name and transform is not old for transform in new)

    for live, function_record in registry.installed():
        for layer in function_record.layers:
            old = layer.change.transform
            gives_up_name = has_new_namesake(old) and _is_function_displaced(live, function_record)
            if not gives_up_name:
                yield old
    for binding_record in registry.binding_records():
        for layer in binding_record.layers:
            old = layer.change.transform
            gives_up_name = has_new_namesake(old) and _is_binding_displaced(binding_record)
            if not gives_up_name:
                yield old


def _is_function_displaced(live: FunctionType, record: registry.FunctionRecord) -> bool:
    from rewriter.runtime.install.functions import fronts

    return fronts.why_displaced(live, record) is not None


def _is_binding_displaced(record: registry.BindingRecord) -> bool:
    from rewriter.runtime.install.bindings import live_binding

    return live_binding.why_displaced(record) is not None
