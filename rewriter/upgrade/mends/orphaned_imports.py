"""A name is gone, and a merge has taken away its last use: its import goes too."""

import ast
import re

import libcst as cst

from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import Import
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.syntax import imported_name
from rewriter.upgrade.mend_table import Turn, mend
from rewriter.upgrade.outcomes import Mended
from rewriter.upgrade.user_file import TextEdit, UserFile, UserFiles


@mend(Turn.COPIES)
def remove_import(row: Row, files: UserFiles) -> Mended | None:
    """An import that was never used stays: the project may offer the name to its own users."""
    site = row.judgement.site
    if row.verdict is not Verdict.TARGET_MISSING or not isinstance(site, Import):
        return None
    file = files[site.place.file]
    at_first = UserFile(row.context.first.project.sources[file.path])
    for spot in file.statements_at(site.place.line):
        aliases = spot.node.names if isinstance(spot.node, ast.ImportFrom) else []
        for alias in aliases:
            name = imported_name(alias)
            is_orphaned = _is_read(at_first, name) and not _is_used(file, name, files)
            if alias.name == site.path[-1] and is_orphaned:
                summary = f"removed the import of `{name}`, which the merged code no longer uses"
                return Mended(summary, (_without(file, spot, alias),), works_on_baseline=True)
    return None


def _is_read(file: UserFile, name: str) -> bool:
    return any(isinstance(spot.node, ast.Name) for spot in file.top.search(name))


def _is_used(file: UserFile, name: str, files: UserFiles) -> bool:
    """A string may be in `__all__`, and a file that names this module may import it from here."""
    _, _, module = file.source.module.rpartition(".")
    is_named_elsewhere = any(other is not file for other in files.mentioning(name, module))
    is_quoted = re.search(rf"[\"']{name}\b", file.text) is not None
    return _is_read(file, name) or is_quoted or is_named_elsewhere


def _without(file: UserFile, spot: Spot, alias: ast.alias) -> TextEdit:
    statement = spot.node
    assert isinstance(statement, ast.ImportFrom) and spot.parent is not None
    if len(statement.names) == 1:
        last_line = statement.end_lineno or statement.lineno
        shares_a_line = any(len(file.statements_at(n)) > 1 for n in (statement.lineno, last_line))
        is_alone = any(value == [statement] for _, value in ast.iter_fields(spot.parent.node))
        if shares_a_line or is_alone:
            return file.replace(statement, "pass")
        return file.replace_lines(statement.lineno, last_line, "")
    code, _, _ = file.source.lines[alias.lineno - 1].partition("#")
    if code.strip() == f"{file.code(alias)},":  # The name has a line to itself.
        return file.replace_lines(alias.lineno, alias.lineno, "")
    line = cst.ensure_type(cst.parse_statement(file.code(statement)), cst.SimpleStatementLine)
    node = cst.ensure_type(line.body[0], cst.ImportFrom)
    assert not isinstance(node.names, cst.ImportStar)
    kept = list(node.names)
    removed = kept.pop(statement.names.index(alias))
    if alias is statement.names[-1] and "#" not in _code(kept[-1]):
        kept[-1] = kept[-1].with_changes(comma=removed.comma)
    return file.replace(statement, _code(node.with_changes(names=kept)))


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)
