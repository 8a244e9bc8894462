"""`rewriter.testing` and its pytest fixtures."""

# ruff: noqa: F811

import hashlib
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from libcst.codemod import CodemodContext
from libcst.codemod.commands.rename import RenameCommand

import doc_examples
import rewriter
from loopback_index import DRIFTED, FIXED, STOCK, index  # noqa: F401
from rewriter import (
    RewriteError,
    RewriteWarning,
    Transform,
    insert_after,
    insert_before,
    replace,
    testing,
)
from rewriter_transforms import provider

GOLDEN, PINS = Path("golden/fix.toml"), Path("golden/releases.toml")
MAX = replace("sum($X)", "max($X)")


def golden(edit=MAX, releases="shop", update=False, **options):
    fix = Transform("fix", target="shop.cart:total", edits=[edit], unless="max($_)", **options)
    testing.assert_golden(fix, GOLDEN, releases=releases, update=update)


def pytest_run(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def recorded(index):
    for version, source in enumerate([STOCK, "import os\n\n\n" + STOCK, DRIFTED, FIXED, STOCK], 1):
        index.add(f"{version}.0", source)
    index.add("6.0rc1")
    index.add_file("shop-7.0.tar.gz", b"")
    golden(update=True)
    return index


def test_a_file_holds_each_change_once_and_no_other_code(recorded):
    content = tomllib.loads(GOLDEN.read_text())
    assert [(result["releases"], result["outcome"]) for result in content["results"]] == [
        (["1.0", "2.0"], "applies"),
        (["3.0"], "drifted"),
        (["4.0"], "not-needed"),
        (["5.0"], "applies"),
        (["7.0"], "unavailable"),
    ]
    assert list(content["changes"].values()) == ["-    return sum(kept)\n+    return max(kept)\n"]
    assert "prices" not in GOLDEN.read_text() and "start=1" not in GOLDEN.read_text()
    wheel = "shop-1.0-py3-none-any.whl"
    pin = {"wheel": wheel, "sha256": hashlib.sha256(recorded.files[wheel]).hexdigest()}
    assert tomllib.loads(PINS.read_text())["releases"]["shop"]["1.0"] == pin


def test_a_codemod_is_recorded_with_its_import(index):
    index.add("1.0", STOCK)
    rename = RenameCommand(CodemodContext(), "builtins.sum", "math.fsum")
    golden(rename, update=True)
    (change,) = tomllib.loads(GOLDEN.read_text())["changes"].values()
    assert "+from math import fsum\n" in change and "+    return fsum(kept)\n" in change
    golden(rename)
    with pytest.raises(AssertionError):
        golden(RenameCommand(CodemodContext(), "builtins.sum", "math.prod"))


def test_a_second_update_changes_nothing(recorded):
    before = GOLDEN.read_bytes(), PINS.read_bytes()
    golden(update=True)
    assert (GOLDEN.read_bytes(), PINS.read_bytes()) == before


def test_only_an_update_looks_for_new_releases(recorded):
    recorded.add("8.0", DRIFTED)
    recorded.requests.clear()
    golden()
    assert recorded.requests == []
    shutil.rmtree("cache")
    golden()
    golden(update=True)
    assert '"8.0"' in PINS.read_text() and '"8.0"' in GOLDEN.read_text()


def test_it_fails_when_the_output_changes(recorded):
    with pytest.raises(AssertionError, match=r"shop 1.0, shop 2.0, shop 5.0: changed") as raised:
        golden(replace("sum($X)", "min($X)"))
    assert "+    +    return min(kept)" in str(raised.value)


def test_it_fails_when_the_same_line_lands_elsewhere(recorded):
    golden(insert_before("kept = $_", "print()"), update=True)
    with pytest.raises(AssertionError, match="changed"):
        golden(insert_after("kept = $_", "print()"))


def test_it_fails_when_an_outcome_changes(recorded):
    with pytest.raises(AssertionError, match=r"(?s)shop 1.0: changed.*\+out-of-range"):
        golden(requires="shop>=2")


def test_it_fails_when_a_pinned_release_has_no_entry(recorded):
    GOLDEN.write_text(GOLDEN.read_text().replace('"2.0",', ""))
    with pytest.raises(AssertionError, match=r"shop 2\.0: pinned, but without an entry"):
        golden()


def test_it_fails_when_an_entry_is_no_longer_checked(recorded):
    with pytest.raises(AssertionError, match=r"shop 1\.0: has an entry, but"):
        golden(releases="shop>=2")


def test_it_fails_without_a_file(index):
    with pytest.raises(AssertionError, match="--update-golden"):
        golden()
    assert not GOLDEN.parent.exists()


@pytest.mark.parametrize("update", [False, True])
def test_a_wheel_that_differs_from_its_pin_is_refused(recorded, update):
    before = PINS.read_text()
    shutil.rmtree("cache")
    recorded.add("1.0", STOCK + "# built again\n")
    with pytest.raises(RewriteError, match="wrong hash"):
        golden(update=update)
    assert PINS.read_text() == before


def test_a_release_stays_pinned_when_it_is_yanked(recorded):
    before = GOLDEN.read_text()
    recorded.add("1.0", yanked=True)
    golden(update=True)
    assert GOLDEN.read_text() == before


def test_a_package_that_is_only_consulted_is_pinned_too(index):
    index.add("1.0", hashes={})
    index.add("1", name="till")
    index.add("2", name="till")
    golden(requires="till>=1", update=True)
    assert list(tomllib.loads(PINS.read_text())["releases"]["till"]) == ["2"]
    index.stop()
    golden(requires="till>=1")


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        (GOLDEN, "format = 1", "format = 2", "has format 2"),
        (PINS, "format = 1", "", "has format None"),
        (GOLDEN, "[changes]", "<<<<<<< HEAD", "cannot read"),
        (GOLDEN, "outcome =", "other =", "not a golden file"),
        (PINS, "sha256 =", "md5 =", "malformed"),
    ],
)
def test_a_file_that_cannot_be_read(recorded, path, old, new, words):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(RewriteError, match=words):
        golden()


