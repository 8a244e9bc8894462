"""From a function's layers to the state that it is to take."""

import __future__

import inspect
import re
import weakref
from types import CodeType, FunctionType
from typing import Any

from rewriter.compile.objects import attribute
from rewriter.edit.draft import import_as
from rewriter.edits import Live
from rewriter.errors import DriftError
from rewriter.install import placement, unwrapping
from rewriter.install.registry import State
from rewriter.locate.function import Function
from rewriter.planning.stack import Change, Layer, last_edit

# A new parameter's default is evaluated once, however often its function is rebuilt.
_parameters: "weakref.WeakKeyDictionary[Change, dict[str, tuple[Any, ...]]]"
_parameters = weakref.WeakKeyDictionary()


def given_objects(live: FunctionType, layers: tuple[Layer, ...]) -> dict[str, Any]:
    """What each name from `imports=` and `bind=` stands for."""
    objects = {
        alias: dict(change.part._edits[index].bind)[name].value
        for change, step in layers
        for alias, (index, name) in step.binds
    }
    for alias, statement in layers[-1].step.draft.imports if layers else ():
        scope = {key: live.__globals__.get(key) for key in ("__name__", "__package__", "__spec__")}
        try:
            exec(import_as(alias, statement), scope)
        except Exception as error:
            raise DriftError(f"`{statement}` fails: {type(error).__name__}: {error}") from error
        objects[alias] = scope[alias]
    return objects


def class_for_super(live: FunctionType, stock: CodeType) -> type:
    owner = unwrapping.owning_class(live, stock.co_qualname)
    if owner is None:
        raise DriftError(
            f"the new code calls super(), but the class of {stock.co_qualname} cannot be found: "
            "write super(TheClass, self), and give the class with bind="
        )
    return owner


def assemble(
    live: FunctionType, function: Function, stock: State, layers: tuple[Layer, ...]
) -> State:
    step = last_edit(layers)
    if step is None or step.code is None:
        return stock
    objects = given_objects(live, layers)
    added: dict[str, tuple[Any, ...]] = {}
    for layer in layers:
        if layer.step.parameters and layer.change not in _parameters:
            _parameters[layer.change] = _evaluate(live, function, stock.code, layer, objects)
        added |= _parameters[layer.change] if layer.step.parameters else {}
    if step.needs_class:
        objects |= {"__class__": class_for_super(live, stock.code), "super": super}
    shown = placement.listing(function, step)
    kept = stock.code.co_flags & inspect.CO_ITERABLE_COROUTINE
    code = step.code.replace(co_flags=step.code.co_flags | kept)
    code = placement.place(code, shown, {attribute(name): each for name, each in objects.items()})
    old_doc, new_doc = (_doc(live, each) for each in (stock.code, code))
    doc = new_doc if old_doc != new_doc and stock.doc == old_doc else stock.doc
    marks = dict(stock.marks)
    if getattr(marks.get("__wrapped__"), "__code__", None) is stock.code:
        del marks["__wrapped__"]  # It would lead `inspect.getsource` from a copy to its model.
    state = State(code, doc, added, marks)
    for change, taken in layers:
        for edit in change.part._edits if taken.code else ():
            if edit.kind == "wrap" and isinstance(edit.template, Live):
                state = _wrapped(live, state, edit.template.value, shown)
    return state


def _wrapped(live: FunctionType, inner: State, wrapper: Any, shown: placement.Listing) -> State:
    from rewriter.compile.trampoline import trampoline

    original = _with_code(live, inner.code)
    defaults = {name: value[0] for name, value in inner.added.items()}
    annotations = {name: value[1] for name, value in inner.added.items() if value[1:]}
    original.__kwdefaults__ = (live.__kwdefaults__ or {}) | defaults or None
    original.__annotations__ = live.__annotations__ | annotations
    original.__qualname__, original.__module__ = live.__qualname__, live.__module__
    original.__doc__ = inner.doc
    vars(original).update(inner.marks)
    # The trampoline takes the arguments as they were passed, so the signature is stated.
    signature = inspect.signature(original)
    bound = {"wrapper": wrapper, "original": original, "isawaitable": inspect.isawaitable}
    code = placement.place(trampoline(inner.code), shown, bound)
    return inner._replace(code=code, marks=inner.marks | {"__signature__": signature})


def _with_code(live: FunctionType, code: CodeType) -> FunctionType:
    return FunctionType(code, live.__globals__, live.__name__, live.__defaults__, live.__closure__)


def _doc(live: FunctionType, code: CodeType) -> str | None:
    return _with_code(live, code).__doc__


def _evaluate(
    live: FunctionType, function: Function, stock: CodeType, layer: Layer, objects: dict[str, Any]
) -> dict[str, tuple[Any, ...]]:
    """Each new parameter's default and annotation, in the scope where the `def` ran."""
    in_class = function.definition.context != function.definition.lines
    owner = unwrapping.owning_class(live, stock.co_qualname) if in_class else None
    scope = {**(vars(owner) if owner else {}), **objects}

    def value(text: str) -> Any:
        names = sorted(scope.keys() & set(re.findall(r"\w+", text)))
        try:
            evaluate = eval(f"lambda {', '.join(names)}: ({text})", live.__globals__)
            return evaluate(*(scope[name] for name in names))
        except Exception as error:
            raise DriftError(
                f"{layer.change.transform.name}: `{text}` in a new parameter of "
                f"{function.definition.qualname} raised {type(error).__name__}: {error}"
            ) from error

    lazy = function.source.outline.future_flags & __future__.annotations.compiler_flag
    return {
        name: (value(default), *([annotation if lazy else value(annotation)] if annotation else []))
        for name, default, annotation in layer.step.parameters
    }
