"""`rewriter derive PATH:LINE`, for a site that the audit lists."""

from pathlib import Path

import pytest

OLD = """\
def total(prices):
    kept = [price for price in prices if price]
    kept.sort()
    print("adding", len(kept))
    return sum(kept)
"""
NEW = OLD.replace("    kept.sort()\n", "    kept.sort()\n    if not kept:\n        return None\n")
COPY = f"import shop.cart\n{OLD.replace('sum(', 'max(')}shop.cart.total = total\n"
STRING_PATCH = """\
import inspect
from shop import cart

source = inspect.getsource(cart.total)
source = source.replace(%s)
exec(source.replace("def total", "def fixed"), vars(cart))
cart.total = cart.fixed
"""


@pytest.fixture(autouse=True)
def shop(index):
    first = OLD.replace("kept.sort()", "kept.reverse()")
    for version, source in {"0.9": first, "1.0": OLD, "1.1": OLD, "2.0": NEW}.items():
        index.add(version, source)


def test_upstreams_later_changes_are_not_the_authors(derive, command):
    done = derive(COPY, "mine.py:7", "--history", "shop>=0.9")
    assert "shop.cart:total in shop 1.0, as it is up to 1.1" in done.err
    assert "apply on shop 2.0 too" in done.err and "begins there" not in done.err
    assert 'requires="shop>=1.0"' in done.out and "None" not in done.out
    Path("derived.py").write_text(done.out)
    rows = command("check", "derived.py", "--releases", "shop", "--format", "json").out
    assert [row["outcome"] for row in rows] == ["out-of-range", *["applies"] * 3]


def test_without_the_history_it_says_that_they_count(derive):
    done = derive(COPY, "mine.py:7", "--release", "shop==2.0")
    assert "delete(" in done.out and "without --history" in done.err


def test_a_history_that_may_be_too_short(derive):
    assert "the history begins there" in derive(COPY, "mine.py:7", "--history", "shop>=1.1").err


def test_upstream_has_changed_the_same_code(derive, index):
    index.add("3.0", NEW.replace("sum(kept)", "math.fsum(kept)"))
    done = derive(COPY, "mine.py:7", "--history", "shop>=1")
    assert done.status == 0 and "upstream has changed the same code since" in done.err


def test_a_string_patch(derive):
    done = derive(STRING_PATCH % '"sum(kept)", "max(kept)"', "mine.py:7", "--release=shop==2.0")
    assert 'replace("sum(kept)", "max(kept)")' in done.out


def test_a_value_that_is_formatted_into_a_string_patch_is_imported(derive):
    patch = STRING_PATCH % '"sum(kept)", "sum({{*kept}}, {start!r})".format(start=input())'
    done = derive(patch, "mine.py:7", "--release=shop==2.0")
    assert 'sum({*kept}, START)", imports="from mine import START"' in done.out
    assert "where you have to set it" in done.err


def test_a_dead_string_patch_needs_a_release_on_which_it_held(derive):
    patch = STRING_PATCH % '"kept.reverse()", "kept.clear()"'
    done = derive(patch, "mine.py:7", "--release=shop==2.0")
    assert done.status == 1 and "give a --history" in done.err
    done = derive(patch, "mine.py:7", "--history=shop")
    assert 'requires="shop>=0.9"' in done.out and "kept.clear" in done.out


def test_a_project_in_a_wheel(derive, index):
    index.add("1", name="mine", members={"mine/__init__.py": "", "mine/fixes.py": COPY})
    done = derive("", "mine/fixes.py:7", "--project=mine==1", "--release=shop==1.1")
    assert 'replace("sum(kept)", "max(kept)")' in done.out


@pytest.mark.parametrize(
    ("source", "line", "said"),
    [
        (STRING_PATCH % '"sum(kept)", input()', 7, "`sum(kept)` is only known at run time"),
        (STRING_PATCH % '"sum(kept)", "kept.{how}()".format(how=input())', 7, "`how` is formatted"),
        (STRING_PATCH % '"adding", "{verb}".format(verb=input())', 7, "`verb` is formatted"),
        (STRING_PATCH % '"sum(kept)", "sum(("', 7, "is not Python"),
        ("import shop.cart\ndel shop.cart.total", 2, "it deletes a name"),
    ],
)
def test_other_sites_are_refused_with_the_reason(derive, source, line, said):
    done = derive(source, f"mine.py:{line}", "--release=shop==2.0")
    assert (done.status, done.out) == (1, "") and said in done.err


@pytest.mark.parametrize(
    ("source", "edit"),
    [
        pytest.param("shop.cart.total = lambda prices: 0", "override(", id="a lambda"),
        pytest.param("shop.cart.total = 3", "assign(3, reviewed=", id="a value"),
        pytest.param("shop.cart.LIMIT = 3", "define(3)", id="a new name"),
        pytest.param("old = shop.cart.total; shop.cart.total = lambda prices: -old(prices)", "wrap(", id="a wrapper"),
    ],
)  # fmt: skip
def test_a_site_that_is_no_copy_gets_the_closest_form(derive, command, index, source, edit):
    index.add("5.0", members={"shop/__init__.py": "", "shop/cart.py": OLD})
    done = derive(f"import shop.cart\n{source}", "mine.py:2", "--release=shop==5.0")
    assert done.status == 0 and edit in done.out and "transform = Transform(" in done.out
    Path("derived.py").write_text(done.out)
    (row,) = command("check", "derived.py", "--releases=shop==5.0", "--format", "json").out
    assert row["outcome"] == "applies"


def test_a_named_function_that_its_file_installs_gets_the_closest_form(derive, index):
    index.add("5.0", members={"shop/__init__.py": "", "shop/cart.py": OLD})
    source = "from shop import cart\nold = cart.total\ndef new(prices):\n    return -old(prices)\n"
    arguments = ("shop.cart:total", "mine.py:new", "--release=shop==5.0")
    assert derive(source, *arguments).status == 1
    assert "wrap(" in derive(source + "cart.total = new", *arguments).out


def test_an_inexact_form_needs_body_only(derive, index):
    index.add("5.0", OLD + "ALL = [total]\n")
    arguments = (
        "import shop.cart\nshop.cart.total = lambda prices: 0",
        "mine.py:2",
        "--release=shop==5.0",
    )
    done = derive(*arguments)
    assert (done.status, done.out) == (1, "") and "cart.py:6 may keep the old function" in done.err
    done = derive(*arguments, "--body-only")
    assert done.status == 0 and "# Inexact: shop/cart.py:6 may keep" in done.out


def test_a_line_without_a_patch(derive):
    done = derive(COPY, "mine.py:3", "--release=shop==2.0")
    assert done.status == 2 and "there are some at 7" in done.err


def test_a_longer_history_does_not_lead_to_a_shorter_expression(derive, index):
    product = "def total(p):\n    return p.a * p.b%s\n"
    index.add("3.0", product % "")
    index.add("4.0", product % " * p.c")
    copy = f"import shop.cart\n{product % ' * p.c * p.mine'}shop.cart.total = total"
    assert 'requires="shop>=4.0"' in derive(copy, "mine.py:4", "--history=shop>=3").out


def test_an_edit_in_a_line_that_upstream_has_changed_too(derive, index):
    index.add("3.0", OLD.replace("return sum(kept)", "return round(sum(kept), 2) or None"))
    done = derive(COPY, "mine.py:7", "--history=shop>=1")
    assert "upstream has changed too: `return round(sum(kept), 2) or None`" in done.err
