"""Libraries that need another Python than this one, by their syntax or by `Requires-Python`.

These tests are for Python 3.11, the oldest that rewriter runs on.
"""

# ruff: noqa: F811

import io
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from loopback_index import FIX, STOCK, command, index  # noqa: F401
from rewriter import DriftError, RewriteWarning, Transform, replace, rewrite, testing

THIS = f"3.{sys.version_info.minor}"
EXCLUDED = f"shop needs Python >=3.99, and this is Python {THIS}.{sys.version_info.micro}"
T_STRING = "label = t'{x}'\n"
NEEDS_3_14 = f"shop/cart.py needs Python 3.14 or later, for a t-string, and this is Python {THIS}"
TRANSFORM = Transform("fix", target="shop.cart:total", edits=[replace("sum($X)", "max($X)")])

# The code, the minor version that brought it, and what it is called.
FEATURES = {
    "type": ("type Price = int", 12, "a `type` statement"),
    "generic": ("def first[T](items): pass", 12, "a type parameter list"),
    "f-string": ("f'{row['price']}'", 12, "an f-string in the syntax of PEP 701"),
    "the newest of two": ("class Box[T = int]: pass", 13, "a default for a type parameter"),
    "except": (
        "try: pass\nexcept KeyError, OSError: pass",
        14,
        "an `except` with several types and no parentheses",
    ),
}
BROKEN = {
    "an open bracket": "def f(: pass",
    "broken after new syntax": T_STRING + "def f(: pass",
    "what only libcst accepts": "f(a for a in b, c)\nb'\N{SNOWMAN}'",
    "an open f-string": "f'{row['",
    "nested so deeply that libcst crashes": T_STRING + "-" * 50_000 + "1",
}


