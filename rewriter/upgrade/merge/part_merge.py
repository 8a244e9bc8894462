"""The merge within one line: a simple statement, a header, or an expression in them.

    base       y = f(a, b)
    copy       y = f(a, b).float()        ->   y = f(a, b, scale=2).float()
    upstream   y = f(a, b, scale=2)

One side's text serves as the *frame*, and the merged text of each child is put into it.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from rewriter.derive import cutouts
from rewriter.derive.correspondence import NO_PAIR
from rewriter.derive.sides import Sides
from rewriter.editing.new_names import binds
from rewriter.editing.parentheses import fit
from rewriter.locate.syntax import last_name
from rewriter.patterns import INTERPOLATED, Replacement, lexer, splice
from rewriter.patterns.tree import has_position
from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.item_lists import ItemList, list_in
from rewriter.upgrade.merge.list_merge import merge_lists
from rewriter.upgrade.merge.parts import Fragment, Part, fields_of
from rewriter.upgrade.merge.trio import Side, Trio

_UNDIVIDED = (*INTERPOLATED, ast.Constant, ast.Match)
_WITH_VALUE = {ast.Assign, ast.AnnAssign, ast.Expr, ast.Return}  # One may become another.
_WITH_VARIABLES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEAST_LIKENESS = 0.5  # Of a call within another expression, to count as the base's call.


@dataclass
class _Anatomy:
    """A part taken apart. `a[i:]` has the children `a` and `i:`, and `-a` has the sign `USub`."""

    children: dict[str, list[ast.AST]] = field(default_factory=dict)  # By field.
    # For each field, all of it but its children: names, operators, and where children stand.
    signs: dict[str, list[object]] = field(default_factory=dict)

    @classmethod
    def of(cls, part: Part, without: tuple[str, ...] = ()) -> "_Anatomy":
        anatomy = cls()
        for name, value in part.fields.items():
            if name not in without and value is not None:
                anatomy._add(name, value)
        return anatomy

    def _add(self, name: str, value: object) -> None:
        signs = self.signs.setdefault(name, [])
        if isinstance(value, ast.AST) and has_position(value):
            signs.append(ast.AST)
            self.children.setdefault(name, []).append(value)
        elif isinstance(value, ast.AST | list):
            signs.append(len(value) if isinstance(value, list) else type(value))
            for inner in value if isinstance(value, list) else fields_of(value).values():
                self._add(name, inner)
        else:
            signs.append(value)

    def all_children(self) -> list[ast.AST]:
        return [child for children in self.children.values() for child in children]


class PartMerge:
    """Merges parts, and collects the clashes. At a clash it takes the favoured side's text."""

    def __init__(self, favoured: Side) -> None:
        self.favoured = favoured
        self.clashes: list[Clash] = []

    def merge(self, parts: Trio[Part]) -> Fragment:
        if side := parts.prevailing(lambda part: part.fragment.flush):
            return parts[side].fragment
        if parts.prevailing(lambda part: part.shape) is Side.COPY:
            return parts.copy.fragment
        if fragment := self._merge_within(parts):
            return fragment
        side = parts.prevailing(lambda part: part.number)
        if side is None:
            self.clashes.append(Clash(Why.BOTH_CHANGED, parts.base.text))
        return parts[side or self.favoured].fragment

    def _merge_within(self, parts: Trio[Part]) -> Fragment | None:
        """None if the three do not line up."""
        wrapped = {side: core for side in Side if (core := _core(parts[side], parts.base))}
        unwrapped = {side: core for side in Side if (core := _core(parts.base, parts[side]))}
        if not wrapped and not unwrapped:
            return self._merge_children(parts) if _are_versions(parts) else None
        if len(wrapped) + len(unwrapped) > 1:
            return None
        for side, core in wrapped.items():  # As from `f(x)` to `f(x).float()`.
            inner = self.merge(Trio.of(parts.base, side, core, parts[side.other]))
            return _framed(parts[side], [_put(inner, core)])
        ((side, core),) = unwrapped.items()
        other_core = _same_place(parts.base, core, parts[side.other])
        if other_core is None:
            return None
        return self.merge(Trio.of(core, side, parts[side], other_core))

    def _merge_children(self, parts: Trio[Part]) -> Fragment | None:
        lists = _lists_in(parts)
        listed = lists.base.fields if lists else ()
        anatomies = parts.map(lambda part: _Anatomy.of(part, without=listed))
        side = _frame_side(parts, anatomies)
        if side is None or not _frame_has_both_changes(parts, anatomies, side):
            return None
        replacements = []
        if lists:
            replacement = self._merge_list(parts[side], lists, side)
            if replacement is None:
                return None
            replacements.append(replacement)
        for name, children in _lined_up(parts, anatomies):
            if name in _inert_fields(parts):  # Types do not run, so they never clash.
                merged = children[
                    children.prevailing(lambda part: part.shape) or Side.COPY
                ].fragment
            else:
                merged = self.merge(children)
            replacements.append(_put(merged, children[side]))
        return _framed(parts[side], replacements)

    def _merge_list(self, frame: Part, lists: Trio[ItemList], side: Side) -> Replacement | None:
        laid_out_as = side
        if all(each.is_bracketed for each in lists):
            laid_out_as = lists.prevailing(lambda each: each.layout) or Side.COPY
        merged = merge_lists(lists, laid_out_as, self.merge)
        if merged is None:
            return None
        if merged.length == 0 and (frame.kind is ast.Set or not lists[side].is_bracketed):
            return None
        start, end = lists[side].span
        text = merged.fragment.at(cutouts.margin(frame.tree, start))
        if frame.kind is ast.Tuple and merged.length == 1:
            last = lexer.tokens(text)[-1]
            if last.group() != ",":
                text = f"{text[: last.end()]},{text[last.end() :]}"
        return Replacement(start, end, text)


