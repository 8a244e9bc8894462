"""The cross entropy of a formula's logits, and the statistics that it collects on its way."""

import torch
from torch import Tensor

from rewriter_transforms.lm import formula, reductions, tiles
from rewriter_transforms.lm.formula import Formula, Statistic
from rewriter_transforms.lm.jobs import CrossEntropy, log_probs_of
from rewriter_transforms.lm.witness import EAGER_DEVICES


def cross_entropy(
    logits_formula: Formula, rows: Tensor, labels: Tensor, ignore_index: int, reduction: str
) -> Tensor:
    """What torch's `cross_entropy` gives for a formula's logits, but in fp32 or wider.

    `rows` has the numbers of the tokens to take, and `labels` the right word for each. Both are
    `(tokens,)`. `ignore_index` and `reduction` mean what they do in torch.
    """
    counted = labels != ignore_index
    is_summed = reduction != "none"  # A mean is a sum too, which is divided below.
    if is_summed and rows.device.type in EAGER_DEVICES:
        # On these devices a shape may depend on data. So drop the ignored tokens, whose logits are
        # then not computed for the loss.
        places = counted.nonzero()[:, 0]
        counted_rows = rows[places.to(rows.device)]
        losses = _losses(logits_formula, counted_rows, labels[places], counted=None, is_summed=True)
    else:
        # Ignored tokens get word 0, since `ignore_index` is no word. Their loss is masked out.
        valid_labels = labels.where(counted, 0)
        losses = _losses(logits_formula, rows, valid_labels, counted=counted, is_summed=is_summed)
    if reduction != "mean":
        return losses
    # With no token counted, torch's loss is NaN and its gradient 0. Dividing by 0 would make the
    # gradient NaN too, so the divisor is at least 1, and the NaN is put in afterwards.
    mean = losses / counted.sum().clamp(min=1)
    return mean.where(counted.any(), torch.nan)


def _losses(
    logits_formula: Formula, rows: Tensor, labels: Tensor, counted: Tensor | None, is_summed: bool
) -> Tensor:
    """The loss of each token in `rows`, or the sum of those losses if `is_summed`.

    `counted` is a mask of the tokens that have a loss, or None if all have. If the trainer wants
    statistics, they are collected in the same pass, and stored on the formula's node, where
    `operations.per_token` finds them.
    """
    # An empty tensor, which only gives the result its dtype and device.
    like = labels.new_empty(0, dtype=tiles.at_least_fp32(logits_formula.node.dtype))
    if not logits_formula.call.wants_statistics:
        job = CrossEntropy(labels, counted, is_summed, observe=None)
        return reductions.reduce(logits_formula, rows, job, like)
    collector = _StatisticsCollector(logits_formula, rows)
    job = CrossEntropy(labels, counted, is_summed, observe=collector.observe)
    losses = reductions.reduce(logits_formula, rows, job, like)
    # Autograd keeps the job for as long as the loss lives. Unlink the collector from it, or the
    # hidden states, which the collector refers to, would stay in memory as long.
    job.observe = None
    formula.before_exact_casts(logits_formula.node).statistics = collector.finish()
    return losses


class _StatisticsCollector:
    """Collects each token's entropy and likeliest word, while the loss has its logits at hand."""

    def __init__(self, logits_formula: Formula, loss_rows: Tensor) -> None:
        """`loss_rows` has the numbers of the tokens that the loss goes through."""
        self.logits_formula = logits_formula
        self.loss_rows = loss_rows
        # Each product has all the tokens of the head's call, also those that the loss leaves out.
        any_product = formula.products(logits_formula.node)[0]
        tokens = len(logits_formula.tensors[any_product.hidden])
        self.entropies = loss_rows.new_zeros(
            tokens, dtype=tiles.at_least_fp32(logits_formula.node.dtype)
        )
        self.likeliest_words = loss_rows.new_zeros(tokens)

    def observe(self, span: slice, logits: Tensor, log_probs: Tensor) -> None:
        """Store the statistics of one chunk of the loss. `span` is its place in `loss_rows`."""
        self._store(self.loss_rows[span], logits, log_probs)

    def finish(self) -> dict[Statistic, Tensor]:
        """Compute the statistics of the tokens that the loss left out, and give those of all."""
        # For each token: 0 if it is among `loss_rows`, and else 1.
        is_left_out = torch.ones_like(self.likeliest_words).index_fill_(0, self.loss_rows, 0)
        other_rows = is_left_out.nonzero()[:, 0]

        def visit(span: slice, logits: Tensor, into: Tensor | None) -> None:
            """A `tiles.Visit`. It makes no gradient, and so ignores `into`."""
            self._store(other_rows[span], logits, log_probs_of(logits))

        tiles.sweep(self.logits_formula.node, self.logits_formula.tensors, other_rows, visit)
        return {Statistic.ENTROPY: self.entropies, Statistic.LIKELIEST_WORD: self.likeliest_words}

    def _store(self, rows: Tensor, logits: Tensor, log_probs: Tensor) -> None:
        """Store the statistics of the tokens in `rows`, from tensors of `(len(rows), words)`."""
        entropies = -log_probs.exp().mul_(log_probs).sum(-1)
        self.entropies[rows] = entropies.to(self.entropies)
        self.likeliest_words[rows] = logits.argmax(-1).to(self.likeliest_words)
