"""Presets: searches that need to know a library, and so come with the shipped transforms."""

import ast
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Protocol, cast

from rewriter.loading import providers
from rewriter.search.lines import parse_line
from rewriter.search.query import Extent, Query
from rewriter.search.scopes import Scope


class Preset(Protocol):
    """What a preset offers. `providers.shipped().PRESETS` names them."""

    SUMMARY: str  # What it finds, for `--help`.

    def may_hold(self, text: str, /) -> bool:
        """A quick test of a file or a logical line. False only if the text surely has no match."""

    def matches(
        self, parents: Mapping[ast.AST, ast.AST], mentions: Callable[[str], Iterable[ast.AST]], /
    ) -> Iterable[tuple[ast.AST, bool | None]]:
        """Yields `(node, handled)` for each match in one logical line.

        `handled` says whether the preset's transform rewrites that match. It is None if the preset
        has no transform.

        `parents` maps each node of the line to its parent. `mentions(regex)` lets the preset look
        beyond the line: it parses the lines of the same function in which `regex` is found, and
        gives their statements.
        """


def preset_names() -> list[str]:
    return list(providers.shipped().PRESETS)


def load_preset(name: str) -> Preset:
    return cast(Preset, providers.resolved(providers.shipped().PRESETS[name]))


class PresetQuery(Query):
    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        # Libraries repeat themselves, so a line's matches are cached by its text, unless they
        # depend on other lines.
        self._known: dict[str, list[Extent]] = {}

    def _may_hold_as_spelled(self, text: str) -> bool:
        return self._preset.may_hold(text)

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        """The preset's matches in each logical line, with their offsets in the file.

        `text` is not needed, since the scopes have all the lines.
        """
        for scope in scopes:
            for line_start, code, _ in scope.lines:
                extents = self._known.get(code)
                if extents is None:
                    extents = self._ask_preset(code, scope)
                for extent in extents:
                    yield _placed_in_file(extent, line_start, scope)

    def _ask_preset(self, code: str, scope: Scope) -> list[Extent]:
        """Parses the logical line `code`, and gives the preset's matches as offsets in that line.

        `Preset.matches` gets each node of the line with its parent, and a callback, `mentions`,
        that reads other lines of `scope`. For each match it gives the node, and whether its
        transform rewrites that. The result is cached by the line's text unless `mentions` was used.
        """
        if not self.may_hold(code):
            self._known[code] = []
            return []
        has_read_other_lines = False

        def mentions(regex: str) -> Iterator[ast.AST]:
            """The statements of those lines of the scope in which `regex` is found."""
            nonlocal has_read_other_lines
            has_read_other_lines = True
            return _statements_that_mention(re.compile(regex), scope)

        parsed = parse_line(code)
        extents = []
        for node, handled in self._preset.matches(parsed.tree.parents, mentions):
            start, end = parsed.span_in_line(parsed.tree.span(node))
            extents.append(Extent(start, end, handled))
        if not has_read_other_lines:
            self._known[code] = extents
        return extents


def _placed_in_file(in_line: Extent, line_start: int, scope: Scope) -> Extent:
    """Turns a match in a logical line into a match in the file, given where that line stands.

    `handled` says whether the preset's transform rewrites the match. The preset judged that by the
    line alone, but a transform edits only the body of a function. Elsewhere True becomes False.
    """
    start, end = line_start + in_line.start, line_start + in_line.end
    if in_line.handled and not scope.is_editable_at(start):
        return Extent(start, end, handled=False)
    return Extent(start, end, in_line.handled)


def _statements_that_mention(regex: re.Pattern[str], scope: Scope) -> Iterator[ast.stmt]:
    for line in scope.lines:
        if regex.search(line.text):
            yield from _statements_of(line.text)


@functools.lru_cache(maxsize=1024)
def _statements_of(code: str) -> list[ast.stmt]:
    return parse_line(code).tree.body
