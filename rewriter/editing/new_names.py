"""Names for what `imports=` and `bind=` give to new code, clear of those already in use."""

import ast
import builtins
import re
from collections.abc import Iterator
from itertools import count

from rewriter.errors import RewriteError
from rewriter.locate import Function
from rewriter.locate.syntax import single_imports
from rewriter.model import Draft, Part, WithNames
from rewriter.model.edits import Replace
from rewriter.patterns import Snippet, Tree, quote, snippet, splice


def imports_of(edit: WithNames) -> dict[str, list[str]]:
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

    def __init__(self, function: Function, draft: Draft, part: Part) -> None:
        self.function, self.pairs = function, part.bound
        self.imports = list(draft.imports)
        self.bound = list(draft.bound)
        self.binds: dict[int, str] = {}  # The name for each of `part.bound`, by its index.

    def give(self, edit: WithNames, tree: Tree) -> dict[str, str]:
        """The name that each of an edit's own goes by in this function."""
        outline = self.function.source.outline
        aliases = {}
        for name, statements in imports_of(edit).items():
            is_the_modules = statements == [outline.plain_imports.get(name)]
            if is_the_modules and not any(name in binds(node) for node in self._nodes(tree)):
                continue
            shared = next((alias for alias, s in self.imports if s == statements[0]), None)
            aliases[name] = shared or self._fresh(name, tree, _only_gives(edit, name))
            self.imports += ((aliases[name], s) for s in statements)
            self.imports = list(dict.fromkeys(self.imports))
        for name, value in edit.bind:
            index = self.pairs.index((name, value))
            if index not in self.binds:
                self.binds[index] = self._fresh(name, tree)
                self.bound.append(self.binds[index])
            aliases[name] = self.binds[index]
        return aliases

    def draft(self, text: str) -> Draft:
        """A draft of `text`, without the names that no edit came to use."""
        words = set(re.findall(r"\w+", text))
        imports = tuple(each for each in self.imports if each[0] in words)
        return Draft(text, imports, tuple(alias for alias in self.bound if alias in words))

    def _nodes(self, tree: Tree) -> Iterator[ast.AST]:
        """Those of the function, and of the functions around it."""
        yield from tree.parents
        if self.function.outermost != self.function.lines:
            yield from Tree(self.function.source.excerpt(*self.function.outermost)).parents

    def _fresh(self, name: str, tree: Tree, takes_over: bool = False) -> str:
        taken = {*dict(self.imports), *self.bound, *vars(builtins)}
        taken |= self.function.source.outline.names
        for node in self._nodes(tree):
            is_taken = isinstance(node, ast.Name) and not (takes_over and node.id == name)
            taken.update([node.id] if is_taken else binds(node))  # type: ignore[attr-defined]
        candidates = (f"{name}_{number}" if number else name for number in count())
        return next(candidate for candidate in candidates if candidate not in taken)


def _only_gives(edit: WithNames, name: str) -> bool:
    """Whether it puts a name in its own place, for reads that nothing binds any more."""
    return isinstance(edit, Replace) and edit.pattern == edit.template == name


def renamed(template: Snippet, aliases: dict[str, str]) -> Snippet:
    """A template that uses the names which `Names.give` chose."""
    tree = template.tree
    for name in aliases.keys() & {name for node in tree.parents for name in binds(node)}:
        raise RewriteError(f"the new code assigns to {name}, which imports= or bind= gives it")
    text = with_names(tree, aliases)
    if text == tree.text:
        return template
    return snippet.read("the template", text.removesuffix(" pass" * (template.kind == "header")))


def with_names(tree: Tree, aliases: dict[str, str]) -> str:
    names = (node for node in tree.parents if isinstance(node, ast.Name))
    changed = (node for node in names if aliases.get(node.id, node.id) != node.id)
    return splice(tree.text, ((*tree.span(node), aliases[node.id]) for node in changed))


def binds(node: ast.AST) -> list[str]:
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
