"""The tests and handlers around a statement, and whether they let it run on this release."""

import ast
import builtins
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from accuracy.probe.values import Checked, Instance, Real, Value

VERSION_TEST = re.compile(r"version|signature|getfullargspec|co_varnames|getsource", re.IGNORECASE)
VERSION = re.compile(r"[<>=~! ]*\d+\.\d+(\.\w+)*")
NAME_TEST = re.compile(r"\b(hasattr|getattr|TYPE_CHECKING)\b")
# A test is run for real only if all that it calls looks like a question.
QUESTION = re.compile(
    r"(?i).*version.*|_*(is|has|supports?)_.*|hasattr|getattr|isinstance|issubclass"
    r"|callable|parse|signature|get(full)?argspec|getsource|find_spec|tuple|list|set|int|str|len"
    r"|map|split|startswith|keys|dir|vars|any|all|bool|import_module"
)
# A GPU or an optional package is absent here, but a user has it. So such a test is never run.
MACHINE_TEST = re.compile(r"available|installed")
UNKNOWN = object()
Lookup = Callable[[str], Value]


@dataclass(frozen=True)
class Guards:
    closed_by: tuple[str, ...] = ()  # The places of the tests that came out against it.
    checked: bool = False  # Whether one of those tests a version or a name.
    doubtful: bool = False  # Whether such a test could not be run.
    conditional: bool = False
    for_type_checkers: bool = False
    caught: tuple[type, ...] = ()
    raised_anew: tuple[type, ...] = ()  # Caught by a handler that ends in `raise`.

    def closed(self, node: ast.AST, checked: bool) -> Self:
        closed_by = (*self.closed_by, f"{node.lineno}:{node.col_offset}")
        return replace(self, closed_by=closed_by, checked=self.checked or checked)

    def under(self, test: ast.expr, wanted: bool, lookup: Lookup) -> Self:
        """The guards of what runs only if the test comes out as wanted."""
        result = decide(test, lookup)
        if result is None:
            doubtful = self.doubtful or _may_guard(test, lookup)
            return replace(self, doubtful=doubtful, conditional=True)
        if result == wanted:
            return self
        text = ast.unparse(test)
        closed = self.closed(test, is_checked(test, lookup) or bool(NAME_TEST.search(text)))
        return replace(closed, for_type_checkers=self.for_type_checkers or "TYPE_CHECKING" in text)

    def in_function(self) -> Self:
        """A function's body runs later, outside the `try` that is around its `def`."""
        return replace(self, caught=(), raised_anew=(), conditional=False)

    def shelters(self, error: type[Exception] | None) -> bool:
        """Whether what is called or imported here may be kept from failing with this error."""
        is_caught = error is not None and issubclass(error, self.caught)
        return bool(self.closed_by) or self.doubtful or is_caught


def decide(test: ast.expr, lookup: Lookup) -> bool | None:
    """Run a test. `training and OLD_RELEASE` is false if the second is, whatever the first."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            result = decide(operand, lookup)
            return None if result is None else not result
        case ast.BoolOp(operator, operands):
            decisive = isinstance(operator, ast.Or)
            results = [decide(operand, lookup) for operand in operands]
            if decisive in results:
                return decisive
            return None if None in results else not decisive
    value = run(test, lookup)
    try:
        return None if value is UNKNOWN else bool(value)
    except Exception:
        return None


def run(expression: ast.expr, lookup: Lookup) -> object:
    """The real value of an expression whose names are all real, or else `UNKNOWN`."""
    nodes = list(ast.walk(expression))
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    names = {"__builtins__": builtins}
    for node in nodes:
        if isinstance(node, ast.Call):
            callee = ast.unparse(node.func).rpartition(".")[2]
            is_question = QUESTION.fullmatch(callee) and not MACHINE_TEST.search(callee)
            if not is_question and not _is_given_a_version(node):
                return UNKNOWN
        elif isinstance(node, ast.Name) and node.id not in own:
            value = lookup(node.id)
            if not isinstance(value, Real):
                return UNKNOWN
            names[node.id] = value.value
    try:
        return eval(compile(ast.Expression(expression), "<test>", "eval"), names)
    except Exception:
        return UNKNOWN


def is_checked(expression: ast.expr, lookup: Lookup) -> bool:
    """Whether an expression comes from a version or a signature."""
    for node in ast.walk(expression):
        match node:
            case ast.Name(name) if isinstance(lookup(name), Checked):
                return True
            case ast.Name(name) | ast.Attribute(attr=name) if VERSION_TEST.search(name):
                return True
            case ast.Call() if _is_given_a_version(node):
                return True
    return False


def _is_given_a_version(call: ast.Call) -> bool:
    """As in `at_least("4.25.0")`."""
    values = [each.value for each in call.args if isinstance(each, ast.Constant)]
    return any(isinstance(each, str) and VERSION.fullmatch(each) for each in values)


def may_skip(decorator: ast.expr, lookup: Lookup) -> bool:
    """Whether a decorator may keep its function from running on some releases."""
    name = ast.unparse(getattr(decorator, "func", decorator))
    return bool(re.search(r"skip|requir|min_|max_", name)) and is_checked(decorator, lookup)


def _may_guard(test: ast.expr, lookup: Lookup) -> bool:
    """Whether a part of a test that could not be run is about the release."""
    if isinstance(test, ast.BoolOp):
        undecided = [each for each in test.values if decide(each, lookup) is None]
        return any(_may_guard(each, lookup) for each in undecided)
    for node in ast.walk(test):
        match node:
            case ast.Call(ast.Name("hasattr" | "getattr"), [ast.Name(owner), *_]):
                if isinstance(lookup(owner), Instance | Real):
                    return True
    return is_checked(test, lookup)
