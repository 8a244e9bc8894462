"""Unified diffs that `patch -p1` applies in the directory that holds the package.

The drafts may come from the cache, so this imports the parsing code only when it needs that.
"""

from collections.abc import Iterator

from rewriter.editing.alignment import Alignment
from rewriter.editing.free_name import free_name
from rewriter.locate import Definition, Source, split_lines
from rewriter.model import Draft, import_as

Drafts = list[tuple[Definition, Draft]]

_BYTE_ORDER_MARK = "\ufeff"


def diff(source: Source, before: Drafts, after: Drafts) -> str:
    """The diff between a file with some drafts in it and with others. Empty if there is none."""
    old = file_lines(source, before)
    new = file_lines(source, after)
    if old == new:
        return ""
    return f"--- a/{source.name}\n+++ b/{source.name}\n" + "".join(_hunks(old, new))


def file_lines(source: Source, drafts: Drafts) -> list[str]:
    """The file with these drafts and their imports in it. Old lines keep their own line ends."""
    text = source.data.decode(source.encoding)
    if not text:  # An empty file can only gain the statements of a `define`.
        return split_lines("".join(draft.text for _, draft in drafts))
    mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    stock = split_lines(text)
    stock[0] = stock[0].removeprefix(mark)
    newline = _line_end(stock[0]) or "\n"
    drafts = _with_distinct_imports(drafts)

    lines = list(stock)
    in_order = sorted(drafts, key=_first_line)
    for definition, draft in reversed(in_order):  # From the end, so that line numbers hold.
        place = slice(definition.line - 1, definition.last_line)
        lines[place] = _with_line_ends(draft, source.lines[place], stock[place], newline)
    import_lines = [definition.import_line for definition, draft in drafts if draft.imports]
    if import_lines:  # All new imports go to the earliest place that any definition asks for.
        index = min(import_lines)
        lines[index:index] = [statement + newline for statement in _import_statements(drafts)]

    # If the file lacks its last line end, then the new last line lacks it, and no other.
    for index, line in enumerate(lines[:-1]):
        if not _line_end(line):
            lines[index] = line + newline
    if not _line_end(stock[-1]):
        lines[-1] = lines[-1].rstrip("\r\n")
    lines[0] = mark + lines[0]
    return lines


def _first_line(pair: tuple[Definition, Draft]) -> int:
    definition, _ = pair
    return definition.line


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _with_line_ends(
    draft: Draft, old: list[str], old_in_file: list[str], newline: str
) -> list[str]:
    """A draft's lines with the file's line ends, so that a diff shows only what was edited.

    `old` and `old_in_file` are the same stock lines: with line feeds, as a draft has them, and as
    the file ends them. An unchanged line keeps its own end, and a new one gets `newline`.
    """
    edited = split_lines(draft.text)
    lines = [line.removesuffix("\n") + newline for line in edited]
    for old_start, new_start, size in Alignment(old, edited).get_matching_blocks():
        lines[new_start : new_start + size] = old_in_file[old_start : old_start + size]
    return lines


def _import_statements(drafts: Drafts) -> list[str]:
    """The statements for all that the drafts import, each once."""
    statements = []
    for _, draft in drafts:
        statements += [import_as(name, statement) for name, statement in draft.imports]
    return list(dict.fromkeys(statements))


def _with_distinct_imports(drafts: Drafts) -> Drafts:
    """Rename imports that clash: at run time each function has its own, but a file's are shared."""
    claimed: dict[str, list[str]] = {}  # For each name given out, the statements that bind it.
    distinct = []
    for definition, draft in drafts:
        aliases = {name: _claim_name(name, draft, claimed) for name, _ in draft.imports}
        distinct.append((definition, _renamed(draft, aliases)))
    return distinct


def _claim_name(name: str, draft: Draft, claimed: dict[str, list[str]]) -> str:
    """Choose the name that one of a draft's imports has in the file, and enter it in `claimed`.

    Two drafts share a name only if they import it by the same statements.
    """
    statements = [statement for imported, statement in draft.imports if imported == name]

    def is_free(candidate: str) -> bool:
        if candidate != name and candidate in draft.text:
            return False  # The function may use that name for something else.
        return candidate not in claimed or claimed[candidate] == statements

    alias = free_name(name, is_free)
    claimed[alias] = statements
    return alias


def _renamed(draft: Draft, aliases: dict[str, str]) -> Draft:
    if all(alias == name for name, alias in aliases.items()):
        return draft
    # These parse code, which a diff of cached drafts otherwise does without.
    from rewriter.editing.new_names import with_names
    from rewriter.patterns import Tree

    imports = tuple((aliases[name], statement) for name, statement in draft.imports)
    return Draft(with_names(Tree(draft.text), aliases), imports)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """The lines of a unified diff after its two file names: each `@@` line, then its lines."""
    for opcodes in Alignment(old, new).get_grouped_opcodes():
        _, old_first, _, new_first, _ = opcodes[0]
        _, _, old_last, _, new_last = opcodes[-1]
        old_number = old_first + 1 if old else 0  # By convention, an empty file starts at line 0.
        old_range = f"{old_number},{old_last - old_first}"
        new_range = f"{new_first + 1},{new_last - new_first}"
        yield f"@@ -{old_range} +{new_range} @@\n"
        for tag, old_start, old_end, new_start, new_end in opcodes:
            if tag == "equal":
                yield from _signed(" ", old[old_start:old_end])
            else:
                yield from _signed("-", old[old_start:old_end])
                yield from _signed("+", new[new_start:new_end])


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line
        if not _line_end(line):
            yield "\n\\ No newline at end of file\n"
