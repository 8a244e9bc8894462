"""Numbers for each token that need no labels, such as the entropy that a trainer logs.

Each would cost a product with the vocabulary of its own. So a pass that is made anyway, such as the
loss's, collects those that are expected, and leaves them on the formula's node.

A statistic turns logits `(tokens, words)` into `(tokens,)`, and computes in fp32 or wider.
"""

import torch
from torch import Tensor

from rewriter_transforms.logits import formula, tiles
from rewriter_transforms.logits.devices import can_look_at_values
from rewriter_transforms.logits.formula import Column, Formula
from rewriter_transforms.logits.head_call import Statistic
from rewriter_transforms.logits.jobs import log_probs_of
from rewriter_transforms.logits.tiles import Visitor, at_least_fp32


def entropy(logits: Tensor) -> Tensor:
    log_probs = log_probs_of(logits)
    return -log_probs.exp().mul_(log_probs).sum(-1)


def likeliest_word(logits: Tensor) -> Tensor:
    return logits.argmax(-1)


def largest(logits: Tensor) -> Tensor:
    return logits.amax(-1)


def normaliser(logits: Tensor) -> Tensor:
    """A logit minus this is a log-probability."""
    return logits.to(at_least_fp32(logits.dtype)).logsumexp(-1)


def total(logits: Tensor) -> Tensor:
    return logits.sum(-1, dtype=at_least_fp32(logits.dtype))


def total_without_nan(logits: Tensor) -> Tensor:
    return logits.nansum(-1, dtype=at_least_fp32(logits.dtype))


class Collector:
    """Works out some statistics for the tokens in `rows`, from the chunks of one pass."""

    def __init__(self, logits_formula: Formula, rows: Tensor, wanted: frozenset[Statistic]) -> None:
        self.formula = logits_formula
        self.rows = rows
        self.chunks: dict[Statistic, list[Tensor]] = {statistic: [] for statistic in wanted}

    def visit(self, span: slice, logits: Tensor) -> None:
        """A `tiles.Visit`. The chunks come in their order."""
        for statistic, chunks in self.chunks.items():
            chunks.append(statistic(logits))

    def finish(self) -> None:
        """Add what was collected to the columns on the formula's node."""
        columns = formula.before_exact_casts(self.formula.node).statistics
        for statistic, chunks in self.chunks.items():
            if not chunks:  # There were no tokens.
                continue
            values = torch.cat(chunks).to(self.rows.device)
            column = columns.get(statistic) or Column.empty(self.formula.tokens, like=values)
            columns[statistic] = column.with_values(self.rows, values)


def expected(logits_formula: Formula, rows: Tensor) -> Collector:
    """The collector for a pass that is made for another purpose."""
    return Collector(logits_formula, rows, _worth_collecting(logits_formula, rows))


def _worth_collecting(logits_formula: Formula, rows: Tensor) -> frozenset[Statistic]:
    if not can_look_at_values(rows.device):  # Then `look_up` cannot ask which tokens it has seen.
        return frozenset()
    return logits_formula.call.statistics


def look_up(logits_formula: Formula, rows: Tensor, statistic: Statistic) -> Tensor:
    """A statistic of the tokens in `rows`. It is computed only for those that no pass has seen."""
    call = logits_formula.call
    call.habits.seen.statistics.add(statistic)
    node = formula.before_exact_casts(logits_formula.node)
    missing = rows
    if statistic in node.statistics and can_look_at_values(rows.device):
        missing = rows[~node.statistics[statistic].is_known[rows]]
    if len(missing) > 0:
        logits_formula.check()
        wanted = _worth_collecting(logits_formula, rows) | {statistic}
        collector = Collector(logits_formula, missing, wanted)
        tiles.sweep([Visitor(node, collector.visit)], logits_formula.tensors, missing)
        collector.finish()
    if len(rows) == 0:
        return rows.new_empty(0)
    return node.statistics[statistic].values[rows]
