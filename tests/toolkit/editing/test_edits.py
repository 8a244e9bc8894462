"""What each edit makes of a function's body."""

import inspect

import libcst
import libcst.metadata
import pytest

from rewriter import (
    RewriteError,
    add_parameter,
    delete,
    insert_after,
    insert_before,
    leave_alone,
    plan,
    replace,
    rewrite,
)
from toy_library import function


def edited(toy, body, *edits):
    subject = function(toy, body)
    rewrite(subject, *edits)
    lines = inspect.getsource(subject).split("\n")[1:]
    return "\n".join(line.removeprefix("    ") for line in lines).rstrip("\n")


def case(body, edit, expected):
    return body, edit if isinstance(edit, list) else [edit], expected


CASES = {
    "layout, quotes and commas": case(
        "y = f(\n    ('s'),  # why\n    a,\n)", replace('f("s", a)', "g()"), "y = g()"
    ),
    "only what differs is touched": case(
        "y = f(\n    a,  # why\n    b,\n)",
        replace("f($$$A)", "g($$$A)"),
        "y = g(\n    a,  # why\n    b,\n)",
    ),
    "an addition keeps the comments of what it extends": case(
        "y = (  # why\n    a  # one\n    or b  # two\n)",
        replace("y = $$$A or b", "y = $$$A or b or c"),
        "y = (  # why\n    a  # one\n    or b or c  # two\n)",
    ),
    "a comment between statements": case(
        "a = 1\n# why\nb = 2", replace("a = 1\nb = 2", "a = 1\nb = 3"), "a = 1\n# why\nb = 3"
    ),
    "a clause of several lines": case(
        "if a:\n    x = 1\nelif b:\n    x = 2",
        replace("elif b:", "elif (\n    b or c\n):"),
        "if a:\n    x = 1\nelif (\n    b or c\n):\n    x = 2",
    ),
    "a capture keeps its meaning": case("y = f(a + b)", replace("f($X)", "$X * 2"), "y = (a + b) * 2"),
    "the surroundings keep theirs": case("y = 2 * f(a)", replace("f($X)", "$X + 1"), "y = 2 * (a + 1)"),
    "no needless parentheses": case("y = 2 * (f(a))", replace("f($X)", "$X + 1"), "y = 2 * (a + 1)"),
    "a bare tuple as an argument": case("return a, b", replace("return $X", "return f($X)"), "return f((a, b))"),
    "an int before a dot": case("y = f(1)", replace("f($X)", "$X.real"), "y = (1).real"),
    "a word after a keyword": case("return-a", replace("-$X", "$X"), "return a"),
    "a lone generator": case("y = f(a for a in b)", replace("($_ for $_ in $S)", "$S"), "y = f(b)"),
    "a generator in a run": case(
        "y = f(a for a in b)", replace("f($$$A)", "g($$$A, 1)"), "y = g((a for a in b), 1)"
    ),
    "lines that lose their brackets": case(
        "y = f(a +\n      b)", replace("f($X)", "$X"), "y = (a +\n      b)"
    ),
    "an attribute's name": case("y = m.one", replace("m.$A", "s.$A.$A"), "y = s.one.one"),
    "a keyword's name": case("f(k=1)", replace("f($K=$V)", "g($V, $K=2)"), "g(1, k=2)"),
    "a name used as both": case("m.a = a", replace("m.$N = $N", "del m.$N"), "del m.a"),
    "keywords and stars in a run": case(
        "f(a, *b, k=1, **c)", replace("f($$$A)", "g(x, $$$A)"), "g(x, a, *b, k=1, **c)"
    ),
    "a run after a keyword": case(
        "f(a, k=1, j=2)", replace("f($$$A, k=$_, $$$B)", "f($$$A, $$$B, k=3)"), "f(a, j=2, k=3)"
    ),
    "an empty run first": case("f()", replace("f($$$A)", "g($$$A, 1)"), "g(1)"),
    "an empty run last": case("f()", replace("f($$$A)", "g(1, $$$A)"), "g(1)"),
    "an empty run in a tuple": case("y = f()", replace("f($$$A)", "($$$A, 1)"), "y = (1,)"),
    "an empty run after a semicolon": case(
        "f()\ng()", replace("f()\n$$$BODY\ng()", "a(); $$$BODY\nb()"), "a()\nb()"
    ),
    "an empty run before a semicolon": case(
        "f()\ng()", replace("f()\n$$$BODY\ng()", "$$$BODY; a()\nb()"), "a()\nb()"
    ),
    "an empty tuple": case("y = f()", replace("f($$$A)", "($$$A,)"), "y = ()"),
    "parentheses at a run's ends": case("f((a), (b))", replace("f($$$A)", "[$$$A]"), "[(a), (b)]"),
    "a list": case("y = [a, b]", replace("[$$$E]", "[$$$E, c]"), "y = [a, b, c]"),
    "a dict": case(
        "y = {'k': a, **b}", replace("{$$$E}", "{$$$E, 'j': c}"), "y = {'k': a, **b, 'j': c}"
    ),
    "an entry of a dict": case(
        "y = {'j': b, 'k': a}", replace("{$$$A, 'k': $_, $$$B}", "{$$$A, $$$B}"), "y = {'j': b}"
    ),
    "indexes": case("y = x[:, a]", replace("x[$$$I]", "m[0, $$$I]"), "y = m[0, :, a]"),
    "operands": case(
        "y = a or (b or c)", replace("$$$A or b or $$$B", "$$$A or $$$B"), "y = a or c"
    ),
    "one operand is a chain": case(
        "y = a", replace("y = $$$A or a", "y = $$$A or b or a"), "y = b or a"
    ),
    "operands as arguments": case("y = a or b or c", replace("$$$A or c", "f($$$A)"), "y = f(a, b)"),
    "nested matches": case(
        "y = f(f(a))", replace("f($X)", "g($X, 1)", count=2), "y = g(g(a, 1), 1)"
    ),
    "never its own output": case("y = f(a)", replace("f($X)", "f(f($X))"), "y = f(f(a))"),
    "edits run in order": case("y = a", [replace("a", "b"), replace("b", "c")], "y = c"),
    "an f-string's field": case("y = f'{a} {f(a)!r:>{b}}'", replace("f($X)", "$X"), "y = f'{a} {a!r:>{b}}'"),
    "a field on a later line": case(
        "y = (f'{b}'\n     f'''é\n{f(a)}''')",
        replace("f($X)", "{$X}"),
        "y = (f'{b}'\n     f'''é\n{({a})}''')",
    ),
    "text before that is not ASCII": case("y = 'é€', f(a)", replace("f($X)", "$X"), "y = 'é€', a"),
    "a header keeps its block": case(
        "if a:  # why\n    f()\nelse:\n    g()",
        replace("if $C:", "if not $C and b:"),
        "if not a and b:  # why\n    f()\nelse:\n    g()",
    ),
    "elif": case(
        "if a:\n    f()\nelif a:\n    g()", replace("elif $C:", "elif b:"), "if a:\n    f()\nelif b:\n    g()"
    ),
    "if becomes while": case("if a: f()", replace("if $C:", "while $C:"), "while a: f()"),
    "for": case(
        "for a, b in c:\n    f()",
        replace("for $I in $S:", "for d, $I in g($S):"),
        "for d, (a, b) in g(c):\n    f()",
    ),
    "with": case("with a as b:\n    f()", replace("with $$$I:", "with $$$I, c:"), "with a as b, c:\n    f()"),
    "except": case(
        "try:\n    f()\nexcept a:\n    g()",
        replace("except $E:", "except ($E, b):"),
        "try:\n    f()\nexcept (a, b):\n    g()",
    ),
    "a statement before a header": case(
        "if a:\n    f()", replace("if $_:", "g()\n$MATCH"), "g()\nif a:\n    f()"
    ),
    "the shortest run of statements": case(
        "f()\na = 1\n# why\nb = 2\ng()\ng()",
        replace("f()\n$$$BODY\ng()", "with m:\n    $$$BODY"),
        "with m:\n    a = 1\n    # why\n    b = 2\ng()",
    ),
    "a run at the end takes the rest of the block": case(
        "f()\ng()\nh()", replace("f()\n$$$REST", "with f():\n    $$$REST"), "with f():\n    g()\n    h()"
    ),
    "the start of the function": case("f()", insert_after("def $_($$$_):", "g()"), "g()\nf()"),
    "the start, after a docstring": case("'doc'\nf()", insert_after("def $_($$$_):", "g()"), "'doc'\ng()\nf()"),
    "an empty run of statements": case(
        "f()\ng()", replace("f()\n$$$BODY\ng()", "with m:\n    $$$BODY"), "with m:\n    pass"
    ),
    "a pasted snippet": case(
        "if a:\n    y = 1\n    f(y)",
        replace("\n        y = 1\n\n        # old\n        f(y)\n", "\n        y = 2\n        # new\n        g(y)\n"),
        "if a:\n    y = 2\n    # new\n    g(y)",
    ),
    "a snippet cut at its first word": case(
        "y = 1\nf(y)", replace("y = 1\n        f(y)", "y = 2\n        g(y)"), "y = 2\ng(y)"
    ),
    "a snippet with CRLF and tabs": case(
        "y = 1\nf(y)", replace("y = 1\r\nf(y)\r\n", "if a:\r\n\tg()\r\n"), "if a:\n    g()"
    ),
    "a comment in a template": case("f()", replace("f()", "g()  # why"), "g()  # why"),
    "statements for an expression statement": case("f(a)", replace("f($X)", "y = $X\ng(y)"), "y = a\ng(y)"),
    "insert_before": case("# why\nf(a)", insert_before("f($X)", "g($X)"), "# why\ng(a)\nf(a)"),
    "insert_after": case("f(a)  # why\nh()", insert_after("f($X)", "g($X)"), "f(a)  # why\ng(a)\nh()"),
    "insert_after in a one-line block": case(
        "if c: a = 7\nf()", insert_after("a = 7", "a = 8"), "if c:\n    a = 7\n    a = 8\nf()"
    ),
    "insert_after between semicolons": case("f(); g(); h()", insert_after("g()", "m()"), "f()\ng()\nm()\nh()"),
    "insert_after nested matches": case(
        "if a:\n    if b:\n        f()",
        insert_after("if $C:\n    $$$_", "g($C)", count=2),
        "if a:\n    if b:\n        f()\n    g(b)\ng(a)",
    ),
    "insert_after a header": case("for a in b: f()", insert_after("for $I in $_:", "g($I)"), "for a in b:\n    g(a)\n    f()"),
    "insert_before a decorated def": case(
        "@f\ndef inner(a):\n    pass",
        insert_before("@f\ndef inner($$$_):\n    $$$_", "g()"),
        "g()\n@f\ndef inner(a):\n    pass",
    ),
    "a one-line block stays one": case("if c: f(); g()", replace("f()", "y = 1"), "if c: y = 1; g()"),
    "delete": case("f()\ng()  # why\nh()", delete("g()"), "f()\nh()"),
    "delete a whole block": case("if a:\n    f()\n    f()", delete("f()", count=2), "if a:\n    pass"),
    "delete between semicolons": case("f(); g(); h()", delete("g()"), "f()\nh()"),
    "delete a header": case("with m:\n    f()\n    g()\nh()", delete("with m:"), "f()\ng()\nh()"),
    "an empty template deletes": case("f()\ng()", replace("f()", ""), "g()"),
    "inside": case(
        "f()\nif a:\n    f()\nelse:\n    f()",
        replace("f()", "g()", inside="if a:"),
        "f()\nif a:\n    g()\nelse:\n    f()",
    ),
    "unless on a match": case("y = a\ny = 0", replace("y = $V", "y = $V or b", unless="y = 0"), "y = a or b\ny = 0"),
    "unless elsewhere": case(
        "f()\nh()", [replace("f()", "g()", unless="h()"), replace("h()", "m()")], "f()\nm()"
    ),
    "any number": case("f()\nf()", replace("f()", "g()", count="any"), "g()\ng()"),
    "a range": case("f()\nf()", replace("f()", "g()", count=range(1, 3)), "g()\ng()"),
    "optional": case("f()", [replace("h()", "g()", optional=True), replace("f()", "g()")], "g()"),
    "a template function sees inner edits": case(
        "y = f(f(a))", replace("f($X)", lambda found: f"[{found['X']}]", count=2), "y = [[a]]"
    ),
    "a bound name that is taken": case("y = f(a)", replace("f($X)", "a($X)", bind={"a": abs}), "y = a_1(a)"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_edit(toy, name):
    body, edits, expected = CASES[name]
    assert edited(toy, body, *edits) == expected


def test_any_number_includes_none(toy):
    assert plan(function(toy, "f()"), replace("g()", "h()", count="any")).outcome == "not-needed"


@pytest.mark.parametrize("keyword", ["def", "async def"])
@pytest.mark.parametrize(
    "nested", ["def g(): pass", "def f(): pass\n    class C:\n        def m(self): pass"]
)
def test_the_start_of_any_function(toy, keyword, nested):
    module = toy.load(f'{keyword} f(a):\n    "doc"\n    {nested}\n'.encode())
    rewrite(module.f, insert_after("def $_($$$_):", "a += 1"))
    assert inspect.getsource(module.f) == f'{keyword} f(a):\n    "doc"\n    a += 1\n    {nested}\n'


def test_the_start_of_every_def_in_a_function(toy):
    edit = insert_after("def $_($$$_):", "f()", count="all")
    assert edited(toy, "def g():\n    pass", edit) == "f()\ndef g():\n    f()\n    pass"


def test_moving_a_block_leaves_its_strings_alone(toy):
    module = toy.load(b'def f():\n    s = """a\n  b\n    c"""\n# left\n    return s\n')
    before = module.f()
    rewrite(module.f, replace("s = $_\nreturn s", 'if True:\n  $MATCH\n  """x\ny"""'))
    assert module.f() == before == "a\n  b\n    c"
    assert "# left" in inspect.getsource(module.f)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("()", "(*, k=1)"),
        ("(a, /)", "(a, /, *, k=1)"),
        ("(a=(1), *b)", "(a=(1), *b, k=1)"),
        ("(a, *, b, **c) -> (int)", "(a, *, b, k=1, **c) -> (int)"),
        ("(a=2**3, **c)", "(a=2**3, *, k=1, **c)"),
        ("(\n    a,  # why\n)", "(\n    a,  # why\n    *, k=1,\n)"),
    ],
)
def test_add_parameter(toy, before, after):
    module = toy.load(f"def f{before}:\n    return 0\n".encode())
    rewrite(module.f, add_parameter("k=1"))
    assert inspect.getsource(module.f).startswith(f"def f{after}:")
    assert inspect.signature(module.f).parameters["k"].default == 1


