"""Holds alarms against the truth, and prints how many were right."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from accuracy.alarms import Alarm
from accuracy.audits import STALE
from accuracy.labels import Labelled
from accuracy.probe.observations import Span
from accuracy.truth import Answer, Failure, Side, Truth


class Ruling(StrEnum):
    TRUE = "true by running"
    LABELLED_TRUE = "true by label"
    FALSE = "false by running"
    LABELLED_FALSE = "false by label"
    UNLABELLED = "needs a label"

    @property
    def is_true(self) -> bool:
        return self in (Ruling.TRUE, Ruling.LABELLED_TRUE)


@dataclass(frozen=True)
class Ruled:
    case: str
    site: Span  # The alarm's statement, where the truth knows that.
    alarm: Alarm
    ruling: Ruling


@dataclass(frozen=True)
class Sought:
    """A break, and whether an alarm was raised there."""

    case: str
    failure: Failure
    found: bool


@dataclass(frozen=True)
class Share:
    part: int
    whole: int

    @classmethod
    def of(cls, pairs: list[tuple[object, bool]]) -> Self:
        """Of the distinct keys, those that are true at least once."""
        groups: dict[object, bool] = defaultdict(bool)
        for key, is_true in pairs:
            groups[key] |= is_true
        return cls(sum(groups.values()), len(groups))

    def __str__(self) -> str:
        if not self.whole:
            return "0 of 0"
        return f"{self.part} of {self.whole}, {self.part / self.whole:.1%}"


@dataclass(frozen=True)
class Shares:
    sites: Share
    causes: Share

    def reaches(self, target: float) -> bool:
        return all(each.part >= target * each.whole for each in (self.sites, self.causes))

    def __str__(self) -> str:
        return f"by site {self.sites}; by cause {self.causes}"


@dataclass(frozen=True)
class Score:
    """One tool's results on a case. Scores add up."""

    ruled: tuple[Ruled, ...] = ()
    stale: int = 0  # A stale copy fails no audit, so it is no alarm.
    sought: tuple[Sought, ...] = ()

    @classmethod
    def of(cls, case: str, truth: Truth, rows: list[Alarm], labels: dict[Labelled, bool]) -> Self:
        alarms = [each for each in rows if each.verdict != STALE]
        newer = [each for each in alarms if each.side is Side.NEWER]
        return cls(
            ruled=tuple(_rule(case, truth, each, labels) for each in alarms),
            stale=len(rows) - len(alarms),
            sought=tuple(
                Sought(case, failure, any(_is_at(each, failure) for each in newer))
                for failure in truth.breaks
            ),
        )

    def __add__(self, other: "Score") -> "Score":
        return Score(self.ruled + other.ruled, self.stale + other.stale, self.sought + other.sought)

    def precision(self, side: Side) -> Shares:
        ruled = [each for each in self.ruled if each.alarm.side is side]
        return Shares(
            sites=Share.of([((e.case, e.site), e.ruling.is_true) for e in ruled]),
            causes=Share.of([((e.case, e.alarm.cause), e.ruling.is_true) for e in ruled]),
        )

    def recall(self, kind: str = "") -> Shares:
        sought = [each for each in self.sought if kind in ("", each.failure.kind)]
        return Shares(
            sites=Share.of([((e.case, e.failure.span), e.found) for e in sought]),
            causes=Share.of([((e.case, e.failure.cause), e.found) for e in sought]),
        )

    def print_faults(self) -> None:
        for each in self.ruled:
            if not each.ruling.is_true:
                alarm = each.alarm
                site = f"{each.case} {alarm.side} {alarm.path}:{alarm.line}"
                reason = (alarm.reason or alarm.cause)[:240]
                print(f"{each.ruling}: {site} {alarm.verdict} {reason}", flush=True)
        for each in self.sought:
            if not each.found:
                failure = each.failure
                site = f"{each.case} {failure.path}:{failure.first}"
                print(f"missed: {site} {failure.kind} {failure.name}: {failure.cause}", flush=True)

    def print_figures(self, title: str, sides: list[Side]) -> None:
        print(f"\n{title}")
        for side in sides:
            print(f"  Alarms that are true, {side}: {self.precision(side)}")
            print(f"    {_counted([each for each in self.ruled if each.alarm.side is side])}")
        print(f"  Breaks that are found: {self.recall()}")
        for kind in sorted({each.failure.kind for each in self.sought}):
            print(f"    {kind}: {self.recall(kind)}")
        if self.stale:
            print(f"  Stale copies, counted apart: {self.stale}")


def _rule(case: str, truth: Truth, alarm: Alarm, labels: dict[Labelled, bool]) -> Ruled:
    failures = truth.others[alarm.side]
    if alarm.side is Side.NEWER:
        failures = truth.breaks + failures
    for failure in failures:
        if _is_at(alarm, failure):
            return Ruled(case, failure.span, alarm, Ruling.TRUE)
    fine = [each for each in truth.fine[alarm.side] if _answers(each, alarm)]
    is_undecided = any(_answers(each, alarm) for each in truth.undecided[alarm.side])
    if fine and not is_undecided:
        return Ruled(case, fine[0].span, alarm, Ruling.FALSE)
    key = Labelled(case, alarm.side, alarm.path, alarm.line, alarm.verdict)
    ruling = Ruling.UNLABELLED
    if key in labels:
        ruling = Ruling.LABELLED_TRUE if labels[key] else Ruling.LABELLED_FALSE
    return Ruled(case, Span(alarm.path, alarm.line, alarm.line), alarm, ruling)


def _is_within(alarm: Alarm, span: Span) -> bool:
    return alarm.path == span.path and span.first <= alarm.line <= span.last


def _is_at(alarm: Alarm, failure: Failure) -> bool:
    return _is_within(alarm, failure.span) or f"{alarm.path}:{alarm.line}" in failure.callers


def _answers(answer: Answer, alarm: Alarm) -> bool:
    """Whether running asked what this alarm is about: the same question, of the same name."""
    is_same = answer.question is alarm.question and answer.name == alarm.name
    return is_same and _is_within(alarm, answer.span)


def _counted(ruled: list[Ruled]) -> str:
    counts = Counter(each.ruling for each in ruled)
    return "rows: " + ", ".join(f"{ruling} {counts[ruling]}" for ruling in Ruling)
