"""Reads the arguments with which a function is called, where a `Flow` has led to a call."""

import ast
import re
from dataclasses import replace

from rewriter.locate.callers.caller import Likelihood, Traced, Unpacked
from rewriter.locate.callers.dict_keys import DictKeys, Keys
from rewriter.locate.callers.flow import Arrival, Entered
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, last_name


def passed_at(arrival: Arrival, dict_keys: DictKeys) -> Traced:
    """The arguments of a call, with those that a `partial` has supplied."""
    passed = _written(arrival.call, arrival.held.entered, dict_keys)
    if arrival.is_handed:
        # The first argument is the function. A keyword may be meant for the one that gets it.
        maybe = tuple(Unpacked(name, Likelihood.SOMETIMES) for name in passed.keywords)
        passed = Traced(passed.positional - 1, (), passed.has_more_positional, bool(maybe), maybe)
    for partial in arrival.held.partials:
        passed = _joined(spelled(partial, skipped=1), passed)
    return passed


def _written(call: Spot, entered: tuple[Entered, ...], dict_keys: DictKeys) -> Traced:
    """The arguments of one call. `entered` are the calls that have led into its function.

    With `def run(f, *args, **kwargs): f(1, *args, **kwargs)`, entered by `run(step, 2, x=3)`, the
    call of `f` has two positional arguments and `x`.
    """
    assert isinstance(call.node, ast.Call)
    passed = spelled(call.node)
    keys = Keys()
    for keyword in call.node.keywords:
        if keyword.arg is None:
            keys.add(dict_keys.of(call.child(keyword).child(keyword.value)))
    unpacked = tuple(Unpacked(name, likelihood) for name, likelihood in keys.present.items())
    passed = replace(passed, unpacked=unpacked)
    function = entered[-1].function.node if entered else None
    if isinstance(function, FunctionNode):
        outer = _written(entered[-1].call, entered[:-1], dict_keys)
        if _ends_with_star_of(call.node, function):
            named = len(function.args.posonlyargs + function.args.args) - entered[-1].receivers
            count = passed.positional + max(outer.positional - named, 0)
            passed = replace(
                passed, positional=count, has_more_positional=outer.has_more_positional
            )
        if keys.handed_on_by is function:
            passed = _joined(passed, _keywords_without(outer, _withheld(function, keys)))
        return passed
    outermost = [scope.node for scope in call.scopes() if isinstance(scope.node, FunctionNode)][-1:]
    if keys.handed_on_by in outermost:
        passed = replace(passed, withheld=_withheld(outermost[0], keys))
    return passed


def spelled(call: ast.Call, skipped: int = 0) -> Traced:
    """What a call's own text shows of its arguments, without the first `skipped`."""
    arguments = call.args[skipped:]
    stars = [index for index, node in enumerate(arguments) if isinstance(node, ast.Starred)]
    keywords = tuple(keyword.arg for keyword in call.keywords if keyword.arg)
    return Traced(
        positional=stars[0] if stars else len(arguments),
        keywords=keywords,
        has_more_positional=bool(stars),
        has_more_keywords=len(keywords) < len(call.keywords),
    )


def _joined(first: Traced, second: Traced) -> Traced:
    """The arguments of both, those of `first` in front."""
    return Traced(
        positional=first.positional + (0 if first.has_more_positional else second.positional),
        keywords=tuple(dict.fromkeys(first.keywords + second.keywords)),
        has_more_positional=first.has_more_positional or second.has_more_positional,
        has_more_keywords=first.has_more_keywords or second.has_more_keywords,
        unpacked=first.unpacked + second.unpacked,
        withheld=second.withheld,
    )


def _keywords_without(passed: Traced, names: frozenset[str]) -> Traced:
    keywords = tuple(name for name in passed.keywords if name not in names)
    unpacked = tuple(each for each in passed.unpacked if each.name not in names)
    return Traced(keywords=keywords, unpacked=unpacked)


def _withheld(function: FunctionNode, keys: Keys) -> frozenset[str]:
    return frozenset(keys.removed.union(each.name for each in parameters_of(function.args)))


def _ends_with_star_of(call: ast.Call, function: FunctionNode) -> bool:
    """Whether the only star of a call is at its end, and hands on the function's own `*args`."""
    stars = [node for node in call.args if isinstance(node, ast.Starred)]
    own = function.args.vararg
    return bool(own and stars and stars == call.args[-1:] and last_name(stars[0].value) == own.arg)


def is_tentative(call: Spot, name: str) -> bool:
    """Whether a library is prepared for the function `name` not to take this call.

    Libraries do that to go on calling overrides which were written for an older signature. They
    catch the `TypeError` and call again, or look at the parameters and choose between calls.
    """
    is_inspected = _is_inspected(call.module.source.text, name)
    inner = call
    for outer in call.outwards():
        match outer.node:
            case ast.Try(body, handlers) if inner.node in body:
                catching = [handler for handler in handlers if _catches_type_error(handler)]
                if any(_has_another(handler, call) for handler in catching):
                    return True
            case ast.If(test) | ast.IfExp(test) if is_inspected:
                if _depends_on(test, name, call.scope.node) or _has_another(call.scope.node, call):
                    return True
        inner = outer
    return False


def _is_inspected(text: str, name: str) -> bool:
    """Whether a module has code like `signature(x.name)`, `takes(x.name, "a")` or `.__code__`."""
    word = re.escape(name)
    for mention in re.finditer(rf"{word}(?:\)|\.__code__|,\s*[\"']\w+[\"'])", text):
        line = text[text.rfind("\n", 0, mention.start()) : mention.end()]
        if not line.endswith(")") or "signature(" in line or "argspec(" in line:
            return True
    return False


def _catches_type_error(handler: ast.ExceptHandler) -> bool:
    return handler.type is not None and _names(handler.type, "TypeError")


def _depends_on(test: ast.expr, name: str, scope: ast.AST) -> bool:
    """Whether a test reads a name, or a variable that has its value from code which does."""
    assignments = [node for node in ast.walk(scope) if isinstance(node, ast.Assign)]
    names = {name}
    for assignment in sorted(assignments, key=lambda node: node.lineno):
        if any(_names(assignment.value, each) for each in names):
            names |= {each.id for each in assignment.targets if isinstance(each, ast.Name)}
    return any(_names(test, each) for each in names)


def _names(code: ast.expr, name: str) -> bool:
    return any(isinstance(node, ast.expr) and last_name(node) == name for node in ast.walk(code))


def _has_another(code: ast.AST, call: Spot) -> bool:
    """Whether some code has a further call of the same name."""
    assert isinstance(call.node, ast.Call)
    others = (node for node in ast.walk(code) if type(node) is ast.Call and node is not call.node)
    return last_name(call.node.func) in (last_name(other.func) for other in others)
