"""From a function's layers to the state that the function is to take.

What a plain text edit does not need is imported where it is used, for the sake of a warm start.
"""

import inspect
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from rewriter.errors import DriftError
from rewriter.locate import Function
from rewriter.model import Edit, Override, Redirect, Wrap, holder_attribute, replaced
from rewriter.model.edits import AddParameter
from rewriter.planning.subject import Layer, last_build
from rewriter.runtime.install import decorators
from rewriter.runtime.install.function_state import FunctionState
from rewriter.runtime.install.functions import placement

if TYPE_CHECKING:
    from rewriter.runtime.install.functions.redirects import Redirector


def assemble(
    live: FunctionType,
    function: Function,
    stock: FunctionState,
    layers: tuple[Layer, ...],
    variant_key: str | None = None,
) -> FunctionState:
    """The state (code, docstring, signature) that `live` needs in order to run these layers.

    `live` itself is not changed. `function` is its `def`, and `stock` its state without any layers.
    With a `variant_key`, the new code first looks for an attribute of that name on `self`, and runs
    the variant that it finds there in place of the method.
    """
    build = last_build(layers)
    if build is None:  # No layer changes the function, so its stock code stays.
        if variant_key is None:
            return stock
        listing = _listing_for_variants(function, function.text, variant_key, stock.code)
        return _redirector(live, stock.code, listing).dispatching(stock, variant_key)

    objects = given_objects(live, layers)
    if build.needs_class:
        # The function has no `__class__` cell, so an added `super()` takes both from the holder.
        objects |= {"__class__": class_for_super(live, stock.code), "super": super}
    draft = layers[-1].step.draft
    listing = placement.make_listing(function, draft, build.line_map)
    code = placement.place(
        _with_coroutine_flag(build.code, stock.code),
        listing,
        {holder_attribute(name): value for name, value in objects.items()},
    )
    state = FunctionState(
        code=code,
        doc=_new_docstring(live, stock, code),
        added={},
        marks=_marks_to_keep(stock),
        annotate=stock.annotate,
    )

    redirect_listing = None
    # Edits of the text are all compiled into `code`. These three kinds need further work.
    for edit, layer in _edits_inside_out(layers):
        match edit:
            case AddParameter():
                from rewriter.runtime.install.functions.added_parameters import added_by

                added = added_by(layer, live, function, stock.code, objects)
                state = replaced(state, added=state.added | added)
            case Override():
                redirect_listing = _listing_for_redirect(function, draft.text, edit, layer)
                state = _redirector(live, code, redirect_listing).overridden(state, edit, function)
            case Wrap():
                redirect_listing = _listing_for_redirect(function, draft.text, edit, layer)
                state = _redirector(live, code, redirect_listing).wrapped(state, edit)
    if variant_key is None:
        return state
    # A redirect's tripwire is met by every instance, so it serves for variants too.
    listing = redirect_listing or _listing_for_variants(function, draft.text, variant_key, code)
    return _redirector(live, code, listing).dispatching(state, variant_key)


def given_objects(live: FunctionType, layers: tuple[Layer, ...]) -> dict[str, Any]:
    """Run the layers' `imports=`, and return their objects and those of `bind=`, by alias."""
    objects = {}
    for layer in layers:
        if layer.step.build is None:  # The change was not needed.
            continue
        for index, alias in layer.step.build.binds.items():
            _, bound = layer.change.part.bound[index]
            objects[alias] = bound.value
    # The last draft has the imports of all layers.
    imports = layers[-1].step.draft.imports if layers else ()
    if imports:
        from rewriter.runtime.install import evaluation

        objects |= evaluation.run_imports(live.__globals__, imports)
    return objects


def class_for_super(live: FunctionType, stock: CodeType) -> type:
    """The class that defines a method, for a `super()` that an edit adds. Raises without one."""
    owner = decorators.owner_of(live, stock.co_qualname)
    if owner is None:
        raise DriftError(
            f"the new code calls super(), but the class of {stock.co_qualname} cannot be found: "
            "write super(TheClass, self), and give the class with bind="
        )
    return owner


def _with_coroutine_flag(code: CodeType, stock: CodeType) -> CodeType:
    """The new code, with the flag that `@types.coroutine` may have set on the stock code."""
    flag = stock.co_flags & inspect.CO_ITERABLE_COROUTINE
    return code.replace(co_flags=code.co_flags | flag)


def _new_docstring(live: FunctionType, stock: FunctionState, code: CodeType) -> str | None:
    """The edited function's docstring: the one in `code`, unless a decorator has set another."""
    # A code object has no attribute for its docstring, but a function made from it has.
    in_stock_source = placement.with_code(live, stock.code).__doc__
    in_new_source = placement.with_code(live, code).__doc__
    if in_new_source != in_stock_source and stock.doc == in_stock_source:
        return in_new_source
    return stock.doc


def _marks_to_keep(stock: FunctionState) -> dict[str, Any]:
    """The stock `__signature__` and `__wrapped__`, without a `__wrapped__` that would mislead."""
    marks = dict(stock.marks)
    shares_code_with_wrapped = getattr(marks.get("__wrapped__"), "__code__", None) is stock.code
    if shares_code_with_wrapped:
        del marks["__wrapped__"]  # It would lead `inspect.getsource` to the unedited function.
    return marks


def _edits_inside_out(layers: tuple[Layer, ...]) -> list[tuple[Edit, Layer]]:
    """The edits of the layers that changed the function, each with its layer, in order to apply.

    `wrap` edits come last, since a wrapper goes around the result of all other edits.
    """
    others: list[tuple[Edit, Layer]] = []
    wrappers: list[tuple[Edit, Layer]] = []
    for layer in layers:
        if layer.step.build is None:  # The change was not needed.
            continue
        for edit in layer.change.part.edits:
            if isinstance(edit, Wrap):
                wrappers.append((edit, layer))
            else:
                others.append((edit, layer))
    return others + wrappers


def _listing_for_redirect(
    function: Function, text: str, edit: Redirect, layer: Layer
) -> placement.Listing:
    from rewriter.runtime.install.functions.tripwire import listing_for_redirect

    return listing_for_redirect(function, text, edit, layer.change.transform)


def _listing_for_variants(
    function: Function, text: str, key: str, code: CodeType
) -> placement.Listing:
    from rewriter.runtime.install.functions.tripwire import listing_for_variants

    return listing_for_variants(function, text, key, code)


def _redirector(live: FunctionType, edited: CodeType, listing: placement.Listing) -> "Redirector":
    from rewriter.runtime.install.functions.redirects import Redirector

    return Redirector(live, edited, listing)
