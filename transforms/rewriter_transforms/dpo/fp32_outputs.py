"""Takes accelerate's fp32 output wrapper off a model for the length of a block.

Under mixed precision `Accelerator.prepare_model` stores this chain on the model:

    forward -> ConvertOutputsToFp32 -> autocast -> the model's own forward

The model is pointed at the third link. The converter itself is left as it is, since a deep copy
of a prepared model shares it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import MethodType
from typing import Any

from rewriter import RewriteError

# A `device_map` hook takes `forward`, and calls what was there as `_old_forward`.
_SLOTS = ("forward", "_old_forward")
_BYPASSED = "_fp32_outputs_bypassed"


@contextmanager
def without_fp32_outputs(model: Any) -> Iterator[bool]:
    """Within the block, `model` runs under autocast as before and its outputs are not upcast.

    Gives whether the model has such a wrapper. Raises `RewriteError`, and changes nothing, if
    other code has put something around the wrapper.
    """
    import torch

    if not isinstance(model, torch.nn.Module):
        raise RewriteError(f"without_fp32_outputs takes a torch module, not {type(model).__name__}")
    # DDP, FSDP, PEFT and torch.compile all hold the model as a submodule.
    modules = list(model.modules())
    nested = [module for module in modules if _BYPASSED in vars(module)]
    swaps = [
        (module, slot, below)
        for module in modules
        for slot in _SLOTS
        if slot in vars(module) and (below := _below_converter(module, slot))
    ]
    reached = nested + [module for module, _, _ in swaps]
    _refuse_hidden_wrappers(modules, reached)
    with ExitStack() as stack:
        for swap in swaps:
            stack.enter_context(_swapped(*swap))
        yield bool(reached)


def _below_converter(module: Any, slot: str) -> Any:
    """What to call in place of a slot's function, or `None` if it converts nothing."""
    below, stranger = None, None
    link = vars(module)[slot]
    owner = link.__self__ if isinstance(link, MethodType) else None
    # A model that was prepared twice has two converters, and autocast below each.
    while link is not None and not _is_hook(link):
        inner = getattr(link, "__wrapped__", None)
        if _converts(link):
            if stranger or _defined_as(link) != "convert_outputs_to_fp32.<locals>.forward":
                raise _unrecognised(module, f"is inside {_defined_as(stranger or link)}")
            below = inner = link.__wrapped__.model_forward
        elif _defined_as(link) != "autocast_decorator.<locals>.decorate_autocast":
            stranger = stranger or link
            inner = inner or next(filter(_converts, _enclosed(link)), None)
        link = inner
    return below if below is None or owner is None else MethodType(below, owner)


def _converts(link: Any) -> bool:
    from accelerate.utils.operations import ConvertOutputsToFp32

    return isinstance(getattr(link, "__wrapped__", None), ConvertOutputsToFp32)


def _enclosed(link: Any) -> Iterator[Any]:
    """What a function holds, for one that does not say what it wraps."""
    for cell in getattr(link, "__closure__", None) or ():
        with suppress(ValueError):  # The variable is not bound.
            yield cell.cell_contents


def _is_hook(link: Any) -> bool:
    """A hook's `__wrapped__` may be stale. What it calls is in the other slot."""
    return _defined_as(getattr(link, "func", None)) == "add_hook_to_module.<locals>.new_forward"


def _defined_as(function: Any) -> str:
    """The name from the source, since `functools.wraps` overwrites `__qualname__`."""
    code = getattr(function, "__code__", None)
    return str(code.co_qualname if code else type(function).__qualname__)


def _refuse_hidden_wrappers(modules: list[Any], reached: list[Any]) -> None:
    """accelerate leaves `_original_forward` on what it wraps, so each must be accounted for."""
    # A compiled module keeps that attribute on the module inside it, and reads it from there.
    known = [getattr(module, "_original_forward", None) for module in reached]
    for module in modules:
        original = vars(module).get("_original_forward")
        # To turn a prompt-learning adapter off, PEFT puts the base model's `forward` in its place.
        owner = getattr(vars(module).get("forward"), "__self__", module)
        is_handed_on = owner is not module and any(owner is each for each in module.modules())
        if original is not None and original not in [*known, module.forward] and not is_handed_on:
            raise _unrecognised(module, f"cannot be found behind {_defined_as(module.forward)}")


def _unrecognised(module: Any, problem: str) -> RewriteError:
    return RewriteError(
        f"accelerate's fp32 output wrapper on {type(module).__name__} {problem}, so it cannot be"
        " bypassed. Wrap or compile `forward` before the model is prepared, not after."
    )


@contextmanager
def _swapped(module: Any, slot: str, below: Any) -> Iterator[None]:
    attributes = vars(module)
    wrapper, outermost = attributes[slot], _BYPASSED not in attributes
    attributes.update({slot: below, _BYPASSED: True})
    try:
        yield
    finally:
        # A hook that was added or removed within the block has moved it to the other slot.
        moved = (each for each in _SLOTS if attributes.get(each) is below)
        attributes[next(moved, slot)] = wrapper
        if outermost:
            del attributes[_BYPASSED]
