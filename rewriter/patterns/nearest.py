"""The code that comes closest to a pattern, and how it differs."""

import ast
import heapq
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from rewriter.patterns import snippet
from rewriter.patterns.pattern import Pattern, blocks
from rewriter.patterns.snippet import hole_in, unmark
from rewriter.patterns.tree import Span, Tree

_SHOWN = 3
_COMPARED = 30
_MAX_CHARACTERS = 4_000  # Of a candidate: comparing is quadratic.
_LEAST_LIKENESS = 0.3
_RENAMED = 0.8  # What such a name counts for, beside the same one.


class Candidate(NamedTuple):
    likeness: float
    span: Span
    shown: str


def nearest(pattern: Pattern, tree: Tree) -> list[Candidate]:
    wanted = [_word(token) for token in snippet.tokens(pattern.snippet.tree.text)][:400]
    if pattern.kind == "header":
        wanted = wanted[:-1]
    literal = Counter(word for word in wanted if not hole_in(word))

    def overlap(span: Span) -> float:
        words = Counter(map(_word, snippet.tokens(tree.text, span)))
        shared = _weight((words & literal).elements())
        extra = _weight((words - literal).elements())
        return shared / (_weight(literal.elements()) + 0.2 * extra + 1)

    spans = {span for span in _spans(pattern, tree) if span[1] - span[0] <= _MAX_CHARACTERS}
    likely = heapq.nlargest(_COMPARED, sorted(spans), key=overlap)
    ranked = sorted((_compare(wanted, tree, span) for span in likely), key=lambda c: -c.likeness)
    chosen: list[Candidate] = []
    for candidate in ranked:
        start, end = candidate.span
        apart = all(end <= other.span[0] or start >= other.span[1] for other in chosen)
        if apart and candidate.likeness >= max(_LEAST_LIKENESS, 0.8 * ranked[0].likeness):
            chosen.append(candidate)
    return chosen[:_SHOWN]


def _spans(pattern: Pattern, tree: Tree) -> Iterator[Span]:
    """The pieces of the body that could have been what the pattern describes."""
    body, nodes = tree.span(tree.function.body[0])[0], pattern.snippet.nodes
    wants_block = pattern.kind == "statements" and any(hasattr(n, "body") for n in nodes)
    for block in blocks(tree):
        for index, node in enumerate(block):
            start, end = tree.span(node)
            if start < body:
                continue
            is_compound = hasattr(node, "body") or isinstance(node, ast.Match)
            yield tree.header(node) if is_compound and not wants_block else (start, end)
            lasts = block[index + max(len(nodes) - 2, 1) : index + len(nodes) + 1]
            for last in lasts if len(nodes) > 1 else ():
                yield start, tree.span(last)[1]
    if pattern.kind == "expression":
        kind = type(pattern.snippet.nodes[0])
        spans = (tree.span(node) for node in tree.parents if type(node) is kind)
        yield from (span for span in spans if span[0] >= body)


def _compare(wanted: list[str], tree: Tree, span: Span) -> Candidate:
    found = snippet.tokens(tree.text, span)
    words = [_word(token) for token in found]
    extra: list[re.Match[str]] = []
    missing: list[str] = []
    shared = 0.0
    for tag, i, end_i, j, end_j in SequenceMatcher(None, wanted, words, False).get_opcodes():
        if tag == "equal":
            shared += _weight(words[j:end_j])
            continue
        lacking = [word for word in wanted[i:end_i] if not hole_in(word)]
        # A name that has gained a prefix or a suffix, or lost one, has probably been renamed.
        shared += _RENAMED * _weight(w for w in lacking if any(_akin(w, o) for o in words[j:end_j]))
        if len(lacking) == end_i - i:  # Otherwise a hole stands for what is there.
            extra += found[j:end_j]
        if any(word not in "()," for word in lacking):
            missing.append(unmark(_joined(wanted[i:end_i])))
    if any(token[0] not in "()," for token in extra):
        extra = [token for token in extra if token[0] not in "(),"] or extra
    total = _weight(word for word in wanted if not hole_in(word))
    likeness = shared / (total + 0.5 * _weight(token[0] for token in extra) or 1)
    return Candidate(likeness, span, _marked(tree, span, extra, missing))


def _marked(tree: Tree, span: Span, extra: list[re.Match[str]], missing: list[str]) -> str:
    shown = []
    position = tree.line_start(span[0])
    for line in tree.whole_lines(span).split("\n"):
        shown.append(line)
        here = [token for token in extra if position <= token.start() < position + len(line)]
        if here:
            marks = [blank if blank == "\t" else " " for blank in line]
            for token in here:
                first, last = token.start() - position, min(token.end() - position, len(line))
                marks[first:last] = "^" * (last - first)
            shown.append(f"{''.join(marks).rstrip()} not in the pattern")
        position += len(line) + 1
    lacks = "".join(f"\n    lacks `{piece}`" for piece in missing[:_SHOWN])
    return snippet.quote("\n".join(shown)) + lacks


def _akin(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return len(short) > 3 and f"_{short}_" in f"_{long}_"


def _word(token: re.Match[str]) -> str:
    return token[0].replace("'", '"')


def _weight(words: "Iterator[str] | list[str]") -> int:
    """Names and literals say more about a piece of code than its punctuation."""
    return sum(3 if len(word) > 2 or word.isalnum() else 1 for word in words)


def _joined(words: list[str]) -> str:
    return re.sub(r" ?([.(\[]) | ([)\],:])", r"\1\2", " ".join(words))
