"""A glob that takes every class, with `where=`, reports only what it finds."""

import pytest

from rewriter import RewriteError, Transform, leave_alone, plan, replace, rewrite

LIBRARY = """
class Found:
    def run(self, labels):
        return sum(labels)

class LeftAlone:
    def run(self, labels):
        return min(labels)

class WithoutMatch:
    def run(self, labels):
        return labels

class OnlyInComment:
    def run(self, values):
        return sum(values)  # No labels.

class Unrelated:
    def run(self, values):
        return sum(values)
"""
EDITS = [
    replace("sum($X)", "max($X)", count="any"),
    replace("min($_)", leave_alone("it is small"), count="any"),
]


def search(target="lib:*.run", where="labels"):
    return Transform("search", target=target, where=where, edits=EDITS)


def outcomes(report):
    return {result.target.removeprefix("lib:"): result.outcome for result in report.results}


@pytest.mark.parametrize("where", ["labels", "$_(labels)", ["self.absent", "labels"]], ids=str)
def test_only_what_is_edited_or_left_alone_has_a_result(toy, where):
    toy.load(LIBRARY)
    expected = {"Found.run": "applies", "LeftAlone.run": "not-needed"}
    assert outcomes(plan(search(where=where))) == expected


def test_a_narrower_glob_reports_all_that_it_selects(toy):
    toy.load(LIBRARY)
    assert outcomes(plan(search("lib:Un*.run"))) == {"Unrelated.run": "not-needed"}


def test_a_search_that_finds_nothing_says_why(toy):
    toy.load(LIBRARY)
    report = plan(search(where="absent"))
    assert report.outcome == "not-needed" and report.results[0].reason == "Found has no `absent`"


@pytest.mark.parametrize("name", ["LeftAlone", "WithoutMatch", "OnlyInComment", "Unrelated"])
def test_another_patcher_may_have_a_function_that_is_not_edited(toy, name):
    lib = toy.load(LIBRARY)
    getattr(lib, name).run = lambda self, values: 0
    with rewrite(search()):
        assert lib.Found().run([1, 2]) == 2


def test_but_not_one_that_is(toy):
    toy.load(LIBRARY).Found.run = lambda self, values: 0
    with pytest.raises(RewriteError, match="foreign"):
        rewrite(search())


def test_check_names_what_is_left_alone(toy):
    toy.write("lib", LIBRARY)
    toy.write(
        "patches",
        """
        from rewriter import *
        SEARCH = Transform("search", target="lib:*.run", where="labels", edits=[
            replace("sum($X)", "max($X)", count="any"),
            replace("min($_)", leave_alone("it is small"), count="any"),
        ])
        """,
    )
    printed = toy.command("check", "patches:SEARCH").stdout
    assert printed.endswith("passes over these:\n  LeftAlone.run is left alone: it is small\n")
