"""A user's file that is a copy of the library's whole module, and what it has changed."""

import ast
import copy
import functools
from dataclasses import dataclass

from rewriter.derive.clauses import DefinitionNode
from rewriter.editing import new_names
from rewriter.locate import Function, Source, fingerprint
from rewriter.locate.referents import MODULE_ATTRIBUTES
from rewriter.locate.syntax import ImportNode, imported_name, shared_tree

# A user's file counts as a fork of the library's module if it has at least this many of the
# module's distinct lines, and at least this share of them. The copied function does not count.
_FORK_LINES = 10
_FORK_SHARE = 1 / 3


@dataclass(frozen=True)
class _Statement:
    """A statement at the top of a module."""

    node: ast.stmt
    concerns: frozenset[str]  # The globals that it may bind, or whose objects it may change.
    reads: frozenset[str]


def is_fork(function: Function, original: Function, module: str) -> bool:
    """Whether a copy's file, which is imported as `module`, is a copy of the original's.

    The copy must have the original's qualified name. Its file must also have the module's name, or
    many of the module's other lines.
    """
    if function.qualname != original.qualname:
        return False
    if module == original.source.module:
        return True
    other_lines = {line.strip() for line in original.source.lines}
    other_lines -= {line.strip() for line in original.text.split("\n")}
    shared = other_lines & {line.strip() for line in function.source.lines}
    return len(shared) >= max(_FORK_LINES, _FORK_SHARE * len(other_lines))


class Fork:
    """Compares the globals of a fork with the library's, leaving out the copied function."""

    def __init__(self, function: Function, original: Function, *, stands_in: bool) -> None:
        """`stands_in` says that the file can only run in the place of the library's module."""
        self._function = function
        self._original = original
        self.stands_in = stands_in
        self._differs = functools.cache(self._has_other_statements)

    def has_changed(self, name: str) -> bool:
        """Whether other code makes a global than in the library, or one that it depends on."""
        needed = [name]
        for current in needed:  # The list grows as it is read.
            if self._differs(current):
                return True
            for statement in _concerning(self._function.source, current):
                needed += statement.reads - set(needed)
        return False

    def _has_other_statements(self, name: str) -> bool:
        if name in MODULE_ATTRIBUTES:
            return not self.stands_in
        return _digests(self._function, name) != _digests(self._original, name)


def _digests(function: Function, name: str) -> list[str]:
    """A digest of each statement that concerns a global, in the module of a function."""
    digests = []
    for statement in _concerning(function.source, name):
        node = statement.node
        if isinstance(node, ImportNode):  # What else it imports does not matter.
            node = copy.copy(node)
            node.names = [item for item in node.names if imported_name(item) == name]
        elif isinstance(node, ast.ClassDef):
            node = copy.copy(node)
            node.body = [member for member in node.body if member.lineno != function.def_line]
        if node.lineno != function.def_line:
            digests.append(fingerprint.digest(node, in_class=False))
    return digests


def _concerning(source: Source, name: str) -> list[_Statement]:
    return [statement for statement in _statements(source) if name in statement.concerns]


@functools.lru_cache(maxsize=4)
def _statements(source: Source) -> list[_Statement]:
    statements = []
    for node in shared_tree(source.text).body:
        inner = list(ast.walk(node))
        reads = {each.id for each in inner if isinstance(each, ast.Name)}
        if isinstance(node, DefinitionNode):
            declarations = [each for each in inner if isinstance(each, ast.Global)]
            concerns = {node.name, *(name for each in declarations for name in each.names)}
        else:
            concerns = reads | {name for each in inner for name in new_names.binds(each)}
        statements.append(_Statement(node, frozenset(concerns), frozenset(reads)))
    return statements
