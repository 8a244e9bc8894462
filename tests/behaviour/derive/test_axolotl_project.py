"""`derive PATH` and `check` on a sample of axolotl's files. tools/ has the benchmark of them all."""

import json
from collections import Counter

import pytest

import release_pairs
from rewriter.commands import main
from rewriter.releases.index import Index

PINS = ["transformers==5.9.0", "accelerate==1.13.0"]
# For each file under axolotl/monkeypatch, how many patches get each form, exactly or not.
EXPECTED = {
    "accelerate/parallelism_config.py": {
        "exact wrap": 2,
        "exact override": 4,
        "exact define": 1,
        "exact edits": 4,
        "exact assign": 3,
        "left": 1,
    },
    "gemma4_hybrid_mask.py": {"exact assign": 1},
    "loss/chunked.py": {"inexact override": 1, "exact assign": 1},
    "models/pixtral/modeling_flash_attention_utils.py": {"inexact edits": 1},
    "trainer/lr.py": {"exact edits": 1},
    "transformers/trainer_loss_calc.py": {"exact edits": 2},
}


@pytest.fixture
def run(wheels, capsys):
    def run_command(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run_command


def test_each_patch_gets_its_form_and_passes_check(run, sample, tmp_path):
    files = sample(EXPECTED, 3)
    folder = tmp_path / "axolotl"
    with Index() as index:
        shelf = release_pairs.shelf(index, "axolotl", "0.17.0")
        for file in ["utils.py", *files]:
            path = folder / "monkeypatch" / file
            path.parent.mkdir(parents=True, exist_ok=True)
            module = f"axolotl.monkeypatch.{file.removesuffix('.py').replace('/', '.')}"
            path.write_bytes(shelf.source(module).data)
    for package in list(folder.glob("**/")):
        (package / "__init__.py").touch()

    releases = [f"--release={pin}" for pin in PINS]
    rows = json.loads(run("derive", folder, *releases, "--format=json"))
    forms = {file: Counter() for file in files}
    for row in rows:
        exactness = "exact" if row["exact"] else "inexact"
        form = f"{exactness} {row['form']}" if row["form"] else "left"
        forms[row["path"].removeprefix("monkeypatch/")][form] += 1
    assert forms == {file: EXPECTED[file] for file in files}

    (module := tmp_path / "derived.py").write_text(run("derive", folder, *releases), "utf-8")
    targeted = [
        pin for pin in PINS if f'target="{pin.partition("==")[0]}' in module.read_text("utf-8")
    ]
    checked = run("check", module, *(f"--releases={pin}" for pin in targeted), "--format=json")
    assert {row["outcome"] for row in json.loads(checked)} == {"applies"}
