"""Cuts the golden file of a shipped transform down to a seeded sample of its releases.

A golden file covers some two hundred releases, and neighbours with the same result share an entry.
The sample has one release of each entry, so every distinct result is still compared.
`tools/benchmark_goldens.py` compares all releases.
"""

import hashlib
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

import shipped_goldens

# It edits two hundred functions, and has a new result on almost every release of transformers.
_CHOSEN_RELEASES = {
    "lm-low-memory": {
        "transformers": {"4.47.0", "5.27.1"},
        "trl": {"0.15.2", "0.25.1", "1.14.0", "1.20.0"},
    }
}


@dataclass(frozen=True)
class Comparison:
    """A golden file, and the requirements that select the releases which it lists."""

    path: Path
    releases: list[str]


def whole(path):
    first_releases = shipped_goldens.FIRST_RELEASES
    packages = shipped_goldens.packages_by_transform()[path.stem]
    return Comparison(path, [f"{package}>={first_releases[package]}" for package in packages])


def sampled(path, folder):
    """Write a copy of the golden file at `path` into `folder`, with only the sampled releases."""
    content = tomllib.loads(path.read_text("utf-8"))
    sample = _CHOSEN_RELEASES.get(path.stem) or _one_of_each_result(content["results"])
    left_out = {package: [] for package in sample}
    for result in content["results"]:
        wanted = sample[result["package"]]
        left_out[result["package"]] += [each for each in result["releases"] if each not in wanted]
        result["releases"] = [each for each in result["releases"] if each in wanted]
    copy = folder / path.name
    copy.write_text(tomli_w.dumps(content), "utf-8")
    shutil.copy(path.with_name("releases.toml"), folder)

    # Releases are left out by name, so that one that is pinned but has no entry is still reported.
    requirements = []
    for package in shipped_goldens.packages_by_transform()[path.stem]:
        clauses = [f">={shipped_goldens.FIRST_RELEASES[package]}"]
        clauses += [f"!={version}" for version in left_out[package]]
        requirements.append(package + ",".join(clauses))
    return Comparison(copy, requirements)


def _one_of_each_result(results):
    """For each package, one release of each of its results, and its newest release."""
    sample, newest = {}, {}
    for result in results:
        package, releases = result["package"], result["releases"]
        sample.setdefault(package, set()).add(min(releases, key=_seeded_rank))
        newest[package] = releases[-1]
    # While the releases of one package are gone through, the others stand at their newest.
    for package, version in newest.items():
        sample[package].add(version)
    return sample


def _seeded_rank(version):
    """An order that looks random, and is the same for all files so that they share their wheels."""
    return hashlib.sha256(version.encode()).digest()
