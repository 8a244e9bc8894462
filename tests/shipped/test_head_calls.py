"""Which call of a `forward` `lm-low-memory` takes for that of its head. No torch is needed."""

import textwrap

import pytest

from rewriter import Transform
from rewriter.locate import Installed
from rewriter.planning.keys import part_digest
from rewriter.planning.planner import Planner
from rewriter_transforms.lm import TRANSFORM

WORDS = "loss = loss_fct(logits.view(-1, self.config.vocab_size), labels.view(-1))"

UNTOUCHED = {
    "a classifier": "logits = self.head(x)\nloss = loss_fct(logits.view(-1, self.num_labels), labels)",
    "no loss": "depth = self.head(x)\nif labels is not None:\n    raise NotImplementedError",
    "another task's labels": "logits = self.choice(x)\nloss_fct(logits.view(-1, logits.size(-1)), y)",
    "a loss of pooled logits": "self.loss_function(labels=labels, pooled_logits=self.score(x))",
}
EDITED = {
    "a usual name": (
        "loss = mine(self.lm_head(x), labels)",
        ["call_head(self, self.lm_head, x, labels)"],
    ),
    "any name": (
        f"logits = self.words(x) / 2\n{WORDS}",
        ["call_head(self, self.words, x, labels)"],
    ),
    "the last of several": (
        f"logits = self.norm(x)\nlogits = self.words(logits)\n{WORDS}",
        ["call_head(self, self.words, logits, labels)"],
    ),
    "not what follows a usual head": (
        f"logits = self.lm_head(x).float()\nlogits = self.cap(logits)\n{WORDS}",
        ["call_head(self, self.lm_head, x, labels)"],
    ),
    "each branch": (
        f"if y:\n    logits = self.one(x)\nelse:\n    logits = self.other(x, y)\n{WORDS}",
        ["call_head(self, self.one, x, labels)", "deferring(self, self.other, labels)(x, y)"],
    ),
    "shifted and flattened before": (
        "logits = self.words(x)\nflat = logits[:, :-1].reshape(-1, logits.shape[-1])\n"
        "shifted = labels[:, 1:]\nloss = F.cross_entropy(flat, shifted.flatten())",
        ["call_head(self, self.words, x, labels)"],
    ),
    "a whole model": (
        f"outputs = self.language_model(inputs_embeds=x)\nlogits = outputs[0]\n{WORDS}",
        ["deferring(self, self.language_model, labels)(inputs_embeds=x)"],
    ),
}
LEFT_ALONE = {
    "CTC": ("logits = self.lm_head(x)\nloss = F.ctc_loss(logits, labels)", "aligns the labels"),
    "handed on": ("return self.text_model(x, labels=labels)", "hands its labels to `text_model`"),
}


def result_for(toy, body, parameters="x, y, labels"):
    method = textwrap.indent(body, " " * 8)
    toy.write("lib", f"class Model:\n    def forward(self, {parameters}):\n{method}\n".encode())
    edits = TRANSFORM.parts[0].edits
    transform = Transform("heads", target="lib:Model.forward", edits=edits)
    (decision,) = Planner(Installed()).plan([transform])
    return decision.result


@pytest.mark.parametrize("body", UNTOUCHED.values(), ids=UNTOUCHED)
def test_a_function_without_a_loss_over_words_is_untouched(toy, body):
    result = result_for(toy, body)
    assert (result.outcome, result.notes) == ("not-needed", ())


@pytest.mark.parametrize(("body", "calls"), EDITED.values(), ids=EDITED)
def test_the_call_that_gives_the_logits_is_edited(toy, body, calls):
    lines = result_for(toy, body).diff.splitlines()
    added = [line for line in lines if line.startswith("+   ")]
    assert len(added) == len(calls)
    assert all(call in line for call, line in zip(calls, added, strict=True))


@pytest.mark.parametrize(("body", "reason"), LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_what_cannot_be_edited_is_named(toy, body, reason):
    result = result_for(toy, body)
    assert result.outcome == "not-needed" and reason in result.reason


def test_a_head_without_labels_is_named(toy):
    result = result_for(toy, "return self.lm_head(x)", parameters="x")
    assert result.reason == "Model.forward is left alone: it takes no `labels`"


def test_the_plans_can_be_cached():
    assert None not in [part_digest(part) for part in TRANSFORM.parts]
