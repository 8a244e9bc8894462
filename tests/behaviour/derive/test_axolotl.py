"""From `audit` by way of `derive` to `check --releases`, on a published project."""

import functools
import json
import os
import subprocess
import sys

import pytest

import shipped_goldens

PROJECT = "axolotl==0.21.0"
NEWEST = [f"--release={n}" for n in ("transformers==5.27.1", "accelerate==1.16.0", "peft==0.22.0")]


def rewriter(*arguments):
    variables = os.environ | {"REWRITER_CACHE_DIR": shipped_goldens.USER_CACHE}
    command = [sys.executable, "-m", "rewriter", *map(str, arguments)]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)


@functools.cache
def kinds():
    rows = json.loads(rewriter("audit", PROJECT, *NEWEST, "--format=json").stdout)
    return {f"{row['path']}:{row['line']}": row["kind"] for row in rows}


def derived(site, history, folder):
    """The check of the derived transform on each release of the history."""
    site = f"axolotl/monkeypatch/{site}"
    done = rewriter("derive", site, "--project", PROJECT, *NEWEST, "--history", history)
    assert done.returncode == 0, done.stderr
    (path := folder / "derived.py").write_text(done.stdout, "utf-8")
    rows = json.loads(rewriter("check", path, "--releases", history, "--format=json").stdout)
    return kinds()[site], rows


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
def test_a_site_becomes_a_transform(site, history, is_string, newest, tmp_path):
    kind, rows = derived(site, history, tmp_path)
    assert (kind == "string") == is_string
    assert "applies" in [row["outcome"] for row in rows] and rows[-1]["outcome"] == newest


def test_a_stale_copy_keeps_its_change_and_upstreams(tmp_path):
    derived("trainer/lr.py:42", "transformers==5.3.0", tmp_path)
    diff = rewriter("diff", tmp_path / "derived.py", NEWEST[0]).stdout.splitlines()
    added, removed = ([line for line in diff[2:] if line[:1] == sign] for sign in "+-")
    assert len(removed) == 1 and "logger.warning" in removed[0] and "LOG.warning" in added[-1]
    without = rewriter(
        "derive", "axolotl/monkeypatch/trainer/lr.py:42", "--project", PROJECT, *NEWEST
    )
    assert "GreedyLR" in without.stdout  # Compared with the newest release, the copy removes it.
