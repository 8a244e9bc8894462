"""`check`, `diff` and golden tests, when edits raise or several do not fit."""

# ruff: noqa: F811

import re
import runpy
from pathlib import Path

import pytest

from loopback_index import DRIFTED, STOCK, command, index  # noqa: F401
from rewriter import DriftError, RewriteError, rewrite, testing

# `fragile` does ACTION, on line 7, where the library has the name `start`.
TRANSFORMS = """\
import json, sys
import libcst, libcst.codemod
from rewriter import *

def act(code):
    if "start" in code:
        {action}
    return "kept"

class Plain(libcst.CSTTransformer):
    def leave_Return(self, original, updated):
        return updated.with_changes(value=libcst.Name(act(repr(updated))))

class Command(Plain, libcst.codemod.VisitorBasedCodemodCommand):
    pass

def template(captures):
    return act(captures["X"])

def reason(node, *around):
    return act(__import__("ast").unparse(node))

FRAGILE = Transform("fragile", target="shop.cart:total", edits=[{edit}])
SOUND = Transform("sound", target="shop.cart:total", edits=[replace("list($X)", "set($X)")])
"""
PLAIN = "Plain()"
TEMPLATE = "replace('sum($$$X)', template)"
KEY_ERROR = "raise KeyError('oops')"

# The edit, what it does, and what the reason says of that.
RAISING = {
    "a transformer": (PLAIN, KEY_ERROR, "Plain raised KeyError: 'oops'"),
    "a codemod": (
        "Command(libcst.codemod.CodemodContext())",
        KEY_ERROR,
        "Command raised KeyError: 'oops'",
    ),
    "a transformer that exits": (PLAIN, "sys.exit(3)", "Plain raised SystemExit: 3"),
    "rewriter's own error": (PLAIN, "raise RewriteError('no')", "Plain raised RewriteError: no"),
    "a call of a library": (
        PLAIN,
        "json.loads('')",
        "Plain raised JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
    ),
    "a template function": (
        TEMPLATE,
        KEY_ERROR,
        "the template function template raised KeyError('oops')",
    ),
    "one that exits": (
        TEMPLATE,
        "sys.exit(3)",
        "the template function template raised SystemExit(3)",
    ),
    "a reason function": (
        "replace('sum($$$_)', leave_alone(reason), count='any'), replace('return $X', 'return 0')",
        KEY_ERROR,
        "the reason reason raised KeyError('oops')",
    ),
}


def write(edit, action=KEY_ERROR):
    Path("fix.py").write_text(TRANSFORMS.format(edit=edit, action=action))


def outcomes(done):
    return [(found["transform"], found["release"], found["outcome"]) for found in done.out]


@pytest.fixture
def releases(index):
    for version, source in {"1": STOCK, "2": DRIFTED, "3": STOCK}.items():
        index.add(version, source)


@pytest.mark.parametrize("case", RAISING)
def test_an_edit_that_raises_fails_on_that_release_alone(releases, command, case):
    edit, action, said = RAISING[case]
    write(edit, action)
    done = command("check", "fix.py", "--releases", "shop", "--format", "json")
    assert done.status == 1
    assert [outcome for _, _, outcome in outcomes(done)] == ["applies", "drifted", *["applies"] * 4]
    assert done.out[1]["reason"] == f"{said} (in total, at {Path('fix.py').absolute()}:7)"


INSERTION = "insert_before('return $X', template, imports=['import os'])"
NO_TEMPLATES = {
    "no text": (TEMPLATE, "return 5"),
    "no Python": (TEMPLATE, "return 'max('"),
    "an unknown hole": (TEMPLATE, "return '$Y'"),
    "a result past the limit": (TEMPLATE, "return 'a' * 60_000"),
    "a header to insert": (INSERTION, "return 'if a:'"),
    "an assignment to an imported name": (INSERTION, "return 'os = 1'"),
}


@pytest.mark.parametrize("case", NO_TEMPLATES)
def test_so_does_a_template_function_that_gives_no_template(releases, command, case):
    write(*NO_TEMPLATES[case])
    done = command("check", "fix.py:FRAGILE", "--releases", "shop", "--format", "json")
    assert [outcome for _, _, outcome in outcomes(done)] == ["applies", "drifted", "applies"]


@pytest.mark.parametrize("name", ["check", "diff"])
def test_the_rest_go_on_in_what_is_installed(index, toy, command, name):
    toy.write("shop.cart", DRIFTED)
    write(PLAIN)
    done = command(name, "fix.py", "--format", "json")
    assert outcomes(done) == [("fragile", None, "drifted"), ("sound", None, "applies")]
    assert done.status == 1


