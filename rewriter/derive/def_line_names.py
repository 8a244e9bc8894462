"""Whether a default, a decorator or a base class of a copy's is the same as the original's.

No edit changes these, so their names cannot be imported anew: they must mean the same already.
"""

import ast
from functools import cached_property

from rewriter.derive.copy_scope import CopyScope
from rewriter.derive.enclosing import class_around, class_binders
from rewriter.derive.pair import Copy, Original
from rewriter.locate.referents import Referent
from rewriter.locate.statements import binders
from rewriter.locate.syntax import dotted_name, shared_tree

_ACCESSORS = (".getter", ".setter", ".deleter")


class DefLineNames:
    """Compares code that the original's `def` line evaluates with code that the copy's does."""

    def __init__(self, copy: Copy, original: Original, scope: CopyScope) -> None:
        self._copy = copy
        self._original = original
        self._scope = scope

    @cached_property
    def old_class(self) -> ast.ClassDef | None:
        return class_around(self._original.function)

    @cached_property
    def new_class(self) -> ast.ClassDef | None:
        return class_around(self._copy.function) if self._copy.function else None

    def are_same(self, old: object, new: object) -> bool:
        """Whether two nodes, or two values of a field, are alike and use the same objects."""
        if isinstance(old, list) and isinstance(new, list):
            return len(old) == len(new) and all(map(self.are_same, old, new))
        if not (isinstance(old, ast.AST) and isinstance(new, ast.AST)):
            return type(old) is type(new) and old == new
        old_name, new_name = dotted_name(old), dotted_name(new)
        if old_name and new_name:
            return self._have_one_object(old_name, new_name)
        fields = [field for field in old._fields if field != "kind"]  # The `u` before a string.
        return type(old) is type(new) and all(
            self.are_same(getattr(old, field), getattr(new, field)) for field in fields
        )

    def _have_one_object(self, old: str, new: str) -> bool:
        old_first, _, _ = old.partition(".")
        new_first, _, _ = new.partition(".")
        if old == new and (self._scope.runs_in_library or old.endswith(_ACCESSORS)):
            return True
        in_old_class = class_binders(self.old_class, old_first)
        in_new_class = class_binders(self.new_class, new_first)
        if old == new and not in_new_class:
            if in_old_class:  # A copy that does not bind the name means the library's.
                return self._scope.access(new_first) is None
            if self._scope.is_libraries(new_first):
                return True
        old_referent = None if in_old_class else self._scope.referent_in_library(old)
        new_referent = None if in_new_class else self._scope.referent(new)
        if old_referent is not None and old_referent == new_referent:
            return True
        old_constant = _constant(in_old_class or self._binders_of(old_referent))
        new_constant = _constant(in_new_class or self._binders_of(new_referent))
        has_attributes = (in_old_class and old != old_first) or (in_new_class and new != new_first)
        return old_constant is not None and old_constant == new_constant and not has_attributes

    def _binders_of(self, referent: Referent | None) -> list[ast.stmt]:
        """The one statement that binds a global. Empty if anything else may."""
        source = self._scope.source_of(referent) if referent else None
        if not referent or not source or referent.place.qualname not in source.outline.settled:
            return []
        return binders(shared_tree(source.text).body, referent.place.qualname)


def _constant(statements: list[ast.stmt]) -> str | None:
    """The code of a literal that cannot be changed, if these are one assignment of such."""
    match statements:
        case [ast.Assign([ast.Name()], value) | ast.AnnAssign(value=ast.expr() as value)]:
            try:
                hash(ast.literal_eval(value))
            except (ValueError, TypeError):
                return None
            return ast.unparse(value)
    return None
