"""Why `static-masks` leaves a site alone."""

import ast

from rewriter_transforms.masks import sites


def of_site(site: ast.AST, parent: ast.AST, *around: ast.AST) -> str:
    if isinstance(site, ast.Subscript) and not sites.can_be_static(site.slice):
        return "the index has a second mask or a list, which is paired with the selected places"
    match site, parent:
        case ast.Subscript(ctx=ast.Del()), _:
            return "it is deleted, which a tensor does not allow"
        case ast.Subscript(ctx=ast.Store()), ast.AugAssign(op=ast.MatMult()):
            return "`@=` does not work element by element"
        case ast.Subscript(slice=index, ctx=ast.Store()), _:
            return _of_store(index, parent)
        case _, ast.Attribute(attr=name) if name in sites.REDUCTIONS:
            return f"`.{name}` is static only without arguments, on a mask given by position"
        case _, ast.Attribute(attr=name):
            return f"the selection's `.{name}` is used, and has no static form"
        case _, ast.Call(func) if func is not site:
            return f"the selection is passed to `{ast.unparse(func)}`, which needs its size"
        case _, ast.keyword():
            return of_site(site, *around)
    return "the selection itself is used, and its size depends on the data"


def _of_store(index: ast.expr, parent: ast.AST) -> str:
    match parent:
        case ast.Assign([_], value) | ast.AugAssign(value=value):
            pass
        case _:
            return "it is a target in something other than a single assignment"
    if isinstance(value, ast.Subscript) and ast.dump(value.slice) == ast.dump(index):
        return "a call in the statement may give another mask each time"
    return "the value is made from a selection, whose size depends on the data"
