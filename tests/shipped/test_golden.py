"""Every shipped transform on every pinned release. `tools/goldens` refreshes the files."""

import shutil

import pytest
import tomli_w

import shipped_goldens
from shipped_goldens import FIRST_RELEASES, FIXTURES

PACKAGES = shipped_goldens.packages_by_transform()
# Its two hundred functions take minutes on all releases. `tools/goldens` still goes through them all.
SAMPLED = {"lm-low-memory": {"4.47.0", "5.27.1", "0.15.2", "0.25.1", "1.14.0", "1.20.0"}}


@pytest.mark.parametrize("name", PACKAGES)
def test_golden(name, golden, monkeypatch, request, tmp_path):
    monkeypatch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)
    ranges = {package: f"{package}>={FIRST_RELEASES[package]}" for package in PACKAGES[name]}
    path = FIXTURES / f"{name}.toml"
    if name in SAMPLED and not request.config.getoption("--update-golden"):
        content, path = shipped_goldens.read(name), tmp_path / path.name
        for result in content["results"]:
            others = set(result["releases"]) - SAMPLED[name]
            ranges[result["package"]] += "".join(f",!={version}" for version in others)
            result["releases"] = list(SAMPLED[name].intersection(result["releases"]))
        path.write_text(tomli_w.dumps(content), "utf-8")
        shutil.copy(FIXTURES / "releases.toml", tmp_path)
    golden(name, path, releases=list(ranges.values()))


@pytest.mark.parametrize("name", PACKAGES)
def test_a_shipped_transform_applies_somewhere_and_drifts_nowhere(name):
    results = shipped_goldens.read(name)["results"]
    assert [result["releases"] for result in results if result["outcome"] == "drifted"] == []
    assert any(result["outcome"] == "applies" for result in results)


def test_the_fsdp_clause_is_missing_from_one_release():
    results = shipped_goldens.read("fsdp-delay-optimizer")["results"]
    assert [(r["releases"], r["outcome"]) for r in results if r["outcome"] != "not-needed"] == [
        (["4.47.0"], "applies")
    ]


def test_no_golden_file_outlives_its_transform():
    assert {path.stem for path in FIXTURES.glob("*.toml")} == {*PACKAGES, "releases"}
