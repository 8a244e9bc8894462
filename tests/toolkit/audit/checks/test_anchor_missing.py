"""The texts that a string patch looks for."""

import pytest

OLD = "def total(prices):\n    kept = list(prices)\n    return sum(kept)\n"
NEW = OLD.replace("sum(kept)", "sum(kept, 0)")
LONG = "'return max(kept, default=None)'"


def patch(edits):
    return (
        "import inspect, re, lib.core\nsource = inspect.getsource(lib.core.total)\n"
        f"source = {edits}\nexec(source, globals())\nlib.core.total = total"
    )


@pytest.mark.parametrize(
    ("edits", "verdict"),
    [
        pytest.param("source.replace('list(prices)', 'prices')", "holds", id="there"),
        pytest.param("source.replace('def other', 'def mine')", "holds", id="a header is no anchor"),
        pytest.param("source.replace('kept, 0', 'rest').replace('sum(rest)', '1')", "holds", id="an earlier edit makes it"),
        pytest.param(f"source.replace('return sum(kept)', {LONG}).replace('return sum(kept, 0)', {LONG})", "holds", id="one of two"),
        pytest.param(r"re.sub(r'kept\s*=\s*list', 'kept = set', source)", "holds", id="a regex whose words are there"),
        pytest.param("source.replace('list(prices)', input()).replace('sum(kept)', '1')", "unknown", id="after a computed text"),
        pytest.param("source.replace('sum(kept)', 'max(kept)')", "anchor-missing", id="gone"),
        pytest.param(r"re.sub(r'kept\s*=\s*tuple', '', source)", "anchor-missing", id="a regex that lacks a word"),
    ],
)  # fmt: skip
def test_anchors(findings, edits, verdict):
    assert [said.verdict for said in findings(patch(edits), OLD, NEW)] == [verdict]


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        pytest.param("'kept, 0' not in source", "guarded", id="for upstream's own fix"),
        pytest.param("'kept, 1' not in source", "anchor-missing", id="for a fix that has not come"),
        pytest.param("'sum(kept)' in source", "anchor-missing", id="for the anchor"),
    ],
)
def test_a_test_of_the_source(findings, test, verdict):
    first, second, *rest = patch("source.replace('sum(kept)', 'max(kept)')").split("\n")
    source = "\n".join([first, second, f"if {test}:", *(f"    {line}" for line in rest)])
    assert [said.verdict for said in findings(source, OLD, NEW)] == [verdict]


def test_a_helper_that_may_fail_to_dedent_is_no_guard(findings):
    source = """
        import inspect, re, lib.core
        def dedented(code):
            try:
                return re.sub("^" + re.match(" +", code).group(0), "", code)
            except AttributeError:
                return code
        source = dedented(inspect.getsource(lib.core.total))
        if "sum(kept)" in source:
            exec(source.replace("sum(kept)", "max(kept)"), globals())
            lib.core.total = total
    """
    assert [said.verdict for said in findings(source, OLD, NEW)] == ["anchor-missing"]


def test_the_reason_and_the_cause(findings):
    source = patch("source.replace('return sum(kept)', 'return 0')")
    (said,) = findings(source, OLD, NEW)
    assert said.reason == (
        "total no longer has `return sum(kept)`;"
        " the nearest is `return sum(kept, 0)` at lib/core.py:3"
    )
    assert said.cause == "the code of lib.core:total changed"
    assert findings(source, NEW, NEW)[0].cause is None
