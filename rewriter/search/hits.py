"""Running a query over files on every core, and naming the target that each match lies in.

The classes here are tuples, which are the quickest to send between processes.
"""

import functools
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rewriter import workers
from rewriter.errors import RewriteError
from rewriter.locate import Source
from rewriter.locate.syntax import parse
from rewriter.search import lines
from rewriter.search.files import File
from rewriter.search.pattern_search import pattern_query
from rewriter.search.presets import PresetQuery, load_preset
from rewriter.search.query import Query
from rewriter.search.scopes import Scope, scopes


class Sought(NamedTuple):
    """What to search for. Each process makes its own `Query` of it."""

    text: str  # A pattern, or the name of a preset.
    is_preset: bool = False


class Hit(NamedTuple):
    """A match as the user gets it. The fields are the keys of the JSON output."""

    target: str
    path: str
    line: int
    code: str
    handled: bool | None  # Whether a preset's transform handles it. None without a transform.


class SearchedFile(NamedTuple):
    hits: list[Hit]
    problem: str | None = None  # Why the file could not be searched.


@functools.lru_cache(maxsize=1)
def query_for(sought: Sought) -> Query:
    """The query is kept, so that what it learns from one file serves for the next."""
    if sought.is_preset:
        return PresetQuery(load_preset(sought.text))
    return pattern_query(sought.text)


def search(sought: Sought, files: list[File]) -> Iterator[SearchedFile]:
    """What each file holds, in the order of the files."""
    size = sum(file.size for file in files)
    # In a small search there is time to parse every file, and so to name each that is broken.
    always_parse = size <= workers.SMALL_INPUT_BYTES
    search_file = functools.partial(_search_file, sought, always_parse=always_parse)
    return workers.map_files(search_file, files, size)


def unreadable(error: OSError) -> str:
    return f"{error.filename}: cannot be read: {error.strerror}"


def _search_file(sought: Sought, file: File, always_parse: bool) -> SearchedFile:
    """The hits in one file, or why it could not be searched. A bad file ends no search."""
    query = query_for(sought)
    try:
        source = file.read()
        if always_parse:
            parse(source.text)  # Only so that a broken file raises.
        return SearchedFile(_search_source(query, source))
    except OSError as error:
        problem = unreadable(error)
    except RewriteError as error:
        problem = f"{file.path}: was not searched: {error}"
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError) as error:
        problem = _unparsable(file.path, error)
    return SearchedFile([], problem)


def _unparsable(path: str, error: Exception) -> str:
    place = path
    cause = str(error)
    if isinstance(error, SyntaxError):
        cause = error.msg or cause
        if error.lineno:
            place = f"{path}:{error.lineno}"
    return f"{place}: does not parse: {cause or 'it is nested too deeply'}"


def _search_source(query: Query, source: Source) -> list[Hit]:
    """Search a file cut into lines in the quick way, or, if that fails, by Python's tokenizer."""
    if not query.may_hold(source.text):
        return []
    try:
        return _hits(query, source, lines.cut_quickly(source.text))
    except (lines.UncutError, SyntaxError):
        parse(source.text)  # If the file itself is broken, this raises with the right line.
        return _hits(query, source, lines.cut_exactly(source.text))


def _hits(query: Query, source: Source, logical_lines: Iterable[lines.Line]) -> list[Hit]:
    """The hits in the order of the text, an outer one before those inside it."""
    text = source.text
    file_scopes = scopes(logical_lines)
    extents = sorted(query.search(text, file_scopes), key=lambda found: (found.start, -found.end))
    targets = _targets_by_offset(source.module, file_scopes)
    offsets = sorted(targets)
    hits = []
    line = 1
    counted_to = 0
    for start, end, handled in extents:
        # The matches are in order, so lines are counted on from the previous one.
        line += text.count("\n", counted_to, start)
        counted_to = start
        last_offset_before = offsets[bisect(offsets, start) - 1]
        hits.append(Hit(targets[last_offset_before], source.path, line, text[start:end], handled))
    return hits


def _targets_by_offset(module: str, file_scopes: list[Scope]) -> dict[int, str]:
    """Which target the text belongs to from each of these offsets on, up to the next."""
    targets = {}
    for scope in file_scopes:
        target = f"{module}:{scope.qualname}" if scope.qualname else module
        if scope.is_function:  # Its lines lie together, so the first stands for them all.
            targets[scope.lines[0].start] = target
        else:  # The lines of a class or a module lie between its functions.
            for line in scope.lines:
                targets[line.start] = target
    return targets
