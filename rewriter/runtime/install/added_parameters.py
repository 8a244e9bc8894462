"""The defaults and annotations of parameters that `add_parameter` adds."""

import __future__

import re
import weakref
from types import CodeType, FunctionType
from typing import Any

from rewriter.errors import DriftError
from rewriter.locate import Function
from rewriter.planning.subject import Change, Layer
from rewriter.runtime.install import evaluating, unwrapping

# A default is evaluated once, however often its function is rebuilt.
_known: "weakref.WeakKeyDictionary[Change, dict[str, tuple[Any, ...]]]"
_known = weakref.WeakKeyDictionary()


def evaluate(
    live: FunctionType, function: Function, stock: CodeType, layer: Layer, objects: dict[str, Any]
) -> dict[str, tuple[Any, ...]]:
    """Each new parameter's default and annotation, in the scope where the `def` ran."""
    if layer.change in _known or not layer.step.build:
        return _known.get(layer.change, {})
    in_class = function.context != function.lines
    owner = unwrapping.owning_class(live, stock.co_qualname) if in_class else None
    scope = {**(vars(owner) if owner else {}), **objects}

    def value(text: str) -> Any:
        names = sorted(scope.keys() & set(re.findall(r"\w+", text)))
        try:
            return evaluating.value(text, live.__globals__, {name: scope[name] for name in names})
        except Exception as error:
            raise DriftError(
                f"{layer.change.transform.name}: `{text}` in a new parameter of "
                f"{function.qualname} raised {type(error).__name__}: {error}"
            ) from error

    lazy = function.source.outline.future_flags & __future__.annotations.compiler_flag
    _known[layer.change] = {
        name: (value(default), *([annotation if lazy else value(annotation)] if annotation else []))
        for name, default, annotation in layer.step.build.parameters
    }
    return _known[layer.change]
