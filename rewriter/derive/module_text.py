"""The text of the module that `rewriter derive` prints, laid out as a formatter would."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.version import InvalidVersion, Version

from rewriter.derive.cutouts import reindented
from rewriter.derive.pair import Original
from rewriter.model import Target
from rewriter.wording import printable

# A dict is the value of `bind=`: for each name in the new code, the variable that has its value.
OptionValue = str | int | list[str] | dict[str, str]
Options = dict[str, OptionValue]

_LINE_WIDTH = 100
INDENT = "    "
# The words of a name in either style: "HTTPServer.get_2" has HTTP, Server, get and 2.
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")


@dataclass(frozen=True)
class EditCall:
    """One call in the transform's `edits=`, such as `replace("a", "b", count=2)`."""

    function: str
    texts: tuple[str, ...] = ()  # Its positional arguments, which are written as strings.
    options: Options = field(default_factory=dict)
    reference: str = ""  # A name in the module, which is written bare as the first argument.

    def with_parameters(self, parameters: dict[str, str]) -> "EditCall":
        """The call with a `bind=` that reads each variable from its parameter."""
        bound = self.options.get("bind")
        if not isinstance(bound, dict):
            return self
        renamed = {name: parameters[variable] for name, variable in bound.items()}
        return replace(self, options=self.options | {"bind": renamed})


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
    outer = INDENT if variables else ""
    name = "-".join(name_words(original.target.qualname)) or "derived"
    parameters = parameter_names(variables, calls)
    calls = [call.with_parameters(parameters) for call in calls]
    declared = declaration(name, original.target, requirement(original), calls, outer, _LINE_WIDTH)
    used = ", ".join(["Transform", *sorted({call.function for call in calls})])
    top = f"{imports}from rewriter import {used}\n\n{definitions}"
    if variables:
        header = f"def make_transform({', '.join(parameters.values())}):"
        return f"{top}\n{header}\n{outer}return {declared}\n"
    return f"{top}transform = {declared}\n"


def parameter_names(variables: Iterable[str], calls: Iterable[EditCall]) -> dict[str, str]:
    """The parameter for each variable. One named like a function of rewriter's must not hide it."""
    used = {"Transform", *(call.function for call in calls)}
    return {name: f"{name}_" if name in used else name for name in variables}


def declaration(
    name: str, target: Target, requires: str | None, calls: list[EditCall], indent: str, width: int
) -> str:
    """The call of `Transform`, for a line with this indentation in a file of this width."""
    arguments = [_literal(name), f"target={_literal(str(target))}"]
    if requires:
        arguments.append(f"requires={_literal(requires)}")
    edits = [_call_text(call, indent + 2 * INDENT, width) for call in calls]
    arguments.append(f"edits=[{bracketed(edits, indent + INDENT)}]")
    return f"Transform({bracketed(arguments, indent)})"


def name_words(name: str) -> list[str]:
    """For `Trainer.compute_loss`: trainer, compute and loss."""
    return [word.lower() for word in _WORD.findall(name)]


def requirement(original: Original) -> str | None:
    """The value for `requires=`, such as "shop>=1.2". None if the original's version is unknown."""
    release = original.release
    if release is None:
        return None
    try:
        # `public` drops a local suffix such as `+cpu`, which `>=` does not allow.
        return f"{release.name}>={Version(release.version).public}"
    except InvalidVersion:
        return None


def _call_text(call: EditCall, indent: str, width: int) -> str:
    """A call as source, for a line with this indentation. It is on one line if that fits."""
    inner = indent + INDENT
    arguments = [call.reference] if call.reference else []
    arguments += [_literal(text, inner) for text in call.texts]
    arguments += [
        f"{name}={_option_text(value, inner, width)}" for name, value in call.options.items()
    ]
    one_line = f"{call.function}({', '.join(arguments)})"
    if len(f"{indent}{one_line},") <= width and "\n" not in one_line:
        return one_line
    return f"{call.function}({bracketed(arguments, indent)})"


def _option_text(value: OptionValue, indent: str, width: int) -> str:
    """The value of a keyword argument, as Python source."""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, str):
        return _literal(value, indent)
    if isinstance(value, dict):
        entries = [f"{_literal(name)}: {variable}" for name, variable in value.items()]
        one_line = f"{{{', '.join(entries)}}}"
        fits = len(f"{indent}bind={one_line},") <= width
        return one_line if fits else f"{{{bracketed(entries, indent)}}}"
    literals = [_literal(text, indent) for text in value]
    if len(literals) == 1:  # An option that takes a list also takes one text alone.
        return literals[0]
    return f"[{bracketed(literals, indent)}]"


def bracketed(items: list[str], indent: str) -> str:
    """The text between two brackets, with each item on a line of its own and a comma after it.

    `indent` is the indentation of the closing bracket. The items are one level deeper.
    """
    lines = "".join(f"{indent}{INDENT}{item},\n" for item in items)
    return f"\n{lines}{indent}"


def _literal(text: str, indent: str = "") -> str:
    """A text as a Python string literal.

    A text of several lines becomes a block in triple quotes, indented by `indent`, since edits
    ignore a pattern's indentation. One that cannot be written so goes on one line, with escapes.
    """
    if "\n" not in text:
        return one_line_literal(text)
    quotes = "'''" if '"""' in text else '"""'
    is_readable = all(character.isprintable() or character in "\n\t" for character in text)
    if quotes in text or not is_readable:
        return one_line_literal(text)
    prefix = "r" if "\\" in text else ""
    return f"{prefix}{quotes}\n{indent}{reindented(text, new=indent)}\n{indent}{quotes}"


def one_line_literal(text: str) -> str:
    """A literal for exactly this text, in double quotes unless those need more escapes."""
    quote = "'" if text.count('"') > text.count("'") else '"'
    escaped = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    return f"{quote}{printable(escaped)}{quote}"
