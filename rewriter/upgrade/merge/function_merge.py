"""The merge of three texts of one function. It knows nothing of the modules that they stand in."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from rewriter.derive.numbering import Numbering
from rewriter.editing import layout
from rewriter.locate import split_lines
from rewriter.locate.syntax import compile_module
from rewriter.patterns import Tree, sequences
from rewriter.upgrade.merge.block_merge import BlockMerge
from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.interference import Version, interference
from rewriter.upgrade.merge.markers import differing_lines
from rewriter.upgrade.merge.moved_runs import with_edits_of_moved_runs
from rewriter.upgrade.merge.renamed_variables import with_common_names
from rewriter.upgrade.merge.trio import Side, Trio


@dataclass(frozen=True)
class _Attempt:
    """The merge in which one side wins wherever the two have changed the same code."""

    merged: Version | None  # None if it is not Python.
    of_lines: list[Clash]  # Where that side has won.
    of_variables: list[Clash]

    @property
    def is_clean(self) -> bool:
        return self.merged is not None and not self.of_lines and not self.of_variables


class FunctionMerge:
    """The constructor does the work. The merge is clean if there are no `clashes`.

    `text` has the copy's name and indentation. Where the sides clash, it has upstream's code.
    """

    def __init__(self, texts: Trio[str]) -> None:
        """Each text is one `def` with its decorators, as whole lines at any indentation."""
        self.written = Tree(texts.copy)  # The copy as the user has it.
        self._spread_copy = _one_statement_a_line(self.written)
        base, upstream = _like(self.written, texts.base), _like(self.written, texts.upstream)
        renaming = with_common_names(Trio(base, self._spread_copy, upstream))
        self._numbering = Numbering()
        self.versions = renaming.texts.map(self._version)

        attempt = self._best_attempt()
        self._has_clashing_lines = bool(attempt.of_lines)
        clashes = renaming.clashes + (attempt.of_lines or attempt.of_variables)
        if attempt.merged is None and not clashes:
            clashes = [Clash(Why.NO_PYTHON, self.written.function.name)]
        self.clashes = list(dict.fromkeys(clashes))
        self.merged = attempt.merged or self._upstream_in_the_copys_place()
        self.text = self._with_shared_lines(self.merged.tree.text)

    @cached_property
    def without_clashes(self) -> str:
        """The copy, with those of upstream's changes that clash with nothing.

        If the clash is not one of particular lines, that is the copy as it was.
        """
        if self._has_clashing_lines:
            attempt = self._attempt(self.versions, Side.COPY)
            if attempt.merged is not None and not attempt.of_variables:
                return self._with_shared_lines(attempt.merged.tree.text)
        return self.written.text

    def _best_attempt(self) -> _Attempt:
        """If lines clash, that may be only because a side has moved what the other has edited."""
        plain = self._attempt(self.versions, Side.UPSTREAM)
        functions = self.versions.map(lambda version: version.function)
        for editor in Side if plain.of_lines else ():
            texts = with_edits_of_moved_runs(functions, editor)
            if texts.base != self.versions.base.tree.text:
                attempt = self._attempt(texts.map(self._version), Side.UPSTREAM)
                if attempt.is_clean:
                    return attempt
        return plain

    def _attempt(self, versions: Trio[Version], favoured: Side) -> _Attempt:
        blocks = BlockMerge(versions.map(lambda version: version.function), favoured)
        text = blocks.function()
        if not _compiles(text):
            return _Attempt(None, blocks.clashes, [])
        merged = self._version(text)
        return _Attempt(merged, blocks.clashes, list(interference(self.versions, merged)))

    def _version(self, text: str) -> Version:
        return Version(text, self._numbering)

    def _upstream_in_the_copys_place(self) -> Version:
        text = self.versions.upstream.function.fragment.at(self.written.indent)
        return self._version(text.removeprefix("\n") + "\n")

    def _with_shared_lines(self, text: str) -> str:
        """Put the copy's lines such as `if a: b` together again, where they are unchanged."""
        spread, written = split_lines(self._spread_copy), split_lines(self.written.text)
        for gap in differing_lines(spread, written):
            old, new = ("\n" + "".join(lines) for lines in (spread[gap.old], written[gap.new]))
            joined = f"\n{text}".replace(old, new, 1).removeprefix("\n")
            if _compiles(joined) and _shape(joined) == _shape(text):
                text = joined
        return text


def _like(copy: Tree, text: str) -> str:
    """A library's function with the copy's name, and with its blocks indented as the copy's are."""
    tree = Tree(text)
    blanks = layout.blanks_per_level(copy)
    if layout.blanks_per_level(tree) != blanks:
        tree = Tree(layout.reindent(text.removesuffix("\n"), blanks, blanks) + "\n")
    start, _ = tree.header(tree.function)
    name = re.compile(r"def[\s\\]+(\w+)").search(tree.text, start)
    assert name is not None
    named = tree.text[: name.start(1)] + copy.function.name + tree.text[name.end(1) :]
    return _one_statement_a_line(Tree(named))


def _one_statement_a_line(tree: Tree) -> str:
    statements = (node for node in tree.parents if isinstance(node, ast.stmt))
    crowded = [statement for statement in statements if tree.line_before(statement).strip()]
    return layout.put_on_own_lines(tree, crowded, layout.blanks_per_level(tree))


def _compiles(text: str) -> bool:
    """Some faults, such as a repeated parameter, get past the parser."""
    try:
        tree = Tree(text)
        # Any `nonlocal` needs a function around it that has the variable.
        nonlocals = [
            name for node in tree.parents if isinstance(node, ast.Nonlocal) for name in node.names
        ]
        around = ast.parse(f"def around({', '.join(set(nonlocals))}): pass")
        assert isinstance(around.body[0], ast.FunctionDef)
        around.body[0].body = tree.body
        compile_module(around, flags=0)
    except SyntaxError:
        return False
    return len(tree.body) == 1


def _shape(text: str) -> object:
    return sequences.shape(Tree(text).function)
