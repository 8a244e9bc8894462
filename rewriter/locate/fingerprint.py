"""A digest of what a piece of syntax does, which is the same on every Python.

Layout, comments, docstrings and types do not count. Users keep these digests in `reviewed=`, so
what goes into one can never change.
"""

import ast
import hashlib
from collections.abc import Iterator
from typing import Any

# Types, and the spelling of a string (`kind`) or of a t-string's field (`str`).
_IGNORED_FIELDS = {"annotation", "returns", "type_params", "type_comment", "kind", "str", "ctx"}


def digest(node: ast.AST, in_class: bool) -> str:
    """Hashes a syntax tree, written out as a word for each node, list and plain value.

    A node's word names its type and its fields. The fields' values follow, the last one first. So
    the expression `-x` is written `UnaryOp(op,operand) Name(id) 'x' USub()`.

    `in_class` says that the node stands in a class's body, where having an annotation counts.
    """
    words: list[str] = []
    pending: list[Any] = list(_without_inert([node], in_class))
    while pending:  # No recursion: a long sum is a deep tree.
        item = pending.pop()
        if isinstance(item, ast.AST):
            fields = dict(sorted(_telling_fields(item)))
            words.append(f"{type(item).__name__}({','.join(fields)})")
            pending += fields.values()
        elif isinstance(item, list):
            words.append(f"[{len(item)}]")
            pending += item
        elif type(item) is int:
            words.append(hex(item))  # Python refuses the `repr` of a very long number.
        else:
            words.append(ascii(item))  # The `repr` of a string follows the Unicode release.
    return hashlib.sha256(" ".join(words).encode()).hexdigest()


def _telling_fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """The name and the value of each field of a node that goes into the digest.

    Empty fields are left out, so that a field which a new Python adds changes no digest.
    """
    for name, value in ast.iter_fields(node):
        if isinstance(node, ast.JoinedStr):  # An f-string, whose only field has its pieces.
            value = list(f_string_pieces(node))
        elif isinstance(value, list):
            value = list(_without_inert(value, in_class=isinstance(node, ast.ClassDef)))
        if name not in _IGNORED_FIELDS and value is not None and value != []:
            yield name, value


def _without_inert(items: list[Any], in_class: bool) -> Iterator[Any]:
    """Drops the statements that do nothing, such as docstrings and `pass`, from a list of nodes.

    Outside a class's body it also drops `x: int`, and turns `x: int = 1` into `x = 1`.
    """
    for item in items:
        is_docstring = isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        if is_docstring or isinstance(item, ast.Pass):
            continue
        # In a class an annotation counts, since it can make the name a dataclass's field.
        has_idle_annotation = isinstance(item, ast.AnnAssign) and not in_class
        if not has_idle_annotation:
            yield item
        elif item.value is not None:
            yield ast.Assign([item.target], item.value)


def f_string_pieces(string: ast.JoinedStr) -> Iterator[str | ast.expr]:
    """An f-string as text, field, text, ..., field, text, where any text may be empty.

    Pythons differ in where they cut the text, and in whether they keep empty pieces. On all of
    them, `f"a{x}{y}"` gives "a", the node of `{x}`, "", the node of `{y}`, and "".
    """
    text = ""
    for value in string.values:
        if isinstance(value, ast.Constant):
            text += str(value.value)
        else:
            yield text
            yield value
            text = ""
    yield text
