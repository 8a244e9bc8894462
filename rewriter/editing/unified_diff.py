"""Unified diffs that `patch -p1` applies in the directory that holds the package.

The drafts may come from the cache, so the parsing code is imported only where it is needed.
"""

from collections.abc import Iterator

from rewriter.editing.alignment import Alignment
from rewriter.editing.free_name import free_name
from rewriter.locate import Definition, Source, split_lines
from rewriter.model import Draft, import_as

Drafts = list[tuple[Definition, Draft]]

_BYTE_ORDER_MARK = "\ufeff"


def diff(source: Source, before: Drafts, after: Drafts) -> str:
    """The diff from the file with the drafts `before` to the file with the drafts `after`.

    It is empty if the two are the same.
    """
    old = file_lines(source, before)
    new = file_lines(source, after)
    if old == new:
        return ""
    return f"--- a/{source.name}\n+++ b/{source.name}\n" + "".join(hunk_lines(old, new))


def file_lines(source: Source, drafts: Drafts) -> list[str]:
    """The lines of a source file with each definition replaced by its draft, and imports added.

    The file's byte order mark is kept. Unchanged lines keep their line ends, and new lines get the
    line end of the file's first line.
    """
    text = source.data.decode(source.encoding)
    if not text:  # An empty file can only gain the statements of a `define`.
        return split_lines("".join(draft.text for _, draft in drafts))
    byte_order_mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    stock = split_lines(text)
    stock[0] = stock[0].removeprefix(byte_order_mark)
    newline = _line_end(stock[0]) or "\n"
    drafts = _with_distinct_imports(drafts)

    lines = list(stock)
    in_order = sorted(drafts, key=_first_line)
    for definition, draft in reversed(in_order):  # Last first, so line numbers stay valid.
        place = slice(definition.line - 1, definition.last_line)
        lines[place] = _with_line_ends(draft, source.lines[place], stock[place], newline)
    import_lines = [definition.import_line for definition, draft in drafts if draft.imports]
    if import_lines:  # All new imports go to the earliest place that any definition asks for.
        index = min(import_lines)
        lines[index:index] = [statement + newline for statement in _import_statements(drafts)]

    # A file may lack its final line end. Its old last line needs one if lines were added after it,
    # and its new last line goes without.
    for index, line in enumerate(lines[:-1]):
        if not _line_end(line):
            lines[index] = line + newline
    if not _line_end(stock[-1]):
        lines[-1] = lines[-1].rstrip("\r\n")
    lines[0] = byte_order_mark + lines[0]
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
    """The drafts, with an import renamed where an earlier draft imports something else by its name.

    At run time each function has its own imports, but in a file all functions share them.
    """
    claimed: dict[str, list[str]] = {}  # For each name given out, the statements that bind it.
    distinct = []
    for definition, draft in drafts:
        aliases = {name: _claim_name(name, draft, claimed) for name, _ in draft.imports}
        distinct.append((definition, _renamed(draft, aliases)))
    return distinct


def _claim_name(name: str, draft: Draft, claimed: dict[str, list[str]]) -> str:
    """Choose the name that a draft's import `name` has in the file, and enter it in `claimed`.

    `claimed` has the import statements for each name that is already in use. Two drafts share a
    name only if they import it by the same statements. Otherwise the later gets `name_1` or so.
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
    """The draft with its imported names replaced by their `aliases`, in its text and its imports.

    The result is only written into a file, so it need not keep the draft's `bound` names.
    """
    if all(alias == name for name, alias in aliases.items()):
        return draft
    # Imported late: these load the parsing code, which a diff of cached drafts rarely needs.
    from rewriter.editing.new_names import with_names
    from rewriter.patterns import Tree

    imports = tuple((aliases[name], statement) for name, statement in draft.imports)
    return Draft(with_names(Tree(draft.text), aliases), imports)


def hunk_lines(old: list[str], new: list[str]) -> Iterator[str]:
    """The lines of a unified diff after its two file names: each `@@` line, then its lines."""
    for opcodes in Alignment(old, new).get_grouped_opcodes():
        # Each opcode is (tag, old start, old end, new start, new end), with indices from 0.
        _, old_first, _, new_first, _ = opcodes[0]
        _, _, old_stop, _, new_stop = opcodes[-1]
        old_number = old_first + 1 if old else 0  # By convention, an empty file starts at line 0.
        old_range = f"{old_number},{old_stop - old_first}"
        new_range = f"{new_first + 1},{new_stop - new_first}"
        yield f"@@ -{old_range} +{new_range} @@\n"
        for tag, old_start, old_end, new_start, new_end in opcodes:
            if tag == "equal":
                yield from _prefix_lines(" ", old[old_start:old_end])
            else:
                yield from _prefix_lines("-", old[old_start:old_end])
                yield from _prefix_lines("+", new[new_start:new_end])


def _prefix_lines(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line
        if not _line_end(line):
            yield "\n\\ No newline at end of file\n"
