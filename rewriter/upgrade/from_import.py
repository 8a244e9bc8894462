"""Edits a `from ... import` statement, of which some names now come from elsewhere."""

import ast
import itertools
from dataclasses import dataclass, replace

import libcst as cst

from rewriter.model import Target
from rewriter.upgrade.user_file import TextEdit, UserFile

_Gap = cst.BaseParenthesizableWhitespace


@dataclass(frozen=True)
class _Item:
    alias: cst.ImportAlias
    gap_before: _Gap


def redirected(
    file: UserFile, statement: ast.ImportFrom, origins: dict[str, Target]
) -> list[TextEdit]:
    """`origins` has the module and the name that each imported name is now taken from.

    Each keeps its name in the file. So `__all__`, and other files' imports of it, stay right.
    """
    line = cst.parse_statement(file.code(statement))
    node = cst.ensure_type(cst.ensure_type(line, cst.SimpleStatementLine).body[0], cst.ImportFrom)
    names = [alias.name for alias in statement.names]
    modules = [origins[name].module if name in origins else statement.module for name in names]
    # The statement keeps its layout for the names that stay, or else for the first one's module.
    resident = statement.module if statement.module in modules else modules[0]
    assert resident is not None
    module = cst.parse_expression(resident)
    if isinstance(node.names, cst.ImportStar):
        return [file.replace(statement, _code(node.with_changes(module=module)))]

    items = []
    leaving: dict[str | None, list[str]] = {}  # By their modules.
    comments: dict[str | None, str] = {}
    gap: _Gap = node.lpar.whitespace_after if node.lpar else cst.SimpleWhitespace("")
    closing: _Gap = node.rpar.whitespace_before if node.rpar else cst.SimpleWhitespace("")
    for alias, name, origin in zip(node.names, names, modules, strict=True):
        is_last = alias is node.names[-1]
        after = alias.comma.whitespace_after if isinstance(alias.comma, cst.Comma) else closing
        renamed = _renamed(alias, origins[name].qualname) if name in origins else alias
        if origin == resident:
            items.append(_Item(renamed, gap))
            gap = after
            continue
        leaving.setdefault(origin, []).append(
            _code(replace(renamed, comma=cst.MaybeSentinel.DEFAULT))
        )
        gap, comment = _closed(gap, after, is_last)
        comments[origin] = comments.get(origin, "") + comment

    edits = [
        file.replace(statement, _code(_with_items(node, items, gap).with_changes(module=module)))
    ]
    additions = [f"from {origin} import {', '.join(each)}" for origin, each in leaving.items()]
    if additions:
        edit = file.add_after(statement, additions)
        if edit.text.endswith("\n"):
            edit = file.add_after(statement, list(map(str.__add__, additions, comments.values())))
        edits.append(edit)
    return edits


def _renamed(alias: cst.ImportAlias, name: str) -> cst.ImportAlias:
    local_name = alias.evaluated_alias or alias.evaluated_name
    if name == alias.evaluated_name:
        return alias
    asname = None if name == local_name else alias.asname or cst.AsName(cst.Name(local_name))
    return alias.with_changes(name=cst.Name(name), asname=asname)


def _closed(before: _Gap, after: _Gap, is_last: bool) -> tuple[_Gap, str]:
    """The gap that is left when a name goes, and the name's comment if it had a line to itself."""
    if isinstance(before, cst.ParenthesizedWhitespace):
        if not isinstance(after, cst.ParenthesizedWhitespace):
            return before, ""
        comment = f"  {after.first_line.comment.value}" if after.first_line.comment else ""
        lines = [*before.empty_lines, *after.empty_lines]
        return after.with_changes(first_line=before.first_line, empty_lines=lines), comment
    ends_line = isinstance(after, cst.ParenthesizedWhitespace)
    return (after if ends_line or is_last else before), ""


def _with_items(node: cst.ImportFrom, items: list[_Item], closing: _Gap) -> cst.ImportFrom:
    assert not isinstance(node.names, cst.ImportStar)
    aliases = []
    for item, following in itertools.pairwise(items):
        comma = cst.ensure_type(item.alias.comma, cst.Comma)
        aliases.append(
            replace(item.alias, comma=replace(comma, whitespace_after=following.gap_before))
        )
    has_last_comma = isinstance(node.names[-1].comma, cst.Comma)
    last_comma = cst.Comma() if has_last_comma else cst.MaybeSentinel.DEFAULT
    aliases.append(replace(items[-1].alias, comma=last_comma))
    if node.lpar is None or node.rpar is None:
        return node.with_changes(names=aliases)
    lpar, rpar = cst.LeftParen(items[0].gap_before), cst.RightParen(closing)
    return node.with_changes(names=aliases, lpar=lpar, rpar=rpar)


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)
