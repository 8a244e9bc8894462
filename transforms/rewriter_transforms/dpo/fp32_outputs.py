"""Takes accelerate's fp32 output wrapper off a model for the length of a block.

Under mixed precision `Accelerator.prepare_model` stores this chain of wrappers on the model:

    forward -> ConvertOutputsToFp32 -> autocast -> the model's own forward

Each function in that chain is a *link*, and `ConvertOutputsToFp32` is the *converter*. A *bypass*
points the model's `forward` at the link below the converter, which is autocast. The converter
itself is left as it is, since a deep copy of a prepared model shares it.

torch and accelerate are imported inside functions, so that importing this module needs neither.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import MethodType
from typing import TYPE_CHECKING, Any

from rewriter import RewriteError

if TYPE_CHECKING:
    from torch.nn import Module

# The attributes in which the chain may begin. accelerate's `device_map` hook replaces `forward`,
# and moves the function that was there to `_old_forward`.
_FORWARD_ATTRIBUTES = ("forward", "_old_forward")
# The attribute that marks a module while its wrapper is bypassed, so that blocks can be nested.
_BYPASSED = "_fp32_outputs_bypassed"

# The links that accelerate and torch put into the chain, as `_defined_as` names them.
_CONVERTER = "convert_outputs_to_fp32.<locals>.forward"
_AUTOCAST = "autocast_decorator.<locals>.decorate_autocast"
_DEVICE_HOOK = "add_hook_to_module.<locals>.new_forward"


@dataclass(frozen=True)
class _Bypass:
    """The function to put into one attribute of a module, so that calls skip the converter."""

    module: "Module"
    attribute: str
    below_converter: Callable[..., Any]


@contextmanager
def without_fp32_outputs(model: Any) -> Iterator[bool]:
    """Within the block, `model` runs under autocast as before and its outputs are not upcast.

    The `with` statement's value is whether the model has accelerate's fp32 wrapper at all. Raises
    `RewriteError`, and changes nothing, if other code has put something around that wrapper.
    """
    import torch

    if not isinstance(model, torch.nn.Module):
        raise RewriteError(f"without_fp32_outputs takes a torch module, not {type(model).__name__}")
    # DDP, FSDP, PEFT and torch.compile all hold the model as a submodule.
    modules = list(model.modules())
    bypasses = _find_bypasses(modules)
    bypassed_by_outer_block = [module for module in modules if _BYPASSED in vars(module)]
    bypassed = bypassed_by_outer_block + [bypass.module for bypass in bypasses]
    _refuse_hidden_wrappers(modules, bypassed)
    with ExitStack() as stack:
        for bypass in bypasses:
            stack.enter_context(_apply_bypass(bypass))
        yield bool(bypassed)


def _find_bypasses(modules: list["Module"]) -> list[_Bypass]:
    """A bypass for each `forward` or `_old_forward` of these modules that has a converter."""
    bypasses = []
    for module in modules:
        for attribute in _FORWARD_ATTRIBUTES:
            if attribute not in vars(module):  # accelerate puts its chain on the instance.
                continue
            below_converter = _forward_without_converter(module, attribute)
            if below_converter is not None:
                bypasses.append(_Bypass(module, attribute, below_converter))
    return bypasses


def _forward_without_converter(module: "Module", attribute: str) -> Callable[..., Any] | None:
    """What to call in place of `module.<attribute>` to skip its converter. None if it has none."""
    first_link = vars(module)[attribute]
    below = _link_after_last_converter(module, first_link)
    # If the chain was bound to the model, its links take `self`, so the new start is bound too.
    if below is not None and isinstance(first_link, MethodType):
        return MethodType(below, first_link.__self__)
    return below


def _link_after_last_converter(module: "Module", first_link: object) -> Callable[..., Any] | None:
    """What the last converter in a chain of wrappers calls. None if the chain has no converter.

        converter -> autocast -> forward                           the autocast
        converter -> autocast -> converter -> autocast -> forward  the second (prepared twice)
        converter -> autocast -> user's wrapper -> forward         the autocast
        user's wrapper -> converter -> autocast -> forward         raises

    A bypass skips all that comes before the result. That does no harm to an autocast, since the
    result is one too, but the user's wrapper would be lost. `module` is only for the error message.
    """
    after_converter = None
    outermost_unknown = None
    for link in _chain_from(first_link):
        if outermost_unknown is None and not _is_from_accelerate(link):
            outermost_unknown = link
        if _wraps_converter(link):
            if outermost_unknown is not None:
                raise _cannot_bypass(module, f"is inside {_defined_as(outermost_unknown)}")
            after_converter = link.__wrapped__.model_forward
    return after_converter


def _chain_from(link: Any) -> Iterator[Any]:
    """`link`, the link that it calls, and so on, as far as that shows, or up to a device hook.

    The converter is an object, and is not yielded. The function that wraps it stands for it.
    """
    while link is not None and not _is_device_hook(link):
        yield link
        if _wraps_converter(link):
            link = link.__wrapped__.model_forward
        elif _defined_as(link) == _AUTOCAST:
            link = getattr(link, "__wrapped__", None)
        else:  # Someone else's wrapper, or the model's own forward.
            link = _link_inside_unknown(link)


def _is_from_accelerate(link: object) -> bool:
    """Whether a link is accelerate's own function around the converter, or its autocast."""
    expected_name = _CONVERTER if _wraps_converter(link) else _AUTOCAST
    return _defined_as(link) == expected_name


