import logging
import sys

import pytest

from rewriter.runtime.install import registry
from rewriter.testing import undo_rewrites
from rewriter_transforms.notices import say_once
from toy_library import ToyLibrary


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REWRITER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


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
