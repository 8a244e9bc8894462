"""Whether the text that a string patch looks for is in a function's source."""

import difflib
import re
from dataclasses import replace
from typing import Any

from rewriter.audit.string_patch import Action, Operation, operations, replay
from rewriter.locate import Definition

Steps = tuple[tuple[Any, ...], ...]

_BARE_MAX = 100


def sought(steps: Steps) -> list[Operation]:
    return [operation for operation in operations(steps) if operation.is_anchor]


def variants(text: str, steps: Steps) -> set[str]:
    """What the source may be after these steps."""
    patch = list(map(_harmless, operations(steps)))
    return {replay(text, patch, dedents).text for dedents in (False, True)}


def _harmless(operation: Operation) -> Operation:
    """A project's regular expression may take for ever, and its count may be no number."""
    if operation.action == Action.SUBSTITUTE:
        return Operation(Action.UNFOLLOWED)
    return operation if isinstance(operation.count, int) else replace(operation, count=None)


def missing(text: str, steps: Steps) -> tuple[str, bool] | None:
    """The first anchor that is not there, and whether that is certain."""
    patch = operations(steps)
    met: dict[object, tuple[str, bool] | None] = {}  # By what is put in their place.
    for index, operation in enumerate(patch):
        old, new, earlier = operation.old, operation.new, patch[:index]
        if not operation.is_anchor or old is None:
            continue
        texts, is_regex = variants(text, steps[:index]), operation.action == Action.SUBSTITUTE
        is_there = any(_matches(old, each) if is_regex else old in each for each in texts)
        is_blurred = any(each.action in (Action.UNFOLLOWED, Action.SUBSTITUTE) for each in earlier)
        is_alike = is_blurred and not is_regex and any(_bare(old) in _bare(each) for each in texts)
        is_certain = not is_alike and not any(_may_add(each, old) for each in earlier)
        # Several anchors for one new text are alternatives.
        key = new if new and len(new) > 20 else operation
        met[key] = None if is_there or met.get(key, True) is None else (old, is_certain)
    return next(filter(None, met.values()), None)


def _may_add(operation: Operation, anchor: str) -> bool:
    """Whether an operation that cannot be replayed may put an anchor into the text."""
    is_replayed = operation.action == Action.REPLACE and None not in (operation.old, operation.new)
    if is_replayed or not operation.searches:
        return False
    return operation.new is None or anchor in operation.new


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


def _bare(text: str) -> str:
    return "".join(text.split())


def _short(line: str) -> str:
    return line if len(line) <= _BARE_MAX else f"{line[: _BARE_MAX - 3]}..."
