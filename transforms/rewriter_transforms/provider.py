"""All that rewriter knows of torch and of the libraries that are built on it.

That is the names of the shipped transforms, and which of torch's caches go on running a function's
old code after it has changed. This module imports none of those libraries: a process that has not
imported torch's compilers has nothing in their caches.
"""

import sys
from collections.abc import Iterable
from typing import Any

# Where the transform of each name is declared.
TRANSFORMS = {
    "fsdp-delay-optimizer": "rewriter_transforms.fsdp:TRANSFORM",
    "static-masks": "rewriter_transforms.masks:TRANSFORM",
    "orpo-xla": "rewriter_transforms.orpo:TRANSFORM",
    "dpo-low-memory": "rewriter_transforms.dpo:TRANSFORM",
    "lm-low-memory": "rewriter_transforms.lm:TRANSFORM",
    "preference-low-memory": "rewriter_transforms.preference:TRANSFORM",
}
# A transform gets a new edition when it comes to edit more functions. Golden files of an earlier
# edition then still pass, on the functions that they list. The others are at edition 1.
EDITIONS = {"lm-low-memory": 2}
# The transforms that are used when none is named.
DEFAULTS = ("fsdp-delay-optimizer",)
# The modules behind `rewriter find --masks` and `rewriter find --fp32`.
PRESETS = {
    "masks": "rewriter_transforms.masks.preset",
    "fp32": "rewriter_transforms.dpo.upcasts",
}


def remarks(function: Any, owner: object) -> tuple[str, ...]:
    """Notes for the report, if TorchScript keeps the old code of a function that will change.

    rewriter's runtime calls this before it swaps the function's code. `owner` is the class that
    defines the function, if there is one.
    """
    jit_state = sys.modules.get("torch.jit._state")
    if jit_state is None:  # TorchScript is not imported, and so has compiled nothing.
        return ()
    if _is_script_builtin(function):
        name = function.__qualname__
        return (f"TorchScript has its own operator for {name}, so scripted code runs stock",)
    compiled = f"TorchScript has compiled {function.__qualname__}"
    # `after_swap` can empty the caches of scripted modules and functions, but not that of classes.
    if _is_base_of_any(owner, jit_state._script_classes):
        return (f"{compiled} with its class, and keeps the old code for as long as this process",)
    is_in_scripted_module = _is_base_of_any(owner, _scripted_module_types())
    # `_jit_caching_layer` has the functions that were scripted by themselves.
    if is_in_scripted_module or function in jit_state._jit_caching_layer:
        return (f"{compiled}: what it has made keeps the old code until it is scripted again",)
    return ()


def after_swap() -> None:
    """Empty the caches in which torch's compilers keep a function's old code."""
    _forget_traces()
    _forget_scripts()


def _is_script_builtin(function: object) -> bool:
    """Whether TorchScript never reads a function's source, as with `interpolate` or `einsum`."""
    find_operator = _torch_internal("torch.jit._builtins", "_find_builtin")
    return find_operator is not None and find_operator(function) is not None


def _is_base_of_any(owner: object, classes: Iterable[type]) -> bool:
    return isinstance(owner, type) and any(issubclass(subclass, owner) for subclass in classes)


def _scripted_module_types() -> dict[type, list[object]]:
    """TorchScript's cache of what it has compiled for each subclass of `torch.nn.Module`."""
    store = _torch_internal("torch.jit._recursive", "concrete_type_store")
    return getattr(store, "type_store", {})


def _forget_scripts() -> None:
    """Empty TorchScript's caches, so that `torch.jit.script` compiles everything anew."""
    _clear_cache("torch.jit._state", "_jit_caching_layer")
    for compiled_types in _scripted_module_types().values():
        compiled_types.clear()


def _forget_traces() -> None:
    """Drop what `torch.compile` has traced, or it would go on running a submodule's old code."""
    reset = _torch_internal("torch._dynamo", "reset")
    if reset is None or not _may_have_traced():
        return  # There is nothing to drop, and a reset would import the compiler's back end.
    reset()
    # A reset leaves this cache of each function's parameters, but `wrap` and `add_parameter` change
    # the parameters.
    _clear_cache("torch._dynamo.variables.functions", "_spec_cache")


def _may_have_traced() -> bool:
    """Whether `torch.compile` has seen any code. True also if this torch does not tell."""
    tracker = _torch_internal("torch._dynamo.convert_frame", "input_codes")
    return bool(getattr(tracker, "seen", True))


def _clear_cache(module_name: str, name: str) -> None:
    cache = _torch_internal(module_name, name)
    if cache is not None:
        cache.clear()


def _torch_internal(module_name: str, name: str) -> Any:
    """A private global of torch. None if its module is not imported, or this release lacks it."""
    return getattr(sys.modules.get(module_name), name, None)
