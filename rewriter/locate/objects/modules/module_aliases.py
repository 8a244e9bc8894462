"""Modules without a file that can be imported, as after `sys.modules["lib.old"] = new`."""

import ast
import re
from collections.abc import Iterator

from rewriter.locate.library import Library
from rewriter.locate.objects.code.mentions import statements_with
from rewriter.locate.objects.presence import Supplier
from rewriter.locate.source import Source
from rewriter.locate.syntax import (
    FunctionNode,
    dotted_name,
    last_name,
    own_nodes,
    shared_tree,
    string_of,
)
from rewriter.locate.text_search import modules_matching

# An entry for another module than the file's own, an import hook, or more folders to search.
_MAKES_MODULES = (
    r"sys\.(?:modules(?:\[(?!__name__\]).*\] *=[^=]|\.(?:setdefault|update)\()"
    r"|meta_path(?:\.(?:insert|append)\(| *\+?=[^=]))"
)
_CHANGES_PATH = re.compile(
    rb"^\s*__path__(?: *\+?=[^=]|\.(?:append|insert|extend)\()", re.MULTILINE
)
_ANY_TEXT = r"[\w.]+"


def is_spelled_as_alias(library: Library, module: str) -> bool:
    """Whether code that makes modules spells this one's name, in full or from some package on.

    A computed name counts if it has words of its own, as `f"{__name__}.{name}_fast"` has.
    """
    parts = module.split(".")
    endings = {".".join(parts[index:]) for index in range(len(parts))}
    for source in _makers(library, module):
        is_above = module.startswith(f"{source.package}.")
        for text in _strings(source):
            if text == module or (is_above and text.lstrip(".") in endings):
                return True
        for regex in _computed_names(source):
            words = set(re.findall(r"\w+", regex.replace(_ANY_TEXT, " ")))
            if words - set(source.module.split(".")) and re.fullmatch(regex, module):
                return True
    return False


def module_suppliers(library: Library, module: str) -> set[Supplier]:
    """What could make any module in the place of this one, from the packages above it."""
    suppliers = set()
    parent, _, _ = module.rpartition(".")
    parent_source = library.source(parent)
    if parent_source is not None:
        is_replaced = not parent_source.is_package and parent_source.may_mention("sys.modules")
        if is_replaced or _CHANGES_PATH.search(parent_source.data):
            suppliers.add(Supplier(f"the __path__ of {parent}", has_source=False))
    for source in _makers(library, module):
        is_above = module.startswith(f"{source.module}.")
        is_hook = source.may_mention("meta_path") and module.startswith(f"{source.package}.")
        if is_above or is_hook:
            suppliers.add(Supplier(f"the modules that {source.module} makes"))
    return suppliers


def _makers(library: Library, module: str) -> Iterator[Source]:
    """The files of a module's top-level package that add to `sys.modules`, or hook imports."""
    package = module.partition(".")[0]
    for name in modules_matching(library, package, _MAKES_MODULES, "sys.m"):
        if source := library.source(name):
            source.outline  # noqa: B018  This raises `DriftError` if the file does not parse.
            yield source


def _strings(source: Source) -> set[str]:
    return set(filter(None, map(string_of, ast.walk(shared_tree(source.text)))))


def _computed_names(source: Source) -> Iterator[str]:
    """A regular expression for each f-string in the statements of a file that make modules."""
    body = shared_tree(source.text).body
    statements: list[ast.AST] = []
    for node in ast.walk(shared_tree(source.text)):
        if isinstance(node, FunctionNode) and any(map(_is_entry, own_nodes(node))):
            statements += [node, *statements_with(body, node.name)]
        elif _is_entry(node):
            statements.append(node)
    for node in (inner for statement in statements for inner in ast.walk(statement)):
        if isinstance(node, ast.JoinedStr):
            yield "".join(_regex_of(piece, source) for piece in node.values)


def _is_entry(node: ast.AST) -> bool:
    """Whether a node is `sys.modules[...]` being assigned to, or `sys.modules.setdefault(...)`."""
    match node:
        case ast.Subscript(table, ctx=ast.Store()) | ast.Call(ast.Attribute(table, "setdefault")):
            return last_name(table) == "modules"
    return False


def _regex_of(piece: ast.expr, source: Source) -> str:
    if isinstance(piece, ast.FormattedValue):
        known = {"__name__": source.module, "__package__": source.package}
        text = known.get(dotted_name(piece.value) or "")
        return _ANY_TEXT if text is None else re.escape(text)
    return re.escape(string_of(piece) or "")
