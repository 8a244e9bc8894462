"""What a transform would do to each of its functions."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from rewriter.edit.diff import Revision
from rewriter.errors import DriftError, ForeignError
from rewriter.locate import guard
from rewriter.locate.function import Function
from rewriter.locate.library import Library
from rewriter.locate.target import Target
from rewriter.planning import step
from rewriter.planning.ordering import ordered
from rewriter.planning.stack import Change, Layer, Subject
from rewriter.report import Outcome, Result
from rewriter.transform import Part, Transform


class Request(NamedTuple):
    """A transform, with the targets that each of its parts is to have this time."""

    transform: Transform
    parts: tuple[tuple[Part, tuple[Target, ...]], ...]

    @classmethod
    def whole(cls, transform: Transform) -> "Request":
        return cls(transform, tuple((part, part._targets) for part in transform._parts))


class Finding(NamedTuple):
    result: Result
    module: str
    versions: dict[str, str]  # Of the distributions that `requires` consulted.
    alone: bool = False  # Selected by a glob, and so a unit of its own.
    subject: Subject | None = None
    change: Change | None = None  # Set when it is staged on the subject.

    @property
    def failed(self) -> bool:
        return self.result.outcome in (Outcome.DRIFTED, Outcome.FOREIGN)


class _Absent(DriftError):
    """A target that names nothing. Explained only on demand: an alternative may well be absent."""

    def __str__(self) -> str:
        from rewriter.planning import whereabouts

        return whereabouts.missing(*self.args)


class _Attempt(NamedTuple):
    subject: Subject
    change: Change
    layers: tuple[Layer, ...] | None  # None: an equal change is there already.

    @property
    def step(self) -> step.Step | None:
        return next((each.step for each in self.layers or () if each.change is self.change), None)

    @property
    def matched(self) -> bool:
        return self.step is None or self.step.matched


class Planner:
    """Plans from source alone. Each transform meets the code as those before it left it."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.staged: dict[object, Subject] = {}
        self.unreadable: dict[Target, DriftError] = {}  # Met under the glob that was last sought.

    def plan(self, requests: Iterable[Request]) -> list[Finding]:
        in_order = ordered(requests, lambda request: request.transform)
        return [finding for request in in_order for finding in self._transform(request)]

    def find(self, target: Target) -> list[Subject]:
        return [self.subject(function) for function in self.functions(target)]

    def functions(self, target: Target) -> list[Function]:
        """The definitions that a target names. Raises `DriftError` when there are none."""
        functions = self.library.functions(target, self.unreadable)
        if not functions and not self.unreadable:
            raise _Absent(self.library, target)
        return functions

    def subject(self, function: Function) -> Subject:
        return self.staged.setdefault((function.source.path, function.line), Subject(function))

    def headline(self, finding: Finding) -> str:
        """A result as an error or a warning says it."""
        result = finding.result
        release = self.library.release(finding.module.partition(".")[0])
        verb = {Outcome.DRIFTED: "drifted", Outcome.FOREIGN: "met foreign code"}
        said = verb.get(result.outcome, f"is {result.outcome}")
        where = f" on {release[0]} {release[1]}" if release else ""
        return f"{result.transform} {said}{where}: {result.reason}"

    def _transform(self, request: Request) -> list[Finding]:
        before = {subject: subject.layers for subject in self.staged.values()}
        unit = object()
        findings = []
        for part, targets in request.parts:
            step.validate(part)
            findings += self._part(request.transform, part, targets, unit, before)
        in_range = [f for f in findings if f.result.outcome != Outcome.OUT_OF_RANGE]
        findings = in_range or findings
        if not any(finding.failed and not finding.alone for finding in findings):
            return findings
        for finding in findings:
            if finding.subject and finding.change:
                finding.subject.layers = before[finding.subject]
        held = "held back, since another function of the transform does not fit"
        return [
            f._replace(result=f.result._with(reason=held), change=None) if f.change else f
            for f in findings
        ]

    def _part(
        self,
        transform: Transform,
        part: Part,
        targets: tuple[Target, ...],
        unit: object,
        before: dict[Subject, tuple[Layer, ...]],
    ) -> list[Finding]:
        first = targets[0]
        versions, objection = guard.check(part._requires, first.module, self.library)

        def whole(outcome: Outcome, reason: str, module: Target | None = None) -> list[Finding]:
            result = Result(transform.name, str(module or first), outcome, reason)
            return [Finding(result, (module or first).module, versions, alone=bool(module))]

        if objection:
            return whole(Outcome.OUT_OF_RANGE, objection)
        findings: list[Finding] = []
        untouched: list[_Attempt] = []
        absences = []
        met: set[Subject] = set()
        for target in targets:
            try:
                subjects = [subject for subject in self.find(target) if subject not in met]
            except (DriftError, ForeignError) as error:
                absences.append((target, error))
                continue
            while self.unreadable:
                module, unparsed = self.unreadable.popitem()
                findings += whole(Outcome.DRIFTED, str(unparsed), module)
            met.update(subjects)
            before.update({s: s.layers for s in subjects if s not in before})
            attempts = [
                self._attempt(s, Change(transform, part, object() if target.is_glob else unit))
                for s in subjects
            ]
            if target.is_glob or any(attempt.matched for attempt in attempts):
                findings += (self._settle(each, versions, target.is_glob) for each in attempts)
            else:
                untouched += attempts
        if findings or not (untouched or len(absences) == len(targets)):
            return findings
        if untouched:  # No alternative holds the code, so each says why.
            findings = [self._settle(attempt, versions, alone=False) for attempt in untouched]
            return [finding for finding in findings if finding.failed] or findings
        is_foreign = any(isinstance(error, ForeignError) for _, error in absences)
        reason = "\n".join(dict.fromkeys(str(error) for _, error in absences))
        return whole(Outcome.FOREIGN if is_foreign else Outcome.DRIFTED, reason)

    def _attempt(self, subject: Subject, change: Change) -> _Attempt:
        present = [layer.change for layer in subject.layers]
        if any(other.part._edits == change.part._edits for other in present):
            return _Attempt(subject, change, None)
        return _Attempt(subject, change, subject.replay([*present, change]))

    def _settle(self, attempt: _Attempt, versions: dict[str, str], alone: bool) -> Finding:
        """The outcome of an attempt. One that applies is staged on its subject."""
        subject, change, layers = attempt
        function, own = subject.function, attempt.step

        def finding(outcome: Outcome, reason: str, revision: Revision | None = None) -> Finding:
            notes = own.notes if own else ()
            result = Result(
                change.transform.name, str(function.target), outcome, reason, notes, revision
            )
            staged = change if revision else None
            return Finding(result, function.source.module, versions, alone, subject, staged)

        try:
            subject.verify()
            if layers is None:
                return finding(Outcome.ALREADY_APPLIED, "an equal change is installed")
            if layers[-1].step.drifted:
                raise DriftError(self._explain(attempt, layers, alone))
            if own is None or own.code is None:
                return finding(Outcome.NOT_NEEDED, own.reason if own else "")
            subject.admit(layers)
        except ForeignError as error:
            return finding(Outcome.FOREIGN, str(error))
        except DriftError as error:
            return finding(Outcome.DRIFTED, str(error))
        revision = Revision(function, subject.draft(subject.layers), subject.draft(layers))
        subject.layers = layers
        return finding(Outcome.APPLIES, "", revision)

    def _explain(self, attempt: _Attempt, layers: tuple[Layer, ...], alone: bool) -> str:
        change, failed = layers[-1]
        if change is not attempt.change:
            return f"it would make {change.transform.name} drift: {failed.reason}"
        if culprit := attempt.subject.culprit(layers):
            return f"{failed.reason}\n{culprit.transform.name}, which runs first, changed that code"
        if alone or not failed.unmatched:
            return failed.reason
        from rewriter.planning import whereabouts

        function = attempt.subject.function
        return failed.reason + whereabouts.moved(self.library, function, failed.unmatched)


def out_of_range(findings: list[Finding]) -> Iterator[Finding]:
    """One finding for each transform that is out of range, with the objections of all its parts."""
    outside = (finding for finding in findings if finding.result.outcome == Outcome.OUT_OF_RANGE)
    for _, group in groupby(outside, lambda finding: finding.result.transform):
        parts = list(group)
        reasons = dict.fromkeys(each for part in parts for each in part.result.reason.split("; "))
        yield parts[0]._replace(result=parts[0].result._with(reason="; ".join(reasons)))
