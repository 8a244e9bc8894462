"""The statements by which a diff shows `assign` and `define`, at the end of a module."""

import ast
from typing import Any

from rewriter.editing import new_names
from rewriter.editing.free_name import free_name
from rewriter.editing.workpiece import one_line, unmet_where_reason
from rewriter.errors import RewriteError
from rewriter.locate import Binding
from rewriter.model import Define, Part, Rebind, import_as
from rewriter.patterns import (
    WHOLE_MATCH,
    Hole,
    Snippet,
    SnippetKind,
    Tree,
    hole_in,
    pattern,
    quote,
    snippet,
)


def read(edit: Rebind) -> Snippet:
    """Parse the `code=` of an `assign` or a `define`.

    Raises `RewriteError` unless it is one expression whose only hole is `$MATCH`, the old value.
    `define` has no old value, and so allows no hole.
    """
    # An edit that gives a value has no `code=`. "None" stands in for it, and passes the checks.
    code = snippet.read("code=", edit.code or "None")
    if code.kind is not SnippetKind.EXPRESSION:
        raise RewriteError(f"code= takes one expression, not\n{quote(code.written)}")
    for hole in code.holes.values():
        if hole != Hole(WHOLE_MATCH, is_run=False):
            raise RewriteError(f"code= has no hole but $MATCH, and {hole} is another")
        if isinstance(edit, Define):
            raise RewriteError("define() has no old value for $MATCH to stand for: use assign()")
    return code


def expression(binding: Binding, edit: Rebind) -> dict[str, Any]:
    """What is needed to evaluate an edit's `code=`, and to show it in a diff.

    The keys are the fields of `planning.binding_subject.Expression`. This is a plain dict because
    it goes into the cache.
    """
    code = read(edit)
    (value,) = code.nodes
    imports = new_names.imports_of(edit)
    old_value_name = _old_value_name(code)
    provided = {old_value_name, *imports, *dict(edit.bind)}
    return {
        "code": ast.unparse(value),
        "old": old_value_name,
        "imports": [(name, statement) for name in imports for statement in imports[name]],
        # The globals that the code needs of the module.
        "reads": sorted(_names_in(code) - new_names.bound_in(code.tree) - provided),
        "shown": _write_statements(binding, code, imports),
    }


def _names_in(code: Snippet) -> set[str]:
    return {node.id for node in code.tree.parents if isinstance(node, ast.Name)}


def _old_value_name(code: Snippet) -> str | None:
    """The marked name that stands for `$MATCH` in the parsed code. None if there is no `$MATCH`."""
    for name in _names_in(code):
        if hole_in(name):
            return name
    return None


def _write_statements(binding: Binding, code: Snippet, imports: dict[str, list[str]]) -> str:
    """The lines that would make the edit at the end of the module: imports, then the assignment.

    For `code="$MATCH * 2"` on `LIMIT`, that is `LIMIT = LIMIT * 2`. `imports` has the import
    statements for each name. A new name that the module already uses gets a number, as `os_1`.
    """
    outline = binding.source.outline
    target = binding.target.spelled
    taken = outline.names | _names_in(code)

    def choose_free_name(name: str) -> str:
        if name not in outline.names:
            return name
        return free_name(name, lambda candidate: candidate not in taken)

    lines = []
    aliases = {}
    for name, statements in imports.items():
        module_has_import = statements == [outline.plain_imports.get(name)]
        if not module_has_import:
            aliases[name] = choose_free_name(name)
            lines += [import_as(aliases[name], statement) for statement in statements]
    if match_name := _old_value_name(code):
        aliases[match_name] = target
        # A lambda or a generator runs later, when the target's name has the new value. So the old
        # value is saved under a name of its own.
        if any(isinstance(node, ast.Lambda | ast.GeneratorExp) for node in code.tree.parents):
            aliases[match_name] = choose_free_name(f"_old_{binding.qualname.replace('.', '_')}")
            lines.append(f"{aliases[match_name]} = {target}")

    value = new_names.with_names(code.tree, aliases).strip()
    if "\n" in value or "#" in value:  # Make it one line: unparsing drops breaks and comments.
        value = ast.unparse(Tree(f"({value}\n)").body[0])
    lines.append(f"{target} = {value}")
    return "".join(f"{line}\n" for line in lines)


def exemption(part: Part, name: str, own: list[str], around: list[str]) -> str:
    """Why `where=` or `unless=` says that a binding needs no change. Empty if neither does.

    `name` is the binding's name, for the message. `unless=` is searched for in `own`, the
    statements that define the binding. `where=` is searched for in `around`, those that define its
    container.
    """
    if part.where and not any(_is_found("where=", written, around) for written in part.where):
        return unmet_where_reason(name, part.where)
    for written in part.unless:
        if _is_found("unless=", written, own):
            return f"{name} has `{one_line(written)}`"
    return ""


def _is_found(what: str, written: str, codes: list[str]) -> bool:
    """Whether the pattern `written` matches in any of `codes`. `what` names it in an error."""
    return any(pattern.read(what, written).search(Tree(f"{code}\n")) for code in codes)
