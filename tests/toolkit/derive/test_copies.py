"""`rewriter derive TARGET FILE.py:QUALNAME`"""

import asyncio
import textwrap
from pathlib import Path

import pytest

from rewriter import rewrite

LIB = """\
import functools
import math

RATE = 2


def total(prices, digits=2):
    '''The sum.'''
    kept = [price for price in prices if price > 0]
    if not kept:
        raise ValueError("nothing to pay")
    amount = RATE * sum(kept)
    return round(amount, digits)


class Base:
    def size(self):
        return 1


class Cart(Base):
    def size(self):
        count = super().size()
        if count > 5:
            count -= 1
        for _ in range(2):
            count -= 1
        return count

    @functools.cache
    def cached(self):
        return 1

    async def later(self):
        await nothing()
        return 1


async def nothing():
    pass
"""
TOTAL = LIB[LIB.index("def total") : LIB.index("\n\nclass Base")]
SIZE = LIB[LIB.index("class Cart") : LIB.index("\n    @functools")].replace("(Base)", "")


@pytest.fixture
def lib(toy):
    toy.release("lib", "2.4.0", "lib.py")
    return toy.load(LIB)


def made(done):
    assert done.status == 0, done.err
    exec(done.out, namespace := {})
    return namespace["transform"]


def edits(done):
    assert done.status == 0, done.err
    listed = done.out.partition("edits=[\n")[2].rpartition("\n    ],")[0]
    return textwrap.dedent(listed)


def test_the_whole_module(lib, derive):
    done = derive(TOTAL.replace("sum(kept)", "max(kept)"), "lib:total", "mine.py:total")
    assert done.out == (
        "from rewriter import Transform, replace\n\n"
        "transform = Transform(\n"
        '    "total",\n'
        '    target="lib:total",\n'
        '    requires="lib>=2.4.0",\n'
        "    edits=[\n"
        '        replace("sum(kept)", "max(kept)"),\n'
        "    ],\n"
        ")\n"
    )
    assert lib.total([1, 2]) == 6
    with rewrite(made(done)):
        assert lib.total([1, 2]) == 4


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("RATE * sum", "3 * sum", 'replace("RATE * sum(kept)", "3 * sum(kept)"),'),
        (
            "    return round",
            "    amount += 1\n    return round",
            'insert_before("return $_", "amount += 1"),',
        ),
        ("(amount, digits)", "(amount)", 'replace("round(amount, digits)", "round(amount)"),'),
    ],
)
def test_an_edit_is_as_small_as_the_change(lib, derive, old, new, expected):
    assert edits(derive(TOTAL.replace(old, new), "lib:total", "mine.py:total")) == expected


def test_code_that_stands_twice_is_told_apart(lib, derive):
    done = derive(
        SIZE.replace("2):\n            count -= 1", "2):\n            count -= 3"),
        "lib:Cart.size",
        "mine.py:Cart.size",
    )
    assert "inside=" in edits(done)
    with rewrite(made(done)):
        assert lib.Cart().size() == -5


def test_names_that_the_copy_brings_are_imported(lib, derive):
    copy = "import math\nfrom statistics import mean\nfrom lib import RATE\n"
    done = derive(
        copy + TOTAL.replace("sum(kept)", "math.floor(mean(kept))"), "lib:total", "mine.py:total"
    )
    assert 'imports="from statistics import mean"' in done.out and "import math" not in done.out
    with rewrite(made(done)):
        assert lib.total([1, 4]) == 4
    assert not hasattr(lib, "mean")


def test_a_name_that_means_something_else_in_the_copy_keeps_that_meaning(lib, derive, toy):
    toy.packages.add("mine")
    done = derive("RATE = 10\n" + TOTAL, "lib:total", "mine.py:total")
    assert "from mine, which has to stay" in done.err
    with rewrite(made(done)):
        assert lib.total([1]) == 10
    assert (lib.RATE, lib.total([1])) == (2, 2)


@pytest.mark.parametrize(
    ("copy", "verb", "expected"),
    [
        pytest.param(TOTAL.replace("sum(kept)", "max(kept)"), "replace(", 6, id="as edits"),
        pytest.param(
            "def total(prices, digits=2):\n    a, b = prices\n    c = max(a, b)\n    return c\n",
            "override(",
            3,
            id="as an override",
        ),
    ],
)
def test_a_builtin_that_the_library_hides_stays_the_builtin(toy, derive, copy, verb, expected):
    toy.release("lib", "2.4.0", "lib.py")
    lib = toy.load(f"{LIB}\n\ndef max(*values):\n    return -1\n")
    done = derive(copy, "lib:total", "mine.py:total")
    assert verb in done.out
    assert "builtins" not in done.err
    with rewrite(made(done)):
        assert lib.total([1, 3]) == expected


