"""The code that comes closest to a pattern without a match, and how it differs.

Pieces of the function are compared with the pattern token by token. A *word* is the text of any
token, even of `(`. The result is shown like this:

    y = min(a, b, key=abs)
                  ^^^^^^^ not in the pattern
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from rewriter.patterns.holes import hole_in, unmark
from rewriter.patterns.lexer import Token, tokens
from rewriter.patterns.pattern import Pattern, blocks
from rewriter.patterns.snippet import SnippetKind, quote
from rewriter.patterns.spans import Span
from rewriter.patterns.tree import Tree, blocks_of, is_compound

_MAX_SHOWN = 3  # Near misses in one message.
_MAX_LACKING_SHOWN = 3  # "lacks ..." lines under one near miss.
# Comparing is quadratic, so these limit what is compared.
_MAX_COMPARED = 30  # Pieces of code.
_MAX_CHARACTERS = 4_000  # In one piece.
_MAX_PATTERN_TOKENS = 400

# A near miss is shown only if it is this alike, and nearly as alike as the best one.
_LEAST_LIKENESS = 0.3
_LEAST_SHARE_OF_BEST = 0.8
_CREDIT_FOR_RENAMED = 0.8  # What a renamed name counts for, where the same name counts 1.
_COST_OF_EXTRA = 0.5  # What a word that only the code has counts for, where a lacking one counts 1.
_ROUGH_COST_OF_EXTRA = 0.2  # The same for the shortlist.
_WEIGHT_OF_NAME = 3  # Also of a keyword or a literal. A sign, such as `+` or `(`, weighs 1.
_LONGEST_SIGN = 2  # In characters, as in `**`.
_SHORTEST_RENAMED = 4  # In characters. A shorter name is part of too many others by chance.
# These are added and removed along with other code, so a difference in them says little.
_PUNCTUATION = ("(", ")", ",")


@dataclass(frozen=True)
class NearMiss:
    likeness: float  # From 0 to 1.
    span: Span
    shown: str  # Its lines with the differences marked, for a message.

    def overlaps(self, other: "NearMiss") -> bool:
        start, end = self.span
        other_start, other_end = other.span
        return start < other_end and other_start < end


def nearest(pattern: Pattern, tree: Tree) -> list[NearMiss]:
    """The few pieces of a function's body that are most like a pattern, the best first.

    Left out are pieces that are too unlike the pattern, much worse than the best piece, or that
    overlap a better piece. So the list may be empty.
    """
    wanted = _words(tokens(pattern.snippet.tree.text))[:_MAX_PATTERN_TOKENS]
    if pattern.snippet.is_header:
        wanted = wanted[:-1]  # The last is the `pass` that was added to make it parse.
    misses = [_compare(wanted, tree, span) for span in _shortlist(wanted, pattern, tree)]
    if not misses:
        return []
    misses.sort(key=lambda miss: miss.likeness, reverse=True)
    least_likeness = max(_LEAST_LIKENESS, _LEAST_SHARE_OF_BEST * misses[0].likeness)
    chosen: list[NearMiss] = []
    for miss in misses:
        if miss.likeness >= least_likeness and not any(miss.overlaps(other) for other in chosen):
            chosen.append(miss)
    return chosen[:_MAX_SHOWN]


def _shortlist(wanted: list[str], pattern: Pattern, tree: Tree) -> list[Span]:
    """The spans in the function's body that are worth an exact comparison with the pattern.

    `wanted` is the pattern's words. Spans are ranked by how many of those words they have, in any
    order, with a small penalty for their other words.
    """
    wanted_counts = Counter(_without_holes(wanted))
    wanted_weight = _weight(wanted_counts.elements())

    def rough_likeness(span: Span) -> float:
        counts = Counter(_words(tokens(tree.text, span)))
        shared = _weight((counts & wanted_counts).elements())
        extra = _weight((counts - wanted_counts).elements())
        return shared / (
            wanted_weight + _ROUGH_COST_OF_EXTRA * extra + 1
        )  # + 1: never divide by 0.

    body_start = tree.start(tree.function.body[0])
    spans = {
        (start, end)
        for start, end in _candidate_spans(pattern, tree)
        if start >= body_start and end - start <= _MAX_CHARACTERS
    }
    return heapq.nlargest(_MAX_COMPARED, sorted(spans), key=rough_likeness)


def _candidate_spans(pattern: Pattern, tree: Tree) -> Iterator[Span]:
    """The spans of the code that the pattern's author may have meant.

    - Every statement. Of a compound statement only the header, unless the pattern has a block too.
    - For a pattern of several statements, each series of about as many neighbouring statements.
    - For an expression, every expression of the same type, such as every call.
    """
    nodes = pattern.snippet.nodes
    pattern_has_block = pattern.kind is SnippetKind.STATEMENTS and any(map(blocks_of, nodes))
    # For a pattern of several statements, try as many neighbours, and one fewer and one more.
    lengths = []
    if len(nodes) > 1:
        lengths = [len(nodes) - 1, len(nodes), len(nodes) + 1]
    for block in blocks(tree):
        for index, statement in enumerate(block):
            if is_compound(statement) and not pattern_has_block:
                yield tree.header(statement)
            else:
                yield tree.span(statement)
            for length in lengths:
                fits_in_block = index + length <= len(block)
                if length > 1 and fits_in_block:  # A single statement was yielded above.
                    yield tree.start(statement), tree.end(block[index + length - 1])
    if pattern.kind is SnippetKind.EXPRESSION:
        (expression,) = nodes
        yield from (tree.span(node) for node in tree.parents if type(node) is type(expression))


def _compare(wanted: list[str], tree: Tree, span: Span) -> NearMiss:
    """Diff the pattern's words, `wanted`, against those of a span, to rate the span and show it.

    The likeness is the weight of the words that both have, divided by the weight of the pattern's
    words plus a cost for the words that only the code has. A name that looks renamed, as `mask` to
    `attention_mask`, counts partly as shared. Holes have no weight.
    """
    found_tokens = tokens(tree.text, span)
    found = _words(found_tokens)
    shared = 0.0
    extra: list[Token] = []  # What only the code has.
    lacking: list[str] = []  # What only the pattern has.
    opcodes = SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes()
    for tag, wanted_start, wanted_end, found_start, found_end in opcodes:
        in_pattern = wanted[wanted_start:wanted_end]
        in_code = found[found_start:found_end]
        if tag == "equal":
            shared += _weight(in_code)
            continue
        non_holes = _without_holes(in_pattern)
        renamed = [word for word in non_holes if any(_is_renamed(word, new) for new in in_code)]
        shared += _CREDIT_FOR_RENAMED * _weight(renamed)
        has_hole = non_holes != in_pattern  # A hole may stand for whatever the code has here.
        if not has_hole:
            extra += found_tokens[found_start:found_end]
        if any(word not in _PUNCTUATION for word in non_holes):
            lacking.append(unmark(_as_code(in_pattern)))

    # Extra punctuation counts, and is underlined, only if the code has no other extra tokens.
    if not_punctuation := [token for token in extra if token.group() not in _PUNCTUATION]:
        extra = not_punctuation
    total = _weight(_without_holes(wanted)) + _COST_OF_EXTRA * _weight(_words(extra))
    shown = _underlined(tree, span, extra)
    for piece in lacking[:_MAX_LACKING_SHOWN]:
        shown += f"\n    lacks `{piece}`"
    return NearMiss(likeness=shared / (total or 1), span=span, shown=shown)


def _underlined(tree: Tree, span: Span, extra: list[Token]) -> str:
    """The lines of a span, quoted for a message, with carets under the `extra` tokens."""
    start, _ = span
    line_start = tree.line_start(start)
    shown = []
    for line in tree.whole_lines(span).split("\n"):
        shown.append(line)
        line_end = line_start + len(line)
        on_line = [token for token in extra if line_start <= token.start() < line_end]
        if on_line:
            # Tabs are kept, so that the carets line up at any tab width.
            marks = ["\t" if character == "\t" else " " for character in line]
            for token in on_line:
                for offset in range(token.start(), min(token.end(), line_end)):
                    marks[offset - line_start] = "^"
            shown.append(f"{''.join(marks).rstrip()} not in the pattern")
        line_start = line_end + 1
    return quote("\n".join(shown))


def _is_renamed(one: str, other: str) -> bool:
    """Whether one name is the other with more joined on by `_`, as `attention_mask` is `mask`.

    A very short name never counts.
    """
    short, long = sorted((one, other), key=len)
    return len(short) >= _SHORTEST_RENAMED and f"_{short}_" in f"_{long}_"


def _words(found: Iterable[Token]) -> list[str]:
    """The text of each token, with one kind of quotes for all strings."""
    return [token.group().replace("'", '"') for token in found]


def _without_holes(words: list[str]) -> list[str]:
    return [word for word in words if not hole_in(word)]


def _weight(words: Iterable[str]) -> int:
    """The total weight of some words. Names and literals weigh more than signs such as `+`."""
    weight = 0
    for word in words:
        is_sign = len(word) <= _LONGEST_SIGN and not word.isalnum()
        weight += 1 if is_sign else _WEIGHT_OF_NAME
    return weight


def _as_code(words: list[str]) -> str:
    """Words joined by spaces where code has them: `f ( a , b )` becomes `f(a, b)`."""
    tight_on_both_sides = r" ?([.(\[]) "
    tight_on_the_left = r" ([)\],:])"
    return re.sub(f"{tight_on_both_sides}|{tight_on_the_left}", r"\1\2", " ".join(words))
