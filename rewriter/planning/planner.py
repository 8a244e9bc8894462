"""What a transform would do to each of its definitions."""

from collections.abc import Iterable, Iterator

from rewriter.errors import DriftError, ForeignError
from rewriter.locate import (
    Binding,
    Definition,
    Function,
    Library,
    Unparsed,
    find_definitions,
    guard,
)
from rewriter.model import Draft, Outcome, Part, Redirect, Result, Target, Transform, replaced
from rewriter.planning import conflicts, keys
from rewriter.planning.decision import Decision, excluded, held_back
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.order import ordered
from rewriter.planning.step import Step
from rewriter.planning.subject import Change, Layer, Revision, Subject, changes_made

_REEXPORTED = "{} is defined as {}, and changes for every module that imports it"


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
        self.promised: set[Target] = set()  # The names that it is adding to modules.
        self.refusals: dict[tuple[Part, Target], str] = {}  # What only installing has shown.

    def plan(self, transforms: Iterable[Transform]) -> list[Decision]:
        return [decision for each in ordered(transforms) for decision in self._transform(each)]

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        return transform.parts

    def find(self, target: Target, part: Part) -> list[Subject]:
        return [self.subject(definition) for definition in self.select(target, part)]

    def select(self, target: Target, part: Part) -> list[Definition]:
        """What a part's edits can change at a target. Raises `DriftError` if there is nothing."""
        if found := editable(self.library, target, part):
            return found
        raise (
            DriftError(f"nothing fits {target}") if part.rebinds else _Absent(self.library, target)
        )

    def subject(self, definition: Definition) -> Subject:
        if isinstance(definition, Binding):
            from rewriter.planning.binding_subject import BindingSubject

            bound = BindingSubject(definition, self.library)
            bound.is_obscured = self.is_obscured(definition.target)
            return self.staged.setdefault(definition.target, bound)
        subject: Subject = _SUBJECTS[type(definition)](definition)
        return self.staged.setdefault((definition.source.path, definition.line), subject)

    def is_obscured(self, target: Target) -> bool:
        """Whether this plan gives a new value to what holds the target."""
        return any(target.lies_in(bound) for bound, _ in self._staged(rebinding=True))

    def standing(self, rebinding: bool) -> Iterable[tuple[Target, Change]]:
        """The changes so far: those of names and entries, or else those of functions."""
        return self._staged(rebinding)

    def check_conflicts(self, subject: Subject, change: Change) -> None:
        own = subject.definition.target, change
        for other in self.standing(not change.part.rebinds):
            conflicts.check_across(*(own + other if change.part.rebinds else other + own))

    def _staged(self, rebinding: bool) -> Iterator[tuple[Target, Change]]:
        for subject in self.staged.values():
            if isinstance(subject.definition, Binding) == rebinding:
                yield from (
                    (subject.definition.target, each) for each in changes_made(subject.layers)
                )

    def headline(self, decision: Decision) -> str:
        """A result as an error or a warning says it."""
        result = decision.result
        release = self.library.release(decision.target.module)
        verb = {Outcome.DRIFTED: "drifted", Outcome.FOREIGN: "met foreign code"}
        said = verb.get(result.outcome, f"is {result.outcome}")
        where = f" on {release[0]} {release[1]}" if release else ""
        return f"{result.transform} {said}{where}: {result.reason}"

    def _transform(self, transform: Transform) -> list[Decision]:
        unit, parts, earlier = object(), self.parts(transform), self.promised
        adding = (p for p in parts if p.defines and not guard.objections(p, self.library))
        self.promised = earlier.union(*(part.targets for part in adding))
        every = [d for part in parts for d in self._part(transform, part, unit)]
        # A part that has met no code has not had its patterns read.
        if not all(decision.subject for decision in every) or any(p.rebinds for p in parts):
            validate(transform)
        decisions = [decision for decision in every if not decision.objections] or every
        if any(decision.failed and not decision.alone for decision in decisions):
            self.promised = earlier
            return list(map(held_back, decisions[::-1]))[::-1]
        return decisions

    def _part(self, transform: Transform, part: Part, unit: object) -> list[Decision]:
        first = part.targets[0]
        if objections := guard.objections(part, self.library):
            return [excluded(transform.name, first, objections)]
        chosen: list[_Attempt] = []
        untouched: list[_Attempt] = []
        absences = []
        met: set[Subject] = set()
        for target in part.targets:
            try:
                subjects = [subject for subject in self.find(target, part) if subject not in met]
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
            if own and own.is_made:
                self.check_conflicts(subject, change)
            subject.verify()
            if not layers:
                return decide(Outcome.ALREADY_APPLIED, "an equal change is installed")
            if layers[-1].step.drifted:
                raise DriftError(self._explain(attempt))
            if own is None or not own.is_made:
                return decide(Outcome.NOT_NEEDED, own.reason if own else "")
            doubts = self._admit(attempt, own)
        except ForeignError as error:
            return decide(Outcome.FOREIGN, str(error))
        except DriftError as error:
            guards = {name: getattr(error, name, None) for name in ("cause", "stale")}
            return replaced(decide(Outcome.DRIFTED, str(error)), **guards)
        subject.layers = layers
        change.remarks += (doubts := doubts + subject.remarks())
        return replaced(
            decide(Outcome.APPLIES, "", subject.revision(earlier, layers)), doubts=doubts
        )

    def _admit(self, attempt: _Attempt, own: Step) -> tuple[str, ...]:
        """Notes on edits that fit the text. Raises if they should not be made, or would not run."""
        subject, change = attempt.subject, attempt.change
        if self.refusals and (said := self.refusals.get((change.part, subject.definition.target))):
            raise DriftError(said)
        subject.promised = self.promised
        subject.admit(attempt.layers)
        if not change.part.rebinds and not any(isinstance(e, Redirect) for e in change.part.edits):
            return ()
        from rewriter.planning import review

        return review.check(subject.definition, own.draft.text, change.part, self.library)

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


def editable(library: Library, target: Target, part: Part) -> list[Definition]:
    if not part.rebinds:
        return [each for each in find_definitions(library, target) if type(each) in _SUBJECTS]
    from rewriter.locate.bindings import find_bindings

    if not target.is_glob and not library.has(target.module):
        raise DriftError(f"there is no module {target.module}")
    names = find_bindings(library, target, part.defines) if target.is_glob else [target]
    return [Binding.at(name, library.source(name.module)) for name in names]


def validate(transform: Transform) -> None:
    """Raise for a pattern or template that is wrong whatever code it meets."""

    def compute() -> None:
        from rewriter.editing import editor

        editor.prepare(part)

    for part in transform.parts:
        keys.remember(part, ("valid",), compute)
