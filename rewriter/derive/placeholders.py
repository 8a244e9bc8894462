"""Names for the values that a string patch formats into its new text at run time.

Source does not show what `"sum(x, {start})".format(start=...)` gives. So the new text becomes
`sum(x, START)`, and the user is told to give `START` that value in their module.
"""

import ast
import re
import string
from dataclasses import replace

from rewriter.audit.string_patch import Action, Operation
from rewriter.derive.pair import RefusalError
from rewriter.locate import Function, Source
from rewriter.patterns import Tree


class Placeholders:
    """Gives each format field of one patch a name that neither file uses."""

    def __init__(self, original: Function, users_file: Source) -> None:
        self._taken = {*original.source.outline.names, *users_file.outline.names}
        self._taken.update(re.findall(r"\w+", original.text))
        self._names: dict[str, str] = {}  # By the field of the format string.

    def filled(self, operation: Operation) -> Operation:
        """The operation with a name for each field, if its new text is a plain format string."""
        if operation.action != Action.REPLACE or not _has_only_plain_fields(operation.form):
            return operation
        # Each piece is literal text, and then a field's name (or None), format and conversion.
        pieces = list(string.Formatter().parse(operation.form))
        literal_text = "".join(literal for literal, _, _, _ in pieces)
        self._taken.update(re.findall(r"\w+", literal_text))
        text = ""
        for literal, field, _, _ in pieces:
            text += literal
            if field:
                text += self._name_for(field)
        return replace(operation, new=text)

    def used_in(self, text: str) -> tuple[str, ...]:
        """The placeholders' names, once it is checked that the patched text reads each as a
        variable.

        In `x.{method}()` or inside a string, a name would not stand for its value, so that is
        refused.
        """
        names = [node for node in Tree(text).parents if isinstance(node, ast.Name)]
        read = [node.id for node in names if isinstance(node.ctx, ast.Load)]
        for field, name in self._names.items():
            times_written = len(re.findall(rf"\b{name}\b", text))
            if name not in read or read.count(name) != times_written:
                raise RefusalError(
                    f"`{field}` is formatted into the code at run time, and not as a value: write "
                    "that edit by hand"
                )
        return tuple(self._names.values())

    def _name_for(self, field: str) -> str:
        """A field's placeholder: `START` for `start`, with underscores added until it is free."""
        if field not in self._names:
            name = field.upper()
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[field] = name
        return self._names[field]


def _has_only_plain_fields(form: str) -> bool:
    """Whether it is a format string with fields such as `{a}`, and no `{0}`, `{a.b}` or `{a:3}`."""
    if not form:
        return False
    try:
        pieces = list(string.Formatter().parse(form))
    except ValueError:
        return False
    return all(field is None or (field.isidentifier() and not spec) for _, field, spec, _ in pieces)