def test_a_template_function_can_leave_a_match_alone(toy):
    subject = function(toy, "f(a)\nf(b)")
    report = rewrite(
        subject, replace("f($X)", lambda found: "g($X)" if found["X"] == "b" else None)
    )
    assert "    f(a)\n    g(b)\n" in inspect.getsource(subject)
    assert report.results[0].notes == ("lib.py:3: left alone: f(a)",)


@pytest.mark.parametrize(
    ("reason", "said"),
    [("it is\n  right", "it is right"), (lambda call, parent, *_: type(parent).__name__, "Return")],
)
def test_a_template_function_can_say_why(toy, reason, said):
    edit = replace("f($X)", lambda found: leave_alone(reason), count="any")
    (result,) = rewrite(function(toy, "return f(a)"), edit).results
    assert result.notes == (f"lib.py:3: left alone: f(a)  # {said}",)


@pytest.mark.parametrize("reason", [3, " ", lambda node: ""])
def test_a_reason_that_is_none(toy, reason):
    with pytest.raises(RewriteError, match="the reason"):
        rewrite(function(toy, "f(a)"), replace("f($X)", lambda found: leave_alone(reason)))


class FirstOnly(libcst.CSTTransformer):
    """Stateful, so that it would do nothing if the same instance ran twice."""

    METADATA_DEPENDENCIES = (libcst.metadata.ParentNodeProvider,)
    done = False

    def leave_Integer(self, original_node, updated_node):
        assert self.get_metadata(libcst.metadata.ParentNodeProvider, original_node)
        was_done, self.done = self.done, True
        return updated_node if was_done else libcst.Integer("5")


