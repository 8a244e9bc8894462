"""What a pattern does not match, and how much work it may take."""

import pytest

from rewriter import RewriteError, insert_after, plan, replace
from toy_library import function

NEAR_MISSES = {
    "a prefix of the statement": ("y = a or b or c", "y = a or b"),
    "part of a chain": ("y = (a or b) or c", "a or b"),
    "text in a string": ("y = 'f(x)'", "f(x)"),
    "text in a comment": ("y = 1  # f(x)", "f(x)"),
    "the literal part of an f-string": ("y = f'a{x}'", "'a'"),
    "a repeated hole that differs": ("y = f(a, b)", "f($X, $X)"),
    "a repeated run that differs": ("y = f(a, b) + g(a, c)", "f($$$A) + g($$$A)"),
    "a starred argument for one hole": ("f(*a)", "f($X)"),
    "a keyword for one hole": ("f(k=a)", "f($X)"),
    "an int for a float": ("y = 1", "y = 1.0"),
    "True for 1": ("y = True", "y = 1"),
    "if for elif": ("if a:\n    pass\nelif b:\n    pass", "if b:"),
    "elif for if": ("if a:\n    pass\nelse:\n    if b:\n        pass", "elif b:"),
    "an if that has an else": ("if a:\n    f()\nelse:\n    g()", "if a:\n    f()"),
    "statements of two blocks": ("if a:\n    f()\ng()", "f()\ng()"),
    "a dollar in a string": ("f('x')", "f('$X')"),
    "a tuple for its element": ("y = x[a,]", "x[a]"),
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_near_misses(toy, case):
    body, pattern = NEAR_MISSES[case]
    (result,) = plan(function(toy, body), replace(pattern, "$MATCH")).results
    assert result.outcome == "drifted"
    assert "has no match" in result.reason


def test_many_runs_are_matched_without_reaching_the_limit(toy):
    subject = function(toy, f"f({'a, ' * 300}c)")
    pattern = f"f({''.join(f'$$$R{n}, a, ' for n in range(40))}b, c)"
    assert plan(subject, replace(pattern.replace("b, c", "$$$_, 1"), "g()")).outcome == "drifted"


def test_matching_work_is_limited(toy):
    subject = function(toy, f"f({', '.join(map(str, range(200)))})")
    runs = ", ".join(f"$$$R{n}" for n in range(6))
    with pytest.raises(RewriteError, match="limit of 250,000 steps"):
        plan(subject, replace(f"f({runs}, {runs}, 0)", "g()"))


PARAMETER_LISTS = {
    "the hole alone": ("$$$_", "a, /, b=1, *c, d, **e", "applies"),
    "**options after any others": ("$$$_, **options", "a, *b, c=1, **options", "applies"),
    "**options that is not there": ("$$$_, **options", "a", "drifted"),
    "**options of another name": ("$$$_, **options", "a, **rest", "drifted"),
    "a hole for that name": ("$$$_, **$_", "a, **rest", "applies"),
    "*rest": ("$$$_, *rest", "a, b=1, *rest", "applies"),
    "*rest that is not there": ("$$$_, *rest", "a", "drifted"),
    "*rest that is not the last": ("$$$_, *rest", "a, *rest, **options", "drifted"),
    "a keyword-only parameter": ("$$$_, *, key=1", "a, *, key=1", "applies"),
    "one with another default": ("$$$_, *, key=1", "a, *, key=2", "drifted"),
    "a positional-only parameter": ("self, /, $$$_", "self, /, a, **b", "applies"),
    "one that is not there": ("self, /, $$$_", "a", "drifted"),
}


@pytest.mark.parametrize("case", PARAMETER_LISTS)
def test_parameters_beside_a_run_must_match(toy, case):
    wanted, parameters, outcome = PARAMETER_LISTS[case]
    # The body has all the patterns' names, or a search would end before it compares anything.
    subject = function(toy, f"def inner({parameters}):\n    return self, rest, key, options")
    assert plan(subject, insert_after(f"def inner({wanted}):", "f()")).outcome == outcome


CONTINUED_LINES = {
    "a sum": ("a\n    + b", "y = a + b"),
    "a difference of calls": ("f(a)\n    - f(b)", "y = f(a) - f(b)"),
    "a product": ("a\n    * b", "y = a * b"),
    "two halves of a string": ("'a'\n    'b'", "y = 'ab'"),
    "two calls, which stay two statements": ("f(a)\n    f(b)", "f(a)\nf(b)"),
}


@pytest.mark.parametrize("case", CONTINUED_LINES)
def test_a_pasted_expression_may_lack_its_brackets(toy, case):
    pattern, body = CONTINUED_LINES[case]
    assert plan(function(toy, body), replace(pattern, "g()")).outcome == "applies"


def test_a_continued_statement_without_brackets_is_refused(toy):
    with pytest.raises(RewriteError, match=r"the template is not Python \(unexpected indent\)"):
        plan(function(toy, "y = a"), replace("y = a", "y = a\n    + b"))
