"""The mend for a stale copy, in its file. How two texts merge is tested in ../merge/."""

import importlib
import textwrap

import pytest

from tiny_upgrade import running, tiny_upgrade

BODY = """\
total = self.start + sum(batch)
count = len(batch) + self.extra
mean = total / max(count, 1)
{line}
return round(mean, self.digits)"""


def method(line="", header="def step(self, batch):", indent="    "):
    body = textwrap.indent(BODY.format(line=line).replace("\n\n", "\n"), "    ")
    return textwrap.indent(f"{header}\n{body}\n", indent)


def library(line="", top="", **how):
    return f"{top}\nclass Runner:\n    start = extra = digits = 1\n\n{method(line, **how)}"


def copy(line="", header="def step(self, batch):", indent=""):
    """It has one edit of its own."""
    return method(line, header, indent).replace("max(count, 1)", "max(count, 2)")


def project(line="", top="", **how):
    return f"from lib.core import Runner\n{top}\n{copy(line, **how)}\nRunner.step = step\n"


def subclass(line="", name="Mine"):
    return f"import lib.core\n\nclass {name}(lib.core.Runner):\n{copy(line, indent='    ')}"


def rows(table):
    return [pytest.param(*row, id=name) for name, row in table.items()]


OTHER = "which means something else in the copy"
NO_IMPORT = "which no import can give to the copy"

# What stands above upstream's class, its new line, what stands above the copy, and the reason.
CONFLICTS = {
    "another value": ("K = 1", "mean += K", "K = 5", f"`K`, {OTHER}"),
    "a value that reads alike": ("K = 1", "mean += K", "K = 1", f"`K`, {OTHER}"),
    "a function that reads alike": ("def h(): return K", "mean += h()", "def h(): return K", f"`h`, {OTHER}"),
    "the library hides a builtin": ("def abs(x): return x", "mean = abs(mean)", "", f"`abs`, {OTHER}"),
    "the copy hides a builtin": ("", "mean = abs(mean)", "def abs(x): return x", f"`abs`, {OTHER}"),
    "an import with a fallback": ("import json", "json.dumps(mean)", "try: import pickle as json\nexcept ImportError: import json", f"`json`, {OTHER}"),
    "a star import": ("pi = 3", "mean += pi", "from math import *", f"`pi`, {OTHER}"),
    "in an f-string": ("K = 1", "print(f'{K=}')", "K = 5", f"`K`, {OTHER}"),
    "the module's name": ("", "print(__name__)", "", f"`__name__`, {OTHER}"),
    "the module's globals": ("", "mean += globals()['K']", "", f"`globals`, {OTHER}"),
    "super": ("", "super().step(batch)", "", f"`super()`, {OTHER}"),
    "a private name": ("", "mean += self.__bias", "", f"`__bias`, {OTHER}"),
    "a global that is assigned": ("K = 1", "global K\nK = mean", "", f"`K`, {OTHER}"),
    "a global that changes": ("K = 1\ndef bump():\n    global K\n    K += 1", "mean += K", "", f"`K`, {NO_IMPORT}"),
    "a global that may be unset": ("import os\nif os.name == 'x': K = 1", "mean += K", "", f"`K`, {NO_IMPORT}"),
    "a global that the project sets": ("K = 1", "mean += K", "import lib.core\nlib.core.K = 2", f"`K`, {NO_IMPORT}"),
}  # fmt: skip


@pytest.mark.parametrize(("above_class", "line", "above_copy", "reason"), rows(CONFLICTS))
def test_a_line_that_would_mean_something_else(above_class, line, above_copy, reason):
    text = project(top=above_copy)
    done = tiny_upgrade(text, library(top=above_class), library(line, above_class))
    assert (done.text, [action for _, action in done.actions]) == (text, ["conflict"])
    assert reason in done.notes