def _are_versions(parts: Trio[Part]) -> bool:
    """Whether each side's part is an edit of the base's, and not something else in its place."""
    if any(isinstance(part.node, _UNDIVIDED) for part in parts):
        return False
    kinds = {part.kind for part in parts}
    if len(kinds) > 1:
        return kinds <= _WITH_VALUE or kinds == {ast.FunctionDef, ast.AsyncFunctionDef}
    if isinstance(parts.base.node, _WITH_VARIABLES):
        return parts.agree(lambda part: [name for node in part.nodes() for name in binds(node)])
    if isinstance(parts.base.node, ast.BoolOp):
        return parts.agree(lambda part: type(part.fields["op"]))
    return not any(_is_another_call(parts.base, parts[side]) for side in Side)


def _is_another_call(old: Part, new: Part) -> bool:
    if not isinstance(old.node, ast.Call) or not isinstance(new.node, ast.Call):
        return False
    sides = Sides(old.function, new.function)
    if sides.are_same(old.node.func, new.node.func) or sides.are_same(
        [*old.node.args, *old.node.keywords], [*new.node.args, *new.node.keywords]
    ):
        return False
    return sides.rate_items(old.node, new.node) == NO_PAIR


def _core(outer: Part, wanted: Part) -> Part | None:
    """The one expression strictly within `outer` that is `wanted`, or is that call edited."""
    if not isinstance(outer.node, ast.expr) or not isinstance(wanted.node, ast.expr):
        return None
    if isinstance(wanted.node, ast.Constant):
        return None
    inner = list(_expressions_in(outer))
    found = [part for part in inner if part.number == wanted.number]
    callee = _callee(wanted)
    if not found and callee is not None and callee != _callee(outer):
        calls = [part for part in inner if _callee(part) == callee]
        found = [part for part in calls if part.likeness_to(wanted) >= _LEAST_LIKENESS]
    return found[0] if len(found) == 1 else None


