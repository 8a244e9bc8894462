"""A function's parameters, read from its source."""

import ast
import inspect
from collections.abc import Iterable
from typing import TypeAlias

from rewriter import cache
from rewriter.locate.syntax import FunctionNode, last_name, parse_statement
from rewriter.model import Value

ParameterKind: TypeAlias = "inspect._ParameterKind"

# A parameter as the cache keeps it: the name, the kind's number, and `[default]`, or `[]` if it has
# none. None could not say that, since it is a common default.
ParameterRow = tuple[str, int, list[object]]

# In the order of a signature, which is also that of their numbers.
_KINDS = (
    inspect.Parameter.POSITIONAL_ONLY,
    inspect.Parameter.POSITIONAL_OR_KEYWORD,
    inspect.Parameter.VAR_POSITIONAL,
    inspect.Parameter.KEYWORD_ONLY,
    inspect.Parameter.VAR_KEYWORD,
)


class Parameter(Value):
    name: str
    kind: ParameterKind
    default: ast.expr | None


class Interface(Value):
    """How a function can be called, by what its `def` line and its decorators say."""

    signature: inspect.Signature  # A default that is no literal is `...`.
    decorators: tuple[str | None, ...]  # The last name of each. None for one that is a call.

    @property
    def is_static(self) -> bool:
        return "staticmethod" in self.decorators


def parameters_of(arguments: ast.arguments) -> list[Parameter]:
    """The parameters of a `def` or a lambda, in their order."""
    # The tree lists the defaults separately. N positional defaults belong to the last N parameters:
    # `(a, b=1, c=2)` has the defaults [1, 2]. Keyword-only parameters have one each, or else None.
    positional = arguments.posonlyargs + arguments.args
    with_default = positional[len(positional) - len(arguments.defaults) :]
    defaults = dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
    defaults.update(zip(with_default, arguments.defaults, strict=True))
    # A group for each kind in `_KINDS`. `vararg` and `kwarg` are None if the function lacks them.
    groups: list[Iterable[ast.arg | None]] = [
        arguments.posonlyargs,
        arguments.args,
        [arguments.vararg],
        arguments.kwonlyargs,
        [arguments.kwarg],
    ]
    return [
        Parameter(node.arg, kind, defaults.get(node))
        for kind, group in zip(_KINDS, groups, strict=True)
        for node in group
        if node is not None
    ]


def interface_of(text: str) -> Interface:
    """The signature and the decorators of the function with this text. They are cached."""

    def compute() -> tuple[list[ParameterRow], tuple[str | None, ...]]:
        function = parse_statement(text)
        assert isinstance(function, FunctionNode)
        return rows_of(function.args), tuple(map(last_name, function.decorator_list))

    rows, decorators = cache.remember(("interface", text), compute)
    return Interface(signature_of(rows), decorators)


def rows_of(arguments: ast.arguments) -> list[ParameterRow]:
    """The parameters as plain data for the cache: `a=1` gives ("a", the kind's number, [1]).

    The list is empty if there is no default. `signature_of` reads these rows.
    """
    rows = []
    for parameter in parameters_of(arguments):
        default = [_literal(parameter.default)] if parameter.default is not None else []
        rows.append((parameter.name, int(parameter.kind), default))
    return rows


def signature_of(rows: list[ParameterRow]) -> inspect.Signature:
    """The signature for the rows that `rows_of` made."""
    parameters = []
    for name, kind_number, default_if_any in rows:
        default = default_if_any[0] if default_if_any else inspect.Parameter.empty
        parameters.append(inspect.Parameter(name, _KINDS[kind_number], default=default))
    return inspect.Signature(parameters)


def _literal(node: ast.expr) -> object:
    """The value of a default that is a literal. `...` stands for any other."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ...
