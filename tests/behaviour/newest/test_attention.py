"""One glob transform over every attention class of transformers."""

import re
import runpy
from collections import Counter

import pytest
import torch

import doc_examples
from rewriter import rewrite
from rewriter.locate import find_functions
from rewriter.locate.installed import Installed
from rewriter.model.target import Target
from tiny_llms import TOKENS, tiny

GLOB = "transformers.models.*.modeling_*:*Attention.forward"
KINDS = ["llama", "qwen2", "qwen3", "gemma", "gemma2", "mistral"]


@pytest.fixture(scope="module")
def projections(tmp_path_factory):
    """The transform in the manual's guide, and the list of hooks that it calls through."""
    folder = tmp_path_factory.mktemp("guide")
    doc_examples.write_files(doc_examples.ROOT / "docs/guides/many-models.md", folder)
    source = (folder / "projections.py").read_text()
    assert len(source[source.index("def projections") :].strip().split("\n")) <= 15
    hooks = []
    transform = runpy.run_path(folder / "projections.py")["projections"](lambda *a: hooks[-1](*a))
    with pytest.warns(match="drifted"), rewrite(transform, on_drift="warn") as report:
        yield report, hooks


def test_one_transform_reaches_the_projections_of_every_attention(projections):
    report, _ = projections
    applied = [result for result in report.results if result.outcome == "applied"]
    assert all(len(set(re.findall(r"hook\(self\.(\w)_proj", r.diff))) == 4 for r in applied)
    every = find_functions(Installed(), Target.parse(GLOB))
    with_all_four = [f for f in every if all(f"self.{p}_proj(" in f.text for p in "qkvo")]
    assert {result.target for result in applied} == {str(each.target) for each in with_all_four}
    assert Counter(result.outcome for result in report.results) == {
        "applied": 255,
        "drifted": 25,
        "not-needed": 452,
    }


@pytest.mark.parametrize("kind", KINDS)
def test_the_hook_is_in_the_models(projections, kind, stock_logits):
    _, hooks = projections
    model, calls = tiny(kind), []
    hooks.append(lambda layer, x: calls.append(layer) or layer(x))
    assert torch.equal(model(TOKENS).logits, stock_logits[kind])
    assert len(calls) == 2 * 4
    hooks.append(lambda layer, x: 2 * layer(x))
    assert not torch.allclose(model(TOKENS).logits, stock_logits[kind])


@pytest.fixture(scope="module", autouse=True)
def stock_logits():
    return {kind: tiny(kind)(TOKENS).logits for kind in KINDS}