def _callee(part: Part) -> str | None:
    return last_name(part.node.func) if isinstance(part.node, ast.Call) else None


def _children(part: Part) -> list[Part]:
    if isinstance(part.node, _UNDIVIDED):
        return []
    return [Part.of(part.function, child) for child in _Anatomy.of(part).all_children()]


def _expressions_in(part: Part) -> Iterator[Part]:
    for child in _children(part):
        if isinstance(child.node, ast.expr):
            yield child
        yield from _expressions_in(child)


def _same_place(outer: Part, inner: Part, version: Part) -> Part | None:
    """What stands in a version of `outer` for `inner`. None if anything around that has changed."""
    if outer.node is inner.node:
        return version
    if outer.kind != version.kind or _Anatomy.of(outer).signs != _Anatomy.of(version).signs:
        return None
    found = None
    for child, its_version in zip(_children(outer), _children(version), strict=True):
        if cutouts.contains(child.span, inner.span):
            found = _same_place(child, inner, its_version)
        elif child.number != its_version.number:
            return None
    return found


def _inert_fields(parts: Trio[Part]) -> frozenset[str]:
    return frozenset.intersection(*(part.inert_fields for part in parts))


def _lists_in(parts: Trio[Part]) -> Trio[ItemList] | None:
    base, copy, upstream = parts.map(list_in)
    return Trio(base, copy, upstream) if base and copy and upstream else None


def _frame_side(parts: Trio[Part], anatomies: Trio[_Anatomy]) -> Side | None:
    """The side that has changed the text between the children. None if both have."""
    forms = [(part.kind, anatomy.signs) for part, anatomy in zip(parts, anatomies, strict=True)]
    if side := Trio(*forms).prevailing(lambda form: form):
        return side
    # Whether there is a type is given up before anything that runs.
    untyped = [
        (kind, {name: each for name, each in signs.items() if name not in _inert_fields(parts)})
        for kind, signs in forms
    ]
    return Trio(*untyped).prevailing(lambda form: form)


def _is_lined_up(anatomies: Trio[_Anatomy], name: str) -> bool:
    """Whether a field has its children in the same places in all three."""
    return anatomies.agree(lambda anatomy: anatomy.signs.get(name))


def _frame_has_both_changes(parts: Trio[Part], anatomies: Trio[_Anatomy], side: Side) -> bool:
    """A field whose children do not line up stays as the frame has it. Is nothing lost by that?"""
    for name in {name for anatomy in anatomies for name in anatomy.signs} - _inert_fields(parts):
        if not _is_lined_up(anatomies, name):
            numbers = Trio(*(part.function.number(part.fields.get(name)) for part in parts))
            if numbers[side.other] not in (numbers.base, numbers[side]):
                return False
    return True


def _lined_up(parts: Trio[Part], anatomies: Trio[_Anatomy]) -> Iterator[tuple[str, Trio[Part]]]:
    """The three versions of each child that all have in one place, with the name of its field."""
    for name in anatomies.base.children:
        if not _is_lined_up(anatomies, name):
            continue
        for nodes in zip(*(anatomy.children[name] for anatomy in anatomies), strict=True):
            versions = zip(parts, nodes, strict=True)
            yield name, Trio(*(Part.of(part.function, node) for part, node in versions))


def _put(fragment: Fragment, place: Part) -> Replacement:
    """Put new text in a child's place, in parentheses if it needs them there."""
    code = fragment.at(place.fragment.margin)
    if code != place.text and isinstance(place.node, ast.expr):
        code = fit(code, place.tree, place.node)
    return Replacement(*place.span, code)


def _framed(frame: Part, replacements: list[Replacement]) -> Fragment:
    offset, _ = frame.span
    within = [(start - offset, end - offset, text) for start, end, text in replacements]
    return Fragment(splice(frame.text, within), frame.fragment.margin)
