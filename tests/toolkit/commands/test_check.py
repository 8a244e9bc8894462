"""`rewriter check`, and `rewriter diff --release`."""

# ruff: noqa: F811

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from loopback_index import DRIFTED, FIX, FIXED, STOCK, command, index  # noqa: F401

SPANNING = """\
from rewriter import Part, Transform, replace

edits = [replace("sum($X)", "max($X)")]
BOTH = Transform("both", parts=[
    Part(target="shop.cart:total", edits=edits),
    Part(target="till.cart:total", edits=edits, requires={requires!r}),
])
"""


def rows(done):
    return [re.split(r"  +", line)[1:] for line in done.out.split("\n\n")[0].splitlines()[1:]]


def requiring(requirement):
    Path("fix.py").write_text(FIX.replace("unless=", f"requires={requirement!r}, unless="))


def test_neighbours_fold_and_the_first_drift_is_explained(index, command):
    requiring("shop>=1")
    renamed = STOCK.replace("kept", "rest")
    sources = [STOCK, STOCK, STOCK, "import os\n" + STOCK, renamed, DRIFTED, DRIFTED, FIXED, STOCK]
    for version, source in zip(["0.1", "0.2", *"1234567"], sources, strict=True):
        index.add(version, source)
    index.add_file("shop-8.tar.bz2", b"")
    done = command("check", "fix.py", "--releases", "shop")
    assert rows(done) == [
        ["shop 0.1 to 0.2", "2", "out-of-range", "requires shop>=1"],
        ["shop 1 to 2", "2", "applies", "+1 -1 in total"],
        ["shop 3", "1", "applies", "+1 -1 in total"],
        ["shop 4 to 5", "2", "drifted", "in total"],
        ["shop 6", "1", "not-needed"],
        ["shop 7", "1", "applies", "+1 -1 in total"],
        ["shop 8", "1", "unavailable", "shop: the release has no wheel, .tar.gz or .zip"],
    ]
    assert re.findall(r"fix drifted on (.*?):", done.out) == ["shop 4"]
    assert "shop/cart.py:3" in done.out and "sum(kept, start=1)" in done.out
    assert (done.status, done.err) == (1, "")


def test_json_has_one_object_a_release(index, command):
    index.add("1.0")
    index.add("2.0")
    first, second = command("check", "fix.py", "--releases", "shop", "--format", "json").out
    assert first == {
        "transform": "fix",
        "target": "shop.cart:total",
        "release": "shop==1.0",
        "versions": {"shop": "1.0"},
        "outcome": "applies",
        "reason": "",
        "diff": "--- a/shop/cart.py\n+++ b/shop/cart.py\n@@ -1,3 +1,3 @@\n def total(prices):\n"
        "     kept = list(prices)\n-    return sum(kept)\n+    return max(kept)\n",
        "notes": [],
    }
    assert second == first | {"release": "shop==2.0", "versions": {"shop": "2.0"}}


def test_drift_says_where_the_code_went(index, command):
    moved = {"shop/cart.py": "def total(prices):\n    return 0\n", "shop/new/sums.py": STOCK}
    index.add("1.0", members=moved)
    done = command("check", "fix.py", "--releases", "shop")
    assert "the pattern does match in shop.new.sums:total (shop/new/sums.py:3)" in done.out


def test_a_glob_is_one_verdict(index, command):
    Path("fix.py").write_text(FIX.replace("shop.cart:", "shop.*.cart:"))
    index.add("1.0", members={"shop/a/cart.py": STOCK, "shop/b/cart.py": DRIFTED})
    (found,) = command("check", "fix.py", "--releases", "shop", "--format", "json").out
    assert (found["outcome"], found["target"]) == ("drifted", "shop.b.cart:total")
    assert found["diff"].startswith("--- a/shop/a/cart.py")


def test_the_few_that_a_glob_passes_over_are_named(index, command):
    Path("fix.py").write_text(
        "from rewriter import *\nFIX = Transform('fix', target='shop.*:*', where='1', edits=delete('1'))"
    )
    changed = "def f():\n    1\ndef g():\n    1\n"
    for version, more in (
        ("1.0", "def h():\n    2\n"),
        ("2.0", "def i():\n    2\ndef j():\n    2\n"),
    ):
        index.add(version, members={"shop/a.py": changed, "shop/b.py": more})
    check = "check", "fix.py", "--releases", "shop"
    assert command(*check).out.endswith("fix on shop 1.0 passes over these:\n  h has no `1`\n")
    assert [each["notes"] for each in command(*check, "--format", "json").out] == [
        ["h has no `1`"],
        [],
    ]


def test_strict_fails_when_a_release_leaves_the_range(index, command):
    requiring("shop<2")
    index.add("1.0")
    strict = ("check", "fix.py", "--releases", "shop", "--strict")
    assert command(*strict).status == 0
    index.add("2.0")
    assert (command(*strict).status, command(*strict[:-1]).status) == (1, 0)


def test_without_releases_it_looks_at_what_is_installed(index, command, toy):
    toy.write("shop.cart", DRIFTED)
    toy.release("shop", "1.5")
    done = command("check", "fix.py")
    assert (done.status, rows(done)) == (1, [["shop 1.5", "1", "drifted", "in total"]])
    assert index.requests == []


def test_the_installed_release_plays_no_part(index, command, toy):
    requiring("shop<2")
    toy.write("shop.cart", DRIFTED)
    toy.release("shop", "9")
    index.add("1.0")
    assert rows(command("check", "fix.py", "--releases", "shop"))[0][2] == "applies"


