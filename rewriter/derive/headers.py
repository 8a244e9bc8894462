"""What a copy has changed outside its body: in its parameters, its decorators, or `async`.

The `def` line has run by the time an edit is made, so the only such change that an edit can make
is a new optional keyword parameter. Any other is an *obstacle*.
"""

import ast
from collections.abc import Iterator
from inspect import Parameter as Kinds
from itertools import zip_longest

from rewriter.derive.numbering import NumberedFunction
from rewriter.locate.parameters import Parameter, ParameterKind, parameters_of
from rewriter.locate.syntax import last_name
from rewriter.wording import shortened

_QUOTED_WIDTH = 80  # A message quotes at most this many characters of a default or a decorator.
# Decorators that a copy outside a class need not have: the patch applies them as it installs it.
_DESCRIPTORS = {"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter"}
# How a message names each kind of parameter.
_KIND_NAMES: dict[ParameterKind, str] = {
    Kinds.POSITIONAL_ONLY: "positional-only",
    Kinds.POSITIONAL_OR_KEYWORD: "positional",
    Kinds.VAR_POSITIONAL: "*",
    Kinds.KEYWORD_ONLY: "keyword-only",
    Kinds.VAR_KEYWORD: "**",
}


class HeaderComparison:
    """Compares the `def` lines and decorators of an original and its copy.

    `added` has the copy's new parameters that `add_parameter` can give the original.
    """

    def __init__(self, old: NumberedFunction, new: NumberedFunction, *, is_method: bool) -> None:
        """`is_method` says whether the copy is defined in a class.

        If it is not, decorators such as `@staticmethod` are ignored on both sides.
        """
        self._old = old
        self._new = new
        self._is_method = is_method
        self._old_parameters = _parameters_by_name(old)
        self._new_parameters = _parameters_by_name(new)
        self.added = [
            parameter
            for parameter in self._trailing_parameters()
            if parameter.name not in self._old_parameters
            and parameter.default is not None
            and parameter.kind != Kinds.POSITIONAL_ONLY
        ]

    def obstacles(self) -> Iterator[str]:
        """The differences that no edit can make, as phrases such as "lacks the parameter `x`".

        A message puts "the copy" before each phrase.
        """
        old, new = self._old.tree.function, self._new.tree.function
        if type(old) is not type(new):
            yield "is `async`" if isinstance(new, ast.AsyncFunctionDef) else "is not `async`"
        yield from self._obstacles_in_decorators()
        yield from self._obstacles_in_names()
        for name, parameter in self._old_parameters.items():
            if name in self._new_parameters:
                yield from self._obstacles_in_parameter(parameter, self._new_parameters[name])
        yield from self._obstacles_in_order()

    def _trailing_parameters(self) -> list[Parameter]:
        """The copy's parameters in the places where a new one shifts no positional argument.

        They are those after the last parameter that is positional in the original. If the copy has
        a `*args`, they are its keyword-only parameters.
        """
        parameters = list(self._new_parameters.values())
        if any(parameter.kind == Kinds.VAR_POSITIONAL for parameter in parameters):
            return [parameter for parameter in parameters if parameter.kind == Kinds.KEYWORD_ONLY]
        start = 0
        for index, parameter in enumerate(parameters):
            if self._was_positional(parameter.name):
                start = index + 1
        return parameters[start:]

    def _was_positional(self, name: str) -> bool:
        old = self._old_parameters.get(name)
        return old is not None and old.kind in (Kinds.POSITIONAL_ONLY, Kinds.POSITIONAL_OR_KEYWORD)

    def _obstacles_in_names(self) -> Iterator[str]:
        """An obstacle for each parameter that only one side has, except those in `added`.

        Lost and gained parameters are paired in order, and each pair is reported as a renaming.
        """
        olds, news = self._old_parameters, self._new_parameters
        accounted_for = olds.keys() | {parameter.name for parameter in self.added}
        lost = [parameter for name, parameter in olds.items() if name not in news]
        gained = [parameter for name, parameter in news.items() if name not in accounted_for]
        for old, new in zip_longest(lost, gained):
            if old is not None and new is not None:
                yield f"has the parameter {_spelled(new)}, where the original has {_spelled(old)}"
            elif old is not None:
                yield f"lacks the parameter {_spelled(old)}"
            elif new.default is not None:  # It is optional, so its place kept it out of `added`.
                where = "before others that can be given by position"
                yield f"adds the parameter {_spelled(new)} {where}"
            else:
                yield f"adds the parameter {_spelled(new)}, which has no default"

    def _obstacles_in_parameter(self, old: Parameter, new: Parameter) -> Iterator[str]:
        """The obstacles in a parameter that both sides have: another kind, or another default."""
        name = old.name
        if old.kind != new.kind:
            was, now = _KIND_NAMES[old.kind], _KIND_NAMES[new.kind]
            yield f"makes the parameter `{name}` {now}, which was {was}"
        if old.default is not None and new.default is not None:
            if self._old.number(old.default) != self._new.number(new.default):
                was, now = _quoted(old.default), _quoted(new.default)
                yield f"changes the default of `{name}` from {was} to {now}"
        elif new.default is not None:
            yield f"gives `{name}` the default {_quoted(new.default)}"
        elif old.default is not None:
            yield f"takes from `{name}` the default {_quoted(old.default)}"

    def _obstacles_in_order(self) -> Iterator[str]:
        """An obstacle if the positional parameters that both sides have are in another order."""
        olds, news = self._old_parameters, self._new_parameters
        old_order = [name for name in olds if self._was_positional(name) and name in news]
        new_order = [name for name in news if name in old_order]
        if old_order != new_order:
            yield f"has the parameters in another order than ({', '.join(old_order)})"

    def _obstacles_in_decorators(self) -> Iterator[str]:
        """The obstacles in decorators: one is lost, one is added, or their order differs."""
        old_nodes, new_nodes = self._decorators(self._old), self._decorators(self._new)
        # Equal decorators have equal numbers. The dicts report a repeated decorator only once.
        old_order = [self._old.number(node) for node in old_nodes]
        new_order = [self._new.number(node) for node in new_nodes]
        for number, node in dict(zip(old_order, old_nodes, strict=True)).items():
            if number not in new_order:
                yield f"lacks the decorator {_quoted(node, prefix='@')}"
        for number, node in dict(zip(new_order, new_nodes, strict=True)).items():
            if number not in old_order:
                yield f"adds the decorator {_quoted(node, prefix='@')}"
        if set(old_order) == set(new_order) and old_order != new_order:
            yield "has the decorators in another order"

    def _decorators(self, function: NumberedFunction) -> list[ast.expr]:
        """A function's decorators, without those that only help to install a copy.

        `@wraps` is always left out. If the copy is not in a class, so are `@staticmethod` and the
        other `_DESCRIPTORS`.
        """
        ignored = {"wraps"} if self._is_method else {"wraps", *_DESCRIPTORS}
        decorators = []
        for decorator in function.tree.function.decorator_list:
            named = decorator.func if isinstance(decorator, ast.Call) else decorator
            if last_name(named) not in ignored:
                decorators.append(decorator)
        return decorators


def is_positional(parameter: Parameter) -> bool:
    """Whether it can be given by position as well as by keyword."""
    return parameter.kind == Kinds.POSITIONAL_OR_KEYWORD


def _parameters_by_name(function: NumberedFunction) -> dict[str, Parameter]:
    parameters = parameters_of(function.tree.function.args)
    return {parameter.name: parameter for parameter in parameters}


def _spelled(parameter: Parameter) -> str:
    """A parameter as a message shows it: in backticks, and with its stars if it has any."""
    if parameter.kind == Kinds.VAR_POSITIONAL:
        return f"`*{parameter.name}`"
    if parameter.kind == Kinds.VAR_KEYWORD:
        return f"`**{parameter.name}`"
    return f"`{parameter.name}`"


def _quoted(node: ast.expr, prefix: str = "") -> str:
    return f"`{prefix}{shortened(ast.unparse(node), _QUOTED_WIDTH)}`"
