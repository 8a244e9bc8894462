"""The harness that measures the audit: its truth, its scores and its fixtures."""

import importlib
import select
import socket
import textwrap
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]

OLD = """
VERSION = 1
QUICK = True
def gone(): ...
def scale(x, by=1): ...
def shrink(x): ...
class Runner:
    def __init__(self):
        self.state = 0
    def run(self):
        self.step(1)
        self.log()
        self.load(past=1)
    def step(self, batch): ...
    def log(self): ...
    def load(self, past=None, **rest): ...
"""
NEW = """
VERSION = 2
QUICK = False
def scale(x, factor=1): ...
class Runner:
    def run(self):
        self.step(1, count=2)
        self.load(cache=1)
    def step(self, batch, count): ...
    def load(self, cache=None, **rest): ...
"""
PROJECT = """\
import lib
try:
    from lib import gone
except ImportError:
    pass
if lib.VERSION == 1:
    lib.gone()
def work():
    lib.scale(1)
    lib.scale(1, by=2)  # call
def late():
    from lib import gone  # import
class Mine(lib.Runner):
    def step(self, batch):  # override
        return self.state  # attribute
    def log(self): ...  # unreached
def load(self, past=None, **rest):
    return past
def patch_names():
    lib.Runner.added = 1
    lib.shrink = print  # patch
    lib.Runner.load = load  # replacement
def patch_late():
    from lib import gone  # import
    lib.scale = print  # blocked
lib.Runner().load(other=1)
def by_a_setting():
    if lib.QUICK:
        lib.gone()
"""


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    names = "alarms cases comparison labels line_map mutations score scratch split truth upgrades".split()  # noqa: SIM905
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tools")
        modules = {name: importlib.import_module(f"accuracy.{name}") for name in names}
        patch.setattr(modules["scratch"], "HOME", tmp_path_factory.mktemp("scratch"))
        yield SimpleNamespace(**modules)


def probe(tools, folder, project, library):
    for name, text in {"app": project, "lib": library}.items():
        (folder / name).mkdir()
        (folder / name / f"{name}.py").write_text(text)
    app, lib = folder / "app", folder / "lib"
    return tools.scratch.probe(tiny(tools), tools.scratch.Environment([], app, [lib], [app, lib]))


def tiny(tools):
    return tools.cases.Case("tiny", "working", "app==1", [], [], [], patchers=["app:patch_*"])


@pytest.fixture(scope="module")
def truth(tools, tmp_path_factory):
    reports = [probe(tools, tmp_path_factory.mktemp("side"), PROJECT, text) for text in (OLD, NEW)]
    return tools.comparison.compare(tiny(tools), {}, *reports)


def test_running_shows_the_breaks_that_the_comments_name_and_no_others(truth):
    lines = enumerate(PROJECT.splitlines(), 1)
    expected = [(number, line.partition("# ")[2]) for number, line in lines if "#" in line]
    assert [(each.first, each.kind) for each in truth.breaks] == expected
    assert truth.changed["baseline"] == ["app.py:20 added", "app.py:21 shrink", "app.py:22 load", "app.py:25 scale"]  # fmt: skip


def test_an_upgraded_project_is_judged_at_its_original_lines(tools, truth, tmp_path_factory):
    edits = {
        "import lib\n": "import lib\nimport os\n",
        "lib.Runner.added = 1": "lib.Runner.added = lib.absent",  # Spoiled.
        "by=2)": "\n        factor=2)",
        "def step(self, batch)": "def step(self, batch, other)",  # A wrong mend.
        "past=None, **rest):\n    return past": "cache=None, **rest):\n    return cache",
    }
    upgraded = PROJECT
    for old, new in edits.items():
        upgraded = upgraded.replace(old, new, 1)
    before, after = (tmp_path_factory.mktemp("side") for _ in range(2))
    reports = probe(tools, before, PROJECT, OLD), probe(tools, after, upgraded, NEW)
    lines = tools.line_map.LineMap(before / "app", after / "app")
    state = tools.upgrades.state_after(tiny(tools), truth, *reports, lines)
    working = [each.kind for each in truth.breaks if state.of(each.span).after == "works"]
    assert working == ["call", "replacement"]
    spoiled = [span for span in state.failing if not tools.upgrades.State(truth).fails_at(span)]
    assert [span.first for span in spoiled] == [20]


