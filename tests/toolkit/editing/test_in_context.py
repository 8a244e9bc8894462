"""`in_context`: a template that is chosen by the code around the match."""

import ast

import pytest

from rewriter import RewriteError, Transform, in_context, leave_alone, plan, replace, rewrite
from rewriter.planning.keys import part_digest

LIBRARY = """
def total(prices):
    first = sum(prices)
    return first + sum(prices)
"""


def if_returned(node, *around):
    if any(isinstance(each, ast.Return) for each in around):
        return "max($X)"
    return leave_alone("it is assigned")


@pytest.mark.parametrize(
    "template",
    [in_context(if_returned), lambda captures: in_context(if_returned)],
    ids=["as the template", "from a template function"],
)
def test_each_match_gets_the_answer_for_its_place(toy, template):
    lib = toy.load(LIBRARY)
    with rewrite(lib.total, replace("sum($X)", template)) as report:
        assert lib.total([1, 2]) == 3 + 2
    assert report.results[0].notes[0].endswith("sum(prices)  # it is assigned")


def test_the_function_is_among_the_nodes_around(toy):
    def name_of_function(node, *around):
        return repr(next(each.name for each in around if isinstance(each, ast.FunctionDef)))

    lib = toy.load(LIBRARY)
    with rewrite(lib.total, replace("sum($_)", in_context(name_of_function), count=2)):
        assert lib.total([]) == "totaltotal"


@pytest.mark.parametrize(
    ("choose", "message"),
    [(lambda *nodes: 1 / 0, "raised ZeroDivisionError"), (lambda *nodes: 7, "gave 7, not text")],
)
def test_a_fault_of_the_function_changes_nothing(toy, choose, message):
    lib = toy.load(LIBRARY)
    with pytest.raises((RewriteError, ZeroDivisionError)) as raised:
        rewrite(lib.total, replace("sum($_)", in_context(choose), count="any"))
    assert message in " ".join([str(raised.value), *getattr(raised.value, "__notes__", ())])
    assert plan(lib.total, replace("first + $_", "first")).outcome == "applies"


def test_it_takes_only_a_function():
    with pytest.raises(RewriteError, match="in_context takes a function, not 'max"):
        in_context("max($X)")


def test_its_function_is_part_of_the_cache_key():
    def digest(choose):
        edit = replace("sum($X)", in_context(choose))
        return part_digest(Transform("t", target="lib:total", edits=edit).parts[0])

    digests = digest(if_returned), digest(lambda *nodes: "min($X)")
    assert None not in digests and digests[0] != digests[1]
