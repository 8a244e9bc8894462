"""The cross entropy of a formula's logits, and the statistics that it collects on its way."""

import torch
from torch import Tensor

from rewriter_transforms.lm import formula, reductions, tiles
from rewriter_transforms.lm.formula import Formula, Statistic
from rewriter_transforms.lm.jobs import CrossEntropy, log_probs_of
from rewriter_transforms.lm.witness import EAGER_DEVICES


def cross_entropy(
    logits: Formula, rows: Tensor, labels: Tensor, ignore_index: int, reduction: str
) -> Tensor:
    """What torch's `cross_entropy` gives for the tokens in `rows`, but in fp32 or wider.

    `rows` and `labels` are both `(tokens,)`.
    """
    counted = labels != ignore_index
    is_summed = reduction != "none"  # A mean is a sum too, which is divided below.
    if is_summed and rows.device.type in EAGER_DEVICES:
        # Where a shape may depend on data, ignored tokens get no logits at all.
        places = counted.nonzero()[:, 0]
        counted_rows = rows[places.to(rows.device)]
        losses = _losses(logits, counted_rows, labels[places], counted=None, is_summed=True)
    else:
        # Ignored tokens get word 0, since `ignore_index` is no word. Their loss is masked out.
        valid_labels = labels.where(counted, 0)
        losses = _losses(logits, rows, valid_labels, counted=counted, is_summed=is_summed)
    if reduction != "mean":
        return losses
    # With no token counted, torch's loss is NaN and its gradient 0.
    mean = losses / counted.sum().clamp(min=1)
    return mean.where(counted.any(), torch.nan)


def _losses(
    logits: Formula, rows: Tensor, labels: Tensor, counted: Tensor | None, is_summed: bool
) -> Tensor:
    """Each token's loss, or their sum. If statistics are wanted, the formula's node gets them."""
    like = labels.new_empty(0, dtype=tiles.at_least_fp32(logits.node.dtype))
    if not logits.call.wants_statistics:
        job = CrossEntropy(labels, counted, is_summed, observe=None)
        return reductions.reduce(logits, rows, job, like)
    collector = _StatisticsCollector(logits, rows)
    job = CrossEntropy(labels, counted, is_summed, observe=collector.observe)
    losses = reductions.reduce(logits, rows, job, like)
    # Autograd keeps the job for as long as the loss lives, and the collector has the hidden states.
    job.observe = None
    formula.before_exact_casts(logits.node).statistics = collector.finish()
    return losses


class _StatisticsCollector:
    """Collects each token's entropy and likeliest word, while the loss has its logits at hand."""

    def __init__(self, logits: Formula, loss_rows: Tensor) -> None:
        self.logits = logits
        self.loss_rows = loss_rows
        # Each product has all the tokens of the head's call, also those that the loss leaves out.
        any_product = formula.products(logits.node)[0]
        tokens = len(logits.tensors[any_product.hidden])
        self.entropies = loss_rows.new_zeros(tokens, dtype=tiles.at_least_fp32(logits.node.dtype))
        self.likeliest_words = loss_rows.new_zeros(tokens)

    def observe(self, span: slice, logits: Tensor, log_probs: Tensor) -> None:
        """Store the statistics of one chunk of the loss's pass."""
        self._store(self.loss_rows[span], logits, log_probs)

    def finish(self) -> dict[Statistic, Tensor]:
        """The statistics of all tokens. Those that the loss left out get a pass of their own."""
        is_left_out = torch.ones_like(self.likeliest_words).index_fill_(0, self.loss_rows, 0)
        other_rows = is_left_out.nonzero()[:, 0]

        def visit(span: slice, logits: Tensor, into: Tensor | None) -> None:
            self._store(other_rows[span], logits, log_probs_of(logits))

        tiles.sweep(self.logits.node, self.logits.tensors, other_rows, visit)
        return {Statistic.ENTROPY: self.entropies, Statistic.LIKELIEST_WORD: self.likeliest_words}

    def _store(self, rows: Tensor, logits: Tensor, log_probs: Tensor) -> None:
        """Store the statistics of the tokens in `rows`, from tensors of `(len(rows), words)`."""
        entropies = -log_probs.exp().mul_(log_probs).sum(-1)
        self.entropies[rows] = entropies.to(self.entropies)
        self.likeliest_words[rows] = logits.argmax(-1).to(self.likeliest_words)
