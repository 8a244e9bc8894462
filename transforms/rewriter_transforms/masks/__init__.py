"""Boolean-mask indexing must keep static shapes on XLA and under `torch.compile`.

The shape of `x[mask]` depends on the data. XLA compiles anew and copies to the host at every step,
and `torch.compile` breaks its graph. trl's DPO, KTO, CPO and ORPO losses do this in every release.

Source does not show types, so only the indexed object is wrapped: `static_shape(x)[mask] = 0`.
Python still evaluates the statement, in its own order, and `static_shape` gives `x` itself back
unless it is a tensor on XLA or under `torch.compile`.
"""

from rewriter import Transform, replace
from rewriter_transforms.masks import templates
from rewriter_transforms.masks.templates import if_pair, if_reduction, if_selection, if_store

_TRAINERS = [
    "trl.trainer.dpo_trainer:DPOTrainer",
    "trl.trainer.kto_trainer:KTOTrainer",
    "trl.trainer.cpo_trainer:CPOTrainer",
    "trl.trainer.orpo_trainer:ORPOTrainer",
    "trl.experimental.kto.kto_trainer:KTOTrainer",
    "trl.experimental.cpo.cpo_trainer:CPOTrainer",
    "trl.experimental.orpo.orpo_trainer:ORPOTrainer",
]
_METHODS = ["*_loss*", "*_logps*", "*_log_probs", "*forward"]
_OPERATORS = ["+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>="]
_HELPERS = (
    "from rewriter_transforms.mask_indexing import "
    "static_operand, static_pair, static_reduce, static_select, static_shape"
)

# Each table gives a pattern its template function. The edits are made in the order of `_IDIOMS`,
# and a later one passes over what an earlier one has rewritten.
_PAIRED_STORES = {
    "$X[$M] = $Y[$M]": if_pair("static_pair($X)[$M] = static_shape($Y)[$M]"),
}
_PAIRED_UPDATES = {
    f"$X[$M] {op} $Y[$M]": if_pair(f"static_pair($X)[$M] {op} static_operand(static_shape($Y)[$M])")
    for op in _OPERATORS
}
_STORES = {
    "$X[$M] = $V": if_store("static_shape($X)[$M] = $V"),
}
_UPDATES = {
    f"$X[$M] {op} $V": if_store(f"static_pair($X)[$M] {op} static_operand($V)") for op in _OPERATORS
}
_REDUCTIONS = {
    "$X[$M].$F()": if_reduction("static_shape($X)[$M].$F()"),
    "torch.$F($X[$M])": if_reduction("static_reduce(torch.$F, static_shape($X)[$M])"),
    "torch.masked_select($X, $M).$F()": if_selection(
        "static_select(torch.masked_select, $X, $M).$F()"
    ),
    "torch.$F(torch.masked_select($X, $M))": if_selection(
        "static_reduce(torch.$F, static_select(torch.masked_select, $X, $M))"
    ),
    "$X.masked_select($M).$F()": if_selection("static_shape($X).masked_select($M).$F()"),
    "torch.$F($X.masked_select($M))": if_selection(
        "static_reduce(torch.$F, static_shape($X).masked_select($M))"
    ),
}
_LEFT_ALONE: dict[str, templates.Template] = {
    "$X.masked_select($$$_)": templates.note_other_selections,
    "$X[$M]": templates.note_the_rest,
}
_IDIOMS = _PAIRED_STORES | _PAIRED_UPDATES | _STORES | _UPDATES | _REDUCTIONS | _LEFT_ALONE

TRANSFORM = Transform(
    "static-masks",
    target=[f"{trainer}.{method}" for trainer in _TRAINERS for method in _METHODS],
    edits=[
        replace(pattern, template, count="any", imports=_HELPERS)
        for pattern, template in _IDIOMS.items()
    ],
    after="*",
)
