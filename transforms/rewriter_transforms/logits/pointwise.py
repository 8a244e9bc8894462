"""The rules for functions that give each token new logits: casts, arithmetic, a softmax.

A *rule* (`unread.Rule`) is called in place of `function(*args, **kwargs)`, where some argument is
`Unread`. These rules do not make the call. They give new `Unread` logits, whose formula has the
call as its last operation. If a rule gives None, all the logits are computed (*read*) instead.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits import formula
from rewriter_transforms.logits.autocast import current_autocast
from rewriter_transforms.logits.devices import can_look_at_values
from rewriter_transforms.logits.formula import Formula, Node, Operation, TensorKey
from rewriter_transforms.logits.unread import Args, Kwargs, Unread, empty_sample, unread_among
from rewriter_transforms.logits.witness import Witness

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
SOFTMAXES = ("softmax", "log_softmax")


def apply(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for `FUNCTIONS`, as in `logits / 2`: new logits whose formula ends in this call.

    The other operands may be numbers, vectors with an entry for each word, or logits of the same
    tokens. Gives None, so that the logits are read, for any other operand, for a call that writes
    into a tensor, and for a result that is not floating point.
    """
    if kwargs.get("inplace") or kwargs.get("out") is not None:
        return None
    all_logits = unread_among(args, kwargs)
    first = all_logits[0]
    base_formula = _common_formula(all_logits)
    if base_formula is None or not _other_tensors_fit_any_chunk(args, kwargs, first):
        return None
    return _with_operation(function, _Operands(base_formula, args, kwargs), first)


