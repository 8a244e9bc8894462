"""Logits that are not computed until they are needed, and then only some tokens at a time.

Logits, their fp32 copy and their gradients are the largest tensors in most fine-tuning. Yet a loss
or a metric wants only one number for each token. So `lm-low-memory`, `dpo-low-memory` and
`preference-low-memory` *defer* the head: its call gives an `Unread` tensor, which holds a formula
and no values. Start reading at `heads.py`.

Words and shapes in this package:

- The *head* is the model's last module. It turns hidden states `(batch, sequence, features)` into
  logits `(batch, sequence, words)`, where the *words* are the entries of the vocabulary.
- A *token* is one position in the batch. A formula numbers them as in `(batch * sequence,)`, and
  `rows` is always an integer tensor of such numbers.
- A *plain* tensor is an ordinary one, with its values in memory. An `Unread` is not plain.
"""
