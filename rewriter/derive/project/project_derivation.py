"""The closest transform for each patch of a project, or the reason why it has none."""

from dataclasses import dataclass, replace
from pathlib import Path

from rewriter.audit.checks.context import Context, Releases
from rewriter.audit.checks.guards import Guarded
from rewriter.audit.checks.judge import judge
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.project import Progress, Project
from rewriter.audit.reading.paths import WILD, packages_of
from rewriter.audit.report.rows import Row, rows_of
from rewriter.audit.report.site_kinds import SiteKind
from rewriter.audit.report.target_names import target_name
from rewriter.audit.sites import site as sites
from rewriter.audit.sites.collection import find_sites
from rewriter.audit.sites.site import OwnFunction, Patch, Sites
from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.pair import RefusalError
from rewriter.derive.project.binding_forms import BindingForms
from rewriter.derive.project.derived_transform import DerivedTransform, Left, UnfitError
from rewriter.derive.project.function_forms import FunctionForms
from rewriter.derive.project.old_references import OldReferences
from rewriter.derive.project.own_code import OwnCode
from rewriter.derive.project.patch_statement import PatchStatement, read_statement, sets_code_object
from rewriter.derive.project.rivals import Rivals
from rewriter.errors import DriftError, RewriteError
from rewriter.model import Target

_WITHOUT_A_FORM = {
    sites.Form.DELETE: "it deletes a name, which no transform does",
    sites.Form.MODULE: "it puts a module into `sys.modules`, which no transform does",
    sites.Form.CLASS_SWAP: "it sets an object's `__class__`, which no transform does",
}


@dataclass(frozen=True)
class DerivedSite:
    """What has become of one of the audit's rows."""

    row: Row
    result: DerivedTransform | Left
    statement: PatchStatement | None  # None if it was left before its statement was read.


class ProjectDerivation:
    def __init__(
        self, project: Project, folder: Path | None, releases: Releases, progress: Progress
    ) -> None:
        """`folder` is what the project's paths start from. None for a published release."""
        found = find_sites(project, frozenset(), progress)
        self.skipped = found.skipped  # What could not be read or followed, in words.
        self._context = context = Context(project, found, releases)
        self._progress = progress
        self.rows = rows_of(judge(context, progress), context)
        context.answers.save()
        files = OwnFiles(project.sources.values(), folder)
        self._code = OwnCode(project, files, releases.shelf, found.patches)
        self._bindings = BindingForms(context, self._code)

    def site(self, row: Row) -> DerivedSite:
        """For one of `rows`. Only the patches that bear on it are derived too."""
        related = [each for each in self.rows if each.library_path[-1] in row.library_path]
        return next(site for site in self.sites(related) if site.row is row)

    def sites(self, rows: list[Row]) -> list[DerivedSite]:
        """For some of `rows`, in their order."""
        read = {row: self._read(row) for row in rows}
        statements = [each for each in read.values() if isinstance(each, PatchStatement)]
        context = self._context
        references = OldReferences(self._with_uses(statements).uses, context.now, self._code)
        functions = FunctionForms(context, self._code, references, statements)
        results = {
            statement: self._closest(statement, functions)
            for statement in self._progress(statements, len(statements), "Deriving")
        }
        derived = {key: each for key, each in results.items() if isinstance(each, DerivedTransform)}
        rivals = Rivals(context.guards, self._as_binding, functions.saved_original)
        results |= rivals.reconciled(derived)
        return [
            DerivedSite(row, each, None)
            if isinstance(each, Left)
            else DerivedSite(row, results[each], each)
            for row, each in read.items()
        ]

    def _with_uses(self, statements: list[PatchStatement]) -> Sites:
        """The project's sites, with its uses of the packages in which it patches a function."""
        now = self._context.now
        paths = [each.patch.path for each in statements if now.originals(each.patch.path)]
        packages = frozenset(package for path in paths for package in packages_of(path))
        return find_sites(self._context.project, packages, self._progress)

    def _read(self, row: Row) -> PatchStatement | Left:
        patch = row.judgement.site
        assert isinstance(patch, Patch)
        if reason := self._why_left(row, patch):
            return Left(reason)
        try:
            target = Target.parse(row.target)
        except RewriteError:
            return Left("no target can name what it sets")
        if not self._context.now.shelf.has(target.module):
            return Left(row.reason or f"there is no module {target.module}")
        if obstacle := self._context.now.resolver.resolve(target).obstacle:
            return Left(obstacle)
        # The row shows one way to the statement. Others may bring other values.
        ways = [each for each in self._patches_beside(patch) if each.path == patch.path]
        alternatives = dict.fromkeys(each for way in ways for each in way.alternatives)
        whole = replace(patch, alternatives=tuple(alternatives))
        is_shared = len({each.path for each in self._patches_beside(patch)}) > 1
        return read_statement(row, whole, target, self._code, has_other_targets=is_shared)

    def _why_left(self, row: Row, patch: Patch) -> str:
        """Why no transform can stand for a patch, whatever it installs. Empty if one may."""
        if patch.form in _WITHOUT_A_FORM:
            return _WITHOUT_A_FORM[patch.form]
        if not row.has_known_target:
            return "source does not show whose attribute it sets"
        if row.kind is SiteKind.INSTANCE:
            return "it changes one object: see only_instance=True"
        if WILD in row.target:
            return "its target is computed at run time"
        if isinstance(patch.path[-1], str) and not patch.path[-1].isidentifier():
            return f"it sets an attribute that is called {patch.path[-1]!r}, which is no name"
        finding = row.judgement.finding
        unguarded = finding.otherwise if isinstance(finding, Guarded) else finding
        if unguarded.verdict is Verdict.TARGET_MISSING:
            return row.reason  # The patch is dead, or the audit cannot tell that from a new name.
        if row.verdict is Verdict.UNKNOWN and self._has_unlisted_targets(row, patch):
            return "source does not show which of several targets it has"
        if not patch.alternatives or sets_code_object(patch, self._code):
            return "it swaps a function's `__code__`: write that as an override()"
        for each in patch.alternatives:
            if isinstance(each.replacement, OwnFunction) and each.replacement.parameters is None:
                return "another tool calls its wrapper: write that as a wrap()"
        return ""

    def _patches_beside(self, patch: Patch) -> list[Patch]:
        return [each for each in self._context.sites.patches if each.place == patch.place]

    def _has_unlisted_targets(self, row: Row, patch: Patch) -> bool:
        """The audit gives one row to all the targets of a statement that it cannot judge."""
        listed = {each.target for each in self.rows if each.place == row.place}
        names = {target_name(each, each.path, row.naming) for each in self._patches_beside(patch)}
        return not names <= listed

    def _closest(
        self, statement: PatchStatement, functions: FunctionForms
    ) -> DerivedTransform | Left:
        try:
            try:
                return functions.in_place(statement).deviating(*statement.deviations)
            except UnfitError as error:
                notes = [f"it is assigned, since {error}"] if str(error) else []
                return self._as_binding(statement).noting(*notes)
        except (RefusalError, DriftError) as error:  # The second, for a file that does not parse.
            return Left(str(error))
        except RecursionError:
            return Left("its code is nested too deeply")

    def _as_binding(self, statement: PatchStatement) -> DerivedTransform:
        return self._bindings.binding(statement).deviating(*statement.deviations)
