"""What a transform would do to each of its definitions."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rewriter.errors import DriftError, ForeignError
from rewriter.locate import guard
from rewriter.locate.definition import Definition, Function, Unparsed
from rewriter.locate.library import Library
from rewriter.model.draft import Draft
from rewriter.model.report import Outcome, Result
from rewriter.model.target import Target
from rewriter.model.transform import Part, Transform
from rewriter.model.value import Value, replaced
from rewriter.planning import keys
from rewriter.planning.functions import FunctionSubject
from rewriter.planning.ordering import ordered
from rewriter.planning.stack import Change, Layer, Revision, Subject
from rewriter.planning.step import Step


class Decision(Value):
    """A result, with what led to it."""

    result: Result
    module: str
    alone: bool = False  # Selected by a glob, and so a unit of its own.
    subject: Subject | None = None
    change: Change | None = None  # Set when it is staged on the subject, and so is the revision.
    revision: Revision | None = None
    objections: tuple[guard.Objection, ...] = ()

    @property
    def failed(self) -> bool:
        return self.result.outcome in (Outcome.DRIFTED, Outcome.FOREIGN)


class _Absent(DriftError):
    """A target that names nothing. Explained only on demand: an alternative may well be absent."""

    def __str__(self) -> str:
        from rewriter.planning import whereabouts

        return whereabouts.missing(*self.args)


class _Unreadable(Subject):
    definition: Unparsed

    def draft(self, layers: tuple[Layer, ...]) -> Draft:
        return Draft("")

    def take(self, draft: Draft, part: Part) -> Step:
        return Step(draft, reason=self.definition.problem, drifted=True)


class _Attempt:
    def __init__(self, subject: Subject, change: Change, alone: bool) -> None:
        self.subject, self.change, self.alone = subject, change, alone
        present = [layer.change for layer in subject.layers]
        is_there = any(other.part.edits == change.part.edits for other in present)
        self.layers = () if is_there else subject.replay([*present, change])
        self.step = next((each.step for each in self.layers if each.change is change), None)
        self.matched = self.step is None or self.step.matched


class Planner:
    """Plans from source alone. Each transform meets the code as those before it left it."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.staged: dict[object, Subject] = {}

    def plan(self, transforms: Iterable[Transform]) -> list[Decision]:
        in_order = ordered(transforms, lambda transform: transform)
        return [decision for transform in in_order for decision in self._transform(transform)]

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        return transform.parts

    def find(self, target: Target) -> list[Subject]:
        return [self.subject(definition) for definition in self.select(target)]

    def select(self, target: Target) -> list[Definition]:
        """The definitions at a target that can be edited. Raises `DriftError` if there are none."""
        found = self.library.definitions(target)
        if editable := [each for each in found if type(each) in _SUBJECTS]:
            return editable
        raise _Absent(self.library, target)

    def subject(self, definition: Definition) -> Subject:
        subject = _SUBJECTS[type(definition)](definition)
        return self.staged.setdefault((definition.source.path, definition.line), subject)

    def headline(self, decision: Decision) -> str:
        """A result as an error or a warning says it."""
        result = decision.result
        release = self.library.release(decision.module.partition(".")[0])
        verb = {Outcome.DRIFTED: "drifted", Outcome.FOREIGN: "met foreign code"}
        said = verb.get(result.outcome, f"is {result.outcome}")
        where = f" on {release[0]} {release[1]}" if release else ""
        return f"{result.transform} {said}{where}: {result.reason}"

    def _transform(self, transform: Transform) -> list[Decision]:
        before = {subject: subject.layers for subject in self.staged.values()}
        unit = object()
        validate(transform)
        every = [d for p in self.parts(transform) for d in self._part(transform, p, unit, before)]
        decisions = [decision for decision in every if not decision.objections] or every
        if not any(decision.failed and not decision.alone for decision in decisions):
            return decisions
        for decision in decisions:
            if decision.subject and decision.change:
                decision.subject.layers = before[decision.subject]
        held = "held back, since another function of the transform does not fit"
        return [
            replaced(d, result=replaced(d.result, reason=held), change=None, revision=None)
            if d.change
            else d
            for d in decisions
        ]

    def _part(
        self,
        transform: Transform,
        part: Part,
        unit: object,
        before: dict[Subject, tuple[Layer, ...]],
    ) -> list[Decision]:
        first = part.targets[0]
        if objections := guard.check(part, self.library)[1]:
            return [_out_of_range(transform.name, first, objections)]
        decisions: list[Decision] = []
        untouched: list[_Attempt] = []
        absences = []
        met: set[Subject] = set()
        for target in part.targets:
            try:
                subjects = [subject for subject in self.find(target) if subject not in met]
            except (DriftError, ForeignError) as error:
                absences.append(error)
                continue
            met.update(subjects)
            before.update({s: s.layers for s in subjects if s not in before})
            alone = target.is_glob
            attempts = [
                _Attempt(s, Change(transform, part, object() if alone else unit), alone)
                for s in subjects
            ]
            if alone or any(attempt.matched for attempt in attempts):
                decisions += map(self._settle, attempts)
            else:
                untouched += attempts
        if decisions or not (untouched or len(absences) == len(part.targets)):
            return decisions
        if untouched:  # No alternative holds the code, so each says why.
            decisions = list(map(self._settle, untouched))
            return [decision for decision in decisions if decision.failed] or decisions
        is_foreign = any(isinstance(error, ForeignError) for error in absences)
        outcome = Outcome.FOREIGN if is_foreign else Outcome.DRIFTED
        reason = "\n".join(dict.fromkeys(map(str, absences)))
        return [Decision(Result(transform.name, str(first), outcome, reason), first.module)]

    def _settle(self, attempt: _Attempt) -> Decision:
        """The outcome of an attempt. One that applies is staged on its subject."""
        subject, change, layers, own = attempt.subject, attempt.change, attempt.layers, attempt.step
        target = subject.definition.target

        def decide(outcome: Outcome, reason: str, revision: Revision | None = None) -> Decision:
            notes = own.notes if own else ()
            result = Result(change.transform.name, str(target), outcome, reason, notes, revision)
            staged = change if revision else None
            return Decision(result, target.module, attempt.alone, subject, staged, revision)

        try:
            subject.verify()
            if not layers:
                return decide(Outcome.ALREADY_APPLIED, "an equal change is installed")
            if layers[-1].step.drifted:
                raise DriftError(self._explain(attempt))
            if own is None or own.build is None:
                return decide(Outcome.NOT_NEEDED, own.reason if own else "")
            subject.admit(layers)
        except ForeignError as error:
            return decide(Outcome.FOREIGN, str(error))
        except DriftError as error:
            return decide(Outcome.DRIFTED, str(error))
        revision = subject.revision(subject.layers, layers)
        subject.layers = layers
        return decide(Outcome.APPLIES, "", revision)

    def _explain(self, attempt: _Attempt) -> str:
        change, failed = attempt.layers[-1].change, attempt.layers[-1].step
        if change is not attempt.change:
            return f"it would make {change.transform.name} drift: {failed.reason}"
        if culprit := attempt.subject.culprit(attempt.layers):
            return f"{failed.reason}\n{culprit.transform.name}, which runs first, changed that code"
        if attempt.alone or not failed.unmatched:
            return failed.reason
        from rewriter.planning import whereabouts

        target = attempt.subject.definition.target
        return failed.reason + whereabouts.moved(self.library, target, failed.unmatched)


_SUBJECTS: dict[type[Definition], type[Subject]] = {
    Function: FunctionSubject,
    Unparsed: _Unreadable,
}


def validate(transform: Transform) -> None:
    """Raise for a pattern or template that is wrong whatever code it meets."""

    def compute() -> None:
        from rewriter.editing import editor

        editor.prepare(part)

    for part in transform.parts:
        keys.remember(part, ("valid",), compute)


def out_of_range(decisions: list[Decision]) -> Iterator[Decision]:
    """One decision for each transform that is out of range, with all its parts' objections."""
    for name, group in groupby(
        (d for d in decisions if d.objections), lambda d: d.result.transform
    ):
        parts = list(group)
        objections = dict.fromkeys(each for part in parts for each in part.objections)
        yield _out_of_range(name, Target(*parts[0].result.target.split(":")), tuple(objections))


def _out_of_range(name: str, target: Target, objections: tuple[guard.Objection, ...]) -> Decision:
    result = Result(name, str(target), Outcome.OUT_OF_RANGE, "; ".join(map(str, objections)))
    return Decision(result, target.module, objections=objections)
