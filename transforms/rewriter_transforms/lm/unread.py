"""Logits that are computed when they are first read.

They are a tensor with a shape and a place in autograd's graph, but without memory. So code that
only passes them on needs no change: accelerate, DDP, FSDP, PEFT and transformers' output classes.

To *read* them is to compute all their values from their `Formula`. A *rule* gives the result of one
torch function from that formula, without reading them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from rewriter_transforms.lm import formula, reductions
from rewriter_transforms.lm.formula import Formula, TensorKey
from rewriter_transforms.lm.jobs import FunctionJob
from rewriter_transforms.notices import say_once

# Most of a tensor's properties need none of its values, and most of its methods do.
_PROPERTIES_WITH_VALUES = frozenset(
    {"data", "T", "mT", "H", "mH", "real", "imag", "__cuda_array_interface__"}
)
_METHODS_WITHOUT_VALUES = frozenset(
    {"size", "dim", "ndimension", "numel", "nelement", "element_size", "get_device", "__len__"}
    | {"is_floating_point", "is_complex", "is_inference", "register_hook", "__hash__"}
)
# The job whose values are the logits themselves. With it, `reductions.gradients` turns a gradient
# of the logits into those of the formula's tensors.
_IDENTITY = FunctionJob(lambda logits: logits)

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
# Is called as `rule(function, args, kwargs)`. It gives the function's result without reading the
# logits among its arguments, or None if it cannot.
Rule = Callable[[Any, Args, Kwargs], Tensor | None]


@dataclass(frozen=True, eq=False)
class ViewOf:
    """Says that some logits are a view of others, whose memory they must share once read."""

    base: "Unread"
    make_view: Callable[[Tensor], Tensor]  # Makes the same view of the base's computed values.


class Unread(Tensor):  # type: ignore[misc]
    """A tensor that holds a formula in place of its values.

    A torch function that has a rule gets its result from the formula. For any other function the
    values are computed (*read*). From then on this object only stands for those values, which are
    an ordinary tensor in memory.
    """

    rules: ClassVar[dict[str, Rule]] = {}  # By the function's name. `heads.py` sets them.

    # `_Link.forward` sets these two.
    formula: Formula
    rows: Tensor  # Which of the formula's tokens stands at each place. Its shape lacks the words.
    # The `grad_fn` that it was made with. An autograd function that returns these logits gives them
    # another `grad_fn`, and then needs their gradient.
    link: Any = None
    view_of: ViewOf | None = None  # `views.py` sets it.
    plain: Tensor | None = None  # Its values, once it is read.

    @classmethod
    def of(
        cls, logits_formula: Formula, rows: Tensor, width: int, device: torch.device
    ) -> "Unread":
        """Make logits of shape `(*rows.shape, width)`, where `width` is the number of words."""
        unread: Unread = _Link.apply(
            logits_formula, rows, width, device, *logits_formula.tensors.values()
        )
        unread.link = unread.grad_fn
        return unread

    @property
    def is_read(self) -> bool:
        if self.plain is not None:
            return True
        return self.view_of is not None and self.view_of.base.is_read

    def formula_to_build_on(self) -> Formula | None:
        """The formula from which a rule may compute its result. None if the logits must be read.

        The gradient of a rule's result goes straight to the formula's tensors, and bypasses these
        logits. So the result is None if something needs the gradient of the logits themselves:

        - An autograd function has returned them, and waits for that gradient.
        - They are a leaf of autograd's graph, which would store that gradient in their `.grad`.
        - `register_hook` was called on them. Under a sharded head the hook is taken to be FSDP's,
          which needs only to be called.
        """
        will_get_gradient = torch.is_grad_enabled() and self.requires_grad
        if not will_get_gradient:
            return self.formula.detached()
        is_from_other_function = self.grad_fn is not self.link
        is_leaf = self.grad_fn is None
        if is_from_other_function or is_leaf:
            return None
        if not self._backward_hooks:  # The usual case.
            return self.formula
        if self.formula.call.is_sharded:
            return self._tethered_formula()
        return None

    def _tethered_formula(self) -> Formula:
        """The formula, altered so that a backward pass through it calls these logits' hooks.

        It gets one more tensor, a `_Tether`, which no node uses. Autograd visits every tensor of a
        formula, and from this one it goes on to these logits, though it brings them no gradient.
        """
        tether = {TensorKey(): _Tether.apply(self)}
        return replace(self.formula, tensors=self.formula.tensors | tether)

    def read(self, reader: str) -> Tensor:
        """The values, computed at the first call. `reader` names the caller for a warning."""
        if self.plain is None:
            with torch._C.DisableTorchFunctionSubclass():  # Bypasses `__torch_function__`.
                is_inference = self.is_inference()
                requires_grad = self.requires_grad
            # Compute in the grad and inference modes of the forward pass, not in the present ones.
            with torch.inference_mode(is_inference), torch.set_grad_enabled(requires_grad):
                self.plain = self._compute_values(reader)
        return self.plain

    def _compute_values(self, reader: str) -> Tensor:
        """Compute all the logits. Warns, naming the function `reader`, if no loss has used them.

        A view is taken from the values of its base, unless something needs the view's own gradient.
        """
        if self.view_of is not None and not self._is_gradient_awaited():
            # A real view, so that a change in place shows in both.
            return self.view_of.make_view(self.view_of.base.read(reader))
        self.formula.check()
        call = self.formula.call
        if not call.has_loss:
            # A read before the loss means that this model saves no memory. A read after the loss
            # is the user's own wish, and needs no warning.
            say_once(
                f"lm-low-memory runs the stock path for {call.model_name}: `{reader}` needs all "
                "the logits at once, or their gradient"
            )
        return _Read.apply(self)

    def _is_gradient_awaited(self) -> bool:
        """Whether a hook, or a later autograd function, has been attached to these logits."""
        with torch._C.DisableTorchFunctionSubclass():
            return self.grad_fn is not self.link or bool(self._backward_hooks)

    @classmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_function__(
        cls, function: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        """torch calls this in place of any function, method or property that meets an `Unread`.

        The first case that fits decides:

        1. Some of the logits are read already: the call gets values.
        2. The call asks only for the shape or the like: torch answers as for any tensor.
        3. A rule can compute the result from the formula.
        4. Otherwise the logits are read now, and the call gets their values.
        """
        kwargs = kwargs or {}
        name = _name_of(function)
        # The gradient of an earlier loss bypasses the logits, so a hook on them will not see it.
        if _asks_for_gradient(name, args) and args[0].formula.call.has_loss:
            say_once(
                f"lm-low-memory holds no gradient of the logits: `{name}` gets none of the loss's"
            )
        if any(logits.is_read for logits in unread_among(args, kwargs)):
            return _call_on_values(function, name, args, kwargs)
        if _needs_no_values(function, name):
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        if name in cls.rules:
            result = cls.rules[name](function, args, kwargs)
            if result is not None:
                return result
        return _call_on_values(function, name, args, kwargs)

    @classmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_dispatch__(
        cls, function: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        """Read the logits for a kernel that is about to run on them.

        torch calls this lower hook for an operation that `__torch_function__` has not replaced.
        """
        return _call_on_values(function, _name_of(function), args, kwargs or {})


def unread_among(args: Args, kwargs: Kwargs) -> list[Unread]:
    """The arguments of a call that are `Unread`."""
    return [argument for argument in (*args, *kwargs.values()) if isinstance(argument, Unread)]


def empty_sample(logits: Unread) -> Tensor:
    """A plain tensor `(0, words)`, to try a function on for its result's dtype and width."""
    return torch.empty(0, logits.shape[-1], dtype=logits.dtype, device=logits.device)


