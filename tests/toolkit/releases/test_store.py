"""The bound on the cache of wheels."""

import errno
import os
from pathlib import Path

import pytest

from rewriter.releases import store
from rewriter.releases.index import Index

WHEEL_BYTES = 100_000


@pytest.fixture(autouse=True)
def room_for_two_of_four(index, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 2.5 * WHEEL_BYTES, raising=False)
    for version in "1234":
        members = {"shop/cart.py": "def total(p):\n    return sum(p)\n"}
        index.add(version, members=members | {"shop/data": os.urandom(WHEEL_BYTES)})


def kept():
    return list(Path("cache/releases").glob("*.whl"))


def test_the_least_recently_used_wheel_goes_first(index, check):
    for version in "12131":
        assert check(f"shop=={version}").status == 0
        for path in kept():  # So that the clock's resolution cannot matter.
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert [name.split("-")[1] for name in index.downloads] == ["1", "2", "3"]
    assert len(kept()) == 2


def test_a_range_larger_than_the_bound(index, versions):
    assert versions() == versions() == list("1234")
    assert (len(index.downloads), len(kept())) == (4 + 2, 2)
    assert not list(Path("cache/releases").glob("partial-*"))


@pytest.mark.parametrize("warm", [False, True], ids=["downloaded", "found"])
def test_a_fetched_wheel_outlasts_its_eviction_by_another_run(index, check, monkeypatch, warm):
    if warm:
        check("shop==1")
    monkeypatch.setattr(store, "MAX_BYTES", 0)
    with Index() as running:
        release = running.releases("shop")[0]
        path = running.fetch(release)
        assert (check("shop==2").status, kept()) == (0, [])
        assert (path.stem, path.read_bytes()) == (release.sha256, index.files[release.filename])


def test_a_file_system_without_hard_links_still_caches(index, check, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    assert (check("shop==1").status, check("shop==1").status, len(index.downloads)) == (0, 0, 1)
