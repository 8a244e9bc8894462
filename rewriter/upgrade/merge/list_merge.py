"""The merge of the items in one list, such as a call's arguments."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rewriter.derive import cutouts
from rewriter.derive.correspondence import NO_PAIR, IndexPair, Stretch, best_pairs, stretches
from rewriter.derive.sides import Sides
from rewriter.editing.parentheses import fit
from rewriter.patterns import Replacement, Separator, splice
from rewriter.upgrade.merge.item_lists import Cell, ItemList
from rewriter.upgrade.merge.parts import Fragment, Part
from rewriter.upgrade.merge.regions import Region, line_up
from rewriter.upgrade.merge.trio import Side, Trio

_SAME_KEY = 1
_SAME_VALUE = 0.5  # A keyword that was renamed is a weaker pair than one that was not.


@dataclass(frozen=True)
class _Merged:
    """An item of the merged list."""

    cell: Cell  # One of its versions: that of the list whose layout is kept, if there is one.
    fragment: Fragment
    above: tuple[str, ...]
    comment: str

    @classmethod
    def of(cls, cell: Cell) -> "_Merged":
        return cls(cell, cell.fragment, cell.above, cell.comment)


@dataclass(frozen=True)
class MergedList:
    fragment: Fragment  # What stands between the brackets.
    length: int


def merge_lists(
    lists: Trio[ItemList], laid_out_as: Side, merge_item: Callable[[Trio[Part]], Fragment]
) -> MergedList | None:
    """None if the sides have removed or added items in ways that do not go together."""
    entries: list[Trio[Cell] | Cell] = []
    for entry in line_up(lists.map(lambda each: each.cells), _cut_gap):
        if isinstance(entry, Trio):
            entries.append(entry)
            continue
        cells = _settled(entry)
        if cells is None:
            return None
        entries += cells
    distinct = _without_repeats(entries, lists)
    if distinct is None:
        return None
    items = [
        _merge_cells(entry, laid_out_as, merge_item)
        if isinstance(entry, Trio)
        else _Merged.of(entry)
        for entry in distinct
    ]
    frame = lists[laid_out_as]
    start, _ = frame.span
    margin = cutouts.margin(frame.tree, start)
    if [item.cell for item in items] == frame.cells:
        return MergedList(Fragment(_in_place(items, frame), margin), len(items))
    return MergedList(Fragment(_laid_out(items, frame, margin), margin), len(items))


def _cut_gap(old: Sequence[Cell], new: Sequence[Cell]) -> Iterable[Stretch]:
    match old, new:
        case [Cell(key=None)], [Cell(key=None)]:  # One value has taken another's place.
            pairs = [IndexPair(0, 0)]
        case _:
            pairs = best_pairs(list(old), list(new), _rate)
    return stretches(pairs, len(old), len(new))


def _rate(old: Cell, new: Cell) -> float:
    sides = Sides(old.part.function, new.part.function)
    old_node, new_node = old.part.node, new.part.node
    if old.key is None and new.key is None and old_node and new_node:
        return sides.rate_items(old_node, new_node)
    if old.key is not None and old.key == new.key:
        return _SAME_KEY
    if isinstance(old_node, ast.keyword) and isinstance(new_node, ast.keyword):
        is_telling = not isinstance(old_node.value, ast.Constant)
        if is_telling and sides.are_same(old_node.value, new_node.value):
            return _SAME_VALUE
    return NO_PAIR


def _settled(region: Region[Cell]) -> list[Cell] | None:
    """Like `Region.settled`, but items with a key can stand in any order."""
    settled = region.settled()
    if settled is not None or region.disputed:
        return settled
    own, theirs = region.added[Side.COPY], region.added[Side.UPSTREAM]
    own_keys = {cell.key for cell in own}
    if region.dropped and any(not cell.stars and cell.key not in own_keys for cell in theirs):
        return None  # It may be a new name for what the copy has done away with.
    keyless = [any(cell.key is None for cell in cells) for cells in (own, theirs)]
    has_lost_keyless = any(cell.key is None for cell in region.items.base)
    if all(keyless) or has_lost_keyless or (any(keyless) and region.items.base):
        return None
    # Upstream's come first, since the library may pass its new parameters by position.
    first, second = sorted((theirs, own), key=_place_in_list)
    return sorted([*first, *second], key=lambda cell: cell.stars == len("**"))


def _place_in_list(cells: list[Cell]) -> tuple[bool, bool]:
    """Positional arguments must come before keywords, and plain parameters before a `*`."""
    return all(cell.key is not None for cell in cells), any(cell.stars == 1 for cell in cells)


def _without_repeats(
    entries: list[Trio[Cell] | Cell], lists: Trio[ItemList]
) -> list[Trio[Cell] | Cell] | None:
    """Take out what both sides have added, and what one has moved and the other has removed.

    None if two such items differ, or have no key.
    """
    found = lists.map(lambda each: {_identity(cell): cell for cell in each.cells})
    kept: list[Trio[Cell] | Cell] = []
    added: dict[object, Cell] = {}
    for entry in entries:
        if isinstance(entry, Trio):
            kept.append(entry)
            continue
        identity = _identity(entry)
        side = Side.COPY if entry in lists.copy.cells else Side.UPSTREAM
        rival = added.get(identity)
        if rival is not None and rival in lists[side].cells:
            rival = None  # As in `f(0, 0)`.
        if identity in found.base and identity not in found[side.other]:
            rival = found.base[identity]
        if rival is None:
            kept.append(entry)
            added[identity] = entry
        elif entry.key is None or rival.number != entry.number:
            return None
    return None if _has_doubled_key(kept) else kept


def _identity(cell: Cell) -> object:
    return cell.number if cell.key is None else cell.key


def _has_doubled_key(entries: list[Trio[Cell] | Cell]) -> bool:
    keys = []
    for entry in entries:
        if isinstance(entry, Trio):
            keys.append(entry[entry.prevailing(lambda cell: cell.key) or Side.COPY].key)
        else:
            keys.append(entry.key)
    named = [key for key in keys if key is not None]
    return len(set(named)) < len(named)


def _merge_cells(
    cells: Trio[Cell], laid_out_as: Side, merge_item: Callable[[Trio[Part]], Fragment]
) -> _Merged:
    cell = cells[laid_out_as]
    part = cell.part
    code = merge_item(cells.map(lambda each: each.part)).at(part.fragment.margin)
    if code != part.text and isinstance(part.node, ast.expr):
        code = fit(code, part.tree, part.node)
    (cell_start, cell_end), (start, end) = cell.span, part.span
    text = part.tree.text[cell_start:start] + code + part.tree.text[end:cell_end]
    commented = cells[cells.prevailing(lambda each: (each.above, each.comment)) or Side.COPY]
    return _Merged(cell, Fragment(text, cell.fragment.margin), commented.above, commented.comment)


def _in_place(items: list[_Merged], frame: ItemList) -> str:
    """The frame's own text, with each item's new text."""
    offset, _ = frame.span
    replacements = []
    for item in items:
        start, end = item.cell.span
        replacements.append(Replacement(start - offset, end - offset, item.fragment.text))
    return splice(frame.tree.text_at(frame.span), replacements)


def _laid_out(items: list[_Merged], frame: ItemList, margin: str) -> str:
    """Other items than the frame has, in its manner. Those that started a line there still do."""
    indents = [cell.indent for cell in frame.cells if cell.indent is not None]
    usual_indent = indents[0] if indents else margin + "    "
    has_commas = frame.separator is Separator.COMMA
    opens_with_break = bool(frame.cells) and frame.cells[0].indent is not None
    text = ""
    indent = margin
    follows_comment = False
    for item in items:
        is_first, is_last = item is items[0], item is items[-1]
        is_frames_own = item.cell in frame.cells[1:]
        starts_line = frame.has_one_per_line or (is_frames_own and item.cell.indent is not None)
        above = item.above
        if is_first:
            starts_line = opens_with_break
            above = above if frame.is_bracketed else ()
        if starts_line or follows_comment or above:
            indent = usual_indent
            text += "".join(f"\n{indent}{line}" for line in [*above, ""])
        elif not is_first:
            text += " "
        if not is_first and not has_commas:
            text += f"{frame.separator} "
        text += item.fragment.at(indent)
        if has_commas and (not is_last or _keeps_last_comma(frame)):
            text += ","
        follows_comment = bool(item.comment) and (frame.is_bracketed or not is_last)
        if follows_comment:
            text += item.comment
    if items and (follows_comment or "\n" in frame.tail):
        text += f"\n{margin}"
    return text


def _keeps_last_comma(frame: ItemList) -> bool:
    """That of `(a,)` is no matter of style."""
    return "," in frame.tail and (len(frame.cells) > 1 or "\n" in frame.tail)
