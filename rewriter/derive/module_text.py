"""The text of the module that `rewriter derive` prints, laid out as a formatter would."""

import re
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from rewriter.derive.cutouts import reindented
from rewriter.derive.pair import Original

# A dict is the value of `bind=`: for each name in the new code, the variable that has its value.
OptionValue = str | int | list[str] | dict[str, str]
Options = dict[str, OptionValue]

_LINE_WIDTH = 100
_INDENT = "    "
# The words of a name in either style: "HTTPServer.get_2" has HTTP, Server, get and 2.
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")


@dataclass(frozen=True)
class EditCall:
    """One call in the transform's `edits=`, such as `replace("a", "b", count=2)`."""

    function: str
    texts: tuple[str, ...] = ()  # Its positional arguments, which are written as strings.
    options: Options = field(default_factory=dict)
    reference: str = ""  # A name in the module, which is written bare as the first argument.


def module_text(
    original: Original,
    calls: list[EditCall],
    *,
    imports: str = "",
    definitions: str = "",
    variables: tuple[str, ...] = (),
) -> str:
    """The text of a module that declares one `Transform` of the original, with `calls` as edits.

    `imports` is text that goes before the line `from rewriter import ...`, and `definitions` is
    text that goes after it. With `variables`, it declares a function `make_transform` that takes
    them and returns the transform.
    """
    arguments = [_literal(_transform_name(original)), f"target={_literal(str(original.target))}"]
    if requirement := _requirement(original):
        arguments.append(f"requires={_literal(requirement)}")
    outer = _INDENT if variables else ""
    edits = [_call_text(call, indent=outer + 2 * _INDENT) for call in calls]
    arguments.append(f"edits=[{_one_per_line(edits, indent=outer + _INDENT)}]")
    used = ", ".join(["Transform", *sorted({call.function for call in calls})])
    top = f"{imports}from rewriter import {used}\n\n{definitions}"
    declaration = f"Transform({_one_per_line(arguments, indent=outer)})"
    if variables:
        return f"{top}\ndef make_transform({', '.join(variables)}):\n{outer}return {declaration}\n"
    return f"{top}transform = {declaration}\n"


def _transform_name(original: Original) -> str:
    """For `Trainer.compute_loss`, "trainer-compute-loss"."""
    return "-".join(_WORD.findall(original.target.qualname)).lower() or "derived"


def _requirement(original: Original) -> str | None:
    """The value for `requires=`, such as "shop>=1.2". None if the original's version is unknown."""
    release = original.release
    if release is None:
        return None
    try:
        # `public` drops a local suffix such as `+cpu`, which `>=` does not allow.
        return f"{release.name}>={Version(release.version).public}"
    except InvalidVersion:
        return None


def _call_text(call: EditCall, indent: str) -> str:
    """A call as source, for a line with this indentation. It is on one line if that fits."""
    inner = indent + _INDENT
    arguments = [call.reference] if call.reference else []
    arguments += [_literal(text, inner) for text in call.texts]
    arguments += [f"{name}={_option_text(value, inner)}" for name, value in call.options.items()]
    one_line = f"{call.function}({', '.join(arguments)})"
    if len(f"{indent}{one_line},") <= _LINE_WIDTH and "\n" not in one_line:
        return one_line
    return f"{call.function}({_one_per_line(arguments, indent)})"


def _option_text(value: OptionValue, indent: str) -> str:
    """The value of a keyword argument, as Python source."""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, str):
        return _literal(value, indent)
    if isinstance(value, dict):
        entries = [f"{_literal(name)}: {variable}" for name, variable in value.items()]
        return f"{{{', '.join(entries)}}}"
    literals = [_literal(text, indent) for text in value]
    if len(literals) == 1:  # An option that takes a list also takes one text alone.
        return literals[0]
    return f"[{_one_per_line(literals, indent)}]"


def _one_per_line(items: list[str], indent: str) -> str:
    """The text between two brackets, with each item on a line of its own and a comma after it.

    `indent` is the indentation of the closing bracket. The items are one level deeper.
    """
    lines = "".join(f"{indent}{_INDENT}{item},\n" for item in items)
    return f"\n{lines}{indent}"


def _literal(text: str, indent: str = "") -> str:
    """A text as a Python string literal.

    A text of one line gets double quotes, if it has no quotes itself. A text of several lines
    becomes a block in triple quotes, indented by `indent`, since edits ignore a pattern's
    indentation. A text that cannot be written in these ways falls back on `repr`.
    """
    if "\n" not in text:
        if '"' in text or "'" in text:
            return repr(text)
        escaped = repr(text)[1:-1]  # Without the single quotes that `repr` puts around it.
        return f'"{escaped}"'
    quotes = "'''" if '"""' in text else '"""'
    is_readable = all(character.isprintable() or character in "\n\t" for character in text)
    if quotes in text or not is_readable:
        return repr(text)
    prefix = "r" if "\\" in text else ""
    return f"{prefix}{quotes}\n{indent}{reindented(text, new=indent)}\n{indent}{quotes}"
