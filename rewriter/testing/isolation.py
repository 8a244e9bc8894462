"""Keeps the transforms that one test installs from affecting the next test."""

from collections.abc import Iterator
from contextlib import contextmanager

from rewriter.runtime.install import registry, undo
from rewriter.runtime.schedule import scheduler


@contextmanager
def undo_rewrites() -> Iterator[None]:
    """On exit, undo what was installed or scheduled inside. What was there before stays."""
    installed_before = set(registry.changes())
    try:
        with scheduler.isolated() as scheduled_before:
            yield
    finally:
        new_changes = [change for change in registry.changes() if change not in installed_before]
        # A transform that was scheduled before the test is installed during it if the test imports
        # its module. Those changes are new, but must stay.
        undo.remove(change for change in new_changes if change.transform not in scheduled_before)
