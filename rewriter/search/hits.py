"""Running a query over files, on every core."""

import functools
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rewriter import workers
from rewriter.errors import RewriteError
from rewriter.locate import Source
from rewriter.locate.syntax import parse
from rewriter.search import lines, queries
from rewriter.search.files import File
from rewriter.search.queries import Query, Sought
from rewriter.search.scopes import scopes


class Hit(NamedTuple):
    target: str
    path: str
    line: int
    code: str
    handled: bool | None


class Searched(NamedTuple):
    hits: list[Hit]
    problem: str | None = None  # Why the file could not be searched.


def search(sought: Sought, files: list[File]) -> Iterator[Searched]:
    """What each file holds, in their order."""
    size = sum(file.size for file in files)
    # In a small search there is time to parse every file, and so to name each that is broken.
    in_file = functools.partial(_in_file, sought, always_parse=size <= workers.SMALL_INPUT_BYTES)
    return workers.map_files(in_file, files, size)


def _in_file(sought: Sought, file: File, always_parse: bool = False) -> Searched:
    query = queries.query(sought)
    try:
        source = file.read()
        if always_parse:
            parse(source.text)
        if not query.may_hold(source.text):
            return Searched([])
        try:
            return Searched(_hits(query, source, lines.cut_quickly(source.text)))
        except (lines.UncutError, SyntaxError):
            parse(source.text)
            return Searched(_hits(query, source, lines.cut_exactly(source.text)))
    except OSError as error:
        return Searched([], unreadable(error))
    except RewriteError as error:
        return Searched([], f"{file.path}: was not searched: {error}")
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError) as error:
        line = f":{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        cause = getattr(error, "msg", None) or str(error) or "it is nested too deeply"
        return Searched([], f"{file.path}{line}: does not parse: {cause}")


def unreadable(error: OSError) -> str:
    return f"{error.filename}: cannot be read: {error.strerror}"


def _hits(query: Query, source: Source, cut: Iterable[lines.Line]) -> list[Hit]:
    text, within = source.text, scopes(cut)
    found = sorted(query.search(text, within), key=lambda each: (each.start, -each.end))
    # A function's lines lie together, so that its first stands for them all.
    firsts = ((s, s.lines if s.body is None else s.lines[:1]) for s in within)
    owners = {line.start: scope.qualname for scope, own in firsts for line in own}
    starts = sorted(owners)
    hits = []
    line, position = 1, 0
    for start, end, handled in found:
        line, position = line + text.count("\n", position, start), start
        target = f"{source.module}:{owners[starts[bisect(starts, start) - 1]]}".removesuffix(":")
        hits.append(Hit(target, source.path, line, text[start:end], handled))
    return hits
