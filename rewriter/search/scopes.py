"""Which function, class or module each logical line belongs to, told by its indentation."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from rewriter.search.lines import Line

_GAP = r"[\s\\]+"  # Blanks, and line ends after a backslash.
_DEFINITION = re.compile(rf"(?:async{_GAP})?(?P<keyword>def|class){_GAP}(?P<name>[^\s\\(\[:]+)")
_ACCESSOR = re.compile(r"@[\w.]+(?P<suffix>\.(?:setter|deleter))\b")  # As in `@size.setter`.


class Scope(NamedTuple):
    """An outermost function with all that is in it, or the own lines of a class or the module.

    One is made for every function of a library, so it is a tuple.
    """

    qualname: str
    lines: list[Line]
    indent: int  # That of its `def` or `class` line.
    # For a function, the offset from which an edit can reach its code. None for any other scope.
    body_start: int | None

    @property
    def is_function(self) -> bool:
        return self.body_start is not None

    def is_editable_at(self, offset: int) -> bool:
        return self.body_start is not None and offset >= self.body_start


def scopes(lines: Iterable[Line]) -> list[Scope]:
    """Groups a file's logical lines into scopes: the module, each class, each outermost function.

    The scopes are in the order in which they start, the module first. This file has three:

        import os                 the module
        class A:                  A
            @property             A.size
            def size(self):       A.size
                def inner(): ...  A.size
            limit = 1             A
    """
    # The module is indented less than any line, so that no line leaves it.
    current = Scope(qualname="", lines=[], indent=-1, body_start=None)
    found = [current]
    enclosing: list[Scope] = []  # The scopes around `current`, the innermost last.
    decorators: list[Line] = []  # Held back for the scope of the `def` or `class` that follows.
    for line in lines:
        while line.indent <= current.indent:  # The line is not in this scope's block.
            current = enclosing.pop()
        if current.body_start is not None:  # In a function, which keeps all that is nested in it.
            current.lines.append(line)
        elif line.text.startswith("@"):
            decorators.append(line)
        elif definition := _DEFINITION.match(line.text):
            enclosing.append(current)
            current = _new_scope(current, decorators, line, definition)
            found.append(current)
            decorators = []
        else:
            current.lines.append(line)
    return found


def _new_scope(
    outer: Scope, decorators: list[Line], header: Line, definition: re.Match[str]
) -> Scope:
    """The scope that a `def` or `class` line opens. `definition` is `_DEFINITION`'s match of it."""
    name = unicodedata.normalize("NFKC", definition["name"])  # That is how Python reads a name.
    # A property's functions share one name, so targets tell them apart as `size.setter`.
    for decorator in decorators:
        if accessor := _ACCESSOR.match(decorator.text):
            name += accessor["suffix"]
    qualname = f"{outer.qualname}.{name}" if outer.qualname else name

    # The offset from which an edit can reach the code. Only a function's body can be edited.
    if definition["keyword"] == "class":
        body_start = None
    elif header.text.endswith(":"):
        body_start = header.end
    else:  # The body may stand on the line of the `def`.
        body_start = header.start
    return Scope(qualname, [*decorators, header], header.indent, body_start)
