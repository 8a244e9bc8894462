"""A function has changed that the project has copied: upstream's change is merged into the copy."""

import functools
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.function_body import body_of
from rewriter.audit.checks.lookup import Lookup
from rewriter.audit.checks.stale_copy import possible_copy
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import Override, OwnFunction, Patch
from rewriter.changes.parameter_changes import uses_of
from rewriter.derive import provenance
from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.pair import Copy, Original
from rewriter.derive.single_import import SingleImport
from rewriter.locate import Function, functions_in
from rewriter.locate.syntax import FunctionNode, indentation
from rewriter.model import Target
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release
from rewriter.upgrade.mend_table import Turn, mend
from rewriter.upgrade.merge.copy_merge import CopyMerge
from rewriter.upgrade.merge.renamed_variables import with_old_parameters
from rewriter.upgrade.merge.trio import Trio
from rewriter.upgrade.outcomes import Conflict, Left, Mended, Outcome
from rewriter.upgrade.own_callers import own_calls
from rewriter.upgrade.own_replacement import OwnReplacement, installed_by
from rewriter.upgrade.site_index import SiteIndex
from rewriter.upgrade.user_file import TextEdit, UserFile, UserFiles
from rewriter.wording import counted

# A copy whose `def` line is out of date, or whose file does not import, is reported as that.
_VERDICTS = (Verdict.STALE_COPY, Verdict.SIGNATURE, Verdict.BLOCKED)


@dataclass(frozen=True)
class _Lineage:
    """The version of a function that was copied, and that of the judged release."""

    base: Original
    upstream: Original

    @property
    def is_current(self) -> bool:
        return self.base.library is self.upstream.library


@mend(Turn.COPIES)
def merge_upstreams_change(row: Row, files: UserFiles) -> Outcome | None:
    site = row.judgement.site
    if row.verdict not in _VERDICTS or not isinstance(site, Patch | Override):
        return None
    copies = row.context.shared(_Copies)
    function = possible_copy(site, row.context)
    copy = copies.copy(function) if function else None
    lineage = copies.lineage(site, copy) if copy else None
    if function is None or copy is None or copy.function is None or lineage is None:
        return None
    if lineage.is_current:
        if row.verdict is not Verdict.STALE_COPY:
            return None
        return Left(f"the copy is likest to {lineage.upstream} itself, so nothing was merged")

    merge = copies.merge(copy, lineage)
    file = files[function.place.file]
    change = f"upstream's change since {lineage.base.release}"
    if merge.clashes:
        first, *others = merge.clashes
        why = f"{change} does not merge into {function.name}: {first}"
        if others:
            why += f" (and {counted(len(others), 'more conflict')})"
        return Conflict(why, _edits(file, copy.function, merge.marked(), merge.imports))
    if merge.text == copy.text:
        is_stale = row.verdict is Verdict.STALE_COPY
        return Left(f"the copy has {change} already, in its own way") if is_stale else None
    if other := copies.target_that_differs(site, function, merge.text):
        return Left(
            f"{function.name} also stands in for {other}, whose change does not give this merge"
        )
    replacements = [e for e in installed_by(site, row.context, files) if e.function == function]
    for installed in replacements:
        _refuse_other_meaning(installed)
    calls = [
        call
        for installed in replacements
        for call in own_calls(installed, files)
        # A call within the copy is merged with it.
        if not function.has(Place(call.file.path, call.node.lineno)) and not merge.serves(call.node)
    ]
    if places := [call.place for call in calls if call.is_sure]:
        return Left(f"{change} would give {function.name} parameters that do not fit {places[0]}")
    notes = tuple(f"{call.place} may call it with its old parameters" for call in calls)
    edits = _edits(file, copy.function, merge.text, merge.imports)
    return Mended(f"merged {change} into {function.name}", edits, notes=notes)


def _refuse_other_meaning(installed: OwnReplacement) -> None:
    """The merge renames a parameter in the copy's own lines too, and it sees only one function."""
    originals = installed.context.then.surface.scopes.functions(installed.before.home)
    if not originals or not isinstance(installed.node, FunctionNode):
        return
    for name in sorted(installed.before.keywords - installed.after.keywords):
        if uses_of(installed.node, name) - uses_of(originals[-1], name):
            installed.successor(name)  # It raises if the new one only looks the same.