@pytest.mark.parametrize("line", ["super().__init__()", "mean += self.__bias"])
def test_an_override_has_another_class_than_the_original(line):
    assert tiny_upgrade(subclass(), library(), library(line)).actions == [(4, "conflict")]


def test_a_private_name_is_the_same_in_a_class_of_the_same_name():
    line = "mean += self.__bias"
    done = tiny_upgrade(subclass(name="Runner"), library(), library(line))
    assert done.text == subclass(line, name="Runner")


# The same, with what stands above the copy afterwards in the place of the reason.
MERGES = {
    "no global": ("", "mean = abs(mean)", "", ""),
    "a definition": ("K = 1", "mean += K", "", "from lib.core import K\n"),
    "an import": ("import os.path as p", "p.join('a')", "", "import os.path as p\n"),
    "a relative import": ("from .tools import K as J", "mean += J", "", "from lib.tools import K as J\n"),
    "imported from elsewhere already": ("from .tools import K", "mean += K", "from lib.core import K", "from lib.core import K"),
}  # fmt: skip


@pytest.mark.parametrize(("above_class", "line", "before", "after"), rows(MERGES))
def test_upstreams_line_gets_the_import_that_it_needs(above_class, line, before, after):
    new = {"lib/core.py": library(line, above_class), "lib/tools.py": "K = 1\n"}
    done = tiny_upgrade(project(top=before), library(), new)
    assert done.text == project(line, top=after)


def test_a_relative_import_in_the_body_is_made_absolute(tmp_path):
    new = {"lib/core.py": library("from .tools import K\nmean += K"), "lib/tools.py": "K = 10\n"}
    done = tiny_upgrade(project(), library(), new)
    assert done.text == project("from lib.tools import K\nmean += K")
    with running(done.files, new, tmp_path):
        assert importlib.import_module("patches").Runner().step([]) == 10.5


def test_a_file_that_loads_without_the_library_still_does():
    def patcher(inner):
        return f"def patch():\n    import lib.core\n{inner}    lib.core.Runner.step = step\n"

    done = tiny_upgrade(patcher(copy(indent="    ")), library(), library("mean += K", "K = 1"))
    assert done.text == patcher("    from lib.core import K\n\n" + copy("mean += K", indent="    "))


def test_a_variable_of_the_function_around_is_not_upstreams_global():
    text = f"import lib.core\ndef patch(K):\n{copy(indent='    ')}    lib.core.Runner.step = step\n"
    assert OTHER in tiny_upgrade(text, library(), library("mean += K", "K = 1")).notes


def test_a_default_that_is_a_name_of_upstreams_class():
    new = library("mean += by", "extra = 7", header="def step(self, batch, by=extra):")
    assert f"`extra`, {OTHER}" in tiny_upgrade(project(), library(), new).notes


def test_a_copy_whose_alarm_is_its_signature_is_merged_with_its_decorators():
    header = "@cache\ndef step(self, batch, by):"
    top = "from functools import cache\n"
    caller = "\ndef run(runner: Runner):\n    return runner.step((), 2)\n"
    done = tiny_upgrade(project(), library(), library("mean *= by", top, header=header) + caller)
    assert done.text == project("mean *= by", top, header=header)


def test_a_type_that_the_copy_cannot_have_is_left_out():
    top = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from .types import Scale"
    new = library("mean *= by", f"{top}\n", header="def step(self, batch: list, by: Scale = 1):")
    done = tiny_upgrade(project(), library(), new)
    assert done.text == project("mean *= by", header="def step(self, batch: list, by=1):")


def test_upstreams_argument_is_not_given_to_an_own_function_that_cannot_take_it():
    top = "def clip(x, to=1): return x"
    old, new = library("mean = clip(mean)", top), library("mean = clip(mean, to=2)", top)
    narrow, wide = "def fast(x): return x", "def fast(x, **k): return x"
    assert "its own `fast`" in tiny_upgrade(project("mean = fast(mean)", narrow), old, new).notes
    done = tiny_upgrade(project("mean = fast(mean)", wide), old, new)
    assert done.text == project("mean = fast(mean, to=2)", wide)


