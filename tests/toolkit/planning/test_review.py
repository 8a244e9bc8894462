"""`reviewed=`. These run on each Python, and so hold its digests to be the same."""

import re

import pytest

from rewriter import DriftError, Transform, assign, override, rewrite, wrap
from rewriter.locate import Installed
from rewriter.planning.planner import Planner


def anything(*args, **kwargs):
    return "mine"


def reason(target, edit):
    return Planner(Installed()).plan([Transform("t", target=target, edits=[edit])])[0].result.reason


@pytest.fixture
def digest(toy):
    def of(source, name="f"):
        toy.write("lib", source)
        edit = override(anything, reviewed="") if name == "f" else assign(1, reviewed="")
        return re.search(r'reviewed="([0-9a-f]{10})"\Z', reason(f"lib:{name}", edit))[1]

    return of


BUSY = r"""
@cache(maxsize=None)
async def f(a, /, b: int = 0x10, *c, d=b"\xff", **e) -> None:
    global G
    text = f"{a!r:>{b}} {c=}" "x" f"{d:}{{}}" u"é\U0001fae9" f"" rf"\d{e:{a}.{b}f}"
    with open(a) as one, (yield) as two:
        del one[1:2, ...], two.x
    match a:
        case [1, *rest] | {"k": None, **rest} if rest:
            pass
        case Point(x=0.5, y=-1j) as p:
            assert p, 10**400
    try:
        return_ = [await x async for x in a if (y := x)], {k: v for k, v in b}, lambda q=1: q
    except* (A, B) as error:
        raise C from error
    class Inner(Base, metaclass=M):
        field: int = 1
    from . import sibling as s
"""


def test_digests_never_change(digest):
    assert digest("def f(x):\n    return x + 1\n") == "4867010a5b"
    assert digest(BUSY) == "c2e1e7f68a"
    assert digest("class C(B):\n    n: int\n    def m(self): ...\n", "C") == "133578446e"
    assert digest("T = {'a': (1, 2)}", "T['a']") == "3c500dc786"


F = "def f(x, y=1):\n    z = g(x, 'a')\n    return z + y\n"
C = "class C(B):\n    n: int = 1\n    def m(self):\n        return 1\n"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (
            "f",
            F,
            'import os\n\ndef f(\n  x,\n  y=(1),\n):  # Why.\n  "Doc."\n  z = g(x,\n "a",)\n\n  return (z + y)',
        ),
        (
            "f",
            F,
            "def f(x: int, y: 'Y' = 1) -> int:\n    w: str\n    z: int = g(x, u'a')\n    return z + y\n",
        ),
        ("f", F, b"\xef\xbb\xbf" + F.replace("    ", "\t").replace("\n", "\r\n").encode()),
        ("f", "def f():\n    pass\n", "def f():\n    'Now with a docstring.'\n"),
        (
            "C",
            C,
            "class C(B):\n    'Doc.'\n    n: float = 1\n    'Of n.'\n    def m(self) -> int:\n        'Doc.'\n        return 1\n",
        ),
        ("N", "N = 3", "N: int = 3  # Three."),
        ("T['a']", "T = {'a': 1}", "T = {'z': 0, \"a\": 1}"),
    ],
)
def test_what_does_not_count(digest, name, old, new):
    assert digest(old, name) == digest(new, name)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("f", F, F.replace("y=1", "y=2")),
        ("f", F, F.replace("y=1", "y=1.0")),
        ("f", F, F.replace("y=1", "y=True")),
        ("f", F, F.replace("y=1", "*, y=1")),
        ("f", F, f"@cache\n{F}"),
        ("f", F, f"async {F}"),
        ("f", F, F.replace("z + y", "y + z")),
        ("f", F, F.replace("'a'", "b'a'")),
        (
            "f",
            "def f():\n    if a:\n        b()\n    c()\n",
            "def f():\n    if a:\n        b()\n        c()\n",
        ),
        ("f", "def f():\n    return f'{a}b'\n", "def f():\n    return f'b{a}'\n"),
        (
            "f",
            "if a:\n    def f(): 1\nelse:\n    def f(): g()\n",
            "if a:\n    def f(): 1\nelse:\n    def f(): h()\n",
        ),
        ("C", C, C.replace("return 1", "return 2")),
        ("C", C, C.replace("(B)", "(A)")),
        ("C", C, C.replace("n: int", "n")),
        ("N", "N = 3", "N = 3\nN += 1"),
        ("T['a']", "def g(): return 1\nT = {'a': g}", "def g(): return 2\nT = {'a': g}"),
        (
            "C.m",
            "class B:\n    def m(self): a()\nclass C(B): ...",
            "class B:\n    def m(self): b()\nclass C(B): ...",
        ),
    ],
)
def test_what_counts(digest, name, old, new):
    assert digest(old, name) != digest(new, name)


def test_it_follows_a_re_export(toy, digest):
    toy.write("origin", "LIMIT = 1")
    first = digest("from origin import LIMIT as N", "N")
    toy.write("origin", "LIMIT = 22")
    assert digest("from origin import LIMIT as N", "N") != first


@pytest.mark.parametrize("edit", [override, wrap, assign])
def test_the_text_to_paste_settles_it(toy, edit):
    lib = toy.load(F.replace("g(x, 'a')", "x"))
    toy.release("lib", "2.4.0", "lib.py")
    with pytest.raises(DriftError, match=r'reviewed="2\.4\.0:[0-9a-f]{10}"\Z') as raised:
        rewrite("lib:f", edit(anything, reviewed=""))
    assert lib.f(1) == 2
    mark = str(raised.value).split('"')[-2]
    for given in (mark, mark.replace("2.4.0", "1.0"), f" {mark.upper()}\n", ["1:0123456789", mark]):
        with rewrite("lib:f", edit(anything, reviewed=given)):
            assert lib.f(1) == "mine"
    with pytest.raises(DriftError, match="f is not as reviewed"):
        rewrite("lib:f", edit(anything, reviewed="2.4.0:0123456789"))


def test_what_source_does_not_show_cannot_be_reviewed(toy):
    toy.write("lib", "from collections import UserDict\nT = UserDict(a=1)")
    assert "which source does not show" in reason("lib:T['a']", assign(2, reviewed=""))
