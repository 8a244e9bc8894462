"""Putting a plan in force: all of it or none.

All functions are swapped in one commit. Bindings come before that, one by one, and are taken back
if that commit is not reached: see `provisional.py`.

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
from rewriter.planning.subject import Subject
from rewriter.runtime.install import registry, transaction
from rewriter.runtime.install.functions.live_function import LiveFunction

_log = logging.getLogger("rewriter")
_MOST_FAILURES_EXPLAINED = 3


def install(
    transforms: list[Transform],
    make_planner: Callable[[], Planner],
    tolerated: Collection[str] = (),
    on_commit: Callable[[list[Decision]], object] | None = None,
) -> list[Decision]:
    """Install the transforms and return the decisions, or raise and install nothing.

    A transform whose name is in `tolerated` does not raise if it does not fit: it is left out with
    a warning. `make_planner` is called once for each try, since a plan can be out of date before it
    is committed. Each decision with the outcome `applied` has the installed change as its `change`.

    `on_commit` gets the decisions within the transaction that puts them in force, so that no thread
    and no interrupt finds the one done without the other. If it raises, nothing is installed.
    """
    # Why writing a binding failed in an earlier round. The next plan reports that as drift.
    refusals: dict[tuple[Part, Target], str] = {}
    while True:
        check_names_and_order(transforms)
        planner = make_planner()
        planner.refusals = refusals
        decisions = [_as_installed(decision) for decision in planner.plan(transforms)]
        # If this fails, another thread came first or `refusals` has grown. Then plan again.
        if _Plan(planner, decisions, tolerated, on_commit).try_to_commit():
            for decision in decisions:
                _log_decision(decision)
            return decisions


class _Plan:
    """A planner's decisions, on their way into force. The arguments are as in `install`."""

    def __init__(
        self,
        planner: Planner,
        decisions: list[Decision],
        tolerated: Collection[str],
        on_commit: Callable[[list[Decision]], object] | None,
    ) -> None:
        self.planner = planner
        self.decisions = decisions
        self.tolerated = tolerated
        self.on_commit = on_commit

    def try_to_commit(self) -> bool:
        """Put the plan in force and warn of what it leaves out, or raise for its failures.

        Returns False, with nothing changed, if the plan has to be made again.
        """
        subjects = self.planner.staged.values()
        if any(_is_live_binding(subject) for subject in subjects):
            return self._commit_with_bindings()
        if not self._is_current():
            return False
        self._raise_for_failures()
        return self._commit_functions(also=self._tell_caller)

    def _commit_with_bindings(self) -> bool:
        """`try_to_commit` for a plan with `assign` or `define`, which takes several commits.

        Each binding is committed by itself, as provisional. The last commit swaps the functions and
        makes the bindings final. If it is not reached, `bindings.run` takes them back.
        """
        from rewriter.runtime.install.provisional import ProvisionalBindings

        bindings = ProvisionalBindings(self.planner, self.decisions)

        def make_final() -> None:
            self._tell_caller()
            bindings.close()

        def commit_all() -> bool:
            bindings.open()
            if not self._is_current():
                return False
            self._raise_for_failures()
            if not bindings.write():
                return False
            return self._commit_functions(also=make_final)

        return bindings.run(commit_all)

    @transaction.atomic
    def _is_current(self) -> bool:
        """Whether each live subject is still as the planner found it.

        Subjects that the plan leaves alone count too. Otherwise a transform that another thread is
        installing or undoing could pass for half "already applied".
        """
        return all(subject.is_current() for subject in self.planner.staged.values())

    def _raise_for_failures(self) -> None:
        """Raise if a transform has failed that is not tolerated."""
        failures = [decision for decision in self.decisions if decision.failed]
        fatal = [failure for failure in failures if failure.result.transform not in self.tolerated]
        if fatal:
            raise _error_for(fatal, self.planner)

    def _commit_functions(self, also: Callable[[], None]) -> bool:
        """Swap all the plan's functions in one commit, which also calls `also`."""
        # Before the swap, since a filter may turn a warning into an error.
        _warn_of_left_out(self.planner, self.decisions)
        return registry.commit(_swaps(self.planner), also=also)

    def _tell_caller(self) -> None:
        if self.on_commit is not None:
            self.on_commit(self.decisions)


def _is_live_binding(subject: Subject) -> bool:
    # Not `isinstance(subject, LiveBinding)`, since a warm start does not import that class.
    return subject.is_live and not isinstance(subject, LiveFunction)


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


def _as_installed(decision: Decision) -> Decision:
    """A decision as it will read once its plan is committed: "applies" becomes "applied".

    A scheduled change on a module that is not loaded was only checked, and stays "applies".
    """
    if decision.change and decision.subject and decision.subject.is_live:
        return replaced(decision, result=replaced(decision.result, outcome=Outcome.APPLIED))
    return decision


def _log_decision(decision: Decision) -> None:
    result = decision.result
    if result.outcome == Outcome.APPLIED:
        _log.info("%s applied to %s", result.transform, result.target)
    elif result.outcome == Outcome.NOT_NEEDED:
        _log.info("%s is not needed: %s", result.transform, result.reason)


def _error_for(failures: list[Decision], planner: Planner) -> RewriteError:
    """An error that explains the failures. Of a glob's many, all but a few are only named."""
    named = [failure for failure in failures if not failure.by_glob]
    by_glob = [failure for failure in failures if failure.by_glob]
    lines = [planner.headline(failure) for failure in named + by_glob[:_MOST_FAILURES_EXPLAINED]]
    others = [failure.result.target for failure in by_glob[_MOST_FAILURES_EXPLAINED:]]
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
        in_force = transaction.at_one_moment(lambda: list(_transforms_in_force(named)))
        by_name |= {transform.name: transform for transform in in_force}
    for transform in named:
        owner_of_name = by_name.setdefault(transform.name, transform)
        if owner_of_name != transform:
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