PATCHERS = """\
import lib
from unittest import mock
def stop(self, saved):
    self.old = lib.shrink
    saved["old"] = getattr(lib, "shrink")
    plain: object = lib.shrink
    lib.shrink = self.old
    lib.shrink = saved["old"]
    setattr(lib, "shrink", plain)
    lib.shrink = self.other
def patch_in_a_class():
    mock.patch("lib.Runner.log.__doc__", "").start()
def patch_in_a_module():
    __import__("lib.parts")
def patch_in_another_package():
    __import__("absent" * (lib.VERSION - 1) or "lib")
"""


def test_putting_back_is_no_patch_and_a_name_in_a_string_can_be_gone(tools, tmp_path_factory):
    with_parts = f"{OLD}import sys\nsys.modules['lib.parts'] = sys"
    reports = [probe(tools, tmp_path_factory.mktemp("side"), PATCHERS, text) for text in (with_parts, NEW)]  # fmt: skip
    breaks = tools.comparison.compare(tiny(tools), {}, *reports).breaks
    assert [(each.first, each.kind, each.cause) for each in breaks if each.kind != "attribute"] == [
        (10, "patch", "shrink is gone"),
        (12, "raises", "log is gone"),
        (14, "raises", "lib.parts is gone"),
    ]


THROUGH_AN_OBJECT = {
    "one call still binds": ("ops.sql(1, 2); ops.sql(1)", "", []),
    "the project calls it too": ("ops.sql(1, 2)", "def own(ops): ops.sql(1)", []),
    "a call that is not of this method": ("ops.sql(1, 2, 3)", "", []),
    "no call binds": ("ops.sql(1, 2)", "", [(3, "override")]),
}


@pytest.mark.parametrize("row", THROUGH_AN_OBJECT.values(), ids=THROUGH_AN_OBJECT)
def test_an_override_that_is_called_through_another_object(tools, tmp_path_factory, row):
    calls, more, expected = row
    project = f"import lib\nclass Mine(lib.Ops):\n    def sql(self, a): ...\n{more}"
    old = "class Ops:\n    def sql(self, a): ...\ndef run(ops): ops.sql(1)"
    new = f"class Ops:\n    def sql(self, a, b=0): ...\ndef run(ops): {calls}"
    reports = [probe(tools, tmp_path_factory.mktemp("side"), project, text) for text in (old, new)]
    breaks = tools.comparison.compare(tiny(tools), {}, *reports).breaks
    assert [(each.first, each.kind) for each in breaks] == expected


RULINGS = {
    "a guarded import": ("newer", 3, "exists", "gone", None, "false by running"),
    "a read under a test of the version": ("newer", 7, "exists", "gone", None, "false by running"),
    "a read that a new default turns off": ("newer", 29, "exists", "gone", None, "needs a label"),
    "a call that binds": ("newer", 9, "binds", "scale", None, "false by running"),
    "a break, but on the baseline": ("baseline", 10, "binds", "scale", None, "false by running"),
    "a label cannot overrule running": ("newer", 9, "binds", "scale", True, "false by running"),
    "a question that was not asked": ("newer", 9, "reached", "scale", None, "needs a label"),
    "a keyword that only ** takes": ("newer", 26, "binds", "load", None, "needs a label"),
    "a new name, labelled": ("newer", 20, "exists", "added", False, "false by label"),
    "a name that was not read, labelled": ("newer", 18, "exists", "past", True, "true by label"),
    "a break": ("newer", 10, "binds", "scale", None, "true by running"),
}


