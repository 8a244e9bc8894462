"""Upgrades that broke a published project, each from a public bug report."""

import json
import os
import subprocess
import sys

import pytest

import shipped_goldens
from rewriter.releases.index import Index

# The projects with the files that matter, the library, a good and a bad release, and the site.
UPGRADES = {
    "a forward lacks what reaches it through __call__": (
        {"liger-kernel==0.5.2": ["liger_kernel/transformers/model/qwen2_vl.py"]},
        ("transformers", "4.46.3", "4.47.0"),
        ("liger_kernel/transformers/monkey_patch.py", 693, "signature", "`cache_position`"),
    ),
    "an override lacks a new argument": (
        {"trl==0.11.4": ["trl/trainer/online_dpo_trainer.py"]},
        ("transformers", "4.45.2", "4.46.0"),
        ("trl/trainer/xpo_trainer.py", 361, "signature", "num_items_in_batch"),
    ),
    "a replacement from another package lacks a new argument": (
        {
            "unsloth==2025.3.17": ["unsloth/models/llama.py"],
            "unsloth-zoo==2025.3.15": ["unsloth_zoo/loss_utils.py"],
        },
        ("transformers", "4.49.0", "4.50.0"),
        ("unsloth/models/_utils.py", 1045, "signature", "device"),
    ),
    "a method is gone from a value that isinstance narrows": (
        {"xtuner==0.2.0": []},
        ("transformers", "4.48.3", "4.49.0"),
        (
            "xtuner/model/transformers_models/deepseek_v2/modeling_deepseek.py",
            1661,
            "target-missing",
            "get_max_length",
        ),
    ),
    "a saved original is gone": (
        {"vcrpy==4.2.1": []},
        ("urllib3", "1.26.15", "2.0.2"),
        ("vcr/patch.py", 41, "target-missing", "VerifiedHTTPSConnection"),
    ),
    "a target is gone": (
        {"sentry-sdk==2.20.0": []},
        ("strawberry-graphql", "0.258.1", "0.259.0"),
        ("sentry_sdk/integrations/strawberry.py", 293, "target-missing", "execute"),
    ),
}


def unpack(pin, files, folder):
    """Write some of a published project's files, in packages that are otherwise empty."""
    name, version = pin.split("==")
    with Index() as index:
        (release,) = (each for each in index.releases(name) if str(each.version) == version)
        archive = index.open(release)
        for file in files:
            if file in archive.python_members:
                path = folder / file
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.read(archive.python_members[file]))
                for package in path.relative_to(folder).parents[:-1]:
                    (folder / package / "__init__.py").touch()


def audited(folders, *flags):
    command = [sys.executable, "-m", "rewriter", "audit", *folders, "--format=json", *flags]
    variables = os.environ | {"REWRITER_CACHE_DIR": shipped_goldens.USER_CACHE}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("projects", "library", "site"), UPGRADES.values(), ids=UPGRADES)
def test_quiet_before_and_an_alarm_after(projects, library, site, tmp_path, wheels):
    name, good, bad = library
    file, line, verdict, word = site
    folders = [tmp_path / pin.partition("==")[0] for pin in projects]
    for folder, (pin, other_files) in zip(folders, projects.items(), strict=True):
        unpack(pin, [file, *other_files], folder)

    def at_site(*flags):
        rows = audited(folders, *flags)
        return [row for row in rows if (row["path"], row["line"]) == (file, line)]

    before = at_site(f"--release={name}=={good}")
    assert [row for row in before if row["verdict"] != "holds"] == []
    (after,) = at_site(f"--release={name}=={bad}", f"--baseline={name}=={good}")
    assert (after["verdict"], word in after["reason"]) == (verdict, True), after
