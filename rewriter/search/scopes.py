"""Which function, class or module each logical line belongs to."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from rewriter.search.lines import Line

_DEFINITION = re.compile(r"(?:async[\s\\]+)?(def|class)[\s\\]+([^\s\\(\[:]+)")
_ACCESSOR = re.compile(r"@[\w.]+(\.(?:setter|deleter))\b")


class Scope(NamedTuple):
    """An outermost function with all that is in it, or the own lines of a class or the module."""

    qualname: str
    lines: list[Line]
    indent: int
    body: int | None  # For a function, the offset from which an edit can reach its code.


def scopes(lines: Iterable[Line]) -> list[Scope]:
    scope = Scope("", [], -1, None)
    found = [scope]
    around: list[Scope] = []
    decorators: list[Line] = []
    for line in lines:
        while line.indent <= scope.indent:
            scope = around.pop()
        if scope.body is not None:
            scope.lines.append(line)
        elif line.text.startswith("@"):
            decorators.append(line)
        elif definition := _DEFINITION.match(line.text):
            around.append(scope)
            scope = _enter(scope, definition, [*decorators, line])
            found.append(scope)
            decorators = []
        else:
            scope.lines.append(line)
    return found


def _enter(outer: Scope, definition: re.Match[str], lines: list[Line]) -> Scope:
    accessors = filter(None, (_ACCESSOR.match(line.text) for line in lines))
    name = unicodedata.normalize("NFKC", definition[2]) + "".join(each[1] for each in accessors)
    header = lines[-1]
    # The body may stand on the line of the `def`.
    body = header.start + len(header.text) * header.text.endswith(":")
    qualname = f"{outer.qualname}.{name}".lstrip(".")
    return Scope(qualname, lines, header.indent, body if definition[1] == "def" else None)