def _is_property(function: Any) -> bool:
    """torch passes the read of a property as the `__get__` of its descriptor."""
    return getattr(function, "__name__", "") == "__get__"


def _name_of(function: Any) -> str:
    """The name of a torch function, method or property, such as `view` or `shape`."""
    named = function.__self__ if _is_property(function) else function
    return getattr(named, "__name__", "")


def _needs_no_values(function: Any, name: str) -> bool:
    if _is_property(function):
        return name not in _PROPERTIES_WITH_VALUES
    return name in _METHODS_WITHOUT_VALUES


def _asks_for_gradient(name: str, args: Args) -> bool:
    """Whether the user calls `retain_grad` or `register_hook`, to see the logits' gradient.

    `name` is the method's name, and `args` starts with the logits. A hook that FSDP or DeepSpeed
    registers does not count.
    """
    if name == "register_hook":
        hook = args[1] if len(args) > 1 else None
        return not _only_waits_for_backward(hook)
    return name == "retain_grad"


def _only_waits_for_backward(hook: object) -> bool:
    """Whether this is a hook that FSDP or DeepSpeed puts on all outputs. It may be a `partial`."""
    function = getattr(hook, "func", hook)
    module = str(getattr(function, "__module__", ""))
    return module.startswith(("torch.distributed", "deepspeed"))


