"""From the probe's reports on two releases to the truth of a case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from accuracy.cases import Case
from accuracy.probe.observations import Fit, Observation, Outcome, Raised, Report, Span
from accuracy.truth import Answer, Failure, Question, Side, Truth


class State(Enum):
    FINE = auto()
    BREAK = auto()
    FAILS = auto()  # It fails, but the upgrade did not break this very statement.
    UNDECIDED = auto()


@dataclass(frozen=True)
class Finding:
    observation: Observation
    question: Question
    state: State
    cause: str = ""

    @property
    def failure(self) -> Failure:
        seen = self.observation
        kind = seen.kind
        if self.question is Question.INSTALLS:
            kind = "blocked"
        elif self.question is Question.REACHED:
            kind = "unreached"
        elif kind == "patch" and self.question is Question.BINDS:
            kind = "replacement"
        return _failure(seen.span, kind, seen.name, seen.error, self.cause, seen.callers)


def compare(case: Case, pins: dict[Side, list[str]], old: Report, new: Report) -> Truth:
    before = {each.key: each for each in old.observations}
    after = {each.key: each for each in new.observations}
    findings: dict[Side, list[Finding]] = {Side.BASELINE: [], Side.NEWER: []}
    for key in sorted(before.keys() | after.keys()):
        pair = [each for each in (before.get(key), after.get(key)) if each]
        if not any(each.of_library for each in pair):
            continue
        if key in before:
            findings[Side.BASELINE] += _judge(before[key], None, is_baseline=True)
        if key in after:
            findings[Side.NEWER] += _judge(after[key], before.get(key), is_baseline=False)
    for index, finding in enumerate(findings[Side.NEWER]):
        span = finding.observation.span
        if f"{span.path}:{span.first}" in case.undecided:
            findings[Side.NEWER][index] = replace(finding, state=State.UNDECIDED)
    findings[Side.NEWER] += list(_installations(findings[Side.NEWER], old, new))
    for each in old.observations:
        if each.kind == "patch" and each.ran:
            findings[Side.BASELINE].append(Finding(each, Question.INSTALLS, State.FINE))

    breaks = {each.failure for each in findings[Side.NEWER] if each.state is State.BREAK}
    others = {s: {f.failure for f in findings[s] if f.state is State.FAILS} for s in Side}
    for each in _newly_raised(old, new, findings[Side.NEWER]):
        if f"{each.span.path}:{each.span.first}" not in case.undecided:
            breaks.add(_failure(each.span, "raises", "", each.error, each.cause, each.callers[:2]))
    broken = {each.span for each in breaks}
    others[Side.NEWER] = {each for each in others[Side.NEWER] if each.span not in broken}
    reports = {Side.BASELINE: old, Side.NEWER: new}
    return Truth(
        pins=pins,
        called=old.called,
        changed={side: _changed(reports[side]) for side in Side},
        raised={side: _raised(reports[side]) for side in Side},
        breaks=sorted(breaks),
        others={side: sorted(others[side]) for side in Side},
        fine={side: _answers(findings[side], State.FINE) for side in Side},
        undecided={side: _answers(findings[side], State.UNDECIDED) for side in Side},
    )


def _judge(seen: Observation, before: Observation | None, is_baseline: bool) -> Iterator[Finding]:
    """The findings about one observation. `before` is the same site on the baseline."""
    is_definition = seen.kind in ("override", "patch")
    if is_definition and seen.outcome is Outcome.WORKS:
        yield Finding(seen, Question.EXISTS, State.FINE)
        state, cause = _fit(seen.fit, before.fit if before else None, seen.project_mentions)
        yield Finding(seen, Question.BINDS, _guarded(state, seen), cause)
        state = _guarded(_reach(seen, before), seen)
        yield Finding(seen, Question.REACHED, state, f"{seen.name} is called no more")
        return
    question = Question.BINDS if seen.kind in ("call", "abstract") else Question.EXISTS
    worked = before is not None and before.outcome is Outcome.WORKS
    if seen.outcome is Outcome.WORKS:
        # A keyword that only `**kwargs` takes may be refused further in.
        state = State.UNDECIDED if seen.is_partial else State.FINE
    elif seen.outcome is Outcome.FOLLOWS:
        state = State.UNDECIDED if is_baseline else State.FAILS
    elif seen.outcome is Outcome.UNSURE:
        state = State.UNDECIDED
    elif seen.kind == "override":
        question = Question.REACHED
        was_called = worked and before.library_mentions
        is_called = seen.library_mentions or seen.project_mentions
        state = State.BREAK if was_called and not is_called else State.UNDECIDED
    elif seen.kind == "patch" and worked and before.checked and not seen.closed_by:
        state = State.UNDECIDED  # It runs on the newer release only, so it may be a back-fill.
    elif worked and before.of_library:
        state = State.BREAK
    elif seen.kind in ("import", "call") or (seen.kind == "attribute" and not seen.on_instance):
        state = State.FAILS
    else:
        state = State.UNDECIDED  # A new name, or one that a mixin expects of its subclasses.
    yield Finding(seen, question, _guarded(state, seen), seen.cause)


def _guarded(state: State, seen: Observation) -> State:
    """What is left of a failure after the guards around it."""
    if state is State.FINE:
        return state
    if seen.checked:
        return State.FINE
    if seen.caught and seen.outcome is Outcome.FAILS:
        return State.FINE
    # Another test may be a mere setting, which is no guard even if the upgrade changes its default.
    if seen.closed_by or seen.doubtful:
        return State.UNDECIDED
    return state


def _fit(now: Fit | None, before: Fit | None, project_calls_it: bool) -> tuple[State, str]:
    """Whether the library's calls suit an override or a replacement, and if not, the cause."""
    if now is None:
        return State.UNDECIDED, ""
    if before is not None:
        refusals = sorted(set(now.surely_rejected) - set(before.rejected))
        took_all = before.calls > 0 and not before.rejected
        if took_all and now.parameters != before.parameters and not project_calls_it:
            # Whichever of the calls get here, none binds.
            refusals = refusals or now.always_rejected
        for old, new in zip(before.parameters, now.parameters, strict=False):
            is_renamed = old not in now.parameters and new not in before.parameters
            is_lost = old in now.read and new not in now.taken
            if is_renamed and is_lost and new in now.passed and old not in now.passed:
                return State.BREAK, f"the parameter {old} became {new}"
        if refusals:
            return State.BREAK, f"calls of {now.original.rpartition('.')[2]}: {refusals[0]}"
        if (set(before.parameters) - set(now.parameters)) & set(now.taken):
            return State.UNDECIDED, ""
    if now.rejected:
        return State.UNDECIDED, ""
    is_unchanged = before is not None and now.parameters == before.parameters
    takes_the_calls = now.sure_calls and set(now.passed) <= set(now.taken)
    if now.takes_all or takes_the_calls or is_unchanged:
        return State.FINE, ""
    return State.UNDECIDED, ""


