"""Putting in force a plan that has bindings, which takes more than one commit.

A `code=` may read what an earlier part has assigned, and it may import. So each binding is computed
outside the lock, and committed by itself. Until the last commit, which swaps the functions, those
changes are *provisional*: `status()` and `restore` pass them over, and they are taken back if
anything goes wrong.
"""

import threading
import time
from collections.abc import Callable

from rewriter.errors import DriftError, RewriteError
from rewriter.planning.decision import Decision
from rewriter.planning.planner import Planner
from rewriter.runtime.install import hidden_methods, registry, transaction, undo
from rewriter.runtime.install.bindings.live_binding import LiveBinding, put_in_force

# How long other threads wait for an installation. There has to be a limit, since its `code=` may
# import a module that a waiting thread is in the middle of importing.
_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.001

# The open installations, each with the time until which other threads wait for it.
_open: dict["ProvisionalBindings", float] = {}


class ProvisionalBindings:
    """One try at installing a plan's bindings. It is open while its changes are provisional."""

    def __init__(self, planner: Planner, decisions: list[Decision]) -> None:
        self.planner = planner
        self.thread = threading.get_ident()
        # The plan's changes to bindings, in its order, each with its subject.
        self.subjects = {
            decision.change: decision.subject
            for decision in decisions
            if decision.change is not None and isinstance(decision.subject, LiveBinding)
        }

    def open(self) -> None:
        """Wait until no other thread is half way through its bindings, and take the turn."""
        while not self._open_if_free():
            time.sleep(_POLL_SECONDS)

    @transaction.atomic
    def _open_if_free(self) -> bool:
        """Take the turn and mark the changes as provisional, or return False if we have to wait."""
        now = time.monotonic()
        for other, wait_until in _open.items():
            # One of this same thread has called us, from a `code=`, and cannot finish before us.
            is_in_other_thread = other.thread != self.thread
            if is_in_other_thread and now < wait_until:
                return False
        transaction.keep_entry(_open, self)
        _open[self] = now + _PATIENCE_SECONDS
        registry.set_provisional(self.subjects, is_provisional=True)
        return True

    def write(self) -> bool:
        """Commit the changes one by one, and return whether all were committed.

        Returns False if another thread came first, or if a binding failed; the reason for a failure
        is added to `planner.refusals`.
        """
        functions = hidden_methods.edited_functions(self.planner.staged.values())
        for change, subject in self.subjects.items():
            try:
                if not put_in_force(subject, change):
                    return False
                hidden_methods.check(subject.target, change, functions)
            except DriftError as error:
                self.planner.refusals[change.part, subject.target] = str(error)
                return False
        return True

    @transaction.atomic
    def close(self) -> None:
        """End the turn. Those of the changes that are in force are no longer provisional."""
        transaction.keep_entry(_open, self)
        _open.pop(self, None)
        registry.set_provisional(self.subjects, is_provisional=False)

    def run(self, work: Callable[[], bool]) -> bool:
        """Return the result of `work`, which calls `open`, `write` and `close`.

        If `work` returns or raises before `close`, the changes that were written are taken back.
        """
        return transaction.run_with_clean_up(work, self._take_back_if_open)

    def _take_back_if_open(self) -> None:
        """Undo the bindings that were written, unless the installation has reached `close`."""
        if self not in _open:
            return
        try:
            undo.remove(self.subjects, also=self.close)
        except RewriteError:
            self.close()  # The changes cannot be removed, so `status()` has to list them.
            raise
