"""The writes and uses that are no sites, as only the rest of the project shows."""

from collections.abc import Iterable

from rewriter.audit.reading import paths
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.file_record import Write
from rewriter.audit.sites.site import (
    Borrowed,
    Form,
    OwnFunction,
    Patch,
    Replacement,
    Use,
)


def real_writes(writes: list[Write]) -> list[Write]:
    """Without those that repeat another, and those that undo one."""
    for without in (_without_repeats, _without_implied, _without_undoing):
        writes = without(writes)
    return writes


def _without_repeats(writes: list[Write]) -> list[Write]:
    """A helper is gone through by itself, and again from each caller that hands it something.

    Then it counts only as its callers use it, with their arguments and under their guards.
    """
    clear = {write.statement for write in writes if not paths.is_vague(write.patch.path)}
    # By the statement, the path and the helper: what the followed calls have installed.
    followed: dict[tuple[Place, Path, Place], set[Replacement]] = {}
    for write in writes:
        for unit in set(write.units) - {write.units[0]}:
            key = (write.statement, write.patch.path, unit)
            followed.setdefault(key, set()).update(_replacements(write.patch))
    kept = []
    for write in writes:
        patch = write.patch
        is_known_better = paths.is_vague(patch.path) and write.statement in clear
        from_callers = followed.get((write.statement, patch.path, write.units[0]))
        # It may also have a function of its own, for calls that hand it none and are not followed.
        functions = _functions(_replacements(patch))
        is_covered = from_callers is not None and functions <= _functions(from_callers)
        if not is_known_better and not is_covered:
            kept.append(write)
    return kept


def _functions(replacements: Iterable[Replacement]) -> set[Place]:
    return {each.place for each in replacements if isinstance(each, OwnFunction)}


def _without_implied(writes: list[Write]) -> list[Write]:
    """Where a statement installs what `exec` has made, that statement is the site."""
    installed = {
        alternative.replacement
        for write in writes
        if not write.is_implied
        for alternative in write.patch.alternatives
    }
    return [
        write
        for write in writes
        if not write.is_implied
        or installed.isdisjoint(each.replacement for each in write.patch.alternatives)
    ]


def _without_undoing(writes: list[Write]) -> list[Write]:
    made = _Made(writes)
    return [write for write in writes if not made.is_undone_by(write)]


class _Made:
    """The changes that a project makes, against which a write may turn out to be an undoing."""

    def __init__(self, writes: list[Write]) -> None:
        # After `Runner.saved = Runner.step`, the pair is (Runner.saved, Runner.step).
        self._copies: set[tuple[Path, Path]] = set()
        self._values: dict[Path, set[Replacement]] = {}  # All that is put at each path.
        self._replaced: set[tuple[str, Path]] = set()  # By something new, with the file.
        for write in writes:
            patch, borrowed = write.patch, _borrowed(write.patch)
            self._copies.update((patch.path, original) for original in borrowed)
            if patch.form is not Form.DELETE:
                self._values.setdefault(patch.path, set()).update(_replacements(patch))
            if patch.form is not Form.DELETE and not (borrowed or write.is_of_kept_value):
                self._replaced.add((patch.place.file, patch.path))

    def is_undone_by(self, write: Write) -> bool:
        patch, file = write.patch, write.patch.place.file
        if patch.form is Form.DELETE:
            return patch.path in self._values
        borrowed = _borrowed(patch)
        gets_another_value = self._values[patch.path] != set(_replacements(patch))
        if gets_another_value and any((copy, patch.path) in self._copies for copy in borrowed):
            return True
        # One original may be put back under each of the names that the file has replaced.
        is_an_original = any(
            (file, original) in self._replaced and original[0] == patch.path[0]
            for original in borrowed
        )
        return (file, patch.path) in self._replaced and (is_an_original or write.is_of_kept_value)


def _replacements(patch: Patch) -> list[Replacement]:
    return [alternative.replacement for alternative in patch.alternatives]


def _borrowed(patch: Patch) -> list[Path]:
    return [each.path for each in _replacements(patch) if isinstance(each, Borrowed)]


def reads_own_data(use: Use, data_set: set[Path]) -> bool:
    """Whether it goes through an instance's attribute that the project itself sets."""
    return any(use.path[:length] in data_set for length in range(2, len(use.path) + 1))
