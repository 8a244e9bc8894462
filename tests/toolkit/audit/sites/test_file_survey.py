"""Caching by file, and large or odd input."""

import pytest

from found_sites import described, sites_of
from rewriter.audit.sites import file_survey

FILES = {
    "app/__init__.py": "",
    "app/names.py": "from lib.core import Runner as Target",
    "app/between.py": "from .names import Target\nAlias = Target",
    "app/patches.py": "from .between import Alias\nAlias.step = lambda self: 0",
    "app/apart.py": "import lib\nlib.limit = 1",
}


@pytest.fixture
def surveyed(monkeypatch):
    """The files that are gone through, and not taken from the cache."""
    found, survey_batch = [], file_survey._survey_batch

    def noting(batch):
        found.extend(batch.paths)
        return survey_batch(batch)

    monkeypatch.setattr(file_survey, "_survey_batch", noting)
    return found


def test_an_edit_renews_the_file_and_those_that_rest_on_it(surveyed, monkeypatch, tmp_path):
    monkeypatch.setenv("REWRITER_CACHE_DIR", str(tmp_path))
    first = sites_of(FILES)
    surveyed.clear()
    assert (sites_of(FILES), surveyed) == (first, [])
    edited = sites_of(FILES | {"app/names.py": "from lib.core import Walker as Target"})
    assert surveyed == ["app/names.py", "app/between.py", "app/patches.py"]
    assert described(edited.patches[1]) == "lib.core.Walker.step = OwnFunction"


def test_a_new_file_may_change_what_an_import_means():
    assert len(sites_of({"patches.py": "import lib\nlib.limit = 1"}).patches) == 1
    assert sites_of({"patches.py": "import lib\nlib.limit = 1", "lib.py": ""}).patches == ()


PATCH = "lib.limit = 1\n"
RE_EXPORTS = {f"m{n}.py": f"from m{n + 1} import lib" for n in range(20)} | {"m20.py": "import lib"}
LARGE = {
    "400 elif branches": {
        "a.py": "import lib\ndef f(x):\n    if x == 0: pass\n"
        + "".join(f"    elif x == {n}: y = {n}\n" for n in range(400))
        + f"    else: {PATCH}"
    },
    "a sum of 400 strings": {"a.py": f"import lib\nx = {' + '.join(['str(1)'] * 400)}\n{PATCH}"},
    "20 re-exports": RE_EXPORTS | {"a.py": f"from m0 import lib\n{PATCH}"},
    "a list that grows in branches and loops": {
        "a.py": "import lib, os\nfound = [len]\n"
        + "for a in (1, 2, 3):\n    if os.a: found.append(a)\n    found.extend(found)\n" * 30
        + PATCH
    },
    "helpers that pass a callback around": {
        "a.py": "import lib\ndef f0(g): return g\n"
        + "".join(f"def f{n + 1}(g): return [{f'f{n}(g), ' * 8}]\n" for n in range(8))
        + f"f8(lambda: 0)\n{PATCH}"
    },
    "5,000 ifs": {
        "a.py": "import lib, os\n" + "".join(f"if os.a: x{n} = 1\n" for n in range(5000)) + PATCH
    },
}


@pytest.mark.parametrize("files", LARGE.values(), ids=LARGE)
def test_a_patch_is_found_in_large_input(files):
    sites = sites_of(files)
    assert (list(map(described, sites.patches)), sites.skipped) == (["lib.limit = Data"], ())


def test_a_key_of_5000_digits():
    (patch,) = sites_of({"a.py": f"import lib\nlib.TABLE[0x{'f' * 5000}] = len"}).patches
    assert described(patch) == "lib.TABLE.[*] = Borrowed"


def test_what_cannot_be_followed_is_named():
    loops = "".join(f"{'    ' * n}for x{n} in range_:\n" for n in range(1, 8))
    text = f"range_ = {tuple(range(20))}\ndef f():\n{loops}{'    ' * 8}exec(x1)"
    (skipped,) = sites_of({"a.py": text}).skipped
    assert skipped.startswith("a.py: f takes more than 100,050 steps")
