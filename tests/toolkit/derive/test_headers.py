"""A copy whose `def` line differs gives the closest edits, which say how they are inexact."""

import pytest

from copy_pair import CopyPair, edits_of, outcome
from rewriter.derive.deviation import DeviationKind
from rewriter.derive.pair import PositionalError, ProjectCall, RefusalError


def pair_of(toy, old, new, result):
    return CopyPair(toy, f"def f({old}):\n    return 0", f"def f({new}):\n    return {result}")


# The original's parameters, the copy's, what the copy returns, and the arguments of a call.
EXACT = {
    "a last parameter": ("a", "a, b=2", "a, b", "1, b=3"),
    "one before **kwargs": ("a, **k", "a, b=2, **k", "a, b, k", "1, b=3, c=4"),
    "a keyword-only one, first": ("a, *, c=1", "a, *, b=2, c=1", "a, b, c", "1, b=3"),
    "another name for **kwargs": ("a, **k", "a, **options", "a, options", "1, k=3"),
    "another name for *args": ("*a", "*values", "values", "1, 2"),
    "that name is taken in the copy": ("*a", "*values", "[a for a in values]", "1, 2"),
    "another name for a positional-only one": ("a, /", "b, /", "f'{b=}'", "1"),
}


@pytest.mark.parametrize(("old", "new", "result", "call"), EXACT.values(), ids=EXACT)
def test_exact(toy, old, new, result, call):
    pair = pair_of(toy, old, new, result)
    conversion = pair.convert()
    assert conversion.exact
    with pair.installed(conversion):
        assert eval(f"pair.lib.f({call})") == eval(f"pair.mine.f({call})")


BEFORE = "adds the parameter `b` before others that can be given by position"
UNREAD = "its body does not read it, so the transform does not take it"
# As above, then a call that shows the deviation, and its words.
INEXACT = {
    "one in the middle": ("a, c=1", "a, b=2, c=1", "a, b, c", "1, b=3, c=4", "1, 3", f"{BEFORE}: the transform takes it only by keyword"),
    "one before *args": ("a, *c", "a, b=2, *c", "a, b, c", "1, b=3", "1, 3", f"{BEFORE}: the transform takes it only by keyword"),
    "an unread one in the middle": ("a, c=1", "a, b=2, c=1", "a, c", "1, c=4", "1, 3", f"{BEFORE}: {UNREAD}"),
    "an unread last one": ("a", "a, b=2", "a", "1", "1, b=3", f"adds the parameter `b`: {UNREAD}"),
    "a required one": ("a", "a, *, b", "a, b", "1, b=3", "1", "adds the parameter `b`, which has no default: the transform takes it only by keyword, and None without it"),
    "a positional-only one": ("a, /", "a, b=2, /", "a, b", "1", "1, 3", "adds the parameter `b`, which is positional-only: the transform takes it only by keyword"),
    "**kwargs": ("a", "a, **k", "a, k", "1", "1, b=3", "adds the parameter `**k`: the transform takes no such arguments"),
    "a lacking one": ("a, b=2", "a", "a", "1", "1, b=3", "lacks the parameter `b`: the transform keeps it, and does not read it"),
    "one that **kwargs took": ("a, b=2, **k", "a, **k", "a, k", "1, c=3", "1, b=3", "lacks the parameter `b`: the transform keeps it, and does not read it, nor does it reach `**k`"),
    "a renamed one": ("a", "b", "b", "1", "b=1", "has the parameter `b`, where the original has `a`: the transform keeps the original's"),
}  # fmt: skip


@pytest.mark.parametrize(
    ("old", "new", "result", "alike", "unlike", "deviation"), INEXACT.values(), ids=INEXACT
)
def test_inexact(toy, old, new, result, alike, unlike, deviation):
    pair = pair_of(toy, old, new, result)
    conversion = pair.convert()
    assert list(map(str, conversion.deviations)) == [f"the copy {deviation}"]
    with pair.installed(conversion):
        functions = pair.lib.f, pair.mine.f
        scopes = [{"outcome": outcome, "f": function} for function in functions]
        assert len({repr(eval(f"f({alike})", scope)) for scope in scopes}) == 1
        assert len({repr(eval(f"outcome(f, {unlike})", scope)) for scope in scopes}) == 2


def test_the_body_alone_takes_a_parameter_from_the_middle(toy):
    pair = pair_of(toy, "a, c=1", "a, b=2, c=1", "a, b, c")
    with pytest.raises(RefusalError, match=BEFORE):
        pair.derive()
    with pair.running(pair.derive(body_only=True).module):
        assert pair.lib.f(1, b=3) == (1, 3, 1)


def test_one_site_keeps_a_last_parameter_that_is_not_read(toy):
    pair = pair_of(toy, "a", "a, b=2", "a")
    assert edits_of(pair.convert()) == [("replace", "return 0", "return a")]
    with pair.running(pair.derive().module):
        assert pair.lib.f(1, b=3) == 1


def test_a_parameter_that_the_project_passes_by_position(toy):
    pair = pair_of(toy, "a", "a, b=2", "a, b")
    assert pair.convert(calls=(ProjectCall("app.py:3", positional=1),)).exact
    with pytest.raises(PositionalError, match=r"app\.py:4 passes `b` by position"):
        pair.convert(calls=(ProjectCall("app.py:4", positional=2),))


def test_the_originals_decorators_stay(toy):
    library = "def twice(g):\n    return lambda x: 2 * g(x)\n@twice\ndef f(x):\n    return x"
    pair = CopyPair(toy, library, "def f(x):\n    return x + 1")
    conversion = pair.convert()
    assert [each.kind for each in conversion.deviations] == [DeviationKind.LACKS_DECORATOR]
    with pair.installed(conversion):
        assert pair.lib.f(1) == 4


@pytest.mark.parametrize(
    ("old", "new", "differences"),
    [
        pytest.param("", "def f(model):\n    return model.n", [], id="another name for self"),
        pytest.param("@staticmethod", "def f(model):\n    return model.n", ["has the parameter `model`, where the original has `self`"], id="no receiver"),
        pytest.param("@property", "def f(self):\n    return self.n", [], id="the patch makes the property"),
        pytest.param("@functools.cached_property", "@property\ndef f(self):\n    return self.n", ["lacks the decorator `@functools.cached_property`", "adds the decorator `@property`"], id="another descriptor"),
    ],
)  # fmt: skip
def test_a_method_that_is_copied_out_of_its_class(toy, old, new, differences):
    library = f"import functools\nclass C:\n    {old}\n    def f(self):\n        return self.m"
    conversion = CopyPair(toy, library, new, "C.f").convert()
    assert [each.difference for each in conversion.deviations] == differences
    assert edits_of(conversion) == [("replace", "self.m", "self.n")]
