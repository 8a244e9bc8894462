"""Each row has a base, a copy and upstream's version, and then the merge or why there is none."""

import textwrap

import pytest

from rewriter.upgrade.merge.clashes import Clash, Why
from rewriter.upgrade.merge.function_merge import FunctionMerge
from rewriter.upgrade.merge.markers import with_markers
from rewriter.upgrade.merge.renamed_variables import with_old_parameters
from rewriter.upgrade.merge.trio import Trio


def function(code):
    """A row's text, with ` / ` for a line break. Without a `def`, it is the body of `f(a, b)`."""
    text = textwrap.dedent(code).strip("\n").replace(" / ", "\n") + "\n"
    if text.startswith(("def ", "async def ", "@")):
        return text
    return "def f(a, b):\n" + textwrap.indent(text, "    ")


def merge(base, copy, upstream):
    return FunctionMerge(Trio(base, copy, upstream).map(function))


def rows(table):
    return [pytest.param(*row, id=name) for name, row in table.items()]


CLASHES = {
    "one value": ("return 1", "return 2", "return 3", Why.BOTH_CHANGED, "1"),
    "one operator": ("return a + b", "return a - b", "return a * b", Why.BOTH_CHANGED, "a + b"),
    "one string": ('return f"{a} x"', 'return f"{b} x"', 'return f"{a} y"', Why.BOTH_CHANGED, 'f"{a} x"'),
    "removed and edited": ("g(a) / h()", "h()", "g(a, 1) / h()", Why.BOTH_CHANGED, "g(a)"),
    "edited and removed": ("g(a) / h()", "g(a, 1) / h()", "h()", Why.BOTH_CHANGED, "g(a)"),
    "replaced and removed": ("g(a) / h()", "del b / h()", "h()", Why.BOTH_CHANGED, "g(a)"),
    "edited in a removed block": ("if a: /     g(a) / h()", "if a: /     g(b) / h()", "h()", Why.BOTH_CHANGED, "if a:"),
    "inserted at one place": ("g() / h()", "g() / i() / h()", "g() / j() / h()", Why.BOTH_INSERTED, "j()"),
    "inserted within what was replaced": ("g() / h()", "del a", "g() / j() / h()", Why.BOTH_CHANGED, "g()"),
    "a new line at two places": ("g() / h()", "a *= 2 / g() / h()", "g() / a *= 2 / h()", Why.DOUBLED, "a *= 2"),
    "removed and moved": ("i(a) / g() / h()", "g() / h()", "g() / h() / i(a)", Why.REVIVED, "i(a)"),
    "removed, and moved and edited": ("i(a, b, 1) / g() / h()", "g() / h() / i(a, b, 1, 2)", "g() / h()", Why.REVIVED, "i(a, b, 1)"),
    "arguments at one place": ("g(a)", "g(a, 1)", "g(a, 2)", Why.BOTH_CHANGED, "g(a)"),
    "an argument at two places": ("g(a, b)", "g(1, a, b)", "g(a, b, 1)", Why.BOTH_CHANGED, "g(a, b)"),
    "one keyword": ("g(a)", "g(a, k=1)", "g(a, k=2)", Why.BOTH_CHANGED, "g(a)"),
    "one key at two places": ("return {1: a}", "return {2: a, 1: a}", "return {1: a, 2: b}", Why.BOTH_CHANGED, "{1: a}"),
    "a keyword removed and renamed": ("g(a, old=b)", "g(a)", "g(a, new=b)", Why.BOTH_CHANGED, "g(a, old=b)"),
    "a position after a keyword": ("g(a, b, x=1)", "g(a, k=2, b=b, x=1)", "g(a, b, 3, x=1)", Why.NO_PYTHON, "f"),
    "another call": ("return g(a, b)", "return other(x, y, b, z)", "return g(a, b, k=1)", Why.BOTH_CHANGED, "g(a, b)"),
    "both wrap an expression": ("return g(a)", "return g(a).h()", "return -g(a)", Why.BOTH_CHANGED, "g(a)"),
    "both wrap statements": ("g(a) / h(b)", "with x: /     g(a) /     h(b)", "if y: /     g(a) /     h(b)", Why.BOTH_CHANGED, "g(a)"),
    "unwrapped and edited around": ("return g(a).h()", "return g(a).h(1)", "return g(a)", Why.BOTH_CHANGED, "g(a).h()"),
    "a block's header removed and edited": ("if a: /     g(a) /     h(b)", "g(a) / h(b)", "if b: /     g(a) /     h(b)", Why.BOTH_CHANGED, "if a:"),
    "a comprehension's variable": ("return [g(a) for a in b]", "return [g(x) for x in b]", "return [g(a, k=a) for a in b]", Why.BOTH_CHANGED, "[g(a) for a in b]"),
    "moved into two branches": ("x = g(a) / y = 0", "y = 0 / if a: /     x = g(a) / else: /     x = g(a)", "x = g(a, 1) / y = 0", Why.BOTH_CHANGED, "x = g(a)"),
    "inlined and removed": ("x = (a,) + b / h() / return x", "h() / return (a,) + b", "h() / return x", Why.REVIVED, "x = (a,) + b"),
    "a removed parameter is replaced": ("def f(a, old=1): g()", "def f(a): g()", "def f(a, new=2): g()", Why.BOTH_CHANGED, "def f(a, old=1):"),
    "own lines after upstream's return": ("x = g(a) / h() / i()", "x = g(a) / h() / del b / i()", "x = g(a) / return h()", Why.UNREACHED, "del b"),
    "upstream's lines after the copy's return": ("if a: /     g() / else: /     raise E / h()", "if a: /     return g() / else: /     raise E", "if a: /     g() / else: /     raise E / h() / del b", Why.UNREACHED, "del b"),
    "two else": ("if a: /     g()", "if a: /     g() / else: /     h()", "if a: /     g() / else: /     i()", Why.BOTH_INSERTED, "else:"),
    "a default": ("def f(a=1): g()", "def f(a=2): g()", "def f(a=3): g()", Why.BOTH_CHANGED, "1"),
    "a decorator removed and edited": ("@d(1) / def f(): g()", "def f(): g()", "@d(2) / def f(): g()", Why.BOTH_CHANGED, "@d(1)"),
    "a field's type": ("class C: /     x: int = 1", "class C: /     x: str = 1", "class C: /     x: bytes = 1", Why.BOTH_CHANGED, "int"),
    "upstream removes a variable": ("x = g() / h() / i()", "x = g() / h() / i() / j(x)", "h() / i()", Why.REMOVED_UPSTREAM, "x"),
    "upstream removes a parameter": ("def f(a, b): g(a)", "def f(a, b): g(a, b)", "def f(a): g(a)", Why.REMOVED_UPSTREAM, "b"),
    "the copy removes a variable": ("x = g() / h()", "h()", "x = g() / h(x)", Why.REMOVED_IN_COPY, "x"),
    "a variable becomes a global": ("x = g() / h() / i()", "x = g() / h(x) / i()", "h() / i(x)", Why.REMOVED_UPSTREAM, "x"),
    "only a later binding is left": ("x = g() / h() / del a / x = i()", "x = g() / h(x) / del a / x = i()", "h() / del a / x = i()", Why.REMOVED_UPSTREAM, "x"),
    "now set under a condition": ("x = g(a, b) / h()", "x = g(a, b) / h(x)", "if a: /     x = g(a, b) / h()", Why.REMOVED_UPSTREAM, "x"),
    "set in a try alone": ("x = g(a, b) / h()", "try: /     x = g(a, b) / except E: /     pass / h()", "x = g(a, b) / h(x)", Why.REMOVED_IN_COPY, "x"),
    "an attribute is no longer set": ("a.x = 1 / g() / h()", "a.x = 1 / g() / h(a.x)", "g() / h()", Why.REMOVED_UPSTREAM, "a.x"),
    "one name for two variables": ("g() / h()", "n = 1 / g() / h(n)", "g() / n = 2 / h()", Why.TWO_VARIABLES, "n"),
    "upstream's variable hides a global": ("g() / h()", "g() / h(n)", "n = 2 / g() / h()", Why.TWO_VARIABLES, "n"),
    "the copy's variable hides a global": ("g() / h()", "n = 2 / g() / h()", "g() / h(n)", Why.TWO_VARIABLES, "n"),
    "another unit is no new name": ("s = a / wait(s)", "s = a / wait(s) / log(s)", "ms = a * 1000 / wait(ms // 1000)", Why.REMOVED_UPSTREAM, "s"),
    "nor is a parameter's place": ("def f(s): /     wait(s)", "def f(s): /     wait(s) /     log(s)", "def f(ms): /     wait(ms // 1000)", Why.REMOVED_UPSTREAM, "s"),
    "a value that is thrown away": ("x, y = g() / h(x)", "x, y = g() / h(x) / i(y)", "x, _ = g() / h(x)", Why.REMOVED_UPSTREAM, "y"),
    "the new name is taken": ("x = g() / h(x)", "x = g() / h(x) / y = 1 / i(x, y)", "y = g() / h(y)", Why.TWO_VARIABLES, "y"),
    "both rename a parameter": ("def f(x): g(x)", "def f(y): g(y)", "def f(z): g(z)", Why.BOTH_RENAMED, "x"),
    "the old name is a key": ("def f(x, **k): g(x)", "def f(x, **k): g(x); k.get('x')", "def f(z, **k): g(z)", Why.USED_AS_KEY, "x"),
}  # fmt: skip


