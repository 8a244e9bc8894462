"""Unified diffs that `patch -p1` applies in the directory that holds the package."""

from collections.abc import Iterator
from itertools import count

from rewriter.editing.alignment import Alignment
from rewriter.locate import Definition, Source, split_lines
from rewriter.model import Draft, import_as

Drafts = list[tuple[Definition, Draft]]


def diff(source: Source, before: Drafts, after: Drafts) -> str:
    old, new = file_lines(source, before), file_lines(source, after)
    hunks = "".join(_hunks(old, new)) if old != new else ""
    return hunks and f"--- a/{source.name}\n+++ b/{source.name}\n{hunks}"


def file_lines(source: Source, drafts: Drafts) -> list[str]:
    """The file with these drafts in it. Lines that are not new keep their own ends."""
    stock = split_lines(source.data.decode(source.encoding))
    if not stock:
        return split_lines("".join(draft.text for _, draft in drafts))
    newline = stock[0][len(stock[0].rstrip("\r\n")) :] or "\n"
    mark = "\ufeff" if stock[0].startswith("\ufeff") else ""
    stock[0] = stock[0].removeprefix(mark)
    lines = list(stock)
    drafts = _with_distinct_imports(drafts)
    for definition, draft in sorted(drafts, key=lambda pair: pair[0].line)[::-1]:
        first, last = definition.line - 1, definition.lines[1]
        edited = split_lines(draft.text)
        new = [line.removesuffix("\n") + newline for line in edited]
        for i, j, size in Alignment(source.lines[first:last], edited).get_matching_blocks():
            new[j : j + size] = stock[first + i : first + i + size]
        lines[first:last] = new
    at = min((definition.import_line for definition, draft in drafts if draft.imports), default=0)
    imports = dict.fromkeys(import_as(*each) for _, draft in drafts for each in draft.imports)
    lines[at:at] = (statement + newline for statement in imports)
    lines[:-1] = (line if line.endswith(("\r", "\n")) else line + newline for line in lines[:-1])
    if not stock[-1].endswith(("\r", "\n")):
        lines[-1] = lines[-1].rstrip("\r\n")
    lines[0] = mark + lines[0]
    return lines


def _with_distinct_imports(drafts: Drafts) -> Drafts:
    """In a file the functions share one namespace, where each had its imports to itself."""
    meanings: dict[str, list[str]] = {}
    distinct = []
    for definition, draft in drafts:
        aliases = {}
        for name in dict(draft.imports):
            own = [statement for other, statement in draft.imports if other == name]
            candidates = (f"{name}_{number}" if number else name for number in count())
            free = (c for c in candidates if c == name or c not in draft.text)
            aliases[name] = next(c for c in free if meanings.setdefault(c, own) == own)
        if any(name != alias for name, alias in aliases.items()):
            from rewriter.editing.new_names import with_names
            from rewriter.patterns.tree import Tree

            imports = tuple((aliases[name], statement) for name, statement in draft.imports)
            draft = Draft(with_names(Tree(draft.text), aliases), imports)
        distinct.append((definition, draft))
    return distinct


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in Alignment(old, new).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, end_i, _, end_j) = group[0], group[-1]
        yield f"@@ -{i + bool(old)},{end_i - i} +{j + 1},{end_j - j} @@\n"
        for tag, i, end_i, j, end_j in group:
            if tag == "equal":
                yield from _marked(" ", old[i:end_i])
            else:
                yield from _marked("-", old[i:end_i])
                yield from _marked("+", new[j:end_j])


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        is_ended = line.endswith(("\r", "\n"))
        yield sign + line + ("" if is_ended else "\n\\ No newline at end of file\n")
