"""The code behind a name, which `reviewed=` guards and `rewriter check` shows."""

import ast
from typing import TYPE_CHECKING, Any

from rewriter import cache
from rewriter.locate.definition import Function, definitions_named
from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.locate.syntax import FunctionNode, first_line, shared_tree
from rewriter.model import Target, Value, fields

if TYPE_CHECKING:
    from rewriter.locate.resolver import Resolver


class Excerpt(Value):
    """One statement that defines a name, or the expression that a table's entry has."""

    module: str
    file: str
    line: int
    text: str  # Its lines, as the file has them.
    code: str  # It alone, without layout.
    digest: str  # See `fingerprint.py`.
    assigned_from: str | None  # For `name = other.name`: "other.name".


def excerpts_of(function: Function) -> tuple[Excerpt, ...]:
    """An excerpt for each `def` that has this function's qualified name, in the file's order.

    There can be several, as in the branches of an `if`. Source does not show which of them runs.
    """
    source = function.source
    # Comparing `is_targetable` keeps a real function apart from its `@overload` stubs.
    first_lines = [
        other.line
        for other in definitions_named(source, function.qualname)
        if isinstance(other, Function) and other.is_targetable == function.is_targetable
    ]

    def compute() -> list[dict[str, Any]]:
        nodes = [
            node
            for node in ast.walk(shared_tree(source.text))
            if isinstance(node, FunctionNode) and first_line(node, source.lines) in first_lines
        ]
        nodes.sort(key=lambda node: node.lineno)
        return [fields(_excerpt(source, node, in_class=False)) for node in nodes]

    rows = cache.remember(("functions", source.digest, source.module, first_lines), compute)
    return tuple(Excerpt(**row) for row in rows)


def excerpts_behind(library: Library, target: Target) -> tuple[Excerpt, ...]:
    """The statements that define a name or an entry, and then those of the names it is set from.

    After `LIMIT = DEFAULT`, a change of `DEFAULT` is a change of `LIMIT`, so both are given. Users'
    `reviewed=` digests are made of these, so which they are, and their order, must never change.

    The target is resolved through aliases, and right-hand sides are not, for no better reason than
    that released digests were made so. After `B = A` and `X = B.size`, the target `B.size` gives
    the definition of `A.size`, but the target `X` gives only `X = B.size`.
    """
    # Imported here, since a warm start with only a `wrap` or an `override` needs no resolver.
    from rewriter.locate.resolver import Resolver

    home = Resolver(library, follows_aliases=True).resolve(target).home
    without_aliases = Resolver(library, follows_aliases=False)
    return tuple(_follow_assignments(library, without_aliases, home, visited=()))


def _follow_assignments(
    library: Library, resolver: "Resolver", home: Target | None, visited: tuple[Target, ...]
) -> list[Excerpt]:
    """The excerpts of the definition at `home`, then those of the names that it is set from.

    For `A`, after `C = 1`, `B = C` and `A = B`, they are `A = B`, `B = C` and `C = 1`. `resolver`
    finds where each right-hand side is defined. `visited` has the definitions that led here.
    """
    if home is None:  # No statement that defines the name was found.
        return []
    is_whole_module = not home.qualname
    if is_whole_module or home in visited:  # Assignments can go in a circle.
        return []
    source = library.source(home.module)
    assert source is not None
    own = _own_excerpts(source, home)
    excerpts = list(own)
    for excerpt in own:
        if excerpt.assigned_from:
            right_side = resolver.resolve(Target(home.module, excerpt.assigned_from))
            excerpts += _follow_assignments(library, resolver, right_side.home, (*visited, home))
    return excerpts


def _own_excerpts(source: Source, home: Target) -> list[Excerpt]:
    """The statements in `source` that define the name `home`, or the values of that table entry.

    The result is cached. Names on the right-hand sides are not followed.
    """

    def compute() -> list[dict[str, Any]]:
        from rewriter.locate.statements import NameInModule
        from rewriter.locate.tables import EntryInModule

        if home.key:
            values = EntryInModule(source, home.qualname, home.key.code).values
            return [fields(_excerpt(source, value, in_class=False)) for value in values]
        name = NameInModule(source, home.qualname)
        in_class = bool(name.classes)
        return [fields(_excerpt(source, node, in_class)) for node in name.definitions]

    return [Excerpt(**row) for row in cache.remember(("excerpts", source.digest, home), compute)]


def _excerpt(source: Source, node: ast.stmt | ast.expr, in_class: bool) -> Excerpt:
    """Makes the excerpt for a defining statement, or for the value of a table's entry.

    `in_class` is True for a class's attribute. Its digest then tells `x: int = 1` from `x = 1`.
    """
    from rewriter.locate import fingerprint

    value = node.value if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) else node
    line = first_line(node, source.lines)
    return Excerpt(
        module=source.module,
        file=source.name,
        line=line,
        text=source.excerpt(line, node.end_lineno or line),
        code=ast.unparse(node),
        digest=fingerprint.digest(node, in_class),
        assigned_from=ast.unparse(value) if isinstance(value, ast.Name | ast.Attribute) else None,
    )
