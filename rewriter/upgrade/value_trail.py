"""What a library does with an argument: in the function, and wherever that hands it on.

`wait(timeout)` and `wait(timeout_ms)` may both read `return _sleep(...)`. Only `_sleep` shows
whether the two mean the same.
"""

import ast
import inspect
import re

from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.objects.code.name_scopes import Scope
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_own_receiver
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import Foreign
from rewriter.locate.syntax import FunctionNode, dotted_name, string_of
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

_MOST_LEVELS = 4  # Of calls below the function itself.


class ValueTrail:
    """The constructor does the work. `steps` do not depend on what the value is named."""

    def __init__(self, surface: Surface, home: Target, parameter: str) -> None:
        self.steps: set[str] = set()
        self.is_complete = True  # False if the value may reach code of the library that is unread.
        self._surface = surface
        self._package = home.package
        self._is_returned: dict[tuple[ast.AST, str], bool] = {}  # By a scope and a name in it.
        self._parameter(home, parameter, level=0)

    # Each of these follows the value, and tells whether the function around it returns it.

    def _parameter(self, home: Target, name: str, level: int) -> bool:
        """`home` is a function, or a class that gets its constructor from its fields."""
        spots = self._surface.scopes.spots(home)
        if not spots or level > _MOST_LEVELS:
            self.is_complete = False
            return False
        return self._variable(spots[-1], name, level)

    def _variable(self, scope: Spot, name: str, level: int) -> bool:
        """A function's variable, a key of its `**kwargs`, or an attribute in a class."""
        key = scope.node, name
        if key not in self._is_returned:
            self._is_returned[key] = False
            returns = [self._read(read, name, level) for read in _reads(scope, name)]
            self._is_returned[key] = any(returns) and not isinstance(scope.node, ast.ClassDef)
        return self._is_returned[key]

    def _read(self, read: Spot, name: str, level: int) -> bool:
        """From a read outwards to its statement."""
        inner = read
        for outer in read.outwards():
            node = outer.node
            if isinstance(node, ast.stmt):
                return self._statement(outer, inner, name, level)
            if isinstance(node, ast.Call) and inner.node is not node.func:
                if not self._argument(outer, inner.node, level):
                    return False
            elif isinstance(node, ast.expr):
                self._note(node, name)
            inner = outer
        return False

    def _statement(self, statement: Spot, value: Spot, name: str, level: int) -> bool:
        node = statement.node
        targets: list[ast.expr] = []
        match node:
            case ast.Return():
                self.steps.add("return")
                return True
            case ast.If(test, [first, *_]) if not isinstance(test, ast.Compare):
                self._note(first, name)  # What a switch turns on tells `keep` from `drop`.
            case ast.AugAssign(target):
                self._note(node, name)
                targets = [target]
            case ast.AnnAssign(target) | ast.For(target):
                targets = [target]
            case ast.Assign():
                targets = node.targets
        stores = [statement.child(each) for each in targets if each is not value.node]
        returns = [self._store(store, level) for store in stores]
        return any(returns)

    def _store(self, store: Spot, level: int) -> bool:
        match store.node:
            case ast.Name(name) | ast.Subscript(ast.Name(name)):
                return self._variable(store.scope, name, level)
            case ast.Attribute(holder, name) if is_own_receiver(store.child(holder)):
                return self._variable(store.scope.scope, name, level)
            case ast.Tuple(items):
                returns = [self._store(store.child(each), level) for each in items]
                return any(returns)
        self.steps.add(ast.unparse(store.node))
        return False

    def _argument(self, call: Spot, argument: ast.AST, level: int) -> bool:
        """Tells whether the call's result may be made of the value."""
        assert isinstance(call.node, ast.Call)
        if isinstance(argument, ast.keyword):
            return self._passed(call, argument.arg, level)
        assert isinstance(argument, ast.expr)
        index = call.node.args.index(argument)
        has_star = any(isinstance(each, ast.Starred) for each in call.node.args[: index + 1])
        return self._passed(call, None if has_star else index, level)

    def _passed(self, call: Spot, slot: int | str | None, level: int) -> bool:
        """`slot` is a position or a keyword. It is None if source does not show it."""
        assert isinstance(call.node, ast.Call)
        called = call.child(call.node.func)
        thing = self._surface.local_inference.of(called).only
        callees = self._surface.callees.of(thing) if thing else []
        if callees and callees[-1].home.package == self._package:
            return self._into(callees[-1], slot, level + 1)
        if not callees and not isinstance(thing, Foreign) and self._may_be_own(called):
            self.is_complete = False
        self.steps.add(f"{dotted_name(called.node)} gets it as {slot}")
        return True

    def _into(self, callee: Callee, slot: int | str | None, level: int) -> bool:
        if isinstance(slot, int) and slot < len(callee.positional):
            slot = callee.positional[slot].name
        elif not isinstance(slot, str):
            self.is_complete = False
            return False
        elif slot not in callee.keywords and callee.has(inspect.Parameter.VAR_KEYWORD):
            self._relayed(callee, slot, level)
        return self._parameter(callee.owners.get(slot, callee.home), slot, level)

    def _relayed(self, callee: Callee, keyword: str, level: int) -> None:
        """Follow a keyword into each call that gets a function's `**kwargs`."""
        rest = callee.parameters[-1].name
        functions = self._surface.scopes.spots(callee.home) if level <= _MOST_LEVELS else []
        for read in (each for function in functions for each in _reads(function, rest)):
            around = read.parent
            if around and around.parent and isinstance(around.node, ast.keyword):
                if around.node.arg is None and isinstance(around.parent.node, ast.Call):
                    self._passed(around.parent, keyword, level)
                else:
                    self.is_complete = False

    def _may_be_own(self, called: Spot) -> bool:
        """Whether a callee that source does not show may be code of the library."""
        module, dotted = called.module.name, dotted_name(called.node)
        if dotted and self._surface.scopes.is_standard(Scope(module), dotted):
            return False
        match called.node:
            case ast.Attribute(holder, name) if not is_own_receiver(called.child(holder)):
                regex = rf"def {name}\("
                return bool(modules_matching(self._surface.library, self._package, regex, name))
        return True

    def _note(self, node: ast.AST, name: str) -> None:
        self.steps.add(re.sub(rf"\b{name}\b", "<value>", ast.unparse(node)))


def _reads(scope: Spot, name: str) -> list[Spot]:
    spots = scope.search(name)
    if not isinstance(scope.node, FunctionNode):
        return [each for each in spots if isinstance(each.node, ast.Attribute) and each.is_read]
    reads = [each for each in spots if isinstance(each.node, ast.Name) and each.is_read]
    keys = [each.parent for each in spots if string_of(each.node) and scope.node.args.kwarg]
    # As in `kwargs["name"]` and `kwargs.get("name")`.
    return reads + [e for e in keys if e and isinstance(e.node, ast.Subscript | ast.Call)]
