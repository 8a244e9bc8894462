"""A read that works on the baseline, and not on the judged release."""

import pytest

NEW = """
TABLE = {}
class Config:
    def __init__(self):
        self.kept = 1
class Saving: ...
class Runner:
    def __init__(self, config: Config):
        self.config = config
class Fast(Runner):
    def pause(self): ...
def make():
    return Runner(Config())
"""
OLD = (
    NEW.replace("{}", "{'a': 1}\nLIMIT = 1")
    .replace("self.kept", "self.lost = self.kept")
    .replace("class Runner:", "class Runner:\n    def stop(self): ...\n    def pause(self): ...")
)
PRELUDE = "from lib import core\n"
HOOKED = (
    "class Mine(core.Runner):\n    def __getattr__(self, name): ...\n    def f(self):\n        "
)

CASES = {
    "still there": ("core.Config().kept", None),
    "never there": ("core.Config().typo", None),
    "a value of unknown class": ("def f(x):\n    x.stop()", None),
    "a subclass still has it": ("def f(x: core.Runner):\n    x.pause()", None),
    "the project's class has it": ("class Mine(core.Runner):\n    def stop(self): ...\n    def f(self):\n        self.stop()", None),
    "it sets it by a string": ("class Mine(core.Config):\n    def f(self):\n        self.add('lost', 1)\n        self.lost", None),
    "its own hook may give it": (HOOKED + "self.stop()", None),
    "super asks no hook": (HOOKED + "super().stop()", "lib.core:Runner.stop"),
    "of a base beside a metaclass": ("import six\nclass Mine(six.with_metaclass(type, core.Runner)):\n    def f(self):\n        self.stop()", "lib.core:Runner.stop"),
    "of a module": ("core.LIMIT", "lib.core:LIMIT"),
    "only its own step": ("core.LIMIT.real", "lib.core:LIMIT"),
    "of a class": ("core.Runner.stop", "lib.core:Runner.stop"),
    "inherited": ("core.Fast.stop", "lib.core:Runner.stop"),
    "by an annotation": ("def f(x: core.Runner):\n    x.stop()", "lib.core:Runner.stop"),
    "set by __init__": ("core.Config().lost", "lib.core:Config.lost"),
    "of a result's attribute": ("core.make().config.lost", "lib.core:Config.lost"),
    "of self": ("class Mine(core.Runner):\n    def f(self):\n        self.pause()", "lib.core:Runner.pause"),
    "of a later base": ("class Mine(core.Saving, core.Runner):\n    def f(self):\n        self.stop()", "lib.core:Runner.stop"),
}  # fmt: skip


@pytest.mark.parametrize(("project", "gone"), CASES.values(), ids=CASES)
def test_a_read(findings, project, gone):
    said = [(each.verdict, each.cause) for each in findings(PRELUDE + project, OLD, NEW)]
    assert said == ([("target-missing", f"{gone} is gone")] if gone else [])


PUTS = "def mine(self):\n    self.pause()\ncore.Runner.extra = mine\n"
ON_SELF = {
    "the library makes only the subclass": (PUTS, NEW.replace("return Runner", "return Fast"), []),
    "it asks first": (PUTS.replace("self.pause()", "hasattr(self, 'pause') and self.pause()"), NEW, []),
    "it tests for the subclass": (PUTS.replace("self.pause()", "isinstance(self, core.Fast) and self.pause()"), NEW, []),
    "the library makes the class itself": (PUTS, NEW, ["lib.core:Runner.pause is gone"]),
}  # fmt: skip


@pytest.mark.parametrize(("project", "new", "causes"), ON_SELF.values(), ids=ON_SELF)
def test_a_replacement_reads_what_only_a_subclass_still_has(findings, project, new, causes):
    found = findings(PRELUDE + project, OLD, new)
    assert [each.cause for each in found if each.verdict == "target-missing"] == causes


STARRED = {
    "another module has it now": ("from lib.more import *\nLIMIT", "LIMIT = 1", []),
    "another module is not at hand": ("from elsewhere import *\nLIMIT", "", []),
    "it is caught": ("from lib.more import *\ntry:\n    LIMIT\nexcept NameError:\n    pass", "", ["guarded"]),
    "no other module has it": ("from lib.more import *\nLIMIT", "", ["target-missing"]),
    "one module twice": ("from lib.core import *\nLIMIT", "", ["target-missing"]),
}  # fmt: skip


@pytest.mark.parametrize(("project", "more", "verdicts"), STARRED.values(), ids=STARRED)
def test_a_name_after_several_star_imports(findings, project, more, verdicts):
    old, new = {"lib/core.py": OLD, "lib/more.py": ""}, {"lib/core.py": NEW, "lib/more.py": more}
    found = findings("from lib.core import *\n" + project, old, new)
    assert [each.verdict for each in found] == verdicts
