"""Replacements and helpers from another package, which is audited too or at hand."""

from pathlib import Path

import pytest

SHOP = "def total(prices, tax): ...\ndef bill():\n    return total([], 1)\n"
TOOLS = """\
def narrow(prices): ...
def wide(prices, tax): ...
def put(owner, name, new):
    _store(owner, name, new)
def _store(owner, name, new):
    setattr(owner, name, new)
def describe(owner, name, new):
    return owner, name, new
"""
PRELUDE = "import shop.cart\nfrom tools import *\nimport tools\ndef mine(prices): ...\n"
CASES = {
    "a function that changes nothing": ("tools.describe(shop.cart, 'total', mine)", []),
    "a replacement that fits": ("shop.cart.total = tools.wide", [("shop.cart:total", "holds")]),
    "one that does not": ("shop.cart.total = tools.narrow", [("shop.cart:total", "signature")]),
    "a helper": ("tools.put(shop.cart, 'total', mine)", [("shop.cart:total", "signature")]),
}


@pytest.fixture(autouse=True)
def packages(index):
    index.add("1", SHOP)
    index.add(
        "1",
        name="tools",
        members={"tools/__init__.py": "from .inner import *\n", "tools/inner.py": TOOLS},
    )
    Path("app").mkdir()


@pytest.mark.parametrize("tools", ["tools==1", "--release=tools==1"], ids=["audited", "at hand"])
@pytest.mark.parametrize(("statement", "expected"), CASES.values(), ids=CASES)
def test_the_other_package_is_read(command, tools, statement, expected):
    Path("app/patches.py").write_text(PRELUDE + statement)
    done = command("audit", "app", tools, "--release=shop==1", "--format", "json")
    assert [(row["target"], row["verdict"]) for row in done.out] == expected
    assert [(row["path"], row["line"]) for row in done.out] == [("patches.py", 5)] * len(expected)


def test_a_package_with_a_helper_is_still_a_library(command):
    source = "tools.put(shop.cart, 'total', tools.wide)\ntools.inner.wide = lambda prices, tax: 0"
    Path("app/patches.py").write_text(PRELUDE + source)
    done = command("audit", "app", "--release=tools==1", "--release=shop==1", "--format", "json")
    assert [row["target"] for row in done.out] == ["shop.cart:total", "tools.inner:wide"]


def test_each_project_has_only_its_own_sites(command):
    Path("app/patches.py").write_text("import shop.cart, patches2\nshop.cart.total = patches2.new")
    Path("other").mkdir()
    Path("other/patches2.py").write_text("import shop.cart\ndef new(): ...\nshop.cart.bill = new")
    done = command("audit", "app", "other", "--release=shop==1", "--format", "json")
    assert [(row["path"], row["verdict"]) for row in done.out] == [
        ("patches.py", "signature"),
        ("patches2.py", "holds"),
    ]
