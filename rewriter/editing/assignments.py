"""The statements that `assign` and `define` add to the end of a module."""

import ast
from itertools import count
from typing import Any

from rewriter.editing import new_names
from rewriter.editing.workpiece import one_line
from rewriter.errors import RewriteError
from rewriter.locate import Binding
from rewriter.model import Define, Part, Rebind, import_as
from rewriter.patterns import Snippet, Tree, pattern, quote, snippet


def read(edit: Rebind) -> Snippet:
    """Its `code=`. Raises for what is wrong whatever module it meets."""
    parsed = snippet.read("code=", edit.code or "None")
    if parsed.kind != "expression":
        raise RewriteError(f"code= takes one expression, not\n{quote(parsed.written)}")
    for hole in parsed.holes.values():
        if str(hole) != "$MATCH":
            raise RewriteError(f"code= has no hole but $MATCH, and {hole} is another")
        if isinstance(edit, Define):
            raise RewriteError("define() has no old value for $MATCH to stand for: use assign()")
    return parsed


def expression(binding: Binding, edit: Rebind) -> dict[str, Any]:
    """The fields of an `Expression`."""
    parsed, imports = read(edit), new_names.imports_of(edit)
    nodes = list(ast.walk(parsed.nodes[0]))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    old = next((node.id for node in names if snippet.hole_in(node.id)), None)
    local = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
    local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    used = {node.id for node in names}
    return {
        "code": ast.unparse(parsed.nodes[0]),
        "old": old,
        "imports": [(name, statement) for name in imports for statement in imports[name]],
        "reads": sorted(used - local - {old, *imports, *dict(edit.bind)}),
        "shown": _statements(binding, parsed, imports, old, used),
    }


def _statements(
    binding: Binding,
    parsed: Snippet,
    imports: dict[str, list[str]],
    old: str | None,
    used: set[str],
) -> str:
    """They give the module no name that hides one of its own."""
    outline, spelled = binding.source.outline, binding.target.spelled

    def fresh(name: str) -> str:
        numbered = (f"{name}_{number}" for number in count(1))
        others = (each for each in numbered if each not in outline.names and each not in used)
        return next(others) if name in outline.names else name

    new = {name: own for name, own in imports.items() if own != [outline.plain_imports.get(name)]}
    aliases = {name: fresh(name) for name in new}
    lines = [import_as(aliases[name], statement) for name in new for statement in new[name]]
    if old:
        aliases[old] = spelled
        # Code that runs later would find the new value under the target's name.
        if any(isinstance(node, ast.Lambda | ast.GeneratorExp) for node in parsed.tree.parents):
            aliases[old] = fresh(f"_old_{binding.qualname.replace('.', '_')}")
            lines.append(f"{aliases[old]} = {spelled}")
    text = new_names.with_names(parsed.tree, aliases).strip()
    if "\n" in text or "#" in text:
        text = ast.unparse(Tree(f"({text}\n)").body[0])
    return "".join(f"{line}\n" for line in (*lines, f"{spelled} = {text}"))


def exemption(part: Part, name: str, own: list[str], around: list[str]) -> str:
    """Why `unless` or `where` says that a binding needs nothing, given the code behind it."""
    if part.where and not any(_found("where=", text, around) for text in part.where):
        return f"{name} has no {' or '.join(f'`{one_line(text)}`' for text in part.where)}"
    hits = (
        f"{name} has `{one_line(text)}`" for text in part.unless if _found("unless=", text, own)
    )
    return next(hits, "")


def _found(what: str, written: str, codes: list[str]) -> bool:
    return any(pattern.read(what, written).search(Tree(f"{code}\n")) for code in codes)
