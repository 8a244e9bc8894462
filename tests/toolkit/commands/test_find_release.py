"""`rewriter find` on a published release."""

# ruff: noqa: F811

from pathlib import Path

import pytest

from loopback_index import DRIFTED, STOCK, command, index  # noqa: F401


def test_the_named_release_is_searched(index, command):
    index.add("1.0", STOCK)
    index.add("2.0", DRIFTED)
    assert command("find", "sum($$$_)", "shop==1.0") == (
        0,
        "shop.cart:total  shop/cart.py:3  sum(kept)\n",
        "1 found in 2 files\n",
    )


def test_a_release_without_a_wheel_is_searched_in_its_source_archive(index, command):
    index.add_sdist("1.0", members={"src/shop/__init__.py": "", "src/shop/cart.py": STOCK})
    done = command("find", "sum($_)", "shop==1.0")
    assert done.out == "shop.cart:total  shop/cart.py:3  sum(kept)\n"


def test_a_preset_searches_a_release(index, command):
    index.add("1.0", "def total(x):\n    return x[x > 0]\n")
    assert command("find", "--masks", "shop==1.0", "--format", "json").out == [
        {
            "target": "shop.cart:total",
            "path": "shop/cart.py",
            "line": 2,
            "code": "x[x > 0]",
            "handled": False,
        }
    ]


def test_a_path_that_exists_comes_first(index, command):
    index.add("1.0")
    Path("shop==1.0").mkdir()
    Path("shop==1.0/own.py").write_text("sum(own)\n")
    assert command("find", "sum($_)", "shop==1.0").out == "own  shop==1.0/own.py:1  sum(own)\n"
    assert index.requests == []


WRONG_CALLS = {
    "a range": ("sum($_)", "shop>=1", "give one release, as in shop==1.2.3, not shop>=1"),
    "no Python files": ("sum($_)", "shop==1.0", "shop 1.0 holds no Python source"),
    "a wrong pattern": ("sum(", "shop==1.0", "the pattern is not Python ('(' was never closed):"),
}


@pytest.mark.parametrize("case", WRONG_CALLS)
def test_wrong_calls(index, command, case):
    pattern, place, message = WRONG_CALLS[case]
    index.add("1.0", members={"shop/data.txt": ""})
    done = command("find", pattern, place)
    assert (done.status, done.err.splitlines()[0]) == (2, f"rewriter: {message}")
