import json
import re
import sys

import pytest

import rewriter
from rewriter import RewriteError, Transform, replace

PATCHES = """
from rewriter import Transform, replace
fix = Transform("fix", target="lib:f", edits=[replace("'stock'", "'rewritten'")])
"""
SHOW = "import lib; print(lib.f())"


@pytest.fixture
def variables(toy):
    """What `child_environment` gives a script that lies beside its patches."""
    toy.write("lib", "def f():\n    return 'stock'\n")
    folder = toy.root.parent / "my project's $HOME"
    folder.mkdir()
    (folder / "patches.py").write_text(PATCHES)

    def ask(arguments, cwd=folder, **options):
        script = (
            f"import json, rewriter; print(json.dumps(rewriter.child_environment({arguments})))"
        )
        (folder / "driver.py").write_text(script)
        done = toy.python(folder / "driver.py", cwd=cwd, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


@pytest.mark.parametrize("spec", ["patches.py", "patches.py:fix", "patches:fix"])
def test_a_child_in_another_folder_has_the_transforms(toy, variables, spec):
    added = variables(repr(spec))
    assert "PYTHONPATH" not in added
    assert all(name.startswith("PYTHON") and re.fullmatch(r"[\w-]+", added[name]) for name in added)
    assert toy.script(SHOW, cwd="/") == "stock\n"
    assert toy.script(SHOW, env=added, cwd="/") == "rewritten\n"


def test_a_module_beside_a_script_that_is_run_from_elsewhere(toy, variables):
    assert toy.script(SHOW, env=variables("'patches:fix'", cwd="/")) == "rewritten\n"


def test_it_adds_to_the_callers_job_and_to_another_result(toy, variables):
    toy.write(
        "more",
        PATCHES.replace("fix", "more").replace(
            "\"'stock'\", \"'rewritten'\"", "'return $X', 'return $X * 2'"
        ),
    )
    first = variables("'patches.py'")
    for added in (variables("'more:more'", env=first), first | variables("'more:more'")):
        assert toy.script(SHOW, env=added) == "rewrittenrewritten\n"
    assert variables("'patches.py'", env=first) == first


def test_a_transform_may_import_what_sitecustomize_puts_on_the_path(toy, variables, tmp_path):
    (tmp_path / "late").mkdir()
    (tmp_path / "late/helper.py").write_text(PATCHES)
    toy.write("sitecustomize", f"import sys; sys.path.append({str(tmp_path / 'late')!r})")
    path = toy.write("uses", "from helper import fix")
    assert toy.script(SHOW, env=variables(repr(str(path)))) == "rewritten\n"


@pytest.mark.parametrize(
    ("on_drift", "status", "out"), [("raise", 1, ""), ("warn", 0, "changed\n")]
)
def test_drift_ends_the_child_and_never_the_caller(toy, on_drift, status, out):
    toy.write("lib", "def f():\n    return 'changed'\n")
    toy.write("patches", PATCHES)
    toy.write(
        "idle",
        PATCHES.replace("fix", "idle").replace("lib:f", "absent:f"),
    )
    caller = (
        "import os, rewriter, subprocess, sys\n"
        f"added = rewriter.child_environment('patches:fix', on_drift={on_drift!r})\n"
        f"print(subprocess.run([sys.executable, '-c', {SHOW!r}], env=os.environ | added).returncode)"
    )
    done = toy.command("run", "idle:idle", "--", sys.executable, "-c", caller)
    assert (done.returncode, done.stdout) == (0, f"{out}{status}\n")
    assert "fix drifted" in done.stderr


def test_a_damaged_variable_stops_the_child(toy, variables):
    cut = {name: value[:21] for name, value in variables("'patches.py'").items()}
    done = toy.python("-c", SHOW, env=cut)
    assert (done.returncode, done.stdout) == (1, "") and "has been damaged" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([], {}, "name a transform"),
        (["absent.py"], {}, "there is no file absent.py"),
        ([Transform("t", target="a:b", edits=replace("1", "2"))], {}, "name it"),
        (["fsdp-delay-optimizer"], {"on_drift": "no"}, "'raise' or 'warn'"),
    ],
)
def test_a_wrong_call(arguments, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = list(sys.path)
    with pytest.raises(RewriteError, match=message):
        rewriter.child_environment(*arguments, **options)
    assert sys.path == path
