"""Logits that are computed when they are first read.

They are a tensor with a shape and a place in autograd's graph, but without memory. So all that only
hands them on works as it is: accelerate, DDP, FSDP, PEFT and transformers' own output classes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch.utils._pytree import tree_map_only

from rewriter_transforms.lm import formula, reducing
from rewriter_transforms.lm.formula import Formula, Slot
from rewriter_transforms.notices import say_once

_OF_VALUES = {"data", "T", "mT", "H", "mH", "real", "imag", "__cuda_array_interface__"}
_OF_FORM = frozenset(
    {"size", "dim", "ndimension", "numel", "nelement", "element_size", "get_device", "__len__"}
    | {"is_floating_point", "is_complex", "is_inference", "register_hook", "__hash__"}
)
_AS_IT_IS = reducing.PerToken(lambda logits, span: logits)

# Gives a function's result without reading the logits among its arguments, or else None.
Rule = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


class Unread(torch.Tensor):  # type: ignore[misc]
    rules: ClassVar[dict[str, Rule]] = {}  # By the function's name.

    formula: Formula
    rows: Any  # Which of the formula's tokens stands at each place.
    link: Any = None  # Its own `grad_fn`.
    viewed: "tuple[Unread, Callable[[Any], Any]] | None" = None
    plain: Any = None  # Once it is read.

    @classmethod
    def of(cls, logits: Formula, rows: Any, width: int, device: Any) -> "Unread":
        made: Unread = _Link.apply(logits, rows, width, device, *logits.tensors.values())
        made.link = made.grad_fn
        return made

    @property
    def is_read(self) -> bool:
        return self.plain is not None or (self.viewed is not None and self.viewed[0].is_read)

    def to_build_on(self) -> Formula | None:
        """Its formula, unless using that would pass by something that waits for its gradient."""
        if not (torch.is_grad_enabled() and self.requires_grad):
            return self.formula.detached()
        if self.grad_fn is not self.link or self.grad_fn is None:
            return None
        if not self._backward_hooks:
            return self.formula
        if not self.formula.forward.is_sharded:
            return None
        # FSDP's hook needs no gradient, only to be called.
        return replace(self.formula, tensors=self.formula.tensors | {Slot(): _Tether.apply(self)})

    def read(self, reader: str) -> Any:
        if self.plain is None:
            with torch._C.DisableTorchFunctionSubclass():
                is_inference, is_tracked = self.is_inference(), self.requires_grad
            with torch.inference_mode(is_inference), torch.set_grad_enabled(is_tracked):
                if self.viewed and self._is_bare:  # A change in place shows in both.
                    self.plain = self.viewed[1](self.viewed[0].read(reader))
                else:
                    self._announce(reader)
                    self.plain = _Read.apply(self)
        return self.plain

    @property
    def _is_bare(self) -> bool:
        with torch._C.DisableTorchFunctionSubclass():
            return self.grad_fn is self.link and not self._backward_hooks

    def _announce(self, reader: str) -> None:
        """To read them after the loss is to ask for them. Before, it takes the saving away."""
        forward = self.formula.forward
        self.formula.check()
        if not forward.has_loss:
            say_once(
                f"lm-low-memory runs the stock path for {forward.model}: `{reader}` needs all the "
                "logits at once, or their gradient"
            )

    @classmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if is_property := name == "__get__":
            name = getattr(function.__self__, "__name__", "")
        is_asking = name == "retain_grad" or (name == "register_hook" and _is_users(*args[1:2]))
        if is_asking and args[0].formula.forward.has_loss:
            say_once(
                f"lm-low-memory holds no gradient of the logits: `{name}` gets none of the loss's"
            )
        if not any(each.is_read for each in among(args, kwargs)):
            if name in _OF_FORM or (is_property and name not in _OF_VALUES):
                with torch._C.DisableTorchFunctionSubclass():
                    return function(*args, **kwargs)
            rule = cls.rules.get(name)
            if rule and (result := rule(function, args, kwargs)) is not None:
                return result
        return _on_values(function, name, args, kwargs)

    @classmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_dispatch__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _on_values(function, getattr(function, "__name__", ""), args, kwargs or {})


def _is_users(hook: Any = None) -> bool:
    """The hooks that FSDP and DeepSpeed put on all outputs only wait for the backward pass."""
    module = str(getattr(getattr(hook, "func", hook), "__module__", ""))
    return not module.startswith(("torch.distributed", "deepspeed"))


def _on_values(function: Any, name: str, args: Any, kwargs: Any) -> Any:
    args, kwargs = tree_map_only(Unread, lambda each: each.read(name), (args, kwargs))
    return function(*args, **kwargs)


def among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Unread]:
    return [each for each in (*args, *kwargs.values()) if isinstance(each, Unread)]


class _Link(torch.autograd.Function):  # type: ignore[misc]
    """It seldom runs backward, so it saves nothing: offloading counts on all being unpacked."""

    @staticmethod
    def forward(ctx: Any, logits: Formula, rows: Any, width: int, device: Any, *_: Any) -> Any:
        ctx.set_materialize_grads(False)
        shape, dtype = (*rows.shape, width), logits.node.dtype
        made = torch.Tensor._make_wrapper_subclass(Unread, shape, dtype=dtype, device=device)
        ctx.formula, ctx.rows = made.formula, made.rows = logits, rows
        return made

    @staticmethod
    def backward(ctx: Any, incoming: Any) -> Any:
        logits = ctx.formula
        found = [None] * len(logits.tensors)
        if incoming is not None:
            logits.check(is_thorough=False)
            rows, flat = ctx.rows.flatten(), incoming.reshape(-1, incoming.shape[-1])
            found = reducing.gradients(logits.node, logits.tensors, rows, _AS_IT_IS, flat)
        return *[None] * 4, *found


class _Read(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, unread: Unread) -> Any:
        logits = unread.formula
        values = formula.at_once(logits.node, logits.tensors, unread.rows.flatten())
        # Autograd would not let a view that a function has made be changed in place.
        return values.contiguous().view(unread.shape).detach()

    @staticmethod
    def backward(ctx: Any, incoming: Any) -> Any:
        return incoming


class _Tether(torch.autograd.Function):  # type: ignore[misc]
    """A number that depends on logits, so that their hooks are called, without a gradient."""

    @staticmethod
    def forward(ctx: Any, unread: Unread) -> Any:
        return unread.rows.new_zeros((), dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, incoming: Any) -> None:
        return None
