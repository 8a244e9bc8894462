"""What `rewriter audit` prints: the groups by cause, the keys of JSON, and GitHub's annotations."""

import os
import textwrap
from pathlib import Path

import pytest

from rewriter.commands import main

CART = """\
class Cart:
    def add(self, item): ...
    def total(self, prices):
        kept = [price for price in prices if price > 0]
        amount = sum(kept) / max(len(kept), 1)
        log(amount, kept)
        return round(amount, 2)
    def tax(self): ...
class Basket(Cart): ...
RATE = 1
"""
OLD = {
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "shop/legacy.py": "def first(): ...\ndef second(): ...\n",
}
NEW = {
    "shop/__init__.py": "",
    "shop/cart.py": CART.replace("    def tax(self): ...\n", "").replace(
        "        return",
        f"        check()\n        amount += {'fee() + ' * 30}1\n        check()\n        return",
    ),
}
FLAGS = "--baseline=shop==1", "--release=shop==2"
BASELINE = "the baseline for shop 2 is shop 1, as --baseline says"
PRELUDE = "from shop.cart import Cart, Basket\nimport shop.cart\n"
COPY = textwrap.dedent(CART[CART.index("    def total") : CART.index("    def tax")])
COPY = COPY.replace("2)", "3)") + "Cart.total = total\n"


@pytest.fixture(autouse=True)
def shop(index):
    index.add("1", members=OLD)
    index.add("2", members=NEW)


def test_one_cause_stands_once_above_its_sites(audit):
    files = {
        "a.py": "from shop.legacy import first, second\n",
        "b.py": f"import shop.legacy\n{PRELUDE}Cart.add = lambda *_: 0\nshop.cart.RATE = 2",
        "c.py": f"{PRELUDE}Cart.tax = lambda self: 0\n",
    }
    done = audit(files, *FLAGS, form="text")
    assert done.out.splitlines() == [
        "shop.legacy is gone (5 sites on shop 2)",
        "    project/a.py:1: target-missing: shop.legacy:first",
        "    project/a.py:1: target-missing: shop.legacy:second",
        "    project/b.py:1: target-missing: shop.legacy",
        "    project/b.py:4: blocked: shop.cart:Cart.add",
        "    project/b.py:5: blocked: shop.cart:RATE",
        "        for each of these: it cannot be installed, since b.py:1 fails",
        "project/c.py:3: target-missing on shop 2: shop.cart:Cart.tax",
        "    shop.cart:Cart has no tax",
        BASELINE,
        "3 patches and 3 uses: 4 target-missing, 2 blocked",
    ]
    patches = audit({}, *FLAGS, "--patches-only").out
    assert [row["verdict"] for row in patches] == ["blocked", "blocked", "target-missing"]


LONE_SITES = {
    "inherited": (
        "Basket.tax = lambda self: 0",
        ["shop.cart:Basket has no tax", "shop.cart:Cart.tax is gone"],
    ),
    "its own": ("Cart.tax = lambda self: 0", ["shop.cart:Cart has no tax"]),
    "a module": (
        "from unittest import mock\nmock.patch('shop.legacy.first', 0).start()",
        ["shop has no legacy"],
    ),
    "a use": ("Cart().tax()", ["shop.cart:Cart.tax is gone"]),
}


@pytest.mark.parametrize(("statement", "said"), LONE_SITES.values(), ids=LONE_SITES)
def test_a_lone_site_has_its_cause_only_if_that_says_more(audit, statement, said):
    lines = audit(PRELUDE + statement, *FLAGS, form="text").out.splitlines()
    assert [line.strip() for line in lines[1:-2]] == said


def test_the_help_speaks_of_upgrades(capsys):
    for arguments in (["--help"], ["audit", "--help"]):
        with pytest.raises(SystemExit):
            main(arguments)
        assert "what an upgrade breaks" in " ".join(capsys.readouterr().out.split())


def test_patches_only_leaves_out_the_uses(audit):
    source = "import shop.legacy\n"
    assert [audit(source, *FLAGS, *flag).status for flag in ([], ["--patches-only"])] == [1, 0]


def test_one_reason_for_unknown_takes_two_lines(audit):
    lines = "".join(f"    setattr(Cart, name + '{number}', new)\n" for number in range(85))
    done = audit(f"{PRELUDE}def new(): ...\ndef apply(name):\n{lines}", *FLAGS, form="text")
    assert done.out.splitlines() == [
        "unknown at 85 sites: a name in it is computed at run time",
        "    project/patches.py:5, project/patches.py:6, project/patches.py:7 and 82 more",
        BASELINE,
        "85 patches: 85 unknown",
    ]


