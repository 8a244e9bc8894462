"""`ORPOTrainer` must not compile a new graph, or wait for the device, at every step on XLA.

XLA compiles one graph for each set of shapes, and another for each value read in the middle of a
step. Up to 0.10.1, trl pads a batch to its longest row, stores through a boolean mask, and reads
eleven metrics one by one. Later releases drop the store and pad in `tokenize_row`, which rows
cached without XLA never pass through, and still read the metrics between forward and backward.

On an XLA device, batches are padded to a fixed length as they are collated, and the metrics stay
on the device until they are logged. Before 0.9.2 padding counts in the loss, so none can be added.
"""

from rewriter import Part, Transform, insert_after, insert_before, replace

_BATCHES = "from rewriter_transforms import orpo_xla_batches"
_METRICS = "from rewriter_transforms import orpo_xla_metrics"


def _method(name: str) -> list[str]:
    """The targets for one method of the trainer, in each module where some release has it."""
    return [
        f"trl.trainer.orpo_trainer:ORPOTrainer.{name}",
        f"trl.experimental.orpo.orpo_trainer:ORPOTrainer.{name}",
    ]


_FORWARD_PASS = "$_ = self.concatenated_forward(model, batch)"
_PAD_THE_BATCH = insert_before(
    _FORWARD_PASS,
    "batch = orpo_xla_batches.padded(self, batch)",
    imports=_BATCHES,
)

TRANSFORM = Transform(
    "orpo-xla",
    parts=[
        Part(
            target=_method("__init__"),
            requires="trl>=0.9.2",
            edits=[
                insert_after(
                    "super().__init__($$$_, data_collator=data_collator, $$$_)",
                    "self.data_collator = orpo_xla_batches.collator(self)",
                    imports=_BATCHES,
                )
            ],
        ),
        Part(
            target=_method("get_batch_logps"),
            requires="trl>=0.9.2,<0.11",
            edits=[replace("labels[labels == $PAD] = 0", "labels.masked_fill_(labels == $PAD, 0)")],
        ),
        Part(
            target=_method("odds_ratio_loss"),
            requires="trl>=0.9.2,<0.11",
            edits=[replace("$X.item()", "orpo_xla_metrics.item($X)", count=2, imports=_METRICS)],
        ),
        Part(
            target=_method("get_batch_loss_metrics"),
            requires="trl>=0.9.2,<0.11",
            edits=[
                _PAD_THE_BATCH,
                replace(
                    "policy_rejected_logits.detach().mean()",
                    "orpo_xla_batches.mean_without_padding("
                    "self, batch, policy_rejected_logits.detach())",
                    imports=_BATCHES,
                ),
                replace(
                    "policy_chosen_logits.detach().mean()",
                    "orpo_xla_batches.mean_without_padding("
                    "self, batch, policy_chosen_logits.detach())",
                    imports=_BATCHES,
                ),
                replace("$X.cpu()", "orpo_xla_metrics.cpu($X)", count=9, imports=_METRICS),
            ],
        ),
        Part(
            target=_method("get_batch_loss_metrics"),
            requires="trl>=0.11",
            edits=[
                _PAD_THE_BATCH,
                # Accumulated batches need a cut somewhere, or they become one huge graph.
                insert_before(_FORWARD_PASS, "orpo_xla_metrics.mark_step(self)", imports=_METRICS),
                # `prediction_step` reads two metrics, and each would run the model again.
                replace(
                    "if is_torch_xla_available():\n    xm.mark_step()",
                    'if train_eval == "eval":\n    orpo_xla_metrics.mark_step(self)',
                    imports=_METRICS,
                ),
                replace("$X.item()", "orpo_xla_metrics.item($X)", imports=_METRICS),
                replace(
                    "self.accelerator.gather_for_metrics($X)",
                    "orpo_xla_metrics.gather(self, $X)",
                    count="all",
                    optional=True,  # From trl 0.14.
                    imports=_METRICS,
                ),
            ],
        ),
        Part(
            target=_method("store_metrics"),
            requires="trl>=0.9.2",
            edits=[
                insert_before(
                    "for $_, $_ in metrics.items():",
                    "orpo_xla_metrics.fetch_backlog(self, self._stored_metrics[train_eval])",
                    imports=_METRICS,
                )
            ],
        ),
        Part(
            target=_method("log"),
            requires="trl>=0.9.2",
            edits=[
                insert_before(
                    "for $_, $_ in self._stored_metrics[train_eval].items():",
                    "orpo_xla_metrics.fetch(self, self._stored_metrics[train_eval])",
                    imports=_METRICS,
                )
            ],
        ),
    ],
)
