"""Phrases that many messages need: plurals, lists with a limit, and text cut to a width."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 file", "2,300 files"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def listed(names: Sequence[str], limit: int) -> str:
    """The first `limit` names, and how many are left out: "a, b and 3 more"."""
    shown = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{shown} and {len(names) - limit} more"
    return shown


def shortened(text: str, width: int) -> str:
    """The text, cut to `width` characters with "..." at its end if it is longer."""
    if len(text) <= width:
        return text
    return text[: width - len("...")] + "..."


def printable(text: str) -> str:
    """The text with Python's escape for each character that cannot be printed, such as "\\n"."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each).strip("'") for each in text)
