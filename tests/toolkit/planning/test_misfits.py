"""All the edits that do not fit are shown, and the library is blamed only where that is sure."""

import pytest

from rewriter import DriftError, Part, Transform, delete, insert_before, plan, replace, rewrite

LIBRARY = """
def total(prices):
    kept = list(prices, 1)
    return add(kept)
"""
NO_SUM = replace("sum($X)", "max($X)")
DOUBT = "this edit may fail only because an earlier edit was not made"


def own_lines(text):
    """A message without the library's nearest code."""
    lines, is_nearest = [], False
    for line in text.splitlines():
        if not line.startswith(" "):
            is_nearest = line.startswith("nearest")
        if not is_nearest:
            lines.append(line.strip())
    return lines


# A later edit, and what is said of it after `NO_SUM` has failed.
LATER_EDITS = {
    "a name that nothing has": (delete("log($_)"), ["total has no match for", "log($_)"]),
    "a name that the failed edit writes": (
        replace("max($X)", "min($X)"),
        ["replace(max($X)) is not checked: it needs `max` from an earlier edit that was not made"],
    ),
    "that name and one that nothing has": (
        replace("max(rest)", "0"),
        ["total has no match for", "max(rest)"],
    ),
    "names that are there in another form": (
        replace("list($X)", "tuple($X)"),
        ["total has no match for", "list($X)", DOUBT],
    ),
    "an unless= that the failed edit would meet": (
        replace("min($X)", "max($X)", unless="max($_)"),
        ["total has no match for", "min($X)", DOUBT],
    ),
    "a count": (
        replace("add($X)", "$X", count=2),
        [
            "total has 1 match, not count=2, for",
            "add($X)",
            "at lib.py:3",
            "return add(kept)",
            DOUBT,
        ],
    ),
}


@pytest.mark.parametrize("case", LATER_EDITS)
def test_a_later_edit_of_the_same_part(toy, case):
    edit, (first, *rest) = LATER_EDITS[case]
    (result,) = plan(toy.load(LIBRARY).total, NO_SUM, edit).results
    assert own_lines(result.reason) == [
        "edit 1 of 2: total has no match for",
        "sum($X)",
        "",
        f"edit 2 of 2: {first}",
        *[line.replace("this edit", "edit 2") for line in rest],
    ]


@pytest.mark.parametrize("case", LATER_EDITS)
def test_an_edit_of_a_later_part(toy, case):
    edit, expected = LATER_EDITS[case]
    toy.load(LIBRARY)
    parts = [Part(target="lib:total", edits=[NO_SUM]), Part(target="lib:total", edits=[edit])]
    _, later = plan(Transform("fix", parts=parts)).results
    assert own_lines(later.reason) == expected


def test_an_edit_that_fits_between_two_that_do_not_is_not_named(toy):
    edits = NO_SUM, replace("add($X)", "len($X)"), replace("len($X)", "0"), delete("log($_)")
    with pytest.raises(DriftError) as raised:
        rewrite(toy.load(LIBRARY).total, *edits)
    assert own_lines(str(raised.value))[1:] == [
        "sum($X)",
        "",
        "edit 4 of 4: total has no match for",
        "log($_)",
    ]


def test_a_failed_template_function_might_have_written_anything(toy):
    edits = replace("sum($X)", lambda captures: "log($X)"), delete("log($_)")
    (result,) = plan(toy.load(LIBRARY).total, *edits).results
    assert own_lines(result.reason)[3:] == [
        "edit 2 of 2: total has no match for",
        "log($_)",
        "edit 2 may fail only because an earlier edit was not made",
    ]


def test_a_later_edit_that_raises_leaves_it_a_drift(toy):
    with pytest.raises(DriftError, match=r"(?s)sum\(\$X\).*edit 2 of 2: .* raised KeyError"):
        rewrite(toy.load(LIBRARY).total, NO_SUM, replace("add($X)", lambda captures: captures["Y"]))


def test_all_optional_edits_are_named_if_none_matches(toy):
    edits = delete("log($_)", optional=True), delete("warn($_)", optional=True)
    (result,) = plan(toy.load(LIBRARY).total, *edits).results
    assert own_lines(result.reason)[1:] == [
        "log($_)",
        "",
        "edit 2 of 2: total has no match for",
        "warn($_)",
    ]


def test_a_variable_that_a_failed_part_would_add_is_not_blamed_on_the_library(toy):
    toy.load(LIBRARY)
    adds = Part(target="lib:total", edits=[insert_before("return sum($_)", "tax = 1")])
    reads = Part(target="lib:total", edits=[replace("add($X)", "add($X) + tax")])
    _, later = plan(Transform("fix", parts=[adds, reads])).results
    assert own_lines(later.reason)[1:] == [DOUBT.replace("this edit", "this part")]


def test_a_target_whose_first_edit_has_no_match_is_still_passed_over(toy):
    toy.load(LIBRARY + "def moved(kept):\n    return sum(kept)\n")
    edits = [NO_SUM, replace("return $X", "return -$X")]
    report = plan(Transform("fix", target=["lib:total", "lib:moved"], edits=edits))
    assert [(result.target, result.outcome) for result in report.results] == [
        ("lib:moved", "applies")
    ]


def test_the_error_of_rewrite_explains_every_part(toy):
    toy.load(LIBRARY)
    patterns = [f"log{number}()" for number in range(7)]
    parts = [Part(target="lib:total", edits=[delete(pattern)]) for pattern in patterns]
    with pytest.raises(DriftError) as raised:
        rewrite(Transform("fix", parts=parts))
    assert own_lines(str(raised.value))[1::2] == patterns
