"""Names for what `imports=` and `bind=` give to new code, clear of those already in use.

If an edit imports `time` into a function that has a variable `time`, its new code says `time_1`.
That is the name's *alias*.
"""

import ast
import builtins
import copy
import re
from collections.abc import Iterator
from typing import NamedTuple

from rewriter.editing.free_name import free_name
from rewriter.errors import RewriteError
from rewriter.locate import Function
from rewriter.locate.syntax import ImportNode, imported_name, single_imports
from rewriter.model import Draft, Part, WithNames
from rewriter.model.edits import Replace
from rewriter.patterns import Replacement, Snippet, Tree, quote, snippet, splice


class Import(NamedTuple):
    """A name with a statement that imports it alone. A `Draft` keeps these as plain pairs."""

    name: str
    statement: str


def each_import(node: ImportNode) -> Iterator[Import]:
    """One `Import` for each item of a statement: `import a, b` gives `import a` and `import b`.

    `single_imports` keeps only one statement for each name, and both items of `import a.b, a.c`
    bind `a`. So it is called on one item at a time.
    """
    for alias in node.names:
        alone = copy.copy(node)
        alone.names = [alias]
        for name, statement in single_imports(alone).items():
            yield Import(name, statement)


def imports_of(edit: WithNames) -> dict[str, list[str]]:
    """The names that an edit's `imports=` binds, each with the statements that import it.

    A name can have several: `import a.b, a.c` gives `{"a": ["import a.b", "import a.c"]}`. Raises
    `RewriteError` for anything but plain imports, and for a name that `bind=` gives too.
    """
    imports: dict[str, list[str]] = {}
    for written in edit.imports:
        for node in snippet.read("imports=", written).nodes:
            if not isinstance(node, ImportNode) or node.names[0].name == "*":
                raise RewriteError(
                    f"imports= takes import statements, without *:\n{quote(written)}"
                )
            for name, statement in each_import(node):
                imports.setdefault(name, []).append(statement)
    if given_twice := imports.keys() & dict(edit.bind).keys():
        raise RewriteError(f"{min(given_twice)} is given by both imports= and bind=")
    return imports


