"""The reasons that `static-masks` gives in its notes for leaving a match alone."""

import ast

from rewriter_transforms.masks import sites


def why_left_alone(selection: ast.AST, parent: ast.AST, *ancestors: ast.AST) -> str:
    """The note that says why a subscript or a `masked_select` was not rewritten.

    This is a reason for `leave_alone`. rewriter calls it with the matched node, `selection`, and
    then with the nodes around that, from the innermost outwards.
    """
    if isinstance(selection, ast.Subscript):
        if not sites.can_be_static(selection.slice):
            return "the index has a second mask or a list, which is paired with the selected places"
        if isinstance(selection.ctx, ast.Del):
            return "it is deleted, which a tensor does not allow"
        if isinstance(selection.ctx, ast.Store):
            return _reason_for_store(selection.slice, parent)
    match parent:
        case ast.Attribute(attr=name) if name in sites.REDUCTIONS:
            return f"`.{name}` is static only without arguments, on a mask given by position"
        case ast.Attribute(attr=name):
            return f"the selection's `.{name}` is used, and has no static form"
        case ast.Call(func=function) if function is not selection:
            return f"the selection is passed to `{ast.unparse(function)}`, which needs its size"
        case ast.keyword():  # As in `f(key=x[m])`: ask again, with the call as the parent.
            return why_left_alone(selection, *ancestors)
    return "the selection itself is used, and its size depends on the data"


def _reason_for_store(index: ast.expr, parent: ast.AST) -> str:
    """Why a store to `x[index]` was not rewritten. `parent` is the node around `x[index]`."""
    match parent:
        case ast.AugAssign(op=ast.MatMult()):
            return "`@=` does not work element by element"
        case ast.Assign(targets=[_], value=value) | ast.AugAssign(value=value):
            if sites.is_indexed_by(value, index):
                # `x[m] = y[m]` is left alone only if it may have a side effect.
                return "a call in the statement may give another mask each time"
            return "the value is made from a selection, whose size depends on the data"
    return "it is a target in something other than a single assignment"
