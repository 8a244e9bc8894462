"""What one release has at the end of a path."""

import pytest

from rewriter.audit.checks.lookup import Lookup
from rewriter.audit.reading.paths import Anything, Bases, Computed, Entry, Hop
from text_library import TextLibrary

CORE = """
from dataclasses import dataclass
from elsewhere import Foreign
TABLE = {"a": 1}
@dataclass
class Config:
    size: int
class Saving:
    def save(self): ...
class Runner:
    def __init__(self, config: Config):
        self.config = config
    @property
    def settings(self) -> Config: ...
    def step(self): ...
class Mixed(Foreign): ...
def make():
    return Runner(None)
default = make()
"""
LAZY = """
import sys, typing
if typing.TYPE_CHECKING:
    from .core import *
else:
    sys.modules[__name__] = Lazy()
"""
LIBRARY = {
    "lib": LAZY,
    "lib.core": CORE,
    "lib.hooked": "def __getattr__(name):\n    return import_module(f'.{name}', __name__)",
    "lib.hooked.inner": "",
    "lib.anything": "def __getattr__(name):\n    return 1",
    "lib.broken": "def f(:",
}
RUNNER, SAVING = ("lib", "core", "Runner"), ("lib", "core", "Saving")
SELF = (Bases((("elsewhere", "Base"), RUNNER, SAVING)), Hop.INSTANCE)

CASES = {
    "a package that is not at hand": (("elsewhere", "x"), "unavailable", "elsewhere"),
    "anything": ((Anything(), "x"), "unknown", ""),
    "a computed name": (("lib", "core", Computed("run_*")), "unknown", "lib.core:run_*"),
    "a file that does not parse": (("lib", "broken", "f"), "unknown", "lib.broken"),
    "a hook that answers anything": (("lib", "anything", "x"), "unknown", "lib.anything:x"),
    "an unread base may have it": (("lib", "core", "Mixed", "x"), "unknown", "lib.core:Mixed.x"),
    "a subclass may have it": ((*RUNNER, Hop.INSTANCE, "x"), "unknown", "lib.core:Runner.x"),
    "the project's unread base may": ((*SELF, "x"), "unknown", "elsewhere:x"),
    "an attribute of a function": (("lib", "core", "make", "x"), "unknown", "lib.core:make.x"),
    "gone from a lazy package": (("lib", "Walker", "step"), "gone", "lib:Walker"),
    "a submodule gone beside a hook": (("lib", "hooked", "outer"), "gone", "lib.hooked:outer"),
    "only instances have it": ((*RUNNER, "config"), "gone", "lib.core:Runner.config"),
    "gone from a result": (("lib", "make", Hop.RESULT, "x"), "gone", "lib.core:Runner.x"),
    "gone from self": ((Bases((RUNNER,)), Hop.INSTANCE, "x"), "gone", "lib.core:Runner.x"),
    "a base that is gone": ((Bases((("lib", "Old"),)), "step"), "gone", "lib:Old"),
    "beside a base that is gone": ((Bases((("lib", "Old"), RUNNER)), "step"), "function", "lib.core:Runner.step"),
    "an entry that is gone": (("lib", "core", "TABLE", Entry("'b'")), "gone", "lib.core:TABLE['b']"),
    "through a lazy package": (("lib", "Runner", "step"), "function", "lib.core:Runner.step"),
    "a submodule beside a hook": (("lib", "hooked", "inner"), "module", "lib.hooked.inner"),
    "set by __init__": ((*RUNNER, Hop.RESULT, "config"), "instance", "lib.core:Runner.config"),
    "a field of that": ((*RUNNER, Hop.RESULT, "config", "size"), "value", "lib.core:Config.size"),
    "a property": ((*RUNNER, Hop.INSTANCE, "settings"), "function", "lib.core:Runner.settings"),
    "past a property": ((*RUNNER, Hop.INSTANCE, "settings", "size"), "value", "lib.core:Config.size"),
    "a module's instance": (("lib", "core", "default", "step"), "function", "lib.core:Runner.step"),
    "its class": (("lib", "core", "default", Hop.CLASS), "class", "lib.core:Runner"),
    "its module": (("lib", "Runner", Hop.MODULE), "module", "lib.core"),
    "in a later base": ((*SELF, "save"), "function", "lib.core:Saving.save"),
}  # fmt: skip


@pytest.mark.parametrize(("path", "what", "shown"), CASES.values(), ids=CASES)
def test_a_path(path, what, shown):
    found = Lookup(TextLibrary(LIBRARY)).find(path)
    assert (found.what, found.shown) == (what, shown)


def test_a_release_for_a_later_python_is_unavailable(monkeypatch):
    library = TextLibrary(LIBRARY)
    monkeypatch.setattr(library, "requires_python", lambda module: ">=4")
    found = Lookup(library).find(RUNNER)
    assert (found.what, found.missing_package) == ("unavailable", "")
    assert found.why.startswith("lib needs Python >=4")


def test_a_file_with_later_syntax_is_unavailable(monkeypatch):
    monkeypatch.setattr("rewriter.locate.newer_syntax.explain_newer_syntax", lambda *_: "needs 4")
    found = Lookup(TextLibrary(LIBRARY)).find(("lib", "broken", "f"))
    assert (found.what, found.why) == ("unavailable", "lib/broken.py needs 4")