def softmax(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for `SOFTMAXES`. None unless it is taken over the words."""
    if not args or not isinstance(args[0], Unread):
        return None
    logits, *other_args = args
    options = dict(zip(("dim", "dtype"), other_args, strict=False)) | kwargs
    if options.get("dim") not in (-1, logits.ndim - 1) or options.get("out") is not None:
        return None
    # A chunk has two dimensions, so that of the words must be counted from the end.
    return apply(function, (logits,), options | {"dim": -1})


def _with_operation(function: Any, operands: "_Operands", first: Unread) -> Unread | None:
    """New logits whose formula ends in a call of `function`. `first` is its first `Unread` operand.

    The call is tried on logits of zero tokens, which shows what it would give:

    - `.float()` on fp32 logits gives its own argument back. So the result is `first` itself.
    - `.to(torch.int64)` gives integers, which are no logits. The result is None.
    - `.float()` on bf16 logits gives fp32. The result has that dtype, and is marked as exact.
    """
    operation = Operation(
        dtype=first.dtype,  # Until the trial shows the real one.
        function=function,
        args=operands.args,
        kwargs=operands.kwargs,
        autocast=current_autocast(first.device),
    )
    with torch.no_grad():
        sample = formula.evaluate(operation, operands.samples)
    if sample is operands.samples[first.formula.node]:
        return first
    if not sample.is_floating_point():
        return None
    operation.dtype = sample.dtype
    # In `other.to(logits)` the logits only lend their dtype, and are not what is cast.
    is_cast_of_first = function.__name__ in _CASTS and operands.args[0] is first.formula.node
    operation.is_exact = is_cast_of_first and _can_hold_exactly(sample, first)
    longer_formula = operands.formula_ending_in(operation)
    return Unread.of(longer_formula, first.rows, sample.shape[-1], sample.device)


def clone(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `clone`. The clone stays unread, unless it is made after the loss.

    Whoever clones the logits after the loss wants to keep them, and the optimizer may soon change
    the weights. So that clone is computed at once. The exception is a clone inside an autograd
    function: DistributedDataParallel clones all outputs there, and only passes them on.
    """
    cloned = apply(function, args, kwargs)
    if cloned is None:
        return None
    if _is_inside_autograd_function():
        cloned.cloned_from = args[0]
    elif cloned.formula.call.has_loss:
        return cloned.read("clone")
    return cloned


class _Operands:
    """A call's arguments as an `Operation` takes them, with all that its formula will need.

    For `torch.add(logits, bias, alpha=2)`, `args` has the logits' node and a new key for `bias`,
    and `kwargs` is `{"alpha": 2}`. `tensors` and `witnesses` gain an entry for `bias`.
    """

    def __init__(self, base_formula: Formula, args: Args, kwargs: Kwargs) -> None:
        self.base_formula = base_formula
        self.tensors = dict(base_formula.tensors)
        self.witnesses = set(base_formula.witnesses)
        self.samples: dict[Node | TensorKey, Tensor] = {}  # Inputs for a trial of the operation.
        self.args = tuple(self._register(argument) for argument in args)
        self.kwargs = {name: self._register(argument) for name, argument in kwargs.items()}

    def formula_ending_in(self, operation: Operation) -> Formula:
        witnesses = frozenset(self.witnesses)
        return replace(self.base_formula, node=operation, tensors=self.tensors, witnesses=witnesses)

    def _register(self, argument: object) -> object:
        """Register one argument of the call, and give what stands for it in the `Operation`.

        That is a node for logits, a key for another tensor, and the argument itself for a constant.
        """
        if isinstance(argument, Unread):
            self.samples[argument.formula.node] = empty_sample(argument)
            return argument.formula.node
        if torch.is_tensor(argument):
            return self._register_tensor(argument)
        return argument

    def _register_tensor(self, tensor: Tensor) -> TensorKey:
        """Add an ordinary tensor to the formula, and give its key.

        The caller has checked that it is the same for every token. So a shape such as
        `(1, 1, words)` can be flattened to `(words,)`, which broadcasts over any chunk
        `(tokens, words)`.
        """
        description = "the tensors that they are combined with"  # In the error, "they" are logits.
        self.witnesses.add(Witness(tensor, description, is_weight=False))
        vector = tensor.flatten() if tensor.ndim > 0 else tensor
        if not torch.is_grad_enabled():
            vector = vector.detach()
        key = TensorKey()
        self.tensors[key] = vector
        self.samples[key] = vector
        return key


def _common_formula(all_logits: list[Unread]) -> Formula | None:
    """One formula that has the tensors of all these logits, as `a + b` needs.

    None if any of them must be read, if they are not for the same tokens, or if `_merged` refuses.
    """
    formulas = []
    for logits in all_logits:
        own_formula = logits.formula_to_build_on()
        if own_formula is None:
            return None
        formulas.append(own_formula)
    first, *others = all_logits
    if not all(_have_same_tokens(first, other) for other in others):
        return None
    return _merged(formulas)


def _merged(formulas: list[Formula]) -> Formula | None:
    """The first formula, with the tensors, witnesses and tethers of all the formulas.

    None if one formula has a tensor detached and another has it attached, as in `x - x.detach()`.
    Both use the same key, which can stand for only one of the two tensors.
    """
    tensors: dict[TensorKey, Tensor] = {}
    witnesses: set[Witness] = set()
    for own_formula in formulas:
        for key, tensor in own_formula.tensors.items():
            if key in tensors and tensors[key].requires_grad != tensor.requires_grad:
                return None
            tensors[key] = tensor
        witnesses |= own_formula.witnesses
    tethers = tuple(tether for own_formula in formulas for tether in own_formula.tethers)
    return replace(formulas[0], tensors=tensors, witnesses=frozenset(witnesses), tethers=tethers)


def _have_same_tokens(one: Unread, other: Unread) -> bool:
    """Whether two logits come from one call of a head, and have the same token at each place."""
    if one.shape != other.shape or one.formula.call is not other.formula.call:
        return False
    if one.rows is other.rows:
        return True
    return can_look_at_values(one.device) and torch.equal(one.rows, other.rows)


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
    """Whether a cast lost nothing, stayed on the logits' device, and asks for no more than fp32."""
    widens_to_fp64 = result.dtype == torch.float64 and logits.dtype != torch.float64
    if result.device != logits.device or widens_to_fp64:
        return False
    return bool(torch.promote_types(logits.dtype, result.dtype) == result.dtype)


def _is_inside_autograd_function() -> bool:
    """Whether the caller runs in the `forward` of a `torch.autograd.Function`.

    torch has no call to ask that. But it turns forward-mode gradients off in just two places: in
    such a `forward`, and in inference mode.
    """
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
