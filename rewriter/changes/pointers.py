"""What a name in one release only stands in for: the forms of aliases and shims.

old = new                        old = new = make()            old = deprecated(new)
def old(x): return new(x)        class Old(New): warn(...)     warn("old has moved to lib.b")
"""

import ast
import re
from collections.abc import Iterator

from rewriter.changes.change import last_part
from rewriter.locate.meaning import member_of
from rewriter.locate.objects.code.name_scopes import Scope
from rewriter.locate.objects.surface import Surface
from rewriter.locate.parameters import Parameter, parameters_of
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    called_name,
    dotted_name,
    has_decorator,
    last_name,
    receiver_name,
    string_of,
)
from rewriter.model import Target

DEPRECATION = re.compile(r"deprec|renamed|removed|legacy|obsolete|warn", re.IGNORECASE)
_NEW_PLACE = re.compile(
    r"\b(?:(?P<renamed>renamed)\b[^.]*?\bto|moved\b.*?\bto|use|from)\W+(?P<name>\w[\w.]*\w)",
    re.IGNORECASE | re.DOTALL,
)
_BINDING_DECORATORS = ("property", "classmethod", "staticmethod")
_CONTAINERS = ("dict", "list", "set", "OrderedDict", "UserDict", "UserList")


def pointed_at(surface: Surface, home: Target) -> Iterator[Target]:
    """A definition, and then what it stands in for."""
    yield home
    aliased = surface.scopes.meaning_at(home)
    if aliased.home is not None and aliased.home.qualname and not aliased.has_alternatives:
        yield aliased.home
    statements = surface.scopes.statements(home)
    if len(statements) != 1:  # Source does not show which of them counts.
        return
    (statement,) = statements
    scope = Scope.of(home.module, statement)
    if _is_a_copy(surface, scope, statement):
        return
    for dotted in _stood_for(statement, last_part(home)):
        target = _target(surface, scope, home, dotted)
        if target and target != home and _has_same_defaults(statement, surface, target):
            yield target
    yield from _announced(surface, home, statement)


def _is_a_copy(surface: Surface, scope: Scope, statement: ast.stmt) -> bool:
    """Whether it is like `old = DeprecatedDict(new)`: what is put into `old` stays out of `new`."""
    if not isinstance(statement, ast.Assign) or not isinstance(statement.value, ast.Call):
        return False
    called = dotted_name(statement.value.func)
    maker = surface.scopes.meaning(scope, called).home if called else None
    makers = surface.scopes.statements(maker) if maker and maker.qualname else []
    bases = [base for each in makers if isinstance(each, ast.ClassDef) for base in each.bases]
    return any(last_name(base) in _CONTAINERS for base in bases)


def _stood_for(statement: ast.stmt, name: str) -> Iterator[str]:
    """Dotted names. One that a method reads from its receiver starts with a dot."""
    match statement:
        case ast.Assign(targets, value):
            yield from (each.id for each in targets if type(each) is ast.Name and each.id != name)
            if isinstance(value, ast.Call) and "deprec" in called_name(value).lower():
                wrapped = list(filter(None, map(dotted_name, value.args)))
                yield from wrapped if len(wrapped) == 1 else ()
        case ast.ClassDef(bases=[base]) if _is_empty_subclass(statement):
            # It may also be a kind of its base that is given up, and then says nothing of that.
            if _speaks_of(statement, last_name(base) or name):
                yield dotted_name(base) or name
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            if called := _sole_callee(statement):
                first, dot, rest = called.partition(".")
                yield f".{rest}" if dot and first == receiver_name(statement) else called


def _target(surface: Surface, scope: Scope, home: Target, dotted: str) -> Target | None:
    if home.container:
        name = dotted.removeprefix(".")
        is_sibling = "." not in name and (name != dotted or not surface.scopes.functions(home))
        return member_of(Target(home.module, home.container), name) if is_sibling else None
    if dotted.startswith("."):
        return None
    source = surface.library.source(home.module)
    if dotted == home.qualname and source is not None:  # As `from .b import A`, `class A(A):`.
        imported = source.absolute(source.outline.origins.get(dotted, ""))
        return surface.scopes.meaning_at(surface.scopes.split(imported)).home if imported else None
    return surface.scopes.meaning(scope, dotted).home