def test_a_libcst_transformer_gives_the_same_on_every_rebuild(toy):
    module = toy.load("class C:\n\tdef f(self):\n\t\treturn 1 + 2  # why\n")
    other = rewrite(module.C.f, replace("2", "20"))
    rewrite(module.C.f, FirstOnly())
    assert rewrite(module.C.f, FirstOnly()).outcome == "already-applied"
    assert module.C().f() == 25
    other.undo()
    assert inspect.getsource(module.C.f) == "\tdef f(self):\n\t\treturn 5 + 2  # why\n"


def test_a_libcst_transformer_gets_its_metadata_after_its_base_class_has_run(toy):
    class Base(libcst.CSTTransformer):
        pass

    class Derived(FirstOnly, Base):
        pass

    assert Base.get_inherited_dependencies() == frozenset()
    assert edited(toy, "return 1", Derived()) == "return 5"


def test_growth_is_limited(toy):
    subject = function(toy, f"y = {'f(' * 40}a{')' * 40}")
    with pytest.raises(RewriteError, match="limit of 50,000 characters"):
        plan(subject, replace("f($X)", "[$X, $X]", count="all"))


def test_a_new_parameter_may_be_named_like_that_of_a_lambda_in_a_default(toy):
    module = toy.load("def f(key=lambda k: -k):\n    return key(1)\n")
    rewrite(module.f, add_parameter("k=2"), replace("key(1)", "key(k)"))
    assert (module.f(), module.f(k=3)) == (-2, -3)


@pytest.mark.parametrize(
    ("body", "pattern"),
    [
        pytest.param("def g() -> int:\n    pass", "def g() -> $X:", id="annotation"),
        pytest.param("import os.path", "import $X.path", id="dotted import"),
    ],
)
def test_a_hole_that_cannot_capture_is_named(toy, body, pattern):
    with pytest.raises(RewriteError, match=r"\$X captures nothing where it stands"):
        edited(toy, body, replace(pattern, pattern))