@pytest.mark.parametrize(("base", "copy", "upstream", "why", "subject"), rows(CLASHES))
def test_a_conflict(base, copy, upstream, why, subject):
    assert merge(base, copy, upstream).clashes[:1] == [Clash(why, subject)]


# These give the same whichever side has made which change.
SYMMETRIC = {
    "neighbouring lines": ("x = 1 / y = 2", "x = 3 / y = 2", "x = 1 / y = 4", "x = 3 / y = 4"),
    "a new line beside an edit": ("g(1)", "g(2)", "g(1) / del a", "g(2) / del a"),
    "a new line beside a removal": ("g() / h()", "g() / del a / h()", "h()", "del a / h()"),
    "overlapping removals": ("g() / h() / i() / j()", "i() / j()", "g() / j()", "j()"),
    "a block that is left empty": ("g() / h()", "g()", "h()", "pass"),
    "the same change": ("g(1) / h(1)", "g(2) / h(1)", "g(2) / h(2)", "g(2) / h(2)"),
    "part of the new lines": ("g()", "g() / del a", "g() / del a / del b", "g() / del a / del b"),
    "two arguments": ("g(1, 2)", "g(3, 2)", "g(1, 4)", "g(3, 4)"),
    "a callee and a keyword": ("g(a, b)", "h(a, b)", "g(a, b, k=1)", "h(a, b, k=1)"),
    "a first argument": ("x.g()", "y.g()", "x.g(a)", "y.g(a)"),
    "a position and a keyword": ("g(a)", "g(a, k=1)", "g(a, b)", "g(a, b, k=1)"),
    "a keyword and a **": ("g(a)", "g(a, k=1)", "g(a, **b)", "g(a, k=1, **b)"),
    "a keyword's name and value": ("g(old=a.x)", "g(old=a.x, k=1)", "g(new=a.x)", "g(new=a.x, k=1)"),
    "a keyword moved and removed": ("g(i=1, j=2, k=3)", "g(j=2, k=3, i=1)", "g(j=2, k=3)", "g(j=2, k=3)"),
    "a dict": ("return {1: a, **b}", "return {1: b, **b}", "return {1: a, **b, 2: (a)}", "return {1: b, **b, 2: (a)}"),
    "a tuple of one": ("return (a, b, 1)", "return (a, b)", "return (b, 1)", "return (b,)"),
    "a tuple without parentheses": ("return a, b", "return a, b, 1", "return -a, b", "return -a, b, 1"),
    "operands": ("return a and b", "return x and a and b", "return a and b and (y or z)", "return x and a and b and (y or z)"),
    "a slice": ("return a[1:]", "return a[2:]", "return a[1:b]", "return a[2:b]"),
    "a lambda among arguments": ("g(lambda x, y: x, a)", "g(lambda x, y: y, a)", "g(lambda x, y: x, a, b)", "g(lambda x, y: y, a, b)"),
    "a lone generator": ("g(x for x in a)", "g(-x for x in a)", "g(x for x in b)", "g(-x for x in b)"),
    "an operator and an operand": ("return a + b", "return a * b", "return a + (b - 1)", "return a * (b - 1)"),
    "wrapped, with parentheses": ("return g(a)", "return -g(a)", "return x + y", "return -(x + y)"),
    "wrapped in a call": ("return g(a)", "return h(g(a))", "return g(a, k=1)", "return h(g(a, k=1))"),
    "wrapped and edited": ("return g(a, b)", "return h(g(a, b, j=2))", "return g(1, b)", "return h(g(1, b, j=2))"),
    "unwrapped": ("return g(a).h()", "return g(a)", "return g(b).h()", "return g(b)"),
    "a value that is kept": ("return g(a, b)", "x = g(a, b) / raise x", "return g(a, b, 1)", "x = g(a, b, 1) / raise x"),
    "a type and a value": ("x = g(a)", "x: int = g(a)", "x = g(b)", "x: int = g(b)"),
    "a header and its block": ("if a: /     g(1)", "if a > 1: /     g(1)", "if a: /     g(2)", "if a > 1: /     g(2)"),
    "a new else": ("if a: /     g(1)", "if a: /     g(1) / else: /     h()", "if a: /     g(2)", "if a: /     g(2) / else: /     h()"),
    "a new first branch": ("if a: /     g(a, 1)", "if b: /     pass / elif a: /     g(a, 1)", "if a: /     g(a, 2)", "if b: /     pass / elif a: /     g(a, 2)"),
    "a new handler": ("try: /     g(1) / finally: /     h()", "try: /     g(1) / except E: /     pass / finally: /     h()", "try: /     g(2) / finally: /     h()", "try: /     g(2) / except E: /     pass / finally: /     h()"),
    "put into a block": ("g(a) / h(b)", "with x: /     g(a) /     h(b)", "g(a) / i() / h(b, 1)", "with x: /     g(a) /     i() /     h(b, 1)"),
    "taken out of a block": ("with x: /     g(a) /     h(b)", "g(a) / h(b)", "with x: /     g(a) /     h(b, 1)", "g(a) / h(b, 1)"),
    "moved into a branch": ("x = g(a) / y = 0 / h(y)", "y = 0 / if a: /     y = 1 / else: /     x = g(a) / h(y)", "x = g(a, 1) / y = 0 / h(y)", "y = 0 / if a: /     y = 1 / else: /     x = g(a, 1) / h(y)"),
    "elif becomes else": ("if a: /     g() / elif b: /     h(a, b)", "if a: /     g() / elif b: /     h(a, b, 1)", "if x: /     g() / else: /     h(a, b)", "if x: /     g() / else: /     h(a, b, 1)"),
    "a nested function": ("def f(): /     def g(a): /         return 1", "def f(): /     def g(a, b): /         return 1", "def f(): /     def g(a): /         return 2", "def f(): /     def g(a, b): /         return 2"),
    "async and a parameter": ("def f(a): /     g()", "async def f(a): /     g()", "def f(a, b): /     g()", "async def f(a, b): /     g()"),
    "a default and a type": ("def f(a=1): /     g()", "def f(a=2): /     g()", "def f(a: int = 1): /     g()", "def f(a: int = 2): /     g()"),
    "a plain and a keyword-only parameter": ("def f(a): /     g()", "def f(a, *, k=1): /     g()", "def f(a, j=2): /     g()", "def f(a, j=2, *, k=1): /     g()"),
    "decorators": ("@c / @d(1) / def f(): /     g()", "@d(1) / def f(): /     g()", "@c / @d(2) / @e / def f(): /     g()", "@d(2) / @e / def f(): /     g()"),
    "a renamed local": ("x = g() / h(x)", "x = g() / i(f'{x}') / h(x)", "y = g() / h(y, 1)", "y = g() / i(f'{y}') / h(y, 1)"),
    "two renamed locals": ("x = g() / y = x.i / h(y)", "x = g() / y = x.i / h(y) / j(x, y)", "v = g() / w = v.i / h(w)", "v = g() / w = v.i / h(w) / j(v, w)"),
    "a renamed parameter": ("def f(x=1): /     g(x)", "def f(x=1): /     g(x) /     h(x=x)", "def f(y=1): /     g(y)", "def f(y=1): /     g(y) /     h(x=y)"),
    "a renamed **": ("def f(**x): /     g()", "def f(**x): /     g(x)", "def f(**y): /     g()", "def f(**y): /     g(y)"),
    "a read that was as doubtful before": ("if a: /     x = 1 / g()", "if a: /     x = 1 / g(a and x)", "if a: /     x = 2 / g()", "if a: /     x = 2 / g(a and x)"),
    "a branch that leaves": ("x = g(a, b) / h()", "x = g(a, b) / h(x)", "if a: /     x = g(a, b) / else: /     return / h()", "if a: /     x = g(a, b) / else: /     return / h(x)"),
}  # fmt: skip