def _call_on_values(function: Any, name: str, args: Args, kwargs: Kwargs) -> Any:
    """Call a function as stock does, with all the logits among its arguments computed."""
    args, kwargs = tree_map_only(Unread, lambda logits: logits.read(name), (args, kwargs))
    return function(*args, **kwargs)


class _Link(torch.autograd.Function):  # type: ignore[misc]
    """Makes an `Unread`, and links it in autograd's graph to the tensors of its formula.

    Its backward pass runs only if the logits were read or tethered. So it keeps its tensors on
    `ctx` and does not use `save_for_backward`: activation offloading expects every saved tensor to
    be unpacked again.
    """

    @staticmethod
    def forward(
        ctx: Any,
        logits_formula: Formula,
        rows: Tensor,
        width: int,
        device: torch.device,
        *_: Tensor,
    ) -> Tensor:
        """Make the `Unread`. The formula's tensors are passed, as `_`, only for autograd to see."""
        ctx.set_materialize_grads(False)  # A missing gradient is None, not full-size zeros.
        ctx.formula = logits_formula
        ctx.rows = rows
        shape = (*rows.shape, width)
        # This makes a tensor with a shape and no memory.
        unread = Tensor._make_wrapper_subclass(
            Unread, shape, dtype=logits_formula.node.dtype, device=device
        )
        unread.formula = logits_formula
        unread.rows = rows
        return unread

    @staticmethod
    def backward(ctx: Any, incoming: Tensor | None) -> tuple[Tensor | None, ...]:
        """From the logits' gradient, `incoming`, compute that of each of the formula's tensors."""
        logits_formula: Formula = ctx.formula
        if incoming is None:  # As when only a `_Tether` leads here.
            tensor_gradients: list[Tensor | None] = [None] * len(logits_formula.tensors)
        else:
            logits_formula.check(is_thorough=False)
            rows = ctx.rows.flatten()
            by_token = incoming.reshape(-1, incoming.shape[-1])
            tensor_gradients = reductions.gradients(
                logits_formula.node, logits_formula.tensors, rows, _IDENTITY, by_token
            )
        # The four arguments before the tensors have no gradient.
        return None, None, None, None, *tensor_gradients


class _Read(torch.autograd.Function):  # type: ignore[misc]
    """Computes the values of an `Unread`, and hands their gradient back to it."""

    @staticmethod
    def forward(ctx: Any, unread: Unread) -> Tensor:
        logits_formula = unread.formula
        values = formula.evaluate_at_once(
            logits_formula.node, logits_formula.tensors, unread.rows.flatten()
        )
        # Autograd forbids a change in place to a view that an autograd function returns. After
        # `detach` it does not count as a view.
        return values.contiguous().view(unread.shape).detach()

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> Tensor:
        return incoming


class _Tether(torch.autograd.Function):  # type: ignore[misc]
    """A scalar 0 that autograd takes to depend on the logits.

    The backward pass therefore reaches the logits and calls their hooks, but brings no gradient.
    """

    @staticmethod
    def forward(ctx: Any, unread: Unread) -> Tensor:
        return unread.rows.new_zeros((), dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> None:
        return None
