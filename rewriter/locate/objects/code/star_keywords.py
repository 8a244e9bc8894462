"""What a function does with its `**kwargs`, apart from handing them on."""

import ast

from rewriter.locate.syntax import FunctionNode, dotted_name, stored_names, string_of

_READING_METHODS = {"get", "keys", "values", "items", "copy"}
_READING_FUNCTIONS = {"len", "list", "set", "dict", "tuple", "sorted", "str", "repr", "bool"}
_READING_NODES = (
    ast.Compare
    | ast.If
    | ast.IfExp
    | ast.UnaryOp
    | ast.For
    | ast.comprehension
    | ast.FormattedValue
    | ast.Starred
)


def changed_keywords(
    function: FunctionNode, given: frozenset[str] = frozenset()
) -> set[str] | None:
    """The keywords that a function may take out of its `**kwargs` or put in. None if any.

    `kwargs.pop("old")` gives {"old"}. In a decorator's wrapper, `kwargs.pop(old_name)` has a key
    from outside the function. It is taken for one of the strings that the decorator was `given`.
    """
    assert function.args.kwarg is not None
    name = function.args.kwarg.arg
    parents = {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}
    changed = set()
    for node, parent in parents.items():
        if not isinstance(node, ast.Name) or node.id != name:
            continue
        keys = _changed_keys(node, parent, parents.get(parent))
        if keys is None:
            return None
        for key in keys:
            if text := string_of(key):
                changed.add(text)
            elif given and _is_from_outside(key, function, name):
                changed |= given
            else:
                return None
    return changed


def _changed_keys(table: ast.Name, parent: ast.AST, above: ast.AST | None) -> list[ast.expr] | None:
    """The keys that one use of a dict may add or remove. None if source does not show them."""
    if not isinstance(table.ctx, ast.Load):
        return None
    match parent, above:
        case ast.Subscript(ctx=ast.Load()), _:
            return []
        case ast.Subscript(_, key), _:
            return [key]
        case ast.Attribute(attr="pop" | "setdefault"), ast.Call(args=[key, *_]):
            return [key]
        case ast.Attribute(attr="update"), ast.Call(args=[], keywords=keywords):
            return [ast.Constant(keyword.arg) for keyword in keywords]
        case ast.Attribute(attr=method), _:
            return [] if method in _READING_METHODS else None
        case ast.keyword(arg=None), _:  # `f(**kwargs)` passes a copy.
            return []
        case ast.Call(called), _:
            return [] if dotted_name(called) in _READING_FUNCTIONS else None
        case ast.BoolOp(), ast.If():
            return []
    return [] if isinstance(parent, _READING_NODES) else None


def _is_from_outside(key: ast.expr, function: FunctionNode, keywords: str) -> bool:
    """Whether a key is a variable of the enclosing code, or goes through one in a loop."""
    if not isinstance(key, ast.Name):
        return False
    local_names = {keywords, *stored_names(function)}
    if key.id not in local_names:
        return True
    loops = (node for node in ast.walk(function) if isinstance(node, ast.For))
    for loop in loops:
        if key.id in stored_names(loop.target):
            read = {node.id for node in ast.walk(loop.iter) if isinstance(node, ast.Name)}
            return not read & local_names
    return False
