"""Boolean-mask indexing keeps static shapes on XLA and under `torch.compile`.

The shape of `x[mask]` depends on the data. XLA compiles anew and copies to the host at every step,
and `torch.compile` breaks its graph. trl's DPO, KTO, CPO and ORPO losses do this in every release.

Source does not show types, so only the indexed object is wrapped: `static_shape(x)[mask] = 0`.
Python still evaluates the statement, in its own order, and `static_shape` gives `x` itself back
unless it is a tensor on XLA or under `torch.compile`.
"""

from rewriter import Transform, replace
from rewriter_transforms.masks import templates as only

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
_UPDATES = ["+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>="]
_UPDATE = "static_pair($X)[$M] {} static_operand({})"
_SELECTIONS = {
    "torch.masked_select($X, $M)": "static_select(torch.masked_select, $X, $M)",
    "$X.masked_select($M)": "static_shape($X).masked_select($M)",
}

_IDIOMS: list[tuple[str, only.Template]] = [
    ("$X[$M] = $Y[$M]", only.pairs("static_pair($X)[$M] = static_shape($Y)[$M]")),
    *(
        (f"$X[$M] {op} $Y[$M]", only.pairs(_UPDATE.format(op, "static_shape($Y)[$M]")))
        for op in _UPDATES
    ),
    ("$X[$M] = $V", only.stores("static_shape($X)[$M] = $V")),
    *((f"$X[$M] {op} $V", only.stores(_UPDATE.format(op, "$V"))) for op in _UPDATES),
    ("$X[$M].$F()", only.reductions("static_shape($X)[$M].$F()")),
    ("torch.$F($X[$M])", only.reductions("static_reduce(torch.$F, static_shape($X)[$M])")),
    *(
        (form.format(call), only.selections(static_form.format(static_call)))
        for call, static_call in _SELECTIONS.items()
        for form, static_form in (("{}.$F()",) * 2, ("torch.$F({})", "static_reduce(torch.$F, {})"))
    ),
    ("$X.masked_select($$$_)", only.note_other_selections),
    ("$X[$M]", only.note_the_rest),
]

TRANSFORM = Transform(
    "static-masks",
    target=[f"{trainer}.{method}" for trainer in _TRAINERS for method in _METHODS],
    edits=[
        replace(
            pattern,
            template,
            count="any",
            imports="from rewriter_transforms.mask_indexing import "
            "static_operand, static_pair, static_reduce, static_select, static_shape",
        )
        for pattern, template in _IDIOMS
    ],
    after="*",
)
