"""Planning against the running process, and putting the plan in force: all of it or none."""

import importlib
import logging
import sys
import warnings
from collections.abc import Callable, Iterable
from types import FrameType, FunctionType

from rewriter import providers
from rewriter.edit.diff import Revision
from rewriter.errors import DriftError, ForeignError, RewriteError, RewriteWarning
from rewriter.install import registry, running
from rewriter.install.registry import Swap
from rewriter.install.running import Running, Unreachable
from rewriter.locate.function import Function
from rewriter.locate.installed import Installed
from rewriter.locate.target import Target
from rewriter.planning.ordering import ordered
from rewriter.planning.planner import Finding, Planner, Request, out_of_range
from rewriter.planning.stack import Change, Subject
from rewriter.report import Outcome, Report, Result
from rewriter.transform import Transform

_log = logging.getLogger("rewriter")


class LivePlanner(Planner):
    """Plans for the functions that run in this process, importing their modules if need be."""

    def __init__(self, given: dict[Target, tuple[FunctionType, object]] | None = None) -> None:
        """`given` has the functions that the caller holds, each with the object that led to it."""
        super().__init__(Installed())
        self.given = given or {}

    def find(self, target: Target) -> list[Subject]:
        if target in self.given:
            live, reached_by = self.given[target]
            return [self._once(Running(live, running.locate(live), reached_by))]
        variants: dict[Target, list[Function]] = {}
        for function in self.functions(target):
            variants.setdefault(function.target, []).append(function)
        return [subject for group in variants.values() for subject in self.reach(group)]

    def reach(self, variants: list[Function]) -> list[Subject]:
        name = variants[0].source.module
        try:
            module = importlib.import_module(name)
        except RewriteError:
            raise
        except (Exception, SystemExit) as error:
            reason = f"{name} cannot be imported: {type(error).__name__}: {error}"
            return [Unreachable(variants[0], DriftError(reason))]
        return [self._once(running.reach(vars(module), variants))]

    def _once(self, subject: Subject) -> Subject:
        is_live = isinstance(subject, Running)
        return self.staged.setdefault(subject.live, subject) if is_live else subject  # type: ignore[attr-defined]


def install(
    requests: list[Request], make_planner: Callable[[], LivePlanner], warn_on_drift: bool
) -> tuple[list[Finding], list[Change]]:
    """Install what fits. Gives every finding, and the changes that this call installed."""
    new = [request.transform for request in requests]
    while True:
        check_fit(new)
        planner = make_planner()
        findings = planner.plan(requests)
        failures = [finding for finding in findings if finding.failed]
        if failures and not warn_on_drift:
            is_foreign = any(each.result.outcome == Outcome.FOREIGN for each in failures)
            error = (ForeignError if is_foreign else DriftError)(_summary(planner, failures))
            error._transforms = frozenset(finding.result.transform for finding in failures)
            raise error
        # Before the swap, since a filter may turn a warning into an error.
        for finding in (*failures, *out_of_range(findings)):
            warn(planner.headline(finding))
        subjects = (s for s in planner.staged.values() if isinstance(s, Running) and s.is_changed)
        if _commit([subject.swap() for subject in subjects]):
            break
    changes = []
    for index, finding in enumerate(findings):
        result = finding.result
        if finding.change and isinstance(finding.subject, Running):
            changes.append(finding.change)
            findings[index] = finding._replace(result=result._with(outcome=Outcome.APPLIED))
            _log.info("%s applied to %s", result.transform, result.target)
        elif result.outcome == Outcome.NOT_NEEDED:
            _log.info("%s is not needed: %s", result.transform, result.reason)
    return findings, changes


def check_fit(new: list[Transform]) -> None:
    """Refuse a name that is taken, and a cycle in `after`, among all that this process has."""
    present = registry.transforms()
    known = {transform.name: transform for transform in present}
    for transform in new:
        if not transform._is_ad_hoc and known.setdefault(transform.name, transform) != transform:
            raise RewriteError(
                f"another transform named {transform.name} is in force, with a different "
                "definition: undo it first, or give this one its own name"
            )
    ordered(known.values(), lambda transform: transform)


def report(findings: list[Finding], changes: list[Change]) -> Report:
    return Report((finding.result for finding in findings), lambda: remove(changes))


def remove(changes: Iterable[Change]) -> None:
    """Take changes out of force, with the others of their units."""
    units = {change.unit for change in changes}
    while True:
        swaps = [
            _without(Running(live, record.function), units)
            for live, record in registry.installed()
            if any(layer.change.unit in units for layer in record.layers)
        ]
        if _commit(swaps):
            return


def results() -> list[Result]:
    """What is installed, in the order in which it came."""
    found: list[tuple[int, object, Result]] = []
    for live, record in registry.installed():
        subject, target = Subject(record.function), str(record.function.target)
        for index, (change, step) in enumerate(record.layers):
            revision = Revision(record.function, subject.draft(record.layers[:index]), step.draft)
            outcome = Outcome.APPLIED if step.code else Outcome.NOT_NEEDED
            result = Result(
                change.transform.name, target, outcome, step.reason, step.notes, revision
            )
            # A reloaded module's function takes the place of the one that it has left behind.
            key = (live if "<locals>" in target else target, change.part._edits)
            found.append((change.number, key, result))
    return list({key: result for _, key, result in sorted(found, key=lambda row: row[0])}.values())


def warn(message: str) -> None:
    """Warn at the line outside rewriter that led here."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "rewriter":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RewriteWarning, stacklevel=level)


def _without(subject: Running, units: set[object]) -> Swap:
    subject.verify()
    changes = [layer.change for layer in subject.layers]
    gone = ", ".join(change.transform.name for change in changes if change.unit in units)
    layers = subject.replay(change for change in changes if change.unit not in units)
    for depth, (change, step) in enumerate(layers, 1):
        try:
            if step.drifted:
                raise DriftError(step.reason)
            if depth == len(layers):
                subject.admit(layers)
        except DriftError as error:
            name = change.transform.name
            raise DriftError(
                f"undoing {gone} would make {name} drift, so undo that first: {error}"
            ) from None
    subject.layers = layers
    return subject.swap()


def _commit(swaps: list[Swap]) -> bool:
    done = registry.commit(swaps)
    if done and swaps:
        providers.after_swap()
    return done


def _summary(planner: Planner, failures: list[Finding]) -> str:
    """The first few failures in full, and the rest by name."""
    shown, rest = failures[:3], failures[3:]
    lines = [planner.headline(finding) for finding in shown]
    if rest:
        lines.append(f"and {len(rest)} more: {', '.join(f.result.target for f in rest)}")
    return "\n".join(lines)
