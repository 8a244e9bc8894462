"""A scheduled transform, with what it has installed and what it still waits for."""

from collections.abc import Callable
from contextlib import suppress

from rewriter.errors import RewriteError
from rewriter.model import Outcome, Result, Target, Transform
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.subject import Change
from rewriter.runtime.install import undo


class Entry:
    """One transform in the schedule. It stays once installed, since its modules may reload."""

    def __init__(
        self,
        transform: Transform,
        only_warns: bool = False,
        stop_job: Callable[[RewriteError], None] | None = None,
    ) -> None:
        """In a job, `stop_job` ends the process, since an `except` could swallow an error."""
        self.transform = transform
        self.only_warns = only_warns
        self.stop_job = stop_job
        self.pending = transform.targets
        self.watched = {target.module for target in self.pending}  # Modules' names and globs.
        self.seen: set[str] = set()  # The modules that it has been planned for.
        self.changes: list[Change] = []  # What it has installed.
        self.failures: dict[Target, Result] = {}  # What it has only warned of.
        self.awaited_import = ""  # The import that has to return before it can be tried again.

    def update(self, decisions: list[Decision]) -> None:
        """Take note of what one round of installing has decided for this transform."""
        checked_only = []  # These fit the source, but their modules are not loaded yet.
        for decision in decisions:
            if decision.change and decision.result.outcome == Outcome.APPLIED:
                self.changes.append(decision.change)
            elif decision.change and decision.result.outcome == Outcome.APPLIES:
                checked_only.append(decision.target)
        self.pending = list(dict.fromkeys(self._undecided(decisions) + checked_only))

        for decision in decisions:
            self.failures.pop(decision.target, None)
        failed = [decision for decision in decisions if decision.failed]
        for decision in (*failed, *out_of_range(decisions)):
            self.failures[decision.target] = decision.result

        # A target that is a re-export has led to the module that defines it.
        self.watched |= {decision.target.module for decision in decisions if not decision.by_glob}

    def _undecided(self, decisions: list[Decision]) -> list[Target]:
        """The pending targets that these decisions leave open."""
        if not decisions:
            return self.pending
        is_out_of_range = all(decision.objections for decision in decisions)
        if is_out_of_range:
            return []
        return [target for target in self.pending if self._awaits_a_module(target, decisions)]

    def _awaits_a_module(self, target: Target, decisions: list[Decision]) -> bool:
        """Whether a target stands for many modules, and has selected nothing in those so far."""
        if "*" not in target.module and not target.is_open_ended:
            return False
        # Alternatives for the same modules are met together: few modules have them all.
        alternatives = [target]
        for part in self.transform.parts:
            if target in part.targets:
                alternatives += [other for other in part.targets if other.module == target.module]
        return not any(
            alternative.covers(decision.target)
            for alternative in alternatives
            for decision in decisions
        )

    def withdraw(self) -> None:
        """Take out the parts that earlier imports installed, since the rest cannot follow.

        What a glob has selected stands alone, and stays.
        """
        joint = [
            change
            for change in self.changes
            if not any(target.is_glob for target in change.part.targets)
        ]
        if not joint:
            return
        with suppress(RewriteError):  # Another change builds on them. The first error says more.
            undo.remove(joint)
            self.pending = self.transform.targets

    def fail(self, error: RewriteError) -> None:
        """Note an error as the outcome of every target that is pending."""
        for target in self.pending:
            self.failures[target] = Result(
                self.transform.name, str(target), Outcome.DRIFTED, str(error)
            )
