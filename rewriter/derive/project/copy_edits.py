"""A project's copy or string patch as edits, against the release that it was made from."""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.guards import Truth
from rewriter.audit.shelf import Shelf
from rewriter.audit.sites.site import EditedSource
from rewriter.derive import provenance
from rewriter.derive.audited_patch import AuditedPatch
from rewriter.derive.conversion import Conversion, convert
from rewriter.derive.deviation import DeviationKind
from rewriter.derive.later_release import note_on_later_release
from rewriter.derive.module_text import requirement
from rewriter.derive.pair import Copy, Original, ProjectCall, RefusalError
from rewriter.derive.project.derived_transform import DerivedTransform, Form
from rewriter.derive.project.library_function import LibraryFunction
from rewriter.derive.project.own_code import OwnCode
from rewriter.derive.project.patch_function import PatchFunction
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.derive.provenance import Provenance
from rewriter.locate import Function, functions_in
from rewriter.releases.limits import UnavailableError


class CopyEdits:
    """Its methods raise what `convert` does."""

    def __init__(self, context: Context, code: OwnCode) -> None:
        self._context = context
        self._code = code
        self._shelves = functools.cache(self._shelves_of)

    def of_function(
        self, function: PatchFunction, original: LibraryFunction, calls: tuple[ProjectCall, ...]
    ) -> tuple[DerivedTransform, set[DeviationKind]]:
        """The edits, and the kinds of the ways in which they differ from the copy."""
        in_file = functions_in(function.spot.module.source)
        definition = next(each for each in in_file if each.def_line == function.node.lineno)
        copy = replace(Copy.of(definition, self._code.files), calls=calls)
        found = self._trace(original, lambda _: copy)
        assert found is not None  # The release at hand has the function.
        conversion = convert(copy, found.oldest)

        deviations = list(conversion.deviations)
        has_same_descriptors = function.descriptors == original.descriptors
        if has_same_descriptors and not original.other_decorators:  # As by `property(copy)`.
            deviations = [d for d in deviations if d.kind is not DeviationKind.LACKS_DECORATOR]
        derived = self._derived(conversion, found).deviating(*map(str, deviations))
        if function.descriptors and not has_same_descriptors:
            derived = derived.deviating("the patch makes it another kind of method, and this not")
        for name in conversion.variables:
            if not function.is_steady(self._code.stores(function.spot, name)):
                derived = derived.deviating(f"it does not see a later value of `{name}`")
        return derived, {deviation.kind for deviation in deviations}

    def of_string_patch(
        self, statement: PatchStatement, original: LibraryFunction
    ) -> DerivedTransform:
        context, patch = self._context, statement.patch
        alternatives = context.guards.alternatives(patch)
        results = [each.replacement for each in alternatives]
        edited = [each for each in results if isinstance(each, EditedSource)]
        own = [each for each in edited if context.now.find(each.path).home == original.target]
        if not own:
            raise RefusalError("it edits the source of another function than it replaces")
        audited = AuditedPatch(context.project, patch, list(own), named_original=None)
        found = self._trace(original, audited.copy_for)
        if found is None:
            raise RefusalError(str(audited.why_no_copy(context.now.shelf)))
        copy = replace(found.copy, own_files=self._code.files)
        conversion = convert(copy, found.oldest)

        derived = self._derived(conversion, found).deviating(*map(str, conversion.deviations))
        for name in copy.placeholders:
            derived = derived.deviating(f"it reads `{name}`, where the patch formats a value in")
        possible = [
            each.replacement
            for each in alternatives
            if context.guards.decide(each.when).truth is not Truth.NO
        ]
        for result in possible:
            other = None
            if isinstance(result, EditedSource):
                other = replace(audited, installed=[result]).copy_for(found.oldest.function)
            is_a_choice = other.text != copy.text if other else result not in edited
            if is_a_choice:
                return derived.deviating("the patch may make other edits, and this makes the most")
        return derived

    def _derived(self, conversion: Conversion, found: Provenance) -> DerivedTransform:
        original = found.oldest
        notes = list(conversion.notes)
        if note := note_on_later_release(conversion.transform, found, self._context.now.shelf):
            notes += [f"the original is {original}", note]
        return DerivedTransform(
            Form.EDITS,
            original.target,
            conversion.calls,
            requires=requirement(original),
            variables=conversion.variables,
            notes=tuple(notes),
        )

    def _trace(
        self, original: LibraryFunction, copy_for: Callable[[Function], Copy | None]
    ) -> Provenance | None:
        def originals() -> Iterator[list[Original]]:
            for shelf in self._shelves(original.target.package):
                try:
                    yield provenance.originals(shelf, original.target)
                except UnavailableError as error:
                    self._context.releases.remark(f"skipped {shelf.releases[0]}: {error}")

        return provenance.trace(originals(), copy_for)

    def _shelves_of(self, package: str) -> list[Shelf]:
        """The release at hand, and then the baseline and `--history`, the newest first."""
        releases = self._context.releases
        at_hand = releases.shelf.release(package)
        history = releases.history(at_hand.name) if at_hand else []
        by_version = {str(release.version): releases.shelf_with(release) for release in history}
        baseline = releases.baseline(package)
        if baseline is not None and baseline != at_hand:
            by_version[baseline.version] = releases.baseline_shelf
        versions = list(by_version)
        with suppress(InvalidVersion):  # An installed baseline may have any version.
            versions = sorted(versions, key=Version, reverse=True)
        return [releases.shelf, *(by_version[version] for version in versions)]
