"""The functions that programs call. Each imports what it alone needs."""

from typing import Literal

from rewriter.errors import RewriteError
from rewriter.loading import providers
from rewriter.model import Report, Result, Transform
from rewriter.runtime import arguments
from rewriter.runtime.install import applying


def rewrite(what: object, *changes: object, on_drift: Literal["raise", "warn"] = "raise") -> Report:
    """Install changes, all of them or none.

    `what` is a function, method, property or target string, followed by edits, transforms,
    transform names or `libcst.CSTTransformer` instances. With nothing after it, it gets the
    default transforms that name it. Or `what` is a transform or its name, alone.

    With `on_drift="warn"`, a transform that does not fit is warned of and left out.
    """
    if on_drift not in ("raise", "warn"):
        raise RewriteError(f"on_drift= takes 'raise' or 'warn', not {on_drift!r}")
    decisions = applying.install(*arguments.read(what, changes), on_drift == "warn")

    def undo() -> None:
        from rewriter.runtime.install import undoing

        undoing.remove(decision.change for decision in decisions if decision.change)

    return Report((decision.result for decision in decisions), undo)


def plan(what: object, *changes: object) -> Report:
    """What `rewrite` would do, with nothing installed. Drift is reported, not raised."""
    transforms, planner = arguments.read(what, changes)
    return Report(decision.result for decision in planner().plan(transforms))


def restore(function: object) -> None:
    """Remove every change from a function, or from those that a target string names.

    A transform that was installed on several functions as one goes from all of them.
    """
    from rewriter.runtime.install import undoing

    undoing.restore(function)


def status() -> list[Result]:
    """The results of all that is installed in this process, or scheduled and still pending."""
    from rewriter.runtime.schedule import scheduler
    from rewriter.runtime.status import installed

    return [*installed(), *scheduler.pending()]


def schedule(*transforms: Transform | str) -> Report:
    """Install each transform as its modules are imported, once its phase has run.

    What is imported already is rewritten at once. Nothing is imported for this. Undoing the
    report cancels what is pending and removes what was installed.
    """
    from rewriter.runtime.schedule import scheduler

    return scheduler.schedule(list(map(providers.as_transform, transforms)))


def run_phase(name: str) -> Report:
    """Install the transforms that wait for this phase, and from now on any that name it."""
    from rewriter.runtime.schedule import scheduler

    if not isinstance(name, str) or not name.strip():
        raise RewriteError(f"a phase's name is text, not {name!r}")
    return scheduler.run_phase(name)
