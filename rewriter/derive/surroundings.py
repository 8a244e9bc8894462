"""What a copy takes from the place where it stands, and cannot take along into the library."""

import __future__

import ast
import builtins
from collections.abc import Iterator

from rewriter.derive.copy_scope import CopyScope, ModuleAttribute
from rewriter.derive.def_line_names import DefLineNames
from rewriter.derive.deviation import Deviation, DeviationKind
from rewriter.derive.function_variables import Variables
from rewriter.derive.nested_annotations import annotations_of, has_live_annotations
from rewriter.derive.pair import NoCopyError, Original, RefusalError
from rewriter.derive.single_import import SingleImport
from rewriter.locate import Source
from rewriter.locate.syntax import string_of
from rewriter.patterns import Tree, lexer


class Surroundings:
    """Finds the deviations in the names of a copy's body. It refuses the copy for the worst."""

    def __init__(
        self, variables: Variables, original: Original, scope: CopyScope, def_lines: DefLineNames
    ) -> None:
        self._variables = variables
        self._tree: Tree = variables.tree
        self._original = original
        self._scope = scope
        self._def_lines = def_lines

    def deviations(self, reads: dict[str, list[ast.Name]]) -> Iterator[Deviation]:
        """`reads` has the names that the copy's body reads from outside, with their nodes."""
        self._check_declarations()
        if self._scope.runs_in_library:
            return
        for name, nodes in reads.items():
            is_global = any(self._variables.skips_functions(node, name) for node in nodes)
            if is_global and self._scope.variable(name):
                raise RefusalError(f"`{name}` is a global and a variable of the copy's: rename one")
            yield from self._in_name(name)
        yield from self._in_builtins(reads)
        yield from self._in_class(reads)
        yield from self._in_annotations()

    def _check_declarations(self) -> None:
        """Refuse a copy that assigns to a variable outside it, unless that is the library's."""
        library_names = self._original.function.source.outline.names
        for node in self._tree.parents:
            for name in node.names if isinstance(node, ast.Global | ast.Nonlocal) else []:
                if isinstance(node, ast.Global):
                    is_allowed = name in library_names and self._scope.is_libraries(name)
                    variable = f"its own module's `{name}`"
                else:
                    is_allowed = self._variables.owner(node, name) is not None
                    variable = f"`{name}`, a variable of the function around it"
                if not is_allowed:
                    raise RefusalError(
                        f"the copy assigns to {variable}: keep that state in an object, which an "
                        "edit can be given"
                    )

    def _in_name(self, name: str) -> Iterator[Deviation]:
        if self._scope.holds_original(name):
            # An edit changes the function itself, so no name keeps the stock one.
            if name not in self._scope.read_by_original:  # Or else both are recursive.
                raise NoCopyError(f"the copy calls the original, as `{name}`, and so is a wrap()")
            yield _deviation(f"calls the original, as `{name}`", "the transform calls itself")
        is_attribute = isinstance(self._scope.access(name), ModuleAttribute)
        if is_attribute and hasattr(builtins, name) and not self._scope.is_surely_bound(name):
            difference = f"means its own `{name}` or the builtin, by a condition"
            yield _deviation(difference, "the transform needs the former")
        variable = self._scope.variable(name)
        if variable is not None and variable.may_change:
            difference = f"reads `{name}`, which the function around it may bind again"
            yield _deviation(difference, "the transform keeps the value that it is given")

    def _in_builtins(self, reads: dict[str, list[ast.Name]]) -> Iterator[Deviation]:
        used = [name for name in reads if self._is_builtin(name)]
        for name in used:
            calls = [self._tree.parents[node] for node in reads[name]]
            has_namespace = all(isinstance(call, ast.Call) and call.args[1:] for call in calls)
            if name == "globals" or (name in ("eval", "exec") and not has_namespace):
                difference = f"reaches its module's names through `{name}`"
                yield _deviation(difference, "the transform reaches the library's")
        if used and (unread := self._scope.unread_stars()):
            difference = f"may get `{min(used)}` from {unread[0]}, whose source is not at hand"
            yield _deviation(difference, "the transform takes it for the builtin")

    def _is_builtin(self, name: str) -> bool:
        return hasattr(builtins, name) and self._scope.access(name) == SingleImport(
            "builtins", name
        )

    def _in_class(self, reads: dict[str, list[ast.Name]]) -> Iterator[Deviation]:
        """A deviation if `super()` has other bases to search. A class without any is a stand-in."""
        calls = [self._tree.parents[node] for node in reads.get("super", [])]
        is_bare = any(isinstance(call, ast.Call) and not call.args for call in calls)
        if not is_bare and "__class__" not in reads:
            return
        old, new = self._def_lines.old_class, self._def_lines.new_class
        if new is None or not new.bases or self._scope.fork:
            return
        if (
            old is None
            or "__class__" in reads
            or not self._def_lines.are_same(old.bases, new.bases)
        ):
            difference = f"starts from its own class, {new.name}, in `super()` or `__class__`"
            yield _deviation(difference, "the transform starts from the library's")

    def _in_annotations(self) -> Iterator[Deviation]:
        """A deviation if live annotations are kept as text, and that is not the same in both."""
        owners = [node for node in self._tree.parents if has_live_annotations(self._tree, node)]
        annotations = [each for node in owners for each in annotations_of(node) if each]
        is_lazy = has_lazy_annotations(self._scope.source)
        if annotations and is_lazy != has_lazy_annotations(self._original.function.source):
            difference = "has annotations that running code may read"
            yield _deviation(difference, "only one of the two modules keeps those as strings")
            return
        texts = [ast.unparse(each) for each in annotations] if is_lazy else []
        texts += [string_of(node) or "" for each in annotations for node in ast.walk(each)]
        words = {token.group() for text in texts for token in lexer.tokens(text)}
        for name in sorted(word for word in words if word.isidentifier()):
            if not self._scope.is_libraries(name):
                difference = f"names its own `{name}` in an annotation that is kept as a string"
                yield _deviation(difference, "the transform's is looked up in the library")


def has_lazy_annotations(source: Source) -> bool:
    """Whether a module has `from __future__ import annotations`."""
    return bool(source.outline.future_flags & __future__.annotations.compiler_flag)


def _deviation(difference: str, effect: str) -> Deviation:
    return Deviation(DeviationKind.NAME, difference, effect)
