"""Whether decorators leave a function to be called as its `def` line says.

That is read from a decorator's source and arguments. Its name says nothing.
"""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

from rewriter.locate.meaning import Kind
from rewriter.locate.objects.code.mentions import strings_in
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.code.star_keywords import changed_keywords
from rewriter.locate.syntax import FunctionNode, called_name, dotted_name, own_nodes, stored_names
from rewriter.model import Target

_MAX_DEPTH = 6  # Helpers in a row.


class Access(Enum):
    """What reading a function from an instance gives."""

    METHOD = "it, bound to the instance"
    CLASS_METHOD = "it, bound to the class"
    STATIC_METHOD = "it, as it is"
    PROPERTY = "its result"


# Python's own decorators, by `Scopes.identity`. Many of them have no source.
_ACCESS = {
    "builtins.classmethod": Access.CLASS_METHOD,
    "builtins.staticmethod": Access.STATIC_METHOD,
    "builtins.property": Access.PROPERTY,
    "functools.cached_property": Access.PROPERTY,
    "abc.abstractproperty": Access.PROPERTY,
}
_KEEP_PARAMETERS = {
    "abc.abstractmethod",
    "contextlib.asynccontextmanager",
    "contextlib.contextmanager",
    "functools.cache",
    "functools.lru_cache",
    "functools.total_ordering",
    "functools.wraps",
    "typing.deprecated",
    "typing.final",
    "typing.no_type_check",
    "typing.override",
    "typing.runtime_checkable",
    "warnings.deprecated",
}
# These give one of their arguments back: which one, by its position.
_GIVE_BACK = {"functools.update_wrapper": 0, "typing.cast": 1}


@dataclass(frozen=True)
class Decoration:
    """What all of a definition's decorators do."""

    is_clear: bool = True  # False if one of them may change which calls work, in any way.
    keywords: frozenset[str] = frozenset()  # Those that they may take out of a call, or put in.


@dataclass(frozen=True)
class _Place:
    """Where in a decorator's source an expression stands."""

    module: str
    functions: tuple[FunctionNode, ...]  # Those around it, the outermost first.
    decorated: str | None  # The variable that holds the function being decorated.
    given: frozenset[str]  # The strings and keywords in the decorator's arguments.
    depth: int = 0

    @property
    def scope(self) -> Scope:
        return Scope.of(self.module, self.functions[0]) if self.functions else Scope(self.module)


_Keywords = frozenset[str] | None  # As in `Decoration`. None if it is not clear.


