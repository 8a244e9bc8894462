"""Code whose own text is part of a program's output, as in `f"{x=}"`."""

import ast

from rewriter.locate.syntax import string_of
from rewriter.upgrade.user_file import TextEdit, UserFile


def is_printed(file: UserFile, edit: TextEdit) -> bool:
    """Whether an edit lies in such code. Python 3.11 may misplace it, so the edit is tried."""
    for spot in file.expressions_at(file.line_of(edit.start)):
        if isinstance(spot.node, ast.JoinedStr):
            start, end = file.start(spot.node), file.end(spot.node)
            if start < edit.start and edit.end < end:
                code = file.text[start : edit.start] + edit.text + file.text[edit.end : end]
                try:
                    return _labels(ast.parse(f"({code})")) != _labels(spot.node)
                except SyntaxError:  # It needs the mend's other edits.
                    continue
    return False


def _labels(code: ast.AST) -> list[str]:
    texts = filter(None, map(string_of, ast.walk(code)))
    return sorted(text for text in texts if text.rstrip().endswith("="))