def test_a_new_parameter(lib, derive):
    copy = TOTAL.replace("digits=2", "digits=2, tax=0").replace("(amount,", "(amount + tax,")
    done = derive(copy, "lib:total", "mine.py:total")
    assert 'add_parameter("tax=0")' in done.out and "only be given by keyword" in done.err
    with rewrite(made(done)):
        assert lib.total([1], tax=5) == 7


def test_a_coroutine_that_is_copied_out_of_its_class(lib, derive):
    copy = "from lib import nothing\nasync def mine(self):\n    await nothing()\n    return 2\n"
    with rewrite(made(derive(copy, "lib:Cart.later", "mine.py:mine"))):
        assert asyncio.run(lib.Cart().later()) == 2


def test_a_copy_that_shares_little_becomes_an_override(lib, derive):
    copy = """
        from statistics import median

        def total(prices, digits=2):
            ordered = sorted(prices)
            while ordered and ordered[0] < 0:
                del ordered[0]
            return median(ordered)
    """
    done = derive(copy, "lib:total", "mine.py:total")
    assert 'override(total_replacement, reviewed="2.4.0:' in done.out
    with rewrite(made(done)):
        assert lib.total([9, -1, 1, 3]) == 3


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace("    ", "  ").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
        lambda text: text.replace("(amount,", "(  # Why.\n amount,").rstrip().encode(),
    ],
    ids=["CRLF", "tabs", "two spaces", "BOM", "latin-1", "a comment"],
)
def test_a_copy_as_users_save_it(lib, derive, saved):
    copy = TOTAL.replace("    amount =", '    if kept == ["é"]:\n        return 0\n    amount =')
    clean = derive(copy, "lib:total", "mine.py:total")
    assert "é" in edits(clean)
    done = derive(saved(copy), "lib:total", "mine.py:total")
    assert textwrap.dedent(done.out).split() == clean.out.split()


@pytest.mark.parametrize("text", ["$X", "$$$REST", "''' \"\"\"", "\\n\\", "{}"])
def test_text_in_the_copy_stays_text(lib, derive, text):
    copy = TOTAL.replace('"nothing to pay"', repr(text))
    with (
        rewrite(made(derive(copy, "lib:total", "mine.py:total"))),
        pytest.raises(ValueError) as raised,
    ):
        lib.total([])
    assert raised.value.args == (text,)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("digits=2", "digits=3", "changes the default of `digits` from `2` to `3`"),
        ("digits=2", "digits", "takes from `digits` the default `2`"),
        ("(prices,", "(prices=(),", "gives `prices` the default `()`"),
        (", digits=2", "", "lacks the parameter `digits`"),
        ("digits=2", "places=2", "lacks the parameter `digits`"),
        ("digits=2", "tax=0, digits=2", "adds the parameter `tax` before others"),
        ("digits=2", "digits=2, *, tax", "adds the parameter `tax`, which has no default"),
        ("digits=2", "*, digits=2", "makes the parameter `digits` keyword-only"),
        ("def total", "@memoize\ndef total", "adds the decorator `@memoize`"),
        ("def total", "async def total", "is `async`"),
    ],
)
def test_what_no_edit_can_change_is_named(lib, derive, old, new, said):
    copy = TOTAL.replace(old, new).replace("sum(", "max(")
    done = derive(copy, "lib:total", "mine.py:total")
    assert (done.status, done.out) == (1, "") and f"the copy {said}" in done.err


def test_the_body_alone(lib, derive):
    copy = "class Cart:\n    def cached(self):\n        return 2\n"
    assert "lacks the decorator" in derive(copy, "lib:Cart.cached", "mine.py:Cart.cached").err
    done = derive(copy, "lib:Cart.cached", "mine.py:Cart.cached", "--body-only")
    assert "not derived: the copy lacks the decorator `@functools.cache`" in done.err
    with rewrite(made(done)):
        assert lib.Cart().cached() == 2


