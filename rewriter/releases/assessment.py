"""How one transform fares on one release.

This is plain data that holds on to no source, so that hundreds of releases fit in memory.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from rewriter.locate import ReleaseId, guard
from rewriter.model import Outcome, gravest
from rewriter.releases.changed_lines import ChangedLines


@dataclass(frozen=True)
class Effect:
    """What a transform does to one definition, or why it does nothing."""

    target: str
    outcome: Outcome
    reason: str = ""
    notes: tuple[str, ...] = ()
    lines: ChangedLines | None = None  # None if the definition has no lines in the diff.
    by_glob: bool = False  # Whether a glob has selected the definition.
    objections: tuple[guard.Objection, ...] = ()  # The requirements that are not met.
    left_alone: int = 0  # The number of matches that were not edited.
    cause: str | None = None  # In a few words, why the review failed or an edit broke down.
    failed_edits: tuple[int, ...] = ()  # The index of each edit of the part that does not fit.
    has_newer_syntax: bool = False  # It is `unavailable`, as a file is written for a later Python.
    doubts: tuple[str, ...] = ()  # Those of the notes that say what is not certain.


@dataclass(frozen=True)
class Assessment:
    """The effects of one transform on one release."""

    transform: str
    release: ReleaseId | None  # None for a library that belongs to no distribution.
    versions: dict[str, str]  # The version of each distribution that the effects depend on.
    effects: tuple[Effect, ...]
    diff: str = ""
    # Each targeted distribution whose `Requires-Python` excludes this Python, with the reason to
    # give. The effects come from the source alone, so that a golden file holds on every Python.
    unmet_python: dict[str, str] = field(default_factory=dict)

    def heeding_requires_python(self, distributions: Collection[str]) -> Self:
        """This assessment, as `unavailable` if one of these distributions excludes this Python."""
        reasons = [reason for name, reason in self.unmet_python.items() if name in distributions]
        if not reasons:
            return self
        effect = Effect(self.deciding[0].target, Outcome.UNAVAILABLE, "\n".join(reasons))
        return replace(self, effects=(effect,), diff="")

    @property
    def outcome(self) -> Outcome:
        return gravest(effect.outcome for effect in self.effects)

    @property
    def deciding(self) -> list[Effect]:
        """The effects that have the gravest outcome, and so decide the transform's."""
        outcome = self.outcome
        return [effect for effect in self.effects if effect.outcome == outcome]

    @property
    def reason(self) -> str:
        """The distinct reasons of the deciding effects, each on a new line."""
        reasons = [effect.reason for effect in self.deciding if effect.reason]
        return "\n".join(dict.fromkeys(reasons))

    @property
    def doubts(self) -> list[str]:
        """The distinct notes that say where a dry run may not be the whole truth."""
        doubts = [doubt for effect in self.effects for doubt in effect.doubts]
        return list(dict.fromkeys(doubts))

    @property
    def passed_over(self) -> list[str]:
        """For each function that a glob selects but whose outcome is `not-needed`, the reason.

        A glob that edits only a few of its functions is used as a search, and its many misses would
        be noise. Then only the functions count in which a match was left alone.
        """
        selected = [effect for effect in self.effects if effect.by_glob]
        changed = [effect for effect in selected if effect.lines is not None]
        not_needed = [effect for effect in selected if effect.outcome == Outcome.NOT_NEEDED]
        is_used_as_search = len(not_needed) >= len(changed)
        if is_used_as_search:
            return [effect.reason for effect in not_needed if effect.left_alone]
        return [effect.reason for effect in not_needed]
