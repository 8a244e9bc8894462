"""The statements by which a diff shows `assign` and `define`, at the end of a module."""

import ast
from typing import Any

from rewriter.editing import new_names
from rewriter.editing.free_name import free_name
from rewriter.editing.workpiece import has_none_of, one_line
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
    """Parse an edit's `code=`. Raises for what is wrong with it whatever module it meets."""
    code = snippet.read("code=", edit.code or "None")  # It may have a value instead.
    if code.kind is not SnippetKind.EXPRESSION:
        raise RewriteError(f"code= takes one expression, not\n{quote(code.written)}")
    for hole in code.holes.values():
        if hole != Hole(WHOLE_MATCH, is_run=False):
            raise RewriteError(f"code= has no hole but $MATCH, and {hole} is another")
        if isinstance(edit, Define):
            raise RewriteError("define() has no old value for $MATCH to stand for: use assign()")
    return code


def expression(binding: Binding, edit: Rebind) -> dict[str, Any]:
    """The fields of the planner's `Expression` for a `code=`, as plain data for the cache."""
    code = read(edit)
    (value,) = code.nodes
    imports = new_names.imports_of(edit)
    old = _old_value_name(code)
    provided = {old, *imports, *dict(edit.bind)}
    return {
        "code": ast.unparse(value),
        "old": old,
        "imports": [(name, statement) for name in imports for statement in imports[name]],
        # The globals that the code needs of the module.
        "reads": sorted(_names_in(code) - new_names.bound_in(code.tree) - provided),
        "shown": _statements(binding, code, imports),
    }


def _names_in(code: Snippet) -> set[str]:
    return {node.id for node in code.tree.parents if isinstance(node, ast.Name)}


def _old_value_name(code: Snippet) -> str | None:
    """The name as which `$MATCH`, the old value, was parsed. None if the code does not use it."""
    for name in _names_in(code):
        if hole_in(name):
            return name
    return None


def _statements(binding: Binding, code: Snippet, imports: dict[str, list[str]]) -> str:
    """The lines that would make the edit at the end of the module: imports, then the assignment.

    For `code="$MATCH * 2"` on `LIMIT`, that is `LIMIT = LIMIT * 2`. A name that these lines add is
    numbered if the module has it already.
    """
    outline = binding.source.outline
    target = binding.target.spelled
    taken = outline.names | _names_in(code)

    def module_name_for(name: str) -> str:
        if name not in outline.names:
            return name
        return free_name(name, lambda candidate: candidate not in taken)

    lines = []
    aliases = {}
    for name, statements in imports.items():
        if statements != [outline.plain_imports.get(name)]:  # Else the module has it already.
            aliases[name] = module_name_for(name)
            lines += [import_as(aliases[name], statement) for statement in statements]
    if old := _old_value_name(code):
        aliases[old] = target
        # A lambda or a generator runs later, when the target's name has the new value. So the old
        # value is saved under a name of its own.
        if any(isinstance(node, ast.Lambda | ast.GeneratorExp) for node in code.tree.parents):
            aliases[old] = module_name_for(f"_old_{binding.qualname.replace('.', '_')}")
            lines.append(f"{aliases[old]} = {target}")

    value = new_names.with_names(code.tree, aliases).strip()
    if "\n" in value or "#" in value:  # Unparsing drops line breaks and comments.
        value = ast.unparse(Tree(f"({value}\n)").body[0])
    lines.append(f"{target} = {value}")
    return "".join(f"{line}\n" for line in lines)


def exemption(part: Part, name: str, own: list[str], around: list[str]) -> str:
    """Why `where=` or `unless=` says that a binding needs nothing. Empty if neither does.

    `own` is the code behind the binding, and `around` the code behind its container.
    """
    if part.where and not any(_is_found("where=", written, around) for written in part.where):
        return has_none_of(name, part.where)
    for written in part.unless:
        if _is_found("unless=", written, own):
            return f"{name} has `{one_line(written)}`"
    return ""


def _is_found(what: str, written: str, codes: list[str]) -> bool:
    return any(pattern.read(what, written).search(Tree(f"{code}\n")) for code in codes)
