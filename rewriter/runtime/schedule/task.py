"""A task: a scheduled transform, with what it has installed and what it still waits for."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rewriter.errors import RewriteError
from rewriter.model import Outcome, Result, Target, Transform
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.subject import Change
from rewriter.runtime.install import transaction, undo


class Task:
    """One transform in the schedule. It stays once installed, since its modules may reload.

    Its lists, sets and dicts are replaced and never altered, since other threads read them.
    """

    is_strict = False  # Whether the job ends if a target's module is known to run as stock.

    def __init__(
        self,
        transform: Transform,
        only_warns: bool = False,
        stop_job: Callable[[RewriteError], None] | None = None,
    ) -> None:
        """With `only_warns`, drift is a warning and not an error.

        `stop_job` is given only in a job. It is called with an error to end the process, since the
        program's own `except` could swallow a raised one.
        """
        self.transform = transform
        self.only_warns = only_warns
        self.stop_job = stop_job
        self.pending = transform.targets  # The targets that the task still waits for.
        self.watched = {target.module for target in self.pending}  # Modules' names and globs.
        self.seen: set[str] = set()  # The modules that the scheduler has planned it for.
        self.changes: list[Change] = []  # What it has installed.
        self.failures: dict[Target, Result] = {}  # Failures to list in `status()` and at exit.
        # While the scheduler postpones it: the module whose import has to return first.
        self.awaited_import: str | None = None
        # Whether `schedule` or `run_phase` has yet to install it in the modules that are loaded.
        self.is_starting = True
        self.is_new = True  # The same for `schedule` alone. Until then `status()` does not list it.

    @property
    def is_in_job(self) -> bool:
        """Whether it comes from `rewriter run` or `child_environment`."""
        return self.stop_job is not None

    @transaction.atomic
    def set_fields(self, **fields: object) -> None:
        """Give some fields new values, which they lose again if the transaction fails."""
        for name in fields:
            transaction.keep_entry(vars(self), name)
        vars(self).update(fields)

    @transaction.atomic
    def update(self, decisions: list[Decision]) -> None:
        """Note what an installation has decided for this task, and what it still waits for."""
        installed = [
            decision.change
            for decision in decisions
            if decision.change and decision.result.outcome == Outcome.APPLIED
        ]
        # The target `lib:f` may be a re-export of `lib.impl:f`. Then `lib.impl` is watched too.
        homes = {decision.target.module for decision in decisions if not decision.by_glob}
        self.set_fields(
            changes=self.changes + installed,
            pending=self._pending_after(decisions),
            failures=self._failures_after(decisions),
            watched=self.watched | homes,
        )

    def _pending_after(self, decisions: list[Decision]) -> list[Target]:
        """The targets that the task waits for, given these new decisions."""
        # These fit the source, but their modules are not loaded yet.
        checked_only = [
            decision.target
            for decision in decisions
            if decision.change and decision.result.outcome == Outcome.APPLIES
        ]
        return list(dict.fromkeys(self._still_open(decisions) + checked_only))

    def _failures_after(self, decisions: list[Decision]) -> dict[Target, Result]:
        """The task's failures, given these new decisions. Being out of range counts as one.

        A target's new decision replaces its earlier failure, as when its module is reloaded.
        """
        failures = dict(self.failures)
        for decision in decisions:
            failures.pop(decision.target, None)
        failed = [decision for decision in decisions if decision.failed]
        for decision in (*failed, *out_of_range(decisions)):
            failures[decision.target] = decision.result
        return failures

    def _still_open(self, decisions: list[Decision]) -> list[Target]:
        """The pending targets for which a module that is imported later may bring a definition.

        A target that was only checked from source is dropped here too: `_pending_after` adds it.
        """
        if not decisions:
            return self.pending  # Nothing was selected, so all go on waiting.
        if all(decision.is_out_of_range for decision in decisions):
            return []  # The release is the wrong one, and no further import can alter that.
        return [target for target in self.pending if self._awaits_a_module(target, decisions)]

    def _awaits_a_module(self, target: Target, decisions: list[Decision]) -> bool:
        """Whether a target is a glob over modules that has selected nothing in this round.

        Take a part with the targets `lib.*:A.f` and `lib.*:B.f`. Few modules have both classes, so
        waiting for each would never end. So both stop waiting once either has selected something.
        """
        stands_for_many_modules = "*" in target.module or target.is_open_ended
        if not stands_for_many_modules:
            return False
        for alternative in self._alternatives(target):
            if any(alternative.covers(decision.target) for decision in decisions):
                return False
        return True

    def _alternatives(self, target: Target) -> list[Target]:
        """A target, and the others that share a part with it and have the same module or glob."""
        alternatives = [target]
        for part in self.transform.parts:
            if target in part.targets:
                alternatives += [other for other in part.targets if other.module == target.module]
        return alternatives

    def own(self, decisions: list[Decision]) -> list[Decision]:
        """Those of a batch's decisions that are about this task's transform."""
        name = self.transform.name
        return [decision for decision in decisions if decision.result.transform == name]

    def after_commit(self, decisions: list[Decision]) -> None:
        """Withdraw the task's earlier changes, if one of these new decisions of it is a failure.

        Even if the failure was only warned of, the transform must not stay half applied. A
        definition that a glob has selected fails alone. This runs without the lock, after `update`
        has noted the failure.
        """
        if any(decision.failed and not decision.by_glob for decision in decisions):
            self.withdraw()
            # `withdraw` makes every target pending. That suits an import that has raised, and may
            # be tried again. This import has succeeded, so no later one will install the named
            # targets: `status()` is to show the failure, and not that they still wait.
            self.set_fields(pending=self._pending_after(decisions))

    def withdraw(self) -> None:
        """Undo what earlier imports installed, since the rest of the transform has failed.

        The changes of a part that has a glob stay, since each fits or drifts alone. If changes were
        undone, all targets are pending again.
        """
        all_or_nothing = [
            change
            for change in self.changes
            if not any(target.is_glob for target in change.part.targets)
        ]
        if not all_or_nothing:
            return
        # Undoing fails if another change builds on these. Then they stay, and that error is
        # dropped: the user learns more from the drift that has led here.
        make_all_pending = partial(self.set_fields, pending=self.transform.targets)
        with suppress(RewriteError):
            undo.remove(all_or_nothing, also=make_all_pending)

    @transaction.atomic
    def fail(self, reason: str) -> None:
        """Note a failure as the outcome of every target that is pending."""
        name = self.transform.name
        failures = {
            target: Result(name, str(target), Outcome.DRIFTED, reason) for target in self.pending
        }
        self.set_fields(failures=self.failures | failures)
