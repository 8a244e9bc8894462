"""Which local variables of one version of a function have another name in the other version.

A variable is known by the code around its uses. Any answer is safe to apply, since no two variables
get one name: a poor guess only leaves more to be edited.
"""

import ast
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass

from rewriter.derive.function_variables import Variables, renamed, renaming
from rewriter.locate.likeness import Fragments, likeness
from rewriter.patterns import Tree, lexer

_REACH = 3  # A use is described by up to this many tokens on each side.
_ALIKE = 0.5  # With less likeness than this, two variables are not taken for one.
_ANY_LOCAL = "$"


@dataclass(frozen=True, order=True)
class _Pairing:
    """A variable of each version. The fields compare in order, and the greatest is best."""

    likeness: float
    has_one_name: bool
    nearness: int  # Less the further apart they are in the order of first uses.
    new: str
    old: str


def with_old_locals(old: Tree, new: Tree) -> str:
    """The text of `new`, with each renamed variable under the name that it has in `old`."""
    variables = Variables(new)
    renamings = local_renamings(old, new).items()
    return renamed(new, {node: to for name, to in renamings for node in variables.mentions(name)})


def local_renamings(old: Tree, new: Tree) -> dict[str, str]:
    """For each variable of `new` that has another name in `old`, that name."""
    variables = Variables(new)
    olds, news = _uses(old, Variables(old)), _uses(new, variables)
    unchanged = {name for name in news if olds.get(name) == news[name]}
    pairings = [
        _Pairing(likeness(olds[was], news[now]), was == now, -abs(i - j), new=now, old=was)
        for i, was in enumerate(name for name in olds if name not in unchanged)
        for j, now in enumerate(name for name in news if name not in unchanged)
    ]
    chosen: dict[str, str] = {}
    for pairing in sorted(pairings, reverse=True):
        is_free = pairing.new not in chosen and pairing.old not in chosen.values()
        if is_free and pairing.likeness >= _ALIKE:
            chosen[pairing.new] = pairing.old
    renamings = {now: was for now, was in chosen.items() if now != was}
    # A name can be given only if its bearer gives it up. Dropping one renaming may block another.
    while blocked := [
        now for now, was in renamings.items() if was in variables.names and was not in renamings
    ]:
        del renamings[blocked[0]]
    return renamings


def _uses(tree: Tree, variables: Variables) -> dict[str, Fragments]:
    """For each local that may be renamed, the code around its uses. In the order of first uses."""
    tokens = lexer.tokens(tree.text)
    starts = [token.start() for token in tokens]
    places: dict[str, list[int]] = {}  # The index of each use's token. An f-string is one token.
    for name in variables.bound:
        nodes = variables.mentions(name)
        if variables.is_renameable(name) and not any(isinstance(n, ast.arg) for n in nodes):
            spans = [renaming(tree, node, name).span for node in nodes]
            places[name] = sorted(bisect_right(starts, start) - 1 for start, _ in spans)
    masked = [token.group() for token in tokens]
    for indices in places.values():
        for index in indices:
            masked[index] = _ANY_LOCAL
    in_order = sorted(places, key=lambda name: (places[name], name))
    return {name: _surroundings(masked, places[name]) for name in in_order}


def _surroundings(tokens: list[str], indices: list[int]) -> Fragments:
    """The runs of tokens that end or start at these places, numbered so that a repeat counts."""
    runs: Counter[tuple[str, ...]] = Counter()
    for index in indices:
        for length in range(1, _REACH + 1):
            runs["before", *tokens[max(index - length, 0) : index]] += 1
            runs["after", *tokens[index + 1 : index + 1 + length]] += 1
    return frozenset((run, number) for run, times in runs.items() for number in range(times))
