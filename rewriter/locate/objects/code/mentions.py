"""Which names some code spells, by itself or in the tables and helpers that it reads.

A `__getattr__` could give any name. In practice it gives those that it spells:

    def __getattr__(name):
        if name in RENAMED:               # The strings in RENAMED are *spelled*.
            return globals()[RENAMED[name]]
        if name in REMOVED:               # Those in REMOVED are *refused*.
            raise AttributeError(f"{name} was removed")
"""

import ast
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from rewriter.locate.definition import Assignment, Class, Definition, Function
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.source import Source
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    dotted_name,
    last_name,
    shared_tree,
    string_of,
)
from rewriter.model import Target

# What is followed from the code itself, from what that leads to, and so on. A large library's
# helpers and classes lead to all the rest of it within a few steps.
_FOLLOWED: list[set[type[Definition]]] = [
    {Assignment, Function, Class},
    {Assignment, Function},
    {Assignment},
    set(),
]
_MAX_IMPORTS = 8  # Re-exports in a row.
_ADDING_METHODS = "update|add|append|extend|insert|setdefault"
_NAME_LIKE = re.compile(r"[\w.:]{1,200}")  # Such as "Model", "lib.Model" or "lib.models:Model".
_PLACEHOLDER = re.compile(r"%s|\{\w*\}")
_SETTERS = {"setattr", "__setattr__", "exec"}


@dataclass
class Mentions:
    """Its fields are plain data, since the cache keeps them."""

    spelled: set[str] = field(default_factory=set)  # Strings, and the keywords of calls.
    refused: set[str] = field(default_factory=set)  # Those in tests that lead to a `raise`.
    # What a `__getattr__` gives to `name.startswith` and `name.endswith`.
    prefixes: set[str] = field(default_factory=set)
    suffixes: set[str] = field(default_factory=set)
    # The `x` of each `anything.x = ...`, and the names of each module that it goes through.
    stored: set[str] = field(default_factory=set)
    sets_computed_names: bool = False  # As `setattr(cls, name, value)` does.

    def fits_affix(self, name: str) -> bool:
        """Whether a name may be put together from a spelled part, as by `f"get_{name}"`."""
        parts = [word for word in self.spelled if word.strip("_")]
        prefixes = [*self.prefixes, *(part for part in parts if part.endswith("_"))]
        suffixes = [*self.suffixes, *(part for part in parts if part.startswith("_"))]
        return name.startswith(tuple(prefixes)) or name.endswith(tuple(suffixes))


def mentions_of(
    scopes: Scopes, module: str, nodes: Sequence[ast.AST], skipping: Target | None = None
) -> Mentions:
    """What some nodes of a module mention, but for the definition at `skipping`.

    Only the module's own top-level package is followed, so the answer depends on no other.
    """
    reader = _Reader(scopes, module.partition(".")[0], skipping)
    reader.read(module, nodes)
    return reader.mentions


def statements_with(body: list[ast.stmt], name: str) -> list[ast.stmt]:
    """The statements of a module that may give a table its entries, or call a helper.

    Those are the ones outside functions that have the name. Of an `if` or a `try` only the
    statements with the name count. A loop counts whole, since its header has the entries.
    """
    return [
        node
        for node in unbranched(body)
        if not isinstance(node, FunctionNode | ast.ClassDef | ImportNode)
        and any(isinstance(inner, ast.Name) and inner.id == name for inner in ast.walk(node))
    ]


