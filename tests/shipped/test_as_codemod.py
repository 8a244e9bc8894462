"""Each shipped transform as a codemod, on the files of published wheels."""

import functools
import itertools
import re
import subprocess
import sys
from contextlib import suppress

import libcst
import pytest
from libcst.codemod import CodemodContext, SkipFile

import shipped_goldens
from rewriter import as_codemod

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
# Files that state the release, or that are much like those which a transform changes.
NEIGHBOUR = re.compile(r"\w+/__init__\.py|trl/.*(po|kto)_trainer\.py")


def test_every_shipped_transform_has_a_case():
    assert {name for name, _ in CASES} == shipped_goldens.packages_by_transform().keys()


def command_line_diffs(name, release):
    """What `rewriter diff` prints, by the path of each file that it changes."""
    command = [sys.executable, "-m", "rewriter", "diff", name, "--release", release]
    if name in ("dpo-low-memory", "preference-low-memory"):
        command += ["--release", "accelerate==1.16.0"]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    diffs = {}
    for diff in re.split(rb"(?m)^(?=--- a/)", printed)[1:]:
        path = diff.splitlines()[0].removeprefix(b"--- a/").decode()
        diffs[path] = diffs.get(path, b"") + diff
    return diffs


@functools.cache
def parsed(source):
    return libcst.parse_module(source)


def codemod_results(name, folder, paths):
    """The new content of each of these files that the codemod does not skip."""
    results = {}
    for path in paths:
        codemod = as_codemod(name)(CodemodContext(filename=str(folder / path)))
        with suppress(SkipFile):
            results[path] = codemod.transform_module(parsed((folder / path).read_bytes())).bytes
    return results


def with_and_without_metadata():
    """Each case in both ways. Without --whole, the cases take one way or the other in turn."""
    for (name, release), has_metadata in zip(CASES, itertools.cycle([False, True])):
        yield pytest.param(name, release, has_metadata)
        yield pytest.param(name, release, not has_metadata, marks=pytest.mark.whole)


@pytest.mark.parametrize(("name", "release", "has_metadata"), list(with_and_without_metadata()))
def test_it_gives_what_the_diff_gives(name, release, has_metadata, tmp_path, wheels, sample):
    diffs = command_line_diffs(name, release)
    changed = sample(diffs, 2)
    with shipped_goldens.open_wheel(release) as wheel:
        neighbours = [path for path in wheel.namelist() if NEIGHBOUR.fullmatch(path)]
        wheel.extractall(tmp_path, [*changed, *neighbours])
        if has_metadata:
            wheel.extractall(tmp_path, [path for path in wheel.namelist() if "-info/" in path])
    unchanged = sample(set(neighbours) - diffs.keys(), 1)

    results = codemod_results(name, tmp_path, [*changed, *unchanged])
    diff = b"".join(diffs[path] for path in changed)
    subprocess.run(["patch", "-p1"], cwd=tmp_path, input=diff, check=True, capture_output=True)
    assert changed
    assert results == {path: (tmp_path / path).read_bytes() for path in changed}
