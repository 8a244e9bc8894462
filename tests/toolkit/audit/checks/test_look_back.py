"""Which earlier releases are asked for a missing name, and how much of them is read."""

import pytest
from packaging.version import Version

from rewriter.audit.checks.look_back import sample_of
from rewriter.releases.release import Release
from rewriter.releases.wheel import Wheel

PATCH = "from lib.core import Runner\nRunner.step = lambda self: 0"
WITH = "class Runner:\n    def step(self): ...\n"
WITHOUT = "class Runner: ...\n"


@pytest.mark.parametrize(
    ("count", "positions"),
    [
        (0, []),
        (3, [1, 2, 3]),
        (9, [1, 2, 3, 4, 5, 6, 7, 9]),
        (128, [1, 2, 4, 8, 16, 32, 64, 128]),
    ],
)
def test_the_sample(count, positions):
    releases = [Release("lib", Version(f"1.0.{count - number}")) for number in range(count)]
    assert [releases.index(release) + 1 for release in sample_of(releases)] == positions


def test_the_newest_of_a_series_stands_for_it():
    versions = [f"1.{minor}.{micro}" for minor in range(8, 0, -1) for micro in (2, 1, 0)]
    sample = sample_of([Release("lib", Version(version)) for version in versions])
    assert [str(release.version) for release in sample] == versions[::3]


def test_each_release_is_opened_once_for_all_names(findings):
    source = f"{PATCH}\nRunner.other = lambda self: 1"
    first, second = findings(source, *[WITHOUT] * 21, baseline=None)
    assert (first.verdict, second.verdict) == ("holds", "holds")
    assert first.context.releases.opened == [20, 19, 18, 17, 15, 13, 8, 1]


def test_the_history_is_read_beyond_the_sample(findings):
    releases = [WITHOUT, WITH, *[WITHOUT] * 19]
    assert findings(PATCH, *releases, baseline=None)[0].verdict == "holds"
    assert findings(PATCH, *releases, baseline=None, history=True)[0].verdict == "target-missing"


@pytest.mark.parametrize(
    "earlier",
    [
        pytest.param({"lib/core.py": "from lib.old import Runner", "lib/old.py": WITH}, id="the class has moved"),
        pytest.param({"lib/core.py": "from lib.old import *", "lib/old.py": WITH}, id="a star import"),
        pytest.param("class Base:\n    def step(self): ...\nclass Runner(Base): ...", id="inherited"),
    ],
)  # fmt: skip
def test_the_name_is_found_wherever_it_was(findings, earlier):
    (said,) = findings(PATCH, earlier, WITHOUT, baseline=None)
    assert said.reason == "lib.core:Runner has no step; lib 1 had it"


def test_only_the_files_on_the_way_are_read(findings, monkeypatch):
    read, read_member = set(), Wheel.read

    def noting(wheel, member):
        read.add((wheel.name, member))
        return read_member(wheel, member)

    monkeypatch.setattr(Wheel, "read", noting)
    findings(PATCH, {"lib/core.py": WITHOUT, "lib/other.py": WITH}, WITHOUT, baseline=None)
    assert {member for wheel, member in read if wheel == "lib-1.whl"} == {"lib/core.py"}


def test_a_first_release_is_judged_alone_and_says_so(findings):
    (said,) = findings(PATCH, WITHOUT)
    assert said.verdict == "target-missing"
    assert said.context.releases.remarks == [
        "no release of lib before 1 can be read, so a name that is missing is judged by one release"
    ]