@pytest.mark.parametrize(("base", "one", "other", "expected"), rows(SYMMETRIC))
def test_both_changes_are_made(base, one, other, expected):
    for copy, upstream in (one, other), (other, one):
        merged = merge(base, copy, upstream)
        assert (merged.clashes, merged.text) == ([], function(expected))


# Here it matters which side is the copy.
ONE_WAY = {
    "the copy's name": ("def f(): /     g(1)", "def mine(): /     g(1)", "def f(): /     g(2)", "def mine(): /     g(2)"),
    "its name for self": ("def f(self): /     self.g()", "def f(model): /     h(model)", "def f(self): /     self.g() /     del self.x", "def f(model): /     h(model) /     del model.x"),
    "its name for a local": ("x = g() / h(x)", "y = g() / h(y)", "z = g() / h(z, 1)", "y = g() / h(y, 1)"),
    "upstream's parameters come first": ("def f(a, **k): g()", "def f(a, own=1, **k): g()", "def f(a, new=2, **k): g()", "def f(a, new=2, own=1, **k): /     g()"),
    "its quotes and blanks": ('g("x", 1)', "g( 'x',1 )", 'g("x", 2)', "g( 'x',2 )"),
    "its tabs": ("if a: /     g(1)", "def f(a, b): / \tif a: / \t\tg(1)", "if a: /     g(1) /     while b: /         h()", "def f(a, b): / \tif a: / \t\tg(1) / \t\twhile b: / \t\t\th()"),
    "its shared lines": ("if a: /     g() / x = 1 / y = 2 / h(1)", "if a: g() / x = 1; y = 2 / h(1)", "if a: /     g() / x = 1 / y = 2 / h(2)", "if a: g() / x = 1; y = 2 / h(2)"),
    "its type": ("def f(a: A): /     g()", "def f(a: B): /     g()", "def f(a: C, b): /     g()", "def f(a: B, b): /     g()"),
    "its docstring": ("'Old.' / g(1)", "'Mine.' / g(1)", "'New.' / g(2)", "'Mine.' / g(2)"),
    "upstream's docstring": ("'Old.' / g(1)", "'Old.' / g(1, a)", "'New.' / g(2)", "'New.' / g(2, a)"),
    "its comments": ("g(1)", "# above / g(1)  # beside", "# theirs / g(2)", "# above / g(2)  # beside"),
    "upstream's comments": ("# old / g(1)", "# old / g(1, a)", "# new / g(2)  # too", "# new / g(2, a)  # too"),
    "its comment on a removed line": ("g() / # old / h()", "g() / # old / h()  # mine", "g()", "g() / # mine"),
    "its comment on a removed argument": ("g(a, b)", "g( /     a,  # mine /     b, / )", "g(b)", "# mine / g( /     b, / )"),
    "its comments on moved lines": ("g(a) / h(b)", "g(a) / h(b)  # mine", "with x: /     g(a) /     h(b)", "with x: /     g(a) /     h(b)  # mine"),
    "an argument on each line": ("g(a, b)", "g( /     a,  # mine /     # above /     b, / )", "g(a, 1, b, k=2)", "g( /     a,  # mine /     1, /     # above /     b, /     k=2, / )"),
    "upstream's line breaks": ("g(a, b)", "g(1, b)", "g( /     a, /     b, /     k=2, / )", "g( /     1, /     b, /     k=2, / )"),
    "an operand on each line": ("return a or b", "return ( /     a /     or b / )", "return a or b or x", "return ( /     a /     or b /     or x / )"),
}  # fmt: skip


