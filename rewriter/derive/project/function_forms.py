"""The forms that change the library's function in place: edits, `override` and `wrap`."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import replace

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.function_body import body_of
from rewriter.audit.report.site_kinds import SiteKind
from rewriter.audit.sites.site import EditedSource
from rewriter.derive.deviation import DeviationKind
from rewriter.derive.module_text import EditCall, Options
from rewriter.derive.pair import NoChangeError, NoCopyError, PositionalError, RefusalError
from rewriter.derive.project.copy_edits import CopyEdits
from rewriter.derive.project.derived_transform import DerivedTransform, Form, UnfitError
from rewriter.derive.project.fingerprints import reviewed_function
from rewriter.derive.project.library_function import LibraryFunction, library_function
from rewriter.derive.project.moved_function import moved_function
from rewriter.derive.project.old_references import (
    OldReferences,
    SavedOriginal,
    is_called_later,
    keeps_the_old,
)
from rewriter.derive.project.own_code import OwnCode, place_of, shown
from rewriter.derive.project.patch_function import PatchFunction, patch_function
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.locate import Installed
from rewriter.locate.callers.call_graph import CallGraph
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.parameters import interface_of, rows_of, signature_of
from rewriter.locate.syntax import FunctionNode, own_nodes
from rewriter.planning import signatures

# With one of these, the copy as an `override` may be closer than edits.
_BEYOND_EDITS = (DeviationKind.DEF_LINE, DeviationKind.NAME)


class FunctionForms:
    def __init__(
        self,
        context: Context,
        code: OwnCode,
        references: OldReferences,
        statements: list[PatchStatement],
    ) -> None:
        self._context = context
        self._code = code
        self._references = references
        self._statements = statements
        self._graph = CallGraph(context.now.surface)
        self._copies = CopyEdits(context, code)
        self.saved_original = functools.cache(self._find_saved_original)

    def in_place(self, statement: PatchStatement) -> DerivedTransform:
        """Raises `UnfitError` if only `assign` will do, and `RefusalError` if nothing will."""
        alternatives = self._context.guards.alternatives(statement.patch)
        if any(isinstance(each.replacement, EditedSource) for each in alternatives):
            try:
                original = library_function(statement, self._context.now)
            except UnfitError as error:
                raise RefusalError(str(error) or "it replaces no `def` of the library") from None
            derived = self._copies.of_string_patch(statement, original)
            return derived.deviating(*self._further_reach(statement, original))
        original = library_function(statement, self._context.now)
        function = patch_function(statement, self._code)
        self._require_no_call_of_the_old(function)
        derived = self._closest(function, original)
        return derived.deviating(*function.deviations(), *self._further_reach(statement, original))

    def _closest(self, function: PatchFunction, original: LibraryFunction) -> DerivedTransform:
        if saved := self.saved_original(function.statement):
            return self._wrap(function, original, saved)
        if function.statement.row.kind is SiteKind.WRAPPER:
            raise UnfitError("it does not hold the original in one variable")
        if not _is_copy(function, original):
            return self._override(function, original)
        calls = self._references.calls(function.statement, original.definition)
        try:
            edits, kinds = self._copies.of_function(function, original, calls)
        except PositionalError:
            raise
        except NoChangeError:
            raise UnfitError("its body is the original's") from None
        except NoCopyError:
            return self._override(function, original)
        except RefusalError as error:
            return self._override(function, original).noting(f"it cannot be edits: {error}")
        if not kinds.isdisjoint(_BEYOND_EDITS) and not original.other_decorators:
            try:
                return self._override(function, original)
            except UnfitError:
                return edits
        return edits

    def _override(self, function: PatchFunction, original: LibraryFunction) -> DerivedTransform:
        _require_same_kind(function, original)
        options, notes = reviewed_function(function.statement, original, self._context)
        if ignored := _ignored_parameters(function, original):
            options |= {"ignore_parameters": ignored}
            names = ", ".join(f"`{name}`" for name in ignored)
            notes += (f"like the patch, it cannot take every call of the original: see {names}",)
        derived = DerivedTransform(Form.OVERRIDE, original.target, (), notes=notes)
        if name := self._importable_name(function):
            derived = replace(derived, calls=(EditCall("override", (name,), options),))
        else:
            derived = _with_function(derived, function, self._code, options)
        if decorators := ", ".join(original.other_decorators):
            return derived.deviating(f"upstream's {decorators} stays, which the patch drops")
        return derived

    def _wrap(
        self, function: PatchFunction, original: LibraryFunction, saved: SavedOriginal
    ) -> DerivedTransform:
        _require_same_kind(function, original)
        if not set(original.descriptors) <= {"builtins.staticmethod"}:
            raise UnfitError("the saved original is no plain function")
        if function.is_used_elsewhere or self._is_installed_twice(function):
            raise UnfitError("the wrapper is used elsewhere too, and needs the old function there")
        options, notes = reviewed_function(function.statement, original, self._context)
        derived = DerivedTransform(Form.WRAP, original.target, (), notes=notes)
        derived = _with_function(derived, function, self._code, options, saved.name)
        if decorators := ", ".join(original.other_decorators):
            return derived.deviating(f"it runs inside upstream's {decorators}, the patch outside")
        return derived

    def _is_installed_twice(self, function: PatchFunction) -> bool:
        """A wrapper that another file imports has no other read in its own."""
        own = function.statement
        return function.factory is None and any(
            other.patch.place != own.patch.place
            and other.patch.alternatives[0].replacement == own.patch.alternatives[0].replacement
            for other in self._statements
        )

    def _importable_name(self, function: PatchFunction) -> str | None:
        """As "module:function", if `check` can read it there and importing that patches nothing."""
        name, source = function.spot.target, function.spot.module.source
        module = self._code.import_name(source)
        if name is None or name.container or module is None:
            return None
        uses_its_class = bool(function.spot.search("super"))  # `override` would give it another.
        is_decorated = bool(getattr(function.node, "decorator_list", None))
        if uses_its_class or is_decorated or self._code.patches_on_import(source):
            return None
        installed = Installed().source(module)
        is_installed = installed is not None and installed.data == source.data
        return f"{module}:{name.qualname}" if is_installed else None

    # The old function

    def _find_saved_original(self, statement: PatchStatement) -> SavedOriginal | None:
        try:
            return self._references.saved_original(patch_function(statement, self._code))
        except UnfitError:
            return None

    def _holders(self, statement: PatchStatement) -> list[Spot]:
        """Where the project keeps the old function, other than for a wrapper of it alone."""
        home = self._context.now.find(statement.patch.path).home
        for_wrappers = set()
        for other in self._statements:
            if self._context.now.find(other.patch.path).home == home:
                saved = self.saved_original(other)
                if saved is not None and not saved.has_other_readers:
                    for_wrappers.add(saved.read.node)
        holders = self._references.holders(statement)
        return [holder for holder in holders if holder.node not in for_wrappers]

    def _require_no_call_of_the_old(self, function: PatchFunction) -> None:
        """After a change in place that would call the new code, perhaps without end."""
        sources = (function.spot.module.source, function.statement.spot.module.source)
        saved = self.saved_original(function.statement)
        if saved is None and self._references.calls_by_another_name(function):
            raise UnfitError("it calls the old function by another name")
        for holder in self._holders(function.statement):
            own_call = function.spot if saved and saved.read.node is holder.node else None
            if holder.module.source in sources and is_called_later(holder, besides=own_call):
                raise UnfitError(f"the old function, kept at {shown(place_of(holder))}, is called")

    def _further_reach(self, statement: PatchStatement, original: LibraryFunction) -> Iterator[str]:
        yield from original.further_reach(self._graph)
        yield from map(keeps_the_old, self._holders(statement))


def _with_function(
    derived: DerivedTransform,
    function: PatchFunction,
    code: OwnCode,
    options: Options,
    original_name: str = "",
) -> DerivedTransform:
    moved = moved_function(function, code, original_name)
    call = EditCall(derived.form, options=options)
    return replace(derived, calls=(call,), function=moved, variables=moved.variables)


def _is_copy(function: PatchFunction, original: LibraryFunction) -> bool:
    """As the audit says, or if it keeps half of the statements of a function too short for that."""
    if isinstance(function.node, ast.Lambda):
        return False
    if function.statement.row.kind is SiteKind.COPY:
        return True
    own = set(body_of(ast.unparse(function.node)).statements)
    theirs = body_of(original.definition.text).statements
    kept = [statement for statement in theirs if statement in own]
    return bool(kept) and 2 * len(kept) >= len(theirs)


def _require_same_kind(function: PatchFunction, original: LibraryFunction) -> None:
    """A function that is changed in place is still bound, awaited and iterated as it was."""
    if original.binding != original.target:
        raise UnfitError(f"a change of {original.target} would reach its other callers too")
    if function.descriptors != original.descriptors:
        raise UnfitError("it is another kind of method than the original")
    if _is_async(function.node) != _is_async(original.node):
        raise UnfitError("only one of it and the original is `async`")
    if _is_generator(original.node) and not _is_generator(function.node):
        raise UnfitError("the original is a generator, and it is none")


def _is_async(node: ast.AST) -> bool:
    return isinstance(node, ast.AsyncFunctionDef)


def _is_generator(node: ast.AST) -> bool:
    nodes = own_nodes(node) if isinstance(node, FunctionNode) else []
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes)


def _ignored_parameters(function: PatchFunction, original: LibraryFunction) -> list[str]:
    """The fewest names for `ignore_parameters=` with which the `override` does not drift."""
    interface = interface_of(original.definition.text)
    old, new = interface.signature, signature_of(rows_of(function.node.args))
    receivers = 1 if original.definition.is_method and not interface.is_static else 0
    if not signatures.differences(old, new, receivers, ()):
        return []
    ignored = list(dict.fromkeys([*old.parameters, *new.parameters]))
    for name in reversed(ignored.copy()):
        others = [each for each in ignored if each != name]
        if not signatures.differences(old, new, receivers, others):
            ignored = others
    return ignored
