"""Compares the parameters that a function has in two releases."""

import ast
import copy
import inspect
from collections.abc import Sequence

from rewriter.changes.change import ParameterChange, Renaming
from rewriter.locate.parameters import Parameter, parameters_of
from rewriter.locate.syntax import FunctionNode, dotted_name
from rewriter.model import Target

_STARS: dict[object, str] = {
    inspect.Parameter.VAR_POSITIONAL: "*",
    inspect.Parameter.VAR_KEYWORD: "**",
}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_PLACEHOLDER = "<parameter>"


def compare_functions(home: Target, old: FunctionNode, new: FunctionNode) -> ParameterChange | None:
    """How the parameters of two `def`s differ. None if every call of one also fits the other."""
    before, after = parameters_of(old.args), parameters_of(new.args)
    return compare_parameters(home, before, after, _renamings(old, new))


def compare_parameters(
    home: Target,
    before: Sequence[Parameter],
    after: Sequence[Parameter],
    renamed: tuple[Renaming, ...] = (),
) -> ParameterChange | None:
    """How two lists of parameters differ, given those that are known to be renamed."""
    old = _by_name(before)
    new = _by_name(after)
    for renaming in renamed:
        del old[renaming.old], new[renaming.new]
    kept = [name for name in new if name in old and new[name].kind not in _STARS]

    def now_of_kind(kind: object) -> tuple[str, ...]:
        return tuple(name for name in kept if new[name].kind == kind != old[name].kind)

    positional = [name for name in kept if {old[name].kind, new[name].kind} <= set(_POSITIONAL)]
    old_stars = {parameter.kind for parameter in before} & _STARS.keys()
    new_stars = {parameter.kind for parameter in after} & _STARS.keys()
    change = ParameterChange(
        home,
        # No caller can tell `**kwargs` from `**options`.
        added=tuple(name for name in new if name not in old and new[name].kind not in old_stars),
        removed=tuple(name for name in old if name not in new and old[name].kind not in new_stars),
        renamed=renamed,
        now_required=tuple(name for name in kept if old[name].default and not new[name].default),
        now_keyword_only=now_of_kind(inspect.Parameter.KEYWORD_ONLY),
        now_positional_only=now_of_kind(inspect.Parameter.POSITIONAL_ONLY),
        is_reordered=positional != [name for name in old if name in positional],
    )
    return None if change == ParameterChange(home) else change


def _by_name(parameters: Sequence[Parameter]) -> dict[str, Parameter]:
    return {_STARS.get(each.kind, "") + each.name: each for each in parameters}


def _renamings(old: FunctionNode, new: FunctionNode) -> tuple[Renaming, ...]:
    """The lost parameters for which there is evidence of exactly one gained parameter."""
    before = {each.name: each for each in parameters_of(old.args) if each.kind not in _STARS}
    after = {each.name: each for each in parameters_of(new.args) if each.kind not in _STARS}
    lost = [name for name in before if name not in after]
    gained = [name for name in after if name not in before]
    if not lost or not gained:
        return ()
    announced = announced_pairs([*old.decorator_list, *new.decorator_list])
    old_roles = {name: _role(old, before[name]) for name in lost}
    new_roles = {name: _role(new, after[name]) for name in gained}
    candidates = []
    for old_name in lost:
        successors = [name for name in gained if frozenset((old_name, name)) in announced]
        if not successors and old_roles[old_name]:
            successors = [name for name in gained if new_roles[name] == old_roles[old_name]]
        if len(successors) == 1:
            candidates.append(Renaming(old_name, successors[0]))
    claimed = [renaming.new for renaming in candidates]
    return tuple(renaming for renaming in candidates if claimed.count(renaming.new) == 1)


