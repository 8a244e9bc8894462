"""The `reviewed=` of a derived `override`, `wrap` or `assign`."""

from collections.abc import Callable

from rewriter.audit.checks.context import Context
from rewriter.derive.module_text import Options
from rewriter.derive.project.library_function import LibraryFunction
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.locate import Library, find_functions
from rewriter.locate.excerpt import Excerpt, excerpts_behind, excerpts_of
from rewriter.model import Target
from rewriter.planning import review

_Reviewed = tuple[Options, tuple[str, ...]]  # The option, if there can be one, and notes.


def reviewed_function(
    statement: PatchStatement, original: LibraryFunction, context: Context
) -> _Reviewed:
    def code_in(library: Library) -> tuple[Excerpt, ...]:
        functions = find_functions(library, original.target)
        return excerpts_of(functions[0]) if functions else ()

    return _reviewed(statement, original.target, context, code_in)


def reviewed_binding(statement: PatchStatement, context: Context) -> _Reviewed:
    target = statement.target
    return _reviewed(statement, target, context, lambda library: excerpts_behind(library, target))


def _reviewed(
    statement: PatchStatement,
    target: Target,
    context: Context,
    code_in: Callable[[Library], tuple[Excerpt, ...]],
) -> _Reviewed:
    """The fingerprint on the release at hand, and on the baseline if it has another."""
    shelf, baseline_shelf = context.now.shelf, context.then.shelf
    now = code_in(shelf)
    # `check --releases` would not have the other package, and so could not confirm it.
    if not now or any(Target(each.module, "").package != target.package for each in now):
        return {}, (f"it has no reviewed=, since {target.package} does not write the value out",)
    texts = [_text(now, shelf)]
    then = code_in(baseline_shelf) if context.has_baseline(statement.patch.path) else ()
    if not then or review.fingerprint(then) == review.fingerprint(now):
        return {"reviewed": texts}, ()
    note = (
        f"upstream has changed {target.spelled} since {baseline_shelf.release(target.module)}, "
        f"and reviewed= takes both: read {now[0].file}:{now[0].line}"
    )
    return {"reviewed": [_text(then, baseline_shelf), *texts]}, (note,)


def _text(excerpts: tuple[Excerpt, ...], library: Library) -> str:
    release = library.release(excerpts[0].module)
    digest = review.fingerprint(excerpts)
    return f"{release.version}:{digest}" if release else digest
