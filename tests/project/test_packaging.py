"""rewriter as users install it: away from the checkout, from a wheel and from a git URL."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, check=True, **options):
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree's files, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("clone")
    for name in ("rewriter", "pytest_rewriter", "transforms"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "test"]):
        run("git", *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def libraries():
    """The folder that holds transformers 4.47.0 in its pinned environment."""
    python = run(sys.executable, ROOT / "tools/environments.py", "fsdp").stdout.strip()
    (packages,) = Path(python).parents[1].glob("lib/*/site-packages")
    return packages


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installation_works_outside_the_checkout(origin, clone, libraries, tmp_path):
    requirement = f"git+{clone.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, clone)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/rewriter"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)

    absent = run(command, "diff", check=False, cwd=tmp_path)
    assert absent.returncode == 2
    assert absent.stderr.count("\n") == 1
    assert "transformers is not installed" in absent.stderr

    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(f"import site; site.addsitedir({str(libraries)!r})")
    assert "or self.is_fsdp_enabled" in run(command, "diff", cwd=tmp_path).stdout
    call = (
        "import rewriter, rewriter_transforms; from transformers import Trainer;"
        "print(rewriter.rewrite(Trainer._inner_training_loop).outcome,"
        "rewriter.__file__, rewriter_transforms.__file__)"
    )
    outcome, *files = run(python, "-c", call, cwd=tmp_path).stdout.split()
    assert outcome == "applied"
    assert all(Path(file).is_relative_to(packages) for file in files)
    assert all(Path(file).with_name("py.typed").exists() for file in files)

    show = "import rewriter; print(*(result.transform for result in rewriter.status()))"
    launched = run(command, "run", "dpo-low-memory", "--", python, "-I", "-c", show, cwd=tmp_path)
    assert set(launched.stdout.split()) == {"dpo-low-memory"}


def test_importing_rewriter_imports_no_heavy_library(libraries):
    heavy = {"libcst", "torch", "transformers", "trl", "accelerate", "torch_xla", "rich"}
    listing = "import sys, rewriter, rewriter_transforms; print(*sys.modules)"
    loaded = run(libraries.parents[2] / "bin/python", "-c", listing).stdout.split()
    assert "rewriter" in loaded
    assert heavy.isdisjoint(loaded)
