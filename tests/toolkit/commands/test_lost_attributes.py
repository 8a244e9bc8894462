"""`check`'s note on new code that reads an attribute of `self` which a release lacks."""

import pytest

from loopback_index import command, index  # noqa: F401

CLASS = """\
{before}
class Cart({base}):
    def __init__(self):
        self.{field} = 1

    def total(self):
        return 0
"""
FIX = """\
from rewriter import Transform, define, replace

{before}
fix = Transform("fix", target="shop.cart:Cart.total", edits=replace("return 0", {code!r}))
"""
LACKS = "the new code reads `self.tax`, which Cart does not have"
DEFINES = 'tax = Transform("tax", target="shop.cart:Cart.tax", edits=define(1))'


def cart(field, base="", before=""):
    return CLASS.format(field=field, base=base, before=before)


@pytest.fixture
def notes(command, index, tmp_path):  # noqa: F811
    def check(releases, code="return self.tax", before=""):
        for number, source in enumerate(releases, 1):
            index.add(f"{number}.0", source)
        (path := tmp_path / "fix.py").write_text(FIX.format(code=code, before=before))
        done = command("check", str(path), "--releases=shop", "--format", "json")
        assert done.status == 0
        return [row["notes"] for row in done.out if row["transform"] == "fix"]

    return check


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        pytest.param(cart("tax"), {}, [], id="it is there"),
        pytest.param(cart("rate", "Base", "class Base:\n    tax = 1"), {}, [], id="inherited"),
        pytest.param(cart("rate", "Base", "from other import Base"), {}, [], id="a base that is not at hand"),
        pytest.param(cart("rate"), {"code": "self.tax = 1\nreturn self.tax"}, [], id="the new code sets it"),
        pytest.param(cart("rate"), {"code": "return hasattr(self, 'tax') and self.tax"}, [], id="it asks first"),
        pytest.param(cart("rate"), {"before": DEFINES}, [], id="another transform defines it"),
        pytest.param(cart("rate"), {}, [LACKS], id="it is not there"),
    ],
)  # fmt: skip
def test_one_release(notes, source, options, expected):
    assert notes([source], **options) == [expected]


def test_an_earlier_release_shows_that_no_unread_base_has_it(notes):
    releases = [cart(field, "Base", "from other import Base") for field in ("tax", "rate")]
    lost = "the new code reads `self.tax`, which Cart had in shop 1.0 and has lost"
    assert notes(releases) == [[], [lost]]


def test_the_table_shows_it_for_what_is_installed(toy, command):  # noqa: F811
    toy.write("shop.cart", cart("rate"))
    path = toy.write("fix", FIX.format(code="return self.tax", before=""))
    assert LACKS in command("check", str(path)).out
