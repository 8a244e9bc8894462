"""What the golden files say of the installed releases is what a real `rewrite` does to them."""

import json
import subprocess
import sys
from importlib import metadata

import pytest

import shipped_goldens
from rewriter import rewrite

INSTALLED = {
    found.name.lower(): metadata.version(found.name)
    for found in metadata.distributions()
    if found.name.lower() in shipped_goldens.FIRST_RELEASES
}
PACKAGES = {
    name: packages
    for name, packages in shipped_goldens.packages_by_transform().items()
    if INSTALLED.keys() >= set(packages)
}


def changed_lines(diff):
    return [
        line for line in diff.splitlines() if line[0] in "+-" and line[:4] not in ("--- ", "+++ ")
    ]


def test_this_environment_has_a_library_to_compare():
    assert PACKAGES


@pytest.mark.filterwarnings("ignore::rewriter.RewriteWarning")
@pytest.mark.parametrize("name", PACKAGES)
def test_the_golden_diff_is_that_of_a_real_rewrite(name, monkeypatch, undo_rewrites):
    monkeypatch.setenv("PJRT_DEVICE", "CPU")
    monkeypatch.setenv("TPU_SKIP_MDS_QUERY", "1")
    report = rewrite(name)
    package = report.results[0].target.partition(".")[0]

    golden = shipped_goldens.read(name)
    (entry,) = (
        result
        for result in golden["results"]
        if result["package"] == package and INSTALLED[package] in result["releases"]
    )
    assert report.outcome == entry["outcome"].replace("applies", "applied")
    changing = [words for words in map(str.split, entry.get("functions", ())) if "change" in words]
    # Beside this package's release, the golden file has the newest of any other.
    changing = [words for words in changing if words[0].startswith(f"{package}.")]
    own = (r for r in report.results if r.diff and r.target.startswith(f"{package}."))
    assert [(r.target, changed_lines(r.diff)) for r in own] == [
        (words[0], changed_lines(golden["changes"][words[3]])) for words in changing
    ]

    # With its context and line numbers, which a golden file leaves out.
    monkeypatch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)
    releases = [f"--release={each}=={INSTALLED[each]}" for each in PACKAGES[name]]
    command = [sys.executable, "-m", "rewriter", "diff", name, *releases, "--format=json"]
    published = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert [each["diff"] for each in published] == [result.diff for result in report.results]