def _wraps_converter(link: object) -> bool:
    """Whether `link.__wrapped__` is the converter, as for accelerate's own `forward` function."""
    from accelerate.utils.operations import ConvertOutputsToFp32

    return isinstance(getattr(link, "__wrapped__", None), ConvertOutputsToFp32)


def _link_inside_unknown(wrapper: object) -> object:
    """Guess which link someone else's wrapper calls. None if nothing shows that.

    It is the wrapper's `__wrapped__`, which `functools.wraps` sets. Without that, it is a function
    in the wrapper's closure that wraps the converter.
    """
    wrapped = getattr(wrapper, "__wrapped__", None)
    if wrapped is not None:
        return wrapped
    closure = getattr(wrapper, "__closure__", None) or ()
    for cell in closure:
        try:
            enclosed = cell.cell_contents
        except ValueError:  # The variable is not bound.
            continue
        if _wraps_converter(enclosed):
            return enclosed
    return None


def _is_device_hook(link: object) -> bool:
    """Whether a link is the `partial` that accelerate installs for a `device_map`.

    The search of a chain stops at this hook, whose `__wrapped__` may be stale. The hook really
    calls `_old_forward`, which is searched separately.
    """
    return _defined_as(getattr(link, "func", None)) == _DEVICE_HOOK


def _defined_as(function: object) -> str:
    """A callable's name in its source, since `functools.wraps` overwrites `__qualname__`."""
    code = getattr(function, "__code__", None)
    if code is None:
        return type(function).__qualname__
    return str(code.co_qualname)


def _refuse_hidden_wrappers(modules: list["Module"], bypassed: list["Module"]) -> None:
    """Raise if accelerate has wrapped one of the `modules`, but its wrapper was not found.

    `bypassed` has the modules whose wrapper was found. accelerate leaves the attribute
    `_original_forward` on each module that it wraps, which gives the others away.
    """
    # Compare the attribute's values, not the modules: for a `torch.compile`d module, the attribute
    # lies on the module inside it, where `getattr` finds it.
    accounted_for = [getattr(module, "_original_forward", None) for module in bypassed]
    for module in modules:
        original = vars(module).get("_original_forward")
        if original is None or original in accounted_for:
            continue
        is_unwrapped_again = original == module.forward
        if is_unwrapped_again or _forwards_to_submodule(module):
            continue
        raise _cannot_bypass(module, f"cannot be found behind {_defined_as(module.forward)}")


def _forwards_to_submodule(module: "Module") -> bool:
    """Whether a module's `forward` is a bound method of one of its submodules.

    To turn a prompt-learning adapter off, PEFT puts the base model's `forward` in its place.
    """
    bound_to = getattr(vars(module).get("forward"), "__self__", module)
    if bound_to is module:
        return False
    return any(bound_to is submodule for submodule in module.modules())


def _cannot_bypass(module: "Module", problem: str) -> RewriteError:
    return RewriteError(
        f"accelerate's fp32 output wrapper on {type(module).__name__} {problem}, so it cannot be"
        " bypassed. Wrap or compile `forward` before the model is prepared, not after."
    )


@contextmanager
def _apply_bypass(bypass: _Bypass) -> Iterator[None]:
    """Install a bypass for the length of a block, and restore accelerate's wrapper afterwards."""
    namespace = vars(bypass.module)
    wrapper = namespace[bypass.attribute]
    is_outermost = _BYPASSED not in namespace  # If so, the mark is this block's to remove.
    namespace[bypass.attribute] = bypass.below_converter
    namespace[_BYPASSED] = True
    try:
        yield
    finally:
        namespace[_current_attribute(bypass)] = wrapper
        if is_outermost:
            del namespace[_BYPASSED]


def _current_attribute(bypass: _Bypass) -> str:
    """The attribute that holds a bypass at the end of its block.

    A `device_map` hook that is added within the block moves it from `forward` to `_old_forward`,
    and removing the hook moves it back.
    """
    for attribute in _FORWARD_ATTRIBUTES:
        if vars(bypass.module).get(attribute) is bypass.below_converter:
            return attribute
    return bypass.attribute
