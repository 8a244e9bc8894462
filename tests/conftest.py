import gc
import logging
import random
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import shipped_goldens
from rewriter.runtime.install import registry
from rewriter.testing import undo_rewrites
from rewriter_transforms.notices import say_once
from toy_library import ToyLibrary

NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Syntax trees are many objects. Python's own is 700.


def pytest_addoption(parser):
    parser.addoption(
        "--whole", action="store_true", help="run all cases where a seeded sample is the default"
    )
    parser.addoption(
        "--sample",
        action="append",
        default=[],
        metavar="PREFIX=N",
        help="run at most N seeded cases of each test whose id starts with PREFIX",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "whole: needs a whole corpus, so only --whole runs it")
    gc.set_threshold(NEW_OBJECTS_BETWEEN_COLLECTIONS)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--whole"):
        return
    left_out = {item for item in items if item.get_closest_marker("whole")}
    for option in config.getoption("--sample"):
        prefix, _, size = option.rpartition("=")
        named = [item for item in items if item.nodeid.startswith(prefix)]
        left_out.update(_beyond_the_sample(named, int(size)))
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]


def _beyond_the_sample(items, size):
    """All but `size` cases of each test. Each environment keeps other cases than the rest do."""
    cases_by_test = defaultdict(list)
    for item in items:
        cases_by_test[item.nodeid.partition("[")[0]].append(item)
    environment = Path(sys.prefix).name
    for test, cases in cases_by_test.items():
        random.Random(f"{environment} {test}").shuffle(cases)
        yield from cases[size:]


def pytest_sessionfinish():
    gc.freeze()  # pytest ends with five full collections, which take seconds once torch is loaded.


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REWRITER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def sample(request):
    """Gives a seeded sample of at most `size` of some cases, or all of them under --whole."""

    def take(cases, size):
        cases = sorted(cases)
        if request.config.getoption("--whole") or len(cases) <= size:
            return cases
        return sorted(random.Random(0).sample(cases, size))

    return take


@pytest.fixture
def wheels(monkeypatch):
    """Lets a test use the user's cache, so that each wheel is downloaded once."""
    monkeypatch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)


@pytest.fixture
def golden_comparison(request, tmp_path, wheels):
    """Gives what to compare for a shipped transform's golden file: a sample, unless all is asked."""
    import golden_sample

    if request.config.getoption("--whole") or request.config.getoption("--update-golden"):
        return golden_sample.whole
    return lambda path: golden_sample.sampled(path, tmp_path)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A folder on the path in which to write small libraries. What a test installs is undone."""
    library = ToyLibrary(tmp_path / "site")
    monkeypatch.syspath_prepend(library.root)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    with undo_rewrites():
        yield library
        for live, record in registry.installed():
            live.__code__ = record.state.code  # A test may have played another patcher.
    library.unload()


@pytest.fixture
def said(caplog):
    """Gives what the shipped transforms have warned of."""
    say_once.cache_clear()
    return lambda: [
        record.message
        for record in caplog.records
        if record.name == "rewriter" and record.levelno == logging.WARNING
    ]
