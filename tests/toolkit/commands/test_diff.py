import json
import os
import pty
import subprocess

import pytest

PATCHES = """
from rewriter import Transform, insert_after, replace
fix = Transform(
    "my-[fix]", target="pkg.mod:f", requires="pkg>=1",
    edits=[replace("1", "floor(2.5)", imports="from math import floor"), insert_after("a = $_", "a += 1")],
)
"""
FILES = {
    "plain": b"import os\n\n\ndef f():\n    a = 1\n    return a\n",
    "CRLF": b"'''doc'''\r\ndef f():\r\n    a = 1\r\n    return a\r\n",
    "BOM": b"\xef\xbb\xbfdef f():\n    a = 1\n    return a\n",
    "latin-1": b"# coding: latin-1\ndef f():\n    a = 1  # \xe9\n    return a\n",
    "no final newline": b"def f():\n\ta = 1\n\treturn a",
    "form feed": "def f():\n    # \f \u2028\n    a = 1\n    return a\n".encode(),
}


@pytest.fixture
def project(toy):
    toy.release("pkg", "1.2")
    toy.write("pkg.mod", FILES["plain"])
    (toy.root.parent / "patches.py").write_text(PATCHES)
    return toy


@pytest.mark.parametrize("kind", FILES)
def test_patch_accepts_the_diff(project, kind):
    path = project.write("pkg.mod", FILES[kind])
    diff = project.command("diff", "patches.py", text=False).stdout
    patch = ["patch", "-p1", "--fuzz=0", "--binary"]
    subprocess.run(patch, input=diff, cwd=project.root, check=True)
    assert project.script("import pkg.mod; print(pkg.mod.f())") == "3\n"
    assert path.read_bytes().count(b"\r\n") == (6 if kind == "CRLF" else 0)


def test_imports_of_one_name_stay_apart_in_a_patched_file(project):
    project.write("pkg.mod", "def f(): return 1\ndef g(): return 1\n")
    edit = "replace('1', 'round(v, 1)', imports=f'from math import {name} as v')"
    made = f"Transform(name, target=f'pkg.mod:{{to}}', edits=[{edit}])"
    patches = f"from rewriter import *\nboth = [{made} for name, to in (('pi', 'f'), ('e', 'g'))]"
    (project.root.parent / "patches.py").write_text(patches)
    diff = project.command("diff", "patches.py", text=False).stdout
    subprocess.run(["patch", "-p1"], input=diff, cwd=project.root, check=True)
    assert project.script("from pkg.mod import *; print(f(), g())") == "3.1 2.7\n"


def test_json_without_importing_the_library(project):
    project.write("pkg.__init__", "raise SystemExit('imported')")
    done = project.command("diff", "patches:fix", "--format", "json")
    (found,) = json.loads(done.stdout)
    assert found.pop("diff").startswith("--- a/pkg/mod.py\n+++ b/pkg/mod.py\n@@ -1,6 +1,8 @@\n")
    assert found == {
        "transform": "my-[fix]",
        "target": "pkg.mod:f",
        "release": "pkg==1.2",
        "versions": {"pkg": "1.2"},
        "outcome": "applies",
        "reason": "",
        "notes": [],
    }
    assert done.returncode == 0


def test_colour_only_on_a_terminal(project):
    assert "\x1b" not in project.command("diff", "patches.py").stdout
    ours, theirs = pty.openpty()
    project.command("diff", "patches.py", capture_output=False, stdout=theirs, env={"NO_COLOR": ""})
    assert b"\x1b[32m+    a += 1\x1b[0m" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_drift_exits_with_1(project):
    project.write("pkg.mod", "def f():\n    a = 5\n")
    done = project.command("diff", "patches.py")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("my-[fix] drifted on pkg 1.2: f has no match")


def test_each_of_two_definitions_is_reported(project):
    project.write("pkg.mod", "if X:\n    def f(): a = 1\nelse:\n    def f(): pass\n")
    found = json.loads(project.command("diff", "patches.py", "--format=json").stdout)
    assert [each["outcome"] for each in found] == ["applies", "drifted"]


def test_out_of_range_fails_only_when_strict(project):
    (project.root.parent / "patches.py").write_text(PATCHES.replace("pkg>=1", "pkg>=2"))
    assert project.command("diff", "patches.py").returncode == 0
    assert project.command("diff", "patches.py", "--strict").returncode == 1


@pytest.mark.parametrize(
    ("content", "argument", "message"),
    [
        ("", "absent.py", "there is no file absent.py"),
        ("x = 1", "bad.py", "assigns no Transform"),
        ("\n1 / 0", "bad.py", "bad.py:2: ZeroDivisionError"),
        ("", "bad", "did you mean bad.py"),
        ("x = 1", "bad:x", "not a Transform"),
        ("", "fsdp-delay-optimiser", "did you mean 'fsdp-delay-optimizer'"),
        ("", "fsdp-delay-optimizer", "transformers is not installed"),
    ],
)
def test_a_wrong_call_gets_one_line(project, content, argument, message):
    (project.root.parent / "bad.py").write_text(content)
    done = project.command("diff", argument)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_a_module_that_only_importlib_can_name(project):
    (project.root / "my-patches.py").write_text(PATCHES)
    assert "+    a += 1" in project.command("diff", "my-patches:fix").stdout


def test_list(project):
    rows = project.command("list", "patches.py").stdout.splitlines()
    assert rows[1].split() == ["my-[fix]", "pkg.mod:f", "pkg>=1", "no"]
    listed = json.loads(project.command("list", "--format", "json").stdout)
    assert [each["transform"] for each in listed if each["default"]] == ["fsdp-delay-optimizer"]