def test_a_golden_test_goes_on_and_gives_the_reason(releases):
    write(PLAIN, action="pass")
    check = {"path": "golden/fragile.toml", "releases": "shop"}
    testing.assert_golden(runpy.run_path("fix.py")["FRAGILE"], **check, update=True)
    write(PLAIN)
    with pytest.raises(AssertionError, match=r"drifted on shop 2: Plain raised KeyError.*fix.py:7"):
        testing.assert_golden(runpy.run_path("fix.py")["FRAGILE"], **check)


@pytest.mark.parametrize("edit", [PLAIN, TEMPLATE])
@pytest.mark.parametrize(
    ("action", "error"), [(KEY_ERROR, RewriteError), ("sys.exit(3)", SystemExit)]
)
def test_rewrite_still_raises_and_it_is_no_drift(index, toy, edit, action, error):
    toy.write("shop.cart", DRIFTED)
    write(edit, action)
    with pytest.raises(error) as raised:
        rewrite(runpy.run_path("fix.py")["FRAGILE"], on_drift="warn")
    assert not isinstance(raised.value, DriftError)


def test_an_interrupt_ends_the_check(releases, command):
    write(PLAIN, "raise KeyboardInterrupt")
    assert command("check", "fix.py", "--releases", "shop").status == 130


@pytest.mark.parametrize("edit", ["delete('sum(')", "replace('sum($X)', '$Y')"])
@pytest.mark.parametrize("arguments", [[], ["--releases", "shop"]])
def test_a_miswritten_edit_is_a_wrong_call(releases, toy, command, edit, arguments):
    toy.write("shop.cart", DRIFTED)
    write(f"{PLAIN}, {edit}")
    assert command("check", "fix.py", *arguments).status == 2


def test_a_release_on_which_other_edits_fail_is_explained_too(index, command):
    write("replace('sum($X)', 'max($X)'), replace('list($X)', 'set($X)')")
    index.add("1", DRIFTED)
    index.add("2", DRIFTED.replace("list", "tuple"))
    done = command("check", "fix.py:FRAGILE", "--releases", "shop")
    assert re.findall(r"(drifted on shop \d|edit 2 of 2).* no match for\n +(.*)", done.out) == [
        ("drifted on shop 1", "sum($X)"),
        ("drifted on shop 2", "sum($X)"),
        ("edit 2 of 2", "list($X)"),
    ]


@pytest.mark.parametrize("name", ["check", "diff"])
def test_every_part_is_explained(index, toy, command, name):
    toy.write("shop.cart", STOCK)
    Path("fix.py").write_text(
        "from rewriter import *\n"
        "FIX = Transform('fix', parts=[\n"
        "    Part(target='shop.cart:total', edits=[delete(f'a{n}()'), delete(f'b{n}()')])\n"
        "    for n in range(6)\n"
        "])\n"
    )
    done = command(name, "fix.py")
    shown = re.findall(r"no match for\n +(.*)", done.out + done.err)
    assert shown == [f"{letter}{number}()" for number in range(6) for letter in "ab"]


def rows(done):
    return [re.split(r"  +", line)[1:] for line in done.out.split("\n\n")[0].splitlines()[1:]]


def test_releases_share_a_row_only_if_as_many_matches_are_left_alone(index, command):
    write("replace('sum($X)', lambda captures: 'max($X)' if captures['X'] == 'kept' else None)")
    index.add("1", STOCK)
    index.add("2", STOCK.replace("list(prices)", "sum(prices)"))
    assert rows(command("check", "fix.py:FRAGILE", "--releases", "shop")) == [
        ["shop 1", "1", "applies", "+1 -1 in total"],
        ["shop 2", "1", "applies", "+1 -1 in total, 1 left alone"],
    ]


def test_releases_share_a_row_only_if_the_same_requirement_is_unmet(index, command):
    Path("fix.py").write_text(
        "from rewriter import *\n"
        "FIX = Transform('fix', target='shop.cart:total', edits=[delete('a')],\n"
        "    requires=['shop>1', 'shop<2'])\n"
    )
    index.add("1")
    index.add("2")
    assert rows(command("check", "fix.py", "--releases", "shop")) == [
        ["shop 1", "1", "out-of-range", "requires shop>1"],
        ["shop 2", "1", "out-of-range", "requires shop<2"],
    ]
