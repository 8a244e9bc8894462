"""What `check`, `diff` and golden files say of edits that read no text."""

# ruff: noqa: F811

import re
import shutil
import tomllib
from pathlib import Path

import pytest

from loopback_index import STOCK, command, index  # noqa: F401
from rewriter import Part, Transform, assign, define, override, testing

COMMENTED = STOCK.replace("    kept", '    """Adds up."""\n    # All of them.\n    kept')
CHANGED = STOCK.replace("list(", "sorted(")
WIDER = CHANGED.replace("(prices):", "(prices, tax=0):")


def patch(edit, target="shop.cart:total"):
    Path("fix.py").write_text(
        f"from rewriter import *\nFIX = Transform('fix', target={target!r}, edits={edit})"
    )


def rows(done):
    return [re.split(r"  +", line)[1:] for line in done.out.split("\n\n")[0].splitlines()[1:]]


@pytest.fixture
def reviewed(index, command):
    """Patches with the fingerprint that a release asks for."""

    def at(version, edit, **options):
        patch(edit.format('""'), **options)
        said = command("diff", "fix.py", "--release", f"shop=={version}").err
        patch(edit.format(re.search(r'reviewed=(".*")\n\Z', said)[1]), **options)

    for version, source in enumerate([STOCK, COMMENTED, CHANGED, CHANGED, WIDER], 1):
        index.add(str(version), source)
    return at


def test_one_check_gives_the_release_of_each_cause(reviewed, command):
    reviewed(1, "override(lambda prices: 0, reviewed={})")
    done = command("check", "fix.py", "--releases", "shop")
    assert rows(done) == [
        ["shop 1 to 2", "2", "applies", "+1 -0 in total"],
        ["shop 3 to 4", "2", "drifted", "in total: not as reviewed"],
        ["shop 5", "1", "drifted", "in total: lacks `tax`, is not as reviewed"],
    ]
    third, fifth = done.out.split("\n\n")[1:]
    assert third.startswith("fix drifted on shop 3") and fifth.startswith("fix drifted on shop 5")
    assert "from 1 to 3:" in third and re.search(
        r"-    kept = list.*\n +\+    kept = sorted", third
    )
    assert re.search(r'reviewed="5:\w{10}"\n\Z', fifth) and done.status == 1
    found = command("check", "fix.py", "--releases", "shop==3", "--format", "json").out
    assert re.search(r'(?s)\+    kept = sorted.*reviewed="3:\w{10}"\Z', found[0]["reason"])


def test_diff_compares_what_is_installed_with_the_reviewed_release(reviewed, command, toy, index):
    reviewed(2, "wrap(lambda f, *a, **k: 0, reviewed=['1:0123456789', {}, '9:0123456789'])")
    toy.write("shop.cart", CHANGED)
    toy.release("shop", "3.5", "shop/__init__.py", "shop/cart.py")
    done = command("diff", "fix.py")
    assert (
        (done.status, done.out) == (1, "")
        and "from 2 to 3.5" in done.err
        and "+    kept = sorted" in done.err
    )
    index.stop()
    shutil.rmtree("cache")
    done = command("check", "fix.py")
    assert done.status == 1 and "upstream's changes since 2 cannot be shown" in done.out


@pytest.mark.parametrize(
    ("mark", "said"),
    [("7:0123456789", "shop 7 is not published"), ("1:0123456789", "shop 1 has the digest")],
)
def test_a_mark_that_does_not_belong_to_its_release(reviewed, command, mark, said):
    patch(f"override(lambda prices: 0, reviewed={mark!r})")
    assert said in command("diff", "fix.py", "--release", "shop==3").err


def test_an_entry_is_reviewed_with_the_function_that_it_names(index, command, reviewed):
    for version, source in (("6", STOCK), ("7", CHANGED)):
        index.add(
            version,
            members={
                "shop/cart.py": source,
                "shop/__init__.py": "from .cart import total\nT = {'a': total}",
            },
        )
    reviewed(6, "assign(len, reviewed={})", target="shop:T['a']")
    assert "+    kept = sorted" in command("diff", "fix.py", "--release", "shop==7").err


def test_names_on_published_releases(index, command):
    sources = ["LIMIT = 1", "LIMIT = 2\nNEW = 1", "MAXIMUM = 1", "def __getattr__(name): ..."]
    for version, source in enumerate(sources, 1):
        index.add(str(version), f"{source}\n")
    patch("assign(5)", "shop.cart:LIMIT")
    done = command("check", "fix.py", "--releases", "shop")
    assert [row[2] for row in rows(done)] == ["applies", "drifted", "applies"]
    assert "fix on shop 4: source cannot show whether LIMIT exists" in done.out
    patch("define(5)", "shop.cart:NEW")
    found = command("check", "fix.py", "--releases", "shop<4", "--format", "json").out
    assert [each["outcome"] for each in found] == ["applies", "drifted", "applies"]
    assert "+NEW = 5\n" in found[0]["diff"]


def test_golden_files(index):
    def golden(limit, update=False):
        parts = [Part(target="shop.cart:total", edits=override(lambda prices: 0))]
        parts += [Part(target="shop.cart:LIMIT", edits=assign(limit))]
        parts += [Part(target="shop.cart:T['b']", edits=define(object()))]
        testing.assert_golden(
            Transform("fix", parts=parts), "fix.toml", releases="shop", update=update
        )

    for version, source in (("1", STOCK), ("2", WIDER)):
        index.add(version, f"LIMIT = 1\nT = {{'a': 1}}\n{source}")
    golden(5, update=True)
    golden(5)
    content = tomllib.loads(Path("fix.toml").read_text())
    assert [result["outcome"] for result in content["results"]] == ["applies", "drifted"]
    assert sorted(content["changes"].values()) == [
        "+# Runs <lambda>(...) in place of its body.\n", "+LIMIT = 5\n", "+T['b'] = object(...)\n",
    ]  # fmt: skip
    with pytest.raises(AssertionError, match=r"\+LIMIT = 6"):
        golden(6)
