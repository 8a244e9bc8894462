"""What a project's patches do to a library, which its other patches and its uses then meet."""

import re
from collections.abc import Iterator

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import Lookup, What
from rewriter.audit.reading.conditions import AllOf, AnyOf, Condition, Exists, IsSet, leaves
from rewriter.audit.reading.paths import Path
from rewriter.audit.sites.site import Borrowed, Form, Patch
from rewriter.model import Target

_NEARBY_LINES = 10


class OwnWrites:
    """A project's patches by their targets in the judged release. Get it by `context.shared`."""

    def __init__(self, context: Context) -> None:
        self._lookup = context.now
        self._patched_paths = {patch.path for patch in context.sites.patches}
        self._patched_names: set[Target] = set()
        self._creating: dict[Target, list[Patch]] = {}
        self._present: dict[tuple[str, int, Path], list[Patch]] = {}  # By file, line and holder.
        for patch in context.sites.patches:
            found = context.now.find(patch.path)
            if found.is_there:
                self._patched_names.add(found.name)
                key = (patch.place.file, patch.place.line, patch.path[:-1])
                self._present.setdefault(key, []).append(patch)
            elif patch.is_temporary:
                continue  # What a test's mock creates is gone again after the test.
            elif found.depth == len(patch.path) and found.name.module and _may_create(patch):
                self._creating.setdefault(found.name, []).append(patch)

    def creating(self, name: Target) -> list[Patch]:
        """The patches that set a name which the release lacks or may lack, without needing it."""
        return self._creating.get(name, [])

    def of_missing_names(self) -> Iterator[Patch]:
        """Those of `creating`, for all names that the release surely lacks."""
        for patches in self._creating.values():
            if self._lookup.find(patches[0].path).what is What.GONE:
                yield from patches

    def saves_an_original(self, patch: Patch) -> bool:
        """Whether it stores something that the project patches, as in `lib.saved_f = lib.f`."""
        return any(
            path in self._patched_paths or self._lookup.find(path).name in self._patched_names
            for path in borrowed_paths(patch)
        )

    def nearby(self, patch: Patch) -> Iterator[Patch]:
        """The patches within a few lines of one, of names that exist in its class or module."""
        line = patch.place.line
        for other_line in range(line - _NEARBY_LINES, line + _NEARBY_LINES + 1):
            yield from self._present.get((patch.place.file, other_line, patch.path[:-1]), [])


def borrowed_paths(patch: Patch) -> list[Path]:
    """What a patch may install that is another package's, or the patched one's."""
    replacements = (alternative.replacement for alternative in patch.alternatives)
    return [each.path for each in replacements if isinstance(each, Borrowed)]


def needs_its_target(patch: Patch) -> bool:
    """Whether a patch raises, or does not run, unless its target exists already."""
    if tests_for_absence(patch):
        return False
    return patch.is_read or _requires(patch.guard, patch.path)


def tests_for_absence(patch: Patch) -> bool:
    """Whether the project asks if the target exists, and may set it all the same."""
    conditions = [patch.guard, *(alternative.when for alternative in patch.alternatives)]
    is_asked = any(_asks_for(leaf, patch.path) for each in conditions for leaf in leaves(each))
    return is_asked and not _requires(patch.guard, patch.path)


def fills_a_placeholder(patch: Patch, baseline: Lookup) -> bool:
    """Whether a patch tests for an empty value, which the baseline has, and not for a missing name.

    A library may have `kernel = None` for an optional package, which a project then supplies.
    """
    facts = set(leaves(patch.guard))
    if Exists(patch.path) in facts or IsSet(patch.path) not in facts:
        return False
    found = baseline.find(patch.path)
    if found.what is not What.VALUE or found.missing_package:
        return False
    definitions = baseline.surface.scopes.definitions(found.home) if found.home else []
    # Without any, only a function sets it, by `global`.
    return not definitions or any(re.search(r"\bNone\b", each.text) for each in definitions)


def _may_create(patch: Patch) -> bool:
    return patch.form in (Form.SET, Form.MODULE) and not needs_its_target(patch)


def _requires(condition: Condition, path: Path) -> bool:
    match condition:
        case AllOf(parts):
            return any(_requires(part, path) for part in parts)
        case AnyOf(parts):  # As for a function with several callers.
            return all(_requires(part, path) for part in parts)
    return _asks_for(condition, path)


def _asks_for(condition: Condition, path: Path) -> bool:
    return isinstance(condition, Exists | IsSet) and condition.path == path