class Decorations:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._of_decorator = functools.cache(self._read_decorator)

    def access(self, module: str, decorators: list[ast.expr]) -> Access:
        ways = (self._access_by(module, decorator) for decorator in decorators)
        return next(filter(None, ways), Access.METHOD)

    def _access_by(self, module: str, decorator: ast.expr) -> Access | None:
        dotted = called_name(decorator)
        return _ACCESS.get(self._scopes.identity(Scope(module), dotted)) if dotted else None

    def of(self, module: str, decorators: list[ast.expr]) -> Decoration:
        effects = []
        for decorator in decorators:
            if self._access_by(module, decorator):
                continue
            dotted = called_name(decorator)
            is_called = isinstance(decorator, ast.Call)
            keywords = {each.arg for each in getattr(decorator, "keywords", ()) if each.arg}
            given = frozenset(strings_in([decorator]) | keywords)
            effects.append(self._of_decorator(module, dotted, is_called, given) if dotted else None)
        changed = _combined(effects) if effects else frozenset()
        return Decoration(is_clear=changed is not None, keywords=changed or frozenset())

    def _read_decorator(
        self, module: str, dotted: str, is_called: bool, given: frozenset[str]
    ) -> _Keywords:
        decorator = ast.parse(f"{dotted}()" if is_called else dotted, mode="eval").body
        return self._as_decorator(decorator, _Place(module, (), None, given))

    def _as_decorator(self, node: ast.expr, place: _Place, position: int = 0) -> _Keywords:
        """What the value of an expression does to a function that it gets at some position."""
        called = node.func if isinstance(node, ast.Call) else node
        dotted = dotted_name(called)
        if dotted is None or place.depth > _MAX_DEPTH:
            return None
        identity = self._scopes.identity(place.scope, dotted)
        if identity in _KEEP_PARAMETERS:
            return frozenset()
        if not isinstance(node, ast.Call):
            defined = self._functions(dotted, place)
            return _combined([self._applied(inside, position) for inside in defined])
        if identity == "functools.partial" and len(node.args) == 1:
            return self._as_decorator(node.args[0], replace(place, depth=place.depth + 1))
        if method := self._call_method(dotted, place):  # An instance, which gets itself first.
            return _combined([self._applied(inside, position=1) for inside in method])
        return _combined([self._made(inside) for inside in self._functions(dotted, place)])

    def _applied(self, inside: _Place, position: int) -> _Keywords:
        """What a decorator's `def` returns, when the parameter at a position is the function."""
        function = inside.functions[-1]
        parameters = [*function.args.posonlyargs, *function.args.args]
        if position >= len(parameters):
            return None
        inside = replace(inside, decorated=parameters[position].arg)
        is_optional = len(parameters) - position <= len(function.args.defaults)
        effects = []
        for value in _returned(function):
            effect = self._as_function(value, inside)
            # `def mark(function=None, *, level=1)` returns a decorator when it gets no function.
            if effect is None and is_optional:
                effect = frozenset() if self._is_itself(value, inside) else None
                if effect is None:
                    effect = self._as_decorator(value, inside)
            effects.append(effect)
        return _combined(effects)

    def _is_itself(self, node: ast.expr, inside: _Place) -> bool:
        """Whether a decorator returns `partial(itself, ...)`."""
        match node:
            case ast.Call(called, [ast.Name(name)]) if name == inside.functions[-1].name:
                identity = self._scopes.identity(inside.scope, dotted_name(called) or name)
                return identity == "functools.partial"
        return False

    def _made(self, inside: _Place) -> _Keywords:
        """What the decorator does that a function makes, as in `@deprecated("1.2")`."""
        function = inside.functions[-1]
        if function.args.args and len(function.args.defaults) == len(function.args.args):
            either_way = self._applied(inside, position=0)
            if either_way is not None:
                return either_way
        return _combined([self._as_decorator(value, inside) for value in _returned(function)])

    def _as_function(self, node: ast.expr, place: _Place) -> _Keywords:
        """Whether an expression gives the decorated function, or one that hands calls on to it."""
        match node:
            case ast.Name(name):
                return self._variable(name, place)
            case ast.IfExp(_, one, other):
                return _combined([self._as_function(one, place), self._as_function(other, place)])
            case ast.Call(called, arguments):
                dotted = dotted_name(called)
                identity = self._scopes.identity(place.scope, dotted) if dotted else ""
                for position, argument in enumerate(arguments):
                    effect = self._as_function(argument, place)
                    if effect is not None and _GIVE_BACK.get(identity) == position:
                        return effect
                    if effect is not None and identity not in _GIVE_BACK:
                        return _combined([effect, self._as_decorator(called, place, position)])
        return None

    def _variable(self, name: str, place: _Place) -> _Keywords:
        """`_as_function` for a variable, which must be that by every statement that binds it."""
        if place.depth > _MAX_DEPTH:
            return None
        function = place.functions[-1]
        is_decorated = name == place.decorated
        effects: list[_Keywords] = [frozenset()] if is_decorated else []
        deeper = replace(place, depth=place.depth + 1)
        for node in own_nodes(function):
            if isinstance(node, FunctionNode) and node.name == name:
                effects.append(_handed_on(node, place, lambda name: self._helper(name, place)))
                effects += [self._as_decorator(each, deeper) for each in node.decorator_list]
            elif isinstance(node, ast.Assign | ast.AnnAssign) and name in stored_names(node):
                # `f = helper(f)` ends at the limit of depth, and so is not clear.
                effects.append(self._as_function(node.value, deeper) if node.value else None)
        return _combined(effects)

    def _functions(self, dotted: str, place: _Place) -> list[_Place]:
        """The inside of each `def` that a name refers to: one nested here, or one of a module."""
        deeper = replace(place, depth=place.depth + 1)
        for count in range(len(place.functions), 0, -1):
            around = place.functions[:count]
            nodes = own_nodes(around[-1])
            nested = [n for n in nodes if isinstance(n, FunctionNode) and n.name == dotted]
            if nested:
                return [replace(deeper, functions=(*around, function)) for function in nested]
        meaning = self._scopes.meaning(place.scope, dotted)
        if meaning.home is None or meaning.has_alternatives or meaning.home.container:
            return []
        return self._insides(meaning.home, deeper)

    def _helper(self, dotted: str, place: _Place) -> FunctionNode | None:
        """The `def` that a name refers to, if there is just one."""
        insides = self._functions(dotted, place) if dotted else []
        return insides[0].functions[-1] if len(insides) == 1 else None

    def _call_method(self, dotted: str, place: _Place) -> list[_Place]:
        """The inside of the `__call__` of the class that a name refers to. Else empty."""
        meaning = self._scopes.meaning(place.scope, dotted)
        if meaning.home is None or meaning.kind is not Kind.CLASS or meaning.has_alternatives:
            return []
        call = Target(meaning.home.module, f"{meaning.home.qualname}.__call__")
        home = self._scopes.resolver.resolve(call).home
        return self._insides(home, replace(place, depth=place.depth + 1)) if home else []

    def _insides(self, home: Target, place: _Place) -> list[_Place]:
        functions = self._scopes.functions(home)
        return [replace(place, module=home.module, functions=(each,)) for each in functions]


def _handed_on(
    wrapper: FunctionNode, place: _Place, helper_named: Callable[[str], FunctionNode | None]
) -> _Keywords:
    """Whether a wrapper is like `def wrapper(self, *args, **kwargs)`, and calls with just those."""
    star, stars = wrapper.args.vararg, wrapper.args.kwarg
    if star is None or stars is None or star.arg in stored_names(wrapper):
        return None
    leading = [each.arg for each in (*wrapper.args.posonlyargs, *wrapper.args.args)]
    calls = [
        node
        for node in ast.walk(wrapper)
        if isinstance(node, ast.Call) and dotted_name(node.func) == place.decorated
    ]
    changed = changed_keywords(wrapper, place.given, helper_named)
    if not calls or changed is None:
        return None
    for call in calls:
        unpacked = [dotted_name(keyword.value) for keyword in call.keywords if not keyword.arg]
        if list(map(ast.unparse, call.args)) != [*leading, f"*{star.arg}"]:
            return None
        if unpacked != [stars.arg]:
            return None
        changed.update(keyword.arg for keyword in call.keywords if keyword.arg)
    # A caller may also name the wrapper's own parameters.
    return frozenset({*changed, *leading, *(each.arg for each in wrapper.args.kwonlyargs)})


def _returned(function: FunctionNode) -> list[ast.expr]:
    returns = (node for node in own_nodes(function) if isinstance(node, ast.Return))
    return [node.value or ast.Constant(None) for node in returns]


def _combined(effects: list[_Keywords]) -> _Keywords:
    """All the keywords of some effects. None if there are no effects, or one is not clear."""
    clear = [effect for effect in effects if effect is not None]
    if not clear or len(clear) < len(effects):
        return None
    return frozenset().union(*clear)
