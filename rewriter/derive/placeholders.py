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
        self._names: dict[str, str] = {}  # From a format field's name to its placeholder.

    def fill_in(self, operation: Operation) -> Operation:
        """The operation with a placeholder for each format field in its new text.

        `operation.form` is the format string that the patch calls `.format` on. If there is none,
        or it has a field that is no plain name, the operation is returned unchanged. New
        placeholders are remembered, so a field has the same placeholder in every operation.
        """
        if operation.action != Action.REPLACE or not _has_only_plain_fields(operation.form):
            return operation
        # Each piece is a tuple: literal text, the next field's name or None, format, conversion.
        pieces = list(string.Formatter().parse(operation.form))
        literal_text = "".join(literal for literal, _, _, _ in pieces)
        self._taken.update(re.findall(r"\w+", literal_text))
        text = ""
        for literal, field, _, _ in pieces:
            text += literal
            if field:
                text += self._reserve_name(field)
        return replace(operation, new=text)

    def check_uses(self, text: str) -> tuple[str, ...]:
        """Check how the patched text uses the placeholders, and return their names.

        Each placeholder must occur, and only as a variable that is read. In `x.{method}()` or
        inside a string, a name would not stand for the field's value, so the patch is refused.
        """
        name_nodes = [node for node in Tree(text).parents if isinstance(node, ast.Name)]
        read = [node.id for node in name_nodes if isinstance(node.ctx, ast.Load)]
        for field, name in self._names.items():
            times_written = len(re.findall(rf"\b{name}\b", text))
            if name not in read or read.count(name) != times_written:
                raise RefusalError(
                    f"`{field}` is formatted into the code at run time, and not as a value: write "
                    "that edit by hand"
                )
        return tuple(self._names.values())

    def _reserve_name(self, field: str) -> str:
        """A field's placeholder, which is chosen and reserved on first use.

        The field `start` gets `START`, with underscores appended until the name is free.
        """
        if field not in self._names:
            name = field.upper()
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[field] = name
        return self._names[field]


def _has_only_plain_fields(form: str) -> bool:
    """Whether `form` is a valid format string whose fields are all plain names, like `{a}`.

    `{0}`, `{a.b}` and `{a:3}` are not plain. An empty `form` means that there is no format string.
    """
    if not form:
        return False
    try:
        pieces = list(string.Formatter().parse(form))
    except ValueError:
        return False
    return all(field is None or (field.isidentifier() and not spec) for _, field, spec, _ in pieces)
