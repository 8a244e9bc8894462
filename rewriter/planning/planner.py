"""The planner: what each transform would do to each of its definitions."""

from collections.abc import Iterable, Iterator
from functools import partial

from rewriter.errors import DriftError, ForeignError, NewerSyntaxError
from rewriter.locate import (
    Binding,
    Definition,
    Function,
    Library,
    Unparsed,
    find_definitions,
    guard,
)
from rewriter.model import Edit, Outcome, Part, Redirect, Target, Transform
from rewriter.model.not_given import lacks_a_value
from rewriter.planning import keys, searches
from rewriter.planning.attempt import Attempt, attempt_part
from rewriter.planning.decision import (
    Decision,
    allow_for_newer_syntax,
    excluded,
    hold_back,
    not_found,
)
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.order import ordered
from rewriter.planning.subject import Change, Subject, changes_made

# How a headline words a failure. Any other outcome is worded as in "is pending".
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
    `runtime/` overrides `parts`, `find`, `select`, `standing` and `check_conflicts`.
    """

    function_subject_class = FunctionSubject  # What `subject` makes of a `def`.

    def __init__(self, library: Library) -> None:
        self.library = library
        # Each subject that the plan has met, with or without changes. `subject` explains the keys.
        self.staged: dict[object, Subject] = {}
        self.promised: set[Target] = set()  # The names that this plan adds, by `define`.
        # Why a part failed on a target when an earlier plan was being installed. The installer sets
        # it before it plans again, so that the failure is reported as a drift.
        self.refusals: dict[tuple[Part, Target], str] = {}
        # For the transform that is being planned: the edits of its parts that have failed so far,
        # by subject. A later part may build on them.
        self._unmade_edits: dict[Subject, tuple[Edit, ...]] = {}

    def plan(self, transforms: Iterable[Transform]) -> list[Decision]:
        """Plans these transforms in the order that `after=` asks for, and returns all decisions.

        Each change that applies stays staged in this planner, so later transforms meet the edited
        text.
        """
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
        """The parts to plan for a transform. A subclass may give them other targets."""
        return transform.parts

    def find(self, target: Target, part: Part) -> list[Subject]:
        """The subjects at one of a part's targets. Raises `DriftError` if there are none."""
        return [self.subject(definition) for definition in self.candidates(target, part)]

    def candidates(self, target: Target, part: Part) -> list[Definition]:
        """What `select` gives, without the definitions in which a search cannot find anything."""
        definitions = self.select(target, part)
        if searches.is_search(target, part):
            return searches.worth_trying(definitions, part)
        return definitions

    def select(self, target: Target, part: Part) -> list[Definition]:
        """The definitions at one of a part's targets. Raises `DriftError` if there are none."""
        if part.rebinds:
            return _bindings_at(self.library, target, part)
        return _functions_at(self.library, target)

    def subject(self, definition: Definition) -> Subject:
        """Returns this plan's one subject for a definition, and adds it to `staged` if it is new.

        In `staged`, a binding's key is its target. Any other definition's key is its file and line,
        since one name can have several `def`s.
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
        return self.staged.setdefault(place, self.function_subject_class(definition))

    def is_obscured(self, target: Target) -> bool:
        """Whether this plan has staged a new value for a container of the target.

        After an `assign` to the class `A`, the library's source no longer says what `A.size` is.
        """
        return any(target.lies_in(rebound) for rebound, _ in self._staged_changes(rebinding=True))

    def standing(self, rebinding: bool) -> Iterable[tuple[Target, Change]]:
        """The earlier changes that a new change could conflict with, each with its target.

        They are the changes to bindings if `rebinding`, and else the changes to functions. Here
        that means the staged ones. A live planner adds the installed ones.
        """
        return self._staged_changes(rebinding)

    def check_conflicts(self, subject: Subject, change: Change) -> None:
        """Raises `DriftError` if an `assign` to a name would hide a change to its function.

        `change` is the new change on `subject`. If it is to a binding, it is compared with each
        earlier change to a function, and the other way round.
        """
        target = subject.definition.target
        for other_target, other_change in self.standing(rebinding=not change.part.rebinds):
            from rewriter.planning import conflicts

            if change.part.rebinds:
                conflicts.check_across(target, change, other_target, other_change)
            else:
                conflicts.check_across(other_target, other_change, target, change)

    def _staged_changes(self, rebinding: bool) -> Iterator[tuple[Target, Change]]:
        """Each staged change with its target: to bindings if `rebinding`, else to functions."""
        for subject in self.staged.values():
            if isinstance(subject.definition, Binding) == rebinding:
                for change in changes_made(subject.layers):
                    yield subject.definition.target, change

    def _plan_transform(self, transform: Transform) -> list[Decision]:
        """Plans all of a transform's parts, and returns the decisions to report.

        If a decision is a failure, the whole transform is held back: what it has staged is taken
        off again. The exception is a definition that a glob selected, which fails alone.
        """
        parts = self.parts(transform)
        promised_before = self.promised
        self.promised = promised_before | self._names_defined_by(parts)
        unit = object()  # A token that marks its changes as installed and removed together.
        decisions = []
        self._unmade_edits = {}
        for part in parts:
            of_part = self._plan_part(transform, part, unit)
            self._record_unmade_edits(part, of_part)
            decisions += of_part

        # Trying a part on a function also checks the syntax of its patterns and code. A part that
        # met no definition, or only a binding, has missed that check. Check here, or a typo would
        # stay hidden until the release on which that part applies.
        some_part_met_nothing = any(decision.subject is None for decision in decisions)
        if some_part_met_nothing or any(part.rebinds for part in parts):
            validate(transform)

        # A part that is out of range is reported only if no part is in range.
        in_range = [decision for decision in decisions if not decision.is_out_of_range]
        if not in_range:
            return decisions
        if any(decision.failed and not decision.by_glob for decision in in_range):
            self.promised = promised_before  # The names that it defines are withdrawn too.
            return hold_back(in_range)
        return in_range

    def _record_unmade_edits(self, part: Part, decisions: list[Decision]) -> None:
        """Adds a part's edits to `_unmade_edits`, for each function on which it has drifted."""
        if part.rebinds:
            return
        for decision in decisions:
            if decision.result.outcome == Outcome.DRIFTED and decision.subject is not None:
                earlier = self._unmade_edits.get(decision.subject, ())
                self._unmade_edits[decision.subject] = (*earlier, *part.edits)

    def _names_defined_by(self, parts: Iterable[Part]) -> set[Target]:
        """The names that these parts add with `define`, leaving out parts that are out of range.

        They are gathered before any part is planned, so that a part's new code may read a name that
        a later part defines.
        """
        names: set[Target] = set()
        for part in parts:
            if part.defines and not guard.objections(part, self.library):
                names.update(part.targets)
        return names

    def _plan_part(self, transform: Transform, part: Part, unit: object) -> list[Decision]:
        """Tries one part on its targets, stages it where it applies, and returns the decisions.

        A part's targets are alternatives, as for code that has moved between releases. So if the
        part matches in one target, another that is missing or has no match gets no decision. `unit`
        is the token that marks the transform's changes as installed and removed together.
        """
        first_target = part.targets[0]  # It stands for the part in a decision without a subject.

        # The part's `requires=` rules this release out.
        if objections := guard.objections(part, self.library):
            return [excluded(transform.name, first_target, objections)]

        # Find every target before the first attempt, which computes the part's cache key: finding
        # may import modules, and so change the globals that the key is made from.
        subjects, errors = self._find_all(part)
        if not subjects:  # Every target gave an error.
            return allow_for_newer_syntax([not_found(transform.name, first_target, errors)], errors)

        # The usual case: the part matches in some target, or a glob has selected definitions. Each
        # of those gets a decision of its own, which may still be that it drifts.
        attempts = attempt_part(transform, part, unit, subjects)
        if attempts.chosen:
            return self._decide_and_stage_all(attempts.chosen)

        # The part matches in no target. If any target fails for that, report only the failures.
        # Otherwise, as when `where=` rules every target out, report that each needs nothing.
        decisions = self._decide_and_stage_all(attempts.unmatched)
        failures = [decision for decision in decisions if decision.failed]
        return allow_for_newer_syntax(failures, errors) or decisions

    def _find_all(self, part: Part) -> tuple[dict[Target, list[Subject]], list[Exception]]:
        """Looks up each of a part's targets.

        Returns the subjects for each target that was found, and the error for each that was not. If
        several targets lead to one subject, it is listed only under the first of them.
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

    def _decide_and_stage_all(self, attempts: list[Attempt]) -> list[Decision]:
        return [self._decide_and_stage(attempt) for attempt in attempts]

    def _decide_and_stage(self, attempt: Attempt) -> Decision:
        """Decides an attempt's outcome, and stages its change on the subject if that is `applies`.

        To apply, the change must pass the general checks, and then a review if it has a `wrap`,
        `override`, `assign` or `define`. A check that raises gives a failed decision.
        """
        try:
            rejection = self._check_attempt(attempt)
            if rejection is not None:
                return rejection
            doubts: tuple[str, ...] = ()
            if _needs_review(attempt.change.part):
                from rewriter.planning.review import review

                definition = attempt.subject.definition
                findings = review(definition, attempt.text, attempt.change.part, self.library)
                if findings.complaint:
                    return attempt.failed_review_decision(findings)
                doubts = findings.notes
        except ForeignError as error:
            return attempt.decision(Outcome.FOREIGN, str(error))
        except NewerSyntaxError as error:  # The outcome and the reason are those of the blame.
            return attempt.decision(Outcome.DRIFTED, reason="").blaming_newer_syntax(str(error))
        except DriftError as error:
            reason = str(error)
            # An earlier edit that failed may be the cause, as when it was to add a variable.
            if attempt.subject in self._unmade_edits:
                from rewriter.planning.misfits import with_doubt

                reason = with_doubt(reason)
            return attempt.decision(Outcome.DRIFTED, reason)
        return attempt.stage(doubts)

    def _check_attempt(self, attempt: Attempt) -> Decision | None:
        """Runs the checks that every attempt must pass before it is staged.

        Returns None if it passes, and else the decision not to stage it: already applied, drifted
        or not needed. `check_conflicts`, `verify` and `admit` reject an attempt by raising
        `DriftError` or `ForeignError` instead.
        """
        subject = attempt.subject
        if subject.is_live and lacks_a_value(attempt.change.part):
            raise DriftError("it has NOT_GIVEN in the place of a value, and can only be checked")
        if attempt.is_made:
            self.check_conflicts(subject, attempt.change)
        if attempt.is_made or not attempt.by_search:
            subject.verify()  # The running code, if there is any, must be what we expect.
        if attempt.is_duplicate:
            return attempt.decision(Outcome.ALREADY_APPLIED, "an equal change is installed")
        if attempt.drifted:
            from rewriter.planning.drift import explain_drift

            unmade_edits = self._unmade_edits.get(subject, ())
            return attempt.drift_decision(explain_drift(attempt, unmade_edits, self.library))
        if not attempt.is_made:  # It is exempt, or its edits found nothing to do.
            return attempt.decision(Outcome.NOT_NEEDED, attempt.step.reason if attempt.step else "")
        # The change fits the source. But did it fail when an earlier plan was being installed?
        if self.refusals:  # Nearly always empty, and hashing a part is slow.
            reason = self.refusals.get((attempt.change.part, subject.definition.target))
            if reason:
                return attempt.decision(Outcome.DRIFTED, reason)
        # Last, check that the new code could run. It may read names that this plan's `define`s add.
        subject.promised = self.promised
        subject.admit(attempt.layers)
        return None


def validate(transform: Transform) -> None:
    """Raises `RewriteError` for a pattern or template that is wrong whatever code it meets."""
    for part in transform.parts:
        # An error is never cached. So a cache hit, whose value is None, means the part is valid.
        keys.remember(part, ("valid",), partial(_read_patterns, part))


def _read_patterns(part: Part) -> None:
    from rewriter.editing import editor

    editor.prepare(part)


def _needs_review(part: Part) -> bool:
    """Whether a part has an `assign`, `define`, `wrap` or `override`.

    These edits have no pattern that would stop matching when the library changes.
    """
    return part.rebinds or any(isinstance(edit, Redirect) for edit in part.edits)


def _functions_at(library: Library, target: Target) -> list[Definition]:
    """The functions that a target names. Raises `DriftError` if it finds nothing.

    Where a glob reaches a module that does not parse, an `Unparsed` stands for that module's
    functions.
    """
    functions: list[Definition] = [
        definition
        for definition in find_definitions(library, target)
        if isinstance(definition, Function | Unparsed)
    ]
    if not functions:
        raise _NoFunctionError(library, target)
    return functions


def _bindings_at(library: Library, target: Target, part: Part) -> list[Definition]:
    """The bindings that a target of `assign` or `define` names.

    Raises `DriftError` if a glob selects nothing. For any other target, only the module must exist
    here: `BindingSubject.apply` checks whether the name does.
    """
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
