"""The variables that one side has only renamed, and giving all three versions the new names.

Otherwise each line with such a name would count as changed, and the other side's own lines would
keep a name that is gone.
"""

import ast
from dataclasses import dataclass

from rewriter.changes.parameter_changes import compare_functions
from rewriter.derive.function_variables import Variables, renamed
from rewriter.derive.numbering import NumberedFunction, Numbering
from rewriter.derive.renamed_locals import local_renamings
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import string_of
from rewriter.model import Target
from rewriter.patterns import Tree
from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.trio import Side, Trio
from rewriter.upgrade.merge.written_statements import read_function

_THROWAWAY = "_"  # To bind a value to this says that it is no longer used.
_NOWHERE = Target("", "")  # Comparing two `def`s needs no place for them.


@dataclass(frozen=True)
class Renamed:
    texts: Trio[str]
    clashes: list[Clash]


@dataclass(frozen=True)
class _Usage:
    """The lines in which a variable stands, by their numbers."""

    first_binding: int | None
    reads: frozenset[int]


def with_common_names(texts: Trio[str]) -> Renamed:
    """Make each side's renamings in the base and in the other side.

    One that cannot be made there, as when the new name is taken, is left out. The merge then sees a
    variable that was removed, and is a conflict if some line still reads it.
    """
    trees = texts.map(Tree)
    locals_ = {side: _renamed_locals(trees.base, trees[side]) for side in Side}
    theirs = _renamed_parameters(trees.base, trees.upstream)
    own = _renamed_by_place(trees.base, trees.copy) | _renamed_parameters(trees.base, trees.copy)
    clashes = [
        Clash(Why.BOTH_RENAMED, old) for old in theirs if own.get(old, theirs[old]) != theirs[old]
    ]
    own_strings = _strings(trees.copy) - _strings(trees.base) - _strings(trees.upstream)
    clashes += [Clash(Why.USED_AS_KEY, old) for old in theirs if old in own_strings]

    by_side = {Side.COPY: locals_[Side.COPY] | own, Side.UPSTREAM: locals_[Side.UPSTREAM] | theirs}
    names = texts.map(lambda _: dict[str, str]())
    variables = trees.map(Variables)
    for old, new in (by_side[Side.UPSTREAM] | by_side[Side.COPY]).items():  # The copy's name wins.
        spellings = Trio(old, *(by_side[side].get(old, old) for side in Side))
        versions = list(zip(spellings, variables, names, strict=True))
        if all(_can_rename(found, now, new, chosen) for now, found, chosen in versions):
            for now, _, chosen in versions:
                chosen[now] = new
    return Renamed(Trio(*map(_with_names, trees, names)), clashes)


def with_old_parameters(texts: Trio[str]) -> str:
    """The copy, with the base's name for each parameter that it has renamed as upstream has."""
    base, copy, upstream = texts.map(Tree)
    variables = Variables(copy)
    names: dict[str, str] = {}
    for old, new in _renamed_parameters(base, upstream).items():
        if _can_rename(variables, new, old, names):
            names[new] = old
    return _with_names(copy, names)


def _can_rename(variables: Variables, now: str, new: str, chosen: dict[str, str]) -> bool:
    if now == new:
        return True
    is_taken = new in variables.names or new in chosen.values()
    return not is_taken and variables.is_renameable(now)


def _with_names(tree: Tree, names: dict[str, str]) -> str:
    variables = Variables(tree)
    changed = {old: new for old, new in names.items() if old != new}
    return renamed(
        tree, {node: changed[old] for old in changed for node in variables.mentions(old)}
    )


def _renamed_parameters(old: Tree, new: Tree) -> dict[str, str]:
    """Those for which there is evidence, and a `*args` or `**kwargs`, whose name no caller sees."""
    change = compare_functions(_NOWHERE, old.function, new.function)
    renamings = {each.old: each.new for each in change.renamed} if change else {}
    before, after = old.function.args, new.function.args
    for was, now in (before.vararg, after.vararg), (before.kwarg, after.kwarg):
        if was and now and was.arg != now.arg:
            renamings[was.arg] = now.arg
    return renamings


def _renamed_by_place(base: Tree, copy: Tree) -> dict[str, str]:
    """A copy gets the original's arguments, so its `model` in the place of `self` is that."""
    before, after = (parameters_of(tree.function.args) for tree in (base, copy))
    old_names, new_names = {each.name for each in before}, {each.name for each in after}
    renamings = {}
    for old, new in zip(before, after, strict=False):
        if (
            old.default
            or new.default
            or old.kind != new.kind
            or old.kind > old.kind.POSITIONAL_OR_KEYWORD
        ):
            break
        if old.name not in new_names and new.name not in old_names:
            renamings[old.name] = new.name
    return renamings


def _renamed_locals(old: Tree, new: Tree) -> dict[str, str]:
    """Those that start with the same value, or are read by the same lines.

    Likeness is not enough: `seconds = t` may have become `millis = t * 1000`.
    """
    old_names, new_names = Variables(old).names, Variables(new).names
    guesses = {
        was: now
        for now, was in local_renamings(old, new).items()
        if was not in new_names and now not in old_names and now != _THROWAWAY
    }
    if not guesses:
        return {}
    numbering = Numbering()
    before = NumberedFunction(Tree(_with_names(old, guesses)), numbering)
    after = NumberedFunction(new, numbering)
    renamings = {}
    for was, now in guesses.items():
        one, other = _usage(before, now), _usage(after, now)
        if one.first_binding == other.first_binding or (one.reads and one.reads == other.reads):
            renamings[was] = now
    return renamings


def _usage(function: NumberedFunction, name: str) -> _Usage:
    bindings = []
    reads = set()
    for line in read_function(function).lines():
        uses = [node for node in line.nodes() if isinstance(node, ast.Name) and node.id == name]
        if line.fields.get("name") == name or any(isinstance(u.ctx, ast.Store) for u in uses):
            bindings.append(line.number)
        if any(isinstance(use.ctx, ast.Load) for use in uses):
            reads.add(line.number)
    return _Usage(next(iter(bindings), None), frozenset(reads))


def _strings(tree: Tree) -> set[str | None]:
    return {string_of(node) for node in tree.parents}
