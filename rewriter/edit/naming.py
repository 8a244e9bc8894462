"""Names for what `imports=` and `bind=` give to new code, clear of those already in use."""

import ast
import builtins
import re
from collections.abc import Iterator
from itertools import count

from rewriter.edit import snippet
from rewriter.edit.draft import Draft
from rewriter.edit.snippet import Snippet, quote
from rewriter.edit.tree import Tree, splice
from rewriter.edits import Edit, Live
from rewriter.errors import RewriteError
from rewriter.locate.function import Function
from rewriter.locate.outline import single_imports


def imports_of(edit: Edit) -> dict[str, list[str]]:
    """Each name that an edit imports, with its statements: `import a.b, a.c` has two."""
    found: dict[str, list[str]] = {}
    for text in edit.imports:
        for node in snippet.read("imports=", text).nodes:
            if not isinstance(node, ast.Import | ast.ImportFrom) or node.names[0].name == "*":
                raise RewriteError(f"imports= takes import statements, without *:\n{quote(text)}")
            for alias in node.names:
                alone = type(node)(**{**vars(node), "names": [alias]})
                for name, statement in single_imports(alone).items():
                    found.setdefault(name, []).append(statement)
    if both := found.keys() & dict(edit.bind).keys():
        raise RewriteError(f"{min(both)} is given by both imports= and bind=")
    return found


class Names:
    """The names given so far to the new code in one function."""

    def __init__(self, function: Function, draft: Draft) -> None:
        self.function = function
        self.imports = list(draft.imports)
        self.bound = list(draft.bound)
        self.binds: dict[str, tuple[int, str]] = {}  # By which edit, and under which name.
        self._objects: dict[tuple[str, Live], str] = {}

    def give(self, index: int, edit: Edit, tree: Tree) -> dict[str, str]:
        """The name that each of an edit's own goes by in this function."""
        outline = self.function.source.outline
        aliases = {}
        for name, statements in imports_of(edit).items():
            is_the_modules = statements == [outline.plain_imports.get(name)]
            if is_the_modules and not any(name in _binds(node) for node in self._nodes(tree)):
                continue
            shared = next((alias for alias, s in self.imports if s == statements[0]), None)
            aliases[name] = shared or self._fresh(name, tree)
            self.imports += ((aliases[name], s) for s in statements)
            self.imports = list(dict.fromkeys(self.imports))
        for name, value in edit.bind:
            if (name, value) not in self._objects:
                alias = self._objects[name, value] = self._fresh(name, tree)
                self.bound.append(alias)
                self.binds[alias] = (index, name)
            aliases[name] = self._objects[name, value]
        return aliases

    def draft(self, text: str) -> Draft:
        """A draft of `text`, without the names that no edit came to use."""
        words = set(re.findall(r"\w+", text))
        imports = tuple(each for each in self.imports if each[0] in words)
        return Draft(text, imports, tuple(alias for alias in self.bound if alias in words))

    def _nodes(self, tree: Tree) -> Iterator[ast.AST]:
        """Those of the function, and of the functions around it."""
        yield from tree.parents
        definition = self.function.definition
        if definition.outermost != definition.lines:
            yield from Tree(self.function.excerpt(definition.outermost)).parents

    def _fresh(self, name: str, tree: Tree) -> str:
        taken = {*dict(self.imports), *self.bound, *vars(builtins)}
        taken |= self.function.source.outline.names
        for node in self._nodes(tree):
            taken.update([node.id] if isinstance(node, ast.Name) else _binds(node))
        candidates = (f"{name}_{number}" if number else name for number in count())
        return next(candidate for candidate in candidates if candidate not in taken)


def renamed(template: Snippet, aliases: dict[str, str]) -> Snippet:
    """A template that uses the names which `Names.give` chose."""
    tree = template.tree
    for name in aliases.keys() & {name for node in tree.parents for name in _binds(node)}:
        raise RewriteError(f"the new code assigns to {name}, which imports= or bind= gives it")
    text = with_names(tree, aliases)
    if text == tree.text:
        return template
    return snippet.read("the template", text.removesuffix(" pass" * (template.kind == "header")))


def with_names(tree: Tree, aliases: dict[str, str]) -> str:
    names = (node for node in tree.parents if isinstance(node, ast.Name))
    changed = (node for node in names if aliases.get(node.id, node.id) != node.id)
    return splice(tree.text, ((*tree.span(node), aliases[node.id]) for node in changed))


def _binds(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    if isinstance(node, ast.Global | ast.Nonlocal):
        return node.names
    name = getattr(node, "name", None) or getattr(node, "rest", None)
    return [name] if isinstance(name, str) else []
