"""Whether two changes that fit together as text still get in each other's way.

Upstream may remove the line that sets `mask`, far from a line of the copy's that reads it.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from rewriter.derive.function_variables import Variables
from rewriter.derive.numbering import NumberedFunction, Numbering
from rewriter.editing.new_names import binds
from rewriter.locate.syntax import dotted_name, receiver_name
from rewriter.patterns import Tree
from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.item_lists import PARAMETER
from rewriter.upgrade.merge.parts import Part
from rewriter.upgrade.merge.trio import Side, Trio
from rewriter.upgrade.merge.unset_reads import UnsetRead, unset_reads
from rewriter.upgrade.merge.written_statements import read_function

_REMOVED_BY = {Side.COPY: Why.REMOVED_IN_COPY, Side.UPSTREAM: Why.REMOVED_UPSTREAM}


class Version:
    """One text of the function, as lines and variables."""

    def __init__(self, text: str, numbering: Numbering) -> None:
        self.tree = Tree(text)
        self.function = read_function(NumberedFunction(self.tree, numbering))

    @cached_property
    def lines(self) -> list[Part]:
        return list(self.function.lines())

    @cached_property
    def counts(self) -> Counter[int]:
        """How often it has each line."""
        return Counter(line.number for line in self.lines)

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.tree)

    @cached_property
    def unset_reads(self) -> set[UnsetRead]:
        return unset_reads(self.function, self.variables)

    @cached_property
    def unreached(self) -> list[Part]:
        """The lines that stand after a `return` or the like."""
        lines: list[Part] = []
        for branch in (each for statement in self.function.walk() for each in statement.branches):
            has_left = False
            for statement in branch.block:
                if has_left:
                    lines += statement.lines()
                has_left = has_left or statement.always_leaves
        return lines

    def lines_beyond(self, other: "Version") -> list[Part]:
        """The lines that the other lacks, or has less often. Another type makes another line."""
        surplus = Counter(line.shape for line in self.lines)
        surplus.subtract(line.shape for line in other.lines)
        return [line for line in self.lines if surplus[line.shape] > 0]

    @cached_property
    def declared(self) -> set[str]:
        """The names in its `global` and `nonlocal` statements."""
        statements = (
            node for node in self.tree.parents if isinstance(node, ast.Global | ast.Nonlocal)
        )
        return {name for statement in statements for name in statement.names}

    def is_in_def_line(self, line: Part) -> bool:
        """Whether a line is a decorator of the function, or a piece of its `def` line."""
        start, _ = line.span
        return start < self.tree.start(self.tree.function.body[0])

    def is_local(self, name: str) -> bool:
        binders = self.variables.binders(self.tree.function, name)
        return bool(binders) and not any(isinstance(b, ast.Global | ast.Nonlocal) for b in binders)

    def outer_names(self, lines: list[Part]) -> set[str]:
        """The names in some of its lines that are no variables of the function."""
        names = (node for line in lines for node in line.nodes() if isinstance(node, ast.Name))
        return {node.id for node in names if self.variables.owner(node, node.id) is None}

    def locals_set(self, lines: list[Part]) -> set[str]:
        """The function's own variables that some of its lines set."""
        names = set()
        for line in lines:
            if line.kind in (PARAMETER, ast.ExceptHandler, ast.FunctionDef, ast.ClassDef):
                names.add(str(line.fields["name"]).lstrip("*"))
            for node in line.nodes():
                owned = (
                    n for n in binds(node) if self.variables.owner(node, n) is self.tree.function
                )
                names.update(owned)
        return set(filter(self.is_local, names))

    def attributes(self, lines: list[Part], use: type[ast.expr_context]) -> set[str]:
        """The attributes of `self` that some of its lines read, or set, each as "self.name"."""
        receiver = receiver_name(self.tree.function)
        nodes = (node for line in lines for node in line.nodes())
        used = (
            node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, use)
        )
        return {
            f"{receiver}.{node.attr}"
            for node in used
            if receiver and dotted_name(node.value) == receiver
        }


def interference(versions: Trio[Version], merged: Version) -> Iterator[Clash]:
    yield from _miscounted_lines(versions, merged)
    yield from _lines_cut_off(versions, merged)
    yield from _shared_names(versions, merged)
    yield from _unset_variables(versions, merged)
    for side in Side:
        yield from _rebound_names(versions, merged, side)
        yield from _unset_attributes(versions, merged, side)


