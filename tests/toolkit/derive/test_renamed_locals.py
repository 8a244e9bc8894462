"""A local variable's name is no change, unless code can see it."""

import re

import pytest

from copy_pair import CopyPair, edits_of
from rewriter.derive.renamed_locals import local_renamings
from rewriter.patterns import Tree

LIB = """\
def f(prices):
    kept = [price for price in prices if price > 0]
    low = min(kept)
    high = max(kept)
    try:
        amount = sum(kept) / (high - low)
    except ZeroDivisionError as error:
        return str(error)
    return round(amount, 2), f"{low}"
"""


def with_names(text, **names):
    return re.sub(r"\w+", lambda word: names.get(word.group(), word.group()), text)


@pytest.mark.parametrize(
    "names",
    [
        pytest.param({"kept": "good"}, id="one"),
        pytest.param({"price": "p"}, id="in a comprehension"),
        pytest.param({"error": "e"}, id="an exception"),
        pytest.param({"low": "high", "high": "low"}, id="swapped"),
        pytest.param({"kept": "low", "low": "least"}, id="one takes another's name"),
        pytest.param({"kept": "a", "price": "b", "low": "c", "high": "d", "amount": "e"}, id="all"),
    ],
)
def test_only_the_real_change_is_an_edit(toy, names):
    pair = CopyPair(toy, LIB, with_names(LIB.replace("sum(", "len("), **names))
    conversion = pair.convert()
    assert edits_of(conversion) == [("replace", "sum(kept)", "len(kept)")]
    with pair.installed(conversion):
        assert pair.lib.f([1, 4, -1]) == pair.mine.f([1, 4, -1])


@pytest.mark.parametrize(
    "new",
    [
        pytest.param("b = g(1)\nreturn h(b), locals()", id="locals"),
        pytest.param("b = g(1)\nreturn h(b), a", id="the old name is a global"),
        pytest.param("b = g(1)\nreturn h(b), lambda a: a + b", id="the old name is a parameter"),
        pytest.param("global b\nb = g(1)\nreturn h(b)", id="a global"),
        pytest.param("b = g(1)\nclass C:\n    b = 1\nreturn h(b)", id="an attribute too"),
        pytest.param("for b in range(9):\n    yield b.size + 3", id="another variable"),
    ],
)
def test_what_is_not_renamed(new):
    bodies = ["a = g(1)\nreturn h(a)", new]
    old_tree, new_tree = (Tree(f"def f():\n{body}".replace("\n", "\n    ")) for body in bodies)
    assert local_renamings(old_tree, new_tree) == {}


def test_a_field_still_shows_the_copys_name(toy):
    library = LIB.replace("{low}", "{low=}")
    pair = CopyPair(toy, library, with_names(library, low="least"))
    conversion = pair.convert()
    assert len(conversion.calls) == 1
    with pair.installed(conversion):
        assert pair.lib.f([1, 4]) == pair.mine.f([1, 4]) == (1.67, "least=1")
