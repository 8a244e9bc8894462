"""What one module's statements say of a name or a table's entry, as data that the cache keeps."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from rewriter.locate import fingerprint
from rewriter.locate.outline import tree_of
from rewriter.locate.source import Source
from rewriter.locate.syntax import first_line, last_name, stored

_DEFS = ast.FunctionDef | ast.AsyncFunctionDef
_MUTATORS = {"update", "setdefault", "pop", "popitem", "clear", "__setitem__"}
_LONG = 20_000  # Characters of text that are kept only when asked for.
_TABLES = {"dict", "OrderedDict"}
_READ_ONLY = {"MappingProxyType", "tuple", "frozenset"}


def of_functions(source: Source, first_lines: list[int]) -> list[tuple[Any, ...]]:
    """The excerpts of the `def`s that start on these lines."""
    nodes = (node for node in ast.walk(tree_of(source)) if isinstance(node, _DEFS))
    found = [node for node in nodes if first_line(node, source.lines) in first_lines]
    return [_excerpt(source, node) for node in sorted(found, key=lambda node: node.lineno)]


def of_name(source: Source, qualname: str, with_code: bool) -> dict[str, Any]:
    """The fields of `presence.Facts`."""
    tree = tree_of(source)
    holder, _, name = qualname.rpartition(".")
    classes = _classes(tree, holder)
    if name.startswith(mangled := f"_{holder.rpartition('.')[2].lstrip('_')}__") and classes:
        name = f"__{name.removeprefix(mangled)}"
    scopes = [(each.body, name) for each in classes] + [(tree.body, qualname)]
    found = [node for body, spelled in scopes for node in _binding(body, spelled)]
    is_sure = _surely(tree.body, qualname) or (
        bool(classes) and all(_surely(each.body, name) for each in classes)
    )
    own = [node for node in found if not isinstance(node, ast.Import | ast.ImportFrom)]
    values = [value for node in own if (value := getattr(node, "value", None))]
    is_field = any(_is_bare_field(value) for value in values) and bool(classes)
    doubt = "it is bound or deleted under a condition" if found else ""
    if is_field:
        is_sure, doubt = False, "a dataclass keeps no attribute for a field without a default"
    elif not found:
        doubt = _doubt_of_class(source, classes, name) if holder else _doubt_of_module(source, name)
    makers = [getattr(node, "func", node) for each in classes for node in each.decorator_list]
    makers += (keyword.value for each in classes for keyword in each.keywords)
    return {
        "bound": is_sure or (None if found else False),
        "doubt": "" if is_sure else doubt,
        "makers": list(map(ast.unparse, makers)),
        "excerpts": [_excerpt(source, node, bool(classes), with_code) for node in own],
        "aliases": _aliases(values),
        "bases": [ast.unparse(b).partition("[")[0] for each in classes for b in each.bases],
        "in_class": bool(classes),
        "is_read_only": bool(values) and all(map(_is_read_only, values)),
    }


def of_entry(source: Source, qualname: str, key: str) -> dict[str, Any]:
    tree = tree_of(source)
    holder, _, name = qualname.rpartition(".")
    bodies = [each.body for each in _classes(tree, holder)] if holder else [tree.body]
    tables = [_entries(getattr(n, "value", None)) for body in bodies for n in _binding(body, name)]
    values = [table[key] for table in tables if table and key in table]
    is_sure = bool(tables) and len(values) == len(tables)
    spelled = f"{qualname}[{key}]"
    values += (value for n in _binding(tree.body, spelled) if (value := getattr(n, "value", None)))
    doubt = ""
    if not tables or not all(tables):
        doubt = f"{qualname} is not written out as a dict with entries"
    elif any(_may_change(node, name, key) for node in ast.walk(tree)):
        doubt, is_sure = f"{source.name} changes {qualname} as it runs", False
    elif not all(_differ(key, other) for table in tables for other in table or () if other != key):
        doubt = f"some keys of {qualname} are computed"
    is_sure = is_sure or _surely(tree.body, spelled)
    return {
        "bound": is_sure or (None if values else False),
        "doubt": doubt or "it is there only under a condition" * bool(values),
        "excerpts": [_excerpt(source, value) for value in values],
        "aliases": _aliases(values),
    }


def _excerpt(
    source: Source, node: Any, in_class: bool = False, with_code: bool = True
) -> tuple[Any, ...]:
    """The fields of `presence.Excerpt`."""
    line = first_line(node, source.lines)
    text = source.excerpt(line, node.end_lineno)
    code = (fingerprint.digest(node, in_class), ast.unparse(node)) if with_code else ("", "")
    return source.module, source.name, line, text if with_code or len(text) < _LONG else "", *code


def _aliases(values: list[ast.expr]) -> list[str]:
    return [ast.unparse(value) for value in values if isinstance(value, ast.Name | ast.Attribute)]


def _classes(tree: ast.Module, qualname: str) -> list[ast.ClassDef]:
    found: list[Any] = [tree]
    for name in qualname.split("."):
        found = [n for up in found for n in _binding(up.body, name) if isinstance(n, ast.ClassDef)]
    return found


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """Those of a statement's blocks that may run in its own scope."""
    if isinstance(node, _DEFS | ast.ClassDef):
        return []
    if isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
        return [node.orelse]
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    named = [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]
    return [*named, *(clause.body for clause in clauses)]


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        for block in _blocks(node):
            yield from _statements(block)