@pytest.mark.parametrize(
    ("call", "action"), [("[]", "mended"), ("[], 2", "left"), ("[], by=2", "left")]
)
def test_the_projects_own_calls_of_the_copy_must_still_fit(call, action):
    before, after = "def step(self, batch, by=1):", "def step(self, batch, to=3, **options):"
    text = project("mean *= by", header=before) + f"step(Runner(), {call})\n"
    old, new = library("mean *= by", header=before), library("mean = min(mean, to)", header=after)
    assert [each for _, each in tiny_upgrade(text, old, new).actions] == [action]


def test_the_base_is_the_likest_release():
    """With the baseline as its base, the copy would seem to have removed `mean += 1` on purpose."""
    releases = library(), library("mean += 1"), library("mean += 1\nprint(mean)")
    done = tiny_upgrade(project(), *releases, baseline=2, history=True)
    assert done.text == project("mean += 1\nprint(mean)")
    assert "since lib 1" in done.notes


def test_a_copy_of_the_judged_release_is_not_merged():
    text = project("mean += 1")
    done = tiny_upgrade(text, library(), library("mean += 1"))
    assert (done.text, done.actions) == (text, [])


def test_a_function_that_is_no_copy_is_not_merged():
    text = "from lib.core import Runner\ndef step(self, batch):\n    return 0\nRunner.step = step\n"
    done = tiny_upgrade(text, library(), library(header="def step(self, batch, by):"))
    assert (done.text, done.actions) == (text, [(4, "left")])


@pytest.mark.parametrize(
    ("twins_line", "is_merged"), [("mean += 1", True), ("", False), ("mean += 2", False)]
)
def test_a_copy_for_two_targets_follows_only_what_both_have_changed(twins_line, is_merged):
    def with_twin(line, twins_line):
        return library(line) + library(twins_line).replace("Runner", "Twin")

    install_twin = "import lib.core\nlib.core.Twin.step = step\n"
    done = tiny_upgrade(
        project() + install_twin, with_twin("", ""), with_twin("mean += 1", twins_line)
    )
    assert done.text == project("mean += 1" if is_merged else "") + install_twin


def test_markers_are_written_on_request():
    new = library("mean += K", "K = 1").replace("max(count, 1)", "max(count, 3)")
    done = tiny_upgrade(project(), library(), new, conflicts=True)
    own, theirs = (f"    mean = total / max(count, {number})\n" for number in (2, 3))
    marked = f"<<<<<<< the copy\n{own}=======\n{theirs}>>>>>>> lib 2\n"
    assert done.text == project("mean += K", "from lib.core import K\n").replace(own, marked)


def test_a_line_with_another_meaning_stands_between_the_markers():
    done = tiny_upgrade(
        project(top="K = 5"), library(), library("mean += K", "K = 1"), conflicts=True
    )
    assert "<<<<<<< the copy\n=======\n    mean += K\n>>>>>>> lib 2\n" in done.text


def test_a_merge_is_not_known_to_fail_on_the_baseline():
    (account,) = tiny_upgrade(project(), library(), library("mean += 1")).accounts
    assert account.works_on_baseline is None


@pytest.mark.parametrize(("result", "action"), [("v", "mended"), ("v / 1000", "left")])
def test_the_copys_own_use_follows_only_a_parameter_that_means_the_same(result, action):
    header, top = "def step(self, batch, s=1):", "def nap(v): return {}"
    old = library("nap(s)", top.format("v"), header=header)
    new = library("nap(ms)\nmean += 1", top.format(result), header=header.replace("s=", "ms="))
    text = project("nap(s)", "from lib.core import nap", header=header)
    text = text.replace("    total =", "    print(s + 1)\n    total =")
    assert [each for _, each in tiny_upgrade(text, old, new).actions] == [action]
