"""What a transform would do to each of its definitions."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import cast

from rewriter.errors import DriftError, ForeignError
from rewriter.locate import Definition, Function, Library, Unparsed, guard
from rewriter.model import Draft, Outcome, Part, Result, Target, Transform, Value, replaced
from rewriter.planning import keys
from rewriter.planning.functions import FunctionSubject
from rewriter.planning.ordering import ordered
from rewriter.planning.stack import Change, Layer, Revision, Subject
from rewriter.planning.step import Step

_REEXPORTED = "{} is defined as {}, and changes for every module that imports it"


class Decision(Value):
    """A result, with what led to it."""

    result: Result
    target: Target
    alone: bool = False  # Selected by a glob, and so a unit of its own.
    subject: Subject | None = None
    change: Change | None = None  # Set when it is staged on the subject.
    earlier: tuple[Layer, ...] = ()  # The subject's layers without it.
    objections: tuple[guard.Objection, ...] = ()
    left: int = 0  # How many of its notes are of sites left alone.

    @property
    def revisions(self) -> list[Revision]:
        """What it adds to a diff, which never holds half a transform."""
        return [cast(Revision, self.result.revision)] if self.change else []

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
    def __init__(self, subject: Subject, transform: Transform, part: Part, unit: object) -> None:
        """Without a unit, the change is one by itself."""
        change = Change(transform, part, unit or object())
        self.subject, self.change, self.alone = subject, change, unit is None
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
        return [decision for each in ordered(transforms) for decision in self._transform(each)]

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
        subject: Subject = _SUBJECTS[type(definition)](definition)
        return self.staged.setdefault((definition.source.path, definition.line), subject)

    def headline(self, decision: Decision) -> str:
        """A result as an error or a warning says it."""
        result = decision.result
        release = self.library.release(decision.target.module)
        verb = {Outcome.DRIFTED: "drifted", Outcome.FOREIGN: "met foreign code"}
        said = verb.get(result.outcome, f"is {result.outcome}")
        where = f" on {release[0]} {release[1]}" if release else ""
        return f"{result.transform} {said}{where}: {result.reason}"

    def _transform(self, transform: Transform) -> list[Decision]:
        unit = object()
        every = [d for part in self.parts(transform) for d in self._part(transform, part, unit)]
        if not all(decision.subject for decision in every):  # Some part has met no code.
            validate(transform)
        decisions = [decision for decision in every if not decision.objections] or every
        if any(decision.failed and not decision.alone for decision in decisions):
            return list(map(_held_back, decisions[::-1]))[::-1]
        return decisions

    def _part(self, transform: Transform, part: Part, unit: object) -> list[Decision]:
        first = part.targets[0]
        if objections := guard.check(part, self.library)[1]:
            return [_out_of_range(transform.name, first, objections)]
        chosen: list[_Attempt] = []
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
            shared = None if target.is_glob else unit
            attempts = [_Attempt(subject, transform, part, shared) for subject in subjects]
            for attempt in () if target.is_glob else attempts:
                if (found := attempt.subject.definition.target).module != target.module:
                    said = _REEXPORTED.format(target, found)
                    attempt.change.alias, attempt.change.remarks = target, (said,)
            if target.is_glob or any(attempt.matched for attempt in attempts):
                chosen += attempts
            else:
                untouched += attempts
        for attempt in chosen[:1]:
            passed = dict.fromkeys(each.subject.definition.target for each in untouched)
            attempt.change.remarks += tuple(
                f"{t} is a target too, but has no match" for t in passed
            )
        if chosen or not (untouched or len(absences) == len(part.targets)):
            return list(map(self._settle, chosen))
        if untouched:  # No alternative holds the code, so each says why.
            decisions = list(map(self._settle, untouched))
            return [decision for decision in decisions if decision.failed] or decisions
        is_foreign = any(isinstance(error, ForeignError) for error in absences)
        outcome = Outcome.FOREIGN if is_foreign else Outcome.DRIFTED
        reason = "\n".join(dict.fromkeys(map(str, absences)))
        return [Decision(Result(transform.name, str(first), outcome, reason), first)]

    def _settle(self, attempt: _Attempt) -> Decision:
        """The outcome of an attempt. One that applies is staged on its subject."""
        subject, change, layers, own = attempt.subject, attempt.change, attempt.layers, attempt.step
        target, earlier = subject.definition.target, subject.layers

        def decide(outcome: Outcome, reason: str, revision: Revision | None = None) -> Decision:
            sites = own.notes if own else ()
            notes = sites + change.remarks
            result = Result(change.transform.name, str(target), outcome, reason, notes, revision)
            staged = change if revision else None
            return Decision(result, target, attempt.alone, subject, staged, earlier, (), len(sites))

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
        subject.layers = layers
        change.remarks += subject.remarks()
        return decide(Outcome.APPLIES, "", subject.revision(earlier, layers))

    def _explain(self, attempt: _Attempt) -> str:
        change, failed = attempt.layers[-1].change, attempt.layers[-1].step
        if change is not attempt.change:
            return f"it would make {change.transform.name} drift: {failed.reason}"
        if culprit := attempt.subject.culprit(attempt.layers):
            return f"{failed.reason}\n{culprit.transform.name}, which runs first, changed that code"
        target = attempt.subject.definition.target
        if attempt.alone and not isinstance(attempt.subject, _Unreadable):
            return f"{failed.reason}\nin {target}"
        if not failed.unmatched:
            return failed.reason
        from rewriter.planning import whereabouts

        return failed.reason + whereabouts.moved(self.library, target, failed.unmatched)


_SUBJECTS = {Function: FunctionSubject, Unparsed: _Unreadable}


def validate(transform: Transform) -> None:
    """Raise for a pattern or template that is wrong whatever code it meets."""

    def compute() -> None:
        from rewriter.editing import editor

        editor.prepare(part)

    for part in transform.parts:
        keys.remember(part, ("valid",), compute)


def out_of_range(decisions: list[Decision]) -> Iterator[Decision]:
    """One decision for each transform that is out of range, with all its parts' objections."""
    outside = (decision for decision in decisions if decision.objections)
    for name, group in groupby(outside, lambda decision: decision.result.transform):
        parts = list(group)
        objections = dict.fromkeys(each for part in parts for each in part.objections)
        yield _out_of_range(name, parts[0].target, tuple(objections))


def _held_back(decision: Decision) -> Decision:
    if not decision.subject or not decision.change:
        return decision
    decision.subject.layers = decision.earlier
    reason = "held back, since another function of the transform does not fit"
    return replaced(decision, result=replaced(decision.result, reason=reason), change=None)


def _out_of_range(name: str, target: Target, objections: tuple[guard.Objection, ...]) -> Decision:
    result = Result(name, str(target), Outcome.OUT_OF_RANGE, "; ".join(map(str, objections)))
    return Decision(result, target, objections=objections)
