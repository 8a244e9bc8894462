"""Whether upstream's lines mean in the copy's file what they mean in the library's.

A line that reads `LIMIT` is right in the copy only if its `LIMIT` is the library's. If the copy's
file has none, an import brings it. If it has one of its own, the merge is a conflict.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rewriter.derive.copy_scope import CopyScope
from rewriter.derive.enclosing import Enclosing, class_around, class_binders
from rewriter.derive.pair import Copy, Original
from rewriter.derive.single_import import SingleImport
from rewriter.locate import Function, definitions_named
from rewriter.locate.meaning import mangled
from rewriter.locate.resolver import Resolver
from rewriter.locate.statements import binders
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    dotted_name,
    parse_statement,
    shared_tree,
)
from rewriter.model import Target
from rewriter.upgrade.merge.call_fit import binds_to
from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.function_merge import FunctionMerge
from rewriter.upgrade.merge.interference import Version
from rewriter.upgrade.merge.parts import Part

# What these give depends on the module or the class in which the code stands.
_OF_THE_PLACE = frozenset({"globals", "eval", "exec", "__class__"})
_SUPER = "super()"


@dataclass(frozen=True)
class Needs:
    """What a merged function asks of the copy's file."""

    imports: list[SingleImport]
    clashes: list[Clash]


class CopySurroundings:
    """The modules and classes around a copy and around upstream's function."""

    def __init__(
        self, copy: Copy, upstream: Original, is_patched: Callable[[Target], bool]
    ) -> None:
        """`is_patched` tells whether the project gives a library's global another value."""
        assert copy.function is not None
        self._copy = copy.function
        self._upstream = upstream.function
        self._is_patched = is_patched
        self._scope = CopyScope(copy, upstream, knows_forks=False)
        self._resolver = Resolver(upstream.library)
        self._around_upstream = Enclosing(upstream.function)

    def needs(self, merge: FunctionMerge) -> Needs:
        merged, (_, copy, upstream) = merge.merged, merge.versions
        brought = merged.lines_beyond(copy)
        theirs = upstream.lines_beyond(copy)
        names = merged.outer_names(brought) & upstream.outer_names(theirs)
        # An unchanged line may read a global now, if upstream has moved an import out of the body.
        names |= merged.outer_names(merged.lines) - copy.outer_names(copy.lines)
        in_def_line = merged.outer_names([line for line in brought if merged.is_in_def_line(line)])

        foreign = _bound_to_class(brought) & _bound_to_class(theirs)
        clashes = [
            Clash(Why.OTHER_MEANING, code) for code in sorted(foreign) if self._differs(code)
        ]
        clashes += self._misfitting_calls(brought, merged)
        imports = []
        for name in sorted(names):
            is_misread = name in in_def_line and self._is_misread_in_def_line(name)
            is_declared = name in upstream.declared  # The copy would assign to its own module's.
            need = Why.OTHER_MEANING if is_declared or is_misread else self.need_for(name)
            if isinstance(need, Why):
                clashes.append(Clash(need, name))
            elif need is not None:
                imports.append(need)
        return Needs(imports, clashes)

    def need_for(self, name: str) -> SingleImport | Why | None:
        """The import that gives the copy one of upstream's globals, or why none can.

        None if the name means the same already.
        """
        module = self._upstream.source.module
        theirs = self._scope.referent_in_library(name)
        if name in _OF_THE_PLACE:
            return Why.OTHER_MEANING
        if theirs is None or theirs.is_changing or self._around_upstream.variable(name):
            return Why.NOT_IMPORTABLE
        if self._is_patched(Target(module, name)):  # An import may hold the value from before.
            return Why.NOT_IMPORTABLE
        if self._scope.access(name) is not None:
            return None if self._scope.referent(name) == theirs else Why.OTHER_MEANING
        if self._resolver.resolve(Target(module, name)).exists is not True:
            return Why.NOT_IMPORTABLE
        return self._import_of(name)

    def _misfitting_calls(self, lines: list[Part], merged: Version) -> Iterator[Clash]:
        """Where the copy has put a function of the project's in the place of the library's."""
        outer_names = merged.outer_names(lines)
        for call in (node for line in lines for node in line.nodes() if isinstance(node, ast.Call)):
            dotted = dotted_name(call.func) or ""
            name, _, _ = dotted.partition(".")
            function = self._own_function(dotted) if name in outer_names else None
            if function is not None and not binds_to(call, function):
                yield Clash(Why.OWN_CALLEE, dotted)

    def _own_function(self, dotted: str) -> FunctionNode | None:
        """The plain `def` that a name means in the copy, unless it means that to upstream too."""
        referent = self._scope.referent(dotted)
        if referent is None or referent == self._scope.referent_in_library(dotted):
            return None
        source = self._scope.source_of(referent)
        match definitions_named(source, referent.place.qualname) if source else []:
            case [Function(is_method=False) as function]:
                node = parse_statement(function.text)
                return node if isinstance(node, FunctionNode) and not node.decorator_list else None
        return None

    def _import_of(self, name: str) -> SingleImport:
        """The library's own import of a name if that is plain, and else one from its module."""
        source = self._upstream.source
        if name in source.outline.plain_imports:
            statement = parse_statement(source.outline.plain_imports[name])
            assert isinstance(statement, ImportNode)
            written = SingleImport.of_item(statement, statement.names[0])
            module = written.module and source.absolute(written.module)
            if module is not None:
                return SingleImport(module, written.name, written.as_name)
        return SingleImport(source.module, name)

    def _is_misread_in_def_line(self, name: str) -> bool:
        """A `def` line runs at once, and sees the names of the class that it stands in."""
        functions = (self._copy, self._upstream)
        if any(each.is_method and class_binders(class_around(each), name) for each in functions):
            return True
        if self._copy.outermost != self._copy.lines:
            return False
        statements = binders(shared_tree(self._copy.source.text).body, name)
        return bool(statements) and all(each.lineno > self._copy.line for each in statements)

    def _differs(self, code: str) -> bool:
        """For `super()` or a private name: whether it means something else in the copy's class."""
        if code == _SUPER:
            return True
        return _in_class_of(self._copy, code) != _in_class_of(self._upstream, code)


def _bound_to_class(lines: list[Part]) -> set[str]:
    """The private names in some lines, and `super()` if they have that without arguments."""
    found = set()
    for node in (node for line in lines for node in line.nodes()):
        match node:
            case ast.Call(func=ast.Name("super"), args=[]):
                found.add(_SUPER)
            case ast.Attribute(attr=name) | ast.Name(id=name) if _is_private(name):
                found.add(name)
    return found


def _is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _in_class_of(function: Function, name: str) -> str:
    around = class_around(function)
    return mangled(Target("", around.name if around else ""), name)