@pytest.mark.parametrize(("base", "copy", "upstream", "expected"), rows(ONE_WAY))
def test_the_copy_keeps_what_is_its_own(base, copy, upstream, expected):
    merged = merge(base, copy, upstream)
    assert (merged.clashes, merged.text) == ([], function(expected))


def test_a_method_is_merged_into_a_function_without_changing_its_strings():
    base = "    def f(self):\n        g()\n"
    upstream = base + '        h(\n            """é\n        b""",\n        )\n'
    merged = FunctionMerge(Trio(base, "def f(self):\n    g(1)\n", upstream))
    assert merged.text == 'def f(self):\n    g(1)\n    h(\n        """é\n        b""",\n    )\n'


@pytest.mark.parametrize(
    ("copy", "as_copied"),
    [("def f(y): g(y, 1)", "def f(x): g(x, 1)"), ("def f(y): g(y, x)", "def f(y): g(y, x)")],
)
def test_a_renamed_parameter_can_be_taken_back_if_its_old_name_is_free(copy, as_copied):
    texts = Trio("def f(x): g(x)", copy, "def f(y): g(y)").map(function)
    assert with_old_parameters(texts) == function(as_copied)


def test_markers_stand_only_around_what_clashes():
    merged = merge("x = 1 / y = 1 / z = 1", "x = 2 / y = 2 / z = 1", "x = 1 / y = 3 / z = 3")
    assert with_markers(merged.without_clashes, merged.text, "mine", "theirs") == (
        "def f(a, b):\n    x = 2\n"
        "<<<<<<< mine\n    y = 2\n=======\n    y = 3\n>>>>>>> theirs\n"
        "    z = 3\n"
    )


def test_nothing_is_taken_for_sure_if_the_clash_is_one_of_variables():
    merged = merge("x = g() / h() / i(1)", "x = g() / h(x) / i(1)", "h() / i(2)")
    assert merged.without_clashes == function("x = g() / h(x) / i(1)")
