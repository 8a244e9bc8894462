"""Unified diffs that `patch -p1` applies in the directory that holds the package."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from rewriter.edit.draft import Draft, import_as
from rewriter.locate.function import Function
from rewriter.locate.source import Source, split_lines


class Revision(NamedTuple):
    function: Function
    before: Draft
    after: Draft


def diffs(revisions: Iterable[Revision]) -> Iterator[tuple[Source, str]]:
    """One diff for each file. Revisions of one function are given in the order they were made."""
    files: dict[str, dict[int, Revision]] = {}
    for revision in revisions:
        functions = files.setdefault(revision.function.source.path, {})
        first = functions.get(revision.function.line, revision)
        functions[revision.function.line] = revision._replace(before=first.before)
    for functions in files.values():
        source = next(iter(functions.values())).function.source
        old = _file_lines(source, [(r.function, r.before) for r in functions.values()])
        new = _file_lines(source, [(r.function, r.after) for r in functions.values()])
        if old != new:
            yield source, f"--- a/{source.name}\n+++ b/{source.name}\n{''.join(_hunks(old, new))}"


def _file_lines(source: Source, drafts: list[tuple[Function, Draft]]) -> list[str]:
    """The file with these drafts in it. Lines that are not new keep their own ends."""
    from rewriter.edit.alignment import Alignment

    stock = split_lines(source.data.decode(source.encoding))
    newline = stock[0][len(stock[0].rstrip("\r\n")) :] or "\n"
    mark = "\ufeff" if stock[0].startswith("\ufeff") else ""
    stock[0] = stock[0].removeprefix(mark)
    lines = list(stock)
    drafts = _with_distinct_imports(drafts)
    for function, draft in sorted(drafts, key=lambda pair: -pair[0].line):
        first, last = function.line - 1, function.definition.lines[1]
        edited = split_lines(draft.text)
        new = [line.removesuffix("\n") + newline for line in edited]
        for i, j, size in Alignment(source.lines[first:last], edited).get_matching_blocks():
            new[j : j + size] = stock[first + i : first + i + size]
        lines[first:last] = new
    at = min(function.definition.import_line for function, _ in drafts)
    imports = dict.fromkeys(import_as(*each) for _, draft in drafts for each in draft.imports)
    lines[at:at] = (statement + newline for statement in imports)
    lines[:-1] = (line if line.endswith(("\r", "\n")) else line + newline for line in lines[:-1])
    if not stock[-1].endswith(("\r", "\n")):
        lines[-1] = lines[-1].rstrip("\r\n")
    lines[0] = mark + lines[0]
    return lines


def _with_distinct_imports(drafts: list[tuple[Function, Draft]]) -> list[tuple[Function, Draft]]:
    """In a file the functions share one namespace, where each had its imports to itself."""
    meanings: dict[str, list[str]] = {}
    distinct = []
    for function, draft in drafts:
        aliases = {}
        for name in dict(draft.imports):
            statements = [statement for other, statement in draft.imports if other == name]
            candidates = (f"{name}_{number}" if number else name for number in count())
            free = (c for c in candidates if c == name or c not in draft.text)
            aliases[name] = next(
                c for c in free if meanings.setdefault(c, statements) == statements
            )
        if any(name != alias for name, alias in aliases.items()):
            from rewriter.edit.naming import with_names
            from rewriter.edit.tree import Tree

            imports = tuple((aliases[name], statement) for name, statement in draft.imports)
            draft = Draft(with_names(Tree(draft.text), aliases), imports)
        distinct.append((function, draft))
    return distinct


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    from rewriter.edit.alignment import Alignment

    for group in Alignment(old, new).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, end_i, _, end_j) = group[0], group[-1]
        yield f"@@ -{i + 1},{end_i - i} +{j + 1},{end_j - j} @@\n"
        for tag, i, end_i, j, end_j in group:
            if tag == "equal":
                yield from _marked(" ", old[i:end_i])
            else:
                yield from _marked("-", old[i:end_i])
                yield from _marked("+", new[j:end_j])


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield (
            sign
            + line
            + ("" if line.endswith(("\r", "\n")) else "\n\\ No newline at end of file\n")
        )
