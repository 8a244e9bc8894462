"""From `audit` by way of `derive` to `check --releases`, on a published project."""

import contextlib
import functools
import io
import json
import re

import pytest

import shipped_goldens
from rewriter.commands import main

pytestmark = pytest.mark.usefixtures("wheels")

PROJECT = "axolotl==0.21.0"
NEWEST = [f"--release={n}" for n in ("transformers==5.27.1", "accelerate==1.16.0", "peft==0.22.0")]
# Without --whole, the project is cut down to the files that these tests ask about.
NEEDED_FILES = re.compile(
    r"axolotl/(__init__|monkeypatch/(__init__|utils|accelerate/parallelism_config|peft/utils"
    r"|models/qwen3/fused_attn|models/pixtral/modeling_flash_attention_utils|trainer/lr"
    r"|transformers/trainer_loss_calc|trainer_accelerator_args))\.py"
)


@pytest.fixture(scope="module")
def project(request, tmp_path_factory):
    if request.config.getoption("--whole"):
        return PROJECT
    folder = tmp_path_factory.mktemp("axolotl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)
        with shipped_goldens.open_wheel(PROJECT) as wheel:
            wheel.extractall(folder, filter(NEEDED_FILES.fullmatch, wheel.namelist()))
    return str(folder)


def rewriter(*arguments):
    """The exit status and the output of a command. It runs in this process, which saves a start."""
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(out):
        status = main(list(map(str, arguments)))
    return status, out.buffer.getvalue().decode()


@functools.cache
def kinds(project):
    _, out = rewriter("audit", project, *NEWEST, "--patches-only", "--format=json")
    return {f"{row['path']}:{row['line']}": row["kind"] for row in json.loads(out)}


def derived(project, site, history, folder):
    """The check of the derived transform on each release of the history."""
    site = f"axolotl/monkeypatch/{site}"
    status, out = rewriter("derive", site, "--project", project, *NEWEST, "--history", history)
    assert status == 0
    (path := folder / "derived.py").write_text(out, "utf-8")
    _, out = rewriter("check", path, "--releases", history, "--format=json")
    return kinds(project)[site], json.loads(out)


@pytest.mark.parametrize(
    ("site", "history", "is_string", "newest"),
    [
        ("accelerate/parallelism_config.py:294", "accelerate>=1.12,<=1.16", False, "applies"),
        ("accelerate/parallelism_config.py:296", "accelerate>=1.12,<=1.16", False, "applies"),
        ("accelerate/parallelism_config.py:302", "accelerate>=1.12,<=1.16", False, "applies"),
        ("models/qwen3/fused_attn.py:115", "transformers==5.4.0", False, "applies"),
        (
            "models/pixtral/modeling_flash_attention_utils.py:36",
            "transformers>=5.27,<=5.27.1",
            False,
            "applies",
        ),
        ("transformers/trainer_loss_calc.py:95", "transformers>=5.22,<=5.23", True, "drifted"),
        ("transformers/trainer_loss_calc.py:149", "transformers>=5.27,<=5.27.1", True, "applies"),
        ("trainer_accelerator_args.py:84", "transformers>=5.27,<=5.27.1", True, "applies"),
        ("peft/utils.py:83", "peft==0.22.0", True, "applies"),
    ],
)
def test_a_site_becomes_a_transform(project, site, history, is_string, newest, tmp_path):
    kind, rows = derived(project, site, history, tmp_path)
    assert (kind == "string") == is_string
    assert "applies" in [row["outcome"] for row in rows] and rows[-1]["outcome"] == newest


def test_a_stale_copy_keeps_its_change_and_upstreams(project, tmp_path):
    derived(project, "trainer/lr.py:42", "transformers==5.3.0", tmp_path)
    _, diff = rewriter("diff", tmp_path / "derived.py", NEWEST[0])
    added, removed = ([line for line in diff.splitlines()[2:] if line[:1] == sign] for sign in "+-")
    assert len(removed) == 1 and "logger.warning" in removed[0] and "LOG.warning" in added[-1]
    site = "axolotl/monkeypatch/trainer/lr.py:42"
    _, without = rewriter("derive", site, "--project", project, *NEWEST)
    assert "GreedyLR" in without  # Compared with the newest release, the copy removes it.
