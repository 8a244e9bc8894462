"""Every shipped transform on the pinned releases. `tools/goldens` refreshes the files."""

import pytest

import shipped_goldens
from shipped_goldens import FIXTURES

PACKAGES = shipped_goldens.packages_by_transform()


@pytest.mark.parametrize("name", PACKAGES)
def test_golden(name, golden, golden_comparison):
    comparison = golden_comparison(FIXTURES / f"{name}.toml")
    golden(name, comparison.path, releases=comparison.releases)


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
