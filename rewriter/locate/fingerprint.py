"""A digest of what a piece of syntax does, which is the same on every Python.

Users keep these digests in their code, so what goes into one can never change.
"""

import ast
import hashlib
from collections.abc import Iterator
from typing import Any

# Types, and the spelling of a string (`kind`) or of a t-string's field (`str`).
_PASSED_OVER = {"annotation", "returns", "type_params", "type_comment", "kind", "str", "ctx"}


def digest(node: ast.AST, in_class: bool) -> str:
    words: list[str] = []
    pending: list[Any] = list(_essence([node], in_class))
    while pending:  # No recursion: a long sum is a deep tree.
        item = pending.pop()
        if isinstance(item, ast.AST):
            own = sorted(_fields(item))
            words.append(f"{type(item).__name__}({','.join(name for name, _ in own)})")
            pending += (value for _, value in own)
        elif isinstance(item, list):
            words.append(f"[{len(item)}]")
            pending += item
        else:
            # `repr` of a string follows the Unicode release, and that of a long number is refused.
            words.append(hex(item) if type(item) is int else ascii(item))
    return hashlib.sha256(" ".join(words).encode()).hexdigest()


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Empty ones are left out, since each Python adds some."""
    for name, value in ast.iter_fields(node):
        if isinstance(node, ast.JoinedStr):
            value = list(_joined(value))
        elif isinstance(value, list):
            value = list(_essence(value, isinstance(node, ast.ClassDef)))
        if name not in _PASSED_OVER and value is not None and value != []:
            yield name, value


def _essence(items: list[Any], in_class: bool) -> Iterator[Any]:
    for item in items:
        is_prose = isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)
        # In a class, that a name has an annotation makes it a dataclass's field.
        if isinstance(item, ast.AnnAssign) and not in_class:
            yield from [ast.Assign([item.target], item.value)] if item.value else []
        elif not is_prose and not isinstance(item, ast.Pass):
            yield item


def _joined(values: list[ast.expr]) -> Iterator[object]:
    """Pythons differ in where they cut the text of an f-string, and in keeping empty pieces."""
    text = ""
    for value in values:
        if isinstance(value, ast.Constant):
            text += str(value.value)
        else:
            yield from (text, value)
            text = ""
    yield text