def publish(index, version, source=STOCK, requires_python=">=3.99", name="shop"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{name}/__init__.py", "")
        archive.writestr(f"{name}/cart.py", source)
        metadata = f"Name: {name}\nVersion: {version}\nRequires-Python: {requires_python}\n"
        archive.writestr(f"{name}-{version}.dist-info/METADATA", metadata)
    index.add_file(f"{name}-{version}-py3-none-any.whl", buffer.getvalue())


def verdicts(done):
    return [(found.get("outcome") or found["verdict"], found["reason"]) for found in done.out]


def check(command, *arguments):
    return command("check", "fix.py", "--releases", "shop", "--format", "json", *arguments)


@pytest.mark.parametrize("case", FEATURES)
def test_newer_syntax_is_named_with_its_python(index, command, case):
    code, minor, feature = FEATURES[case]
    index.add("1", f"{code}\n{STOCK}")
    reason = (
        f"shop/cart.py needs Python 3.{minor} or later, for {feature}, and this is Python {THIS}"
    )
    assert verdicts(check(command)) == [("unavailable", reason)]


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_drifts(index, command, case):
    index.add("1", f"{BROKEN[case]}\n{STOCK}")
    ((outcome, reason),) = verdicts(check(command))
    assert outcome == "drifted"
    assert reason.startswith("this Python cannot parse shop/cart.py: ")


def test_every_kind_of_target_is_unavailable(index, command):
    index.add("1", members={"shop/cart.py": T_STRING + STOCK, "shop/old.py": "def total(): pass\n"})
    Path("fix.py").write_text(
        "from rewriter import *\n"
        "edit = replace('sum($X)', 'max($X)')\n"
        "GLOB = Transform('glob', target='shop.c*:total', edits=[edit])\n"
        "EITHER = Transform('either', target=['shop.old:total', 'shop.cart:total'], edits=[edit])\n"
        "BINDING = Transform('binding', target='shop.cart:label', edits=[assign(1)])\n"
        "BINDINGS = Transform('bindings', target='shop.c*:label', edits=[assign(1)])\n"
    )
    assert verdicts(check(command)) == [("unavailable", NEEDS_3_14)] * 4


@pytest.fixture(params=["syntax", "Requires-Python"])
def reason(request, index):
    """Publishes a shop 2 that needs another Python, and gives the reason to expect."""
    if request.param == "syntax":
        publish(index, "2", T_STRING + STOCK, requires_python=">=3")
        return NEEDS_3_14
    publish(index, "2")
    return EXCLUDED


def test_check_goes_on_and_fails_only_if_strict(index, command, reason):
    publish(index, "1", requires_python=">=3.8")
    publish(index, "3", requires_python="no specifier")
    done = check(command)
    assert verdicts(done) == [("applies", ""), ("unavailable", reason), ("applies", "")]
    assert (done.status, check(command, "--strict").status) == (0, 1)


def test_diff_shows_nothing(command, reason):
    done = command("diff", "fix.py", "--release", "shop==2")
    assert done == (0, "", f"fix is unavailable on shop 2: {reason}\n")


def test_the_audit_says_which_python(command, reason):
    Path("patches.py").write_text("import shop.cart\nshop.cart.total = lambda prices: 0\n")
    done = command("audit", "patches.py", "--release", "shop==2", "--format", "json")
    assert verdicts(done) == [("unavailable", reason)]
    assert done.err == f"rewriter: {reason}\n"


def test_a_source_archive_states_its_python_too(index, command):
    metadata = "Name: shop\nVersion: 1\nRequires-Python: >=3.99\n"
    index.add_sdist(
        "1", members={"shop/__init__.py": "", "shop/cart.py": STOCK, "PKG-INFO": metadata}
    )
    assert verdicts(check(command)) == [("unavailable", EXCLUDED)]


def test_find_names_the_python_for_a_file_that_it_cannot_search(index, command):
    index.add("1", STOCK.replace("sum(kept)", "sum(t'{kept}')"))
    assert command("find", "sum($_)", "shop==1").err.splitlines() == [
        f"rewriter: {NEEDS_3_14.replace('.py needs', '.py: was not searched: it needs')}",
        "0 found in 2 files",
    ]


def test_out_of_range_comes_first(index, command):
    Path("fix.py").write_text(FIX.replace("unless=", "requires='shop<2', unless="))
    publish(index, "2")
    assert [outcome for outcome, _ in verdicts(check(command))] == ["out-of-range"]


def test_a_release_that_nobody_named_does_not_spoil_the_range(index, command):
    Path("fix.py").write_text(
        FIX.replace('"shop.cart:total"', '["shop.cart:total", "till.cart:total"]')
    )
    index.add("1")
    publish(index, "9", name="till")
    assert verdicts(check(command)) == [("applies", "")]


def test_a_golden_file_goes_by_the_source_alone(index):
    publish(index, "1")
    testing.assert_golden(TRANSFORM, "fix.toml", releases="shop", update=True)
    (result,) = tomllib.loads(Path("fix.toml").read_text())["results"]
    assert result["outcome"] == "applies"
    testing.assert_golden(TRANSFORM, "fix.toml", releases="shop")


def test_a_golden_file_may_call_newer_syntax_a_drift(index):
    index.add("1", T_STRING + STOCK)
    testing.assert_golden(TRANSFORM, "fix.toml", releases="shop", update=True)
    recorded = Path("fix.toml").read_text()
    assert tomllib.loads(recorded)["results"][0]["outcome"] == "unavailable"
    as_drift = '"drifted"\nfunctions = ["shop.cart:total drifted"]'
    Path("fix.toml").write_text(recorded.replace('"unavailable"', as_drift))
    testing.assert_golden(TRANSFORM, "fix.toml", releases="shop")


def test_rewrite_raises_or_warns_for_newer_syntax(index, toy, command):
    toy.write("shop.cart", T_STRING + STOCK)
    assert verdicts(command("check", "fix.py", "--format", "json")) == [("unavailable", NEEDS_3_14)]
    with pytest.raises(DriftError, match=NEEDS_3_14):
        rewrite(TRANSFORM)
    with pytest.warns(RewriteWarning, match=NEEDS_3_14):
        rewrite(TRANSFORM, on_drift="warn")


def test_installed_code_is_judged_as_rewrite_would_change_it(index, toy, command):
    shop = toy.load(STOCK, "shop.cart")
    with (toy.release("shop", "1") / "METADATA").open("a") as metadata:
        metadata.write("Requires-Python: >=3.99\n")
    assert verdicts(command("check", "fix.py", "--format", "json")) == [("applies", "")]
    rewrite(TRANSFORM)
    assert shop.total([1, 2]) == 2
