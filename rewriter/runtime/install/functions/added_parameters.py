"""Evaluating the defaults and annotations of the parameters that `add_parameter` adds."""

import __future__

import re
import weakref
from types import CodeType, FunctionType
from typing import Any

from rewriter.errors import DriftError
from rewriter.locate import Function
from rewriter.planning.subject import Change, Layer
from rewriter.runtime.install import decorators, evaluation
from rewriter.runtime.install.function_state import AddedParameter

# A default is evaluated once, however often its function is rebuilt.
_evaluated: "weakref.WeakKeyDictionary[Change, dict[str, AddedParameter]]"
_evaluated = weakref.WeakKeyDictionary()


def added_by(
    layer: Layer, live: FunctionType, function: Function, stock: CodeType, objects: dict[str, Any]
) -> dict[str, AddedParameter]:
    """The parameters that a layer adds, by name, evaluated in the scope where the `def` ran.

    `live` is the function object, `function` its `def`, and `stock` its unedited code. `objects`
    are those from `imports=` and `bind=`, which a default may use. Raises `DriftError` if a default
    or an annotation raises.
    """
    if layer.change in _evaluated:
        return _evaluated[layer.change]
    if layer.step.build is None:  # The change was not needed.
        return {}
    scope = _class_scope(live, function, stock) | objects

    def evaluate(expression: str) -> object:
        # `evaluation.evaluate` makes each name a lambda's parameter, and a class's `__dict__` may
        # have keys that are not identifiers. So pass only the names that occur in the expression.
        words = set(re.findall(r"\w+", expression))
        names = {name: scope[name] for name in sorted(scope.keys() & words)}
        try:
            return evaluation.evaluate(expression, live.__globals__, names)
        except Exception as error:
            raise DriftError(
                f"{layer.change.transform.name}: `{expression}` in a new parameter of "
                f"{function.qualname} raised {type(error).__name__}: {error}"
            ) from error

    # Under `from __future__ import annotations`, an annotation stays a string.
    keeps_text = function.source.outline.future_flags & __future__.annotations.compiler_flag
    added = {}
    for name, default, annotation in layer.step.build.parameters:
        if not annotation:
            added[name] = AddedParameter(evaluate(default))
        elif keeps_text:
            added[name] = AddedParameter(evaluate(default), annotation)
        else:
            added[name] = AddedParameter(evaluate(default), evaluate(annotation))
    _evaluated[layer.change] = added
    return added


def _class_scope(live: FunctionType, function: Function, stock: CodeType) -> dict[str, Any]:
    """The attributes of the class in whose body a function was defined. Empty without a class."""
    # `context` is the line range of the enclosing class, or of the function if it is in no class.
    is_in_class = function.context != function.lines
    owner = decorators.owner_of(live, stock.co_qualname) if is_in_class else None
    return dict(vars(owner)) if owner else {}
