"""What a function does with its `**kwargs`."""

import ast
from collections.abc import Callable

from rewriter.locate.syntax import FunctionNode, dotted_name, own_nodes, stored_names, string_of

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


def relaying_call(function: FunctionNode) -> ast.Call | None:
    """The only call with the function's `**kwargs`, if it is made whenever the function runs."""
    assert function.args.kwarg is not None
    name = function.args.kwarg.arg
    calls = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Call)
        and any(not each.arg and dotted_name(each.value) == name for each in node.keywords)
    ]
    if len(calls) != 1:
        return None
    statements = list(function.body)
    while statements:
        statement = statements.pop(0)
        if isinstance(statement, ast.With | ast.AsyncWith):
            statements = [*statement.body, *statements]
            continue
        value = getattr(statement, "value", None)
        if (value.value if isinstance(value, ast.Await) else value) is calls[0]:
            return calls[0]
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            return None
    return None


def keywords_read(function: FunctionNode) -> set[str]:
    """The keys in `kwargs["a"]`, `kwargs.get("a")`, `kwargs.pop("a")` and `"a" in kwargs`."""
    if function.args.kwarg is None or function.args.kwarg.arg in _assigned(function):
        return set()
    keys = set()
    for node in ast.walk(function):
        match node:
            case (
                ast.Subscript(ast.Name(table), key, ast.Load())
                | ast.Call(ast.Attribute(ast.Name(table), "get" | "pop"), [key, *_])
                | ast.Compare(key, [ast.In() | ast.NotIn()], [ast.Name(table)])
            ) if table == function.args.kwarg.arg and (text := string_of(key)):
                keys.add(text)
    return keys


def _assigned(function: FunctionNode) -> set[str]:
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return {name.id for name in names if not isinstance(name.ctx, ast.Load)}


def keywords_set(function: FunctionNode, line: int) -> list[str]:
    """The keys that a function surely puts into its `**kwargs` before a line, and leaves there."""
    assert function.args.kwarg is not None
    name = function.args.kwarg.arg
    keys: list[str | None] = []
    for statement in (each for each in function.body if (each.end_lineno or line) < line):
        match statement:
            case ast.Assign([ast.Subscript(ast.Name(table), key)]) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(table), "setdefault"), [key, *_])
            ) if table == name:
                keys.append(string_of(key))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(table), "update"), [], keywords)):
                keys += [keyword.arg for keyword in keywords if table == name]
    if not keys or changed_keywords(function) is None:
        return []
    removed = set()
    for node in ast.walk(function):
        match node:
            case ast.Subscript(ast.Name(table), key, ast.Del()) | ast.Call(
                ast.Attribute(ast.Name(table), "pop"), [key, *_]
            ) if table == name:
                removed.add(string_of(key))
    return [text for text in dict.fromkeys(keys) if text and text not in removed]


def changed_keywords(
    function: FunctionNode,
    given: frozenset[str] = frozenset(),
    helper_named: Callable[[str], FunctionNode | None] = lambda name: None,
) -> set[str] | None:
    """The keywords that a function may take out of its `**kwargs` or put in. None if any.

    `kwargs.pop("old")` gives {"old"}. In a decorator's wrapper, `kwargs.pop(old_name)` has a key
    from outside the function. It is taken for one of the strings that the decorator was `given`.
    For `kwargs = helper(kwargs)`, the helper is read too, if `helper_named` finds it.
    """
    assert function.args.kwarg is not None
    name = function.args.kwarg.arg
    parents = {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}
    changed = set()
    for node, parent in parents.items():
        if not isinstance(node, ast.Name) or node.id != name:
            continue
        if call := _helper_call(node, parents):
            helper = helper_named(dotted_name(call.func) or "")
            keys = _keys_changed_by(helper) if helper else None
        else:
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


def _helper_call(table: ast.Name, parents: dict[ast.AST, ast.AST]) -> ast.Call | None:
    """The call, if a name stands on either side of `kwargs = helper(kwargs)`."""
    node: ast.AST | None = table
    while node is not None and not isinstance(node, ast.stmt):
        node = parents.get(node)
    match node:
        case ast.Assign([ast.Name(table.id)], ast.Call(_, arguments, keywords) as call):
            values = [*arguments, *(keyword.value for keyword in keywords if keyword.arg)]
            return call if table.id in map(dotted_name, values) else None
    return None


def _keys_changed_by(helper: FunctionNode) -> list[ast.expr] | None:
    """The keys in which the dict that a helper returns differs from the one that it gets.

    None unless it returns that dict or a copy, and changes them only by keys that it spells.
    """
    nodes = own_nodes(helper)
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    tables = {dotted_name(node.value) for node in nodes if isinstance(node, ast.Return)}
    copies = []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(copy) as store], ast.Call(ast.Attribute(original, "copy"))):
                if copy in tables:
                    tables.add(dotted_name(original))
                    copies.append(store)
    if None in tables or not tables:
        return None
    keys = []
    for node, parent in parents.items():
        is_table = isinstance(node, ast.Name) and node.id in tables
        if is_table and node not in copies and not isinstance(parent, ast.Return):
            assert isinstance(node, ast.Name)
            changed = _changed_keys(node, parent, parents.get(parent))
            if changed is None or not all(map(string_of, changed)):
                return None
            keys += changed
    return keys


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