def test_a_stale_copy_shows_all_of_upstreams_change(audit):
    lines = audit(PRELUDE + COPY, *FLAGS, form="text").out.splitlines()
    assert [line for line in lines if line.startswith("    +")] == [
        "    +check()",
        f"    +amount += {'fee() + ' * 30}1",
        "    +check()",
    ]


CHANGES = {
    "the same code": ("Cart.add = lambda *_: 0", None, False),
    "the same value": ("shop.cart.RATE = 2", None, False),
    "a name that neither has": ("Cart.mine = lambda self: 0", None, False),
    "other code": ("Cart.total = lambda *_: 0", None, True),
    "gone": ("Cart.tax = lambda self: 0", "shop.cart:Cart.tax is gone", True),
    "gone, by a subclass": ("Basket.tax = lambda self: 0", "shop.cart:Cart.tax is gone", True),
    "gone, and read": ("Cart().tax()", "shop.cart:Cart.tax is gone", True),
}


@pytest.mark.parametrize(("statement", "cause", "has_changed"), CHANGES.values(), ids=CHANGES)
def test_the_keys_about_the_baseline(audit, statement, cause, has_changed):
    (row,) = audit(PRELUDE + statement, *FLAGS).out
    assert (row["baseline"], row["cause"], row["upstream_changed"]) == (
        "shop==1",
        cause,
        has_changed,
    )


KINDS = {
    "function": "Cart.tax = lambda self: 0",
    "wrapper": "old = Cart.add\nCart.add = lambda *a: old(*a)",
    "copy": COPY,
    "new": "Cart.mine = lambda self: 0",
    "value": "shop.cart.RATE = 2",
    "class": "class Mine(Cart): ...\ndef swap(cart: Cart):\n    cart.__class__ = Mine",
    "deletion": "del Cart.tax",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_is_the_same_on_every_release(audit, kind):
    for release in ("--release=shop==1", "--release=shop==2"):
        rows = audit(PRELUDE + KINDS[kind], "--baseline=shop==1", release).out
        assert [row["kind"] for row in rows] == [kind]


def test_putting_an_original_back_is_no_patch(audit):
    source = f"{PRELUDE}old = Cart.add\nCart.add = lambda *_: 0\ndef undo():\n    Cart.add = old"
    assert [row["line"] for row in audit(source, *FLAGS).out] == [4]


def test_pythons_own_library_has_no_release(audit):
    source = (
        "import json, logging\njson.dumps = lambda *a, **k: 0\nlogging.info = lambda *a, **k: 0"
    )
    assert [row["release"] for row in audit(source).out] == [None, None]


def test_github_gets_paths_from_the_repositorys_root(audit, command):
    audit({"sub/patches.py": f"{PRELUDE}Cart.tax = lambda self: 0"}, *FLAGS)
    Path(".git").mkdir()
    os.chdir("project/sub")
    annotation, *rest = command("audit", ".", *FLAGS, "--format=github").out.splitlines()
    assert annotation.startswith(
        "::error file=project/sub/patches.py,line=3,title=target-missing::"
    )
    assert rest == [BASELINE, "1 patch: 1 target-missing"]


def test_github_gets_no_control_character(audit):
    done = audit({"a\x1b[2J\x07.py": f"{PRELUDE}Cart.tax = lambda self: 0"}, *FLAGS, form="github")
    assert done.out.startswith("::error file=project/a\\x1b[2J\\x07.py,line=3,")


def test_github_gets_a_warning_for_a_skipped_file(audit):
    warning, *rest = audit(
        {"a\nb.py": "def f(:", "c.py": ""}, *FLAGS, form="github"
    ).out.splitlines()
    assert warning.startswith("::warning title=skipped::skipped a%0Ab.py")
    assert rest == [BASELINE, "0 patches"]


SKIPPED = {
    "nothing": ({}, 0),
    "a virtual environment, which is not the project's": ({"env/pyvenv.cfg": ""}, 0),
    "a file that does not parse": ({"broken.py": "def f(:"}, 1),
    "code that is too deep": ({"deep.py": "x = " + "1 + " * 20_000 + "1"}, 1),
}


@pytest.mark.parametrize(("files", "status"), SKIPPED.values(), ids=SKIPPED)
def test_strict_fails_on_what_was_skipped(audit, files, status):
    files = files | {"patches.py": f"{PRELUDE}Cart.add = lambda *_: 0"}
    assert [audit(files, *FLAGS, *flag).status for flag in ([], ["--strict"])] == [0, status]


def test_strict_fails_on_a_release_of_the_history_that_was_skipped(index, audit):
    index.add_file("shop-1.5.tar.gz", b"")
    flags = "--release=shop==2", "--history=shop>1", "--strict"
    done = audit(PRELUDE + COPY, *flags)
    assert (done.status, done.out[0]["verdict"]) == (1, "holds")
    assert "skipped shop 1.5" in done.err