class Names:
    """The aliases that the new code in one function has been given so far."""

    def __init__(self, function: Function, draft: Draft, part: Part) -> None:
        self._function = function
        self._part = part
        self.imports = [Import(alias, statement) for alias, statement in draft.imports]
        self.bound = list(draft.bound)  # The aliases of the objects from `bind=`.
        self.binds: dict[int, str] = {}  # The alias for each of `part.bound`, by its index.

    def give(self, edit: WithNames, tree: Tree) -> dict[str, str]:
        """Choose and record an alias for each name in an edit's `imports=` and `bind=`.

        `tree` is the function as edited so far. Returns the alias by the name that the edit uses,
        which is often the same name. A name is left out if the module's own import serves for it.
        """
        aliases = {}
        for name, statements in imports_of(edit).items():
            if not self._can_use_modules_import(name, statements, tree):
                aliases[name] = self._give_import(edit, name, statements, tree)
        for name, value in edit.bind:
            index = self._part.bound.index((name, value))
            if index not in self.binds:  # Edits that bind an equal pair share one alias.
                self.binds[index] = self._new_alias(name, tree)
                self.bound.append(self.binds[index])
            aliases[name] = self.binds[index]
        return aliases

    def draft(self, text: str) -> Draft:
        """A draft of `text`, with those of the recorded aliases that occur in it as a word."""
        words = set(re.findall(r"\w+", text))
        imports = tuple((alias, statement) for alias, statement in self.imports if alias in words)
        bound = tuple(alias for alias in self.bound if alias in words)
        return Draft(text, imports, bound)

    def _can_use_modules_import(self, name: str, statements: list[str], tree: Tree) -> bool:
        """Whether the module imports `name` by the same statement, and no variable hides it."""
        if statements != [self._function.source.outline.plain_imports.get(name)]:
            return False
        return not any(name in binds(node) for node in self._nodes_in_scope(tree))

    def _give_import(self, edit: WithNames, name: str, statements: list[str], tree: Tree) -> str:
        """Choose the alias for an imported name, and add its statements to `self.imports`.

        If an earlier edit has made the same import, that edit's alias is used again.
        """
        earlier = [given for given in self.imports if given.statement == statements[0]]
        if earlier:
            alias = earlier[0].name
        else:
            supplies_name = _supplies_missing_import(edit, name)
            alias = self._new_alias(name, tree, supplies_name)
        for statement in statements:
            if Import(alias, statement) not in self.imports:
                self.imports.append(Import(alias, statement))
        return alias

    def _new_alias(self, name: str, tree: Tree, supplies_name: bool = False) -> str:
        """The first of `name`, `name_1`, `name_2` and so on that would hide no other name.

        It avoids earlier aliases, builtins, the module's names, and all names that are bound or
        read in the function and the functions around it. `supplies_name` says that the function
        reads `name` without defining it, and the edit is there to define it. Reads of `name` then
        do not count.
        """
        taken = {given.name for given in self.imports}
        taken.update(self.bound, vars(builtins), self._function.source.outline.names)
        for node in self._nodes_in_scope(tree):
            taken.update(binds(node))
            if isinstance(node, ast.Name):
                is_supplied = supplies_name and node.id == name
                if not is_supplied:
                    taken.add(node.id)
        return free_name(name, lambda candidate: candidate not in taken)

    def _nodes_in_scope(self, tree: Tree) -> Iterator[ast.AST]:
        """The nodes of the function, and of the functions around it."""
        yield from tree.parents
        function = self._function
        is_nested = function.outermost != function.lines
        if is_nested:
            yield from Tree(function.source.excerpt(*function.outermost)).parents


def _supplies_missing_import(edit: WithNames, name: str) -> bool:
    """Whether an edit is like `replace("os", "os", imports=["import os"])`.

    That is how to supply an import that the library forgot.
    """
    return isinstance(edit, Replace) and edit.pattern == edit.template == name


def renamed(template: Snippet, aliases: dict[str, str]) -> Snippet:
    """The template with each given name replaced by the alias that `Names.give` chose for it.

    Raises `RewriteError` if the template assigns to one of those names.
    """
    if assigned := aliases.keys() & bound_in(template.tree):
        raise RewriteError(
            f"the new code assigns to {min(assigned)}, which imports= or bind= gives it"
        )
    text = with_names(template.tree, aliases)
    if text == template.tree.text:
        return template
    return snippet.read("the template", template.without_stand_in(text))


def with_names(tree: Tree, aliases: dict[str, str]) -> str:
    """A tree's text with each variable that has an alias renamed to it."""
    replacements = []
    for node in tree.parents:
        if isinstance(node, ast.Name) and aliases.get(node.id, node.id) != node.id:
            replacements.append(Replacement(*tree.span(node), aliases[node.id]))
    return splice(tree.text, replacements)


def bound_in(tree: Tree) -> set[str]:
    """Every name that is bound somewhere in a tree."""
    return {name for node in tree.parents for name in binds(node)}


def binds(node: ast.AST) -> list[str]:
    """The names that a node itself binds, deletes, or declares `global` or `nonlocal`.

    Its children are not looked at: in `x = 1`, it is the `Name` node that binds `x`.
    """
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, ast.alias):
        return [imported_name(node)]
    if isinstance(node, ast.Global | ast.Nonlocal):
        return node.names
    if isinstance(node, ast.MatchMapping):
        return [node.rest] if node.rest else []
    # What remains has a `name` field: `def`, `class`, `except ... as`, a capture in a `case`, and a
    # type parameter. `isinstance` cannot list them, since 3.11's `ast` lacks type parameters.
    name = getattr(node, "name", None)
    return [name] if isinstance(name, str) else []
