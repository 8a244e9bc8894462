"""The reasons that `static-masks` gives in its notes for leaving a match alone."""

import ast

from rewriter_transforms.masks import sites


def why_left_alone(selection: ast.AST, parent: ast.AST, *ancestors: ast.AST) -> str:
    """Why a subscript or a `masked_select` has no static form, judged by the nodes around it."""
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
        case ast.keyword():  # The call around it gives the reason.
            return why_left_alone(selection, *ancestors)
    return "the selection itself is used, and its size depends on the data"


def _reason_for_store(index: ast.expr, parent: ast.AST) -> str:
    match parent:
        case ast.AugAssign(op=ast.MatMult()):
            return "`@=` does not work element by element"
        case ast.Assign(targets=[_], value=value) | ast.AugAssign(value=value):
            if sites.is_indexed_by(value, index):
                return "a call in the statement may give another mask each time"
            return "the value is made from a selection, whose size depends on the data"
    return "it is a target in something other than a single assignment"
