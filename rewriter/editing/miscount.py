"""What to say when a pattern matches more or less often than its edit's `count=` allows."""

from rewriter.editing.workpiece import Workpiece, one_line
from rewriter.errors import DriftError
from rewriter.model import ByPattern
from rewriter.patterns import Match, Pattern
from rewriter.patterns.lexer import PROSE

_MAX_LISTED = 5


def wrong_count(
    work: Workpiece, edit: ByPattern, wanted: Pattern, edited: list[Match]
) -> DriftError:
    """The error for an edit that has some matches, but not the right number."""
    noun = "match" if len(edited) == 1 else "matches"
    lines = [
        f"{work.name} has {len(edited)} {noun}{_inside(edit)}, not count={edit.count}, for",
        str(wanted),
    ]
    for match in edited[:_MAX_LISTED]:
        lines += [f"at {work.place(match.span)}", work.lines(match.span)]
    return DriftError("\n".join(lines))


def no_match(work: Workpiece, edit: ByPattern, wanted: Pattern, left_alone: int) -> DriftError:
    """The error for an edit that has edited nothing, with the likeliest cause.

    Either its template function declined `left_alone` matches, or the pattern is only in places
    that the edit does not take, or it is nowhere. In the last case this sets `work.unmatched`.
    """
    lines = [f"{work.name} has no match{_inside(edit)} for", str(wanted)]
    if left_alone > 0:
        lines.append(f"its template function left {left_alone} alone")
    elif elsewhere := wanted.search(work.tree):
        why = "not inside that header" if edit.inside else "only as part of a statement"
        span = elsewhere[0].span
        lines += [f"it is at {work.place(span)}, but {why}", work.lines(span)]
    else:
        work.unmatched = edit.pattern
        lines += _near_misses(work, edit, wanted)
    return DriftError("\n".join(lines))


def _inside(edit: ByPattern) -> str:
    return f" inside `{one_line(edit.inside)}`" if edit.inside else ""


def _near_misses(work: Workpiece, edit: ByPattern, wanted: Pattern) -> list[str]:
    """The lines of a message that show what the author of a pattern may have meant."""
    from rewriter.patterns.nearest import nearest  # A start at which all edits fit does without it.

    lines = []
    if any(edit.pattern.strip() in prose for prose in PROSE.findall(work.tree.text)):
        lines.append("that text is in a string or a comment, where nothing matches")
    for miss in nearest(wanted, work.tree):
        lines += [f"nearest, {work.place(miss.span)}", miss.shown]
    return lines
