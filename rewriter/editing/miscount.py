"""What to say when a pattern matches more or less often than its edit's `count=` allows."""

from rewriter.editing.workpiece import Workpiece, one_line
from rewriter.errors import DriftError
from rewriter.model import ByPattern
from rewriter.patterns import Match, Pattern
from rewriter.patterns.lexer import PROSE

_MAX_LISTED = 5  # Matches that one message shows.


def wrong_count_error(
    work: Workpiece, edit: ByPattern, wanted: Pattern, edited: list[Match]
) -> DriftError:
    """The error for an edit whose matches, `edited`, are not as many as its `count=` asks for.

    `wanted` is the edit's parsed pattern. The message shows the first few matches.
    """
    noun = "match" if len(edited) == 1 else "matches"
    lines = [
        f"{work.name} has {len(edited)} {noun}{_inside_phrase(edit)}, not count={edit.count}, for",
        str(wanted),
    ]
    for match in edited[:_MAX_LISTED]:
        lines += [f"at {work.location(match.span)}", work.quote_lines(match.span)]
    return DriftError("\n".join(lines))


def no_match_error(
    work: Workpiece, edit: ByPattern, wanted: Pattern, left_alone: int
) -> DriftError:
    """The error for an edit that has edited nothing, with the likeliest cause.

    `wanted` is the edit's parsed pattern. The causes, in the order in which they are tried:

    - The edit's template function declined the matches. `left_alone` is their number.
    - The pattern matches, but only where the edit does not apply.
    - The pattern matches nowhere. The message then shows near misses, and this function records the
      pattern in `work.unmatched`, so that the planner can look for it in other functions.
    """
    lines = [f"{work.name} has no match{_inside_phrase(edit)} for", str(wanted)]
    if left_alone > 0:
        lines.append(f"its template function left {left_alone} alone")
    elif elsewhere := wanted.search(work.tree):
        why = "not inside that header" if edit.inside else "only as part of a statement"
        span = elsewhere[0].span
        lines += [f"it is at {work.location(span)}, but {why}", work.quote_lines(span)]
    else:
        work.unmatched = edit.pattern
        lines += _near_misses(work, edit, wanted)
    return DriftError("\n".join(lines))


def _inside_phrase(edit: ByPattern) -> str:
    return f" inside `{one_line(edit.inside)}`" if edit.inside else ""


def _near_misses(work: Workpiece, edit: ByPattern, wanted: Pattern) -> list[str]:
    """The lines of a message that show what the author of a pattern may have meant."""
    from rewriter.patterns.nearest import nearest  # Imported late: only a failed edit needs it.

    lines = []
    if any(edit.pattern.strip() in prose for prose in PROSE.findall(work.tree.text)):
        lines.append("that text is in a string or a comment, where nothing matches")
    for miss in nearest(wanted, work.tree):
        lines += [f"nearest, {work.location(miss.span)}", miss.shown]
    return lines
