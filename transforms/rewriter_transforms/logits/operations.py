"""The table of what can be done to logits without reading them.

A *rule* (`unread.Rule`) is called in place of `function(*args, **kwargs)`, where `function` is one
of torch's and some argument is `Unread`. It gives the call's result without computing all the
logits, or None if it cannot. The logits are then *read*, which means computed whole, as for any
function that is not in the table.
"""

from rewriter_transforms.logits import loss, per_token, pointwise, turning, views
from rewriter_transforms.logits.unread import Rule

RULES: dict[str, Rule] = {
    **dict.fromkeys(pointwise.FUNCTIONS, pointwise.apply),
    **dict.fromkeys(pointwise.SOFTMAXES, pointwise.softmax),
    "clone": pointwise.clone,
    **dict.fromkeys(views.RESHAPES, views.reshape),
    **dict.fromkeys(views.SELECTIONS, views.select_tokens),
    "__getitem__": views.index,
    **dict.fromkeys(turning.PERMUTATIONS, turning.permute),
    **dict.fromkeys(per_token.REDUCTIONS, per_token.reduce_words),
    "max": per_token.maximum,
    "gather": per_token.gather,
    "cross_entropy": loss.cross_entropy,
    "nll_loss": loss.cross_entropy,
}

# For logits whose words are not their last dimension.
RULES_IF_TURNED: dict[str, Rule] = {
    **dict.fromkeys(turning.IN_ANY_ORDER, turning.with_words_last),
    **dict.fromkeys(turning.PERMUTATIONS, turning.permute),
    "cross_entropy": loss.cross_entropy,
    "nll_loss": loss.cross_entropy,
}
