"""The functions that programs call. Each imports what it alone needs, for a fast start."""

import sys
from typing import TYPE_CHECKING, Literal

from rewriter.errors import RewriteError
from rewriter.loading import providers
from rewriter.model import Report, Result, Transform
from rewriter.runtime import arguments
from rewriter.runtime.install import installer

if TYPE_CHECKING:
    from libcst.codemod import CodemodCommand

_OnDrift = Literal["raise", "warn"]


def rewrite(
    what: object, *changes: object, on_drift: _OnDrift = "raise", only_instance: bool = False
) -> Report:
    """Install edits or transforms, all of them or none, and return a report that can undo them.

    There are two ways to call it:

    - `what` is a function, method, property or target string. `changes` are the edits, transforms,
      transform names, or libcst transformers and codemods to apply to it. Without `changes`, the
      default transforms that name `what` are applied.
    - `what` is a transform or its name, and there are no `changes`.

    With `on_drift="warn"`, a transform that does not fit is left out with a warning, and the others
    are installed. With `only_instance=True`, `what` is an object's method, which changes for that
    object alone.
    """
    only_warns = _only_warns(on_drift)
    request = arguments.read(what, changes, only_instance)
    # The names of the transforms whose drift is a warning, and not an error.
    tolerated = {transform.name for transform in request.transforms} if only_warns else set()
    decisions = installer.install(request.transforms, request.make_planner, tolerated)
    installed = [decision.change for decision in decisions if decision.change is not None]

    def remove_installed() -> None:
        if only_instance:
            from rewriter.runtime.install import variants

            variants.remove(what, {change.unit for change in installed})
        else:
            from rewriter.runtime.install import undo

            undo.remove(installed)

    return Report((decision.result for decision in decisions), remove_installed)


def plan(what: object, *changes: object, only_instance: bool = False) -> Report:
    """What `rewrite` would do, with nothing installed. Drift is reported, not raised."""
    request = arguments.read(what, changes, only_instance)
    decisions = request.make_planner().plan(request.transforms)
    return Report(decision.result for decision in decisions)


def restore(function: object, *, only_instance: bool = False) -> None:
    """Remove the changes from a function, or from everything that a target string names.

    A transform that was installed on several targets together is removed from all of them.

    Changes that were made with `only_instance=True` stay. To remove those, and only those, pass the
    object's method and `only_instance=True`.
    """
    if only_instance:
        from rewriter.runtime.install import variants

        variants.remove(function)
    else:
        from rewriter.runtime.install import undo

        undo.restore(function)


def status() -> list[Result]:
    """A result for everything that is installed or scheduled in this process, as it stands now."""
    from rewriter.runtime.status import results

    return results()


def schedule(*transforms: Transform | str, on_drift: _OnDrift = "raise") -> Report:
    """Install each transform as its modules are imported, once its phase has run.

    Modules that are imported already are rewritten at once, and the others are not imported for
    this. Undoing the report cancels what is pending and removes what was installed.
    """
    from rewriter.runtime import exit_report
    from rewriter.runtime.schedule import scheduler
    from rewriter.runtime.schedule.task import Task

    exit_report.enable()
    only_warns = _only_warns(on_drift)
    tasks = [Task(providers.as_transform(transform), only_warns) for transform in transforms]
    return scheduler.schedule(tasks)


def child_environment(*transforms: str, on_drift: _OnDrift = "raise") -> dict[str, str]:
    """The environment variables that put these transforms in force in a child Python process.

    Add them to the child's environment. The child needs rewriter in its site-packages. Transforms
    are named as for `rewriter run`.
    """
    from rewriter.runtime.launch import job

    return job.for_children(transforms, _only_warns(on_drift))


def run_phase(name: str) -> Report:
    """Install the transforms that wait for this phase. Any scheduled later will not wait for it."""
    from rewriter.runtime.schedule import scheduler

    if not isinstance(name, str) or not name.strip():
        raise RewriteError(f"a phase's name is text, not {name!r}")
    return scheduler.run_phase(name)


def as_codemod(transform: Transform | str) -> "type[CodemodCommand]":
    """A libcst codemod that makes a transform's text edits in the library's files."""
    from rewriter.forks import codemod

    # The new class is to count as defined in the module that has called this function.
    caller = sys._getframe(1).f_globals.get("__name__", __name__)
    return codemod.as_codemod(providers.as_transform(transform), caller)


def _only_warns(on_drift: _OnDrift) -> bool:
    """Whether `on_drift=` asks for a warning in place of an error. Raises for a wrong value."""
    if on_drift not in ("raise", "warn"):
        raise RewriteError(f"on_drift= takes 'raise' or 'warn', not {on_drift!r}")
    return on_drift == "warn"
