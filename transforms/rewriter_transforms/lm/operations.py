"""What can be done to logits without reading them. A rule gives None for any other call."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional

from rewriter_transforms.lm import formula, reducing
from rewriter_transforms.lm.formula import Formula, Slot, Step
from rewriter_transforms.lm.unread import Rule, Unread, among
from rewriter_transforms.lm.witness import Witness

_Kwargs = dict[str, Any]

_CASTS = {"to", "float", "double", "half", "bfloat16", "clone"}
_ARITHMETIC = ["add", "sub", "mul", "truediv", "div", "pow"]
_POINTWISE = {
    *_CASTS,
    *(form.format(name) for name in _ARITHMETIC for form in ("{}", "__{}__", "__r{}__")),
    *("neg", "__neg__", "true_divide", "multiply", "divide", "abs", "exp", "square"),
    *("tanh", "sigmoid", "softsign", "softplus", "silu", "gelu", "relu"),
    *("clamp", "clip", "clamp_min", "clamp_max", "masked_fill", "where", "nan_to_num"),
}


def _pointwise(function: Any, args: tuple[Any, ...], kwargs: _Kwargs) -> Any:
    """With numbers, with a vector that has one for each word, or with logits of the same tokens."""
    first, *others = operands = among(args, kwargs)
    formulas = [each.to_build_on() for each in operands]
    if kwargs.get("inplace") or kwargs.get("out") is not None or None in formulas:
        return None
    if not all(_is_aligned(first, each) for each in others) or not (merged := _merged(formulas)):
        return None
    tensors, witnesses = dict(merged.tensors), set(merged.witnesses)
    samples: dict[Any, Any] = {each.formula.node: _sample(each) for each in operands}

    def noted(operand: Any) -> Any:
        if isinstance(operand, Unread):
            return operand.formula.node
        if not torch.is_tensor(operand):
            return operand
        witnesses.add(Witness(operand, "the tensors that they are combined with", is_weight=False))
        slot, vector = Slot(), operand.flatten() if operand.ndim else operand
        tensors[slot] = samples[slot] = vector if torch.is_grad_enabled() else vector.detach()
        return slot

    plain = (
        x for x in (*args, *kwargs.values()) if torch.is_tensor(x) and not isinstance(x, Unread)
    )
    if any(each.shape[:-1].numel() != 1 or each.ndim > first.ndim for each in plain):
        return None
    given = tuple(map(noted, args)), {name: noted(each) for name, each in kwargs.items()}
    step = Step(None, function, *given, formula.autocast_now(first.device), is_exact=False)
    with torch.no_grad():
        sample = formula.evaluate(step, samples)
    if sample is samples[first.formula.node]:
        return first
    if not sample.is_floating_point():
        return None
    step.dtype = sample.dtype
    is_cast = function.__name__ in _CASTS and args[0] is first and sample.device == first.device
    step.is_exact = is_cast and torch.promote_types(first.dtype, sample.dtype) == sample.dtype
    made = Formula(step, tensors, frozenset(witnesses), merged.forward)
    return Unread.of(made, first.rows, sample.shape[-1], sample.device)


def _cloned(function: Any, args: tuple[Any, ...], kwargs: _Kwargs) -> Any:
    """After the loss, a clone is made to be kept. But DDP's, in an autograd function, is not."""
    made = _pointwise(function, args, kwargs)
    is_in_function = not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())
    is_kept = made is not None and made.formula.forward.has_loss and not is_in_function
    return made.read("clone") if is_kept else made


def _is_aligned(one: Unread, other: Unread) -> bool:
    is_alike = one.shape == other.shape and one.formula.forward is other.formula.forward
    return is_alike and (one.rows is other.rows or torch.equal(one.rows, other.rows))


def _merged(formulas: list[Any]) -> Formula | None:
    """None if a tensor is detached in one of them and not in another."""
    tensors = {slot: tensor for each in formulas for slot, tensor in each.tensors.items()}
    pairs = (pair for each in formulas for pair in each.tensors.items())
    if any(tensors[slot].requires_grad != tensor.requires_grad for slot, tensor in pairs):
        return None
    witnesses = frozenset().union(*(each.witnesses for each in formulas))
    return replace(formulas[0], tensors=tensors, witnesses=witnesses)  # type: ignore[no-any-return]


def _sample(logits: Unread) -> Any:
    """Those of no token, which show the type and the width of a result."""
    return torch.empty(0, logits.shape[-1], dtype=logits.dtype, device=logits.device)


