"""The functions that programs call."""

from typing import Literal

from rewriter import arguments
from rewriter.errors import RewriteError
from rewriter.install import installer, registry, unwrapping
from rewriter.install.installer import LivePlanner
from rewriter.locate.installed import Installed
from rewriter.locate.target import Target
from rewriter.report import Report, Result
from rewriter.transform import Transform


def rewrite(what: object, *changes: object, on_drift: Literal["raise", "warn"] = "raise") -> Report:
    """Install changes, all of them or none.

    `what` is a function, method, property or target string, followed by edits, transforms,
    transform names or `libcst.CSTTransformer` instances. With nothing after it, it gets the
    default transforms that name it. Or `what` is a transform or its name, alone.

    With `on_drift="warn"`, a transform that does not fit is warned of and left out.
    """
    if on_drift not in ("raise", "warn"):
        raise RewriteError(f"on_drift= takes 'raise' or 'warn', not {on_drift!r}")
    requests, given = arguments.read(what, changes)
    done = installer.install(requests, lambda: LivePlanner(given), on_drift == "warn")
    return installer.report(*done)


def plan(what: object, *changes: object) -> Report:
    """What `rewrite` would do, with nothing installed. Drift is reported, not raised."""
    requests, given = arguments.read(what, changes)
    return Report(finding.result for finding in LivePlanner(given).plan(requests))


def restore(function: object) -> None:
    """Remove every change from a function, or from those that a target string names.

    A transform that was installed on several functions as one goes from all of them.
    """
    records = registry.installed()
    if isinstance(function, str):
        target = Target.parse(function)
        names = {target, *(found.target for found in Installed().functions(target))}
        chosen = [record for _, record in records if record.function.target in names]
    else:
        live = unwrapping.real_function(function)
        chosen = [record for other, record in records if other is live]
    installer.remove(layer.change for record in chosen for layer in record.layers)


def status() -> list[Result]:
    """The results of all that is installed in this process, or scheduled and still pending."""
    from rewriter.scheduling import scheduler

    return [*installer.results(), *scheduler.pending()]


def schedule(*transforms: Transform | str) -> Report:
    """Install each transform as its modules are imported, once its phase has run.

    What is imported already is rewritten at once. Nothing is imported for this. Undoing the
    report cancels what is pending and removes what was installed.
    """
    from rewriter.scheduling import scheduler

    return scheduler.schedule([arguments.transform(each) for each in transforms])


def run_phase(name: str) -> Report:
    """Install the transforms that wait for this phase, and from now on any that name it."""
    from rewriter.scheduling import scheduler

    if not isinstance(name, str) or not name.strip():
        raise RewriteError(f"a phase's name is text, not {name!r}")
    return scheduler.run_phase(name)
