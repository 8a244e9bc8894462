"""Whether calls of the project's own functions still bind after a merge. No audit judges those."""

import ast

from rewriter.locate.callers.passed import spelled
from rewriter.locate.objects.argument_fit import Callee, Passed, misfit_of
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode
from rewriter.model import Target
from rewriter.upgrade.merge.function_merge import FunctionMerge

_NOWHERE = Target("", "")  # Binding a call needs no place for the function.


def binds_to(call: ast.Call, function: FunctionNode) -> bool:
    return misfit_of(_callee(function), _passed(call, receivers=0)) is None


def is_served_as_before(call: ast.Call, merge: FunctionMerge, *, has_receiver: bool) -> bool:
    """Whether each argument of a call of the copy goes to the same parameter after the merge."""
    passed = _passed(call, receivers=int(has_receiver))
    written, merged = _callee(merge.written.function), _callee(merge.merged.tree.function)
    renamed = _callee(merge.versions.copy.tree.function)
    before, after = ([each.name for each in callee.positional] for callee in (renamed, merged))
    given = len(before) if passed.has_more_positional else min(passed.positional, len(before))
    if before[:given] != after[:given]:
        return False
    if (written.keywords - merged.keywords).intersection(passed.keywords):
        return False  # Even if a `**kwargs` takes it now.
    return misfit_of(merged, passed) is None or misfit_of(written, passed) is not None


def _callee(function: FunctionNode) -> Callee:
    return Callee(_NOWHERE, tuple(parameters_of(function.args)))


def _passed(call: ast.Call, receivers: int) -> Passed:
    found = spelled(call)
    positional = found.positional + receivers
    return Passed(positional, found.keywords, found.has_more_positional, found.has_more_keywords)
