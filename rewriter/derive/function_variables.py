"""Which variable each name in a function stands for, by Python's scoping, and renaming them."""

import ast
import re
from collections import defaultdict
from collections.abc import Mapping

from rewriter.derive.cutouts import Substitution, contains, substituted
from rewriter.editing import new_names
from rewriter.locate.syntax import FunctionNode
from rewriter.patterns import FIELD, Tree

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
# With these builtins, a function can reach its variables by their names.
_INSPECTORS = ("locals", "vars", "dir", "eval", "exec")
_SHOWS_ITS_CODE = re.compile(r"[\s)]*(?P<sign>=\s*)")  # What follows `x` in f"{x=}".


class Variables:
    """The names in one `def`, its decorators and defaults included. A *scope* is its node.

    `outer_reads` has the nodes that read each global, builtin or variable of an enclosing function.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._scopes: dict[ast.AST, ast.AST] = {}  # In which each node is evaluated.
        self._binders: defaultdict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        self._mentions: defaultdict[str, list[ast.AST]] = defaultdict(list)
        for node, parent in tree.parents.items():
            self._scopes[node] = self._scope_of(node, parent)
            for name in new_names.binds(node):
                self._binders[self._scope_that_binds(node), name].append(node)
                self._mentions[name].append(node)
        self.bound = frozenset(self._mentions)  # In any scope.
        self.outer_reads: dict[str, list[ast.Name]] = {}
        for node in tree.parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._mentions[node.id].append(node)
                if self.owner(node, node.id) is None:
                    self.outer_reads.setdefault(node.id, []).append(node)
        self.names = frozenset(self._mentions)  # All that are bound or read.

    def owner(self, node: ast.AST, name: str) -> ast.AST | None:
        """The scope whose variable a name means at a node. None if it is outside the `def`."""
        if self.skips_functions(node, name):
            return None
        scope = innermost = self._scopes[node]
        while scope is not self.tree.root:
            binders = self.binders(scope, name)
            if isinstance(scope, ast.ClassDef) and scope is not innermost:
                binders = []  # Only a class's own body sees its names.
            if any(isinstance(binder, ast.Global) for binder in binders):
                return None
            if binders and not any(isinstance(binder, ast.Nonlocal) for binder in binders):
                return scope
            scope = self._scopes[scope]
        return None

    def skips_functions(self, node: ast.AST, name: str) -> bool:
        """Whether a class reads a name before it binds it. Python then looks for a global."""
        scope = self._scopes[node]
        binders = self.binders(scope, name) if isinstance(scope, ast.ClassDef) else []
        return bool(binders) and not any(self._precedes(binder, node) for binder in binders)

    def binders(self, scope: ast.AST, name: str) -> list[ast.AST]:
        """The nodes that bind, delete or declare a name in a scope."""
        return self._binders.get((scope, name), [])

    def mentions(self, name: str) -> list[ast.AST]:
        """The nodes that bind or read a name, in any scope, the outer ones first."""
        return self._mentions.get(name, [])

    def is_renameable(self, name: str) -> bool:
        """Whether giving all variables of this name another changes nothing inside the function."""
        if name in self.outer_reads or self.is_inspected:
            return False
        for node in self.mentions(name):
            if isinstance(node, ast.Name) and self.tree.code(node) != name:
                return False  # Its place in an f-string is not known.
            if isinstance(node, ast.arg):  # A nested function may be called with the keyword.
                if self._scope_that_binds(node) is not self.tree.function:
                    return False
            elif not isinstance(node, ast.Name | ast.ExceptHandler) or isinstance(
                self._scopes[node], ast.ClassDef
            ):  # As a `def` or an import.
                return False
        return True

    @property
    def is_inspected(self) -> bool:
        """Whether the function may look its variables up by name, as with `locals()`."""
        for name in _INSPECTORS:
            for node in self.outer_reads.get(name, []):
                call = self.tree.parents[node]
                is_of_an_object = name in ("vars", "dir") and bool(getattr(call, "args", None))
                if not is_of_an_object:
                    return True
        return False

    def _scope_of(self, node: ast.AST, parent: ast.AST) -> ast.AST:
        if parent is self.tree.root:
            return parent
        if isinstance(parent, FunctionNode | ast.ClassDef):
            is_inside = isinstance(node, ast.stmt) or node in getattr(parent, "type_params", ())
        elif isinstance(parent, ast.Lambda):
            is_inside = node is parent.body
        elif isinstance(parent, ast.comprehension):
            whole = self.tree.parents[parent]
            # The first iterable is evaluated before the comprehension's scope is entered.
            return self._scopes[whole] if node is whole.generators[0].iter else whole
        else:
            is_inside = isinstance(parent, _Comprehension)
        return parent if is_inside else self._scopes[parent]

    def _scope_that_binds(self, node: ast.AST) -> ast.AST:
        parents = self.tree.parents
        scope = self._scopes[node]
        if isinstance(node, ast.arg):
            scope = parents[parents[node]]
        elif isinstance(parents[node], ast.NamedExpr):
            while isinstance(scope, _Comprehension):
                scope = self._scopes[scope]
        return scope

    def _precedes(self, binder: ast.AST, node: ast.AST) -> bool:
        """Whether a binder has run when a later node is reached: not so in `size = size`."""
        if isinstance(binder, ast.Global | ast.Nonlocal):
            return True
        parent = self.tree.parents[binder]
        is_assigned = isinstance(parent, ast.Assign | ast.AnnAssign | ast.AugAssign)
        return self.tree.end(parent if is_assigned else binder) <= self.tree.start(node)


def renamed(tree: Tree, names: Mapping[ast.AST, str]) -> str:
    """A tree's text, with a new name for each of these variables, parameters or attributes."""
    return rewritten(tree, [renaming(tree, node, name) for node, name in names.items()])


def renaming(tree: Tree, node: ast.AST, name: str) -> Substitution:
    """The substitution that puts `name` in the place of a node's own name."""
    start, end = tree.span(node)
    if isinstance(node, ast.Attribute):
        start = end - len(node.attr)
    elif isinstance(node, ast.arg):
        end = start + len(node.arg)
    elif isinstance(node, ast.ExceptHandler):
        assert node.name is not None
        start = tree.text.rindex(node.name, *tree.header(node))
        end = start + len(node.name)
    return Substitution((start, end), name)


def rewritten(tree: Tree, substitutions: list[Substitution]) -> str:
    """A tree's text with substitutions made, in which each f-string still prints what it did.

    `f"{K=}"` prints its own code. So with `K_1` for `K`, it becomes `f"K={K_1!r}"`.
    """
    labels = []
    fields = [node for node in tree.parents if isinstance(node, FIELD)] if substitutions else []
    for field in fields:
        start, end = span = tree.span(field.value)  # type: ignore[attr-defined]
        shown = _SHOWS_ITS_CODE.match(tree.text, end)
        if shown and any(contains(span, each.span) for each in substitutions):
            brace = tree.text.rindex("{", 0, start)
            label = tree.text[brace + 1 : shown.end()].replace("{", "{{").replace("}", "}}")
            conversion = "!r" if tree.text[shown.end()] == "}" else ""
            labels.append(Substitution((brace, brace), label))
            labels.append(Substitution(shown.span("sign"), conversion))
    return substituted(tree.text, [*substitutions, *labels])