def _reach(seen: Observation, before: Observation | None) -> State:
    if seen.fit and seen.fit.sure_calls:
        return State.FINE
    was_called = before is not None and before.fit is not None and before.fit.sure_calls > 0
    if was_called and not seen.library_mentions and not seen.project_mentions:
        return State.BREAK
    return State.UNDECIDED


def _installations(findings: list[Finding], old: Report, new: Report) -> Iterator[Finding]:
    """Whether each patch can be installed on the newer release.

    A break at the top of its own file, or before it in its function, makes it a break too. One in
    a file that it imports makes an alarm true, but the break to find is in that other file.
    """
    raising = [
        each
        for each in findings
        if each.state is State.BREAK and each.observation.kind in ("import", "attribute", "call")
    ]
    at_top = {
        each.observation.span.path: each.cause
        for each in reversed(raising)
        if not each.observation.function
    }
    failed_before = {each.span for each in old.raised}
    failing = set(at_top) | {
        each.span.path for each in new.raised if each.span not in failed_before
    }
    for seen in new.observations:
        if seen.kind != "patch":
            continue
        earlier = [
            each.cause
            for each in raising
            if each.observation.span.path == seen.span.path
            and each.observation.function in ("", seen.function)
            and (
                each.observation.span.first < seen.span.first
                or each.observation.function != seen.function
            )
            and not each.observation.conditional
        ]
        loaded = _loaded_with(seen.span.path, new.imports)
        state, cause = State.UNDECIDED, ""
        if earlier and seen.outcome is Outcome.WORKS and not (seen.closed_by or seen.doubtful):
            state, cause = State.BREAK, earlier[0]
        elif blocking := earlier or [at_top[path] for path in sorted(loaded) if path in at_top]:
            state, cause = (State.UNDECIDED if seen.closed_by else State.FAILS), blocking[0]
        elif seen.ran and not loaded & failing:
            state = State.FINE
        yield Finding(seen, Question.INSTALLS, state, cause)


def _loaded_with(path: str, imports: dict[str, list[str]]) -> set[str]:
    """The project's files that importing one of them loads, its packages included."""
    loaded, pending = set(), [path]
    while pending:
        each = pending.pop()
        if each not in loaded:
            loaded.add(each)
            pending += imports.get(each, [])
            package = each.removesuffix("/__init__.py").rpartition("/")[0]
            if package:
                pending.append(f"{package}/__init__.py")
    return loaded


def _newly_raised(old: Report, new: Report, findings: list[Finding]) -> list[Raised]:
    """What the library raised on the newer release only, at statements not yet accounted for."""
    known = {each.span for each in old.raised}
    known |= {
        each.observation.span for each in findings if each.state in (State.BREAK, State.FAILS)
    }
    known |= {each.span for each in new.observations if each.doubtful}
    return [each for each in new.raised if each.direct and each.span not in known]


def _failure(
    span: Span, kind: str, name: str, error: str, cause: str, callers: list[Span]
) -> Failure:
    places = tuple(f"{each.path}:{each.first}" for each in callers)
    return Failure(span.path, span.first, span.last, kind, name, error, cause, places)


def _answers(findings: list[Finding], state: State) -> set[Answer]:
    answers = set()
    for each in findings:
        if each.state is state:
            for span in (each.observation.span, *each.observation.callers[:1]):
                answers.add(Answer(span, each.question, each.observation.name))
    return answers


def _changed(report: Report) -> list[str]:
    ran = [each for each in report.observations if each.ran]
    return sorted({f"{each.span.path}:{each.span.first} {each.name}" for each in ran})


def _raised(report: Report) -> list[str]:
    """A `NameError` is left out: it comes from going on after a failed import."""
    raised = [each for each in report.raised if each.error != "NameError"]
    return sorted({f"{each.span.path}:{each.span.first} {each.error}" for each in raised})