def _binding(body: list[ast.stmt], spelled: str) -> list[ast.stmt]:
    return [node for node in _statements(body) if _binds(node, spelled)]


def _binds(node: ast.stmt, spelled: str) -> bool:
    if isinstance(node, _DEFS | ast.ClassDef):
        return node.name == spelled and "overload" not in map(last_name, node.decorator_list)
    if isinstance(node, ast.Import | ast.ImportFrom):
        return any(spelled == (each.asname or each.name.partition(".")[0]) for each in node.names)
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        plain = (each.id if isinstance(each, ast.Name) else None for each in targets)
        others = (each for each in targets if not isinstance(each, ast.Name))
        return spelled in plain or any(spelled in (ast.unparse(e), *stored(e)) for e in others)
    return False


def _surely(body: list[ast.stmt], spelled: str) -> bool:
    """Whether a block leaves the name bound on every way through it."""

    def always(block: list[ast.stmt]) -> bool:
        return any(map(settles, block))

    def settles(node: ast.stmt) -> bool:
        if isinstance(node, ast.If):
            return all(map(always, _blocks(node)[:2]))
        if isinstance(node, ast.Try):
            return all(map(always, [node.body + node.orelse, *(h.body for h in node.handlers)]))
        return isinstance(node, ast.Raise) or _binds(node, spelled)

    deletions = (node for node in _statements(body) if isinstance(node, ast.Delete))
    is_deleted = any(ast.unparse(each) == spelled for node in deletions for each in node.targets)
    return not is_deleted and bool(_binding(body, spelled)) and always(body)


def _doubt_of_module(source: Source, name: str) -> str:
    """Why a module may have a name that none of its statements binds."""
    if name in source.outline.names:
        return "it is bound under a condition, or by a function"
    signs = ("globals()", "sys.modules[__name__]")
    is_dynamic = "__getattr__" in source.outline.names or any(s in source.text for s in signs)
    is_dynamic = is_dynamic or (name.startswith("__") and name.endswith("__"))
    return f"{source.name} makes names as it runs" if is_dynamic else ""


def _is_bare_field(node: ast.expr) -> bool:
    is_field = isinstance(node, ast.Call) and last_name(node.func) == "field"
    return is_field and all(each.arg != "default" for each in getattr(node, "keywords", ()))


def _doubt_of_class(source: Source, classes: list[ast.ClassDef], name: str) -> str:
    for each in classes:
        if _binding(each.body, "__slots__"):
            return f"{each.name} has __slots__"
        owner = rf"\b(?:cls|{re.escape(each.name)})"
        if re.search(rf"setattr\(\s*{owner}\s*,|{owner}\.{re.escape(name)}\s*=(?!=)", source.text):
            return f"attributes of {each.name} are set at run time"
    return ""


def _entries(node: ast.expr | None) -> dict[str, ast.expr] | None:
    """The values of a table that is written out, by the code of their keys."""
    if isinstance(node, ast.Dict):
        keys = [ast.unparse(key) if key else "**" for key in node.keys]
        return dict(zip(keys, node.values, strict=True))
    if not isinstance(node, ast.Call) or last_name(node.func) not in _TABLES:
        return None
    found = {repr(each.arg) if each.arg else "**": each.value for each in node.keywords}
    for given in node.args:
        found |= _entries(given) or ({} if isinstance(given, ast.List) else {"**": given})
        for pair in getattr(given, "elts", ()):
            key, value = pair.elts if len(getattr(pair, "elts", ())) == 2 else (None, pair)
            found[ast.unparse(key) if key else "**"] = value
    return found


def _is_literal(code: str) -> bool:
    try:
        ast.literal_eval(code)
    except (SyntaxError, ValueError, TypeError):
        return False
    return True


def _differ(key: str, other: str) -> bool:
    """For two keys that are spelled differently: two literals do, and two members of an enum."""
    is_sibling = "." in key and key.rpartition(".")[0] == other.rpartition(".")[0]
    return is_sibling or (_is_literal(key) and _is_literal(other))


def _may_change(node: ast.AST, table: str, key: str) -> bool:
    if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return last_name(node.value) == table and not (
            (other := ast.unparse(node.slice)) != key and _differ(key, other)
        )
    is_method = isinstance(node, ast.Attribute) and node.attr in _MUTATORS
    return is_method and last_name(getattr(node, "value")) == table  # noqa: B009


def _is_read_only(node: ast.expr) -> bool:
    is_call = isinstance(node, ast.Call) and last_name(node.func) in _READ_ONLY
    return is_call or isinstance(node, ast.Tuple)
