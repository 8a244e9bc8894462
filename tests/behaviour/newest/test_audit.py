"""`rewriter audit` on published projects, and its verdicts on the imported libraries."""

import functools
import inspect
import json
import pkgutil
import random
import re
import subprocess
import sys
import tempfile

import pytest

import shipped_goldens

AXOLOTL, ZOO, HABANA = "axolotl==0.21.0", "unsloth_zoo==2026.10.9", "optimum-habana==1.21.2"
RELEASES = "transformers==5.27.1", "peft==0.22.0", "trl==1.20.0", "accelerate==1.16.0"
HISTORY = {AXOLOTL: ["transformers==5.3.0", "transformers==5.20.1"], ZOO: ["transformers==5.17.0"]}
# Without --whole, two of the projects are cut down to the files that these tests ask about, what
# those import their patching functions from, and a seeded sample of the rest. unsloth_zoo's own
# __init__.py stays out: without the other importers, its tests of the platform would guard them all.
NEEDED_FILES = {
    ZOO: re.compile(
        r"unsloth_zoo/(patching_utils|temporary_patches/"
        r"(__init__|common|utils|fp8_uncontained_weights|mxfp4|deepseek_v4))\.py"
    ),
    HABANA: re.compile(
        r"optimum/habana/(.*__init__|transformers/(modeling_utils|trainer)|trl/models/.*)\.py"
    ),
}
OTHER_FILES = 8
USES = ("import", "attribute", "call", "subclass")
RENAMED = re.compile(
    r"(?:gets no|looks for) `(?P<old>\w+)`.* now passes (?:that as )?`(?P<new>\w+)`"
)


def write_excerpt(project, folder):
    with shipped_goldens.open_wheel(project) as wheel:
        paths = sorted(path for path in wheel.namelist() if path.endswith(".py"))
        needed = [path for path in paths if NEEDED_FILES[project].fullmatch(path)]
        wheel.extractall(folder, [*needed, *random.Random(0).sample(paths, OTHER_FILES)])


@functools.cache
def audit(project, history, is_whole):
    """The rows by file and line. torch is the one that is installed."""
    flags = [f"--release={release}" for release in RELEASES]
    if history:
        flags.append(f"--history={history}")
    with tempfile.TemporaryDirectory() as folder:
        audited = project
        if project in NEEDED_FILES and not is_whole:
            write_excerpt(project, folder)
            audited = folder
        command = [sys.executable, "-m", "rewriter", "audit", audited, "--format=json", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 1, done.stderr
    return {
        f"{row['path'].partition('/')[2]}:{row['line']}": row
        for row in json.loads(done.stdout)[::-1]
    }


@pytest.fixture
def audited(request, wheels):
    return lambda project, history=None: audit(
        project, history, request.config.getoption("--whole")
    )


A_OLD, A_PINNED, Z_OLD = ((p, each) for p in HISTORY for each in HISTORY[p])


@pytest.mark.parametrize(
    ("run", "site", "verdict", "reason"),
    [
        (
            A_PINNED,
            "monkeypatch/transformers/trainer_loss_calc.py:95",
            "anchor-missing",
            "held on transformers 5.20.1",
        ),
        (A_PINNED, "monkeypatch/transformers/trainer_loss_calc.py:149", "holds", ""),
        (
            A_PINNED,
            "monkeypatch/models/mistral3/mistral_common_tokenizer.py:82",
            "anchor-missing",
            "",
        ),
        (A_PINNED, "monkeypatch/mixtral/__init__.py:48", "target-missing", ""),
        (
            A_PINNED,
            "integrations/kernels/libs/dsv4/patch.py:343",
            "target-missing",
            "held on transformers 5.20.1",
        ),
        (
            A_PINNED,
            "monkeypatch/accelerate/tp.py:81",
            "signature",
            "`config` and `mesh_manager`.*held on transformers 5.20.1",
        ),
        (A_OLD, "monkeypatch/accelerate/fsdp2.py:1147", "stale-copy", ""),
        (A_OLD, "monkeypatch/trainer/lr.py:42", "stale-copy", "GreedyLR"),
        (A_PINNED, "monkeypatch/trainer_accelerator_args.py:84", "holds", ""),
        (A_PINNED, "monkeypatch/peft/utils.py:83", "holds", ""),
        (A_PINNED, "monkeypatch/fsdp2_qlora.py:101", "holds", ""),
        (A_PINNED, "monkeypatch/fsdp2_qlora.py:220", "holds", ""),
        (A_PINNED, "monkeypatch/transformers_fa_utils.py:66", "holds", ""),
        (
            Z_OLD,
            "temporary_patches/fp8_uncontained_weights.py:218",
            "signature",
            "`model`.*held on transformers 5.17.0",
        ),
        (Z_OLD, "temporary_patches/mxfp4.py:540", "signature", "`dtype`"),
        (Z_OLD, "patching_utils.py:1111", "stale-copy", ""),
        (Z_OLD, "temporary_patches/deepseek_v4.py:54", "guarded", ""),
    ],
)
def test_known_verdicts(run, site, verdict, reason, audited):
    row = audited(*run)[site]
    assert row["verdict"] == verdict and re.search(reason, row["reason"]), row


@pytest.mark.parametrize(
    ("run", "counted"), [(A_PINNED, 258), pytest.param(Z_OLD, 350, marks=pytest.mark.whole)]
)
def test_it_finds_the_sites_and_can_judge_most(run, counted, audited):
    rows = audited(*run).values()
    at_hand = [row["verdict"] for row in rows if row["release"]]
    assert len(rows) >= 0.9 * counted and at_hand.count("unknown") <= 0.15 * len(at_hand)


def test_the_imported_libraries_confirm_the_verdicts(audited):
    rows = [row for run in (A_PINNED, Z_OLD, (HABANA,)) for row in audited(*run).values()]
    rows = [row for row in rows if row["kind"] not in USES]  # A use may be of an instance.
    missing = [row["target"] for row in rows if row["verdict"] == "target-missing"]
    narrow = [row for row in rows if row["verdict"] == "signature"]
    assert len(missing) >= 10 and len(narrow) >= 3
    for target in missing:
        with pytest.raises(
            (AttributeError, ImportError),
            match=r"has no attribute|No module named '(trl|transformers)",
        ):
            pkgutil.resolve_name(target)
    for row in narrow:
        parameters = inspect.signature(pkgutil.resolve_name(row["target"])).parameters
        if renamed := RENAMED.search(row["reason"]):
            assert renamed["old"] not in parameters and renamed["new"] in parameters, row
            continue
        takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
        for name in re.findall(r"`(\w+)`", row["reason"]):
            assert (name in parameters or takes_any) == (" lacks " in row["reason"]), row


def test_a_project_that_has_only_a_source_archive(wheels):
    arguments = ["audit", "axolotl==0.12.2", "--release=transformers==4.55.2", "--format=json"]
    command = [sys.executable, "-m", "rewriter", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 1, done.stderr
    verdicts = {f"{row['path']}:{row['line']}": row["verdict"] for row in json.loads(done.stdout)}
    assert {site.partition("/")[0] for site in verdicts} == {"axolotl"}
    assert verdicts["axolotl/monkeypatch/llama_expand_mask.py:24"] == "target-missing"
    assert verdicts["axolotl/monkeypatch/trainer_fsdp_optim.py:77"] == "anchor-missing"
    assert verdicts["axolotl/monkeypatch/transformers/trainer_loss_calc.py:111"] == "holds"
