"""For a copy that shares little with its original: a module that holds it, and an `override`."""

import ast

from rewriter.derive import excerpts, writing
from rewriter.derive.imitation import Original
from rewriter.derive.meanings import Meanings
from rewriter.derive.shapes import Code, likeness
from rewriter.locate.excerpt import excerpts_of
from rewriter.patterns import Tree, pattern, splice
from rewriter.planning import review

_LEAST_STATEMENTS = 3  # A shorter function is one small edit, however it changes.
_LITTLE = 0.25  # The likeness of two bodies below which edits would only repeat them both.


def shares_little(old: Code, new: Code) -> bool:
    statements = (dict(pattern.statements(code.tree)) for code in (old, new))
    docstrings = (len(code.body.block) - len(code.body.essence) for code in (old, new))
    longest = max(len(every) - 1 - own for every, own in zip(statements, docstrings, strict=True))
    mine, theirs = (code.words(code.body.essence) for code in (old, new))
    is_kept = 2 * len(mine & theirs) > len(mine)
    return longest >= _LEAST_STATEMENTS and not is_kept and likeness(mine, theirs) < _LITTLE


def module(meanings: Meanings, original: Original) -> str:
    """The imports stand in the function, so that `diff` and `check` run without the library."""
    tree = Tree(meanings.copy.text)
    function = tree.function
    name = f"{function.name.strip('_')}_replacement"
    defaults = filter(None, [*function.args.defaults, *function.args.kw_defaults])
    early = {n.id for each in defaults for n in ast.walk(each) if isinstance(n, ast.Name)}
    outer, inner = (
        sorted(filter(None, map(meanings.from_elsewhere, names)), key=lambda s: s[0] == "f")
        for names in (sorted(early), meanings.reads)
    )
    start, end = tree.header(function)
    first = function.body[ast.get_docstring(function) is not None and len(function.body) > 1]
    at, indent = tree.span(first)[0], tree.indent_of(first)
    is_on_header = at < tree.line_end(end)
    joint = "; " if is_on_header else f"\n{indent}"
    named = tree.text.index(function.name, tree.text.index("def", start) + 3)
    changes = [
        (named, named + len(function.name), name),
        (at, at, "".join(statement + joint for statement in inner)),
    ]
    text = excerpts.shifted(splice(tree.text, changes)[start:].rstrip(), tree.indent, "")
    mark = f"{original.release[1]}:" if original.release else ""
    reviewed = mark + review.fingerprint(excerpts_of(original.function))
    call = writing.Call("override", (), {"reviewed": reviewed}, name)
    opening = "".join(f"{line}\n" for line in ("from __future__ import annotations", "", *outer))
    return writing.module(original, [call], opening, f"\n{text}\n\n\n")
