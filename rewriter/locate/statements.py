"""Finds the statements that bind a name in a module, and reads `Facts` from them.

This needs the syntax tree, and so runs only when the cache misses.
"""

import ast
import re
from collections.abc import Iterator

from rewriter.locate.facts import Facts
from rewriter.locate.imports import doubt_of_unbound
from rewriter.locate.meaning import Kind
from rewriter.locate.source import Source
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    imported_name,
    is_dotted_name,
    is_type_checking,
    last_name,
    shared_tree,
    stored_names,
)

_AssignmentNode = ast.Assign | ast.AnnAssign | ast.AugAssign
_READ_ONLY_TABLES = {"MappingProxyType", "tuple", "frozenset"}


class NameInModule:
    """A name such as "LIMIT" or "Class.method", among the statements of one module."""

    def __init__(self, source: Source, qualname: str) -> None:
        """Finds the statements that bind the name. Those that are no imports are `definitions`."""
        self._source = source
        self._qualname = qualname
        self._module_body = shared_tree(source.text).body
        self._container, _, self._name = qualname.rpartition(".")
        # The `class` statements of its container. Empty for a name at the module's top.
        self.classes = classes_named(self._module_body, self._container)
        if self.classes:
            self._name = _as_written_in(self.classes[0], self._name)
        # A class's attribute is bound in the class's body, or later by `Class.name = ...`.
        self._binders = [node for cls in self.classes for node in binders(cls.body, self._name)]
        self._binders += binders(self._module_body, qualname)
        self.definitions = [node for node in self._binders if not isinstance(node, ImportNode)]
        self.values = assigned_values(self.definitions)

    def facts(self) -> Facts:
        """What this module's statements say of the name, in the form that the resolver caches."""
        is_bound, doubt = self._is_bound_and_doubt()
        return Facts(
            is_bound=is_bound,
            doubt=doubt,
            kind=self._kind(),
            is_always_alias=self._is_always_alias(),
            alias_of=self._alias_of(),
            is_read_only=bool(self.values) and all(map(_is_read_only_table, self.values)),
            class_makers=tuple(self._class_makers()),
        )

    def _is_bound_and_doubt(self) -> tuple[bool | None, str]:
        """Whether the name is bound once the module has run, and the reason for any doubt of that.

        True means on every path, None only on some, and False that no statement binds the name.
        """
        if not self._binders:
            doubt = self._doubt_in_class() if self._container else self._doubt_in_module()
            return False, doubt
        if self.classes and any(map(_is_field_without_default, self.values)):
            return None, "a dataclass keeps no attribute for a field without a default"
        if is_surely_bound(self._module_body, self._qualname):
            return True, ""
        if self.classes and all(is_surely_bound(cls.body, self._name) for cls in self.classes):
            return True, ""
        return None, "it is bound or deleted under a condition"

    def _doubt_in_module(self) -> str:
        """Why the module may have the name, though no statement binds it. Empty if it cannot."""
        # The outline also counts what `for`, `with`, `:=` and `global` bind.
        if self._name in self._source.outline.names:
            return "it is bound under a condition, or by a function"
        return doubt_of_unbound(self._source, self._name)

    def _doubt_in_class(self) -> str:
        """Why the class may have the attribute, though no statement binds it. Else empty."""
        for cls in self.classes:
            if binders(cls.body, "__slots__") or _is_slot_of_dataclass(cls, self._name):
                return f"{cls.name} has __slots__"
            # Look in the whole file for `setattr(cls, ...)` or `cls.name = ...`, also with the
            # class's own name for `cls`.
            the_class = rf"\b(?:cls|{re.escape(cls.name)})"
            by_setattr = rf"setattr\(\s*{the_class}\s*,"
            by_assignment = rf"{the_class}\.{re.escape(self._name)}\s*=(?!=)"
            # The expressions are slow, since they start with no plain text.
            may_match = "setattr(" in self._source.text or f".{self._name}" in self._source.text
            if may_match and re.search(f"{by_setattr}|{by_assignment}", self._source.text):
                return f"attributes of {cls.name} are set at run time"
        return ""

    def _kind(self) -> str | None:
        """The name's `Kind` as a string, or None if nothing defines the name.

        Among several definitions, a `class` counts first, then a `def`, then an assignment.
        """
        if any(isinstance(node, ast.ClassDef) for node in self.definitions):
            return Kind.CLASS.value
        if any(isinstance(node, FunctionNode) for node in self.definitions):
            return Kind.FUNCTION.value
        return Kind.VALUE.value if self.definitions else None

    def _alias_of(self) -> str | None:
        """Gives "other.name" if the first definition is `name = other.name`, and else None."""
        if not self.definitions or not _assigns_whole_value(self.definitions[0]):
            return None
        value = ast.unparse(self.values[0])
        is_name = isinstance(self.values[0], ast.Name | ast.Attribute) and is_dotted_name(value)
        return value if is_name else None

    def _is_always_alias(self) -> bool:
        """Whether every definition is `name = other.name`, with the same other name."""
        alias_of = self._alias_of()
        if alias_of is None or not all(map(_assigns_whole_value, self.definitions)):
            return False
        return all(ast.unparse(value) == alias_of for value in self.values)

    def _class_makers(self) -> Iterator[str]:
        """The code of the decorators and keyword values of the class that the name lies in.

        `@register("a")` gives "register", and `metaclass=abc.ABCMeta` gives "abc.ABCMeta".
        """
        for cls in self.classes:
            for decorator in cls.decorator_list:
                yield ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
        for cls in self.classes:
            for keyword in cls.keywords:
                yield ast.unparse(keyword.value)


