"""Running a query over files on every core, and naming the target that each match lies in.

The classes here are tuples, which are the quickest to send between processes.
"""

import functools
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
    """Makes the query. It is cached, so that the lines it has matched serve for later files too."""
    if sought.is_preset:
        return PresetQuery(load_preset(sought.text))
    return pattern_query(sought.text)


def search(sought: Sought, files: list[File]) -> Iterator[SearchedFile]:
    """Searches the files, on every core if they are large. The results are in the files' order."""
    size = sum(file.size for file in files)
    # In a small search there is time to parse every file, and so to name each that is broken.
    always_parse = size <= workers.SMALL_INPUT_BYTES
    search_file = functools.partial(_search_file, sought, always_parse=always_parse)
    return workers.map_files(search_file, files, size)


def unreadable(error: OSError) -> str:
    return f"{error.filename}: cannot be read: {error.strerror}"


def _search_file(sought: Sought, file: File, always_parse: bool) -> SearchedFile:
    """The hits in one file, or why it could not be searched. One bad file must not end a search.

    With `always_parse`, a syntax error is reported even if the file could have been skipped.
    """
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
        problem = _describe_newer_syntax(file) or _describe_parse_error(file.path, error)
    return SearchedFile([], problem)


def _describe_newer_syntax(file: File) -> str | None:
    """The message for a file that does not parse, if it is written for a later Python."""
    from rewriter.locate.newer_syntax import explain_newer_syntax

    with suppress(OSError, SyntaxError, ValueError, LookupError):  # It cannot even be decoded.
        source = file.read()
        if need := explain_newer_syntax(source.text, source.digest):
            return f"{file.path}: was not searched: it {need}"
    return None


def _describe_parse_error(path: str, error: Exception) -> str:
    """The message for a file that does not parse, as "path:line: does not parse: cause"."""
    place = path
    cause = str(error)
    if isinstance(error, SyntaxError):
        cause = error.msg or cause
        if error.lineno:
            place = f"{path}:{error.lineno}"
    # When its stack overflows, Python's parser may raise a `MemoryError` without any text.
    return f"{place}: does not parse: {cause or 'it is nested too deeply'}"


def _search_source(query: Query, source: Source) -> list[Hit]:
    """The hits in one file.

    The file is cut into logical lines by a regular expression, or by the tokenizer if that fails.
    """
    if not query.may_hold(source.text):
        return []
    try:
        return _find_hits(query, source, lines.cut_quickly(source.text))
    except (lines.UncutError, SyntaxError):
        parse(source.text)  # If the file itself is broken, this raises with the right line.
        return _find_hits(query, source, lines.cut_exactly(source.text))


def _find_hits(query: Query, source: Source, logical_lines: Iterable[lines.Line]) -> list[Hit]:
    """Runs the query on a file's logical lines, and gives each match its target and line number.

    The hits are in the order of the text, an outer one before those inside it.
    """
    text = source.text
    file_scopes = scopes(logical_lines)
    extents = sorted(query.search(text, file_scopes), key=lambda found: (found.start, -found.end))
    targets = _TargetMap(source.module, file_scopes)
    hits = []
    line = 1  # That of the previous match. The matches are in order, so counting goes on from it.
    previous_start = 0
    for start, end, handled in extents:
        line += text.count("\n", previous_start, start)
        previous_start = start
        hits.append(Hit(targets.at(start), source.path, line, text[start:end], handled))
    return hits


class _TargetMap:
    """Tells which target, such as "lib.mod:Class.method", an offset in a file lies in."""

    def __init__(self, module: str, file_scopes: list[Scope]) -> None:
        """Notes each offset at which the text may pass into another target, with that target."""
        self._target_from: dict[int, str] = {}
        for scope in file_scopes:
            target = f"{module}:{scope.qualname}" if scope.qualname else module
            if scope.is_function:  # Its lines lie together, so the first stands for them all.
                self._target_from[scope.lines[0].start] = target
            else:  # The lines of a class or a module lie between its functions.
                for line in scope.lines:
                    self._target_from[line.start] = target
        self._starts = sorted(self._target_from)

    def at(self, offset: int) -> str:
        """The last target that begins at or before an offset."""
        latest_start = self._starts[bisect(self._starts, offset) - 1]
        return self._target_from[latest_start]
