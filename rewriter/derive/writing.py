"""The module that `rewriter derive` prints."""

import re
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from rewriter.derive.excerpts import shifted
from rewriter.derive.imitation import Original

_WIDTH = 100
_STEP = "    "


class Call(NamedTuple):
    """One edit. Its texts and options are data, and `code` is written as it is."""

    function: str
    texts: tuple[str, ...]
    options: dict[str, object]
    code: str = ""


def module(original: Original, calls: list[Call], opening: str = "", body: str = "") -> str:
    """`opening` and `body` stand before and after the import from rewriter."""
    names = ", ".join(["Transform", *sorted({call.function for call in calls})])
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+", original.target.qualname)
    arguments = [
        _text("-".join(words).lower() or "derived"),
        f"target={_text(str(original.target))}",
    ]
    if requirement := _requirement(original):
        arguments.append(f"requires={_text(requirement)}")
    arguments.append(f"edits=[\n{''.join(_call(call, 2 * _STEP) for call in calls)}{_STEP}]")
    listed = "".join(f"{_STEP}{argument},\n" for argument in arguments)
    return f"{opening}from rewriter import {names}\n\n{body}transform = Transform(\n{listed})\n"


def _requirement(original: Original) -> str | None:
    if not original.release:
        return None
    try:
        return f"{original.release[0]}>={Version(original.release[1]).public}"
    except InvalidVersion:
        return None


def _call(call: Call, indent: str) -> str:
    inner = indent + _STEP
    arguments = [call.code] * bool(call.code) + [_text(text, inner) for text in call.texts]
    arguments += (f"{name}={_value(value, inner)}" for name, value in call.options.items())
    line = f"{indent}{call.function}({', '.join(arguments)}),"
    if len(line) <= _WIDTH and "\n" not in line:
        return f"{line}\n"
    listed = "".join(f"{inner}{argument},\n" for argument in arguments)
    return f"{indent}{call.function}(\n{listed}{indent}),\n"


def _value(value: object, indent: str) -> str:
    if isinstance(value, list):
        texts = [_text(each, indent) for each in value]
        listed = "".join(f"{indent}{_STEP}{text},\n" for text in texts)
        return texts[0] if len(texts) == 1 else f"[\n{listed}{indent}]"
    return _text(value, indent) if isinstance(value, str) else repr(value)


def _text(text: str, indent: str = "") -> str:
    """A literal for code. Several lines are set out as a block, which an edit takes alike."""
    if "\n" not in text:
        is_plain = '"' not in text and "'" not in text
        return f'"{repr(text)[1:-1]}"' if is_plain else repr(text)
    block = f"\n{indent}{shifted(text, '', indent)}\n{indent}"
    quotes = "'''" if '"""' in text else '"""'
    is_readable = all(each.isprintable() or each in "\n\t" for each in text)
    if quotes in text or not is_readable:
        return repr(text)
    return f"{'r' * (chr(92) in text)}{quotes}{block}{quotes}"
