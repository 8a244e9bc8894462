"""The planner: what each transform would do to each of its definitions."""

from collections.abc import Iterable, Iterator
from functools import partial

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
from rewriter.model import Outcome, Part, Redirect, Target, Transform
from rewriter.planning import conflicts, keys
from rewriter.planning.attempt import Attempt, attempt_part
from rewriter.planning.decision import Decision, excluded, hold_back, not_found
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.order import ordered
from rewriter.planning.subject import Change, Subject, changes_made

_VERBS = {Outcome.DRIFTED: "drifted", Outcome.FOREIGN: "met foreign code"}


class _NoFunctionError(DriftError):
    """A target names no function. The arguments are the library and the target.

    The message needs a slow search for what was meant, so it is made only on demand. Often it is
    never read, since another of the part's targets exists.
    """

    def __str__(self) -> str:
        from rewriter.planning import whereabouts

        library, target = self.args
        return whereabouts.why_missing(library, target)


class Planner:
    """Decides what transforms would do, and changes nothing in the process.

    A change that applies is staged: it is kept on its subject, so that the next transform meets the
    code as this one left it. This class plans from source alone. To plan for live objects,
    `runtime/` overrides the methods from `parts` to `check_conflicts`.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self.staged: dict[object, Subject] = {}  # Each subject met, with or without changes.
        self.promised: set[Target] = set()  # The names that this plan adds, by `define`.
        # Why a part failed on a target when an earlier plan was being installed. The installer sets
        # it before it plans again, so that the failure is reported as a drift.
        self.refusals: dict[tuple[Part, Target], str] = {}

    def plan(self, transforms: Iterable[Transform]) -> list[Decision]:
        """The decisions for all these transforms, in the order in which they would be applied."""
        decisions = []
        for transform in ordered(transforms):
            with keys.each_part_once():
                decisions += self._plan_transform(transform)
        return decisions

    def headline(self, decision: Decision) -> str:
        """Words a decision for an error or a warning: "my-fix drifted on lib 2.4.0: ..."."""
        result = decision.result
        verb = _VERBS.get(result.outcome, f"is {result.outcome}")
        release = self.library.release(decision.target.module)
        where = f" on {release.name} {release.version}" if release else ""
        return f"{result.transform} {verb}{where}: {result.reason}"

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        """The parts to plan for a transform."""
        return transform.parts

    def find(self, target: Target, part: Part) -> list[Subject]:
        """The subjects at one of a part's targets. Raises `DriftError` if there are none."""
        return [self.subject(definition) for definition in self.select(target, part)]

    def select(self, target: Target, part: Part) -> list[Definition]:
        """The definitions at one of a part's targets. Raises `DriftError` if there are none."""
        if part.rebinds:
            return _bindings_at(self.library, target, part)
        return _functions_at(self.library, target)

    def subject(self, definition: Definition) -> Subject:
        """This plan's one subject for a definition, which is made when it is first asked for.

        A binding is known by its target. Anything else is known by its file and line, since one
        name can have several `def`s.
        """
        if isinstance(definition, Binding):
            from rewriter.planning.binding_subject import BindingSubject

            subject = BindingSubject(definition, self.library)
            subject.is_obscured = self.is_obscured(definition.target)
            return self.staged.setdefault(definition.target, subject)
        place = definition.source.path, definition.line
        if isinstance(definition, Unparsed):
            from rewriter.planning.unparsed_subject import UnparsedSubject

            return self.staged.setdefault(place, UnparsedSubject(definition))
        return self.staged.setdefault(place, FunctionSubject(definition))

    def is_obscured(self, target: Target) -> bool:
        """Whether this plan gives a new value to a container of the target."""
        return any(target.lies_in(bound) for bound, _ in self._staged_changes(rebinding=True))

    def standing(self, rebinding: bool) -> Iterable[tuple[Target, Change]]:
        """The changes made so far to bindings, if `rebinding`, or else those made to functions."""
        return self._staged_changes(rebinding)

    def check_conflicts(self, subject: Subject, change: Change) -> None:
        """Raises `DriftError` if an `assign` would hide a change to the function of that name.

        `change` may be either of the two.
        """
        target = subject.definition.target
        if change.part.rebinds:
            for function, editing in self.standing(rebinding=False):
                conflicts.check_across(target, change, function, editing)
        else:
            for bound, rebinding in self.standing(rebinding=True):
                conflicts.check_across(bound, rebinding, target, change)

    def _staged_changes(self, rebinding: bool) -> Iterator[tuple[Target, Change]]:
        for subject in self.staged.values():
            if isinstance(subject.definition, Binding) == rebinding:
                for change in changes_made(subject.layers):
                    yield subject.definition.target, change

    def _plan_transform(self, transform: Transform) -> list[Decision]:
        """Plans all of a transform's parts. If a target named in full fails, nothing is staged."""
        parts = self.parts(transform)
        promised_before = self.promised
        self.promised = promised_before | self._names_defined_by(parts)
        unit = object()  # A token that marks its changes as installed and removed together.
        decisions = []
        for part in parts:
            decisions += self._plan_part(transform, part, unit)

        # Trying a part on a function also checks the syntax of its patterns and code. A part that
        # met no definition, or only a binding, has missed that check. It is made here, or a typo
        # would stay hidden until the release on which that part applies.
        all_met_code = all(decision.subject is not None for decision in decisions)
        if not all_met_code or any(part.rebinds for part in parts):
            validate(transform)

        # Parts for other releases are worth a word only if no part is for this one.
        in_range = [decision for decision in decisions if not decision.is_out_of_range]
        if not in_range:
            return decisions
        if any(decision.failed and not decision.by_glob for decision in in_range):
            self.promised = promised_before  # Its `define`s are held back too.
            return hold_back(in_range)
        return in_range

    def _names_defined_by(self, parts: Iterable[Part]) -> set[Target]:
        """What these parts add to the library, which the new code of any of them may read."""
        names: set[Target] = set()
        for part in parts:
            if part.defines and not guard.objections(part, self.library):
                names.update(part.targets)
        return names

    def _plan_part(self, transform: Transform, part: Part, unit: object) -> list[Decision]:
        """Plans a part on those of its targets that hold the code. It fails only if none does."""
        first_target = part.targets[0]
        if objections := guard.objections(part, self.library):
            return [excluded(transform.name, first_target, objections)]
        # Finding may import modules, which may change what a template function reads. So all of it
        # comes before the first attempt, which computes the part's cache key.
        subjects, errors = self._find_all(part)
        if not subjects:
            return [not_found(transform.name, first_target, errors)]
        chosen, unmatched = attempt_part(transform, part, unit, subjects)
        if chosen:
            return [self._decide(attempt) for attempt in chosen]
        # No target holds the code, so each says why. If some drift, only those are reported. If
        # none does, as when `where=` rules each out, the part is not needed.
        decisions = [self._decide(attempt) for attempt in unmatched]
        failures = [decision for decision in decisions if decision.failed]
        return failures or decisions

    def _find_all(self, part: Part) -> tuple[dict[Target, list[Subject]], list[Exception]]:
        """The subjects at each of a part's targets that exists, and the errors of the others.

        A subject that several targets lead to is listed under the first.
        """
        subjects: dict[Target, list[Subject]] = {}
        errors: list[Exception] = []
        met: set[Subject] = set()
        for target in dict.fromkeys(part.targets):
            try:
                found = self.find(target, part)
            except (DriftError, ForeignError) as error:
                errors.append(error)
                continue
            subjects[target] = [subject for subject in found if subject not in met]
            met.update(found)
        return subjects, errors

    def _decide(self, attempt: Attempt) -> Decision:
        """The decision on an attempt, which is staged if it applies."""
        try:
            against = self._decision_against(attempt)
            if against is not None:
                return against
            doubts: tuple[str, ...] = ()
            if _needs_review(attempt.change.part):
                from rewriter.planning.review import review

                definition = attempt.subject.definition
                found = review(definition, attempt.text, attempt.change.part, self.library)
                if found.complaint:
                    return attempt.outdated(found)
                doubts = found.notes
        except ForeignError as error:
            return attempt.decision(Outcome.FOREIGN, str(error))
        except DriftError as error:
            return attempt.decision(Outcome.DRIFTED, str(error))
        return attempt.stage(doubts)

    def _decision_against(self, attempt: Attempt) -> Decision | None:
        """The decision on an attempt that changes nothing or does not fit. None if it may go on.

        The checks that it calls may also refuse, by raising `DriftError` or `ForeignError`.
        """
        subject = attempt.subject
        if attempt.is_made:
            self.check_conflicts(subject, attempt.change)
        subject.verify()
        if attempt.is_duplicate:
            return attempt.decision(Outcome.ALREADY_APPLIED, "an equal change is installed")
        if attempt.drifted:
            from rewriter.planning.drift import explain_drift

            return attempt.decision(Outcome.DRIFTED, explain_drift(attempt, self.library))
        if not attempt.is_made:  # It is exempt, or its edits found nothing to do.
            return attempt.decision(Outcome.NOT_NEEDED, attempt.step.reason if attempt.step else "")
        # It fits, but failed when an earlier plan was being installed.
        if self.refusals:  # Nearly always empty, and hashing a part is slow.
            reason = self.refusals.get((attempt.change.part, subject.definition.target))
            if reason:
                return attempt.decision(Outcome.DRIFTED, reason)
        # Last, whether the new code could run. It may read names that this plan's `define`s add.
        subject.promised = self.promised
        subject.admit(attempt.layers)
        return None


