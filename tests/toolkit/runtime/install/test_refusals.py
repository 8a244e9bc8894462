"""Each refusal names its cause and leaves the function as it was."""

import libcst
import pytest

from rewriter import (
    DriftError,
    Part,
    RewriteError,
    Transform,
    add_parameter,
    delete,
    insert_after,
    plan,
    replace,
    rewrite,
    status,
    wrap,
)

SOURCE = """
import functools
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from decimal import Decimal

def deco(n):
    return lambda function: function

class Base:
    @deco(n=7)
    def f(self, a=8, b=2):
        y = min(a, b, key=abs)
        log = "y = max(a, b)"
        z = abs(y) + abs(a)
        return y

    def g(self):
        return 1

class Child(Base):
    pass

def make():
    kept, other = 1, 2
    def inner():
        return kept
    return inner
"""


class Undecorate(libcst.CSTTransformer):
    def leave_Decorator(self, original_node, updated_node):
        return libcst.RemoveFromParent()


class Crash(libcst.CSTTransformer):
    def visit_Name(self, node):
        raise KeyError("oops")


REFUSED = {
    "no match": (lambda: [replace("y = max(a, b)", "pass")], "has no match.*in a string or a comment"),
    "too many": (lambda: [replace("abs($X)", "$X")], "2 matches, not count=1.*lib.py:14"),
    "too few": (lambda: [replace("abs($X)", "$X", count=3)], "2 matches, not count=3"),
    "one edit of several": (lambda: [replace("return y", "return 0"), delete("q()")], "no match"),
    "all optional": (lambda: [delete("q()", optional=True)], "no match"),
    "undefined name": (lambda: [replace("return y", "return nowhere(y)")], "name nowhere"),
    "name for type checkers": (lambda: [replace("return y", "return Decimal(y)")], "name Decimal"),
    "deleted variable": (lambda: [delete("y = $_")], "name y,"),
    "failing import": (lambda: [replace("return y", "return q", imports="from os import q")], "from os import q"),
    "not an import": (lambda: [replace("return y", "return q", imports="q = 1")], "takes import statements"),
    "assigning a bound name": (lambda: [replace("return y", "q = y", bind={"q": 1})], "assigns to q"),
    "hole that the pattern lacks": (lambda: [replace("return $X", "return $Y")], r"uses \$Y"),
    "run for a single hole": (lambda: [replace("return $X", "return f($$$X)")], r"uses \$\$\$X"),
    "empty pattern": (lambda: [replace(" \n", "pass")], "pattern is empty"),
    "only a comment": (lambda: [replace("# why", "pass")], "comments never match"),
    "only a run": (lambda: [replace("$$$A", "pass")], "needs some code"),
    "misplaced run": (lambda: [replace("y = $$$A", "pass")], "only one expression"),
    "header without a condition": (lambda: [replace("else:", "pass")], "cannot stand alone"),
    "hole in an f-string": (lambda: [replace("f'{$X}'", "0")], "inside a string is text"),
    "template that may leave the block": (lambda: [replace("return y", "y = 1\n    return y")], "indented less"),
    "template that leaves its own block": (lambda: [replace("return y", "    y = 1\nreturn y")], "not Python"),
    "two dollars": (lambda: [replace("f($$A)", "pass")], "is no hole"),
    "pattern not Python": (lambda: [replace("y = (", "pass")], "pattern is not Python"),
    "template not Python": (lambda: [replace("return y", "return )")], "template is not Python"),
    "pattern too long": (lambda: [replace("a + " * 6000 + "a", "a")], "limit is 20,000"),
    "pattern too deep": (lambda: [replace("(" * 900 + "a" + ")" * 900, "a")], "not Python"),
    "statement for an expression": (lambda: [replace("min($$$_)", "y = 0")], "is a statement"),
    "insertion at an expression": (lambda: [insert_after("min($$$_)", "pass")], "part of a statement"),
    "statement for a header": (lambda: [replace("return y", "if y:")], "header"),
    "keyword twice": (lambda: [replace("min($$$A)", "min($$$A, key=id)")], "does not compile.*repeated"),
    "break outside a loop": (lambda: [replace("return y", "break")], "does not compile"),
    "decorator line": (lambda: [replace("@deco(n=7)", "@deco(n=1)")], r"decorator.*wrap\(\)"),
    "decorator's argument": (lambda: [replace("7", "1")], r"outside its body.*wrap\(\)"),
    "a default": (lambda: [replace("8", "1")], r"add_parameter\(\)"),
    "all, with a default": (lambda: [replace("2", "1", count="all")], "outside its body"),
    "def line": (lambda: [replace("def f(self, a=8, b=2):", "def f(self):")], r"add_parameter\(\)"),
    "transformer on a decorator": (lambda: [Undecorate()], r"changes a decorator.*wrap\(\)"),
    "transformer that raises": (lambda: [Crash()], "Crash raised KeyError"),
    "transformer that does nothing": (lambda: [libcst.CSTTransformer()], "changes nothing"),
    "transformer class": (lambda: [Undecorate], "not an edit"),
    "parameter that exists": (lambda: [add_parameter("a=1")], "already has a parameter"),
    "parameter without default": (lambda: [add_parameter("k")], "name=default"),
    "default that raises": (lambda: [add_parameter("k=nowhere")], "NameError"),
    "template function raises": (lambda: [replace("return y", lambda found: 1 / 0)], "ZeroDivision"),
    "template function gives no text": (lambda: [replace("return y", lambda found: 1)], "not text"),
    "count": (lambda: [replace("return y", "pass", count=0)], "count="),
    "unknown option": (lambda: [replace("return y", "pass", cuont=1)], "no option 'cuont'"),
    "inside": (lambda: [replace("return y", "pass", inside="y")], "takes a header"),
    "wrapper": (lambda: [wrap(3)], "takes a function"),
    "no default transform": (list, "no default transform names lib:Base.f"),
    "unknown transform": (lambda: ["fsdp-delay-optimiser"], "did you mean 'fsdp-delay-optimizer'"),
}  # fmt: skip