def test_unasked_transforms_of_other_packages_are_left_out(index, command):
    source = "class Trainer:\n    def _inner_training_loop(self):\n        pass\n"
    index.add("4.47.0", name="transformers", members={"transformers/trainer.py": source})
    done = command("check", "--releases", "transformers", "--format", "json")
    assert [each["transform"] for each in done.out] == ["fsdp-delay-optimizer", "lm-low-memory"]


def test_a_distribution_whose_package_has_another_name(index, command):
    index.add("1.0", name="PyShop", members={"shop/cart.py": STOCK})
    done = command("check", "fix.py", "--releases", "PYSHOP")
    assert rows(done) == [["pyshop 1.0", "1", "applies", "+1 -1 in total"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "fix.py", "--releases", "shop=1.0"], "does not name releases"),
        (["check", "fix.py", "--releases", "shop>1", "--releases", "Shop<3"], "named twice"),
        (["check", "fix.py", "--releases", "till"], "neither a target nor a requirement of fix"),
        (["check", "fix.py", "--releases", "shop", "--releases", "till"], "or requires till"),
        (["check", "--releases", "till"], "or requires till"),
        (["diff", "fix.py", "--release", "shop>=1"], "rewriter check --releases 'shop>=1'"),
        (["diff", "fix.py", "--release", "shop==7"], "no release of shop"),
    ],
)
def test_a_wrong_call(index, command, arguments, words):
    index.add("1.0")
    index.add("1.0", name="till")
    done = command(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err


@pytest.fixture
def spanning(index, command):
    index.add("1.0", requires=["Till<3", "till<2; extra == 'old'"])
    index.add("2.0")
    for version, source in (("1", STOCK), ("2", STOCK), ("3", DRIFTED), ("4rc1", STOCK)):
        index.add(version, source, name="till")

    def run(*ranges, requires=None):
        Path("fix.py").write_text(SPANNING.format(requires=requires))
        done = command("check", "fix.py", "--format", "json", *(f"--releases={r}" for r in ranges))
        return [(e["release"], *sorted(e["versions"].items()), e["outcome"]) for e in done.out]

    return run


def test_an_unnamed_package_stands_at_the_newest_release_that_fits(spanning):
    assert spanning("shop") == [
        ("shop==1.0", ("shop", "1.0"), ("till", "2"), "applies"),
        ("shop==2.0", ("shop", "2.0"), ("till", "3"), "drifted"),
    ]
    assert spanning("shop>1", requires="till<2") == [
        ("shop==2.0", ("shop", "2.0"), ("till", "1"), "applies")
    ]


def test_one_release_is_held_while_a_range_is_gone_through(spanning):
    assert spanning("till==4rc1", "shop") == [
        ("shop==1.0", ("shop", "1.0"), ("till", "4rc1"), "applies"),
        ("shop==2.0", ("shop", "2.0"), ("till", "4rc1"), "applies"),
    ]


def test_two_ranges_are_gone_through_in_turn(spanning):
    assert spanning("shop>1", "till<3") == [
        ("shop==2.0", ("shop", "2.0"), ("till", "2"), "applies"),
        ("till==1", ("shop", "2.0"), ("till", "1"), "applies"),
        ("till==2", ("shop", "2.0"), ("till", "2"), "applies"),
    ]


def test_a_package_that_is_only_required_is_not_fetched(index, command):
    requiring(["shop", "till>=2"])
    wheel = index.add("1.0")
    index.add("1", name="till")
    index.add("2", name="till")
    done = command("check", "fix.py", "--releases", "till")
    assert [row[2] for row in rows(done)] == ["out-of-range", "applies"]
    assert index.downloads == [wheel]


def test_the_diff_of_a_release_is_that_of_its_installation(index, command, toy):
    index.add("1.0")
    index.add("2.0", DRIFTED)
    published = command("diff", "fix.py", "--release", "shop==1.0")
    assert "+    return max(kept)\n" in published.out
    toy.write("shop.cart", STOCK)
    assert command("diff", "fix.py") == published
    drifted = command("diff", "fix.py", "--release", "shop==2.0")
    assert (drifted.status, drifted.out) == (1, "")
    assert "fix drifted on shop 2.0" in drifted.err


def test_the_diff_across_packages(spanning, index, command):
    Path("fix.py").write_text(SPANNING.format(requires=None))
    diff = ("diff", "fix.py", "--format", "json", "--release", "shop==2.0", "--release")
    assert [(e["release"], e["versions"], e["outcome"]) for e in command(*diff, "till==1").out] == [
        ("shop==2.0", {"shop": "2.0", "till": "1"}, "applies"),
        ("till==1", {"shop": "2.0", "till": "1"}, "applies"),
    ]
    index.add_file("till-5.tar.bz2", b"")
    (found,) = command(*diff, "till==5").out
    assert (found["outcome"], found["reason"]) == (
        "unavailable",
        "till: the release has no wheel, .tar.gz or .zip",
    )


@pytest.mark.parametrize(
    "words", [["check", "--releases", "shop>=1"], ["diff", "--release", "shop==1.0"]]
)
def test_transforms_of_another_package_are_named_as_skipped(index, command, words):
    index.add("1.0")
    with open("fix.py", "a") as file:
        file.write("OTHER = Transform('other', target='till:open', edits=[replace('1', '2')])\n")
    done = command(*words, "fix.py", "--format", "json")
    assert (done.status, [each["transform"] for each in done.out]) == (0, ["fix"])
    assert done.err == "rewriter: skipped other, which does not concern shop\n"


def test_a_terminal_gets_a_progress_bar(index):
    index.add("1.0")
    index.add("2.0")
    reading, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "rewriter", "check", "fix.py", "--releases", "shop"]
    variables = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=terminal, env=variables) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(reading, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
        assert run.stdout.read().startswith(b"Transform")
    assert b"Checking releases" in shown and b"2/2" in shown
