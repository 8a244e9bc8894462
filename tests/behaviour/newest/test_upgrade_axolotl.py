"""An excerpt of axolotl 0.17.0 is upgraded from its pin of transformers to the installed release."""

import ast
import runpy
import sys
from unittest import mock

import torch
import transformers

from rewriter.commands import main
from rewriter.releases.index import Index
from tiny_llms import TOKENS, tiny

FILE = "axolotl/integrations/liger/models/qwen3.py"
# Its merge is in conflict, so only its parameter follows.
OTHER_FILE = "axolotl/monkeypatch/models/voxtral/modeling.py"
# The replacement imports Liger's loss, which it uses only in training.
LIGER = "liger_kernel.transformers.model.loss_utils"


def fetch(files, folder):
    with Index() as index:
        (release,) = (each for each in index.releases("axolotl") if str(each.version) == "0.17.0")
        archive = index.open(release)
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(archive.read(archive.python_members[file]))


def parameters_in(path):
    return {node.arg for node in ast.walk(ast.parse(path.read_text())) if type(node) is ast.arg}


def generated(model, forward):
    """The tokens, and the logits behind them: a tiny model picks the same tokens by chance."""
    with mock.patch.object(type(model), "forward", forward):
        output = model.generate(
            TOKENS,
            max_new_tokens=6,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
    return output.sequences, output.logits


def test_its_replacements_take_cache_and_generate_stocks_tokens(tmp_path, wheels, monkeypatch):
    fetch([FILE, OTHER_FILE], tmp_path)
    assert all("past_key_values" in parameters_in(tmp_path / file) for file in (FILE, OTHER_FILE))

    judged = f"--release=transformers=={transformers.__version__}"
    main(["upgrade", str(tmp_path), "--baseline=transformers==5.9.0", judged, "--write"])

    for file in (FILE, OTHER_FILE):
        assert parameters_in(tmp_path / file) & {"cache", "past_key_values"} == {"cache"}
    monkeypatch.setitem(sys.modules, LIGER, mock.Mock())
    replacement = runpy.run_path(str(tmp_path / FILE))["lce_forward"]
    model = tiny("qwen3")
    stock = generated(model, type(model).forward)
    torch.testing.assert_close(generated(model, replacement), stock, rtol=0, atol=0)
