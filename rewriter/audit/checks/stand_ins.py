"""A replacement or an override as the library's callers meet it: which arguments it takes."""

import ast
import functools
import inspect
import itertools
from dataclasses import dataclass, replace

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import Found, Lookup, What
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.paths import Path, is_on_instance
from rewriter.audit.sites.site import Borrowed, OwnClass, OwnFunction, Replacement
from rewriter.locate import Function
from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.objects.code.star_keywords import keywords_read
from rewriter.locate.parameters import Parameter, interface_of, signature_of
from rewriter.locate.syntax import FunctionNode, dotted_name, parse_statement, string_of
from rewriter.model import Target

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_SOME_DEFAULT = ast.Constant(...)
_STYLES = {
    "staticmethod": Style.STATIC,
    "classmethod": Style.CLASS,
    "property": Style.PROPERTY,
    "cached_property": Style.PROPERTY,
}


@dataclass(frozen=True)
class StandIn:
    """A function that is called in the place of one of the library's."""

    name: str
    signature: inspect.Signature
    style: Style
    text: str
    is_wrapper: bool = False  # As in `OwnFunction`, like the rest.
    supplied: int = 0
    supplied_keywords: tuple[str, ...] = ()

    def callees(self, home: Target, is_on_class: bool, original: Style) -> list[Callee]:
        """What a caller's arguments must fit. Any of the list will do.

        A plain function in the place of a static or class method gets an instance or not, by how
        each caller reads it.
        """
        gets_receiver = is_on_class and self.style in (Style.PLAIN, Style.CLASS)
        if not gets_receiver or self.supplied:
            counts = [self.supplied]
        elif self.style is Style.PLAIN and original is Style.STATIC:
            counts = [1, 0]
        elif self.style is Style.PLAIN and original is Style.CLASS:
            counts = [0, 1]
        else:
            counts = [1]
        return [Callee(home, self._parameters_after(count)) for count in counts]

    def _parameters_after(self, count: int) -> tuple[Parameter, ...]:
        parameters = []
        for index, each in enumerate(self.signature.parameters.values()):
            if index >= count or each.kind not in _POSITIONAL:
                is_optional = each.default is not each.empty or each.name in self.supplied_keywords
                default = _SOME_DEFAULT if is_optional else None
                parameters.append(Parameter(each.name, each.kind, default))
        return tuple(parameters)

    @functools.cached_property
    def _nodes(self) -> list[ast.AST]:
        """Its statement first, and then all that is in it."""
        try:
            return list(ast.walk(parse_statement(self.text)))
        except SyntaxError:  # A lambda's lines need not be a statement.
            return []

    @functools.cached_property
    def keys(self) -> set[str]:
        """The keywords that it looks for in its `**kwargs`."""
        kinds = (each.kind for each in self.signature.parameters.values())
        if inspect.Parameter.VAR_KEYWORD not in kinds or not self._nodes:
            return set()
        function = self._nodes[0]
        return keywords_read(function) if isinstance(function, FunctionNode) else set()

    def _reads(self, parameter: str) -> bool:
        return any(isinstance(node, ast.Name) and node.id == parameter for node in self._nodes)

    def confuses(self, old: str, new: str) -> bool:
        """Whether it reads its parameter or key `old`, and does not look for `new`."""
        is_read = old in self.keys or self._reads(old)
        return is_read and new not in map(string_of, self._nodes)

    def uses_otherwise(self, parameter: str, theirs: str) -> bool:
        """Whether it reads a parameter, and nothing shows that to be its own name for `theirs`.

        `super().step(x, mine)` and `super().step(x, theirs=mine)` both show that.
        """
        names = [None, *self.signature.parameters]
        in_order = (names[names.index(parameter) - 1], parameter)
        for call in (node for node in self._nodes if isinstance(node, ast.Call)):
            if any(k.arg == theirs and dotted_name(k.value) == parameter for k in call.keywords):
                return False
            # A method's first parameter may stand before the dot, or be hidden in `super()`.
            first = names[1] if isinstance(call.func, ast.Attribute) else None
            arguments = [first, *map(dotted_name, call.args)]
            if self.is_wrapper and in_order in itertools.pairwise(arguments):
                return False
        return self._reads(parameter)


def stand_in(replacement: Replacement, lookup: Lookup, context: Context) -> StandIn | None:
    """For a class, its `__init__`. None if source does not show how it is called."""
    match replacement:
        case OwnFunction(parameters=tuple(rows)):
            return StandIn(
                replacement.name,
                signature_of(list(rows)),
                replacement.style,
                context.text_of(replacement),
                replacement.is_wrapper,
                replacement.supplied,
                replacement.supplied_keywords,
            )
        case OwnClass(name, initializer=OwnFunction() as initializer):
            found = stand_in(initializer, lookup, context)
            return replace(found, name=name) if found else None
        case Borrowed(path):
            return _borrowed(path, lookup)
    return None


def _borrowed(path: Path, lookup: Lookup) -> StandIn | None:
    """A function or a class of a package at hand, as that package's source has it."""
    found = lookup.find(path)
    if found.what is What.CLASS:
        initializer = _borrowed((*path, "__init__"), lookup)
        if initializer is None or found.home is None:
            return None
        return replace(initializer, name=found.home.qualname, supplied=0)
    functions = lookup.functions(found) if found.what is What.FUNCTION else []
    if len(functions) != 1 or not all(each.is_clear for each in callees_of(found, lookup)):
        return None
    (function,) = functions
    style = style_of(function)
    is_bound = function.is_method and is_on_instance(path) and style is Style.PLAIN
    supplied = int(is_bound or style is Style.CLASS)
    if style is Style.STATIC:  # Reading it from its class gives the plain function.
        style = Style.PLAIN
    signature = interface_of(function.text).signature
    return StandIn(function.name, signature, style, function.text, supplied=supplied)


def callees_of(function: Found, lookup: Lookup) -> list[Callee]:
    """What a call of a library's function binds to."""
    assert function.home is not None
    return lookup.callees(function.home)


def style_of(function: Function) -> Style:
    """How a library's function is read from its class."""
    decorators = interface_of(function.text).decorators
    return next((_STYLES[name] for name in decorators if name in _STYLES), Style.PLAIN)