def _miscounted_lines(versions: Trio[Version], merged: Version) -> Iterator[Clash]:
    """Both sides may have made one change, and yet have been lined up in different ways."""
    for line in merged.lines:
        if line.node is None:
            continue  # Two `else:` are not one line twice.
        base, copy, upstream = (version.counts[line.number] for version in versions)
        count = merged.counts[line.number]
        if min(copy, upstream) > base and count > max(copy, upstream):
            yield Clash(Why.DOUBLED, line.text)
        elif (
            min(copy, upstream) < base
            and max(copy, upstream) <= base
            and count > min(copy, upstream)
        ):
            yield Clash(Why.REVIVED, line.text)


def _lines_cut_off(versions: Trio[Version], merged: Version) -> Iterator[Clash]:
    were_unreached = {line.number for side in Side for line in versions[side].unreached}
    for line in merged.unreached:
        if line.number not in were_unreached:
            yield Clash(Why.UNREACHED, line.text)


def _shared_names(versions: Trio[Version], merged: Version) -> Iterator[Clash]:
    """A variable that both sides have brought in, by different lines."""
    own, theirs = (versions[side].locals_set(_own_lines(versions, merged, side)) for side in Side)
    for name in sorted(own & theirs - {"_"}):
        if not versions.base.is_local(name):
            yield Clash(Why.TWO_VARIABLES, name)


def _own_lines(versions: Trio[Version], merged: Version, side: Side) -> list[Part]:
    """The lines of one side that the merge has, and the other side has not."""
    others = versions[side.other].counts
    lines = versions[side].lines
    return [line for line in lines if merged.counts[line.number] and not others[line.number]]


def _rebound_names(versions: Trio[Version], merged: Version, side: Side) -> Iterator[Clash]:
    """A name in one side's lines that was a variable there and is a global now, or the reverse."""
    own, other = versions[side], versions[side.other]
    brought = merged.lines_beyond(other)
    own_lines = own.lines_beyond(other)
    was_outer, is_outer = own.outer_names(own_lines), merged.outer_names(brought)
    spelled = _names(own_lines) & _names(brought)
    for name in sorted(spelled & was_outer - is_outer):
        yield Clash(Why.TWO_VARIABLES, name)
    # A line that both have may mean a global only if it does so in one of them.
    outer_in_either = own.outer_names(own.lines) | other.outer_names(other.lines)
    unbound = merged.outer_names(merged.lines) - outer_in_either
    for name in sorted((spelled & is_outer - was_outer) | (unbound & own.variables.bound)):
        yield Clash(_REMOVED_BY[side.other], name)


def _names(lines: list[Part]) -> set[str]:
    return {node.id for line in lines for node in line.nodes() if isinstance(node, ast.Name)}


def _unset_variables(versions: Trio[Version], merged: Version) -> Iterator[Clash]:
    """A read that may find no value, and that was no worse off on a side that has its line."""
    for read in sorted(merged.unset_reads, key=lambda each: (each.name, each.line)):
        holders = [side for side in Side if versions[side].counts[read.line]]
        was_so = any(
            earlier.name == read.name
            and (earlier.line == read.line or not holders)
            and earlier.is_before_any_binding >= read.is_before_any_binding
            for side in Side
            for earlier in versions[side].unset_reads
        )
        if not was_so:
            culprit = Side.COPY if holders == [Side.UPSTREAM] else Side.UPSTREAM
            yield Clash(_REMOVED_BY[culprit], read.name)


def _unset_attributes(versions: Trio[Version], merged: Version, side: Side) -> Iterator[Clash]:
    """As in an `__init__`: one side's lines read an attribute that only the other used to set."""
    own = versions[side]
    lost = own.attributes(own.lines, ast.Store) - merged.attributes(merged.lines, ast.Store)
    other = versions[side.other]
    still_read = other.attributes(other.lines, ast.Load)  # Then it is set somewhere else now.
    read = merged.attributes(merged.lines_beyond(other), ast.Load)
    for attribute in sorted(lost & read - still_read):
        yield Clash(_REMOVED_BY[side.other], attribute)
