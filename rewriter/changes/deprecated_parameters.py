"""Which parameter a definition says has taken the place of an old one.

    @renamed("past", to="cache")                     if past is not None:
    def f(cache=None): ...                               warn("...")
                                                         cache = past
A warning or a docstring may also say it in words.
"""

import ast
import re
from collections.abc import Iterator

from rewriter.changes.parameter_changes import announced_pairs
from rewriter.changes.pointers import DEPRECATION
from rewriter.locate import Library
from rewriter.locate.syntax import FunctionNode, called_name, last_name, string_of
from rewriter.locate.text_search import modules_matching

_ADVICE = re.compile(
    r"\b(?:use|using|renamed\b[^.]*?\bto|favou?r of|replaced (?:by|with))\W+"
    r"(?:(?:the|parameter|argument|keyword)\W+)*(\w+)",
    re.IGNORECASE,
)


def handed_over(definition: ast.stmt, old: str) -> set[str]:
    """The names to which a decorator, or code beside a warning, gives the old one's value."""
    names = set()
    if isinstance(definition, FunctionNode | ast.ClassDef):
        decorators = [e for e in definition.decorator_list if DEPRECATION.search(called_name(e))]
        names = {name for pair in announced_pairs(decorators) if old in pair for name in pair}
    for branch in _deprecating_branches(definition, old):
        names.update(new for new, value in _assignments(branch) if _name_of(value) == old)
    return names - {old}


def advised(definition: ast.stmt, old: str) -> set[str]:
    """The names that a deprecation of the old one advises in words."""
    names: set[str] = set()
    for text in _texts_about(definition, old):
        if re.search(r"deprecat|renamed", text, re.IGNORECASE):
            names.update(_ADVICE.findall(text))
    return names - {old}


def converts(definition: ast.stmt, old: str, new: str) -> bool:
    """Whether code shows that the two take other values, as in `wait_ms = wait * 1000`."""
    for name, value in _assignments(definition):
        # As in `new = old or new`, and in `new = whichever_is_given(old, new)`.
        is_choice = isinstance(value, ast.IfExp | ast.BoolOp | ast.Call) and _mentions(value, new)
        if name == new and _mentions(value, old) and _name_of(value) != old and not is_choice:
            return True
    for branch in _deprecating_branches(definition, old):
        if any(_mentions(each, old) and not _only_hands_over(each, old) for each in branch.body):
            return True
    for node in ast.walk(definition):
        match node:
            case ast.BinOp(left, ast.Mult() | ast.Div() | ast.FloorDiv(), right):
                is_scaled = isinstance(left, ast.Constant) or isinstance(right, ast.Constant)
                if is_scaled and old in (_name_of(left), _name_of(right)):
                    return True
    return False


def is_announced_in(library: Library, package: str, old: str, new: str) -> bool:
    """Whether any function of a package has a decorator that renames the one to the other."""
    regex = rf"""@[\w.]*(?:deprec|renam)\w*\(.*["']{old}["'].*["']{new}["']"""
    return bool(modules_matching(library, package, regex, old))


def _deprecating_branches(definition: ast.stmt, old: str) -> Iterator[ast.If]:
    for node in ast.walk(definition):
        is_tested = isinstance(node, ast.If) and _mentions(node.test, old)
        if isinstance(node, ast.If) and is_tested and DEPRECATION.search(ast.unparse(node)):
            yield node


def _only_hands_over(statement: ast.stmt, old: str) -> bool:
    """Whether it makes nothing else of the old value, as an adapter for a callback would."""
    match statement:
        case ast.Assign(_, value):
            is_choice = isinstance(value, ast.IfExp | ast.BoolOp)
            return is_choice or _name_of(value) == old or not _mentions(value, old)
        case ast.If(_, body, orelse):
            return all(_only_hands_over(e, old) for e in [*body, *orelse] if _mentions(e, old))
        case ast.Expr():
            return bool(DEPRECATION.search(ast.unparse(statement)))
    return isinstance(statement, ast.Raise | ast.Delete)


def _assignments(code: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(code):
        if isinstance(node, ast.Assign):
            yield from ((_name_of(target), node.value) for target in node.targets)


def _name_of(node: ast.expr) -> str:
    """Gives "x" for `x`, `self.x`, `kwargs["x"]` and `kwargs.pop("x")`."""
    match node:
        case ast.Subscript(_, key) | ast.Call(ast.Attribute(_, "pop" | "get"), [key, *_]):
            return string_of(key) or ""
    return last_name(node) or ""


def _mentions(code: ast.AST, name: str) -> bool:
    nodes = (node for node in ast.walk(code) if isinstance(node, ast.expr))
    return any(name in (last_name(node), string_of(node)) for node in nodes)


def _texts_about(definition: ast.stmt, name: str) -> Iterator[str]:
    """A parameter's entry in the docstring, and each message that starts by naming it."""
    if isinstance(definition, FunctionNode | ast.ClassDef):
        entry = rf"^( *)(?::param )?{name}\b *[:(].*\n(?:\1 .*\n| *\n)*"
        docstring = ast.get_docstring(definition) or ""
        yield from (found[0] for found in re.finditer(entry, f"{docstring}\n", re.MULTILINE))
    for node in ast.walk(definition):
        if isinstance(node, ast.Call) and DEPRECATION.search(called_name(node)):
            text = " ".join(filter(None, map(string_of, ast.walk(node))))
            if re.search(rf"\b{name}\b", _ADVICE.split(text)[0]):
                yield f"{ast.unparse(node.func)} {text} {' '.join(map(ast.unparse, node.args[1:]))}"
