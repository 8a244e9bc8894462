"""Keeping what one test installs from the next."""

from collections.abc import Iterator
from contextlib import contextmanager

from rewriter.install import installer, registry
from rewriter.scheduling import scheduler


@contextmanager
def undo_rewrites() -> Iterator[None]:
    """On exit, undo what was installed or scheduled inside. What was there before stays."""
    with registry.LOCK:
        installed = set(registry.changes())
        scheduled = list(registry.SCHEDULED.values())
        phases = set(registry.OPEN_PHASES)
    try:
        yield
    finally:
        with registry.LOCK:
            new = [entry for entry in registry.SCHEDULED.values() if entry not in scheduled]
            registry.OPEN_PHASES.intersection_update(phases)
        scheduler.cancel(new)
        # What was scheduled earlier, and has met its module meanwhile, is not the test's.
        earlier = [entry.transform for entry in scheduled]
        installer.remove(
            change
            for change in registry.changes()
            if change not in installed and change.transform not in earlier
        )