@pytest.mark.parametrize("case", REFUSED)
def test_refused(toy, case):
    changes, message = REFUSED[case]
    function = toy.load(SOURCE).Base.f
    code = function.__code__
    with pytest.raises(RewriteError, match=f"(?s){message}"):
        rewrite(function, *changes())
    assert function.__code__ is code
    assert function.__kwdefaults__ is None
    assert status() == []


@pytest.mark.parametrize(
    ("what", "message"),
    [
        (len, "not written in Python"),
        (3, "not a function"),
        (dict, "is a class"),
        (lambda: 1, "a lambda has no `def`"),
        ("lib:Child.f", "inherited.*lib:Base.f"),
        ("lib:Base.gg", "nearest names there: Base.g"),
        ("lib:Nothing*.f", "no function fits"),
        ("absent.module:f", "no module absent.module"),
        ("lib:make.<locals>.inner", "target that function"),
        ("lib:", "not of the form"),
        ("lib.Base.f", "target string"),
    ],
)
def test_a_bad_function(toy, what, message):
    toy.load(SOURCE)
    with pytest.raises(RewriteError, match=message):
        rewrite(what, replace("return $_", "return 0"))


@pytest.mark.parametrize(
    ("name", "what"),
    [
        ("Shape", "class at line 2"),
        ("LIMIT", "assignment at line 1"),
        ("Shape.sides", "assignment at line 3"),
    ],
)
def test_a_target_that_is_no_function_is_named_as_what_it_is(toy, name, what):
    toy.load("LIMIT = 1\nclass Shape:\n    sides: int = 1\n")
    with pytest.raises(DriftError, match=f"has no `def` for {name}, but the {what}"):
        rewrite(f"lib:{name}", replace("1", "2"))


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("nn.Module", r"its owner, nets.module:Module.__call__ .*nets.module:Module._call_impl"),
        ("dict", "may be inherited from dict"),
    ],
)
def test_an_inherited_call_names_its_owner(toy, base, message):
    toy.write(
        "nets.module",
        "class Module:\n    def _call_impl(self): pass\n    __call__: object = _call_impl\n",
    )
    toy.write("nets.__init__", "from .module import *")
    toy.load(
        f"import nets as nn\nclass Model({base}):\n    def __init__(self): pass\nclass Other:\n    def __call__(self): pass\n"
    )
    with pytest.raises(RewriteError, match=message) as raised:
        rewrite("lib:Model.__call__", replace("1", "2"))
    assert "Other" not in str(raised.value) and "__init__" not in str(raised.value)