def renamed_with_attribute(
    old: ast.ClassDef, new: ast.ClassDef, lost: Parameter, gained: Sequence[Parameter]
) -> str | None:
    """For a constructor that only keeps its argument: the one that the whole class uses alike.

    `self.wait = wait` and `self.wait_ms = wait_ms` say nothing. What reads the attribute does.
    """
    reads = (node for node in ast.walk(old) if isinstance(node, ast.Attribute))
    if not any(node.attr == lost.name and isinstance(node.ctx, ast.Load) for node in reads):
        return None
    old, new = (_AttributesAsNames().visit(copy.deepcopy(cls)) for cls in (old, new))
    role = _role(old, lost)
    alike = [each.name for each in gained if role and _role(new, each) == role]
    return alike[0] if len(alike) == 1 else None


class _AttributesAsNames(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if dotted_name(node.value) == "self":
            return ast.Name(node.attr, node.ctx)
        return self.generic_visit(node)


def announced_pairs(decorators: list[ast.expr]) -> set[frozenset[str]]:
    """The pairs of names that decorators put together, as a deprecation does.

    `@renamed("a", to="b")`, `@renamed(a="b")` and `@renamed({"a": "b"})` all give {"a", "b"}.
    """
    pairs = set()
    parts = (node for decorator in decorators for node in ast.walk(decorator))
    for node in parts:
        match node:
            case ast.Call(args=arguments, keywords=keywords):
                values = [*arguments, *(keyword.value for keyword in keywords)]
                pairs.add(_names_among(values))
                pairs.update(_names_among([ast.Constant(k.arg), k.value]) for k in keywords)
            case ast.Dict(keys, values):
                pairs.update(_names_among(entry) for entry in zip(keys, values, strict=True))
    return {pair for pair in pairs if len(pair) == 2}


def _names_among(nodes: Sequence[ast.expr | None]) -> frozenset[str]:
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return frozenset(text for text in constants if isinstance(text, str) and text.isidentifier())


def _role(function: FunctionNode | ast.ClassDef, parameter: Parameter) -> frozenset[str]:
    """What a function does with a parameter, in a form that does not depend on its name.

    That is its default, and the code around each use. `wait(timeout)` and `wait(limit)` give the
    same, and `wait(timeout_ms / 1000)` does not. It is empty for a parameter that is not used.
    """
    uses = uses_of(function, parameter.name)
    if not uses:
        return frozenset()
    default = ast.unparse(parameter.default) if parameter.default else ""
    return frozenset({f"default: {default}", *uses, *_switched_by(function, parameter.name)})


def uses_of(function: FunctionNode | ast.ClassDef, name: str) -> set[str]:
    """The code around each use of a variable, with a placeholder for it."""
    uses = set()
    for statement in function.body:
        for node in ast.walk(statement):
            children = list(ast.iter_child_nodes(node))
            children += [child.value for child in children if isinstance(child, ast.keyword)]
            is_used = any(isinstance(child, ast.Name) and child.id == name for child in children)
            if is_used and not isinstance(node, ast.keyword):
                uses.add(_without_name(node, name))
    return uses


def _switched_by(function: FunctionNode | ast.ClassDef, name: str) -> list[str]:
    """For a parameter that is only tested: what it turns on. That tells `verbose` from `quiet`."""

    def reads(code: ast.AST) -> int:
        return sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(code))

    branches = [node for node in ast.walk(function) if type(node) is ast.If and reads(node.test)]
    if reads(function) > sum(reads(branch.test) for branch in branches):
        return []
    return [f"then: {_without_name(branch.body[0], name)}" for branch in branches]


def _without_name(node: ast.AST, name: str) -> str:
    """The code of a node, with a placeholder for a variable, also in `f(name=name)`.

    Of a statement with a block, such as `if name:`, only its kind counts.
    """
    if isinstance(node, ast.stmt) and hasattr(node, "body"):
        return type(node).__name__
    node = copy.deepcopy(node)
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name) and inner.id == name:
            inner.id = _PLACEHOLDER
        elif isinstance(inner, ast.keyword) and inner.arg == name:
            inner.arg = _PLACEHOLDER
    return ast.unparse(node)
