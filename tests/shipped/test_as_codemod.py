"""Each shipped transform as a codemod, on the files of published wheels."""

import re
import subprocess
import sys
import zipfile

import libcst
import pytest
from libcst.codemod import CodemodContext, SkipFile

import shipped_goldens
from rewriter import as_codemod
from rewriter.releases.index import Index
from rewriter.releases.release import parse_ranges

CASES = [
    ("fsdp-delay-optimizer", "transformers==4.47.0"),
    ("static-masks", "trl==0.25.1"),
    ("static-masks", "trl==1.20.0"),
    ("orpo-xla", "trl==0.10.1"),
    ("orpo-xla", "trl==1.20.0"),
    ("dpo-low-memory", "trl==0.25.1"),
    ("dpo-low-memory", "trl==1.13.0"),
    ("dpo-low-memory", "trl==1.20.0"),
    ("preference-low-memory", "trl==1.13.0"),
    ("lm-low-memory", "transformers==4.47.0"),
]


def test_every_shipped_transform_has_a_case():
    assert {name for name, _ in CASES} == shipped_goldens.packages_by_transform().keys()


@pytest.mark.parametrize("has_metadata", [True, False])
@pytest.mark.parametrize(("name", "release"), CASES)
def test_it_gives_what_the_diff_gives(name, release, has_metadata, tmp_path, monkeypatch):
    monkeypatch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)
    command = [sys.executable, "-m", "rewriter", "diff", name, "--release", release]
    more = ["--release", "accelerate==1.16.0"] * name.startswith(("dpo", "preference"))
    diff = subprocess.run(command + more, check=True, capture_output=True).stdout
    changed = re.findall(r"(?m)^\+\+\+ b/(.*)", diff.decode())
    (wanted,) = parse_ranges([release])
    with Index() as index:
        wheel = zipfile.ZipFile(index.fetch(wanted.some_of(index.releases(wanted.name))[0]))
    around = re.compile(
        r"\w+/__init__\.py|trl/.*(po|kto)_trainer\.py" + r"|.*-info/.*" * has_metadata
    )
    changed = changed[::10] if len(changed) > 10 else changed
    files = [each for each in wheel.namelist() if each in changed or around.fullmatch(each)]
    wheel.extractall(tmp_path, files)
    made = {}
    for path in (tmp_path / each for each in files if each.endswith(".py")):
        codemod = as_codemod(name)(CodemodContext(filename=str(path)))
        try:
            made[path] = codemod.transform_module(libcst.parse_module(path.read_bytes())).bytes
        except SkipFile:
            continue
    pieces = re.split(rb"(?m)^(?=--- a/)", diff)
    diff = b"".join(each for each in pieces if each[6:].split(b"\n")[0].decode() in changed)
    subprocess.run(["patch", "-p1"], cwd=tmp_path, input=diff, check=True, capture_output=True)
    assert changed and made == {tmp_path / each: (tmp_path / each).read_bytes() for each in changed}
