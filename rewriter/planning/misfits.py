"""The message for all the edits of a part that do not fit a function.

An edit meets the code as the edits before it have left it. So once one has failed, a later one may
fail only for that, and the library is not to blame. The names in its pattern can often tell:

    replace("sum($X)", "max($X)")   fails, since the library has dropped `sum`
    replace("max($X)", ...)         is not checked: only the first edit would write `max`
    replace("list($X)", ...)        surely fails, if neither the function nor an edit has `list`
    replace("len($X)", ...)         cannot be told, if the function has `len` in another form
"""

import re
from collections.abc import Callable, Sequence

from rewriter.model import Author, ByPattern, Edit, edits
from rewriter.planning.step import Misfit
from rewriter.planning.subject import Layer

_NAME = re.compile(r"(?<![$\w])\w+")  # A word that is not the name of a hole.
_ALIAS_SUFFIX = re.compile(r"_\d+$")  # New code's `log` is written `log_1` if the name is taken.


def explain_misfits(
    failed: Layer, unmade_edits: Sequence[Edit], hint_for: Callable[[str], str] | None = None
) -> str:
    """The reason why a layer has drifted, with a paragraph for each edit that does not fit.

    If there are several, each starts with its number: "edit 2 of 3: ...".

    `unmade_edits` are those of earlier parts that failed on the same function. `hint_for` is given
    a pattern that matches nowhere, and returns lines to add to that edit's paragraph.
    """
    misfits = failed.step.misfits
    if not misfits:  # The part failed as a whole, as when its new code does not compile.
        return with_doubt(failed.step.reason) if unmade_edits else failed.step.reason
    part = failed.change.part
    # The part's own `unless=` is tried before its edits, so only an earlier part could satisfy it.
    part_may_be_exempt = bool(part.unless) and bool(unmade_edits)
    paragraphs = []
    for misfit in misfits:
        edit = part.edits[misfit.index]
        number = misfit.index + 1
        heading = f"edit {number} of {len(part.edits)}: " if len(misfits) > 1 else ""
        # These may not have done what they were meant to: the failed parts' edits, and this part's
        # from its first failure on.
        earlier = [*unmade_edits, *part.edits[misfits[0].index : misfit.index]]
        if _needs_their_names(misfit, earlier):
            names = ", ".join(f"`{name}`" for name in misfit.absent_names)
            need = f"it needs {names} from an earlier edit that was not made"
            paragraphs.append(f"{heading}{edit} is not checked: {need}")
            continue
        paragraph = heading + misfit.reason
        if misfit.unmatched is not None and hint_for is not None:
            paragraph += hint_for(misfit.unmatched)
        is_certain = _fails_in_any_case(edit, misfit, earlier) and not part_may_be_exempt
        if not is_certain:
            paragraph = with_doubt(paragraph, f"edit {number}" if heading else "this edit")
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def with_doubt(reason: str, what_failed: str = "this part") -> str:
    """The reason for a failure, with a line that says that an earlier failure may be its cause."""
    return f"{reason}\n{what_failed} may fail only because an earlier edit was not made"


def _needs_their_names(misfit: Misfit, earlier: list[Edit]) -> bool:
    """Whether the function lacks names of a pattern, and the earlier edits would write them all."""
    return bool(misfit.absent_names) and not _never_written(misfit.absent_names, earlier)


def _fails_in_any_case(edit: Edit, misfit: Misfit, earlier: list[Edit]) -> bool:
    """Whether an edit would surely have failed even if the earlier edits had been made."""
    if not earlier:
        return True
    if isinstance(edit, ByPattern) and edit.unless:
        return False  # They might have written what its `unless=` looks for.
    if any(_new_code(other) is None for other in earlier):
        return False  # They might have written anything.
    return bool(_never_written(misfit.absent_names, earlier))


def _never_written(names: tuple[str, ...], earlier: list[Edit]) -> list[str]:
    """Those of the names that are in no template of the earlier edits, not even as an alias."""
    templates = "\n".join(_new_code(edit) or "" for edit in earlier)
    written = set(_NAME.findall(templates))
    return [name for name in names if written.isdisjoint({name, _ALIAS_SUFFIX.sub("", name)})]


def _new_code(edit: Edit) -> str | None:
    """The template of the code that an edit adds. None if a function or a transformer writes it."""
    match edit:
        case edits.Replace():
            return None if isinstance(edit.template, Author) else edit.template
        case edits.InsertBefore() | edits.InsertAfter():
            return None if isinstance(edit.code, Author) else edit.code
        case edits.AddParameter():
            return edit.parameter
        case edits.Visit():
            return None
    return ""  # `delete`, `wrap` and `override` add no code.