def validate(transform: Transform) -> None:
    """Raises `RewriteError` for a pattern or template that is wrong whatever code it meets."""
    for part in transform.parts:
        # The cached value is None. That there is one says that the part was read without an error.
        keys.remember(part, ("valid",), partial(_read_patterns, part))


def _read_patterns(part: Part) -> None:
    from rewriter.editing import editor

    editor.prepare(part)


def _needs_review(part: Part) -> bool:
    """Whether a part has edits with no pattern, which go on fitting when the library changes."""
    return part.rebinds or any(isinstance(edit, Redirect) for edit in part.edits)


def _functions_at(library: Library, target: Target) -> list[Definition]:
    """The functions that a target names, and a stand-in for each module that does not parse."""
    functions: list[Definition] = [
        definition
        for definition in find_definitions(library, target)
        if isinstance(definition, Function | Unparsed)
    ]
    if not functions:
        raise _NoFunctionError(library, target)
    return functions


def _bindings_at(library: Library, target: Target, part: Part) -> list[Definition]:
    """The bindings that a target names. Whether one named in full exists is left to its subject."""
    if target.is_glob:
        from rewriter.locate.bindings import find_bindings

        names = list(find_bindings(library, target, is_new=part.defines))
        if not names:
            raise DriftError(f"nothing fits {target}")
    elif library.has(target.module):
        names = [target]
    else:
        raise DriftError(f"there is no module {target.module}")
    return [Binding.at(name, library.source(name.module)) for name in names]