def test_files_as_an_editor_on_windows_saves_them(recorded):
    for path in (GOLDEN, PINS):
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    golden()


@pytest.mark.parametrize("code", ["print('''é''')", r'print("\n", "\\")', 'print("\x7f\x0c")'])
def test_any_code_can_be_recorded(index, code):
    index.add("1.0")
    golden(insert_before("return $_", code), update=True)
    assert list(tomllib.loads(GOLDEN.read_text("utf-8"))["changes"].values()) == [f"+    {code}\n"]
    golden(insert_before("return $_", code))


def test_undoing_spares_what_was_there_before(toy):
    lib = toy.load("def f():\n    return 1 + 10\n")
    rewriter.rewrite(lib.f, replace("1", "2"))
    with pytest.raises(KeyError), testing.undo_rewrites():
        rewriter.rewrite(lib.f, replace("10", "20"))
        toy.write("later", "def g():\n    return 1\n")
        rewriter.schedule(Transform("later", target="later:g", edits=[replace("1", "2")]))
        assert (lib.f(), len(rewriter.status())) == (22, 3)
        raise KeyError
    assert (lib.f(), len(rewriter.status())) == (12, 1)
    assert __import__("later").g() == 1


@pytest.mark.parametrize(
    "page", ["docs/guides/upgrades.md", "tests/released/ce474e2/docs/upgrades.md"]
)
def test_the_manual_s_tests_under_pytest(index, tmp_path, page):
    doc_examples.write_files(doc_examples.ROOT / page, tmp_path)
    source = "import numpy as np\nclass Trainer:\n    def evaluation_loop(self, all_losses):\n"
    members = {"transformers/trainer.py": source + "        return all_losses.mean()\n"}
    index.add("5.22.0", name="transformers", members=members)
    Path("tests/test_undo.py").write_text(
        "import textwrap, rewriter\n"
        "def test_installs(undo_rewrites):\n"
        "    rewriter.rewrite(textwrap.wrap, rewriter.replace('return $_', 'return 0'))\n"
        "def test_undone():\n"
        "    assert textwrap.wrap('a') == ['a']\n"
    )
    assert "3 passed" in pytest_run("--update-golden").stdout
    assert "np.nanmean(all_losses)" in Path("tests/golden/eval-nanmean.toml").read_text()
    Path("patches.py").write_text(Path("patches.py").read_text().replace("np.nanmean", "np.median"))
    failed = pytest_run().stdout
    assert "1 failed, 2 passed" in failed and "transformers 5.22.0: changed" in failed


def test_an_unrelated_run_imports_nothing_of_the_toolkit(index):
    Path("test_unrelated.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    assert 'pytest_rewriter' in sys.modules\n"
        "    assert not {'rewriter', 'libcst', 'unearth', 'rich'} & sys.modules.keys()\n"
    )
    assert "1 passed" in pytest_run().stdout


def test_a_file_of_an_earlier_edition_is_compared_on_the_functions_that_it_lists(
    index, monkeypatch
):
    def compare(target, edit=MAX, update=False):
        fix = Transform("fix", target=target, edits=[edit])
        testing.assert_golden(fix, GOLDEN, releases="shop", update=update)

    index.add("1.0", f"def added(prices):\n    return sum(prices)\n\n\n{STOCK}")
    compare("shop.cart:tot*", update=True)
    with pytest.raises(AssertionError, match=r"\+shop.cart:added applies"):
        compare("shop.cart:*")

    monkeypatch.setitem(provider.EDITIONS, "fix", 2)
    with pytest.warns(RewriteWarning, match="fix now edits functions that .* does not list"):
        compare("shop.cart:*")
    with pytest.warns(RewriteWarning), pytest.raises(AssertionError, match=r"return min\(kept\)"):
        compare("shop.cart:*", edit=replace("sum($X)", "min($X)"))

    compare("shop.cart:tot*", update=True)
    assert tomllib.loads(GOLDEN.read_text())["edition"] == 2
    with pytest.raises(AssertionError, match=r"\+shop.cart:added applies"):
        compare("shop.cart:*")
