"""Values that a string patch formats into its new text, as names that the new code reads."""

import ast
import re
import string
from contextlib import suppress
from typing import Any

from rewriter.derive.imitation import RefusalError
from rewriter.locate import Function, Source
from rewriter.patterns import Tree


class Fields:
    def __init__(self, original: Function, patcher: Source) -> None:
        self._taken = {*original.source.outline.names, *patcher.outline.names}
        self._taken |= set(re.findall(r"\w+", original.text))
        self._names: dict[str, str] = {}

    def filled(self, step: tuple[Any, ...]) -> tuple[Any, ...]:
        """A step of the patch with a name for each field, if all of them are plain."""
        form = dict(step[3]).get("form") if step[0] == "replace" else None
        with suppress(ValueError):
            parts = list(string.Formatter().parse(form or ""))
            if parts and all(
                f is None or (f.isidentifier() and not spec) for _, f, spec, _ in parts
            ):
                self._taken |= set(re.findall(r"\w+", "".join(part[0] for part in parts)))
                text = "".join(plain + (self._name(f) if f else "") for plain, f, _, _ in parts)
                return (*step[:2], text, step[3])
        return step

    def of(self, text: str) -> tuple[str, ...]:
        """The names in the text that the patch makes. Each has to stand there as a value."""
        nodes = Tree(text).parents
        read = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
        for field, name in self._names.items():
            if read.count(name) != len(re.findall(rf"\b{name}\b", text)) or name not in read:
                raise RefusalError(
                    f"`{field}` is formatted into the code at run time, and not as a value: write "
                    "that edit by hand"
                )
        return tuple(self._names.values())

    def _name(self, field: str) -> str:
        name = field.upper()
        while field not in self._names and name in self._taken:
            name += "_"
        self._taken.add(name)
        return self._names.setdefault(field, name)
