"""What a call of a function, a method or a class binds to."""

import ast
import functools
import inspect
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from rewriter.locate.meaning import member_of
from rewriter.locate.objects.argument_fit import Callee, Misfit, Passed, Relay, misfit_of, relayed
from rewriter.locate.objects.classes.classes import Classes
from rewriter.locate.objects.classes.field_lists import FieldLists
from rewriter.locate.objects.code.decoration import Access, Decorations
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.code.star_keywords import changed_keywords, relaying_call
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.things import (
    AClass,
    AFunction,
    AnInstance,
    Thing,
    class_of,
    instance_of,
)
from rewriter.locate.parameters import Parameter, parameters_of
from rewriter.locate.syntax import FunctionNode, called_name, dotted_name, stored_names
from rewriter.model import Target

_MAX_RELAYS = 8
_CONSTRUCTORS = {"__init__", "__new__"}
_MAKES_FIELDS = r"\b(?:dataclass|attrs?\.(?:s|attrs|define|frozen))\("
_CLASS_METHODS = ("__init_subclass__", "__class_getitem__")  # They need no decorator.


@dataclass(frozen=True)
class Fit:
    """What becomes of one call."""

    callees: tuple[Callee, ...]  # What is called, and then each that gets its `**kwargs`.
    misfit: Misfit | None  # By the `def` lines, which decide only if `is_clear`.

    @property
    def is_clear(self) -> bool:
        return all(callee.is_clear for callee in self.callees)

    @property
    def surely_fails(self) -> bool:
        return self.misfit is not None and self.is_clear