@pytest.mark.parametrize("row", RULINGS.values(), ids=RULINGS)
def test_an_alarm_is_ruled_on_by_running_first(tools, truth, row):
    side, line, question, name, label, expected = row
    side, question = tools.truth.Side(side), tools.truth.Question(question)
    alarm = tools.alarms.Alarm(side, "app.py", line, "signature", question, name, "", "")
    key = tools.labels.Labelled("tiny", side, "app.py", line, "signature")
    score = tools.score.Score.of("tiny", truth, [alarm], {} if label is None else {key: label})
    assert [each.ruling for each in score.ruled] == [expected]


def test_sites_and_causes_are_counted_and_a_stale_copy_finds_nothing(tools, truth):
    newer = tools.truth.Side.NEWER
    rows = [(12, "target-missing", "a"), (12, "blocked", "a"), (9, "signature", "b"), (22, "stale-copy", "c")]  # fmt: skip
    alarms = [tools.alarms.Alarm(newer, "app.py", line, verdict, None, "", cause, "") for line, verdict, cause in rows]  # fmt: skip
    score = tools.score.Score.of("tiny", truth, alarms, {})
    assert str(score.precision(newer)) == "by site 1 of 2, 50.0%; by cause 1 of 2, 50.0%"
    assert str(score.recall()) == "by site 1 of 9, 11.1%; by cause 1 of 7, 14.3%"


@pytest.mark.parametrize("has_namespace", [True, False], ids=["as it is run", "the hook alone"])
def test_a_project_reaches_no_socket(tools, tmp_path, monkeypatch, has_namespace):
    if not has_namespace:
        monkeypatch.setattr(tools.scratch, "_no_network", list)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        project = f"""\
            import socket, subprocess, sys
            socket.socket().connect({tcp.getsockname()})
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp.getsockname()})
            socket.getaddrinfo("127.0.0.1", None)
            subprocess.run([sys.executable, "-c", "pass"])
        """
        report = probe(tools, tmp_path, textwrap.dedent(project), "")
        assert select.select([tcp, udp], [], [], 0)[0] == []
    assert [(each.span.first, each.error) for each in report.raised] == [
        (line, "PermissionError") for line in (2, 3, 4, 5)
    ]


LIBRARY = "__all__ = ['do_it']\n\ndef do_it(x):\n    return x\nother(x=do_it(x=1))"
MUTATIONS = {
    "rename do_it": LIBRARY.replace("do_it", "do_it_changed"),
    "rename-parameter do_it x": "__all__ = ['do_it']\n\ndef do_it(x_changed):\n    return x_changed\nother(x=do_it(x_changed=1))",
    "add-parameter do_it": "__all__ = ['do_it']\n\ndef do_it(x, *, added_parameter):\n    return x\nother(x=do_it(x=1, added_parameter=None))",
}


@pytest.mark.parametrize("text", MUTATIONS)
def test_a_mutation_changes_the_librarys_own_uses_too(tools, text):
    assert tools.mutations.mutate(LIBRARY, tools.mutations.Mutation.parse(text)) == MUTATIONS[text]


def test_each_project_is_in_the_half_that_its_hash_gives_until_its_draw_is_spent(tools):
    split = tomllib.loads((tools.cases.FIXTURES / "split.toml").read_text("utf-8"))
    working, held_out = tools.cases.Group.WORKING, tools.cases.Group.HELD_OUT
    homes = {}
    for draw in split["draw"]:
        for half in (working, held_out):
            listed = {name for names in draw[half].values() for name in names}
            assert {tools.split.half_of(name, draw["seed"]) for name in listed} == {half}
            assert listed.isdisjoint(homes)
            homes |= dict.fromkeys(listed, working if draw["spent"] else half)
    for half in (working, held_out):
        for case in tools.cases.load(half):
            assert homes[tools.cases.name_of(case.project)] is half
