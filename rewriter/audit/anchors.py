"""Whether the text that a string patch looks for is in a function's source."""

import difflib
import re
import textwrap
from typing import Any

from rewriter.locate import Definition

Steps = tuple[tuple[Any, ...], ...]

_BARE_MAX = 100


def sought(steps: Steps) -> list[tuple[Any, ...]]:
    """The steps that change the code. Those that rename or tidy the function are no anchors."""
    searches = (
        step for step in steps if step[0] in ("replace", "sub") and isinstance(step[1], str)
    )
    return [
        s
        for s in searches
        if len(s[1].strip()) > 3
        and not s[1].lstrip().startswith(("def ", "async def ", "class ", "@", "^"))
    ]


def variants(text: str, steps: Steps) -> list[str]:
    """What the source may be after these steps. Unknown code has most often dedented it."""
    texts = [text]
    for kind, *operands in steps:
        if kind == "dedent":
            texts = list(map(textwrap.dedent, texts))
        elif kind == "replace" and all(isinstance(each, str) for each in operands[:2]):
            texts = [each.replace(*operands[:2]) for each in texts]
        elif kind != "replace":
            texts = list(dict.fromkeys([*texts, *map(unindented, texts)]))
    return texts


def missing(text: str, steps: Steps) -> tuple[str, bool] | None:
    """The first anchor that is not there, and whether that is certain."""
    anchors = sought(steps)
    met: dict[object, tuple[str, bool] | None] = {}  # By what is put in their place.
    for index, step in enumerate(steps):
        if step in anchors:
            texts, (kind, old, new, _) = variants(text, steps[:index]), step
            is_there = any(_matches(old, each) if kind == "sub" else old in each for each in texts)
            is_blurred = any(s[0] in ("blur", "sub") for s in steps[:index]) and kind != "sub"
            is_alike = is_blurred and any(_bare(old) in _bare(each) for each in texts)
            # An earlier step may have put it there.
            earlier = (s[2] for s in steps[:index] if s[0] == "sub" or None in s[1:3])
            is_alike = is_alike or any(each is None or old in str(each) for each in earlier)
            # Several anchors for one new text are alternatives.
            key = new if new and len(new) > 20 else step
            met[key] = None if is_there or met.get(key, True) is None else (old, not is_alike)
    return next(filter(None, met.values()), None)


def explained(anchor: str, original: Definition) -> str:
    """With the line of the anchor that upstream lacks, and the nearest that it has."""
    lines = {
        line.strip(): number for number, line in enumerate(original.text.split("\n"), original.line)
    }
    wanted = [line.strip() for line in anchor.split("\n") if line.strip()]
    lost = next((line for line in wanted if not any(line in other for other in lines)), None)
    said = f"{original.qualname} no longer has `{_short(lost or wanted[0])}`"
    if lost is None:
        number = next(lines[other] for other in lines if wanted[0] in other)
        return f"{said} with that layout and those lines: see {original.source.name}:{number}"
    close = difflib.get_close_matches(lost, lines, 1, 0.5)
    return said + "".join(
        f"; the nearest is `{_short(each)}` at {original.source.name}:{lines[each]}"
        for each in close
    )


def _matches(pattern: str, text: str) -> bool:
    """A regular expression may take for ever, and its flags are not known: only its words count."""
    if not re.search(r"[][.^$*+?{}|()\\]", re.sub(r"\\\W", "", pattern)):
        return re.sub(r"\\(\W)", r"\1", pattern).lower() in text.lower()
    plain = re.sub(r"\\[a-zA-Z]|\[(?:\\.|[^\]\\])*\]|\(\?P?[<=!:]+\w*>?|\{[\d,]*\}", " ", pattern)
    if "|" in plain or re.search(r"\)[?*]", plain):
        return True
    return all(
        word.lower() in text.lower() for word in re.findall(r"[A-Za-z_]\w{3,}+(?![?*])", plain)
    )


def unindented(text: str) -> str:
    margin = text[: len(text) - len(text.lstrip(" \t"))]
    return "\n".join(line.removeprefix(margin) for line in text.split("\n"))


def _bare(text: str) -> str:
    return "".join(text.split())


def _short(line: str) -> str:
    return line if len(line) <= _BARE_MAX else f"{line[: _BARE_MAX - 3]}..."
