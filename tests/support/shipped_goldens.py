"""The shipped transforms, their golden files, and the releases that those cover."""

import functools
import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from rewriter import cache

FIXTURES = Path(__file__).parents[2] / "fixtures"
FIRST_RELEASES = {"transformers": "4.36.0", "trl": "0.10.1", "accelerate": "0.26.0"}

# Read at collection, before conftest.py gives the tests an empty cache: the wheels are over 1 GB.
USER_CACHE = cache.directory()


@functools.cache
def packages_by_transform():
    """The packages that each shipped transform targets or requires."""
    from rewriter_transforms.provider import TRANSFORMS

    command = [sys.executable, "-m", "rewriter", "list", *TRANSFORMS, "--format", "json"]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    packages = {}
    for row in rows:
        modules = [target.partition(":")[0] for target in row["targets"]]
        targeted = {module.partition(".")[0] for module in modules}
        required = {Requirement(requirement).name for requirement in row["requires"]}
        packages[row["transform"]] = sorted(targeted | required)
    return packages


def read(name):
    return tomllib.loads((FIXTURES / f"{name}.toml").read_text("utf-8"))


def open_wheel(release):
    # Every test process imports this module, and most fetch nothing.
    from rewriter.releases.index import Index
    from rewriter.releases.release import parse_ranges

    (wanted,) = parse_ranges([release])
    with Index() as index:
        return zipfile.ZipFile(index.fetch(wanted.select_or_raise(index.releases(wanted.name))[0]))
