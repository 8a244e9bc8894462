"""A subclass that can be instantiated on the baseline, and not on the judged release."""

import pytest

OLD = """
import abc
class Base({bases}):
    @abc.abstractmethod
    def run(self): ...
"""
NEW = OLD + "    @abc.abstractmethod\n    def stop(self): ...\n"
RUN, STOP = "    def run(self): ...\n", "    def stop(self): ...\n"

CASES = {
    "it defines the method": ("abc.ABC", RUN + STOP + "Mine()", False),
    "it is never instantiated": ("abc.ABC", RUN, False),
    "it never could be": ("abc.ABC", "    pass\nMine()", False),
    "nothing enforces it": ("", RUN + "Mine()", False),
    "a dict does not enforce it": ("dict, abc.ABC", RUN + "Mine()", False),
    "by a base": ("abc.ABC", RUN + "Mine()", True),
    "by a metaclass": ("metaclass=abc.ABCMeta", RUN + "Mine()", True),
}


@pytest.mark.parametrize(("bases", "body", "is_broken"), CASES.values(), ids=CASES)
def test_a_subclass(findings, bases, body, is_broken):
    project = "from lib.core import Base\nclass Mine(Base):\n" + body
    said = findings(project, OLD.format(bases=bases), NEW.format(bases=bases))
    broken = (2, "signature", "lib.core:Base.stop is a new abstract method")
    expected = [broken] if is_broken else []
    assert [(each.line, each.verdict, each.cause) for each in said] == expected


@pytest.mark.parametrize(
    ("more", "verdicts"),
    [("class Leaf(Mine):\n    def step(self): ...", []), ("", ["signature"])],
    ids=["it may be a subclass", "there is none"],
)
def test_a_class_that_calls_cls(findings, more, verdicts):
    old = "import abc\nclass Base(abc.ABC):\n    def step(self): ..."
    new = old.replace("    def", "    @abc.abstractmethod\n    def")
    project = "import lib.core\nclass Mine(lib.core.Base):\n    @classmethod\n    def make(cls):\n"
    found = findings(f"{project}        return cls()\n{more}", old, new)
    assert [said.verdict for said in found] == verdicts