def unbranched(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A module's statements, with those in an `if` or a `try` in place of it."""
    for node in body:
        if isinstance(node, ast.If | ast.Try):
            handled = [inner for handler in getattr(node, "handlers", ()) for inner in handler.body]
            yield from unbranched([*node.body, *handled, *node.orelse])
        else:
            yield node


class _Reader:
    def __init__(self, scopes: Scopes, package: str, skipping: Target | None) -> None:
        self.mentions = Mentions()
        self._scopes = scopes
        self._package = package
        self._seen = {(skipping, False), (skipping, True)}

    def read(self, module: str, nodes: Sequence[ast.AST]) -> None:
        """Notes what the nodes mention, then what the names in them lead to, the nearest first."""
        waiting = deque((module, node, False, 0) for node in nodes)
        while waiting:
            home_module, node, is_refusal, depth = waiting.popleft()
            scope = Scope.of(home_module, node)
            for dotted, is_refused in dict.fromkeys(self._note_all(scope, node, is_refusal)):
                definitions = self._definitions(scope, dotted, is_refused, _FOLLOWED[depth])
                for other_module, other in definitions:
                    # A variable of the same module is only another way to write its value.
                    is_variable = other_module == module and isinstance(other, ast.Assign)
                    deeper = depth if is_variable else depth + 1
                    waiting.append((other_module, other, is_refused, deeper))

    def _note_all(self, scope: Scope, root: ast.AST, is_refusal: bool) -> list[tuple[str, bool]]:
        """Notes the mentions within a node. Gives each name that it reads, and if in a refusal."""
        names = []
        local_names = _local_names(root)
        pending = [(root, is_refusal)]
        while pending:
            node, is_refusal = pending.pop()
            if isinstance(node, ast.If) and _is_refusal(node):
                pending.append((node.test, True))
                pending += [(other, is_refusal) for other in node.orelse]
            elif not _says_nothing(node):
                self._note(node, is_refusal)
                self._note_listing(scope, node)
                dotted = dotted_name(node)
                if dotted and dotted.partition(".")[0] not in local_names:
                    names.append((dotted, is_refusal))
                pending += [(child, is_refusal) for child in _children(node)]
        return names

    def _note(self, node: ast.AST, is_refusal: bool) -> None:
        words = self.mentions.refused if is_refusal else self.mentions.spelled
        match node:
            case ast.Constant(str(text)):
                words.update(filter(_NAME_LIKE.fullmatch, _PLACEHOLDER.split(text)))
            case ast.keyword(str(keyword)):
                words.add(keyword)
            case ast.Attribute(attr=attribute, ctx=ast.Store()):
                self.mentions.stored.add(attribute)
            case ast.Call(called, arguments) if last_name(called) in _SETTERS:
                literals = list(filter(None, map(string_of, arguments[:2])))
                self.mentions.stored.update(literals)
                self.mentions.sets_computed_names |= not literals
            case ast.ClassDef(body=body):  # Its methods may be copied.
                methods = (each.name for each in body if isinstance(each, FunctionNode))
                words.update(name for name in methods if not name.startswith("__"))
            case ast.FunctionDef(name="__getattr__" | "__getattribute__"):
                self._note_affixes(node)

    def _note_listing(self, scope: Scope, node: ast.AST) -> None:
        """Notes the names of a module that code goes through, as by `dir(module)`."""
        match node:
            case ast.Call(ast.Name("dir" | "vars"), [listed]) | ast.Attribute(
                listed, "__all__" | "__dict__"
            ):
                dotted = dotted_name(listed)
            case _:
                return
        home = self._scopes.meaning(scope, dotted).home if dotted else None
        if home is not None and not home.qualname and home.package == self._package:
            source = self._scopes.library.source(home.module)
            self.mentions.stored.update(source.outline.names if source else ())

    def _note_affixes(self, function: ast.FunctionDef) -> None:
        asked = asked_name(function)
        for node in ast.walk(function):
            match node:
                case ast.Call(ast.Attribute(ast.Name(receiver), method), [argument]):
                    # A test for underscores sorts out private names, and supplies none.
                    affixes = {text for text in strings_in([argument]) if text.strip("_")}
                    if receiver == asked and method in ("startswith", "removeprefix"):
                        self.mentions.prefixes |= affixes
                    elif receiver == asked and method in ("endswith", "removesuffix"):
                        self.mentions.suffixes |= affixes

    def _definitions(
        self, scope: Scope, dotted: str, is_refusal: bool, kinds: set[type[Definition]]
    ) -> list[tuple[str, ast.AST]]:
        """The statements behind a name, each with its module. Empty if they were given before."""
        definitions = self._defined(self._scopes.target(scope, dotted)) if kinds else []
        if not definitions or type(definitions[0]) not in kinds:
            return []
        home, source = definitions[0].target, definitions[0].source
        if (home, is_refusal) in self._seen:
            return []
        self._seen.add((home, is_refusal))
        if isinstance(definitions[0], Assignment) and is_filled_later(source, home.qualname):
            body = shared_tree(source.text).body
            statements = _filling(statements_with(body, home.qualname), home.qualname)
        else:
            statements = self._scopes.statements(home)
        return [(home.module, statement) for statement in statements]

    def _defined(self, target: Target) -> list[Definition]:
        """The definitions of the first name in a target that is no module, through plain imports.

        This is far cheaper than the resolver, and most names here lead nowhere.
        """
        for _ in range(_MAX_IMPORTS):
            first, dot, rest = target.qualname.partition(".")
            is_own = target.package == self._package
            source = self._scopes.library.source(target.module) if is_own and first else None
            if source is None:
                return []
            if definitions := self._scopes.definitions(Target(target.module, first)):
                return definitions
            origin = source.outline.origins.get(first)
            absolute = source.absolute(origin) if origin else None
            if absolute is None or absolute.partition(".")[0] != self._package:
                return []
            target = self._scopes.split(absolute + dot + rest)
        return []


def is_filled_later(source: Source, table: str) -> bool:
    """A test by text of whether a module adds to a table, or binds its name again."""
    adds = rf"{re.escape(table)}(?:\[.*\] *=[^=]|\[.*\]\.\w+\(|\.(?:{_ADDING_METHODS})\()"
    return table not in source.outline.settled or re.search(adds, source.text) is not None


def _filling(statements: list[ast.stmt], table: str) -> list[ast.stmt]:
    """Leaves out the assignments that only read a table, as `OTHER = [*TABLE, "more"]` does."""
    return [
        node
        for node in statements
        if not isinstance(node, ast.Assign)
        or any(dotted_name(inner) == table for each in node.targets for inner in ast.walk(each))
    ]


def _children(node: ast.AST) -> Iterable[ast.AST]:
    """The nodes directly in a node, without annotations: they supply nothing."""
    types = (getattr(node, "annotation", None), getattr(node, "returns", None))
    return (child for child in ast.iter_child_nodes(node) if child not in types)


def _local_names(root: ast.AST) -> set[str]:
    """The parameters and variables of the functions in a node."""
    names = set()
    for function in ast.walk(root):
        if isinstance(function, FunctionNode):
            for node in ast.walk(function):
                if isinstance(node, ast.arg):
                    names.add(node.arg)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    names.add(node.id)
    return names


def _says_nothing(node: ast.AST) -> bool:
    """Whether a node is a docstring or a `raise`, whose words supply no name."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Raise)


def _is_refusal(node: ast.If) -> bool:
    """Whether this is `if name in TABLE: raise ...`, or the same with `==`."""
    match node.test:
        case ast.Compare(ops=[ast.In() | ast.Eq()]):
            return always_raises(node.body)
    return False


def always_raises(block: list[ast.stmt]) -> bool:
    returns = any(isinstance(inner, ast.Return) for node in block for inner in ast.walk(node))
    return isinstance(block[-1], ast.Raise) and not returns


def asked_name(function: FunctionNode) -> str | None:
    """The parameter in which a module's or a class's `__getattr__` gets the name."""
    parameters = [*function.args.posonlyargs, *function.args.args]
    return parameters[-1].arg if parameters else None


def strings_in(nodes: Iterable[ast.AST]) -> set[str]:
    """The string literals within some nodes that could be names."""
    texts = (string_of(inner) for node in nodes for inner in ast.walk(node))
    return {text for text in texts if text and _NAME_LIKE.fullmatch(text)}
