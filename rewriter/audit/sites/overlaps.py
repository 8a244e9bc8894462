"""The writes and uses that are no sites, as only the rest of the project shows."""

from rewriter.audit.reading import paths
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.file_record import Write
from rewriter.audit.sites.site import (
    Attribute,
    Borrowed,
    Call,
    Form,
    Import,
    Opaque,
    Patch,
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
    followed_into: set[tuple[Place, Path, Place]] = set()
    for write in writes:
        callees = (unit for unit in write.units if unit != write.units[0])
        followed_into.update((write.statement, write.patch.path, unit) for unit in callees)
    kept = []
    for write in writes:
        is_known_better = paths.is_vague(write.patch.path) and write.statement in clear
        has_caller = (write.statement, write.patch.path, write.units[0]) in followed_into
        if not is_known_better and not has_caller:
            kept.append(write)
    return kept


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
    # After `Runner.saved = Runner.step`, the pair is (Runner.saved, Runner.step).
    copies: set[tuple[Path, Path]] = set()
    patched_in_file: set[tuple[str, Path]] = set()
    for write in writes:
        patch = write.patch
        copies.update((patch.path, original) for original in _borrowed(patch))
        if patch.form is not Form.DELETE and not write.is_of_kept_value:
            patched_in_file.add((patch.place.file, patch.path))
    patched = {path for _, path in patched_in_file}
    kept = []
    for write in writes:
        patch = write.patch
        puts_copy_back = any((copy, patch.path) in copies for copy in _borrowed(patch))
        takes_patch_away = patch.form is Form.DELETE and patch.path in patched
        puts_kept_value_back = (
            write.is_of_kept_value and (patch.place.file, patch.path) in patched_in_file
        )
        if not (puts_copy_back or takes_patch_away or puts_kept_value_back):
            kept.append(write)
    return kept


def _borrowed(patch: Patch) -> list[Path]:
    replacements = (alternative.replacement for alternative in patch.alternatives)
    return [each.path for each in replacements if isinstance(each, Borrowed)]


class OwnSupply:
    """The names that the project itself puts into other packages, so that its uses find them."""

    def __init__(self, patches: list[Patch], data_set: set[Path]) -> None:
        self._data_set = data_set
        self._patches: dict[Path, list[Patch]] = {}
        for patch in patches:
            if patch.form in (Form.SET, Form.MODULE) and not patch.is_read:
                self._patches.setdefault(patch.path, []).append(patch)

    def serves(self, use: Use) -> bool:
        if not isinstance(use, Import | Attribute | Call):
            return False
        for length in range(1, len(use.path) + 1):
            start = use.path[:length]
            if start in self._data_set:
                return True
            if any(_may_come_first(patch, use) for patch in self._patches.get(start, ())):
                return True
        return False


def _may_come_first(patch: Patch, use: Use) -> bool:
    """Whether a patch may have been made by the time that a use runs."""
    if not use.reach.is_whole_module:
        return True
    if patch.place.file == use.place.file:
        return patch.place.line < use.place.line
    # In another file. A name that is supplied has a test for it, or a value that was there before.
    is_stand_in = any(
        isinstance(each.replacement, Borrowed | Opaque) for each in patch.alternatives
    )
    return is_stand_in or patch.guard is not ALWAYS or patch.form is Form.MODULE
