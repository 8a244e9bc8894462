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
        """False for source that holds no match. Asked of a file, then of each logical line."""

    def matches(
        self, parents: Mapping[ast.AST, ast.AST], mentions: Callable[[str], Iterable[ast.AST]], /
    ) -> Iterable[tuple[ast.AST, bool | None]]:
        """The matches in one logical line, and whether a transform handles each.

        That answer is None if the preset has no transform.

        `parents` has the line's nodes, each with its parent. `mentions(regex)` gives the
        statements of the lines in the same function in which the regular expression is found.
        """


def preset_names() -> list[str]:
    return list(providers.shipped().PRESETS)


def load_preset(name: str) -> Preset:
    return cast(Preset, providers.resolved(providers.shipped().PRESETS[name]))


class PresetQuery(Query):
    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        # Libraries repeat themselves, so the matches in a line are kept if they depend on no other.
        self._known: dict[str, list[Extent]] = {}

    def _may_hold_as_spelled(self, text: str) -> bool:
        return self._preset.may_hold(text)

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        """Ask the preset about each logical line, and move its answers to offsets in the file."""
        for scope in scopes:
            for line_start, code, _ in scope.lines:
                extents = self._known.get(code)
                if extents is None:
                    extents = self._ask_preset(code, scope)
                for extent in extents:
                    start = line_start + extent.start
                    handled = extent.handled
                    if handled:  # A transform reaches only the bodies of functions.
                        handled = scope.is_editable_at(start)
                    yield Extent(start, line_start + extent.end, handled)

    def _ask_preset(self, code: str, scope: Scope) -> list[Extent]:
        """The matches in one logical line, by their offsets in it.

        They are cached by the text of the line, unless the preset has read other lines too.
        """
        if not self.may_hold(code):
            self._known[code] = []
            return []
        has_read_other_lines = False

        def mentions(regex: str) -> Iterator[ast.AST]:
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


def _statements_that_mention(regex: re.Pattern[str], scope: Scope) -> Iterator[ast.stmt]:
    for line in scope.lines:
        if regex.search(line.text):
            yield from _statements_of(line.text)


@functools.lru_cache(maxsize=1024)
def _statements_of(code: str) -> list[ast.stmt]:
    return parse_line(code).tree.body