def classes_named(module_body: list[ast.stmt], qualname: str) -> list[ast.ClassDef]:
    """The `class` statements for a name such as "Outer.Inner". An `if` may hold several.

    It goes down a level for each name: `Outer` in the module, then `Inner` in every `Outer` found.
    """
    bodies = [module_body]
    classes: list[ast.ClassDef] = []
    for name in qualname.split("."):
        statements = [node for body in bodies for node in binders(body, name)]
        classes = [node for node in statements if isinstance(node, ast.ClassDef)]
        bodies = [cls.body for cls in classes]
    return classes


def binders(body: list[ast.stmt], spelled: str) -> list[ast.stmt]:
    """The statements of one scope that bind something, spelled as in "x", "A.x" or "T['x']"."""
    return [node for node in statements_of_scope(body) if _binds(node, spelled)]


def assigned_values(statements: list[ast.stmt]) -> list[ast.expr]:
    """The right-hand side of each of these statements that is an assignment."""
    return [node.value for node in statements if isinstance(node, _AssignmentNode) and node.value]


def is_surely_bound(body: list[ast.stmt], spelled: str) -> bool:
    """Whether every path through a scope binds `spelled`, such as "x", "A.x" or "T['x']".

    A path that raises does not count. Any `del` of the name in the scope makes the answer False.
    """
    for node in statements_of_scope(body):
        if isinstance(node, ast.Delete) and spelled in map(ast.unparse, node.targets):
            return False
    return bool(binders(body, spelled)) and _always_binds_or_raises(body, spelled)


def _always_binds_or_raises(block: list[ast.stmt], spelled: str) -> bool:
    """Whether every path through a block either binds the name `spelled` or raises.

    For "x", that holds for `if a: x = 1` with `else: raise Error`, but not without the `else`.
    """
    for node in block:
        if isinstance(node, ast.Raise) or _binds(node, spelled):
            return True
        branches = _branches(node)
        if branches and all(_always_binds_or_raises(branch, spelled) for branch in branches):
            return True
    return False


def _branches(node: ast.stmt) -> list[list[ast.stmt]]:
    """The alternative paths through an `if` or a `try`. Empty for any other statement.

    For a `try`, one path is its body followed by its `else`, and each handler is another.
    """
    if isinstance(node, ast.If):
        return [node.orelse] if is_type_checking(node) else [node.body, node.orelse]
    if isinstance(node, ast.Try):
        return [node.body + node.orelse, *(handler.body for handler in node.handlers)]
    return []


def statements_of_scope(body: list[ast.stmt], *, with_types: bool = False) -> Iterator[ast.stmt]:
    """The statements that may run in a scope itself, at any depth of `if`, `try` and the like.

    `with_types` adds those under `if TYPE_CHECKING`.
    """
    for node in body:
        yield node
        for block in _blocks_in_same_scope(node, with_types):
            yield from statements_of_scope(block, with_types=with_types)


def _blocks_in_same_scope(node: ast.stmt, with_types: bool) -> list[list[ast.stmt]]:
    """A statement's blocks, except a `def` or `class` body and that of `if TYPE_CHECKING`."""
    if isinstance(node, FunctionNode | ast.ClassDef):
        return []
    if isinstance(node, ast.If) and is_type_checking(node) and not with_types:
        return [node.orelse]
    # Keep this order: it orders a name's definitions, which users' `reviewed=` digests depend on.
    blocks = [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    return blocks + [clause.body for clause in clauses]


def _binds(node: ast.stmt, spelled: str) -> bool:
    """Whether a statement itself, not one in its blocks, binds `spelled`, such as "x" or "A.x".

    A `def`, a `class`, an import or an assignment can. An `@overload` stub or `x: int` does not.
    """
    if isinstance(node, FunctionNode | ast.ClassDef):
        return node.name == spelled and "overload" not in map(last_name, node.decorator_list)
    if isinstance(node, ImportNode):
        return spelled in map(imported_name, node.names)
    if isinstance(node, _AssignmentNode) and node.value:
        return any(_assigns_to(target, spelled) for target in _targets(node))
    return False


def _targets(node: _AssignmentNode) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _assigns_to(target: ast.expr, spelled: str) -> bool:
    """Whether an assignment's left side is `spelled`, or unpacks into it, as `a, b` into `a`."""
    if isinstance(target, ast.Name):
        return target.id == spelled
    return ast.unparse(target) == spelled or spelled in stored_names(target)


def _assigns_whole_value(node: ast.stmt) -> bool:
    """True for `a = value`, and False for `a += value`, `a, b = value` and a `def`."""
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return False
    return not any(isinstance(target, ast.Tuple | ast.List) for target in _targets(node))


def _as_written_in(cls: ast.ClassDef, name: str) -> str:
    """Undo Python's name mangling: the attribute `_C__x` is written `__x` in the class C."""
    prefix = f"_{cls.name.lstrip('_')}"
    return name.removeprefix(prefix) if name.startswith(f"{prefix}__") else name


def _is_slot_of_dataclass(cls: ast.ClassDef, name: str) -> bool:
    """`@dataclass(slots=True)` gives a class an attribute for each field, with or without value."""
    calls = [decorator for decorator in cls.decorator_list if isinstance(decorator, ast.Call)]
    has_slots = any(keyword.arg == "slots" for call in calls for keyword in call.keywords)
    declared = [ast.unparse(node.target) for node in cls.body if isinstance(node, ast.AnnAssign)]
    return has_slots and name in declared


def _is_field_without_default(value: ast.expr) -> bool:
    """Whether this is a dataclass's `field(...)` without `default=`. A factory is no default."""
    if not isinstance(value, ast.Call) or last_name(value.func) != "field":
        return False
    return all(keyword.arg != "default" for keyword in value.keywords)


def _is_read_only_table(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):
        return last_name(value.func) in _READ_ONLY_TABLES
    return isinstance(value, ast.Tuple)