class _Copies:
    """The copies of one project, and the releases in which their originals are looked up."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._own_files = OwnFiles(context.project.sources.values())
        self._lookup = functools.cache(self._open)
        self._patches: defaultdict[object, list[Patch]] = defaultdict(list)  # By the patched name.
        for patch in context.sites.patches:
            self._patches[patch.path[-1]].append(patch)

    def copy(self, function: OwnFunction) -> Copy | None:
        """None for a lambda."""
        source = self._context.project.sources[function.place.file]
        found = (each for each in functions_in(source) if each.def_line == function.def_line)
        definition = next((each for each in found if each.last_line == function.last_line), None)
        return Copy.of(definition, self._own_files) if definition else None

    def lineage(self, site: Patch | Override, copy: Copy) -> _Lineage | None:
        """None if the site's function is no copy of its target in any of the releases."""
        judged = _originals(self._context.now, site)
        if not judged:
            return None
        releases = [judged, *self._earlier(site, judged[-1])]
        own = body_of(copy.text)
        bodies = (body_of(each.function.text) for originals in releases for each in originals)
        if not any(map(own.likeness_to, bodies)):
            return None

        def as_it_was_copied(original: Function) -> Copy:
            """To follow a renamed parameter, as another mend does, makes a copy no newer."""
            texts = Trio(original.text, copy.text, judged[-1].function.text)
            return replace(copy, text=with_old_parameters(texts))

        traced = provenance.trace(releases, as_it_was_copied)
        assert traced is not None
        base = traced.newest
        # A property has a `def` for its getter and one for its setter.
        namesakes = [each for each in judged if each.function.qualname == base.function.qualname]
        return _Lineage(base, upstream=(namesakes or judged)[-1])

    def merge(self, copy: Copy, lineage: _Lineage) -> CopyMerge:
        return CopyMerge(copy, lineage.base, lineage.upstream, self._is_patched)

    def target_that_differs(
        self, site: Patch | Override, function: OwnFunction, merged: str
    ) -> Target | None:
        """Another function that the copy replaces, and whose change would give another text."""
        copy = self.copy(function)
        assert copy is not None
        for other in self._context.shared(SiteIndex).installing[function.place]:
            judged = _originals(self._context.now, other)
            if other.path == site.path or not judged:
                continue
            lineage = self.lineage(other, copy)
            if lineage is None or lineage.is_current:
                return judged[-1].target
            merge = self.merge(copy, lineage)
            if merge.clashes or body_of(merge.text) != body_of(merged):
                return judged[-1].target
        return None

    def _earlier(self, site: Patch | Override, judged: Original) -> list[list[Original]]:
        """The target's definitions on the baseline and in `--history`, the newest first."""
        context = self._context
        releases = [_originals(context.then, site)] if context.has_baseline(site.path) else []
        for release in context.releases.history(judged.release.name) if judged.release else []:
            with suppress(UnavailableError):  # The audit has said so.
                releases.append(_originals(self._lookup(release), site))
        releases = [originals for originals in releases if originals]
        with suppress(InvalidVersion):  # An installed baseline may have any version.
            return sorted(releases, key=_version, reverse=True)
        return releases

    def _open(self, release: Release) -> Lookup:
        return Lookup(self._context.releases.shelf_with(release))

    def _is_patched(self, name: Target) -> bool:
        patches = self._patches.get(name.qualname, [])
        holders = (self._context.now.find(patch.path[:-1]) for patch in patches if patch.path[:-1])
        return any(holder.home == Target(name.module, "") for holder in holders)


def _originals(lookup: Lookup, site: Patch | Override) -> list[Original]:
    functions = lookup.functions(lookup.find(site.path))
    return [Original(function.target, function, lookup.shelf) for function in functions]


def _version(originals: list[Original]) -> Version:
    release = originals[-1].release
    return Version(release.version if release else "")


def _edits(
    file: UserFile, copy: Function, text: str, imports: list[SingleImport]
) -> tuple[TextEdit, ...]:
    """A file that imports a package only within functions may have to load without it."""
    at_top = {origin.partition(".")[0] for origin in file.source.outline.origins.values()}
    is_in_function = copy.outermost != copy.lines and not copy.is_method
    late = [each for each in imports if is_in_function and each.package not in at_top]
    if late:
        text = "".join(f"{indentation(copy.text)}{each}\n" for each in late) + f"\n{text}"
    early = [file.add_import(str(each)) for each in imports if each not in late]
    return *early, file.replace_lines(copy.line, copy.last_line, text)