def test_a_variable_that_the_closure_lacks(toy):
    with pytest.raises(RewriteError, match="uses other, which the closure"):
        rewrite(toy.load(SOURCE).make(), replace("kept", "other"))


def test_one_function_of_several(toy):
    module = toy.load(SOURCE)
    both = Transform(
        "both",
        parts=[
            Part(target="lib:Base.g", edits=[replace("1", "2")]),
            Part(target="lib:Base.f", edits=[delete("gone()")]),
        ],
    )
    with pytest.raises(RewriteError, match=r"both drifted: Base\.f"):
        rewrite(both)
    with pytest.warns(match=r"both drifted: Base\.f"):
        report = rewrite(both, on_drift="warn")
    assert [result.outcome for result in report.results] == ["applies", "drifted"]
    assert module.Base().g() == 1


def change_file(toy, module):
    toy.write("lib", SOURCE.replace("return 1", "return 3"))


def shift_file(toy, module):
    toy.write("lib", f"import os{SOURCE}")


def patch_by_exec(toy, module):
    exec("def g(self): return 1", vars(module))
    module.Base.g = module.g


def swap_code(toy, module):
    module.Base.g.__code__ = compile("def g(self): return 1", "<patchy>", "exec").co_consts[0]


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (change_file, "changed since it was imported"),
        (shift_file, "changed since it was imported"),
        (patch_by_exec, "code from <string>.*another patcher"),
        (swap_code, "code from <patchy>.*another patcher"),
    ],
)
def test_foreign(toy, meddle, message, by_name):
    module = toy.load(SOURCE)
    meddle(toy, module)
    what, edit = "lib:Base.g" if by_name else module.Base.g, replace("return $_", "return 0")
    assert plan(what, edit).outcome == "foreign"
    with pytest.raises(RewriteError, match=message):
        rewrite(what, edit)
    assert module.Base().g() == 1


def test_a_function_without_source():
    scope = {}
    exec("def f(): return 1", scope)
    with pytest.raises(RewriteError, match="has no source"):
        rewrite(scope["f"], replace("1", "2"))


def test_undo_does_not_overwrite_another_patcher(toy):
    module = toy.load(SOURCE)
    report = rewrite(module.Base.g, replace("1", "2"))
    swap_code(toy, module)
    with pytest.raises(RewriteError, match="another patcher"):
        report.undo()


def test_drift_shows_the_nearest_code_and_the_difference(toy):
    toy.release("lib", "2.4.0")
    toy.load(SOURCE)
    with pytest.raises(RewriteError) as caught:
        rewrite(Transform("my-fix", target="lib:Base.f", edits=[delete("y = min(a, b)")]))
    assert str(caught.value) == (
        "my-fix drifted on lib 2.4.0: Base.f has no match for\n"
        "    y = min(a, b)\n"
        "nearest, lib.py:12\n"
        "    y = min(a, b, key=abs)\n"
        "                  ^^^^^^^ not in the pattern"
    )


def test_drift_shows_a_renamed_call_first(toy):
    calls = [
        "self.url(a)",
        "self.build(a)",
        "self.verify(a)",
        "self.get_connection_with_tls(a, b, c=1)",
    ]
    lib = toy.load("def f(self, a, b):\n" + "".join(f"    {call}\n" for call in calls))
    (result,) = plan(lib.f, replace("self.get_connection($$$_)", "None")).results
    assert result.reason.partition("nearest, ")[2].startswith("lib.py:5")


def test_drift_gives_the_files_lines_under_an_earlier_change(toy):
    function = toy.load(SOURCE).Base.f
    rewrite(function, insert_after("y = $_", "pass\npass"))
    reason = plan(function, delete("z = abs(y) + abs(b)")).results[0].reason
    assert "nearest, lib.py:14\n" in reason
    assert "lacks `b`" in reason


def test_drift_says_where_the_code_has_moved(toy):
    toy.write("pkg.new", "\ndef other():\n    pass\n\ndef helper(a):\n    return scale(a)\n")
    old = toy.load("def f(a):\n    return a\n", "pkg.old")
    reason = plan(old.f, replace("scale($X)", "$X")).results[0].reason
    assert "does match in pkg.new:helper (pkg/new.py:5)" in reason
    reason = plan("pkg.old:helper", replace("scale($X)", "$X")).results[0].reason
    assert "a function of that name is pkg.new:helper (pkg/new.py:4)" in reason