class Callees:
    def __init__(
        self,
        scopes: Scopes,
        classes: Classes,
        decorations: Decorations,
        field_lists: FieldLists,
        inference: Inference,
    ) -> None:
        self._scopes = scopes
        self._classes = classes
        self._decorations = decorations
        self._inference = inference
        self._field_lists = field_lists
        self.of = functools.cache(self._of)
        self._as_written = functools.cache(self._read_as_written)
        self._relay = functools.cache(self._find_relay)

    def fit(self, called: Thing, passed: Passed) -> Fit | None:
        """Binds a call, also to where `**kwargs` go. None if source shows no parameters."""
        return self._fit(called, passed, self.of)

    def surely_refuses(self, called: Thing, passed: Passed) -> bool:
        # Reading decorators is slow, and they only matter if the `def` lines refuse.
        for callees_of in (self._as_written, self.of):
            fit = self._fit(called, passed, callees_of)
            if fit is None or not fit.surely_fails:
                return False
        return True

    def _fit(
        self, called: Thing, passed: Passed, callees_of: Callable[[Thing], list[Callee]]
    ) -> Fit | None:
        chain: list[Callee] = []
        while len(chain) < _MAX_RELAYS and (alternatives := callees_of(called)):
            misfits = [misfit_of(callee, passed) for callee in alternatives]
            if all(misfits):  # An `if` may hold several `def`s, and any may be the one that runs.
                return Fit((*chain, alternatives[-1]), misfits[-1])
            callee = alternatives[misfits.index(None)]
            chain.append(callee)
            has_rest = callee.has(inspect.Parameter.VAR_KEYWORD) and len(alternatives) == 1
            relay = self._relay(called) if has_rest else None
            if relay is None:
                break
            called, passed = relay.called, relayed(callee, relay, passed)
        return Fit(tuple(chain), None) if chain else None

    def _of(self, called: Thing) -> list[Callee]:
        """What a call of an object binds to. There is one callee for each `def` of its name."""
        callees = self._as_written(called)
        is_clear = not (callees and self._may_run_otherwise(called))
        return [self._decorated(callee, is_clear) for callee in callees]

    def _may_run_otherwise(self, called: Thing) -> bool:
        """Whether a class, or an `__init__` as in `super().__init__`, may run other code."""
        if isinstance(called, AClass):
            return self._may_be_made_otherwise(called) or self._may_get_constructor(called)
        if isinstance(called, AFunction) and called.home.qualname.endswith(".__init__"):
            receiver = called.read_from
            return receiver is not None and self._may_get_constructor(class_of(receiver))
        return False

    def _decorated(self, callee: Callee, is_clear: bool) -> Callee:
        functions = self._scopes.functions(callee.home)
        decorators = [decorator for each in functions for decorator in each.decorator_list]
        decoration = self._decorations.of(callee.home.module, decorators)
        is_clear = is_clear and decoration.is_clear
        return replace(callee, is_clear=is_clear, handled=decoration.keywords)

    def _read_as_written(self, called: Thing) -> list[Callee]:
        """`of`, without what the library's own decorators and metaclasses may change."""
        if isinstance(called, AClass):
            return self._constructors(called)
        function = self._function_of(called)
        if function is None:
            return []
        if function.home.qualname.endswith(".__init__") and function.read_from is not None:
            owner = Target(function.home.module, function.home.container)
            if self._field_lists.writes_constructor(owner):
                return self._from_fields(owner, is_bound=isinstance(function.read_from, AnInstance))
        return self._from_defs(function)

    def _function_of(self, called: Thing) -> AFunction | None:
        method: Thing | None = called
        if isinstance(called, AClass):
            method = self._inference.attribute(instance_of(called), "__init__").only
        elif isinstance(called, AnInstance):
            method = self._inference.attribute(called, "__call__").only
        return method if isinstance(method, AFunction) else None

    def _from_defs(self, function: AFunction) -> list[Callee]:
        callees = []
        for node in self._scopes.functions(function.home):
            access = self._decorations.access(function.home.module, node.decorator_list)
            if access is Access.PROPERTY:
                return []
            parameters = parameters_of(node.args)
            is_method = access is Access.METHOD and node.name != "__new__"
            is_bound = is_method and isinstance(function.read_from, AnInstance)
            gets_class = access is Access.CLASS_METHOD or node.name in _CLASS_METHODS
            if (is_bound or gets_class) and (node.args.posonlyargs or node.args.args):
                parameters = parameters[1:]
            callees.append(Callee(function.home, tuple(parameters)))
        return callees

    def _from_fields(self, home: Target, is_bound: bool = True) -> list[Callee]:
        fields = self._field_lists.fields(home)
        if fields is None or not is_bound:
            return []
        owners = {field.parameter.name: field.owner for field in fields if field.parameter}
        parameters = [field.parameter for field in fields if field.parameter]
        parameters.sort(key=lambda parameter: parameter.kind)  # Keyword-only ones go last.
        return [Callee(home, tuple(parameters), owners=owners)]

    def _constructors(self, cls: AClass) -> list[Callee]:
        """What a call of a class binds to: its `__init__`, or else its `__new__`."""
        if initializer := self._function_of(cls):
            return self._as_written(initializer)
        if not self._only_object_has(cls, "__init__"):
            return []
        new = self._inference.attribute(cls, "__new__").only
        if isinstance(new, AFunction):
            return [replace(each, parameters=_after_class(each)) for each in self._as_written(new)]
        return [Callee(cls.home, parameters=())] if self._only_object_has(cls, "__new__") else []

    def _only_object_has(self, cls: AClass, name: str) -> bool:
        others = (each for each in self._classes.order(cls) if each.builtin is not object)
        return all(self._classes.binds(ancestor, name) is False for ancestor in others)

    def _may_be_made_otherwise(self, cls: AClass) -> bool:
        """Whether a `__new__` or a metaclass may take a call of a class."""
        # A `__new__` may return an object of another class, and then no `__init__` runs.
        has_new = any("__new__" in body.bound for _, body in self._classes.bodies(cls))
        if has_new and self._function_of(cls):
            return True
        for metaclass in self._classes.metaclasses(cls):
            if isinstance(metaclass, str):
                if metaclass not in ("abc.ABCMeta", "builtins.type"):
                    return True
            elif any("__call__" in body.bound for _, body in self._classes.bodies(metaclass)):
                return True
        return False

    def _may_get_constructor(self, cls: AClass) -> bool:
        """Whether a metaclass, a decorator or `__init_subclass__` may write its `__init__`."""
        for metaclass in self._classes.metaclasses(cls):
            bodies = self._classes.bodies(metaclass) if isinstance(metaclass, AClass) else ()
            if any(self._may_write_constructor(home) for home, _ in bodies):
                return True
        for home, body in self._classes.bodies(cls):
            hook = member_of(home, "__init_subclass__")
            if "__init_subclass__" in body.bound and self._may_write_constructor(hook):
                return True
            if not all(self._leaves_constructor(home, maker) for maker in body.makers):
                return True
        return False

    def _leaves_constructor(self, home: Target, maker: str) -> bool:
        """Whether a class's decorator, given by its dotted name, is one whose effect is known."""
        if self._field_lists.maker(home.module, maker):
            return True
        statements = self._scopes.statements(home)
        decorators = [
            decorator
            for statement in statements
            for decorator in getattr(statement, "decorator_list", ())
            if called_name(decorator) == maker
        ]
        if not self._decorations.of(home.module, decorators).is_clear:
            return False
        if self._scopes.is_standard(Scope(home.module), maker):
            return True
        definition = self._scopes.meaning(Scope(home.module), maker).home
        return definition is not None and not self._may_write_constructor(definition)

    def _may_write_constructor(self, code: Target) -> bool:
        """Whether the code at a place, which is given classes, may give them an `__init__`."""
        mentions = self._classes.mentions(code)
        if _CONSTRUCTORS & (mentions.stored | mentions.spelled):
            return True
        texts = (definition.text for definition in self._scopes.definitions(code))
        return any(re.search(_MAKES_FIELDS, text) for text in texts)

    def _find_relay(self, called: Thing) -> Relay | None:
        """The call to which a function always hands its `**kwargs`, if it has no other use."""
        function = self._function_of(called)
        nodes = self._scopes.functions(function.home) if function else []
        if function is None or len(nodes) != 1 or nodes[0].args.kwarg is None:
            return None
        changed = changed_keywords(nodes[0])
        if changed is None or relaying_call(nodes[0]) is None:
            return None
        for definition in self._scopes.spots(function.home):
            assert isinstance(definition.node, FunctionNode)
            call = relaying_call(definition.node)
            assert call is not None
            target = definition.descendant(call.func)
            relayed_to = self._inference.of_within(function, target).only
            # On an instance that may be of a subclass, `self.method` may be another function.
            receiver = relayed_to.read_from if isinstance(relayed_to, AFunction) else None
            may_be_overridden = receiver and not receiver.is_exact and dotted_name(call.func)
            if relayed_to is not None and not may_be_overridden:
                return _relay_to(relayed_to, call, definition.node, frozenset(changed))
        return None


def _after_class(new: Callee) -> tuple[Parameter, ...]:
    """The parameters of a `__new__` that are left for the caller of the class."""
    return new.parameters[1:] if new.positional else new.parameters


def _relay_to(
    called: Thing, call: ast.Call, function: FunctionNode, changed: frozenset[str]
) -> Relay:
    """Describes a call in a function, which has that function's `**kwargs`."""
    plain = list(itertools.takewhile(lambda each: not isinstance(each, ast.Starred), call.args))
    rest = [ast.unparse(argument) for argument in call.args[len(plain) :]]
    star = function.args.vararg.arg if function.args.vararg else None
    takes_positional = rest == [f"*{star}"] and star not in stored_names(function)
    passed = Passed(
        positional=len(plain),
        keywords=tuple(keyword.arg for keyword in call.keywords if keyword.arg),
        has_more_positional=bool(rest) and not takes_positional,
        has_more_keywords=sum(not keyword.arg for keyword in call.keywords) > 1,
    )
    return Relay(called, passed, takes_positional, changed)
