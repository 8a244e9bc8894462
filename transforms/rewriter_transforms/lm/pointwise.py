"""The rules for functions that work on each logit by itself: casts, arithmetic and activations.

Such a call is not made. It becomes the last operation of a longer formula.
"""

from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import formula
from rewriter_transforms.lm.autocast import current_autocast
from rewriter_transforms.lm.formula import Formula, Node, Operation, TensorKey
from rewriter_transforms.lm.unread import Args, Kwargs, Unread, empty_sample, unread_among
from rewriter_transforms.lm.witness import Witness

_CASTS = {"to", "float", "double", "half", "bfloat16", "clone"}
FUNCTIONS = {
    *_CASTS,
    *("add", "sub", "mul", "truediv", "div", "pow", "neg"),
    *("__add__", "__sub__", "__mul__", "__truediv__", "__div__", "__pow__", "__neg__"),
    *("__radd__", "__rsub__", "__rmul__", "__rtruediv__", "__rdiv__", "__rpow__"),
    *("true_divide", "multiply", "divide", "abs", "exp", "square"),
    *("tanh", "sigmoid", "softsign", "softplus", "silu", "gelu", "relu"),
    *("clamp", "clip", "clamp_min", "clamp_max", "masked_fill", "where", "nan_to_num"),
}


def apply(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for one of `FUNCTIONS`: logits whose formula ends in this call.

    Its other operands may be numbers, vectors with an entry for each word, or logits of the same
    tokens. Gives None, so that the logits are read, for any other operand, for a call that writes
    into a tensor, and for a result that is not floating point.
    """
    if kwargs.get("inplace") or kwargs.get("out") is not None:
        return None
    all_logits = unread_among(args, kwargs)
    first = all_logits[0]
    base = _common_formula(all_logits)
    if base is None or not _other_tensors_fit_any_chunk(args, kwargs, first):
        return None

    operands = _Operands(base)
    operation = Operation(
        dtype=first.dtype,  # Until the sample below shows the real one.
        function=function,
        args=tuple(operands.add(argument) for argument in args),
        kwargs={name: operands.add(argument) for name, argument in kwargs.items()},
        autocast=current_autocast(first.device),
    )
    # A trial on logits of no token shows the result's dtype, width and device.
    with torch.no_grad():
        sample = formula.evaluate(operation, operands.samples)
    # The function may give its own argument back, as `.float()` does on fp32 logits.
    if sample is operands.samples[first.formula.node]:
        return first
    if not sample.is_floating_point():
        return None
    operation.dtype = sample.dtype
    is_cast_of_first = function.__name__ in _CASTS and args[0] is first
    operation.is_exact = is_cast_of_first and _can_hold_exactly(sample, first)

    longer = Formula(operation, operands.tensors, frozenset(operands.witnesses), base.call)
    return Unread.of(longer, first.rows, sample.shape[-1], sample.device)


def clone(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `clone`. A clone after the loss is made to be kept, and so gets its values now.

    Later the optimizer may have changed the weights. But the clone that DistributedDataParallel
    makes of all outputs, inside an autograd function, is only handed on, and stays unread.
    """
    cloned = apply(function, args, kwargs)
    if cloned is None:
        return None
    if cloned.formula.call.has_loss and not _is_inside_autograd_function():
        return cloned.read("clone")
    return cloned


class _Operands:
    """Turns a call's arguments into those of an `Operation`, and gathers what that will need."""

    def __init__(self, base: Formula) -> None:
        self.tensors = dict(base.tensors)
        self.witnesses = set(base.witnesses)
        self.samples: dict[Node | TensorKey, Tensor] = {}  # On which the operation can be tried.

    def add(self, argument: Any) -> object:
        """The node that stands for logits, the key for another tensor, or a constant as it is."""
        if isinstance(argument, Unread):
            self.samples[argument.formula.node] = empty_sample(argument)
            return argument.formula.node
        if torch.is_tensor(argument):
            return self._add_tensor(argument)
        return argument

    def _add_tensor(self, tensor: Tensor) -> TensorKey:
        """Put a plain tensor into the formula, as `()` or as a vector that fits any chunk."""
        description = "the tensors that they are combined with"
        self.witnesses.add(Witness(tensor, description, is_weight=False))
        vector = tensor.flatten() if tensor.ndim > 0 else tensor
        if not torch.is_grad_enabled():
            vector = vector.detach()
        key = TensorKey()
        self.tensors[key] = vector
        self.samples[key] = vector
        return key


def _common_formula(all_logits: list[Unread]) -> Formula | None:
    """One formula that has the tensors of all these logits. None if they cannot be combined."""
    formulas = []
    for logits in all_logits:
        own = logits.formula_to_build_on()
        if own is None:
            return None
        formulas.append(own)
    first, *others = all_logits
    if not all(_have_same_tokens(first, other) for other in others):
        return None
    return _merged(formulas)


def _merged(formulas: list[Formula]) -> Formula | None:
    """The first formula, with the tensors and witnesses of all.

    None if one has detached a tensor and another has not, as in `x - x.detach()`: a key can stand
    for only one of the two.
    """
    tensors: dict[TensorKey, Tensor] = {}
    witnesses: set[Witness] = set()
    for own in formulas:
        for key, tensor in own.tensors.items():
            if key in tensors and tensors[key].requires_grad != tensor.requires_grad:
                return None
            tensors[key] = tensor
        witnesses |= own.witnesses
    first = formulas[0]
    return Formula(first.node, tensors, frozenset(witnesses), first.call)


def _have_same_tokens(one: Unread, other: Unread) -> bool:
    if one.shape != other.shape or one.formula.call is not other.formula.call:
        return False
    return one.rows is other.rows or torch.equal(one.rows, other.rows)


def _other_tensors_fit_any_chunk(args: Args, kwargs: Kwargs, logits: Unread) -> bool:
    """Whether each tensor argument that is not `Unread` can be applied to any chunk of tokens.

    It must be the same for every token, as shapes `()`, `(words,)` and `(1, 1, words)` are. And
    broadcasting with it must not give the logits more dimensions.
    """
    for argument in (*args, *kwargs.values()):
        if not torch.is_tensor(argument) or isinstance(argument, Unread):
            continue
        varies_by_token = argument.shape[:-1].numel() != 1
        adds_dimensions = argument.ndim > logits.ndim
        if varies_by_token or adds_dimensions:
            return False
    return True


def _can_hold_exactly(result: Tensor, logits: Unread) -> bool:
    """Whether a cast's result is on the same device as the logits, and at least as precise."""
    if result.device != logits.device:
        return False
    return bool(torch.promote_types(logits.dtype, result.dtype) == result.dtype)


def _is_inside_autograd_function() -> bool:
    """Whether the caller runs in the `forward` of a `torch.autograd.Function`.

    torch has no call to ask that. But it turns forward-mode gradients off there, and otherwise only
    in inference mode.
    """
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