def test_annotations_docstrings_and_comments_are_no_change(lib, derive):
    copy = TOTAL.replace("The sum.", "Mine.").replace("digits=2)", "digits: int = 2) -> float")
    done = derive(copy.replace("amount =", "amount: float ="), "lib:total", "mine.py:total")
    assert (done.status, done.out) == (1, "") and "nothing to derive" in done.err


def test_a_variable_of_an_enclosing_function_is_bound(lib, derive):
    copy = "def install(rate):\n" + textwrap.indent(TOTAL.replace("RATE", "rate"), "    ")
    done = derive(copy, "lib:total", "mine.py:install.total")
    assert done.out == (
        "from rewriter import Transform, replace\n\n\n"
        "def make_transform(rate):\n"
        "    return Transform(\n"
        '        "total",\n'
        '        target="lib:total",\n'
        '        requires="lib>=2.4.0",\n'
        "        edits=[\n"
        '            replace("RATE * sum(kept)", "rate * sum(kept)", bind={"rate": rate}),\n'
        "        ],\n"
        "    )\n"
    )
    assert "call `make_transform` where the copy stands, with its `rate`" in done.err


def test_the_copy_is_never_run(lib, derive):
    copy = "raise SystemExit(7)\n" + TOTAL.replace("sum(", "max(")
    assert derive(copy, "lib:total", "mine.py:total").status == 0


@pytest.mark.parametrize(
    ("source", "arguments", "said"),
    [
        (TOTAL, ["lib:total", "gone.py:total"], "there is no file gone.py"),
        (TOTAL, ["lib:total", "mine.py:totl"], "did you mean total?"),
        (TOTAL, ["lib:total", "mine.py"], "names no copy"),
        (TOTAL, ["lib:totl", "mine.py:total"], "total"),
        (TOTAL, ["lib:RATE", "mine.py:total"], "is no function"),
        (TOTAL, ["lib:*", "mine.py:total"], "must name one function"),
        (TOTAL, ["absent:total", "mine.py:total"], "absent is not installed"),
        (TOTAL, ["lib:total"], "is not a site"),
        ("def total(:\n", ["lib:total", "mine.py:total"], "mine.py"),
    ],
)
def test_a_wrong_call(lib, derive, source, arguments, said):
    done = derive(source, *arguments)
    assert (done.status, done.out) == (2, "") and said in done.err


def test_an_import_that_the_copys_file_rebinds(lib, derive, toy):
    toy.packages.add("mine")
    done = derive("from lib import RATE\nRATE = 10\n" + TOTAL, "lib:total", "mine.py:total")
    with rewrite(made(done)):
        assert lib.total([1]) == 10


def test_a_global_of_the_copys_own_is_refused_under_any_name(lib, derive):
    copy = "RATE = 5\n" + TOTAL.replace("    kept =", "    global RATE\n    RATE += 1\n    kept =")
    done = derive(copy, "lib:total", "mine.py:total")
    assert done.status == 1 and "assigns to its own module's `RATE`" in done.err


def test_the_same_change_in_two_cases_of_a_match(toy, derive):
    source = """\
def price(kind):
    match kind:
        case "tea":
            print("paying")
            return 1
        case _:
            print("paying")
            return 2
"""
    toy.release("lib", "2.4.0", "lib.py")
    toy.load(source)
    done = derive(source.replace('            print("paying")\n', ""), "lib:price", "mine.py:price")
    assert edits(done) == """delete('print("paying")', count=2),"""


@pytest.mark.parametrize(
    ("top", "others", "statement"),
    [
        pytest.param("RATE = 10", {}, "app.patches.fix import RATE", id="no package"),
        pytest.param("RATE = 10", {"__init__.py": ""}, "app.patches.fix import RATE", id="in a package"),
        pytest.param("from ..rates import RATE", {"__init__.py": "", "rates.py": "RATE = 10"}, "app.rates import RATE", id="a relative import"),
        pytest.param("from .rates import *", {"patches/rates.py": "RATE = 10"}, "app.patches.rates import RATE", id="a star"),
    ],
)  # fmt: skip
def test_a_copy_in_a_folder_without_init(lib, derive, toy, top, others, statement):
    toy.packages.add("app")
    Path("app/patches").mkdir(parents=True)
    for path, text in {"patches/fix.py": f"{top}\n{TOTAL}", **others}.items():
        Path("app", path).write_text(text)
    done = derive("", "lib:total", "app/patches/fix.py:total")
    assert f"from {statement}" in done.out
    with rewrite(made(done)):
        assert lib.total([1]) == 10
