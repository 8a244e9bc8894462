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

from rewriter_transforms.logits import formula, sharding
from rewriter_transforms.logits.formula import Formula
from rewriter_transforms.logits.gradients import Use, gradients
from rewriter_transforms.logits.jobs import Job
from rewriter_transforms.notices import say_once

# Most of a tensor's properties need none of its values, and most of its methods do.
_PROPERTIES_WITH_VALUES = frozenset(
    {"data", "T", "mT", "H", "mH", "real", "imag", "__cuda_array_interface__"}
)
_METHODS_WITHOUT_VALUES = frozenset(
    {"size", "dim", "ndimension", "numel", "nelement", "element_size", "get_device", "__len__"}
    | {"is_floating_point", "is_complex", "is_inference", "register_hook", "__hash__"}
)
# The job whose values are the logits themselves. With it, `gradients` turns a gradient of the
# logits into those of the formula's tensors.
_IDENTITY = Job(lambda logits: logits)

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
# Is called as `rule(function, args, kwargs)`. It gives the function's result without reading the
# logits among its arguments, or None if it cannot.
Rule = Callable[[Any, Args, Kwargs], Any]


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

    # By the function's name. `heads.py` sets them.
    rules: ClassVar[dict[str, Rule]] = {}
    rules_if_turned: ClassVar[dict[str, Rule]] = {}

    # `_Link.forward` sets these three.
    formula: Formula
    rows: Tensor  # Which of the formula's tokens stands at each place. Its shape lacks the words.
    word_axis: int  # The dimension of the words. Unless it is -1, the logits are *turned*.
    # The `grad_fn` that it was made with. An autograd function that returns these logits gives them
    # another `grad_fn`, and then needs their gradient.
    link: Any = None
    view_of: ViewOf | None = None  # `views.py` and `turning.py` set it.
    cloned_from: "Unread | None" = None  # Set if an autograd function has made them by `clone`.
    plain: Tensor | None = None  # Its values, once it is read.

    @classmethod
    def of(
        cls,
        logits_formula: Formula,
        rows: Tensor,
        width: int,
        device: torch.device,
        word_axis: int = -1,
    ) -> "Unread":
        """Make logits for the tokens in `rows`, with `width` words each."""
        inputs = *logits_formula.tensors.values(), *logits_formula.tethers
        unread: Unread = _Link.apply(logits_formula, rows, width, device, word_axis, *inputs)
        unread.link = unread.grad_fn
        return unread

    @property
    def words(self) -> int:
        return int(self.shape[self.word_axis])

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
        - `register_hook` was called on them.

        DDP's function and FSDP's hooks only need to be called. For those the formula gets a
        *tether*, from which autograd goes on to these logits, though it brings them no gradient.
        """
        will_get_gradient = torch.is_grad_enabled() and self.requires_grad
        if not will_get_gradient:
            return self.formula.detached()
        hooks = list((self._backward_hooks or {}).values())
        if self.grad_fn is None or not all(sharding.is_fsdp_hook(hook) for hook in hooks):
            return None
        if self.grad_fn is self.link:
            return self._tethered(self.formula) if hooks else self.formula
        if self.cloned_from is None or not sharding.is_ddp_sink(self.grad_fn):
            return None
        # Within DDP's function, grad mode was off, and so these logits' own formula is detached.
        attached = self.cloned_from.formula_to_build_on()
        return None if attached is None else self._tethered(attached)

    def _tethered(self, logits_formula: Formula) -> Formula:
        return replace(logits_formula, tethers=(*logits_formula.tethers, _Tether.apply(self)))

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
        call.first_reader = call.first_reader or reader
        # A read before the loss means that this model saves no memory. A read after the loss is
        # the user's own wish, and needs a warning only if a gradient comes back through it.
        if not call.has_loss:
            call.warn_of_read()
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
            transform = args[0].formula.call.transform
            say_once(
                f"{transform} holds no gradient of the logits: `{name}` gets none of the loss's"
            )
        all_logits = unread_among(args, kwargs)
        if any(logits.is_read for logits in all_logits):
            return _call_on_values(function, name, args, kwargs)
        if _needs_no_values(function, name):
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        is_any_turned = any(logits.word_axis != -1 for logits in all_logits)
        rules = cls.rules_if_turned if is_any_turned else cls.rules
        if name in rules:
            result = rules[name](function, args, kwargs)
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
    return torch.empty(0, logits.words, dtype=logits.dtype, device=logits.device)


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
        return not sharding.is_fsdp_hook(hook) and not sharding.is_deepspeed_hook(hook)
    return name == "retain_grad"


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
        word_axis: int,
        *_: Tensor,
    ) -> Tensor:
        """Make the `Unread`. Tensors and tethers are passed, as `_`, only for autograd to see."""
        ctx.set_materialize_grads(False)  # A missing gradient is None, not full-size zeros.
        ctx.formula = logits_formula
        ctx.rows = rows
        ctx.word_axis = word_axis
        shape = list(rows.shape)
        shape.insert(word_axis % (rows.ndim + 1), width)
        # This makes a tensor with a shape and no memory.
        unread = Tensor._make_wrapper_subclass(
            Unread, shape, dtype=logits_formula.node.dtype, device=device
        )
        unread.formula = logits_formula
        unread.rows = rows
        unread.word_axis = word_axis
        return unread

    @staticmethod
    def backward(ctx: Any, incoming: Tensor | None) -> tuple[Tensor | None, ...]:
        """From the logits' gradient, `incoming`, compute that of each of the formula's tensors."""
        logits_formula: Formula | None = ctx.formula
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.formula = None  # As autograd frees what is saved. A kept loss must not hold it.
        if incoming is None:  # As when only a `_Tether` leads here.
            return (None,) * len(ctx.needs_input_grad)
        if logits_formula is None:
            raise RuntimeError("Trying to backward through the logits a second time")
        logits_formula.check(is_thorough=False)
        # Deferring has saved nothing, and has cost products. So the head's next calls run stock.
        logits_formula.call.habits.seen.needs_whole_gradient = True
        logits_formula.call.warn_of_read()

        words_last = incoming.movedim(ctx.word_axis, -1)
        by_token = words_last.reshape(-1, words_last.shape[-1])
        use = Use(logits_formula.node, ctx.rows.flatten(), _IDENTITY, by_token)
        tensors = logits_formula.tensors
        by_key = gradients([use], tensors, wanted=list(logits_formula.tracked))
        before_tensors = (None,) * 5
        for_tethers = (None,) * len(logits_formula.tethers)
        return *before_tensors, *(by_key.get(key) for key in tensors), *for_tethers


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
        words_last = values.contiguous().view(*unread.rows.shape, unread.words)
        return words_last.movedim(-1, unread.word_axis).contiguous().detach()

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
    def backward(ctx: Any, incoming: Tensor | None) -> None:
        return None