def _view(logits: Unread, rows: Any, again: Callable[[Any], Any] | None, words: slice) -> Any:
    """`again` makes the same view of plain logits."""
    if (made := logits.to_build_on()) is None:
        return None
    width = len(range(logits.shape[-1])[words])
    if width != logits.shape[-1]:
        cut, autocast = (lambda all: all[:, words]), formula.autocast_now(logits.device)
        made = replace(made, node=Step(logits.dtype, cut, (made.node,), {}, autocast, False))
    view = Unread.of(made, rows, width, logits.device)
    view.viewed = again and (logits, again)
    return view


def _reshaped(function: Any, args: tuple[Any, ...], kwargs: _Kwargs) -> Any:
    logits, *rest = args or [None]
    if not isinstance(logits, Unread):
        return None
    with torch.set_grad_enabled(torch.is_grad_enabled() and function.__name__ != "detach"):
        form = function(
            torch.empty(logits.shape, dtype=logits.dtype, device="meta"), *rest, **kwargs
        )
        if form.dtype != logits.dtype or form.shape[-1:] != logits.shape[-1:]:
            return None
        rows = logits.rows.reshape(form.shape[:-1])
        return _view(logits, rows, lambda plain: function(plain, *rest, **kwargs), slice(None))


def _indexed(function: Any, args: tuple[Any, ...], kwargs: _Kwargs) -> Any:
    logits, given = args
    index = list(given) if isinstance(given, tuple) else [given]
    is_known = (type(i) in (int, slice, torch.Tensor) or i is ... for i in index)
    if not isinstance(logits, Unread) or not all(is_known):
        return None
    tensors = [each for each in index if torch.is_tensor(each)]
    masks = [each for each in tensors if each.dtype == torch.bool]
    spare = logits.ndim - sum(i is not ... for i in index) - sum(each.ndim - 1 for each in masks)
    at = next((at for at, each in enumerate(index) if each is ...), len(index))
    index[at : at + 1] = [slice(None)] * spare
    if spare < 0 or type(index[-1]) is not slice:
        return None
    again = None if tensors else lambda plain: plain[given]
    return _view(logits, logits.rows[tuple(index[:-1])], again, index[-1])


def _cross_entropy(function: Any, args: tuple[Any, ...], kwargs: _Kwargs) -> Any:
    if function is not functional.cross_entropy or len(args) != 2:
        return None
    logits, labels = args
    is_plain = all(kwargs.get(name) is None for name in ("weight", "size_average", "reduce"))
    if not is_plain or kwargs.get("label_smoothing") or not isinstance(logits, Unread):
        return None
    is_indices = labels.dtype == torch.long and labels.shape == logits.shape[:1]
    if logits.ndim != 2 or not is_indices or (made := logits.to_build_on()) is None:
        return None
    dtype = function(_sample(logits), labels[:0], **kwargs).dtype
    made.check(is_thorough=made.forward.has_loss)
    made.forward.has_loss = True
    options = kwargs.get("ignore_index", -100), kwargs.get("reduction", "mean")
    return reducing.cross_entropy(made, logits.rows, labels, *options).to(dtype)


def per_token(logits: Unread, function: Callable[[Any], Any], statistic: int | None = None) -> Any:
    """`statistic` says where in the loss's statistics the same can be found."""
    like = function(_sample(logits))
    known = formula.origin(logits.formula.node).statistics
    if known and statistic is not None:
        return known[statistic][logits.rows].to(like)
    if (made := logits.to_build_on()) is None:
        return None
    made.check()
    autocast = formula.autocast_now(logits.device)

    def of_chunk(chunk: Any, span: slice) -> Any:
        with autocast():
            return function(chunk)

    made = made if like.is_floating_point() else made.detached()
    values = reducing.per_token(made, logits.rows.flatten(), reducing.PerToken(of_chunk), like)
    return values.view(logits.rows.shape)


def _over_words(function: Any, args: tuple[Any, ...], kwargs: _Kwargs) -> Any:
    logits, *rest = args or [None]
    options = dict(zip(("dim", "keepdim"), rest, strict=False)) | kwargs
    keeps, dim = options.pop("keepdim", False), options.pop("dim", None)
    if not isinstance(logits, Unread) or options or dim not in (-1, logits.ndim - 1):
        return None
    statistic = 1 if function.__name__ == "argmax" else None
    values = per_token(logits, lambda chunk: function(chunk, -1), statistic)
    return values[..., None] if keeps and values is not None else values


RULES: dict[str, Rule] = {
    **dict.fromkeys(_POINTWISE, _pointwise),
    **dict.fromkeys(["view", "reshape", "flatten", "contiguous", "detach"], _reshaped),
    **dict.fromkeys(["argmax", "logsumexp"], _over_words),
    "clone": _cloned,
    "__getitem__": _indexed,
    "cross_entropy": _cross_entropy,
}
