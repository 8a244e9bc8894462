"""From a function's layers to the state that it is to take."""

import inspect
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from rewriter.errors import DriftError
from rewriter.locate import Function
from rewriter.model import Draft, Override, Wrap, edits, holder_attribute, replaced
from rewriter.planning.subject import Layer, last_build
from rewriter.runtime.install import evaluating, placement, unwrapping
from rewriter.runtime.install.registry import State

if TYPE_CHECKING:
    from rewriter.runtime.install.wrapping import Fronting


def given_objects(live: FunctionType, layers: tuple[Layer, ...]) -> dict[str, Any]:
    """What each name from `imports=` and `bind=` stands for."""
    objects = {}
    for layer in layers:
        for index, alias in layer.step.build.binds.items() if layer.step.build else ():
            objects[alias] = layer.change.part.bound[index][1].value
    return objects | evaluating.imported(
        live.__globals__, layers[-1].step.draft.imports if layers else ()
    )


def class_for_super(live: FunctionType, stock: CodeType) -> type:
    owner = unwrapping.owning_class(live, stock.co_qualname)
    if owner is None:
        raise DriftError(
            f"the new code calls super(), but the class of {stock.co_qualname} cannot be found: "
            "write super(TheClass, self), and give the class with bind="
        )
    return owner


def assemble(
    live: FunctionType, function: Function, stock: State, layers: tuple[Layer, ...], key: str = ""
) -> State:
    """With a `key`, instances may have variants of their own under it."""
    build = last_build(layers)
    if build is None and key:
        shown = placement.listing(function, Draft(function.text), "")
        return _fronting(live, stock.code, shown).by_instance(stock, key)
    if build is None:
        return stock
    objects = given_objects(live, layers)
    if build.needs_class:
        objects |= {"__class__": class_for_super(live, stock.code), "super": super}
    shown = placement.listing(function, layers[-1].step.draft, build.line_map)
    kept = stock.code.co_flags & inspect.CO_ITERABLE_COROUTINE
    code = build.code.replace(co_flags=build.code.co_flags | kept)
    code = placement.place(
        code, shown, {holder_attribute(name): each for name, each in objects.items()}
    )
    old_doc, new_doc = (placement.with_code(live, each).__doc__ for each in (stock.code, code))
    doc = new_doc if old_doc != new_doc and stock.doc == old_doc else stock.doc
    marks = dict(stock.marks)
    if getattr(marks.get("__wrapped__"), "__code__", None) is stock.code:
        del marks["__wrapped__"]  # It would lead `inspect.getsource` from a copy to its model.
    state = State(code, doc, {}, marks, stock.annotate)
    # The code holds every edit of the text. These kinds need more, and wrappers go around it all.
    made = [(edit, each) for each in layers if each.step.build for edit in each.change.part.edits]
    for edit, layer in sorted(made, key=lambda pair: isinstance(pair[0], Wrap)):
        match edit:
            case edits.AddParameter():
                from rewriter.runtime.install.added_parameters import evaluate

                added = evaluate(live, function, stock.code, layer, objects)
                state = replaced(state, added=state.added | added)
            case Override():
                state = _fronting(live, code, shown).overridden(state, edit, function)
            case Wrap():
                state = _fronting(live, code, shown).wrapped(state, edit)
    return _fronting(live, code, shown).by_instance(state, key) if key else state


def _fronting(live: FunctionType, edited: CodeType, shown: placement.Listing) -> "Fronting":
    from rewriter.runtime.install.wrapping import Fronting

    return Fronting(live, edited, shown)