def _sole_callee(function: FunctionNode) -> str | None:
    """The function to which this one hands its very arguments, with at most a warning before.

    For a property, it is the attribute that it gives.
    """
    *others, last = function.body
    if not all(map(_is_only_a_warning, others)) or not _has_plain_decorators(function):
        return None
    if not isinstance(last, ast.Return | ast.Expr):
        return None
    call = last.value
    if has_decorator(function, "property"):
        return dotted_name(call)
    if isinstance(function, ast.AsyncFunctionDef):
        call = call.value if isinstance(call, ast.Await) else None
    if not isinstance(call, ast.Call) or _is_only_a_warning(last):
        return None
    called = dotted_name(call.func) or ""
    parameters = [each.name for each in parameters_of(function.args)]
    if "." in called and called.partition(".")[0] == receiver_name(function):
        parameters = parameters[1:]
    # Without a warning, only handing on some arguments sets a shim apart from any short function.
    is_marked = bool(DEPRECATION.search(ast.unparse(function)))
    is_shim = is_marked or (bool(parameters) and isinstance(last, ast.Return))
    return called if called and is_shim and _passed(call) == parameters else None


def _passed(call: ast.Call) -> list[str]:
    passed = [ast.unparse(argument).lstrip("*") for argument in call.args]
    for keyword in call.keywords:
        value = ast.unparse(keyword.value)
        passed.append(value if keyword.arg in (None, value) else "")
    return passed


def _is_only_a_warning(statement: ast.stmt) -> bool:
    """A docstring, an import or `pass` does nothing either."""
    match statement:
        case ast.Expr(ast.Call() as call):
            return bool(DEPRECATION.search(ast.unparse(call)))
        case ast.Expr(value):
            return isinstance(value, ast.Constant)
    return isinstance(statement, ImportNode | ast.Pass)


def _has_plain_decorators(definition: FunctionNode | ast.ClassDef) -> bool:
    """Any other decorator, such as a cache, does work that the new name would lack."""
    return all(
        called_name(each) in _BINDING_DECORATORS
        or called_name(each).endswith("wraps")
        or DEPRECATION.search(ast.unparse(each))
        for each in definition.decorator_list
    )


def _is_empty_subclass(cls: ast.ClassDef) -> bool:
    """Whether it adds nothing to its base but a deprecation."""
    for statement in cls.body:
        if not isinstance(statement, ast.FunctionDef):
            if not _is_only_a_warning(statement):
                return False
            continue
        work = [each for each in statement.body if not _is_only_a_warning(each)]
        call = getattr(work[0], "value", None) if len(work) == 1 else None
        if not isinstance(call, ast.Call) or ast.unparse(call.func) != f"super().{statement.name}":
            return False
        parameters = parameters_of(statement.args)
        if _passed(call) != [each.name for each in parameters[1:]]:
            return False
    is_deprecated = re.search(r"deprecat|renamed", ast.unparse(cls), re.IGNORECASE)
    return bool(is_deprecated) and _has_plain_decorators(cls)


def _speaks_of(cls: ast.ClassDef, name: str) -> bool:
    """Whether a class has that name itself, or has it in its docstring, warning or decorator."""
    text = " ".join(map(ast.unparse, [*cls.decorator_list, *cls.body]))
    return cls.name == name or name in re.findall(r"\w+", text)


def _has_same_defaults(shim: ast.stmt, surface: Surface, target: Target) -> bool:
    """A call that leaves out an argument must mean the same for both."""
    if not isinstance(shim, FunctionNode):
        return True
    for function in surface.scopes.functions(target):
        theirs = parameters_of(function.args)
        by_name = {each.name: each for each in theirs}
        for index, mine in enumerate(parameters_of(shim.args)):
            other = by_name.get(mine.name) or (theirs[index] if index < len(theirs) else None)
            if mine.default and (other is None or default_of(other) != default_of(mine)):
                return False
    return True


def default_of(parameter: Parameter) -> str:
    return ast.unparse(parameter.default) if parameter.default else ""


def _announced(surface: Surface, home: Target, statement: ast.stmt) -> Iterator[Target]:
    """The places that a definition's own deprecation names.

    "Use `other` instead" does not say that the other one does the same. So another name counts only
    after the word "renamed".
    """
    if not isinstance(statement, FunctionNode | ast.ClassDef):
        return
    name = last_part(home)
    body = [each for each in statement.body if isinstance(each, ast.Expr)]
    notices = [each.value for each in body if isinstance(each.value, ast.Call)]
    for notice in [*statement.decorator_list, *notices]:
        if not DEPRECATION.search(ast.unparse(notice)):
            continue
        text = " ".join(filter(None, map(string_of, ast.walk(notice))))
        for found in _NEW_PLACE.finditer(text):
            dotted = found["name"]
            if dotted.startswith(f"{home.package}.") and not home.container:
                target = surface.scopes.split(dotted)
                if target.qualname in ("", name) or found["renamed"]:
                    yield Target(target.module, target.qualname or name)
            elif found["renamed"] and "." not in dotted and re.search(rf"\b{name}\b", text):
                yield member_of(Target(home.module, home.container), dotted)
